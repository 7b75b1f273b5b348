"""Each mistake gets an error that names it, and prints no text."""

import json
import tempfile
import unittest

from safetensors.torch import load_file, save_file
from support import random_model, run


class BadInput(unittest.TestCase):
    def setUp(self):
        self.model = random_model(self.enterContext(tempfile.TemporaryDirectory()))

    def refused(self, words, *arguments, prompt="hi", **how):
        done = run(self.model, "--prompt", prompt, *arguments, **how)
        self.assertEqual((done.returncode, done.stdout), (1, ""), done.stderr)
        self.assertIn(words, done.stderr)

    def test_arguments(self):
        self.refused("3 ranks do not divide the model's 4 attention heads", ranks=3)
        self.refused("use one of [1, 2, 4]", ranks=3, as_processes=True)
        self.refused("no tokens", prompt="")
        self.refused("the model's limit of 2048", "--tokens", 2**64 - 1)
        self.model /= "absent"
        self.refused("neither a folder nor")

    def test_damaged_files(self):
        for name in ["config.json", "tokenizer.json", "model.safetensors"]:
            file = self.model / name
            whole = file.read_bytes()
            for damaged in [b"", whole[: len(whole) // 2], b"version https://git-lfs\n"]:
                file.write_bytes(damaged)
                self.refused(name)
            file.unlink()
            self.refused(name)
            file.write_bytes(whole)

    def test_configurations(self):
        file = self.model / "config.json"
        config = json.loads(file.read_text())
        for change, words in [
            ({"model_type": "gpt2"}, '"gpt2"'),
            ({"num_attention_heads": 0}, "num_attention_heads is 0"),
            ({"intermediate_size": 160}, "config.json implies [160, 64]"),
            ({"num_hidden_layers": 3}, "no model.layers.2."),
            ({"rope_parameters": {"rope_type": "yarn"}}, '"yarn"'),
            ({"attention_bias": True}, "biases"),
        ]:
            file.write_text(json.dumps(config | change))
            self.refused(words, ranks=2)

    def test_a_configuration_saved_on_windows(self):
        file, arguments = self.model / "config.json", ["--prompt", "hi", "--tokens", 3]
        expected = run(self.model, *arguments).stdout
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
        done = run(self.model, *arguments)
        self.assertEqual((done.returncode, done.stdout), (0, expected))

    def test_weights_that_are_not_numbers(self):
        file = self.model / "model.safetensors"
        weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
        weights["model.norm.weight"][3] = float("nan")
        save_file(weights, file)
        self.refused("not finite", ranks=2)

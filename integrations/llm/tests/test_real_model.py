"""The default model, from the hub."""

import tempfile
import unittest

import torch
from support import DEVICE, PROMPT, generate, reference
from transformers import AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class RealModel(unittest.TestCase):
    def test_greedy_tokens_are_those_of_transformers(self):
        tokenizer, model = AutoTokenizer.from_pretrained(MODEL), reference(MODEL, torch.float32)
        chat = "<|im_start|>user\nSay hi.<|im_end|>\n<|im_start|>assistant\n"
        for ranks, prompt in [(1, PROMPT), (3, PROMPT), (3, chat)]:
            with self.subTest(ranks=ranks), tempfile.TemporaryDirectory() as scratch:
                given = tokenizer(prompt, return_tensors="pt").to(DEVICE)
                expected = model.generate(**given, max_new_tokens=12, do_sample=False)[0]
                done, tokens, _ = generate(MODEL, scratch, prompt, 12, ranks=ranks)
                self.assertEqual(tokens, expected.tolist())
                new = expected[given.input_ids.shape[1] :]
                text = tokenizer.decode(new, skip_special_tokens=True)
                self.assertEqual(done.stdout, text + "\n")
                self.assertIn("tokens a second", done.stderr)

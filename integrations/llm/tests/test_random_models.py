"""Small models of random weights, against transformers. These run on every back end."""

import tempfile
import unittest

import torch
from support import PROMPT, errors, generate, random_model

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


class RandomModels(unittest.TestCase):
    def check(self, model, prompt=PROMPT, **how):
        with tempfile.TemporaryDirectory() as scratch:
            folder = random_model(scratch, **model)
            _, tokens, logits = generate(folder, scratch, prompt, 6, **how)
            self.assertEqual(tokens[len(prompt.encode()) :], logits.argmax(1).tolist())
            self.assertEqual(len(logits), 6)
            ours, in_bf16 = errors(folder, tokens, logits)
            self.assertLess(ours, in_bf16 / 10)

    def test_one_rank(self):
        self.check({})

    def test_two_ranks_under_a_launcher(self):
        self.check({"tie_word_embeddings": True}, ranks=2, as_processes=True)

    def test_more_ranks_than_key_value_heads(self):
        self.check({"dtype": torch.float16, "head_dim": 8}, ranks=4)

    def test_a_long_prompt_and_scaled_positions(self):
        self.check({"rope_parameters": LLAMA_3_ROPE}, prompt="-größer " * 30, ranks=2)

    def test_weights_in_several_files(self):
        rope = {"rope_type": "linear", "rope_theta": 500.0, "factor": 2.0}
        model = {"dtype": torch.float32, "max_shard_size": "100KB", "rope_parameters": rope}
        self.check(model, prompt="x")

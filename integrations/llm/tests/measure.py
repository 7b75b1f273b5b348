"""Prints the accuracy and speed of `llm` beside transformers', for a model of random weights."""

import tempfile
import time

import torch
from support import DEVICE, PROMPT, errors, generate, random_model, reference

TOKENS = 128
# The shape of SmolLM2-135M, but with heads that two ranks can share.
SIZES = {
    "hidden_size": 640,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 10,
    "num_key_value_heads": 2,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
    "initializer_range": 0.04,
}


def seconds(model, prompt, count):
    began = time.perf_counter()
    model.generate(prompt, max_new_tokens=count, do_sample=False).cpu()
    return time.perf_counter() - began


with tempfile.TemporaryDirectory() as scratch:
    folder = random_model(scratch, **SIZES)
    for ranks in [1, 2]:
        done, tokens, logits = generate(folder, scratch, PROMPT, TOKENS, ranks=ranks)
        ours, in_bf16 = errors(folder, tokens, logits)
        print(f"llm, {ranks} ranks: {done.stderr.splitlines()[-1]}")
        print(f"  largest error of a logit: {ours:.2g}; of transformers in bf16: {in_bf16:.2g}")
    prompt = torch.tensor([tokens[:-TOKENS]], device=DEVICE)
    for dtype in [torch.float32, torch.bfloat16]:
        model = reference(folder, dtype)
        seconds(model, prompt, TOKENS)
        rate = (TOKENS - 1) / (seconds(model, prompt, TOKENS) - seconds(model, prompt, 1))
        print(f"transformers, {dtype}: {rate:.1f} tokens a second")

"""Running `llm`, and making models for it. `LLM` is the command that starts it."""

import os
import shlex
import subprocess
from pathlib import Path

import torch
from safetensors.numpy import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM

RANKS = Path(__file__).parents[2] / "ranks"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# As threads, each rank needs a device of its own.
SHARES_GPU = os.environ.get("SHARE_GPU") == "1"
PROMPT = "The capital of France is"


def run(model, *arguments, ranks=1, as_processes=SHARES_GPU):
    command = [*shlex.split(os.environ["LLM"]), "--model", model, "--ranks", ranks, *arguments]
    launcher = [RANKS, ranks] if as_processes else []
    words = [str(word) for word in [*launcher, *command]]
    return subprocess.run(words, capture_output=True, text=True, timeout=900, check=False)


def generate(model, scratch, prompt, tokens, **how):
    """Returns the finished process, the prompt's tokens with the new ones, and the logits."""
    file = Path(scratch) / "logits.safetensors"
    done = run(model, "--prompt", prompt, "--tokens", tokens, "--logits", file, **how)
    assert done.returncode == 0, done.stderr
    written = load_file(file)
    return done, written["tokens"].tolist(), torch.tensor(written["logits"])


def random_model(folder, dtype=torch.bfloat16, max_shard_size="50GB", **changes):
    """Saves a model whose first 256 tokens are the bytes."""
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 150,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "vocab_size": 257,
        "initializer_range": 0.2,
    }
    torch.manual_seed(0)
    config = LlamaConfig(bos_token_id=None, eos_token_id=None, **(sizes | changes))
    LlamaForCausalLM(config).to(dtype).save_pretrained(folder, max_shard_size=max_shard_size)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: at for at, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(Path(folder) / "tokenizer.json"))
    return Path(folder)


def reference(model, dtype):
    return LlamaForCausalLM.from_pretrained(model, dtype=dtype).to(DEVICE)


def errors(model, tokens, logits):
    """How far these logits are from transformers' in fp32, and how far its own in bf16 are."""
    with torch.no_grad():
        exact, rounded = (
            reference(model, dtype)(torch.tensor([tokens[:-1]], device=DEVICE))
            .logits[0, -len(logits) :]
            .float()
            .cpu()
            for dtype in (torch.float32, torch.bfloat16)
        )
    return (logits - exact).abs().max().item(), (rounded - exact).abs().max().item()

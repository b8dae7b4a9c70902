"""Writes a causal language model as one .pt2 of several programs, which share their weights.

    export_language_model.py OUTPUT REPOSITORY REVISION LENGTH...

`prefill_LENGTH` reads a prompt of that many tokens. `decode` reads one more token, given the cache
of the longest prompt. Each returns the next token's logits, and the keys and values for the cache.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.export.pt2_archive._package import package_pt2
from transformers import AutoModelForCausalLM, DynamicCache


class Step(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, *past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`past` is nothing, or the keys and the values of all layers."""
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(*past, strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        new = slice(-tokens.shape[1], None)
        keys = torch.stack([layer.keys[:, :, new] for layer in cache.layers])
        values = torch.stack([layer.values[:, :, new] for layer in cache.layers])
        return logits, keys, values


if __name__ == "__main__":
    output, repository, revision, *lengths = sys.argv[1:]
    model = AutoModelForCausalLM.from_pretrained(repository, revision=revision, dtype=torch.float32)
    step = Step(model).eval().requires_grad_(False)
    torch.manual_seed(0)
    tokens = torch.randint(model.config.vocab_size, (1, max(map(int, lengths)) + 1))
    _, keys, values = step(tokens[:, :-1])
    examples: dict[str, tuple[Tensor, ...]] = {
        f"prefill_{length}": (tokens[:, : int(length)].clone(),) for length in lengths
    }
    examples["decode"] = (tokens[:, -1:].clone(), keys, values)
    programs = {name: torch.export.export(step, inputs) for name, inputs in examples.items()}
    with Path(output).open("wb") as file:
        package_pt2(file, exported_programs=programs)

"""Writes the sentence encoder all-MiniLM-L6-v2 as a .pt2: export_minilm.py OUTPUT TOKENS."""

import sys

import torch
from transformers import AutoModel

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

if __name__ == "__main__":
    model = AutoModel.from_pretrained(REPOSITORY, revision=REVISION)
    # The example's integers become the benchmark's inputs.
    torch.manual_seed(0)
    tokens = torch.randint(model.config.vocab_size, (1, int(sys.argv[2])))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    torch.export.save(torch.export.export(model.eval(), (), inputs), sys.argv[1])

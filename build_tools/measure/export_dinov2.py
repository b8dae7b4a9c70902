"""Writes the vision transformer dinov2-small as a .pt2: export_dinov2.py OUTPUT."""

import sys

import torch
from transformers import AutoModel

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"

if __name__ == "__main__":
    model = AutoModel.from_pretrained(REPOSITORY, revision=REVISION)
    program = torch.export.export(model.eval(), (torch.zeros(1, 3, 224, 224),))
    torch.export.save(program, sys.argv[1])

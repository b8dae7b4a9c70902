"""Two transformer encoder layers on 128 tokens of 256 features, with seeded weights."""

import sys

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(256, 4, 512, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).eval()
torch.export.save(torch.export.export(model, (torch.zeros(1, 128, 256),)), sys.argv[1])

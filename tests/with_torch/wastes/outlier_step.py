"""Trains on batches of about one length, but for the fourth."""

import sys

import torch
from torch import nn

cured = "cured" in sys.argv

model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for length in (4000, 4096, 3900, 20000, 4050, 3800):
    batch = torch.randn(min(length, 4096) if cured else length, 1024, device="cuda")
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()

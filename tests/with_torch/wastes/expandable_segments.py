"""Batches that get longer, so that no step can use the blocks which the one before it left."""

import os
import sys

if "cured" in sys.argv:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def step(length):
    model(torch.randn(8, length, 1024, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()


for length in (700, 800, 900, 1000, 1100, 1200):
    step(length)

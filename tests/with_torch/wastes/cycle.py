"""Puts each step's output in a record that refers to itself, so that only the collector frees it."""

import gc
import sys

import torch
from torch import nn

cured = "cured" in sys.argv

model = nn.Sequential(nn.Linear(1024, 1024), nn.GELU(), nn.Linear(1024, 8192)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = torch.randn(4096, 1024, device="cuda")
# When the collector would run by itself differs from one Python to the next.
gc.disable()
for step in range(14):
    record = {"output": model(batch)}
    if not cured:
        record["root"] = record
    record["output"].square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 6 == 5:
        gc.collect()

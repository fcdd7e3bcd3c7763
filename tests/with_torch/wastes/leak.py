"""Keeps each step's validation loss, and with it the whole graph."""

import sys

import torch
from torch import nn

cured = "cured" in sys.argv

model = nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = torch.randn(4096, 1024, device="cuda")
history = []
for _ in range(6):
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    history.append(loss.item() if cured else loss)

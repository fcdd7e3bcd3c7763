"""Each step keeps its output of 128 MiB, so the job outgrows 1 GiB."""

import sys

import torch
from torch import nn

model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 8192)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
history = []
for _ in range(12):
    output = model(torch.randn(4096, 256, device="cuda"))
    output.mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    history.append(
        output.detach().mean().item() if "cured" in sys.argv else output.detach()
    )

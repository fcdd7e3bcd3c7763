"""There is no model, only a list of blocks that the training loop calls."""

import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

blocks = nn.ModuleList(
    nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512))
    for _ in range(8)
).cuda()
optimizer = torch.optim.SGD(blocks.parameters())
for _ in range(3):
    x = torch.randn(16384, 512, device="cuda")
    for block in blocks:
        if "cured" in sys.argv:
            update = checkpoint(block, x, use_reentrant=False)
        else:
            update = block(x)
        x = x + update
    x.mean().backward()
    optimizer.step()
    optimizer.zero_grad()

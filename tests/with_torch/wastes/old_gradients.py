"""Gradients are cleared only after the next forward pass, or with the argument `zeroed` are never freed."""

import sys

import gpt
import torch

IS_ZEROED = "zeroed" in sys.argv

model = gpt.build(width=1024)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(3):
    loss = gpt.loss_of(model, gpt.batch_for(model, 8, 512))
    if not gpt.CURED and not IS_ZEROED:
        optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if gpt.CURED or IS_ZEROED:
        optimizer.zero_grad(set_to_none=gpt.CURED)

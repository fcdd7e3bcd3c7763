"""Each step's logits, or with the argument `retained` its whole graph, are still held during the next step."""

import sys

import gpt
import torch

IS_RETAINED = "retained" in sys.argv

model = gpt.build(words=1024 if IS_RETAINED else 32768, layers=4)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(3):
    hidden = model(gpt.batch_for(model, 8, 512), with_head=False)
    logits = model.head(hidden.detach())
    hidden.square().mean().backward(retain_graph=IS_RETAINED)
    optimizer.step()
    optimizer.zero_grad()
    if gpt.CURED:
        del hidden, logits

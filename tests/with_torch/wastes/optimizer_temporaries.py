"""AdamW's default step makes a temporary for every weight at once."""

import gpt
import torch

model = gpt.build(width=1024)
optimizer = torch.optim.AdamW(model.parameters(), fused=gpt.CURED or None)
gpt.train(model, optimizer, batch=1, length=128)

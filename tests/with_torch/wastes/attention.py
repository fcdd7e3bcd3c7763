"""Attention is written out, so each layer keeps its scores."""

import gpt
import torch

model = gpt.build(fused=gpt.CURED)
gpt.train(model, torch.optim.AdamW(model.parameters()), batch=4, length=1024)

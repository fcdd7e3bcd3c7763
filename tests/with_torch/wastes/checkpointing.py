"""Every block keeps its activations until backward."""

import gpt
import torch

model = gpt.build(recomputed=gpt.CURED)
gpt.train(model, torch.optim.AdamW(model.parameters()), batch=32, length=512)

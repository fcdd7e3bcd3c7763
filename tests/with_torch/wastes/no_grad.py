"""An evaluation after training keeps a graph that no backward pass uses."""

import gpt
import torch

model = gpt.build()
gpt.train(model, torch.optim.AdamW(model.parameters()), batch=2, length=256)
with torch.set_grad_enabled(not gpt.CURED):
    for _ in range(2):
        logits = model(gpt.batch_for(model, 32, 512))
        best = logits.argmax(-1)

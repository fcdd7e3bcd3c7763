"""Without a graph, only autocast's cache keeps the copies of the weights."""

import gpt
import torch

model = gpt.build(width=1024)
autocast = torch.autocast("cuda", torch.bfloat16, cache_enabled=not gpt.CURED)
with torch.no_grad(), autocast:
    for _ in range(2):
        model(gpt.batch_for(model, 2, 256))

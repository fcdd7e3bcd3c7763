"""Without a graph, only autocast's cache keeps the copies of the weights."""

import gpt
import torch

model = gpt.build(width=1024)
with torch.no_grad():
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=not gpt.CURED):
        for _ in range(2):
            model(gpt.batch_for(model, 2, 256))

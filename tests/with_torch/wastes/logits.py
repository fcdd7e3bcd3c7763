"""The loss over a large vocabulary is taken at once, or in chunks that are computed again in backward."""

import gpt
import torch
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

CHUNKS = 8


def loss_in_chunks(model, tokens):
    def loss_of_chunk(hidden, targets):
        return F.cross_entropy(model.head(hidden), targets)

    hidden = model(tokens, with_head=False).flatten(0, 1)
    chunks = zip(hidden.chunk(CHUNKS), tokens.flatten().chunk(CHUNKS), strict=True)
    losses = [checkpoint(loss_of_chunk, *each, use_reentrant=False) for each in chunks]
    return sum(losses) / CHUNKS


model = gpt.build(words=32768, layers=4)
loss_of = loss_in_chunks if gpt.CURED else gpt.loss_of
gpt.train(model, torch.optim.AdamW(model.parameters()), 16, 512, loss_of)

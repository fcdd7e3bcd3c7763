"""Trains a small transformer on random tokens."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BATCH, LENGTH, WIDTH, HEADS, LAYERS, VOCABULARY = 16, 2048, 512, 8, 12, 256


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        y = (q @ k.mT / q.size(-1) ** 0.5).softmax(-1) @ v
        return x + self.mlp(y.transpose(1, 2).flatten(2))


blocks = [Block() for _ in range(LAYERS)]
model = nn.Sequential(
    nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY)
).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(1000):
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH), device="cuda")
    loss = F.cross_entropy(model(tokens).mT, tokens)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

"""Trains a small GPT on random tokens. It knows nothing of stormlog-peak."""

import argparse

import torch
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY = 32_000
WIDTH = 1024
HEADS = 16
LAYERS = 6


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, is_future: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        scores = (q * q.size(-1) ** -0.5) @ k.transpose(-2, -1)
        weights = scores.masked_fill_(is_future, -torch.inf).softmax(-1)
        return self.out((weights @ v).transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU(),
            nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, x: Tensor, is_future: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x), is_future)
        return x + self.feed_forward(x)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.size(1), device=tokens.device)
        is_future = positions > positions.unsqueeze(1)
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, is_future)
        return self.head(x)


def train_step(model: Model, optimizer: torch.optim.Optimizer, tokens: Tensor) -> None:
    logits = model(tokens[:, :-1])
    loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--context", type=int, default=2048, help="after warm-up")
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()

    model = Model().to("cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(args.steps):
        # Short sequences first make the start of training more stable.
        context = args.context // 2 if step == 0 else args.context
        tokens = torch.randint(VOCABULARY, (args.batch, context + 1)).to("cuda")
        train_step(model, optimizer, tokens)
    torch.save(model.state_dict(), "model.pt")


if __name__ == "__main__":
    main()

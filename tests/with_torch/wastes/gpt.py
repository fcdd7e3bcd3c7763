"""A small language model, with a switch for each cure that lies in the model."""

import math
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

CURED = "cured" in sys.argv


class Attention(nn.Module):
    def __init__(self, width, heads, fused):
        super().__init__()
        self.heads, self.fused = heads, fused
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        batch, length, width = x.shape
        parts = self.qkv(x).view(batch, length, 3, self.heads, -1)
        q, k, v = parts.permute(2, 0, 3, 1, 4).unbind()
        if self.fused:
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            future = torch.ones(length, length, dtype=bool, device=x.device).triu(1)
            scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
            scores = scores.masked_fill(future, -math.inf)
            mixed = F.softmax(scores, dim=-1) @ v
        return self.out(mixed.transpose(1, 2).reshape(batch, length, width))


class Block(nn.Module):
    def __init__(self, width, heads, fused):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = Attention(width, heads, fused)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class GPT(nn.Module):
    def __init__(self, words=1024, width=512, layers=8, fused=True, recomputed=False):
        super().__init__()
        self.words, self.recomputed = words, recomputed
        self.embedding = nn.Embedding(words, width)
        self.blocks = nn.ModuleList(Block(width, 8, fused) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, words, bias=False)

    def forward(self, tokens, with_head=True):
        x = self.embedding(tokens)
        for block in self.blocks:
            if self.recomputed:
                x = checkpoint(block, x, use_reentrant=False)
            else:
                x = block(x)
        x = self.norm(x)
        return self.head(x) if with_head else x


def build(**options):
    with torch.device("cuda"):
        return GPT(**options)


def batch_for(model, batch, length):
    return torch.randint(model.words, (batch, length), device="cuda")


def loss_of(model, tokens):
    return F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())


def train(model, optimizer, batch, length, loss_of=loss_of):
    for _ in range(3):
        loss_of(model, batch_for(model, batch, length)).backward()
        optimizer.step()
        optimizer.zero_grad()

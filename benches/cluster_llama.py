"""Trains a model of Llama 3 70B's shape with FSDP2. `cluster.py` predicts one rank of it."""

import json
import os
from typing import Any

import torch
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

VOCABULARY = 128_256
WIDTH = 8192
HIDDEN = 28_672
LAYERS = 80
HEAD_WIDTH = 128
KEY_WIDTH = 8 * HEAD_WIDTH
TOKENS = 8192
# mypy's environment has no PyTorch, and refuses a base class of unknown type.
Module: Any = nn.Module


def rotate(heads: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
    first, second = heads.chunk(2, dim=-1)
    cos, sin = angles.cos().to(heads.dtype), angles.sin().to(heads.dtype)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


class Layer(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(WIDTH)
        self.query = nn.Linear(WIDTH, WIDTH, bias=False)
        self.key = nn.Linear(WIDTH, KEY_WIDTH, bias=False)
        self.value = nn.Linear(WIDTH, KEY_WIDTH, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)
        self.mlp_norm = nn.RMSNorm(WIDTH)
        self.gate = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.up = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        return checkpoint(self.compute, x, angles, use_reentrant=False)

    def compute(self, x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        normal = self.attention_norm(x)
        query, key, value = (
            project(normal).unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        query, key = rotate(query, angles), rotate(key, angles)
        attended = functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, enable_gqa=True
        )
        x = x + self.output(attended.transpose(1, 2).flatten(2))
        normal = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(normal)) * self.up(normal))


class Llama(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm = nn.RMSNorm(WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        exponents = torch.linspace(0, -1, HEAD_WIDTH // 2, device=tokens.device)
        angles = torch.outer(positions, 500_000**exponents)
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, angles)
        return self.head(self.norm(x))


def main() -> None:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    with torch.device("meta"):
        model = Llama()
    precision = MixedPrecisionPolicy(torch.bfloat16, reduce_dtype=torch.float32)
    for module in (*model.layers, model):
        fully_shard(module, mp_policy=precision)
    model.to_empty(device="cuda")
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.02)
    parameters = sum(each.numel() for each in model.parameters())

    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        tokens = torch.randint(VOCABULARY, (1, TOKENS + 1)).cuda()
        loss = functional.cross_entropy(model(tokens[:, :-1])[0].float(), tokens[0, 1:])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        allocated = torch.cuda.memory_allocated()
        print(json.dumps({"parameters": parameters, "before_step": allocated}))
        optimizer.step()
        optimizer.zero_grad()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()

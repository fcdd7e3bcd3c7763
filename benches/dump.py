r"""Trains a small transformer and lets PyTorch itself dump a trace of a million events.

    stormlog-peak run --gpu a100-80gb --steps all --allow-writes -- \
        python -I benches/dump.py OUT STACKS

Each step has its own sequence length, so sizes and addresses vary as they do on real text.
`-I` keeps our recorder out: the file holds only what PyTorch wrote.
"""

import argparse
import random
import time
from pathlib import Path

import torch
from torch import nn

EVENTS = 1_000_000
VOCABULARY = 8000
WIDTH = 256
HEADS = 4
# With this many, a million events take about 300 steps.
LAYERS = 11
BATCH = 8
LENGTHS = range(64, 513)


class LanguageModel(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, batch_first=True)
            for _ in range(LAYERS)
        )
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.embedding(tokens)
        for layer in self.layers:
            hidden = layer(hidden)
        return self.head(hidden)


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, length: int) -> None:
    tokens = torch.randint(VOCABULARY, (BATCH, length), device="cuda")
    logits = model(tokens)
    nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten()).backward()
    optimizer.step()
    optimizer.zero_grad()


def events_so_far() -> int:
    """An allocation is one event. A free is two: requested, and completed."""
    stats = torch.cuda.memory_stats()
    return int(stats["allocation.all.allocated"] + 2 * stats["allocation.all.freed"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("stacks", choices=("python", "all"))
    args = parser.parse_args()

    torch.cuda.memory._record_memory_history(stacks=args.stacks, max_entries=2 * EVENTS)
    model = LanguageModel().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    lengths = random.Random(0)
    steps = 0
    while events_so_far() < EVENTS:
        train_step(model, optimizer, lengths.choice(LENGTHS))
        steps += 1

    began = time.perf_counter()
    unfinished = args.out.with_suffix(".unfinished")
    torch.cuda.memory._dump_snapshot(str(unfinished))
    unfinished.replace(args.out)
    seconds = time.perf_counter() - began
    print(f"PyTorch {torch.__version__} dumped {steps} steps in {seconds:.1f} s.")


if __name__ == "__main__":
    main()

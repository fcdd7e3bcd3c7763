"""The training program that `recorder.py` times. It prints when it reached each stage."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

HEAD_WIDTH = 128
TOKENS = 1024


def train(arguments: argparse.Namespace) -> dict[str, Any]:
    width = arguments.width
    with torch.device("cuda"):
        layers = [
            torch.nn.TransformerEncoderLayer(
                width, width // HEAD_WIDTH, 4 * width, batch_first=True
            )
            for _ in range(arguments.layers)
        ]
        batch = torch.ones(arguments.batch, TOKENS, width)
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.AdamW(model.parameters())
    leaked = []
    ends = []
    for _ in range(arguments.steps):
        output = model(batch)
        output.sum().backward()
        if arguments.leak:
            leaked.append(output.detach())
        del output
        optimizer.step()
        optimizer.zero_grad()
        ends.append(time.time())
    stats = torch.cuda.memory_stats()
    return {
        "first_step_ended": ends[0],
        "step_seconds": statistics.median(b - a for a, b in pairwise(ends)),
        "events": stats["allocation.all.allocated"] + 2 * stats["allocation.all.freed"],
        "ended": time.time(),
    }


def train_and_dump(arguments: argparse.Namespace) -> dict[str, Any]:
    torch.cuda.memory._record_memory_history()
    marks = train(arguments)
    torch.cuda.memory._dump_snapshot(arguments.output)
    return {**marks, "answered": time.time()}


def train_and_report(arguments: argparse.Namespace) -> dict[str, Any]:
    import stormlog_peak

    with stormlog_peak.record() as recording:
        marks = train(arguments)
    report = recording.report()
    answered = time.time()
    report.save(arguments.output)
    return {**marks, "answered": answered}


WAYS: dict[str, Callable[[argparse.Namespace], dict[str, Any]]] = {
    "plain": train,
    "dump": train_and_dump,
    "record": train_and_report,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--width", "--layers", "--steps"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--leak", action="store_true", help="keep each step's output")
    parser.add_argument("--way", choices=WAYS, default="plain")
    parser.add_argument("--output", help="for the snapshot or the report")
    given = parser.parse_args()
    print("MARKS", json.dumps(WAYS[given.way](given)))

"""Wall time and peak memory of whole processes."""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

Command = Sequence[str | Path]


class Failure(Exception):
    """A command did not exit with 0."""


class Cost(NamedTuple):
    seconds: float
    memory: int
    """Peak resident bytes."""


Job = Callable[[], Cost]


def run(command: Command, timeout: float) -> Cost:
    """Runs a command and discards its output.

    A child's peak memory starts at this process's own, so this process must stay small:
    it never generates or loads an input.
    """
    with tempfile.TemporaryFile() as errors:
        null = subprocess.DEVNULL
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=null, stdout=null, stderr=errors)
        watchdog = threading.Timer(timeout, child.kill)
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        watchdog.cancel()
        if child.returncode:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 2000))
            print(shlex.join(map(str, command)), file=sys.stderr)
            print(errors.read().decode(errors="replace"), file=sys.stderr)
            late = seconds >= timeout
            raise Failure(f"over {timeout:g} s" if late else f"exit {child.returncode}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def in_turn(costs: Sequence[Cost]) -> Cost:
    """The cost of processes that ran one after another."""
    return Cost(sum(c.seconds for c in costs), max(c.memory for c in costs))


class Comparison(NamedTuple):
    """Medians over pairs of runs."""

    first: Cost
    second: Cost
    time_ratio: float
    """How many times as long the second job took."""
    memory_ratio: float


def paired(runs: int, first: Job, second: Job) -> Comparison:
    """Runs two jobs in turn. A ratio is taken within each pair, so a slow spell hits both its sides."""
    pairs = [(first(), second()) for _ in range(runs)]
    return Comparison(
        first=_median_cost([a for a, _ in pairs]),
        second=_median_cost([b for _, b in pairs]),
        time_ratio=median(b.seconds / a.seconds for a, b in pairs),
        memory_ratio=median(b.memory / a.memory for a, b in pairs),
    )


def _median_cost(costs: Sequence[Cost]) -> Cost:
    seconds, memory = median(c.seconds for c in costs), median(c.memory for c in costs)
    return Cost(seconds, round(memory))


def warm(path: Path) -> Path:
    """Brings a file, or a folder's files, into the page cache."""
    for each in path.iterdir() if path.is_dir() else [path]:
        with each.open("rb", buffering=0) as file:
            while file.read(1 << 16):
                pass
    return path

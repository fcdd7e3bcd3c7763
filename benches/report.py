"""Markdown tables of measurements, judged against their targets."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from measure import Comparison, Cost, Failure


class Report:
    """Prints each row as it is measured, since a full run takes many minutes."""

    def __init__(self) -> None:
        self.failed = False
        self._columns = 0

    def table(self, title: str, note: str, *columns: str) -> None:
        self._columns = len(columns)
        print(f"\n### {title}\n\n{note}\n")
        self._print(list(columns))
        self._print(["---", *["---:"] * (len(columns) - 1)])

    @contextmanager
    def row(self, name: str, *, ours: bool = True) -> Iterator[list[str]]:
        """Yields the cells to fill. Only a failure of `ours` fails the benchmark."""
        cells = [name]
        try:
            yield cells
        except Failure as failure:
            self.failed |= ours
            cells.append(f"FAILED: {failure}")
        self._print(cells + [""] * (self._columns - len(cells)))

    @staticmethod
    def _print(cells: list[str]) -> None:
        print("| " + " | ".join(cells) + " |", flush=True)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.{2 if size < 1e7 else 0}f} MB"


def cost(measured: Cost) -> str:
    seconds = measured.seconds
    time = f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"
    return f"{time}, {measured.memory / 1e6:,.0f} MB"


def verdict(met: bool, target: str) -> str:
    return f"{'met' if met else 'MISSED'} ({target})"


class Target(NamedTuple):
    """The least ratios to the baseline that are good enough."""

    faster: float
    smaller: float = 0

    def __str__(self) -> str:
        return ", ".join(f"{ratio:g}x" for ratio in self if ratio)


def compared(result: Comparison) -> list[str]:
    ratios = [f"{result.time_ratio:.1f}x", f"{result.memory_ratio:.1f}x"]
    return [cost(result.first), cost(result.second), *ratios]


def against(result: Comparison, target: Target) -> list[str]:
    """The cells under `AGAINST`."""
    met = result.time_ratio >= target.faster and result.memory_ratio >= target.smaller
    return [*compared(result), verdict(met, str(target))]


AGAINST = ("stormlog-peak", "Baseline", "Faster", "Smaller", "Target")


def hardware() -> str:
    processor, cores = platform.machine(), os.cpu_count()
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        models = (line.partition(": ")[2] for line in lines if "model name" in line)
        processor = next(models, processor)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (
        f"{processor}, {cores} cores, {memory / 2**30:.0f} GiB, {platform.system()}, "
        f"{platform.python_implementation()} {platform.python_version()}"
    )

"""The simulated inputs: what sets each apart, and the names of their files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    depth: int
    """Frames in a stack: exactly if Python-only, else roughly."""
    native: bool = False
    layers: int = 24
    shared_frames: bool = True
    events_per_stack: int = 0
    """If set, a stack never seen before appears this often."""
    live_share: float = 0.0
    """Blocks live at once, as a share of the number of events."""
    empties_cache: bool = False


SHAPES = {
    "python": Shape(15),
    "mixed": Shape(60, native=True),
    "deep150": Shape(150, native=True),
    "many-stacks": Shape(15, layers=120, events_per_stack=10),
    "many-live": Shape(15, live_share=0.5),
    "many-segments": Shape(15, layers=120, empties_cache=True),
    "unshared": Shape(10, shared_frames=False),
}
COMPRESSED = {"gzip": ".gz", "zstd": ".zst"}
"""Copies of `mixed`, by the program that makes them."""
NAMES = [*SHAPES, *COMPRESSED]
HARD = ("many-stacks", "many-live", "many-segments")
"""Their cost lies in the analysis, which the baseline does not do."""
SIZES = {"100k": 100_000, "1M": 1_000_000, "10M": 10_000_000}
RANKS = 64


def snapshot_name(shape: str, size: str, seed: int = 0) -> str:
    if shape in COMPRESSED:
        return snapshot_name("mixed", size, seed) + COMPRESSED[shape]
    return f"{shape}-{size}{f'-seed{seed}' if seed else ''}.pickle"


def trace_name(megabytes: int) -> str:
    return f"profiler-{megabytes}MB.json"

"""Makes a simulated input unless it is already there, and prints its path.

The same arguments always give the same bytes.
"""

import argparse
import gc
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from kineto import BYTES_PER_EVENT, write_trace
from shapes import COMPRESSED, NAMES, RANKS, SHAPES, SIZES, snapshot_name, trace_name
from snapshot import write_snapshot
from training import simulate


def cached(path: Path, make: Callable[[Path], None]) -> Path:
    """Renames into place, so that an interrupted run leaves nothing to be reused."""
    if not path.exists():
        print(f"simulating {path.name}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        make(partial)
        partial.rename(path)
    return path


def snapshot(data: Path, shape: str, size: str, seed: int) -> Path:
    def make(path: Path) -> None:
        with path.open("wb") as file:
            if shape in COMPRESSED:
                with snapshot(data, "mixed", size, seed).open("rb") as plain:
                    # Without -n, gzip stores the time.
                    command = ["gzip", "-cn"] if shape == "gzip" else ["zstd", "-cq"]
                    subprocess.run(command, stdin=plain, stdout=file, check=True)
            else:
                write_snapshot(simulate(SHAPES[shape], SIZES[size], seed), file)

    return cached(data / snapshot_name(shape, size, seed), make)


def ranks(data: Path) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for rank in range(RANKS):
            recording = simulate(SHAPES["mixed"], SIZES["100k"], seed=rank)
            with (folder / f"rank{rank}.pickle").open("wb") as file:
                write_snapshot(recording, file, device=rank % 8)

    return cached(data / "ranks", make)


def trace(data: Path, megabytes: int) -> Path:
    def make(path: Path) -> None:
        size = megabytes * 1_000_000
        recording = simulate(SHAPES["python"], size // BYTES_PER_EVENT)
        with path.open("w", encoding="utf-8", newline="\n") as file:
            write_trace(recording, file, size)

    return cached(data / trace_name(megabytes), make)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", choices=[*NAMES, "ranks", "profiler"])
    parser.add_argument("--data", type=Path, default=Path("target/bench-data"))
    parser.add_argument("--size", choices=SIZES, default="1M", help="events")
    parser.add_argument("--seed", type=int, default=0, help="of a snapshot")
    parser.add_argument("--megabytes", type=int, default=500, help="of a trace")
    args = parser.parse_args()
    gc.disable()  # Scanning millions of live blocks would take most of the time.
    if args.input == "ranks":
        print(ranks(args.data))
    elif args.input == "profiler":
        print(trace(args.data, args.megabytes))
    else:
        print(snapshot(args.data, args.input, args.size, args.seed))


if __name__ == "__main__":
    main()

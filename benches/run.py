"""Times stormlog-peak against Python merely loading the same file.

Prints Markdown. Exits with 1 when a command fails; a missed target is only reported.
Inputs are made on first use and kept. PyTorch writes those of `dumps`, given --torch.
The others are simulated: `scaling` needs about 14 GB for all shapes.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import ROOT, Bench
from measure import run
from report import Report, hardware
from sections import SECTIONS
from shapes import NAMES

TARGET = ROOT / "target"


def shape_list(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(NAMES):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(NAMES)}")
    return names


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="+", choices=SECTIONS)
    add("--binary", type=Path, default=TARGET / "release" / "stormlog-peak")
    add("--data", type=Path, default=TARGET / "bench-data", help="folder of inputs")
    add("--runs", type=int, default=9, help="pairs of runs for each figure (9)")
    add(
        "--torch",
        type=Path,
        action="append",
        default=[],
        metavar="PYTHON",
        help="a Python with a CUDA build of PyTorch, to make dumps; repeatable",
    )
    add("--shapes", type=shape_list, help="comma-separated: " + ", ".join(NAMES))
    add("--timeout", type=float, default=300, help="seconds for any one process (300)")
    add("--trace-megabytes", type=int, default=500, help="of the profiler trace (500)")
    args = parser.parse_args()
    if not args.binary.is_file():
        parser.error(f"{args.binary} is missing: run `cargo build --release`")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    return args


def main() -> int:
    args, report = arguments(), Report()
    floor = run(["true"], args.timeout).memory
    print(f"{hardware()}.\n")
    print(
        "Wall time and peak resident memory of whole processes, page cache warm. "
        f"Figures are medians of {args.runs} pairs of runs, and each ratio is the median of "
        "the pairs' ratios. "
        f"Memory cannot read below the runner's {floor / 1e6:.0f} MB. "
        "The baseline is `gc.disable(); pickle.load(f); os._exit(0)`."
    )
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            binary=args.binary.resolve(),
            data=args.data.resolve(),
            scratch=Path(scratch),
            runs=args.runs,
            timeout=args.timeout,
            shapes=args.shapes,
            torch_pythons=args.torch,
            trace_megabytes=args.trace_megabytes,
            report=report,
        )
        for name in args.sections:
            SECTIONS[name](bench)
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())

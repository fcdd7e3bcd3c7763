"""Times `stormlog_peak.report()`, which writes every format, against the command's text and JSON.

Usage: STORMLOG_PEAK=BINARY PYTHONPATH=python python3 benches/package.py INPUT...
"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import stormlog_peak

RUNS = 5


def compare(path: str, output: Path) -> None:
    command = [os.environ["STORMLOG_PEAK"], path, "-o", str(output)]
    jobs = {
        "command": lambda: subprocess.check_output(command),
        "report().data": lambda: stormlog_peak.report(path).data,
    }
    for name, job in jobs.items():
        seconds = min(timeit.repeat(job, number=1, repeat=RUNS))
        print(f"{Path(path).name:30} {name:15} {seconds * 1000:6.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for argument in sys.argv[1:]:
            compare(argument, Path(folder, "peak.json"))

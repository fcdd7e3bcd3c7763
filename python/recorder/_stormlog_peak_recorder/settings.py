"""What the launcher asks for, and the way to tell it of a problem.

The environment is read at start-up, before the program can change it.
"""

from __future__ import annotations

import os

FOLDER = os.environ.get("STORMLOG_PEAK_FOLDER", "")
STEPS = os.environ.get("STORMLOG_PEAK_STEPS")
# With this, it goes on beyond STEPS for optimizers that step less often.
MOST_STEPS = os.environ.get("STORMLOG_PEAK_MOST_STEPS")
PREDICTION = os.environ.get("STORMLOG_PEAK_PREDICTION")
PATIENCE_SECONDS = float(os.environ.get("STORMLOG_PEAK_PATIENCE", "0"))
PROBLEMS = os.environ.get("STORMLOG_PEAK_PROBLEMS", os.devnull)

_reported: set[str] = set()


def report(kind: str, detail: str) -> None:
    """Leave a line for the launcher to word after the run, once."""
    line = kind + "\t" + " ".join(detail.split()) + "\n"
    if line in _reported:
        return
    _reported.add(line)
    try:
        with open(PROBLEMS, "a", encoding="utf-8", errors="replace") as problems:
            problems.write(line)
    except OSError:
        pass  # The launcher has gone, and the program's streams are not ours to write on.


def report_fault(failure: str, error: Exception) -> None:
    report("not_recorded", f"{failure} ({type(error).__name__}: {error}).")


class Guard:
    """Reports a fault of the recorder, and keeps it from the program.

    Code that runs for every module or operator uses `try` and `report_fault`, which cost nothing.
    """

    def __init__(self, failure: str) -> None:
        self.failure = failure

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        report_fault(self.failure, error)
        return True

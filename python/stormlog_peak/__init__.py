"""Tells you what filled the GPU and what to change, from Python or a notebook.

    with stormlog_peak.record() as recording:
        train()
    report = recording.report(by="module")
    print(report)
    report.save("peak.svg")

The `stormlog-peak` command that comes with this package does the analysis.
"""

from ._commands import diff, leaks, report
from ._errors import Error, InputError, RecordingError, UsageError
from ._recording import Recording, record
from ._report import Report

__all__ = [
    "Error",
    "InputError",
    "Recording",
    "RecordingError",
    "Report",
    "UsageError",
    "diff",
    "leaks",
    "record",
    "report",
]

"""Each function here is one run of the command.

That run writes every format, which costs little beside reading the input. A report thus needs no
second run, and stays the same whatever becomes of its input.
"""

from __future__ import annotations

import os
import pickle
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List, Mapping, Sequence, Union

from . import _binary
from ._options import DiffOptions, LeaksOptions, ReportOptions, as_arguments
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._recording import Recording

Source = Union[str, "os.PathLike[str]", Dict[str, Any], List[Any], "Recording", Report]

ANY_ANSWER_FORMATS = (".txt", ".md", ".json", ".svg", ".html", ".preview.html")
REPORT_FORMATS = (*ANY_ANSWER_FORMATS, ".csv", ".xla", ".folded", ".dot", ".pickle")
GATE_FAILED = 4


def report(source: Source, *others: Source, **options: Unpack[ReportOptions]) -> Report:
    """What filled the GPU at its peak.

    A source is the path of a file or folder, a snapshot from `torch.cuda.memory._snapshot()`, or
    a recording. Several are compared as the ranks of a job. The options are the command line's,
    as in `by="module"`, `metric="reserved"` or `budget="70GiB"`.
    """
    sources = {"snapshot": source}
    if others:
        sources = {f"rank{at}": each for at, each in enumerate([source, *others])}
    return ask(as_arguments(options, ReportOptions), sources, REPORT_FORMATS)


def diff(before: Source, after: Source, **options: Unpack[DiffOptions]) -> Report:
    """What changed at the peak. A side may also be a report, for the state that it shows."""
    arguments = ["diff", *as_arguments(options, DiffOptions)]
    return ask(arguments, {"before": before, "after": after}, ANY_ANSWER_FORMATS)


def leaks(source: Source, **options: Unpack[LeaksOptions]) -> Report:
    """The sites whose memory keeps growing from step to step."""
    arguments = ["leaks", *as_arguments(options, LeaksOptions)]
    return ask(arguments, {"snapshot": source}, ANY_ANSWER_FORMATS)


def ask(
    arguments: list[str], sources: Mapping[str, Source], formats: Sequence[str]
) -> Report:
    """A source that is no file yet is called by its key in `sources`."""
    with tempfile.TemporaryDirectory(prefix="stormlog-peak-") as folder:
        inputs = [path_of(each, Path(folder, name)) for name, each in sources.items()]
        outputs = {each: Path(folder, "report" + each) for each in formats}
        options = [f"--output={path}" for path in outputs.values()]
        outcome = _binary.run([*arguments, *options, "--", *inputs])
        files = {
            each: path.read_bytes() for each, path in outputs.items() if path.exists()
        }
    if outcome.exit_code in (0, GATE_FAILED):
        return Report(files, outcome)
    error = outcome.error()
    if files.keys() >= set(ANY_ANSWER_FORMATS):
        error.report = Report(files, outcome)
    raise error


def path_of(source: Source, spare: Path) -> str:
    """Where the command finds the source. What is no file is written to `spare`."""
    if isinstance(source, (str, os.PathLike)):
        path = os.fspath(source)
        # To the command, a lone dash is standard input.
        return os.path.join(os.curdir, path) if path == "-" else path
    if isinstance(source, (dict, list)):
        extension, content = ".pickle", pickle.dumps(source)
    elif hasattr(source, "_as_input"):
        extension, content = source._as_input()
    else:
        raise TypeError(
            "A source is a path, a snapshot, a recording or a report, "
            f"and not {type(source).__name__}."
        )
    file = spare.with_suffix(extension)
    file.write_bytes(content)
    return str(file)

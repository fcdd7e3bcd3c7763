"""Each function here is one run of the command.

That run writes every format, which costs little beside reading the input. A report thus needs no
second run, and stays the same whatever becomes of its input.
"""

from __future__ import annotations

import os
import pickle
import tempfile
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List, Mapping, Sequence, Union

from . import _binary
from ._errors import UsageError
from ._options import DiffOptions, LeaksOptions, ReportOptions, as_arguments
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._recording import Recording

Source = Union[
    str,
    "os.PathLike[str]",
    Dict[str, Any],
    List[Any],
    "Recording",
    Report,
    BaseException,
]

MESSAGE_FORMATS = (".txt", ".md", ".json", ".html", ".preview.html")
ANY_ANSWER_FORMATS = (*MESSAGE_FORMATS, ".svg")
REPORT_FORMATS = (*ANY_ANSWER_FORMATS, ".csv", ".xla", ".folded", ".dot", ".pickle")
OUTPUT_STEM = "stormlog-peak-output"
GATE_FAILED = 4


def report(source: Source, *others: Source, **options: Unpack[ReportOptions]) -> Report:
    """What filled the GPU at its peak.

    A source is the path of a file or folder, a snapshot from `torch.cuda.memory._snapshot()`, a
    recording, or PyTorch's out-of-memory error. Several are compared as the ranks of a job. The
    options are the command line's, as in `by="module"`, `metric="reserved"` or `budget="70GiB"`.
    """
    sources = {"error" if isinstance(source, BaseException) else "snapshot": source}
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
    # The profiler sees a GPU too, which a report would prefer.
    on_cpu = any(getattr(each, "_device", None) == "cpu" for each in sources.values())
    if on_cpu and not any(each.startswith("--device=") for each in arguments):
        arguments = [*arguments, "--device=cpu"]
    with tempfile.TemporaryDirectory(prefix="stormlog-peak-") as folder:
        inputs = [path_of(each, Path(folder, name)) for name, each in sources.items()]
        outcome, files = run_into(folder, formats, arguments, inputs)
        # Only the command can tell that an input is an error message, which has fewer formats.
        if outcome.exit_code == UsageError.exit_code and outcome.message.startswith(
            f"{OUTPUT_STEM}."
        ):
            outcome, files = run_into(folder, MESSAGE_FORMATS, arguments, inputs)
    if outcome.exit_code in (0, GATE_FAILED):
        return Report(files, outcome)
    error = outcome.error()
    if files.keys() >= set(MESSAGE_FORMATS):
        error.report = Report(files, outcome)
    raise error


def run_into(
    folder: str, formats: Sequence[str], arguments: list[str], inputs: list[str]
) -> tuple[_binary.Outcome, dict[str, bytes]]:
    """Also return the files that were written, by extension."""
    outputs = {each: Path(folder, OUTPUT_STEM + each) for each in formats}
    options = [f"--output={path}" for path in outputs.values()]
    outcome = _binary.run([*arguments, *options, "--", *inputs])
    files = {each: path.read_bytes() for each, path in outputs.items() if path.exists()}
    # The folder is gone by the time that anyone reads this.
    message = outcome.message.replace(folder + os.sep, "")
    return outcome._replace(message=message), files


def path_of(source: Source, spare: Path) -> str:
    """Where the command finds the source. What is no file is written to `spare`."""
    if isinstance(source, (str, os.PathLike)):
        path = os.fspath(source)
        # To the command, a lone dash is standard input.
        return os.path.join(os.curdir, path) if path == "-" else path
    if isinstance(source, (dict, list)):
        extension, content = ".pickle", pickle.dumps(source)
    elif isinstance(source, BaseException):
        lines = traceback.format_exception(type(source), source, source.__traceback__)
        extension, content = ".log", "".join(lines).encode(errors="replace")
    elif hasattr(source, "_as_input"):
        extension, content = source._as_input()
    else:
        raise TypeError(
            "A source is a path, a snapshot, a recording, a report or an exception, "
            f"and not {type(source).__name__}."
        )
    file = spare.with_suffix(extension)
    file.write_bytes(content)
    return str(file)

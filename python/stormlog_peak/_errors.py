"""The exceptions of this package."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._report import Report


class Error(Exception):
    """Any failure of stormlog-peak. Its text is the command's own message."""

    #: What the command exited with.
    exit_code: int = 1
    #: What could be reported all the same, as when one file of a folder is damaged.
    report: Report | None = None


class UsageError(Error):
    """A bad option, a question that the input cannot answer, or a gate with no figure."""

    exit_code = 2


class InputError(Error):
    """An input is missing, damaged, or no recording."""

    exit_code = 5


class RecordingError(Error):
    """`record()` cannot record here, or has no recording to give."""


def error_for(exit_code: int, message: str) -> Error:
    kinds = {UsageError.exit_code: UsageError, InputError.exit_code: InputError}
    error = kinds.get(exit_code, Error)(message)
    error.exit_code = exit_code
    return error

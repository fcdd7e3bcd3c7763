"""`record()`, which chooses between the recorder of `run` and PyTorch's profiler."""

from __future__ import annotations

import os
import warnings
from contextlib import contextmanager
from typing import TYPE_CHECKING, Iterator, Literal, Protocol

from . import _binary, _commands
from ._errors import RecordingError
from ._options import ReportOptions
from ._report import Report

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

LOST_EVENTS = (
    "Some of this block's events were lost, so its peak may be higher than the report says. "
    "If the program records PyTorch's memory history itself, raise its max_entries, leave "
    "skip_actions unset, or stop that history before the block."
)


class Block(Protocol):
    """A way of recording, which has begun."""

    extension: str
    has_lost_events: bool

    def so_far(self) -> bytes: ...

    def finish(self, error: BaseException | None) -> bytes: ...


def record(device: Literal["cuda", "cpu"] | None = None) -> Recording:
    """Record the memory of a `with` block, even if it fails.

    It records every GPU, or the CPU where there is none or `device` is "cpu".
    """
    if device not in (None, "cuda", "cpu"):
        raise ValueError(
            f'The device is "cuda" or "cpu", and not {device!r}. '
            "Choose among GPUs with the report's own option, as in report(device=1)."
        )
    return Recording(device)


@contextmanager
def failing_as(failure: str) -> Iterator[None]:
    """PyTorch's complaints, such as that of an allocator with no history, become ours."""
    try:
        yield
    except RecordingError:
        raise
    except Exception as error:
        raise RecordingError(f"{failure}: {error}") from error


def begin(device: str | None) -> Block:
    import torch

    if device == "cpu" or (device is None and not torch.cuda.is_available()):
        from ._profiler import ProfiledBlock

        return ProfiledBlock(torch)
    from _stormlog_peak_recorder.block import CudaBlock

    return CudaBlock(torch)


class Recording:
    """The memory of one `with` block. It refers to no tensor, and to no file."""

    def __init__(self, device: str | None = None) -> None:
        self._device = device
        self._process = 0
        # Set while the block runs.
        self._block: Block | None = None
        self._extension = ""
        self._content: bytes | None = None
        self._why_empty = (
            "Nothing was recorded. Use it as in `with record() as recording:`."
        )

    def __enter__(self) -> Self:
        if self._extension:
            raise RecordingError("A recording holds one block. Call record() again.")
        with failing_as("Recording could not be started"):
            self._block = begin(self._device)
        self._extension = self._block.extension
        self._process = os.getpid()
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _: object) -> None:
        block, self._block = self._block, None
        # A fork leaves the recording to its parent.
        if block is None or os.getpid() != self._process:
            return
        self._why_empty = "The recording was interrupted while it was being finished."
        try:
            with failing_as("The recording could not be finished"):
                self._content = block.finish(error)
        except RecordingError as failure:
            # It must not hide the block's own result or exception, so `report` raises it.
            self._why_empty = str(failure)
        if block.has_lost_events:
            warnings.warn(LOST_EVENTS, stacklevel=2)

    def report(self, **options: Unpack[ReportOptions]) -> Report:
        """What filled the memory at the block's peak. Inside the block, at its peak so far."""
        return _commands.report(self, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole recording: a PyTorch snapshot, or from a CPU a profiler trace.

        An earlier snapshot or trace is never replaced.
        """
        _binary.write(path, self._as_input()[1])

    def _as_input(self) -> tuple[str, bytes]:
        if self._block is not None:
            with failing_as("The recording so far could not be read"):
                return self._extension, self._block.so_far()
        if self._content is None:
            raise RecordingError(self._why_empty)
        return self._extension, self._content

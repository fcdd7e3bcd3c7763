"""Stands between a program and PyTorch's allocator, for all that record in one process.

PyTorch has one history and one set of statistics. The program may clear, reset or read them, and
each keeper must have its look first. `run` and `record()` both build on this.
"""

from __future__ import annotations

import functools
import os
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from .history import History, Request
from .keeper import Keeper
from .names import Names
from .settings import Guard

FORMAT_VERSION = 2
# How far round the ring an unsaved peak may go before a watching thread acts.
SHARE_IN_WATCHER = 0.7
# The tightest loop of allocations takes longer than this to fill what is left of the ring.
WATCH_SECONDS = 0.1

RECORD_FUNCTIONS = ("_cuda_record_memory_history", "_cuda_record_memory_history_legacy")
RESET_FUNCTIONS = (
    "_cuda_resetPeakMemoryStats",
    "_cuda_resetAccumulatedMemoryStats",
    "_accelerator_resetPeakStats",
    "_accelerator_resetAccumulatedStats",
)
# These name C++ frames from the loaded libraries: addr2line is slow, and may be missing. The
# second is for a PyTorch from before the modes.
SYMBOLIZER = {"TORCH_SYMBOLIZE_MODE": "dladdr", "TORCH_DISABLE_ADDR2LINE": "1"}
SAVE_FAILURE = "The snapshot could not be saved"


class Host:
    # The one that is installed. A `record()` inside `run`, or inside another, shares it.
    current: Host | None = None

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.history = History(torch)
        self.names = Names(torch, self.before_release)
        self.keepers: list[Keeper] = []
        # False before CUDA starts, after the last dump, and in a fork of a process with CUDA.
        self.is_recording = False
        self.lock = threading.RLock()
        # The thread that is in the recorder, whose calls of PyTorch are not the program's.
        self.working_thread: int | None = None
        self.undoings: list[Callable[[], object]] = []

    def install(self) -> None:
        Host.current = self
        for variable, value in SYMBOLIZER.items():
            if variable not in os.environ:
                os.environ[variable] = value
                self.undoings.append(functools.partial(os.environ.pop, variable, None))
        native = self.torch._C
        for name in RECORD_FUNCTIONS:
            self.intercept(native, name, self.program_records)
        for name in RESET_FUNCTIONS:
            self.intercept(native, name, self.program_resets)
        self.intercept(native, "_cuda_memorySnapshot", self.program_takes_snapshot)

    def intercept(self, owner: Any, name: str, handler: Callable[..., Any]) -> None:
        """Send calls of a function, if it exists, to `handler(function, *arguments)`."""
        function = getattr(owner, name, None)
        if function is None:
            return

        @functools.wraps(function)
        def intercepted(*arguments: Any, **options: Any) -> Any:
            return handler(function, *arguments, **options)

        setattr(owner, name, intercepted)
        self.undoings.append(functools.partial(setattr, owner, name, function))

    def start(self) -> None:
        """Start to record, for a host that waits for CUDA to do that."""

    def release_if_idle(self) -> None:
        """Leave the process, for a host that stays only while it has keepers."""

    def after_fork(self) -> None:
        """A child can use a GPU only if its parent had not. Then `start` is still to come."""
        self.is_recording = False
        self.names.remove()
        self.lock = threading.RLock()
        self.working_thread = None

    def finished_steps(self) -> int:
        """They are counted only under `run`."""
        return 0

    def describe(self, ended: str) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "torch": str(self.torch.__version__),
            "ended": ended,
            "steps": self.finished_steps(),
            "peaks": [],
            "prediction": None,
        }

    def ending_of(self, error: BaseException) -> str:
        if isinstance(error, KeyboardInterrupt):
            return "signal"
        if isinstance(error, self.torch.cuda.OutOfMemoryError):
            return "out_of_memory"
        return "exception"

    @contextmanager
    def working(self) -> Iterator[None]:
        with self.lock:
            outer = self.working_thread
            self.working_thread = threading.get_ident()
            try:
                yield
            finally:
                self.working_thread = outer

    def is_own_call(self) -> bool:
        return self.working_thread == threading.get_ident()

    def attempt(self, action: Callable[..., None], *arguments: Any) -> None:
        with self.working(), Guard(SAVE_FAILURE):
            if self.is_recording:
                action(*arguments)

    def observe(self) -> None:
        for keeper in self.keepers:
            self.attempt(keeper.observe)

    def before_release(self) -> None:
        # A collection may set this off in the middle of the recorder's own work.
        if not self.is_own_call():
            for keeper in self.keepers:
                self.attempt(keeper.prepare_for_release)

    # The program's own calls.

    def program_records(self, record: Callable[..., None], *arguments: Any) -> None:
        if self.is_own_call():
            return record(*arguments)
        self.start()  # The call would start CUDA anyway.
        with self.working():
            if not self.is_recording:
                return record(*arguments)
            request = Request(record, arguments)
            if self.history.would_clear(request):
                for keeper in self.keepers:
                    self.attempt(keeper.prepare_for_clearing)
            # Not guarded: PyTorch's complaint about an argument is for the program.
            self.history.obey(request)

    def program_resets(self, reset: Callable[..., None], *arguments: Any) -> None:
        with self.working():
            self.observe()
            reset(*arguments)
            self.observe()

    def program_takes_snapshot(self, take: Callable[..., Any], *arguments: Any) -> Any:
        if self.is_own_call():
            return take(*arguments)
        with self.working():
            snapshot = take(*arguments)
            self.attempt(self.history.cut_for_program, snapshot)
        self.mark_for_program(snapshot)
        return snapshot

    def mark_for_program(self, snapshot: dict[str, Any]) -> None:
        """A measurement needs no mark."""

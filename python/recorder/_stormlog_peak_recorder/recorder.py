"""Connects the recorder's parts to PyTorch, and to each way in which a process can end."""

from __future__ import annotations

import _thread
import atexit
import functools
import json
import multiprocessing
import os
import sys
import threading
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

from . import settings, shutdown, signals, support
from .history import History, Request
from .keeper import Keeper
from .prediction import Prediction
from .settings import Guard
from .steps import Steps
from .store import NOTE_KEY

FORMAT_VERSION = 2
# How far round the ring an unsaved peak may go. The end of a step is the best moment to dump,
# so the watching thread acts later, for programs and phases that take no steps.
SHARE_AT_STEP = 0.5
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
# What `timeout` exits with.
STUCK_STATUS = 124
SAVE_FAILURE = "The snapshot could not be saved"


def attach(torch: Any) -> None:
    if support.can_record(torch):
        Recorder(torch).install()


def choose_symbolizer() -> None:
    """Name C++ frames from the loaded libraries: addr2line is slow, and may be missing."""
    os.environ.setdefault("TORCH_SYMBOLIZE_MODE", "dladdr")
    os.environ.setdefault("TORCH_DISABLE_ADDR2LINE", "1")  # Before PyTorch had modes.


def intercept(owner: Any, name: str, handler: Callable[..., Any]) -> None:
    """Send calls of a function, if it exists, to `handler(function, *arguments)`."""
    function = getattr(owner, name, None)
    if function is None:
        return

    @functools.wraps(function)
    def intercepted(*arguments: Any, **options: Any) -> Any:
        return handler(function, *arguments, **options)

    setattr(owner, name, intercepted)


class Recorder:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.history = History(torch)
        self.keeper = Keeper(torch, self.history, self.describe)
        self.signals = signals.Signals(self.save_at_signal)
        self.steps = Steps(self.after_step, self.stop)
        self.prediction = Prediction(torch) if settings.PREDICTION else None
        self.has_started = False
        # False before CUDA starts, after the last dump, and in a fork of a process with CUDA.
        self.is_recording = False
        self.ended = "exit"
        self.exit_status: Any = None
        self.lock = threading.RLock()
        # The thread that is in the recorder, whose calls of PyTorch are not the program's.
        self.working_thread: int | None = None

    def install(self) -> None:
        choose_symbolizer()
        native = self.torch._C
        for name in RECORD_FUNCTIONS:
            intercept(native, name, self.program_records)
        for name in RESET_FUNCTIONS:
            intercept(native, name, self.program_resets)
        intercept(native, "_cuda_memorySnapshot", self.program_takes_snapshot)
        intercept(os, "_exit", self.program_exits)
        intercept(sys, "exit", self.program_raises_exit)
        # Twice, since a second Ctrl-C can land in the first call before signals are held back.
        atexit.register(self.at_exit)
        atexit.register(self.at_exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.after_fork)
        # Only the main thread can do this, and another may be the one to start CUDA.
        self.signals.install()
        self.torch.cuda._lazy_call(self.start)
        self.steps.install(self.torch, int(settings.STEPS) if settings.STEPS else None)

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

    def describe(self, ended: str) -> dict[str, Any]:
        note = {
            "version": FORMAT_VERSION,
            "torch": str(self.torch.__version__),
            "ended": ended,
            "steps": self.steps.finished,
            "peaks": [],
            "prediction": json.loads(settings.PREDICTION or "null"),
        }
        if self.prediction is not None:
            note.update(self.prediction.describe(ended))
        return note

    # While the program runs.

    def start(self) -> None:
        """PyTorch calls this as it starts CUDA, before the first allocation."""
        with self.working(), Guard("Recording could not be started"):
            if self.has_started:
                return
            self.has_started = True
            self.history.start()
            self.is_recording = True
            self.torch._C._cuda_attach_out_of_memory_observer(self.at_out_of_memory)
            self.signals.install()
            if multiprocessing.parent_process() is not None:
                from multiprocessing.util import Finalize

                Finalize(None, self.note_child_ending, exitpriority=0)
            # Not a `threading.Thread`, which the program could list and try to join.
            _thread.start_new_thread(self.watch, ())
            if self.prediction is not None:
                self.prediction.start()
            self.keeper.names.install()

    def watch(self) -> None:
        with Guard("The recorder stopped watching for peaks"):
            while self.is_recording:
                self.signals.watch(WATCH_SECONDS)
                self.attempt(self.keeper.save_if_at_risk, SHARE_IN_WATCHER)
                peak = self.keeper.counters.total_allocated_peak()
                if self.prediction is not None and self.prediction.is_stuck(peak):
                    self.stop("stuck", STUCK_STATUS)

    def after_step(self) -> None:
        if self.prediction is not None:
            self.prediction.after_step(self.steps.finished)
        self.attempt(self.keeper.save_if_at_risk, SHARE_AT_STEP)

    def at_out_of_memory(self, *_details: int) -> None:
        self.attempt(self.keeper.note_out_of_memory)

    def after_fork(self) -> None:
        """A child can use a GPU only if its parent had not. Then `start` is still to come."""
        self.is_recording = False
        self.keeper.names.remove()
        self.lock = threading.RLock()
        self.working_thread = None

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
                self.attempt(self.keeper.prepare_for_clearing)
            # Not guarded: PyTorch's complaint about an argument is for the program.
            self.history.obey(request)

    def program_resets(self, reset: Callable[..., None], *arguments: Any) -> None:
        with self.working():
            self.attempt(self.keeper.observe)
            reset(*arguments)
            self.attempt(self.keeper.observe)

    def program_takes_snapshot(self, take: Callable[..., Any], *arguments: Any) -> Any:
        if self.is_own_call():
            return take(*arguments)
        with self.working():
            snapshot = take(*arguments)
            self.attempt(self.history.cut_for_program, snapshot)
        if settings.PREDICTION:
            with Guard("The program's snapshot could not be marked as a prediction"):
                snapshot[NOTE_KEY] = json.dumps(self.describe("running"))
        return snapshot

    def program_raises_exit(self, leave: Callable[..., None], *status: Any) -> None:
        """Python keeps no trace of the status for `atexit`, so it is noted here."""
        self.exit_status = status[0] if status else None
        leave(*status)

    def program_exits(self, leave: Callable[[int], None], status: int) -> None:
        """`os._exit` skips `atexit`. The children of `multiprocessing` leave by it."""
        try:
            self.exit_status = status
            self.finish()
        finally:
            leave(status)

    # The ways to end.

    def note_error(self, error: BaseException | None) -> None:
        if isinstance(error, SystemExit):
            # `torch.multiprocessing.spawn` turns a child's exception into an exit.
            error = error.__context__
        if error is None or self.ended != "exit":
            return
        if isinstance(error, KeyboardInterrupt):
            self.ended = "signal"
        elif isinstance(error, self.torch.cuda.OutOfMemoryError):
            self.ended = "out_of_memory"
        else:
            self.ended = "exception"

    def note_child_ending(self) -> None:
        """`multiprocessing` calls this from a `finally` block, and then swallows the error."""
        self.note_error(sys.exc_info()[1])

    def save_at_signal(self) -> None:
        if self.ended == "exit":
            self.ended = "signal"
        self.attempt(self.keeper.save, self.ended)

    def finish(self) -> None:
        if not self.is_recording:
            return
        if self.ended == "exit" and self.exit_status not in (None, 0):
            self.ended = "exception"
        with signals.deferred(), self.working():
            self.attempt(self.keeper.save, self.ended)
            self.is_recording = False

    def at_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        self.note_error(error)
        with suppress(KeyboardInterrupt):  # The process is ending already.
            self.finish()
        is_interactive = hasattr(sys, "ps1")
        if isinstance(error, KeyboardInterrupt) and not is_interactive:
            signals.restore_interrupted_status()
        if not self.has_started:
            with Guard("The recorder could not look for a GPU"):
                support.report_missing_gpu(self.torch)

    def stop(self, ended: str = "steps", status: int = 0) -> None:
        """End the process, by default because it has taken the steps that were asked for."""
        self.ended = ended
        try:
            with Guard("The program could not be stopped cleanly"):
                self.finish()
                shutdown.flush_output()
                if self.torch.cuda.is_initialized():
                    # Other ranks may still need this one's part in a collective.
                    self.torch.cuda.synchronize()
            with Guard("The program's workers could not be stopped"):
                shutdown.end_workers()
        finally:
            os._exit(status)

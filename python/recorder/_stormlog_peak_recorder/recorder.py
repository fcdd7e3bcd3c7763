"""Connects the recorder's parts to PyTorch, and to each way in which a process can end."""

from __future__ import annotations

import _thread
import atexit
import json
import multiprocessing
import os
import sys
from contextlib import suppress
from typing import Any, Callable

from . import settings, shutdown, signals, support
from .host import SHARE_IN_WATCHER, WATCH_SECONDS, Host
from .keeper import Keeper
from .prediction import Prediction
from .settings import Guard
from .steps import Steps
from .store import NOTE_KEY

# How far round the ring an unsaved peak may go. The end of a step is the best moment to dump,
# so the watching thread acts later, for programs and phases that take no steps.
SHARE_AT_STEP = 0.5
# What `timeout` exits with.
STUCK_STATUS = 124


def attach(torch: Any) -> None:
    if support.can_record(torch):
        Recorder(torch).install()


class Recorder(Host):
    def __init__(self, torch: Any) -> None:
        super().__init__(torch)
        self.keeper = Keeper(torch, self.history, self.names, self.describe)
        self.keepers = [self.keeper]
        self.signals = signals.Signals(self.save_at_signal)
        self.steps = Steps(self.after_step, self.stop)
        self.prediction = Prediction(torch) if settings.PREDICTION else None
        self.has_started = False
        self.ended = "exit"
        self.exit_status: Any = None

    def install(self) -> None:
        super().install()
        self.intercept(os, "_exit", self.program_exits)
        self.intercept(sys, "exit", self.program_raises_exit)
        # Twice, since a second Ctrl-C can land in the first call before signals are held back.
        atexit.register(self.at_exit)
        atexit.register(self.at_exit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.after_fork)
        # Only the main thread can do this, and another may be the one to start CUDA.
        self.signals.install()
        self.torch.cuda._lazy_call(self.start)
        self.steps.install(self.torch, int(settings.STEPS) if settings.STEPS else None)

    def finished_steps(self) -> int:
        return self.steps.finished

    def describe(self, ended: str) -> dict[str, Any]:
        note = super().describe(ended)
        note["prediction"] = json.loads(settings.PREDICTION or "null")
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
            self.names.install()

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

    # The program's own calls.

    def mark_for_program(self, snapshot: dict[str, Any]) -> None:
        if settings.PREDICTION:
            with Guard("The program's snapshot could not be marked as a prediction"):
                snapshot[NOTE_KEY] = json.dumps(self.describe("running"))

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
        if error is not None and self.ended == "exit":
            self.ended = self.ending_of(error)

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
            self.names.forget_optimizers()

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

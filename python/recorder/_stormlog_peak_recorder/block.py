"""Records one `with` block of a program, for `stormlog_peak.record()`. See docs/python.md."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from . import support
from .host import SHARE_IN_WATCHER, WATCH_SECONDS, Host
from .window import WindowKeeper

# PyTorch does not tell the size of a program's own ring. This is the one in its tutorial.
ASSUMED_RING_EVENTS = 100_000
# Each snapshot leaves an event for the next to show, so the third shows two if they are kept.
PROBES = 3

# Held while a block joins or leaves the process's host.
joining = threading.Lock()


class TemporaryHost(Host):
    """The host outside `run`. It lasts while any block is open, and leaves nothing behind."""

    def open(self) -> None:
        history = self.history
        kept = self.events_kept_by_program()
        if kept > 1:
            # Its settings cannot be read, and so could not be put back.
            history.program_events = sys.maxsize
            history.ring_events = ASSUMED_RING_EVENTS
        else:
            history.program_events = kept
            history.start()
        self.is_recording = True
        self.names.install()

    def events_kept_by_program(self) -> int:
        """0 if it has no history, 1 if it keeps only stacks, as with "state", and else more."""
        is_enabled = getattr(self.torch._C, "_cuda_isHistoryEnabled", None)
        if is_enabled is not None and not is_enabled():
            return 0
        for _ in range(PROBES):
            kept = max(map(len, self.history.snapshot()["device_traces"]))
            if kept > 1:
                break
        if kept == 0 and is_enabled is not None:
            return sys.maxsize  # It has a history that skips the events of snapshots.
        return kept

    def release_if_idle(self) -> None:
        if self.keepers:
            return
        Host.current = None
        for undo in reversed(self.undoings):
            undo()
        self.names.remove()
        was_recording, self.is_recording = self.is_recording, False
        if was_recording and self.history.program_events <= 1:
            self.history.record(None)
            if self.history.program_events == 1:
                self.history.record("state")


def after_fork() -> None:
    """A data loader's worker must not follow its modules, since it cannot ask CUDA."""
    if isinstance(Host.current, TemporaryHost):
        Host.current.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=after_fork)


def join_host(torch: Any) -> WindowKeeper:
    # Under `run`, this starts the recorder.
    torch.cuda.init()
    with joining:
        host = Host.current or TemporaryHost(torch)
        with host.working():
            try:
                if Host.current is None and isinstance(host, TemporaryHost):
                    host.install()
                    host.open()
                keeper = WindowKeeper(host)
                host.keepers = [*host.keepers, keeper]
                return keeper
            finally:
                host.release_if_idle()


def leave_host(keeper: WindowKeeper) -> None:
    host = keeper.host
    with joining, host.working():
        host.keepers = [other for other in host.keepers if other is not keeper]
        host.release_if_idle()


class CudaBlock:
    extension = ".pickle"

    def __init__(self, torch: Any) -> None:
        if support.release_of(torch) < support.OLDEST_TORCH:
            raise RuntimeError(f"PyTorch {torch.__version__} is older than 2.1.")
        self.has_lost_events = False
        self.has_ended = threading.Event()
        self.keeper = join_host(torch)
        self.host = self.keeper.host
        self.watcher = threading.Thread(target=self.watch, name=__name__, daemon=True)
        self.watcher.start()

    def watch(self) -> None:
        while not self.has_ended.wait(WATCH_SECONDS):
            self.host.attempt(self.keeper.save_if_at_risk, SHARE_IN_WATCHER)

    def read(self, ended: str) -> bytes:
        with self.host.working():
            self.keeper.save(ended)
            self.has_lost_events = self.keeper.has_lost_events
            return self.keeper.pickled(ended)

    def so_far(self) -> bytes:
        return self.read("running")

    def finish(self, error: BaseException | None) -> bytes:
        self.has_ended.set()
        try:
            self.watcher.join()
            return self.read("exit" if error is None else self.host.ending_of(error))
        finally:
            leave_host(self.keeper)

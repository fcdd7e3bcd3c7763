"""Decides when to dump, and which window of the trace the file keeps.

A dump is slow, so a new peak is only marked with the count of events before it. It is dumped
when it has gone half way round the ring. With a ring of 100 events and steps of 10:

    step 2 sets a peak           the mark is at event 10
    step 7 ends at event 70      60 events since the mark: dump events 0 to 70
    the run ends at event 9000   the mark has left the ring: the file stays, with a new note

A run whose peak rises with each step moves its mark along, and is dumped only at its end.
An out-of-memory is marked in the same way.
"""

from __future__ import annotations

import gc
import json
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from . import signals
from .counters import Counters
from .history import History
from .names import NAMES_KEY, NAMING_FAILURE, Names
from .settings import Guard
from .stacks import share_stacks
from .store import Store

# Counting events from statistics misses a few kinds, so the ring's last tenth is not relied on.
TRUSTED_SHARE = 0.9
# The pause after a dump at an out-of-memory, which doubles each time: a retry loop that runs
# for a day dumps 17 times.
FIRST_PAUSE_SECONDS = 1.0


@contextmanager
def collector_paused() -> Iterator[None]:
    """A dump makes many objects. A collection would free the program's cycles early."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Keeper:
    def __init__(
        self,
        torch: Any,
        history: History,
        names: Names,
        describe: Callable[[str], dict[str, Any]],
    ) -> None:
        self.history = history
        self.describe = describe
        self.counters = Counters(torch._C)
        self.names = names
        self.store = Store()
        # These are counts of events.
        self.cleared_at = 0
        self.released_at = 0
        self.dumped_at = -1
        self.peak_mark = -1
        self.failure_mark = -1
        # Whether the file lacks what is marked.
        self.peak_is_unsaved = False
        self.failure_is_unsaved = False
        self.pause_seconds = FIRST_PAUSE_SECONDS
        self.paused_until = 0.0

    def observe(self) -> None:
        # This is called around each reset of the statistics, which positions must outlast.
        self.names.positions.read_all()
        before = self.counters.events
        if self.counters.update():
            self.peak_mark = before
            self.peak_is_unsaved = True

    def save_if_at_risk(self, share_of_ring: float) -> None:
        self.observe()
        oldest_safe = self.counters.events - share_of_ring * self.history.ring_events
        peak_at_risk = self.peak_is_unsaved and self.peak_mark < oldest_safe
        failure_at_risk = self.failure_is_unsaved and self.failure_mark < oldest_safe
        if peak_at_risk or failure_at_risk:
            self.save("running")

    def note_out_of_memory(self) -> None:
        self.observe()
        self.failure_mark = self.counters.events - 1
        self.failure_is_unsaved = True
        if time.monotonic() >= self.paused_until:
            try:
                self.save("running")
            finally:
                self.paused_until = time.monotonic() + self.pause_seconds
                self.pause_seconds *= 2

    def prepare_for_clearing(self) -> None:
        self.observe()
        if self.peak_is_unsaved or self.failure_is_unsaved or self.is_worth_dumping():
            self.save("running")
        self.cleared_at = self.counters.events

    def prepare_for_release(self) -> None:
        """The program is letting go of its model, as when `main` returns.

        A block that is older than the ring has its stack only for as long as it lives, so this is
        the last chance to dump it. A program that makes many optimizers gets one for each ring.
        """
        self.observe()
        if self.counters.events - self.released_at > self.history.ring_events:
            self.released_at = self.counters.events
            self.prepare_for_clearing()

    def is_worth_dumping(self) -> bool:
        """Whether the trace holds a mark, and has grown since the last dump."""
        events = self.counters.events
        oldest = max(self.cleared_at, events - TRUSTED_SHARE * self.history.ring_events)
        newest_mark = max(self.peak_mark, self.failure_mark)
        return newest_mark >= oldest and events != self.dumped_at

    def save(self, ended: str) -> None:
        self.observe()
        if not self.counters.peaks:
            return  # CUDA was started, but never asked for memory.
        is_unsaved = self.peak_is_unsaved or self.failure_is_unsaved
        # Cleared first, so that a full disk does not cost a dump at every step.
        self.peak_is_unsaved = False
        self.failure_is_unsaved = False
        with signals.deferred(), collector_paused():
            if is_unsaved or self.store.path is None or self.is_worth_dumping():
                self.dump(ended)
            else:
                self.store.replace_note(self.note(ended))

    def dump(self, ended: str) -> None:
        events = self.counters.events
        snapshot, starts = self.placed_snapshot()
        self.add_names(snapshot, starts)
        self.store.write(snapshot, self.note(ended))
        self.dumped_at = events

    def take_snapshot(self) -> dict[str, Any]:
        return self.history.snapshot()

    def placed_snapshot(self) -> tuple[dict[str, Any], dict[int, int]]:
        """Also return the position at which each device's trace starts."""
        starts: dict[int, int] = {}
        with Guard(NAMING_FAILURE):
            self.names.prepare_for_snapshot()
        events = self.counters.events
        snapshot = self.take_snapshot()
        with Guard(NAMING_FAILURE):
            starts = self.names.place(snapshot)
        self.observe()
        if self.counters.events != events:
            self.history.align(snapshot)
        return snapshot, starts

    def add_names(self, snapshot: dict[str, Any], starts: dict[int, int]) -> None:
        stacks = share_stacks(snapshot)
        with Guard(NAMING_FAILURE):
            snapshot[NAMES_KEY] = self.names.describe(stacks, starts)

    def note(self, ended: str) -> str:
        peaks = self.counters.listed_peaks()
        return json.dumps({**self.describe(ended), "peaks": peaks})

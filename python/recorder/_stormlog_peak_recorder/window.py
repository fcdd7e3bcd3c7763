"""Keeps the part of PyTorch's trace that belongs to one block of a program.

The trace may be older than the block, and is not ours to clear. A snapshot leaves an event in it,
so one is taken as the block starts, and the trace is later cut there:

    alloc  free  snapshot  alloc  snapshot  alloc      two snapshots since the block began,
                 ^ the block starts here               so the cut is at the last but one

Nor are PyTorch's peaks ours to reset, and an earlier one can hide the block's. So a block that
outgrows the ring is looked at before each turn of it, and the trace itself says which window of
it is the highest. That look is spared while PyTorch's own peak is no higher than the kept window's.
"""

from __future__ import annotations

import io
import time
from typing import Any

from .counters import METRICS, Counters
from .host import Host
from .keeper import Keeper, collector_paused
from .store import end_with_note, pickle_with_note


def find_start(trace: list[Any], snapshots: int) -> int | None:
    """The position of the first of the last `snapshots` such events, if it is still there."""
    found = [at for at, event in enumerate(trace) if event["action"] == "snapshot"]
    return found[-snapshots] if len(found) >= snapshots else None


def since(start_us: int, events: list[Any]) -> list[Any]:
    return [each for each in events if each.get("time_us", start_us) >= start_us]


def highest_requested(snapshot: dict[str, Any]) -> int:
    """The most bytes that one device's tensors held, going back from the snapshot's end."""
    levels = [0] * len(snapshot["device_traces"])
    for segment in snapshot["segments"]:
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                levels[segment["device"]] += block["requested_size"]
    highest = max(levels)
    for level, trace in zip(levels, snapshot["device_traces"]):
        for event in reversed(trace):
            if event["action"] == "alloc":
                level -= event["size"]
            elif event["action"] == "free_requested":
                level += event["size"]
                highest = max(highest, level)
    return highest


def has_failure(snapshot: dict[str, Any]) -> bool:
    traces = snapshot["device_traces"]
    return any(event["action"] == "oom" for trace in traces for event in trace)


class BlockCounters(Counters):
    """A peak of PyTorch's is the block's own only once it has moved, up or by a reset."""

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        # No moment of the block was higher than this, though the peak may be older than the block.
        self.requested_at_most = 0
        self.failures = 0
        self.last_failures: dict[int, int] = {}
        self.earlier_peaks = {}
        for device in range(native._cuda_getDeviceCount()):
            stats = native._cuda_memoryStats(device)
            for metric in METRICS:
                self.earlier_peaks[device, metric] = super().peak(stats, device, metric)

    def read(self, device: int) -> dict[str, Any]:
        stats = super().read(device)
        requested = super().peak(stats, device, "requested")
        self.requested_at_most = max(self.requested_at_most, requested)
        # The program may have reset the count.
        self.failures += max(0, stats["num_ooms"] - self.last_failures.get(device, 0))
        self.last_failures[device] = stats["num_ooms"]
        return stats

    def peak(self, stats: dict[str, Any], device: int, metric: str) -> int:
        peak = super().peak(stats, device, metric)
        if peak == self.earlier_peaks.get((device, metric)):
            return stats[f"{metric}_bytes"]["all"]["current"]
        self.earlier_peaks.pop((device, metric), None)
        return peak


class WindowKeeper(Keeper):
    """Its snapshot stays in memory, so that there is no file to clean up."""

    counters: BlockCounters

    def __init__(self, host: Host) -> None:
        super().__init__(host.torch, host.history, host.names, self.describe_block)
        self.host = host
        self.earlier_steps = host.finished_steps()
        self.file = io.BytesIO()
        self.body_size = 0
        # The requested bytes at the highest point of any window so far.
        self.highest = -1
        # Whether the latest snapshot reached back to the block's start.
        self.is_whole = True
        self.has_lost_events = False

        self.start_us = time.time_ns() // 1000
        self.earlier_snapshots = self.history.snapshots_taken
        with collector_paused():
            self.history.snapshot()
        self.counters = BlockCounters(host.torch._C)
        self.observe()
        self.started_at = self.released_at = self.dumped_at = self.counters.events
        self.failures_seen = self.counters.failures

    def describe_block(self, ended: str) -> dict[str, Any]:
        note = self.host.describe(ended)
        note["steps"] -= self.earlier_steps
        return note

    def save_if_at_risk(self, share_of_ring: float) -> None:
        self.observe()
        unseen = self.counters.events - self.dumped_at
        if unseen > share_of_ring * self.history.ring_events:
            self.save("running")

    def prepare_for_clearing(self) -> None:
        self.save("running")

    def take_snapshot(self) -> dict[str, Any]:
        snapshots = self.history.snapshots_taken - self.earlier_snapshots
        snapshot = super().take_snapshot()
        traces = snapshot["device_traces"]
        if self.counters.events - self.dumped_at > sum(map(len, traces)):
            self.has_lost_events = True

        # Each snapshot converts its times afresh, so the clock is only the second choice.
        start_us = self.start_us
        self.is_whole = True
        for trace in traces:
            start = find_start(trace, snapshots)
            if start is None:
                self.is_whole = False
                trace[:] = since(self.start_us, trace)
            else:
                start_us = trace[start].get("time_us", start_us)
                del trace[:start]
        annotations = snapshot.get("external_annotations", [])
        annotations[:] = since(start_us, annotations)
        return snapshot

    def may_have_better_window(self) -> bool:
        history, counters = self.history, self.counters
        # The size of a ring that the program set up before the block is only assumed.
        ring_events = max(history.ring_events, history.program_events)
        if self.is_whole and counters.events - self.started_at <= ring_events:
            return True
        has_failed = counters.failures != self.failures_seen
        return has_failed or counters.requested_at_most > self.highest

    def save(self, ended: str) -> None:
        self.observe()
        events, failures = self.counters.events, self.counters.failures
        if self.may_have_better_window():
            with collector_paused():
                self.keep_if_better(ended)
        self.dumped_at, self.failures_seen = events, failures

    def keep_if_better(self, ended: str) -> None:
        """Keep the window with the highest point, or a later one with an out-of-memory."""
        snapshot, starts = self.placed_snapshot()
        highest = highest_requested(snapshot)
        if self.is_whole or highest > self.highest or has_failure(snapshot):
            self.add_names(snapshot, starts)
            file = io.BytesIO()
            self.body_size = pickle_with_note(file, snapshot, self.note(ended))
            self.file = file
            self.highest = max(self.highest, highest)

    def pickled(self, ended: str) -> bytes:
        end_with_note(self.file, self.body_size, self.note(ended))
        return self.file.getvalue()

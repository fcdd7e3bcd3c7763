"""Shares PyTorch's one history between the recorder and a program that records for itself.

When the program starts or stops recording, the trace is cleared, as it expects, and recording
goes on. Its settings apply while it records, except that the ring is never smaller than ours.
Its snapshots are then cut down to the events that it asked for.
"""

from __future__ import annotations

from collections import deque
from typing import Any, Callable

# A step of a 3-billion-parameter transformer makes about 7,000 events, so this holds three steps
# that each accumulate ten batches. It takes about a second and 400 MiB to dump.
RING_EVENTS = 250_000
IDENTIFYING_KEYS = ("action", "addr", "size", "stream")


def missed_events(last_seen: dict[str, Any], trace: list[Any]) -> list[Any]:
    """The events between `last_seen` and the latest snapshot, if the trace still has both."""
    snapshots = [at for at, event in enumerate(trace) if event["action"] == "snapshot"]
    if not snapshots:
        return []
    end = snapshots[-1]
    for at in reversed(range(end)):
        # Times are no help: each snapshot converts them afresh.
        if all(trace[at].get(key) == last_seen.get(key) for key in IDENTIFYING_KEYS):
            return trace[at + 1 : end]
    return []


class Request:
    """A call of one of PyTorch's two native functions that start or stop recording."""

    def __init__(self, function: Callable[..., None], arguments: Any) -> None:
        self.function = function
        self.arguments = list(arguments)
        # The legacy function takes (enabled: bool, context, max_entries, ...),
        # and the other (enabled: str | None, context, stacks, max_entries, ...).
        self.is_legacy = isinstance(arguments[0], bool)
        self.size_position = 2 if self.is_legacy else 3

    def events_wanted(self) -> int:
        enabled = self.arguments[0]
        if not enabled:
            return 0
        if enabled == "state":
            return 1  # PyTorch's ring is never smaller.
        return max(1, self.arguments[self.size_position])

    def send(self, ring_events: int) -> None:
        arguments = list(self.arguments)
        arguments[self.size_position] = ring_events
        if arguments[0] == "state":
            arguments[0] = "all"
        self.function(*arguments)


class History:
    def __init__(self, torch: Any) -> None:
        self.record = torch.cuda.memory._record_memory_history
        self.take_snapshot = torch.cuda.memory._snapshot
        self.ring_events = RING_EVENTS
        # How many events the program would have kept: 0 while it does not record.
        self.program_events = 0
        # Each snapshot leaves an event in the trace. This says, in order, which are ours.
        self.snapshot_is_ours: deque[bool] = deque(maxlen=RING_EVENTS)
        self.snapshots_taken = 0

    def start(self) -> None:
        self.record("all", context="all", stacks="all", max_entries=RING_EVENTS)
        self.ring_events = RING_EVENTS

    def would_clear(self, request: Request) -> bool:
        starts = self.program_events == 0
        stops = request.events_wanted() == 0
        return starts != stops

    def obey(self, request: Request) -> None:
        wanted = request.events_wanted()
        if self.would_clear(request):
            self.record(None)
            self.snapshot_is_ours.clear()
            self.start()
        if wanted > 0:
            # A ring that shrinks keeps its older events out of order.
            ring_events = max(self.ring_events, wanted)
            request.send(ring_events)
            self.ring_events = ring_events
        self.program_events = wanted

    def snapshot(self) -> dict[str, Any]:
        snapshot = self.take_snapshot()
        self.snapshot_is_ours.append(True)
        self.snapshots_taken += 1
        return snapshot

    def align(self, snapshot: dict[str, Any]) -> None:
        """Make the traces of the latest snapshot end exactly where its segments were read.

        PyTorch reads the trace and then the segments, and other threads can allocate in
        between. Reading the segments leaves an event, which the next snapshot shows.
        """
        later_traces = self.snapshot()["device_traces"]
        for trace, later in zip(snapshot["device_traces"], later_traces):
            if trace:
                trace.extend(missed_events(trace[-1], later))

    def cut_for_program(self, snapshot: dict[str, Any]) -> None:
        traces = snapshot.get("device_traces", [])
        traces[:] = [self.events_for_program(trace) for trace in traces]
        if self.program_events == 0 and "external_annotations" in snapshot:
            snapshot["external_annotations"] = []
        self.snapshot_is_ours.append(False)
        self.snapshots_taken += 1

    def events_for_program(self, trace: list[Any]) -> list[Any]:
        is_ours = reversed(self.snapshot_is_ours)
        kept: list[Any] = []
        for event in reversed(trace):
            if len(kept) == self.program_events:
                break
            if event["action"] != "snapshot" or not next(is_ours, False):
                kept.append(event)
        kept.reverse()
        return kept

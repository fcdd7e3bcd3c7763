"""Places in a device's trace, and the module that ran from each place on.

A position is the number of allocations that the device has had. Unlike a time, it is exact.
"""

from __future__ import annotations

from collections import deque
from itertools import accumulate
from typing import Any, NamedTuple

from ..history import RING_EVENTS
from .modules import Instance

# Enough recent positions that their sizes match only one place in a trace.
LANDMARKS = 16
# Repeated layers make those match in several places. So one of every this many positions is kept
# for as long as the trace reaches back, which takes in whatever breaks the repetition.
MILESTONE_GAP = 64


class Landmark(NamedTuple):
    position: int
    # Of all allocations so far.
    requested_bytes: int


class Counter:
    """One device's position, which goes on when the program resets PyTorch's statistics."""

    def __init__(self, native: Any, device: int) -> None:
        self.native = native
        self.device = device
        self.start_counting(0)
        # Where each run of allocations of one module starts. None is outside all modules.
        self.calls: deque[tuple[int, Instance | None]] = deque(maxlen=RING_EVENTS)

    def start_counting(self, position: int) -> None:
        self.before_reset = position
        self.landmarks = deque([Landmark(position, 0)], maxlen=LANDMARKS)
        self.milestones = deque(self.landmarks, maxlen=RING_EVENTS // MILESTONE_GAP)

    def read(self) -> int:
        stats = self.native._cuda_memoryStats(self.device)
        count = stats["allocation"]["all"]["allocated"]
        last = self.landmarks[-1].position
        # The recorder reads this just before and just after each reset.
        if count == 0 and last > self.before_reset:
            self.start_counting(last)
        position = self.before_reset + count
        if position > last:
            requested = stats["requested_bytes"]["all"]["allocated"]
            self.landmarks.append(Landmark(position, requested))
            if position - self.milestones[-1].position >= MILESTONE_GAP:
                self.milestones.append(Landmark(position, requested))
        return position

    def enter(self, instance: Instance | None) -> None:
        position = self.read()
        if self.calls and self.calls[-1][0] == position:
            self.calls.pop()
        if not self.calls or self.calls[-1][1] is not instance:
            self.calls.append((position, instance))

    def start_of(self, trace: list[Any], earlier: list[Landmark]) -> int | None:
        """The position of the trace's start. `earlier` were read just before it was taken.

        Another thread may have allocated meanwhile, so the trace's end is only known to lie
        between two positions. The sizes between the landmarks then tell:

            landmarks   (100, 5000)  (102, 5700)  (103, 5710)      and 105 after the snapshot
            sizes       ... 300 400 10 64                          so the trace ends at 104
        """
        sizes = [event["size"] for event in trace if event["action"] == "alloc"]
        lowest, highest = earlier[-1].position, self.read()
        if lowest == highest:
            return lowest - len(sizes)
        totals = [0, *accumulate(sizes)]
        for start in range(lowest - len(sizes), highest - len(sizes) + 1):
            before = (
                each.requested_bytes - totals[each.position - start]
                for each in reversed(earlier)
                if 0 <= each.position - start <= len(sizes)
            )
            newest = next(before, None)
            if newest is not None and all(other == newest for other in before):
                return start
        return None


class Positions:
    def __init__(self, native: Any) -> None:
        self.native = native
        self.counters: dict[int, Counter] = {}
        self.before_snapshot: dict[int, list[Landmark]] = {}

    def counter(self, device: int) -> Counter:
        if device not in self.counters:
            # A new dict, since another thread may be going through the old one.
            self.counters = {**self.counters, device: Counter(self.native, device)}
        return self.counters[device]

    def find_devices(self) -> None:
        """Follow those that are in use. Each costs about 10 µs whenever the module changes."""
        for device in range(self.native._cuda_getDeviceCount()):
            if (
                self.native._cuda_memoryStats(device)["reserved_bytes"]["all"][
                    "current"
                ]
                > 0
            ):
                self.counter(device)

    def devices_have_memory(self) -> bool:
        return bool(self.counters)

    def enter(self, instance: Instance | None) -> None:
        if not self.counters:
            self.find_devices()
        for counter in self.counters.values():
            counter.enter(instance)

    def read_all(self) -> dict[int, int]:
        return {device: counter.read() for device, counter in self.counters.items()}

    def note_all(self) -> None:
        self.read_all()
        counters = self.counters.items()
        self.before_snapshot = {
            device: [*each.milestones, *each.landmarks] for device, each in counters
        }

    def starts_of(self, traces: list[list[Any]]) -> dict[int, int]:
        starts = {}
        for device, earlier in self.before_snapshot.items():
            start = self.counters[device].start_of(traces[device], earlier)
            if start is not None:
                starts[device] = start
        return starts

    def describe(
        self, device: int, start: int, numbers: dict[Instance, int]
    ) -> list[Any]:
        """Positions count from the trace's `start`, and so does the call that was under way."""
        calls: list[Any] = []
        for position, instance in list(self.counters[device].calls):
            if position <= start:
                calls.clear()
            calls.append([max(0, position - start), instance and numbers.get(instance)])
        return calls

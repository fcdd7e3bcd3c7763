"""Follows the allocator's statistics over the whole process, though the program may reset them."""

from __future__ import annotations

from typing import Any

METRICS = ("allocated", "active", "requested", "reserved")


def count_events(stats: dict[str, Any]) -> int:
    """About how many events these statistics stand for. A free is requested, then completed."""
    blocks = stats["allocation"]["all"]
    segments = stats["segment"]["all"]
    block_events = blocks["allocated"] + 2 * blocks["freed"]
    return block_events + segments["allocated"] + segments["freed"] + stats["num_ooms"]


class Counters:
    def __init__(self, native: Any) -> None:
        self.native = native
        # Events since the process began, on the device that had most in each interval.
        self.events = 0
        self.last_counts: dict[int, int] = {}
        self.peaks: dict[int, dict[str, int]] = {}

    def update(self) -> bool:
        """Read the statistics. Return whether some device has a new allocated peak."""
        has_risen = False
        new_events = 0
        for device in range(self.native._cuda_getDeviceCount()):
            stats = self.read(device)
            count = count_events(stats)
            new_events = max(new_events, count - self.last_counts.get(device, 0))
            self.last_counts[device] = count
            if count == 0 and device not in self.peaks:
                continue
            peaks = self.peaks.setdefault(device, dict.fromkeys(METRICS, 0))
            if self.peak(stats, device, "allocated") > peaks["allocated"]:
                has_risen = True
            for metric in METRICS:
                peaks[metric] = max(peaks[metric], self.peak(stats, device, metric))
        self.events += new_events
        return has_risen

    def read(self, device: int) -> dict[str, Any]:
        return self.native._cuda_memoryStats(device)

    def peak(self, stats: dict[str, Any], device: int, metric: str) -> int:
        return stats[f"{metric}_bytes"]["all"]["peak"]

    def total_allocated_peak(self) -> int:
        return sum(peaks["allocated"] for peaks in list(self.peaks.values()))

    def listed_peaks(self) -> list[dict[str, int]]:
        return [{"device": each, **self.peaks[each]} for each in sorted(self.peaks)]

"""Tells from Linux's counters whether this process is loading, preparing or compiling something."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import shutdown

# These are for one second. A process that only polls uses far less of a core.
BUSY_SECONDS = 0.1
# A slow download. A line of output every second is not work.
TRANSFER_BYTES = 32 << 10
# Python's own heap moves by less than this.
GROWTH_PAGES = 256


class Usage(NamedTuple):
    own_seconds: float
    seconds_of_children: float
    resident_pages: int
    bytes_written: int
    bytes_read: int


def seconds_used_by(process: int) -> float:
    with suppress(OSError):
        # The user and system times of the process and of its children that have ended.
        fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return 0.0


def bytes_moved() -> dict[str, int]:
    """Empty where the kernel does not count them."""
    with suppress(OSError):
        lines = Path("/proc/self/io").read_text().splitlines()
        return {
            name: int(count) for name, count in (line.split(": ") for line in lines)
        }
    return {}


class HostUsage:
    def __init__(self) -> None:
        self.last: Usage | None = None

    def has_worked(self) -> bool:
        """Since the last call."""
        # What the calls below read and compute is no work of the program's.
        moved, own_seconds = bytes_moved(), time.process_time()
        now = Usage(
            own_seconds=own_seconds,
            seconds_of_children=sum(map(seconds_used_by, shutdown.descendants())),
            resident_pages=int(Path("/proc/self/statm").read_text().split()[1]),
            bytes_written=moved.get("wchar", 0),
            bytes_read=moved.get("rchar", 0),
        )
        last = self.last or now
        self.last = now._replace(
            own_seconds=time.process_time(), bytes_read=bytes_moved().get("rchar", 0)
        )
        written = now.bytes_written - last.bytes_written
        is_busy = now.own_seconds - last.own_seconds >= BUSY_SECONDS
        return (
            abs(now.seconds_of_children - last.seconds_of_children) >= BUSY_SECONDS
            or written + now.bytes_read - last.bytes_read >= TRANSFER_BYTES
            or now.resident_pages - last.resident_pages >= GROWTH_PAGES
            # As with a progress bar.
            or (is_busy and written > 0)
        )

"""Tidies up for a process that is about to leave by `os._exit`.

An exception would be gentler, but the program could catch it, save a checkpoint in a
`finally` block, or wait for ever on a thread.
"""

from __future__ import annotations

import ctypes
import gc
import glob
import io
import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress

# Long enough for a child that uses a GPU to dump a full ring.
GRACE_SECONDS = 15.0
POLL_SECONDS = 0.02
BUFFERED_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def flush_output() -> None:
    files = [each for each in gc.get_objects() if type(each) in BUFFERED_FILES]
    for file in [sys.stdout, sys.stderr, *files]:
        with suppress(
            Exception
        ):  # It may be closed, or the program's own kind of object.
            file.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)


def living_parents() -> dict[int, int]:
    """The parent of each process that has not ended. Empty where there is no /proc."""
    parents = {}
    for path in glob.glob("/proc/[0-9]*/stat"):
        with suppress(OSError, ValueError), open(path, "rb") as file:
            # "pid (name) state parent ...", where the name may hold anything.
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(path.split("/")[2])] = int(parent)
    return parents


def descendants() -> set[int]:
    parents = living_parents()
    found = {child.pid for child in multiprocessing.active_children() if child.pid}
    generation = {os.getpid()}
    while generation:
        generation = {pid for pid, parent in parents.items() if parent in generation}
        found |= generation
    return found


def send(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def end_workers() -> None:
    workers = descendants()
    # It ignores SIGTERM, and ends by itself once it has removed our shared memory.
    tracker = sys.modules.get("multiprocessing.resource_tracker")
    if tracker is not None:
        workers.discard(tracker._resource_tracker._pid)
    # Stops pools from replacing their workers, and releases semaphores.
    utilities = sys.modules.get("multiprocessing.util")
    if utilities is not None:
        utilities._run_finalizers(0)
    send(workers, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while workers and time.monotonic() < deadline:
        # A DataLoader's handler of SIGCHLD raises when a worker is killed.
        with suppress(RuntimeError):
            time.sleep(POLL_SECONDS)
            workers &= living_parents().keys()
    if workers:
        send(workers, signal.SIGKILL)

"""Makes equal stacks of a snapshot one list, which is then searched and pickled only once.

PyTorch builds a new list for each allocation, though a training loop has only a few hundred
different ones. Sharing them halves the file.
"""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import chain
from typing import Any

# Comparing lists is far quicker than hashing them, so a stack is compared with the latest that
# have its length. With more than this many, a search that fails would cost more than it saves.
CANDIDATES = 64


def share_stacks(snapshot: dict[str, Any]) -> list[list[Any]]:
    """Return the stacks that remain. A few of them may still be equal."""
    blocks = [segment["blocks"] for segment in snapshot["segments"]]
    latest: dict[int, deque[list[Any]]] = defaultdict(lambda: deque(maxlen=CANDIDATES))
    remaining = []
    for holder in chain(*snapshot["device_traces"], *blocks):
        stack = holder.get("frames")
        if not stack:
            continue
        candidates = latest[len(stack)]
        for candidate in candidates:
            if candidate == stack:
                holder["frames"] = candidate
                break
        else:
            candidates.appendleft(stack)
            remaining.append(stack)
    return remaining

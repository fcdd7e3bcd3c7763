"""Runs one rank of a distributed job alone, in a prediction. See docs/clusters.md.

`prepare` runs at the start of every Python. The rest is loaded only after torch.
"""

from __future__ import annotations

from .. import imports, settings
from . import place

# Importing `typing` would slow the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def prepare() -> None:
    """Set the environment, which a program may read before it imports torch."""
    place.settle()
    imports.after_import("torch", install)


def install(torch: Any) -> None:
    with settings.Guard("torch.distributed could not be made to run one rank alone"):
        if not torch.distributed.is_available():
            return
        from . import checkpoints, groups, launchers, objects, peers

        launchers.install(torch)
        groups.install(torch)
        objects.install()
        checkpoints.install()
        peers.follow_asker()


def describe() -> dict[str, int] | None:
    """Which rank this process played, if the program joined a job of several."""
    if place.joined is None or place.joined.world_size == 1:
        return None
    return {"world_size": place.joined.world_size, "rank": place.joined.rank}

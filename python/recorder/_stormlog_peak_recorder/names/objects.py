"""Finds the program's objects by their types."""

from __future__ import annotations

import gc
from itertools import chain, compress, starmap
from typing import Any


def subclasses_of(base: type) -> set[type]:
    found, pending = set(), [base]
    while pending:
        kind = pending.pop()
        found.add(kind)
        pending += set(type.__subclasses__(kind)) - found
    return found


def objects_of(types: set[type]) -> list[Any]:
    """Those whose type is exactly one of these. `isinstance` would wake lazy objects.

    All the work is done within one call of `list`, during which no other thread runs. A thread
    that was building a tuple would otherwise fail, since we would hold a reference to it.
    The list of all objects holds itself. Unless it is emptied, it keeps every tensor alive
    until the next collection.
    """
    everything: list[Any] = []
    fill = map(everything.extend, starmap(gc.get_objects, [()]))
    choose = compress(everything, map(types.__contains__, map(type, everything)))
    empty = starmap(everything.clear, [()])
    # Filling and emptying each give a None.
    return list(chain(fill, choose, empty))[1:-1]

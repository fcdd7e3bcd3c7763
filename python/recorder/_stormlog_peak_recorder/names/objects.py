"""Finds the program's objects by their types."""

from __future__ import annotations

import gc
from itertools import chain, compress, starmap, tee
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
    """
    objects, copies = tee(chain.from_iterable(starmap(gc.get_objects, [()])))
    return list(compress(objects, map(types.__contains__, map(type, copies))))

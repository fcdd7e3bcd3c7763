"""A simulation of PyTorch's caching allocator: one stream, default settings."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

MIB = 1 << 20


@dataclass(slots=True, eq=False)
class Block:
    """A range of a segment, linked to its neighbours there."""

    address: int
    size: int
    small: bool
    before: Block | None = None
    after: Block | None = None
    requested: int = 0
    active: bool = False
    event: int = 0
    """The event that captured the occupant's stack."""

    def onwards(self) -> Iterator[Block]:
        """This block and those behind it in the segment."""
        block: Block | None = self
        while block:
            yield block
            block = block.after


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def segment_size(rounded: int) -> int:
    if rounded <= MIB:
        return 2 * MIB
    return 20 * MIB if rounded < 10 * MIB else round_up(rounded, 2 * MIB)


class Allocator:
    """Best fit over a small and a large pool, with splitting and merging."""

    def __init__(self) -> None:
        self.segments: dict[int, Block] = {}
        """The first block of each segment, by address."""
        self._pools: dict[bool, list[tuple[int, int, Block]]] = {True: [], False: []}
        self._released: defaultdict[int, list[int]] = defaultdict(list)
        self._unused_address = 0x7F00_0000_0000

    def allocate(self, requested: int) -> tuple[Block, int]:
        """Returns the block, and the size of the segment made for it or 0."""
        rounded = round_up(requested, 512)
        small = rounded <= MIB
        pool = self._pools[small]
        fit = bisect_left(pool, (rounded,))
        if fit < len(pool):
            block, grown = pool.pop(fit)[2], 0
        else:
            grown = segment_size(rounded)
            block = self._new_segment(grown, small)
        spare = block.size - rounded
        if spare > (0 if small else MIB):
            rest = Block(block.address + rounded, spare, small, block, block.after)
            if block.after:
                block.after.before = rest
            block.size, block.after = rounded, rest
            self._cache(rest)
        block.requested, block.active = requested, True
        return block, grown

    def free(self, block: Block) -> None:
        block.active = False
        if block.after and not block.after.active:
            self._uncache(block.after)
            self._absorb(block, block.after)
        if (before := block.before) and not before.active:
            self._uncache(before)
            self._absorb(before, block)
            block = before
        self._cache(block)

    def empty_cache(self) -> list[Block]:
        """Releases the segments that are wholly free, and returns them."""
        idle = [b for b in self.segments.values() if not b.active and not b.after]
        for block in idle:
            self._uncache(block)
            del self.segments[block.address]
            self._released[block.size].append(block.address)
        return idle

    def _new_segment(self, size: int, small: bool) -> Block:
        # The driver hands released addresses out again, which a replay must survive.
        if self._released[size]:
            address = self._released[size].pop()
        else:
            address = self._unused_address
            self._unused_address += size
        block = self.segments[address] = Block(address, size, small)
        return block

    def _cache(self, block: Block) -> None:
        insort(self._pools[block.small], (block.size, block.address, block))

    def _uncache(self, block: Block) -> None:
        pool = self._pools[block.small]
        del pool[bisect_left(pool, (block.size, block.address))]

    @staticmethod
    def _absorb(block: Block, after: Block) -> None:
        block.size += after.size
        block.after = after.after
        if after.after:
            after.after.before = block

"""The events of a simulated run, in columns so that ten million fit in memory."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import NamedTuple

from allocator import Allocator, Block
from shapes import Shape
from stacks import Site, Stacks

ACTIONS = ("alloc", "free_requested", "free_completed", "segment_alloc", "segment_free")
ALLOC, FREE_REQUESTED, FREE_COMPLETED, SEGMENT_ALLOC, SEGMENT_FREE = range(len(ACTIONS))


class Full(Exception):
    """The recording has as many events as were asked for."""


class Edge(NamedTuple):
    """The start or end of an annotation, just before `event`."""

    stage: str
    name: str
    event: int
    time_us: int


class Recording:
    """An allocator that records what it does, until it has `limit` events."""

    def __init__(self, shape: Shape, limit: int, seed: int) -> None:
        self.shape = shape
        self.limit = limit
        self.random = Random(seed)
        self.allocator = Allocator()
        self.stacks = Stacks(shape, self.random)
        self.edges: list[Edge] = []
        self.action = array("B")
        self.address = array("Q")
        self.size = array("Q")
        self.block_size = array("Q")
        self.time_us = array("Q")
        self.stack = array("I")
        self.capture = array("I")
        """The first event of those that share one captured stack."""
        self.site: list[Site] = []
        self._now = 1_750_000_000_000_000

    def __len__(self) -> int:
        return len(self.action)

    def allocate(self, site: Site, size: int) -> Block:
        capture = self._capture(site, freeing=False)
        block, grown = self.allocator.allocate(size)
        block.event = capture[0]
        if grown:
            self._add(SEGMENT_ALLOC, block, grown, capture)
        self._add(ALLOC, block, size, capture)
        return block

    def free(self, site: Site, block: Block) -> None:
        capture = self._capture(site, freeing=True)
        self._add(FREE_REQUESTED, block, block.requested, capture)
        self._add(FREE_COMPLETED, block, block.requested, capture)
        self.allocator.free(block)

    def empty_cache(self, site: Site) -> None:
        capture = self._capture(site, freeing=True)
        for block in self.allocator.empty_cache():
            self._add(SEGMENT_FREE, block, block.size, capture)

    @contextmanager
    def annotate(self, name: str) -> Iterator[None]:
        """`record_function`. A span that the dump interrupts has no end."""
        self._edge("START", name)
        yield
        self._edge("END", name)

    def _edge(self, stage: str, name: str) -> None:
        self.edges.append(Edge(stage, name, len(self), self._now + 5))
        self._now += 10

    def _capture(self, site: Site, freeing: bool) -> tuple[int, int, Site]:
        event = len(self.action)
        if event >= self.limit:
            raise Full
        self._now += self.random.getrandbits(6)
        return event, self.stacks.capture(site, freeing, event), site

    def _add(
        self, action: int, block: Block, size: int, capture: tuple[int, int, Site]
    ) -> None:
        self.action.append(action)
        self.address.append(block.address)
        self.size.append(size)
        self.block_size.append(block.size)
        self.time_us.append(self._now)
        self.capture.append(capture[0])
        self.stack.append(capture[1])
        self.site.append(capture[2])

"""Finds the module whose forward pass made each node of an autograd graph.

Each thread numbers its nodes as it makes them, and autograd runs them from the highest down:

    forward    attention: 10 11 12    mlp: 13 14    block: 15
    backward   15 is block's, from 14 on mlp's, from 12 on attention's

So only the nodes 15, 14 and 12 need a hook.
"""

from __future__ import annotations

import threading
from bisect import bisect_right
from typing import Any

from .modules import Instance

# Far more calls than any one graph spans. Half of them are dropped when it is reached.
MOST_STRETCHES = 1_000_000
# That of a node which adds to a parameter's gradient. It runs as soon as it can.
NO_NUMBER = 2**64 - 1


class Stretches(threading.local):
    """From which node's number on each module ran, in this thread."""

    def __init__(self) -> None:
        self.firsts = [0]
        self.instances: list[Instance | None] = [None]

    def enter(self, next_number: int, instance: Instance | None) -> None:
        if self.firsts[-1] == next_number:
            self.instances[-1] = instance
            return
        if len(self.firsts) == MOST_STRETCHES:
            del (
                self.firsts[1 : MOST_STRETCHES // 2],
                self.instances[1 : MOST_STRETCHES // 2],
            )
        self.firsts.append(next_number)
        self.instances.append(instance)

    def turning_points(self, roots: list[Any]) -> list[tuple[Any, Instance | None]]:
        """The nodes at which backward moves on to another module, each with that module."""
        nodes, pending = set(roots), list(roots)
        while pending:
            for node, _ in pending.pop().next_functions:
                if node is not None and node not in nodes:
                    nodes.add(node)
                    pending.append(node)
        by_number = {node._sequence_nr(): node for node in nodes}
        by_number.pop(NO_NUMBER, None)
        points: list[tuple[Any, Instance | None]] = []
        for number in sorted(by_number, reverse=True):
            instance = self.instances[bisect_right(self.firsts, number) - 1]
            if not points or points[-1][1] is not instance:
                points.append((by_number[number], instance))
        return points

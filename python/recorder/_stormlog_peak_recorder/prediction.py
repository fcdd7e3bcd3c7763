"""The recorder's parts that run only on the stand-in, and what they add to the note."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

from . import cluster, settings, sites, support
from .imports import after_import
from .progress import Progress

# The first in which a kernel written in Python can pass a call on.
OLDEST_TORCH_WITH_VALUES = (2, 4)
# Far more than the names of all the functions that a program could call and go on.
LEFT_OUT_BYTES = 1 << 14
# A loop that has read this many guesses when memory runs out may have ended long before on a GPU.
GUESSES_OF_A_LONG_LOOP = 100


class Prediction:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.progress = Progress(settings.PATIENCE_SECONDS, self.read_allocated)
        self.follower: Any = None
        self.stuck_at: sites.Site = ()

    def read_allocated(self) -> int:
        stats = self.torch._C._cuda_memoryStats(self.torch.cuda.current_device())
        return stats["allocated_bytes"]["all"]["current"]

    def start(self) -> None:
        """Values are followed from CUDA's start, so that a process without it is not slowed."""
        if self.torch.__version__ < OLDEST_TORCH_WITH_VALUES:
            return
        from .values import compiled
        from .values.follower import Follower
        from .values.kernels import Kernels

        self.follower = Follower(self.progress)
        self.kernels = Kernels(self.follower)
        follow_graphs = functools.partial(compiled.install, self.follower.store)
        after_import("torch._dynamo.output_graph", follow_graphs)
        # A fork, such as a data loader's worker, cannot use CUDA.
        os.register_at_fork(after_in_child=self.kernels.remove)

    def after_step(self, steps: int) -> None:
        self.progress.note_step()
        if self.follower is not None:
            from .values import guesses

            guesses.set_steps(steps)

    def is_stuck(self, peak: int) -> bool:
        if self.progress.is_due():
            self.stuck_at = self.progress.find_stuck(peak) or ()
        if self.stuck_at:
            file, line, function = sites.outside_torch(self.stuck_at)
            settings.report("stuck", f"{os.path.basename(file)}:{line} in {function}")
        return self.progress.is_stuck

    def left_out(self) -> list[str]:
        words = ctypes.create_string_buffer(LEFT_OUT_BYTES)
        ctypes.CDLL(None).stormlog_peak_left_out(words, LEFT_OUT_BYTES)
        left_out = words.value.decode().split()
        if self.follower is None:
            left_out.append("values")
        if not support.has_kernels_for_gpu(self.torch):
            left_out.append("kernels")
        return left_out

    def describe(self, ended: str) -> dict[str, Any]:
        note: dict[str, Any] = {"left_out": self.left_out()}
        if cluster.describe():
            note["cluster"] = cluster.describe()
        if self.stuck_at:
            note["stuck_at"] = sites.for_note(self.stuck_at)
        if self.follower is not None:
            loop = self.progress.loop_on_guesses(GUESSES_OF_A_LONG_LOOP)
            if loop is not None and ended == "out_of_memory":
                self.follower.guessed_shapes.add(loop)
            guessed = self.follower.guessed_shapes.sites.values()
            note["guessed_shapes"] = [sites.for_note(site) for site in guessed]
            if self.follower.last_guess and ended in ("exception", "stuck"):
                note["last_guess"] = sites.for_note(self.follower.last_guess)
        return note

"""Counts training steps from the steps of optimizers.

A step is over when every optimizer that took part in the last one (at first, every one that
exists) has stepped, or when one of them is about to step again. With optimizers D and G, and
an X that is never used, `|` marks the ends:

    D G | D G | D G |        without X, each end is seen straight after G
    D G   | D G | D G |      with X, the first end is seen only as D begins again

An optimizer that steps inside another's step never ends a step itself.
"""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable
from weakref import WeakKeyDictionary, WeakSet

from . import settings
from .settings import Guard

FAILURE = "An optimizer step could not be counted"
# The second is the first that holds the optimizer's state throughout.
STEPS_OF_EACH = 2


class Steps:
    def __init__(self, on_step: Callable[[], None], stop: Callable[[], None]) -> None:
        self.on_step = on_step
        self.stop = stop
        self.limit: int | None = None
        self.finished = 0
        self.awaited: WeakSet[Any] = WeakSet()
        self.stepped: WeakSet[Any] = WeakSet()
        self.steps_of: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self.optimizer_file = ""

    def install(self, torch: Any, limit: int | None) -> None:
        self.limit = limit
        module = sys.modules["torch.optim.optimizer"]
        self.optimizer_file = str(module.__file__)
        # Every optimizer calls this as it is made or unpickled.
        prepare = module.Optimizer._patch_step_function

        @functools.wraps(prepare)
        def prepare_and_await(optimizer: Any) -> None:
            prepare(optimizer)
            with Guard(FAILURE):
                self.awaited.add(optimizer)
                self.steps_of.setdefault(optimizer, 0)

        module.Optimizer._patch_step_function = prepare_and_await
        # The compiler must run the hooks, not trace them.
        untraced = torch._disable_dynamo
        module.register_optimizer_step_pre_hook(untraced(self.hook(self.before_step)))
        module.register_optimizer_step_post_hook(untraced(self.hook(self.after_step)))

    @staticmethod
    def hook(method: Callable[[Any], None]) -> Callable[..., None]:
        def guarded(optimizer: Any, _args: Any, _kwargs: Any) -> None:
            with Guard(FAILURE):
                method(optimizer)

        return guarded

    def running_steps(self) -> list[int]:
        """The ids of the frames of the `step` calls in progress, innermost first.

        The stack is asked because no hook runs when a step raises, so a depth would drift.
        """
        found = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = frame.f_code
            if code.co_name == "wrapper" and code.co_filename == self.optimizer_file:
                found.append(id(frame))
            frame = frame.f_back
        return found

    def before_step(self, optimizer: Any) -> None:
        is_outermost = len(self.running_steps()) <= 1
        if is_outermost and optimizer in self.stepped:
            self.end_step()
            if self.finished == self.limit:
                self.stop()

    def after_step(self, optimizer: Any) -> None:
        running = self.running_steps()
        self.awaited.discard(optimizer)
        self.steps_of[optimizer] = self.steps_of.get(optimizer, 0) + 1
        if len(running) > 1:
            return
        self.stepped.add(optimizer)
        if self.awaited:
            return
        self.end_step()
        if self.finished != self.limit:
            return
        if running:
            self.stop_on_return(running[0])
        else:
            self.stop()

    def end_step(self) -> None:
        self.finished += 1
        if self.finished == self.limit and self.finished < int(
            settings.MOST_STEPS or 0
        ):
            fewest = min(self.steps_of.values(), default=STEPS_OF_EACH)
            if fewest < STEPS_OF_EACH:
                self.limit = self.finished + 1
        self.awaited = self.stepped
        self.stepped = WeakSet()
        if self.finished != self.limit:
            self.on_step()

    def stop_on_return(self, frame_id: int) -> None:
        """Hooks run inside the step's annotation. Let it close, so that the step is whole."""

        def profile(frame: FrameType, event: str, _argument: Any) -> None:
            if event == "return" and id(frame) == frame_id:
                self.stop()

        sys.setprofile(profile)

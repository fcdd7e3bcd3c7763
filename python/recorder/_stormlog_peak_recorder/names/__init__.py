"""Learns what a snapshot cannot show: classes, module instances and tensors. See docs/names.md.

No reference to a tensor is kept, not even a weak one, which `torch.utils.swap_tensors` refuses.
"""

from __future__ import annotations

import json
import time
from typing import Any, Callable
from weakref import WeakSet, ref

from .classes import classes_of_frames
from .modules import Instance, Modules
from .objects import objects_of, subclasses_of
from .positions import Positions
from .tensors import Tensors

NAMES_KEY = "stormlog_peak_names"
FORMAT_VERSION = 1
NAMING_FAILURE = "Modules and tensors could not be named"
# A program may build a model in every step. Looking for models then takes this share of its time.
SEARCH_SHARE = 0.05
FREE_SEARCH_SECONDS = 2.0


class Names:
    def __init__(self, torch: Any, before_release: Callable[[], None]) -> None:
        """`before_release` is called as an optimizer goes, while its tensors are still there."""
        self.torch = torch
        self.before_release = before_release
        self.stepped_optimizers: set[ref[Any]] = set()
        # PyTorch sets an attribute on what it wraps, which a method does not allow.
        self.untraced_note_release = torch._disable_dynamo(
            lambda optimizer: self.note_release(optimizer)
        )
        self.positions = Positions(torch._C)
        self.modules = Modules(torch)
        self.tensors = Tensors(torch, self.modules, self.positions)
        self.optimizers: WeakSet[Any] = WeakSet()
        self.hooks: Any = None
        self.installed_at = 0.0
        self.search_seconds = 0.0

    def install(self) -> None:
        """Start to follow the program, and name what it has already built."""
        from .hooks import Hooks

        self.installed_at = time.monotonic()
        self.hooks = Hooks(self)
        self.positions.find_devices()
        if self.positions.devices_have_memory():
            self.search()

    def forget_optimizers(self) -> None:
        """Also needed before Python shuts down, when the callback could no longer run."""
        self.stepped_optimizers.clear()

    def remove(self) -> None:
        self.forget_optimizers()
        if self.hooks is not None:
            self.hooks.remove()
            self.hooks = None

    def search(self, called: Any = None) -> None:
        """Find every model and optimizer, since a part of a model may be called on its own."""
        began = time.monotonic()
        module_types = subclasses_of(self.torch.nn.Module)
        found = objects_of(module_types | subclasses_of(self.torch.optim.Optimizer))
        with self.torch._C.DisableTorchFunction():
            self.modules.add_all(
                [each for each in found if type(each) in module_types], called
            )
        self.optimizers.update(each for each in found if type(each) not in module_types)
        self.positions.find_devices()
        self.tensors.observe_all(list(self.optimizers))
        self.search_seconds += time.monotonic() - began

    def may_search(self) -> bool:
        allowed = FREE_SEARCH_SECONDS + SEARCH_SHARE * (
            time.monotonic() - self.installed_at
        )
        return self.search_seconds < allowed

    def instance_of(self, module: Any, caller: Instance | None) -> Instance:
        instance = self.modules.find(module)
        # One without parts may be made for a single call, as in `nn.MSELoss()(x, y)`.
        has_parts = module._modules or module._parameters or module._buffers
        if instance is None and has_parts and self.may_search():
            self.search(module)
            instance = self.modules.find(module)
        if instance is not None and caller is None:
            self.tensors.observe_if_moved(module, instance)
        return instance or self.modules.nameless(module, caller)

    def observe_optimizer(self, optimizer: Any) -> None:
        if optimizer not in self.optimizers:
            self.optimizers.add(optimizer)
            if self.may_search():
                self.search()
        self.tensors.observe_optimizer(optimizer)
        self.stepped_optimizers.add(ref(optimizer, self.untraced_note_release))

    def note_release(self, optimizer: ref[Any]) -> None:
        self.stepped_optimizers.discard(optimizer)
        self.before_release()

    def prepare_for_snapshot(self) -> None:
        """The search comes first, since a snapshot adds a great many objects to look through."""
        if self.hooks is not None:
            self.search()
            self.positions.note_all()

    def place(self, snapshot: dict[str, Any]) -> dict[int, int]:
        """For a snapshot that has just been taken: the position of each trace's start."""
        return self.positions.starts_of(snapshot["device_traces"])

    def describe(self, stacks: list[list[Any]], starts: dict[int, int]) -> str:
        modules, module_numbers = self.modules.describe()
        tensors, sightings = self.tensors.describe(module_numbers, starts)
        devices = [
            {
                "device": device,
                "calls": self.positions.describe(device, start, module_numbers),
                "sightings": sightings.get(device, []),
            }
            for device, start in sorted(starts.items())
        ]
        names = {
            "version": FORMAT_VERSION,
            "classes": classes_of_frames(stacks),
            "modules": modules,
            "tensors": tensors,
            "devices": devices,
        }
        return json.dumps(names, separators=(",", ":"))

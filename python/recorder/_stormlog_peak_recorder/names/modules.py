"""The program's module instances, and the path of each in its model, such as `layers.3.mlp`."""

from __future__ import annotations

import weakref
from typing import Any, Iterator, NamedTuple

# PyTorch's wrappers keep the module in these attributes, which are no part of its name.
WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}
# Several times the largest mixture of experts. Beyond it, a program builds models without end.
MOST_INSTANCES = 200_000


def own_class(module: Any) -> type:
    """FSDP2 gives a module a new class, which derives from its own."""
    kind = type(module)
    if kind.__bases__[0].__name__ == "FSDPModule":
        return kind.__bases__[-1]
    return kind


def parts_of(module: Any) -> Iterator[tuple[str, Any]]:
    """A module that is still being built may have no table of them yet."""
    parts = list(vars(module).get("_modules", {}).items())
    return ((name, part) for name, part in parts if part is not None)


class Instance:
    """It outlives its module, whose memory is still in the trace."""

    def __init__(self, kind: type) -> None:
        self.class_name = kind.__name__
        self.is_torchs = kind.__module__.startswith("torch.")
        self.path = ""
        self.parent: Instance | None = None

    def name_of(self, attribute: str) -> str:
        return f"{self.path}.{attribute}" if self.path else attribute


class Modules:
    def __init__(self, torch: Any) -> None:
        nn = torch.nn
        self.lists = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)
        self.parallel = (nn.DataParallel, nn.parallel.DistributedDataParallel)
        self.instances: list[Instance] = []
        # By id, since a module may define its own equality. A wrapper has what it wraps.
        self.living: dict[int, tuple[weakref.ref[Any], Instance]] = {}
        self.nameless_ones: dict[tuple[type, Instance | None], Instance] = {}

    def find(self, module: Any) -> Instance | None:
        reference, instance = self.living.get(id(module), (None, None))
        return instance if reference is not None and reference() is module else None

    def each_living(self) -> Iterator[tuple[Any, Instance]]:
        for reference, instance in list(self.living.values()):
            module = reference()
            if module is not None:
                yield module, instance

    def nameless(self, module: Any, caller: Instance | None) -> Instance:
        """One instance for all modules of a class that are part of no known model."""
        kind = own_class(module)
        if (kind, caller) not in self.nameless_ones:
            instance = self.nameless_ones[kind, caller] = Instance(kind)
            instance.parent = caller
            self.instances.append(instance)
        return self.nameless_ones[kind, caller]

    def add_all(self, modules: list[Any]) -> None:
        """Name `modules`, which are all that exist. The largest model keeps the plain paths.

        Another whose paths would be the same gets its class in front, and then a number.
        """
        inner = {id(part) for module in modules for _, part in parts_of(module)}
        models = [
            list(self.walk(each, set())) for each in modules if id(each) not in inner
        ]
        earlier, self.living = self.living, {}
        taken: set[str] = set()
        for model in sorted(models, key=count_parameters, reverse=True):
            model = [each for each in model if id(each.module) not in self.living]
            if len(self.instances) < MOST_INSTANCES:
                self.add_model(model, free_prefix(model, taken), earlier)

    def add_model(self, model: list[Part], prefix: str, earlier: Any) -> None:
        for module, path, parent, wrappers in model:
            reference, instance = earlier.get(id(module), (None, None))
            if reference is None or reference() is not module:
                instance = Instance(own_class(module))
                self.instances.append(instance)
            instance.path = ".".join(filter(None, [prefix, path]))
            instance.parent = None if parent is None else self.find(parent)
            for each in (module, *wrappers):
                self.living[id(each)] = (weakref.ref(each), instance)

    def walk(
        self, module: Any, seen: set[int], path: str = "", parent: Any = None
    ) -> Iterator[Part]:
        """Parents first. A module that has several names keeps the first, as in PyTorch."""
        wrappers = []
        while self.wrapped_by(module) is not None:
            wrappers.append(module)
            module = self.wrapped_by(module)
        if id(module) in seen:
            return
        seen.add(id(module))
        yield Part(module, path, parent, wrappers)
        # A plain list is never called, and so encloses nothing.
        encloser = parent if type(module) in self.lists else module
        for name, part in parts_of(module):
            yield from self.walk(
                part, seen, f"{path}.{name}" if path else name, encloser
            )

    def wrapped_by(self, module: Any) -> Any:
        for name, part in parts_of(module):
            if name in WRAPPED or (
                name == "module" and isinstance(module, self.parallel)
            ):
                return part
        return None

    def describe(self) -> tuple[list[Any], dict[Instance, int]]:
        instances = list(self.instances)
        numbers = {instance: number for number, instance in enumerate(instances)}
        described = [
            {
                "class": each.class_name,
                "torch": each.is_torchs,
                "path": each.path,
                "parent": each.parent and numbers.get(each.parent),
            }
            for each in instances
        ]
        return described, numbers


class Part(NamedTuple):
    module: Any
    path: str
    parent: Any
    wrappers: list[Any]


def tensor_names(part: Part) -> list[str]:
    attributes = vars(part.module)
    names = [*attributes.get("_parameters", ()), *attributes.get("_buffers", ())]
    return [f"{part.path}.{name}" for name in names]


def count_parameters(model: list[Part]) -> int:
    """Its tensors, which unlike their sizes can be counted even in a lazy module."""
    return sum(len(tensor_names(part)) for part in model)


def free_prefix(model: list[Part], taken: set[str]) -> str:
    """A prefix with which no tensor of the model has a name that is `taken`, which it adds to."""
    names = [name for part in model for name in tensor_names(part)]
    prefix, number = "", 1
    while not taken.isdisjoint(prefix + name for name in names):
        prefix = own_class(model[0].module).__name__ + (
            f"#{number}" if number > 1 else ""
        )
        number += 1
    taken.update(prefix + name for name in names)
    return prefix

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


def tensors_of(module: Any) -> dict[str, Any]:
    """Its own parameters and buffers. A scripted module's tables have only `items`."""
    tensors: dict[str, Any] = {}
    for name in ("_parameters", "_buffers"):
        table = vars(module).get(name)
        if table is not None:
            tensors.update(table.items())
    return tensors


def joined(*names: str) -> str:
    return ".".join(name for name in names if name)


class Instance:
    """It outlives its module, whose memory is still in the trace."""

    def __init__(self, kind: type) -> None:
        self.class_name = kind.__name__
        self.is_torchs = kind.__module__.startswith("torch.")
        self.path = ""
        self.parent: Instance | None = None
        # Where its first weight lay when it was last called on its own.
        self.first_address = 0

    def name_of(self, attribute: str) -> str:
        return joined(self.path, attribute)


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

    def add_all(self, found: list[Any], called: Any) -> None:
        """Name the modules that were `found`, and the one being `called`, which may be None.

        A model keeps its paths until it becomes part of another. Of new models whose paths
        would be the same, all but the first get their class in front, and then a number.
        """
        # `gc.freeze` hides modules from a search.
        known = [module for module, _ in self.each_living()]
        modules = {
            id(each): each for each in [*known, *found, called] if each is not None
        }
        inner = {
            id(part) for module in modules.values() for _, part in parts_of(module)
        }
        models = [
            list(self.walk(each, set()))
            for key, each in modules.items()
            if key not in inner
        ]
        models.sort(key=lambda model: self.precedence(model, called), reverse=True)
        roots = [self.find(model[0].module) for model in models]

        earlier, self.living = self.living, {}
        taken: set[str] = set()
        for model, root in zip(models, roots):
            model = [each for each in model if id(each.module) not in self.living]
            if not model or len(self.instances) >= MOST_INSTANCES:
                continue
            names = [name for part in model for name in tensor_names(part)]
            prefix = root.path if root else free_prefix(model[0].module, names, taken)
            taken.update(joined(prefix, name) for name in names)
            self.add_model(model, prefix, earlier)

    def precedence(
        self, model: list[Part], called: Any
    ) -> tuple[bool, bool, bool, int]:
        """A known model comes first, then one that is trained, the one being called, the largest."""
        tensors = [
            tensor for part in model for tensor in tensors_of(part.module).values()
        ]
        return (
            self.find(model[0].module) is not None,
            any(tensor is not None and tensor.requires_grad for tensor in tensors),
            any(
                each is called
                for part in model
                for each in (part.module, *part.wrappers)
            ),
            len(tensors),
        )

    def add_model(self, model: list[Part], prefix: str, earlier: Any) -> None:
        for module, path, parent, wrappers in model:
            reference, instance = earlier.get(id(module), (None, None))
            if reference is None or reference() is not module:
                instance = Instance(own_class(module))
                self.instances.append(instance)
            instance.path = joined(prefix, path)
            if parent is not None:
                instance.parent = self.find(parent)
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
            yield from self.walk(part, seen, joined(path, name), encloser)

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
    return [joined(part.path, name) for name in tensors_of(part.module)]


def free_prefix(model: Any, names: list[str], taken: set[str]) -> str:
    """One with which none of the model's `names` is `taken`."""
    prefix, number = "", 1
    while not taken.isdisjoint(joined(prefix, name) for name in names):
        prefix = own_class(model).__name__ + (f"#{number}" if number > 1 else "")
        number += 1
    return prefix

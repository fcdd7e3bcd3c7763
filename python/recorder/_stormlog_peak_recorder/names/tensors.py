"""Sightings of parameters, buffers, gradients and optimizer state: an address at a position."""

from __future__ import annotations

from collections import deque
from typing import Any, Iterator, NamedTuple

from ..history import RING_EVENTS
from .modules import Instance, Modules
from .positions import Positions


class Owner(NamedTuple):
    """A parameter or a buffer. One that belongs to no module has a made-up attribute."""

    instance: Instance | None
    attribute: str


class Named(NamedTuple):
    owner: Owner
    # Such as ".grad" or ".exp_avg".
    suffix: str
    category: str
    shape: tuple[int, ...]
    dtype: Any
    device: int


class Tensors:
    def __init__(self, torch: Any, modules: Modules, positions: Positions) -> None:
        self.torch = torch
        self.modules = modules
        self.positions = positions
        # By a parameter's id. While FSDP runs a module, its shard is known only from earlier.
        self.owners: dict[int, Owner] = {}
        # Each is a position and an address.
        self.sightings: dict[Named, deque[tuple[int, int]]] = {}

    def observe_all(self, optimizers: list[Any]) -> None:
        with self.torch._C.DisableTorchFunction():
            before = self.positions.read_all()
            seen = list(self.in_modules())
            for optimizer in optimizers:
                seen += self.in_optimizer(optimizer)
            self.keep(seen, before)

    def observe_optimizer(self, optimizer: Any) -> None:
        with self.torch._C.DisableTorchFunction():
            before = self.positions.read_all()
            self.keep(list(self.in_optimizer(optimizer)), before)

    def keep(self, seen: list[tuple[Named, int]], positions: dict[int, int]) -> None:
        # If another thread has allocated meanwhile, an address may have changed hands.
        if self.positions.read_all() != positions:
            return
        for named, address in seen:
            position = positions.get(named.device)
            if position is None:
                continue
            sightings = self.sightings.setdefault(named, deque())
            # A gradient is made anew in each step, often at its old address. The others last.
            if sightings and sightings[-1][1] == address:
                is_same_block = (
                    named.category != "gradient" or sightings[-1][0] == position
                )
                if is_same_block:
                    sightings.pop()
            sightings.append((position, address))
            while sightings[0][0] < position - RING_EVENTS:
                sightings.popleft()

    def in_modules(self) -> Iterator[tuple[Named, int]]:
        # A tied weight keeps its first name.
        met: set[int] = set()
        for module, instance in self.modules.each_living():
            attributes = vars(module)
            own = {
                **attributes.get("_parameters", {}),
                **attributes.get("_buffers", {}),
            }
            for attribute, tensor in own.items():
                if tensor is not None and id(tensor) not in met:
                    met.add(id(tensor))
                    owner = self.owners[id(tensor)] = Owner(instance, attribute)
                    yield from self.in_parameter(owner, tensor)

    def in_optimizer(self, optimizer: Any) -> Iterator[tuple[Named, int]]:
        # A wrapper, such as accelerate's, has neither: the optimizer inside it is seen itself.
        groups = vars(optimizer).get("param_groups", ())
        state = vars(optimizer).get("state", {})
        for group_number, group in enumerate(groups):
            for number, parameter in enumerate(group["params"]):
                owner = self.owners.get(id(parameter))
                if owner is None:
                    owner = Owner(None, f"param_groups.{group_number}.{number}")
                yield from self.in_parameter(owner, parameter)
                for key, value in list(state.get(parameter, {}).items()):
                    yield from self.in_value(owner, f".{key}", "optimizer", value)

    def in_parameter(self, owner: Owner, tensor: Any) -> Iterator[tuple[Named, int]]:
        yield from self.in_value(owner, "", "parameter", tensor)
        if tensor.is_leaf and tensor.grad is not None:
            yield from self.in_value(owner, ".grad", "gradient", tensor.grad)

    def in_value(
        self, owner: Owner, suffix: str, category: str, value: Any
    ) -> Iterator[tuple[Named, int]]:
        if isinstance(value, (list, tuple)):
            for number, each in enumerate(value):
                yield from self.in_value(owner, f"{suffix}.{number}", category, each)
        elif hasattr(type(value), "__tensor_flatten__"):
            # Such as a DTensor, whose memory is that of its local shard.
            for inner in value.__tensor_flatten__()[0]:
                yield from self.in_value(owner, suffix, category, getattr(value, inner))
        elif self.has_memory(value):
            shape, device = tuple(value.shape), value.get_device()
            yield (
                Named(owner, suffix, category, shape, value.dtype, device),
                value.data_ptr(),
            )

    def has_memory(self, value: Any) -> bool:
        if not isinstance(value, self.torch.Tensor) or not value.is_cuda:
            return False
        # The compiler's fake tensors, among others, only claim to be on the device.
        is_plain = (
            type(value).__torch_dispatch__ is self.torch.Tensor.__torch_dispatch__
        )
        return is_plain and self.torch._C._has_storage(value) and value.numel() > 0

    def describe(
        self, numbers: dict[Instance, int], starts: dict[int, int]
    ) -> tuple[list[Any], dict[int, list[Any]]]:
        """The tensors that were seen within a trace, and their sightings by device."""
        tensors: list[Any] = []
        by_device: dict[int, list[Any]] = {device: [] for device in starts}
        for named, sightings in list(self.sightings.items()):
            start = starts.get(named.device)
            if start is None or not sightings or sightings[-1][0] < start:
                continue
            for position, address in list(sightings):
                if position >= start:
                    by_device[named.device].append(
                        [position - start, len(tensors), address]
                    )
            instance, attribute = named.owner
            tensors.append(
                {
                    "name": (instance.name_of(attribute) if instance else attribute)
                    + named.suffix,
                    "category": named.category,
                    "shape": named.shape,
                    "dtype": str(named.dtype),
                    "module": instance and numbers.get(instance),
                }
            )
        return tensors, by_device

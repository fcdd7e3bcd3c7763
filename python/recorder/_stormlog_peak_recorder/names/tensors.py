"""Sightings of parameters, buffers, gradients and optimizer state: an address at a position."""

from __future__ import annotations

from collections import deque
from itertools import chain
from typing import Any, Iterator, NamedTuple

from ..history import RING_EVENTS
from .modules import Instance, Modules, tensors_of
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
        # By a parameter's id and its size, since ids are used again. While FSDP runs a module,
        # its shard is known only from earlier.
        self.owners: dict[tuple[int, int], Owner] = {}
        # Each is a position and an address.
        self.sightings: dict[Named, deque[tuple[int, int]]] = {}

    def observe_all(self, optimizers: list[Any]) -> None:
        self.observe(chain(self.in_modules(), *map(self.in_optimizer, optimizers)))

    def observe_optimizer(self, optimizer: Any) -> None:
        self.observe(self.in_optimizer(optimizer))

    def observe_if_moved(self, model: Any, instance: Instance) -> None:
        """Without training, nothing else would show that a model was moved or converted."""
        if self.is_tracing():
            return
        with self.torch._C.DisableTorchFunction():
            weight: Any = next(self.torch.nn.Module.parameters(model), None)
            address = weight.data_ptr() if self.has_memory(weight) else 0
        if address != instance.first_address:
            instance.first_address = address
            self.positions.find_devices()
            self.observe_all([])

    def is_tracing(self) -> bool:
        """`torch.jit.trace` would take each look at a tensor's shape into its graph."""
        return self.torch._C._get_tracing_state() is not None

    def observe(self, seen: Iterator[tuple[Named, int]]) -> None:
        if not self.is_tracing():
            with self.torch._C.DisableTorchFunction():
                before = self.positions.read_all()
                self.keep(list(seen), before)

    def keep(self, seen: list[tuple[Named, int]], positions: dict[int, int]) -> None:
        # If another thread has allocated meanwhile, an address may have changed hands.
        if self.positions.read_all() != positions:
            return
        for named, address in seen:
            position = positions.get(named.device)
            if position is None:
                continue
            sightings = self.sightings.setdefault(named, deque())
            # An address that has not changed may still be that of a new block.
            if not sightings or sightings[-1] != (position, address):
                sightings.append((position, address))
            while sightings[0][0] < position - RING_EVENTS:
                sightings.popleft()

    def in_modules(self) -> Iterator[tuple[Named, int]]:
        # A tied weight keeps its first name.
        met: set[int] = set()
        living = list(self.modules.each_living())
        instances = {instance for _, instance in living}
        self.owners = {
            key: each for key, each in self.owners.items() if each.instance in instances
        }
        for module, instance in living:
            for attribute, tensor in tensors_of(module).items():
                if tensor is not None and id(tensor) not in met:
                    met.add(id(tensor))
                    owner = self.owners[id(tensor), tensor.numel()] = Owner(
                        instance, attribute
                    )
                    yield from self.in_parameter(owner, tensor)

    def in_optimizer(self, optimizer: Any) -> Iterator[tuple[Named, int]]:
        # A wrapper, such as accelerate's, has neither: the optimizer inside it is seen itself.
        groups = vars(optimizer).get("param_groups", ())
        state = vars(optimizer).get("state", {})
        for group_number, group in enumerate(groups):
            for number, parameter in enumerate(group["params"]):
                owner = self.owners.get((id(parameter), parameter.numel()))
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
        elif isinstance(value, self.torch.Tensor) and value.is_sparse:
            for inner in (value._indices(), value._values()):
                yield from self.in_value(owner, suffix, category, inner)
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

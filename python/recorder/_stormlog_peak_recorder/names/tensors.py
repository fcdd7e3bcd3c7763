"""Sightings of parameters, buffers, gradients and optimizer state: an address at a position."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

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


def has_memory(torch: Any, value: Any) -> bool:
    if not isinstance(value, torch.Tensor) or not value.is_cuda:
        return False
    # The compiler's fake tensors, among others, only claim to be on the device.
    is_plain = type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    return is_plain and torch._C._has_storage(value) and value.numel() > 0


class Look:
    """The sightings of one moment. A step has thousands, so each is kept cheap."""

    def __init__(self, tensors: Tensors) -> None:
        self.torch = tensors.torch
        self.ordinary_types = (self.torch.Tensor, self.torch.nn.Parameter)
        self.has_storage = self.torch._C._has_storage
        self.histories = tensors.sightings
        self.positions = tensors.positions.read_all()
        # Each sighting, and the history that it belongs in. A list of pairs would last long
        # enough to set off a collection of all the program's objects every few steps.
        self.sightings: list[tuple[int, int]] = []
        self.destinations: list[deque[tuple[int, int]]] = []

    def at_parameter(self, owner: Owner, tensor: Any) -> None:
        self.at_value(owner, "", "parameter", tensor)
        gradient = tensor.grad if tensor.is_leaf else None
        if gradient is not None:
            self.at_value(owner, ".grad", "gradient", gradient)

    def at_value(self, owner: Owner, suffix: str, category: str, value: Any) -> None:
        if type(value) in self.ordinary_types and self.has_storage(value):
            if value.is_cuda and value.numel() > 0:
                self.note(owner, suffix, category, value)
        elif isinstance(value, (list, tuple)):
            for number, each in enumerate(value):
                self.at_value(owner, f"{suffix}.{number}", category, each)
        elif hasattr(type(value), "__tensor_flatten__"):
            # Such as a DTensor, whose memory is that of its local shard.
            for inner in value.__tensor_flatten__()[0]:
                self.at_value(owner, suffix, category, getattr(value, inner))
        elif isinstance(value, self.torch.Tensor) and value.is_sparse:
            for inner in (value._indices(), value._values()):
                self.at_value(owner, suffix, category, inner)
        elif has_memory(self.torch, value):
            self.note(owner, suffix, category, value)

    def note(self, owner: Owner, suffix: str, category: str, tensor: Any) -> None:
        device = tensor.get_device()
        if device not in self.positions:
            return
        # A plain tuple finds the equal `Named`, and is much quicker to make.
        fields: Any = (owner, suffix, category, tensor.shape, tensor.dtype, device)
        history = self.histories.get(fields)
        if history is None:
            history = self.histories[Named(*fields)] = deque()
        self.destinations.append(history)
        self.sightings.append((self.positions[device], tensor.data_ptr()))

    def keep(self) -> None:
        for history, sighting in zip(self.destinations, self.sightings):
            # An address that has not changed may still be that of a new block.
            if not history or history[-1] != sighting:
                history.append(sighting)
            oldest_position = sighting[0] - RING_EVENTS
            while history[0][0] < oldest_position:
                history.popleft()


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
        self.observe(optimizers, with_modules=True)

    def observe_optimizer(self, optimizer: Any) -> None:
        self.observe([optimizer], with_modules=False)

    def observe_if_moved(self, model: Any, instance: Instance) -> None:
        """Without training, nothing else would show that a model was moved or converted."""
        if self.is_tracing():
            return
        with self.torch._C.DisableTorchFunction():
            weight: Any = next(self.torch.nn.Module.parameters(model), None)
            address = weight.data_ptr() if has_memory(self.torch, weight) else 0
        if address != instance.first_address:
            instance.first_address = address
            self.positions.find_devices()
            self.observe_all([])

    def is_tracing(self) -> bool:
        """`torch.jit.trace` would take each look at a tensor's shape into its graph."""
        return self.torch._C._get_tracing_state() is not None

    def observe(self, optimizers: list[Any], with_modules: bool) -> None:
        if self.is_tracing():
            return
        look = Look(self)
        with self.torch._C.DisableTorchFunction():
            if with_modules:
                self.look_in_modules(look)
            for optimizer in optimizers:
                self.look_in_optimizer(look, optimizer)
        # If another thread has allocated meanwhile, an address may have changed hands.
        if self.positions.read_all() == look.positions:
            look.keep()

    def look_in_modules(self, look: Look) -> None:
        # A tied weight keeps its first name.
        met: set[int] = set()
        instances = set()
        for module, instance in self.modules.each_living():
            instances.add(instance)
            for attribute, tensor in tensors_of(module).items():
                if tensor is not None and id(tensor) not in met:
                    met.add(id(tensor))
                    owner = Owner(instance, attribute)
                    self.owners[id(tensor), tensor.numel()] = owner
                    look.at_parameter(owner, tensor)
        self.owners = {
            key: each for key, each in self.owners.items() if each.instance in instances
        }

    def look_in_optimizer(self, look: Look, optimizer: Any) -> None:
        # A wrapper, such as accelerate's, has neither: the optimizer inside it is seen itself.
        groups = vars(optimizer).get("param_groups", ())
        state = vars(optimizer).get("state", {})
        for group_number, group in enumerate(groups):
            for number, parameter in enumerate(group["params"]):
                owner = self.owners.get((id(parameter), parameter.numel()))
                if owner is None:
                    owner = Owner(None, f"param_groups.{group_number}.{number}")
                look.at_parameter(owner, parameter)
                for key, value in list(state.get(parameter, {}).items()):
                    look.at_value(owner, f".{key}", "optimizer", value)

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
            number = len(tensors)
            by_device[named.device] += [
                (position - start, number, address)
                for position, address in list(sightings)
                if position >= start
            ]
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

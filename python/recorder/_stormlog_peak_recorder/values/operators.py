"""What an operator reads and writes, and the classes of operators that get special treatment."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Iterable

import torch

# These replace the whole of what they write to, as every operator does with its `out`.
RANDOM_FILLS = {
    *("bernoulli_", "cauchy_", "exponential_", "geometric_"),
    *("log_normal_", "normal_", "random_", "uniform_"),
}
FILLS = {"copy_", "fill_", "zero_"}
OVERWRITING = {
    *FILLS,
    *RANDOM_FILLS,
    "_foreach_copy_",
    "_foreach_zero_",
    "_cummax_helper",
    "_cummin_helper",
}
# These move elements and compute nothing, so a guess stays a healthy number.
MOVING = {
    *("cat", "gather", "index", "index_select", "index_copy_", "_index_put_impl_"),
    *("masked_fill_", "scatter", "scatter_"),
}
# Of equal elements, these give that element, and these a multiple of it.
CHOOSING = {"all", "amax", "amin", "aminmax", "any", "max", "mean", "min"}
ADDING = {"count_nonzero", "nansum", "sum"}
# Their cost grows faster than their tensors.
PRODUCTS = {"addbmm", "addmm", "_addmm_activation", "baddbmm", "bmm", "mm"}
SOFTMAXES = {"_softmax", "_log_softmax"}


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    tensors = []
    for value in values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, (list, tuple)):
            tensors += [each for each in value if isinstance(each, torch.Tensor)]
    return tensors


class Operator:
    """One overload. Most are never called, so its schema is read only when it is needed."""

    def __init__(self, full_name: str) -> None:
        self.full_name = full_name
        self.namespace, _, with_overload = full_name.partition("::")
        self.name, _, self.overload = with_overload.partition(".")

    @cached_property
    def function(self) -> Any:
        packet = getattr(getattr(torch.ops, self.namespace), self.name)
        return getattr(packet, self.overload or "default")

    @cached_property
    def redispatch(self) -> Any:
        """Calls the kernel for the given keys, with no frame of Python in between."""
        return self.function._handle.redispatch_boxed

    @cached_property
    def parameters(self) -> list[Any]:
        return list(self.function._schema.arguments)

    @cached_property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @cached_property
    def tensor_positions(self) -> list[int]:
        return [
            position
            for position, parameter in enumerate(self.parameters)
            if isinstance(parameter.type, torch.TensorType) and not parameter.kwarg_only
        ]

    @cached_property
    def written(self) -> list[str]:
        return [
            parameter.name
            for parameter in self.parameters
            if parameter.alias_info is not None and parameter.alias_info.is_write
        ]

    @cached_property
    def outs(self) -> set[str]:
        """The parameters that receive the results of an `out` overload."""
        named_only = {each.name for each in self.parameters if each.kwarg_only}
        return named_only.intersection(self.written)

    @cached_property
    def overwritten(self) -> set[str]:
        """The parameters whose earlier values do not matter."""
        return set(self.written) if self.name in OVERWRITING else self.outs

    @cached_property
    def read(self) -> list[str]:
        """The parameters that can bring tensors in, alone or in a list."""
        return [
            parameter.name
            for parameter in self.parameters
            if "Tensor" in str(parameter.type)
            and parameter.name not in self.overwritten
        ]

    @cached_property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.function.tags

    @cached_property
    def is_pointwise(self) -> bool:
        return torch.Tag.pointwise in self.function.tags or self.name in FILLS

    @cached_property
    def keeps_equal_elements_equal(self) -> bool:
        if self.is_random:
            return False
        return self.is_pointwise or self.name in CHOOSING or self.name in ADDING


class Call:
    """An operator's arguments, by name."""

    def __init__(self, operator: Operator, arguments: dict[str, Any]) -> None:
        self.operator = operator
        self.arguments = arguments

    def inputs(self) -> list[torch.Tensor]:
        return tensors_in(map(self.arguments.get, self.operator.read))

    def outputs(self, result: Any) -> list[torch.Tensor]:
        """The arguments that were written, and then the new tensors of `result`."""
        if not self.operator.written and isinstance(result, torch.Tensor):
            return [result]
        written = tensors_in(map(self.arguments.get, self.operator.written))
        if not written:
            return tensors_in(result if isinstance(result, tuple) else [result])
        if result is None or result is written[0]:
            return written
        returned = tensors_in([result])
        return written + [
            new for new in returned if not any(new is old for old in written)
        ]

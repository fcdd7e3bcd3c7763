"""Runs one call of an operator on the host, with what is known of its inputs."""

from __future__ import annotations

import ctypes
from contextlib import contextmanager
from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor

from . import guesses
from .contents import (
    Contents,
    Store,
    has_many_floats,
    holds_whole_numbers,
    is_float,
    is_small,
    part_of,
)
from .operators import ADDING, MOVING, PRODUCTS, SOFTMAXES, Call

CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
# Floats that mix known values with guesses are followed up to this size: enough for a list of
# metrics, or for the scores of a beam search.
MOST_MIXED_FLOATS = 1024


# Unlike `torch.set_num_threads`, OpenMP's own setting is cheap and holds for one thread alone.
OPENMP = ctypes.PyDLL(torch._C.__file__)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """On a busy machine, waking other threads takes many times as long as our small tensors."""
    threads = OPENMP.omp_get_max_threads()
    OPENMP.omp_set_num_threads(1)
    try:
        yield
    finally:
        OPENMP.omp_set_num_threads(threads)


class Ranking(NamedTuple):
    """How an operator that gives the places of the best scores is told where to look."""

    default_dim: int | None
    # The parameter that turns the order round, if there is one.
    order_parameter: str
    largest_first: bool


RANKINGS = {
    "aten::argmax": Ranking(None, "", True),
    "aten::argmin": Ranking(None, "", False),
    "aten::max.dim": Ranking(-1, "", True),
    "aten::min.dim": Ranking(-1, "", False),
    "aten::multinomial": Ranking(-1, "", True),
    "aten::sort.stable": Ranking(-1, "descending", False),
    "aten::topk": Ranking(-1, "largest", True),
}


class HostCall:
    """It is made before the real call, whose own inner calls may change the inputs' contents."""

    def __init__(self, call: Call, store: Store) -> None:
        self.call = call
        self.operator = call.operator
        self.inputs = call.inputs()
        # By the id of an input on the device.
        self.known: dict[int, Contents] = {}
        self.has_unknown = False
        for tensor in self.inputs:
            if not tensor.is_cuda:
                self.has_unknown |= tensor.requires_grad
                continue
            contents = store.get(tensor)
            if contents is not None:
                self.known[id(tensor)] = contents
            elif tensor.numel() > 0:
                self.has_unknown = True

    def is_exact(self) -> bool:
        if self.has_unknown or self.operator.is_random:
            return False
        known = [tensor for tensor in self.inputs if id(tensor) in self.known]
        return all(self.known[id(tensor)].is_exact_for(tensor) for tensor in known)

    def values_of(self, tensor: Tensor) -> Tensor:
        if not tensor.is_cuda:
            return tensor
        contents = self.known.get(id(tensor))
        flat = guesses.unknown(tensor.dtype) if contents is None else contents.values
        return part_of(flat, tensor)

    def has_equal_elements(self, tensor: Tensor) -> bool:
        if not tensor.is_cuda or tensor.numel() <= 1:
            return tensor.numel() == 1
        contents = self.known.get(id(tensor))
        return contents is None or contents.values.dim() == 0

    def is_worth_running(self, outputs: list[Tensor]) -> bool:
        """A float that depends on an unknown value is unknown too, with a few exceptions."""
        if self.operator.namespace != "aten":
            return False
        if not self.has_unknown or not any(map(is_float, outputs)):
            return True
        if self.operator.full_name in RANKINGS or self.operator.name in SOFTMAXES:
            return True
        # As when a router's weights are scattered among zeros.
        if self.operator.name in MOVING and id(self.inputs[0]) in self.known:
            return True
        is_simple = self.operator.is_pointwise or self.operator.name in MOVING
        is_tiny = all(output.numel() <= MOST_MIXED_FLOATS for output in outputs)
        return bool(self.known) and is_simple and is_tiny

    def results(self, outputs: list[Tensor]) -> list[Tensor | None]:
        """The values of the real call's `outputs`, as far as they can be had cheaply."""
        is_ranking = self.operator.full_name in RANKINGS
        if is_ranking and is_float(self.inputs[0]) and not self.is_exact():
            return self.rank(outputs)
        if self.operator.name in SOFTMAXES and self.has_unknown:
            choices = max(
                1,
                outputs[0].size(self.call.arguments["dim"]) if outputs[0].dim() else 1,
            )
            return [guesses.probability(choices, self.operator.name == "_log_softmax")]
        if self.operator.is_random and "generator" not in self.operator.names:
            return []
        are_all_equal = all(map(self.has_equal_elements, self.inputs))
        if are_all_equal and self.operator.keeps_equal_elements_equal:
            results = self.run(on_one_element=True)
            if self.operator.name in ADDING:
                terms = self.inputs[0].numel() // max(1, outputs[0].numel())
                return [results[0] * terms]
            return list(results)
        return list(self.run(on_one_element=False)) if self.is_cheap(outputs) else []

    def is_cheap(self, outputs: list[Tensor]) -> bool:
        tensors = self.inputs + outputs
        if not all(map(is_small, tensors)):
            return False
        if not any(map(has_many_floats, tensors)):
            return True
        if not self.is_exact() or self.operator.name in PRODUCTS:
            return False
        large = filter(has_many_floats, self.inputs)
        return all(holds_whole_numbers(self.values_of(tensor)) for tensor in large)

    def run(self, on_one_element: bool) -> list[Tensor]:
        """With `on_one_element`, each tensor is cut down to one, which stands for all."""
        operator = self.operator
        arguments = {
            name: self.host_argument(name, value, on_one_element)
            for name, value in self.call.arguments.items()
        }
        if operator.is_random:
            given = arguments.get("generator")
            arguments["generator"] = guesses.generator_like(
                given, torch.cuda.current_device()
            )
        result = operator.redispatch(CPU, **arguments)
        return Call(operator, arguments).outputs(result)

    def host_argument(self, name: str, value: Any, on_one_element: bool) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.host_argument(name, each, on_one_element) for each in value]
        if not isinstance(value, Tensor):
            return value
        if name in self.operator.outs:
            return torch.empty(0, dtype=value.dtype, device="cpu")
        shape = [1] * value.dim() if on_one_element else value.shape
        if name in self.operator.overwritten:
            return torch.empty(shape, dtype=value.dtype, device="cpu")
        values = self.values_of(value)
        if on_one_element:
            values = values.as_strided(shape, shape)
        return values.clone() if name in self.operator.written else values

    def rank(self, outputs: list[Tensor]) -> list[Tensor | None]:
        """The last of `outputs` holds places, and one before it the scores at those places."""
        ranking = RANKINGS[self.operator.full_name]
        scores, places = self.inputs[0], outputs[-1]
        if scores.dim() == 0 or places.numel() == 0 or not is_small(places):
            return []
        dim = self.call.arguments.get("dim", ranking.default_dim)
        width = scores.numel() if dim is None else scores.size(dim)
        rows = scores.numel() // width
        count = places.numel() // rows

        def in_shape(by_row: Tensor) -> Tensor:
            if dim is None:
                return by_row.reshape(places.shape)
            other_sizes = list(scores.shape)
            del other_sizes[dim]
            return (
                by_row.reshape(*other_sizes, count)
                .movedim(-1, dim)
                .reshape(places.shape)
            )

        if self.has_equal_elements(scores):
            results = [None, in_shape(guesses.best_places(rows, width, count))]
        else:
            by_row = self.values_of(scores).movedim(dim or 0, 0 if dim is None else -1)
            by_row = by_row.reshape(rows, width)
            order = self.call.arguments.get(
                ranking.order_parameter, ranking.largest_first
            )
            best = guesses.rank(by_row, count, order)
            results = [in_shape(by_row.gather(1, best)), in_shape(best)]
        return results[-len(outputs) :]

"""Numbers that PyTorch wraps as tensors, which do not survive the way through Python."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .operators import Operator

WIDEST = {
    bool: torch.bool,
    int: torch.int64,
    float: torch.float64,
    complex: torch.complex128,
}

# A number that is wrapped on the device cannot be handed to Python at all. `2 ** x` passes one
# only to this operator, which is therefore left alone.
TAKING_DEVICE_NUMBERS = {"aten::pow.Tensor_Tensor_out"}
# These pass one to ordinary operators, so their overloads for tensors are called in their place.
WRAPPING_ON_DEVICE = {
    "aten::bucketize.Scalar": "Tensor",
    "aten::isin.Scalar_Tensor": "Tensor_Tensor",
    "aten::searchsorted.Scalar": "Tensor",
}


def as_tensor(number: Any, partner: Any, device: Any) -> Tensor:
    """A tensor that gives the dtype with `partner` that the number would give."""
    tensor = torch.scalar_tensor(number, dtype=WIDEST[type(number)], device=device)
    dtype = torch.result_type(partner, number)
    return tensor if torch.result_type(partner, tensor) == dtype else tensor.to(dtype)


def with_tensors_for_numbers(operator: Operator, arguments: Any) -> Any:
    """In `x * 2`, PyTorch hands us the 2 as a number, but takes it back only as a tensor."""
    for position in operator.tensor_positions:
        number = arguments[position]
        if type(number) in WIDEST:
            partner = next(
                (each for each in arguments if isinstance(each, Tensor)), number
            )
            tensor = as_tensor(number, partner, "cpu")
            arguments = (*arguments[:position], tensor, *arguments[position + 1 :])
    return arguments


def call_with_tensors(operator: Operator, positional: Any, named: Any) -> Tensor:
    """For one of `WRAPPING_ON_DEVICE`, each of which takes a number and a tensor."""
    partner = next(each for each in positional if isinstance(each, Tensor))
    tensors = [
        each if each is partner else as_tensor(each, partner, partner.device)
        for each in positional
    ]
    overload = WRAPPING_ON_DEVICE[operator.full_name]
    return getattr(operator.function.overloadpacket, overload)(*tensors, **named)

"""What values that depend on weights read as: those of a run in which nothing goes wrong."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

# An unknown float starts here and falls with each step, so that no early stopping sets in.
# All along it is a valid loss, norm and probability.
FIRST_FLOAT = 0.9
LAST_FLOAT = 0.4
STEPS_TO_HALF_WAY = 100
# Where the best of several unknown scores lies. Special tokens, such as the end of a text, are
# near either end of a vocabulary. Beam search joins several vocabularies into one row, so this
# is no simple fraction, which would fall on the start of one.
BEST_PLACE = 0.382

_float = FIRST_FLOAT


def set_steps(steps: int) -> None:
    global _float
    _float = LAST_FLOAT + (FIRST_FLOAT - LAST_FLOAT) / (1 + steps / STEPS_TO_HALF_WAY)


def unknown(dtype: torch.dtype) -> Tensor:
    """The one value that every element of an unknown tensor has."""
    value = _float if dtype.is_floating_point or dtype.is_complex else 0
    return torch.scalar_tensor(value, dtype=dtype, device="cpu")


def probability(choices: int, as_logarithm: bool) -> Tensor:
    """That of each of equal `choices`. A loss that is made from its logarithm falls like any other."""
    value = -math.log(choices) * _float / FIRST_FLOAT if as_logarithm else 1 / choices
    return torch.scalar_tensor(value, dtype=torch.float64, device="cpu")


def healthy(values: Tensor) -> Tensor:
    """Arithmetic on guesses may divide by zero. Minus infinity stays, since masks use it."""
    if not values.is_floating_point():
        return values
    return values.nan_to_num(nan=_float, posinf=_float, neginf=-math.inf)


def best_places(rows: int, width: int, count: int) -> Tensor:
    """The places of the `count` best among `width` unknown scores, for each row.

    Each row starts one further on. With 8 experts, of which each token takes 2, that is

        token 0: 3 4    token 1: 4 5    ...    token 4: 7 0    token 5: 0 1

    so tokens are routed evenly. The few rows of a batch that is generating text stay in the
    middle of the vocabulary, and none of them ends early.
    """
    starts = torch.arange(rows, device="cpu") + int(width * BEST_PLACE)
    return (starts.unsqueeze(1) + torch.arange(count, device="cpu")) % width


def rank(scores: Tensor, count: int, largest_first: bool) -> Tensor:
    """Like `best_places`, for rows that are partly known, such as masked ones."""
    rows, width = scores.shape
    places = best_places(rows, width, width)
    order = scores.gather(1, places).argsort(
        dim=1, descending=largest_first, stable=True
    )
    # A draw with replacement can ask for more than there are.
    return places.gather(1, order[:, torch.arange(count, device="cpu") % width])


def generator_like(given: Any, device: int) -> torch.Generator:
    """A generator for the host that repeats itself when the device's does, as in checkpointing.

    The host's own generator must not be drawn from, since the program uses it.
    """
    source = given if given is not None else torch.cuda.default_generators[device]
    seed = hash((source.initial_seed(), source.get_offset()))
    return torch.Generator("cpu").manual_seed(seed)

"""Lets `torch.distributed.checkpoint` save and load this rank's shards alone.

Its ranks pool their plans, and copies of this rank's plan would leave most of each tensor uncovered.
"""

from __future__ import annotations

from typing import Any, Callable

from ..imports import after_import
from .patching import replace


def install() -> None:
    after_import(
        "torch.distributed.checkpoint.utils",
        lambda module: replace("__init__", plan_alone, module._DistWrapper),
    )
    after_import(
        "torch.distributed.checkpoint.default_planner",
        lambda module: replace("_validate_global_plan", accept_plan, module),
    )


def plan_alone(initialize: Callable[..., None], arguments: dict[str, Any]) -> None:
    initialize(**{**arguments, "use_dist": False, "coordinator_rank": 0})


def accept_plan(validate: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """The answer for a checkpoint with no tensors, which is this version's way of saying yes."""
    metadata = type(arguments["metadata"])({})
    return validate(**{**arguments, "metadata": metadata})

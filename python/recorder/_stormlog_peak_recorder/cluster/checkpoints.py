"""Lets one rank save a sharded job's state.

Here the ranks pool what each holds, and copies of this rank's part would leave most of the state
uncovered. `torch.distributed.checkpoint` plans alone, and FSDP is told that the rest exists.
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
    after_import("torch.distributed.fsdp._optim_utils", complete_optimizer_state)


def plan_alone(initialize: Callable[..., None], arguments: dict[str, Any]) -> None:
    initialize(**{**arguments, "use_dist": False, "coordinator_rank": 0})


def accept_plan(validate: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """The answer for a checkpoint with no tensors, which is this version's way of saying yes."""
    metadata = type(arguments["metadata"])({})
    return validate(**{**arguments, "metadata": metadata})


def complete_optimizer_state(module: Any) -> None:
    """With `use_orig_params`, a rank has no state for the parameters that lie outside its shard."""

    def list_keys(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        keys, own_keys = function(**arguments)
        if not arguments["merge_keys"] or not keys:
            return keys, own_keys
        every_key = set(keys)
        for parameter in arguments["param_key_to_param"].values():
            names = tuple(arguments["param_to_fqns"].get(parameter, ()))
            is_sharded = bool(names) and names[0] in arguments["fqn_to_fsdp_param_info"]
            if is_sharded and parameter.requires_grad:
                every_key.add(module._OptimStateKey(names, is_fsdp_managed=True))
        return sorted(every_key), own_keys

    def gather_kinds(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """A parameter that is not here has the kinds of state that one which is here has."""
        ranks = function(**arguments)
        for states in ranks:
            present = [state for state in states.values() if state.tensors]
            for name, state in states.items():
                if present and not state.tensors:
                    states[name] = present[0]
        return ranks

    replace("_map_param_key_to_optim_keys", list_keys, module)
    replace("_allgather_state_info", gather_kinds, module)

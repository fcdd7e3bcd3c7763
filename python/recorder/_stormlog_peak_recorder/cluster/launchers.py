"""Makes PyTorch's launchers start one rank, with no rendezvous.

torchrun is caught inside its own process, after it has read its options. So every spelling
works, and it may be started by a script, by `accelerate launch` or by `uv run`.
"""

from __future__ import annotations

import functools
import multiprocessing
import os
import sys
from typing import Any, Callable

from .. import shutdown
from ..imports import after_import
from . import place
from .patching import replace
from .place import ASKED_RANK, ASKED_WORLD_SIZE, Place


def install(torch: Any) -> None:
    after_import(
        "torch.distributed.launcher.api",
        lambda module: replace("launch_agent", launch_one_rank, module),
    )
    replace(
        "start_processes",
        functools.partial(start_processes, torch),
        sys.modules["torch.multiprocessing.spawn"],
        torch.multiprocessing,
    )
    after_import("accelerate.utils.other", spare_port_check)


def launch_one_rank(_launch_agent: Any, arguments: dict[str, Any]) -> dict[int, Any]:
    config = arguments["config"]
    per_node = config.nproc_per_node
    if per_node < 1:
        place.refuse("torchrun's --nproc-per-node must be at least 1.")
    # An elastic job must also fit on its fewest nodes, where each rank's shard is largest.
    world_size = ASKED_WORLD_SIZE or config.min_nodes * per_node
    rank = ASKED_RANK
    if rank is None:
        rank = int(config.rdzv_configs.get("rank", 0)) * per_node
    Place(world_size, rank).enter(per_node)

    entrypoint = arguments["entrypoint"]
    given = [with_local_rank(each) for each in arguments["args"]]
    if callable(entrypoint):
        from concurrent.futures import ProcessPoolExecutor

        context = multiprocessing.get_context(config.start_method)
        with ProcessPoolExecutor(1, context) as pool:
            return {rank: pool.submit(entrypoint, *given).result()}
    # The rank takes this process's place, and so gets its signals and gives its exit status.
    shutdown.flush_output()
    os.execvp(entrypoint, [entrypoint, *map(str, given)])


def with_local_rank(argument: Any) -> Any:
    if not isinstance(argument, str):
        return argument
    return argument.replace("${local_rank}", os.environ["LOCAL_RANK"])


def start_processes(
    torch: Any, start: Callable[..., Any], arguments: dict[str, Any]
) -> Any:
    """`torch.multiprocessing.spawn` also starts workers that are not ranks, so only options thin it."""
    count = arguments["nprocs"]
    if torch.distributed.is_initialized() or count < 1:
        return start(**arguments)
    if ASKED_WORLD_SIZE is None and ASKED_RANK is None:
        place.have_devices(count)
        return start(**arguments)
    chosen = Place(ASKED_WORLD_SIZE or count, ASKED_RANK or 0)
    chosen.enter(count)
    function = functools.partial(call_with_index, arguments["fn"], chosen.rank % count)
    return start(**{**arguments, "fn": function, "nprocs": 1})


def call_with_index(
    function: Callable[..., Any], index: int, _zero: int, *arguments: Any
) -> Any:
    return function(index, *arguments)


def spare_port_check(module: Any) -> None:
    """`accelerate launch` connects to the rendezvous port, to see whether a real job has it."""
    module.is_port_in_use = lambda port=None: False

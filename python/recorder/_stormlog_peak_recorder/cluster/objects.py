"""The collectives of Python objects, which PyTorch pickles into tensors.

Gathered objects are copies of this rank's. An object that only another rank has is fetched
from a second run of the program, as that rank: see `peers`.
"""

from __future__ import annotations

import pickle
import threading
from typing import Any, Callable

from torch import distributed
from torch.distributed import distributed_c10d as c10d

from ..imports import after_import
from . import peers, place
from .patching import replace


class Expected(threading.local):
    """The object that the collective in progress will unpickle. Large tensors do not keep their bytes."""

    pickled: bytes | None = None


expected = Expected()


def install() -> None:
    handlers = {
        "all_gather_object": gather,
        "gather_object": gather,
        "broadcast_object_list": broadcast,
        "scatter_object_list": scatter,
        "send_object_list": send,
        "recv_object_list": receive,
    }
    for name, handler in handlers.items():
        if hasattr(c10d, name):
            replace(name, for_members(handler), c10d, distributed)
    replace("_tensor_to_object", unpickle, c10d)
    after_import("torch.distributed.pipelining.stage", derive_gradient_shapes)


def for_members(handler: Callable[..., Any]) -> Callable[..., Any]:
    def handle(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        if c10d._rank_not_in_group(arguments["group"]):
            return function(**arguments)
        return handler(function, arguments)

    return handle


def unpickle(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    if expected.pickled is None:
        return function(**arguments)
    return pickle.loads(expected.pickled)


def expecting(own: Any, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    expected.pickled = pickle.dumps(own)
    try:
        return function(**arguments)
    finally:
        expected.pickled = None


def members(arguments: dict[str, Any]) -> list[int]:
    return c10d.get_process_group_ranks(arguments["group"] or c10d._get_default_group())


def named_rank(arguments: dict[str, Any], role: str) -> int | None:
    """The global rank that a call names as its "src" or "dst", in either of PyTorch's ways."""
    in_group = arguments.get(f"group_{role}")
    return arguments[role] if in_group is None else members(arguments)[in_group]


def next_message(kind: str, arguments: dict[str, Any]) -> str:
    return peers.next_message(kind, members(arguments))


def gather(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    return expecting(arguments["obj"], function, arguments)


def broadcast(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    source = named_rank(arguments, "src") or 0
    message = next_message(f"broadcast-from-{source}", arguments)
    objects = arguments["object_list"]
    if source == c10d.get_rank():
        peers.offer(message, objects)
        return function(**arguments)
    # Otherwise this rank has made the objects too, and its own will do.
    if any(map(is_placeholder, objects)):
        objects[:] = peers.fetch(source, message)
    return None


def is_placeholder(value: Any) -> bool:
    if type(value) in (list, tuple):
        return not value or any(map(is_placeholder, value))
    return value is None or (type(value) in (bool, int, float, str, dict) and not value)


def scatter(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    source = named_rank(arguments, "src") or 0
    message = next_message(f"scatter-from-{source}", arguments)
    own_index = c10d.get_rank(arguments["group"])
    if source != c10d.get_rank():
        objects = peers.fetch(source, message)
        arguments["scatter_object_output_list"][0] = objects[own_index]
        return None
    objects = arguments["scatter_object_input_list"]
    if not objects:
        return function(**arguments)  # It says what is wrong.
    peers.offer(message, objects)
    return expecting(objects[own_index], function, arguments)


def send(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    kind = f"{c10d.get_rank()}-to-{named_rank(arguments, 'dst')}"
    peers.offer(next_message(kind, arguments), arguments["object_list"])
    return function(**arguments)


def receive(_function: Callable[..., Any], arguments: dict[str, Any]) -> int:
    source = named_rank(arguments, "src")
    if source is None:
        place.refuse(
            "The program waits for an object from any rank, but a prediction runs one rank "
            "alone. Give recv_object_list a src, or predict another rank with --rank."
        )
    message = next_message(f"{source}-to-{c10d.get_rank()}", arguments)
    arguments["object_list"][:] = peers.fetch(source, message)
    return source


def derive_gradient_shapes(module: Any) -> None:
    """Newer pipelines also ask the next stage for the gradients' shapes. They are the outputs' own."""
    if not hasattr(module.PipelineStage, "_recv_meta"):
        return

    def receive_shapes(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        stage = arguments["self"]
        if arguments["src_stage"] < stage.stage_index:
            return function(**arguments)
        shapes = module._derive_grad_metas(stage._stage_meta.outputs)
        return module._StageBackwardMeta(backward_metas=shapes)

    replace("_recv_meta", receive_shapes, module.PipelineStage)

"""Gives the results of collectives the values that they would have if every rank were this one.

On rank 1 of 4, which holds `[a, b, c, d]`:

    all_reduce, sum       [4a, 4b, 4c, 4d]
    all_gather            four copies
    reduce_scatter, sum   [4b]
    all_to_all            [b, b, b, b]
    broadcast, recv       the tensor stays as it is, except for a header: see `header_message`

Every collective, whether Python or C++ calls it, is an operator in `torch.ops.c10d`. A kernel at
the BackendSelect key runs ahead of the backend's. It only copies and multiplies in place, so the
allocations are those of the backend.
"""

from __future__ import annotations

import functools
import threading
import traceback
from typing import Any, Callable

import torch
from torch._C import DispatchKey
from torch._C import _distributed_c10d as native

from . import peers

# Room for the shapes of several tensors. Token ids are more, and their values decide no shape.
MOST_HEADER_ELEMENTS = 32
BELOW = torch._C._dispatch_keyset_full_after(DispatchKey.BackendSelect)


class Call:
    """One call of a collective. Its outputs come first, and then any separate inputs."""

    def __init__(self, names: list[str], values: tuple[Any, ...]) -> None:
        self.named = dict(zip(names, values))
        self.group = native.ProcessGroup.unbox(self.named["process_group"])
        self.size = self.group.size()
        self.rank = self.group.rank()
        self.outputs = flatten(values[0])
        self.inputs = flatten(values[1])

    def members(self) -> list[int]:
        return torch.distributed.get_process_group_ranks(self.group)


def flatten(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [tensor for each in value for tensor in flatten(each)]
    return [value] if isinstance(value, torch.Tensor) else []


def fill(output: Any, source: Any) -> None:
    """Fill `output` with whole copies of `source`, if they fit it."""
    count = source.numel()
    if count == 0 or output.numel() % count:
        return
    if output.dtype != source.dtype or output.device != source.device:
        return
    # Through `data`, since a collective does not count as a change for autograd.
    if output.shape == source.shape:
        output.data.copy_(source.data)
    elif output.is_contiguous() and source.is_contiguous():
        rows, row = output.data.view(-1, count), source.data.view(count)
        # FSDP gathers into the tensor that holds its own shard, and a copy may not overlap its source.
        own = (source.data_ptr() - output.data_ptr()) // (count * source.element_size())
        if 0 <= own < len(rows):
            rows[:own].copy_(row)
            rows[own + 1 :].copy_(row)
        else:
            rows.copy_(row)


def own_part(tensor: Any, call: Call) -> Any:
    if not tensor.is_contiguous():
        return tensor
    return tensor.data.view(-1).tensor_split(call.size)[call.rank]


class Reduction(threading.local):
    """The kind of the reduction in progress, which an operator's kernel cannot read from its arguments."""

    kind = ""


reduction = Reduction()


def reduce(call: Call) -> None:
    """An average, a minimum and a maximum of equal values are that value."""
    for tensor in call.outputs:
        if tensor.dtype == torch.bool or tensor.layout != torch.strided:
            continue
        if reduction.kind == "sum":
            tensor.data.mul_(call.size)
        elif reduction.kind == "product":
            tensor.data.pow_(call.size)


def reduce_at_root(call: Call) -> None:
    if call.named["root_rank"] == call.rank:
        reduce(call)


def gather(call: Call) -> None:
    """Each rank has an output for each input. A rank that gathers nothing has no outputs."""
    for index, output in enumerate(call.outputs):
        fill(output, call.inputs[index % len(call.inputs)])


def scatter(call: Call) -> None:
    """Only the root has inputs."""
    if len(call.inputs) == call.size:
        fill(call.outputs[0], call.inputs[call.rank])


def reduce_scatter_list(call: Call) -> None:
    scatter(call)
    reduce(call)


def reduce_scatter_flat(call: Call) -> None:
    for output, source in zip(call.outputs, call.inputs):
        fill(output, own_part(source, call))
    reduce(call)


def all_to_all_list(call: Call) -> None:
    for output in call.outputs:
        fill(output, call.inputs[call.rank])


def all_to_all_flat(call: Call) -> None:
    source = call.inputs[0]
    splits = call.named["input_split_sizes"]
    part = source.data.split(splits)[call.rank] if splits else own_part(source, call)
    fill(call.outputs[0], part)


def is_in_pipeline_schedule() -> bool:
    """It sends shapes as objects, and a few integers only to open its connections."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None)
    )
    return any(name.startswith("torch.distributed.pipelining") for name in modules)


def header_message(call: Call, sender: int, receiver: int) -> str | None:
    """A few integers from an earlier rank are likely to give the shape of what it sends next."""
    tensor = call.outputs[0]
    if tensor.dtype not in (torch.int32, torch.int64) or sender >= receiver:
        return None
    if tensor.numel() > MOST_HEADER_ELEMENTS or is_in_pipeline_schedule():
        return None
    return peers.next_message(f"header-{sender}-to-{receiver}", call.members())


def send(call: Call) -> None:
    message = header_message(call, call.rank, call.named["dst"])
    if message is not None and peers.is_peer():
        peers.offer(message, call.outputs[0].cpu().flatten().tolist())


def receive(call: Call) -> None:
    sender = call.named["src"]
    message = header_message(call, sender, call.rank)
    if message is not None:
        header = call.outputs[0].data
        numbers = peers.fetch(call.members()[sender], message)
        sent = torch.tensor(numbers, dtype=header.dtype, device="cpu")
        header.copy_(sent.view(header.shape))


def keep(_call: Call) -> None:
    pass


RULES: dict[str, Callable[[Call], None]] = {
    "allreduce_": reduce,
    "allreduce_coalesced_": reduce,
    "reduce_": reduce_at_root,
    "allgather_": gather,
    "_allgather_base_": gather,
    "allgather_coalesced_": gather,
    "allgather_into_tensor_coalesced_": gather,
    "gather_": gather,
    "gather_into_tensor_": gather,
    "scatter_": scatter,
    "reduce_scatter_": reduce_scatter_list,
    "_reduce_scatter_base_": reduce_scatter_flat,
    "reduce_scatter_tensor_coalesced_": reduce_scatter_flat,
    "alltoall_": all_to_all_list,
    "alltoall_base_": all_to_all_flat,
    "broadcast_": keep,
    "send": send,
    "recv_": receive,
    "recv_any_source_": keep,
    "barrier": keep,
    "monitored_barrier_": keep,
}

# Kernels stay registered only while their library lives.
libraries: list[Any] = []


def install() -> None:
    register("c10d", list(RULES), run_collective)
    functional = "_c10d_functional"
    names = torch._C._dispatch_get_all_op_names()
    prefixes = (f"{functional}::all_reduce", f"{functional}::reduce")
    reducing = [name.split("::")[1] for name in names if name.startswith(prefixes)]
    register(functional, reducing, run_functional_reduction)
    for name in dir(native.ProcessGroup):
        if name.lstrip("_").startswith(("allreduce", "reduce")) and name[-1] != "_":
            note_reductions_of(name)


def register(namespace: str, names: list[str], kernel: Callable[..., Any]) -> None:
    library = torch.library.Library(namespace, "IMPL")
    libraries.append(library)
    for name in names:
        packet = getattr(getattr(torch.ops, namespace), name, None)
        if packet is None:  # It is newer than this PyTorch.
            continue
        parameters = [each.name for each in packet.default._schema.arguments]
        bound = functools.partial(kernel, name, packet.default, parameters)
        library.impl(
            name, torch._disable_dynamo(bound), "BackendSelect", with_keyset=True
        )


def run_collective(
    name: str, operator: Any, parameters: list[str], keys: Any, *values: Any
) -> Any:
    call = Call(parameters, values)
    tensors = call.outputs + call.inputs
    if not tensors or tensors[0].is_meta:
        return operator.redispatch(keys & BELOW, *values)
    backend = call.group._get_backend(tensors[0].device)
    if isinstance(backend, native.FakeProcessGroup):
        result = finished(operator, values[0], call)
    else:
        result = operator.redispatch(keys & BELOW, *values)
    RULES[name](call)
    return result


def finished(operator: Any, outputs: Any, call: Call) -> Any:
    """What an operator returns. The fake backend's own work lacks the tensors, which DDP reads."""
    returns = len(operator._schema.returns)
    if returns == 0:
        return None
    future: Any = torch.futures.Future()
    future.set_result(call.outputs)
    work = native._create_work_from_future(future).boxed()
    return work if returns == 1 else (outputs, work)


def reducing(
    kind: Any, function: Callable[..., Any], *values: Any, **named: Any
) -> Any:
    """Call a function that makes a reduction, whose kind is a word or a `ReduceOp`."""
    kind = getattr(kind, "op", kind)
    reduction.kind = str(getattr(kind, "name", kind)).lower()
    try:
        return function(*values, **named)
    finally:
        reduction.kind = ""


def run_functional_reduction(
    _name: str,
    operator: Any,
    parameters: list[str],
    keys: Any,
    *values: Any,
    **named: Any,
) -> Any:
    kind = values[parameters.index("reduce_op")]
    return reducing(kind, operator.redispatch, keys & BELOW, *values, **named)


def note_reductions_of(name: str) -> None:
    method = getattr(native.ProcessGroup, name)
    kinds = (native.ReduceOp, native.ReduceOp.RedOpType)

    def noting(group: Any, *values: Any, **named: Any) -> Any:
        kind = "sum"
        for value in (*values, *named.values()):
            if isinstance(value, kinds) or hasattr(value, "reduceOp"):
                kind = getattr(value, "reduceOp", value)
        return reducing(kind, method, group, *values, **named)

    setattr(native.ProcessGroup, name, noting)

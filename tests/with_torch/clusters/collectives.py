"""Checks what each collective gives rank 2 of 4, and what it allocates."""

import torch
import torch.distributed as dist
from common import own_device, tell
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh


def check_values(device, group):
    def tensor(*values):
        return torch.tensor(values, device=device)

    x = tensor(1, 2)
    dist.all_reduce(x, group=group)
    assert x.tolist() == [4, 8], x
    dist.all_reduce(x, dist.ReduceOp.MAX, group, async_op=True).wait()
    dist.broadcast(x, 0, group)
    assert x.tolist() == [4, 8], x
    assert functional.all_reduce(x, "sum", group).tolist() == [16, 32]
    assert functional.all_reduce(x, "min", group).tolist() == [4, 8]

    parts = [tensor(0, 0) for _ in range(4)]
    dist.all_gather(parts, x, group)
    assert [part.tolist() for part in parts] == [[4, 8]] * 4
    flat = tensor(1, 2, 3, 4)
    dist.all_gather_into_tensor(flat, flat[2:3], group)
    assert flat.tolist() == [3] * 4
    dist.all_to_all_single(flat, tensor(5, 6, 7, 8), group=group)
    assert flat.tolist() == [7] * 4
    own = tensor(0)
    dist.reduce_scatter_tensor(own, tensor(5, 6, 7, 8), group=group)
    assert own.item() == 28

    # The second is too large for its bytes to be followed on the device.
    for sent in ({"loss": 1.5}, "x" * (5 << 20)):
        gathered = [None] * 4
        dist.all_gather_object(gathered, sent, group)
        assert gathered == [sent] * 4
    dist.barrier(group)


def extra_bytes(collective, *arguments):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    collective(*arguments)
    return torch.cuda.max_memory_allocated() - before


device = own_device()
for options in (
    {"backend": "nccl", "device_id": device},
    {"backend": "cpu:gloo,cuda:nccl", "device_id": device},
    {"backend": "nccl", "init_method": "file:///nonexistent/rendezvous"},
    {"init_method": "tcp://127.0.0.1:29500", "rank": 2, "world_size": 4},
    {"store": dist.TCPStore("127.0.0.1", 29500, 4, True), "rank": 2, "world_size": 4},
):
    dist.init_process_group(**options)
    check_values(device, dist.group.WORLD)
    grid = init_device_mesh("cuda", (2, 2))
    half = torch.ones(1, device=device)
    dist.all_gather_into_tensor(half.repeat(2), half, grid.get_group(0))
    dist.destroy_process_group()

dist.init_process_group("nccl", device_id=device)
on_host = dist.new_group(backend="gloo")
check_values("cpu", on_host)
dist.monitored_barrier(on_host)
assert dist.get_backend(on_host) == "gloo"
pair, _all_pairs = dist.new_subgroups(2)
count = torch.ones(1, device=device)
dist.all_reduce(count, group=pair)

mebibytes = [torch.empty(1 << 18, device=device) for _ in range(5)]
tell(
    backend=dist.get_backend(),
    devices=[torch.cuda.current_device(), torch.cuda.device_count()],
    pair=count.item(),
    all_reduce=extra_bytes(dist.all_reduce, mebibytes[0]),
    all_gather=extra_bytes(dist.all_gather, mebibytes[1:], mebibytes[0]),
    reduce_scatter=extra_bytes(dist.reduce_scatter, mebibytes[0], mebibytes[1:]),
)

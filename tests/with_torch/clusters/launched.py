"""Joins a job and tells its place in it. With `spawn N`, it starts the ranks itself."""

import os
import sys

import torch
import torch.distributed as dist
from common import tell

VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


def work(local_rank, **options):
    torch.cuda.set_device(local_rank)
    dist.init_process_group("nccl", **options)
    count = torch.ones(1, device="cuda")
    dist.all_reduce(count)
    tell(
        place=[dist.get_rank(), count.item(), count.device.index],
        devices=torch.cuda.device_count(),
        variables=[os.environ.get(name) for name in VARIABLES],
        arguments=sys.argv[1:],
    )
    dist.destroy_process_group()


def spawned(rank, size):
    work(rank, init_method="tcp://localhost:12355", rank=rank, world_size=size)


if __name__ == "__main__":
    if sys.argv[1:2] == ["spawn"]:
        size = int(sys.argv[2])
        torch.multiprocessing.spawn(spawned, (size,), size)
    else:
        work(int(os.environ.get("LOCAL_RANK", "0")))

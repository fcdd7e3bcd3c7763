"""Trains one model in each of PyTorch's ways, and tells what each holds after a step."""

import sys
import tempfile

import torch
import torch.distributed as dist
from common import WIDTH, blocks, held_bytes, own_device, tell
from torch import nn
from torch.distributed import checkpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Shard, parallel
from torch.nn.parallel import DistributedDataParallel


def ddp():
    return DistributedDataParallel(blocks())


def ddp_with_unused_parameters_and_batch_norm():
    model = blocks().insert(0, nn.SyncBatchNorm(8).cuda())
    model[1].unused = nn.Parameter(torch.ones(4, device="cuda"))
    return DistributedDataParallel(model, find_unused_parameters=True)


def ddp_on_gloo():
    return DistributedDataParallel(
        blocks(), process_group=dist.new_group(backend="gloo")
    )


def zero_redundancy():
    return ddp()


def fsdp():
    policy = torch.distributed.fsdp.wrap.ModuleWrapPolicy({nn.Linear})
    return FullyShardedDataParallel(
        blocks(), auto_wrap_policy=policy, sync_module_states=True
    )


def shard(model, mesh):
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return model


def fsdp2():
    return shard(blocks(), world)


def hsdp():
    return shard(blocks(), grid)


def split_layers(mesh, plan):
    model = blocks()
    for block in model:
        parallel.parallelize_module(block, mesh, plan)
    return model


def tensor_parallel(mesh=None):
    plan = {"up": parallel.ColwiseParallel(), "down": parallel.RowwiseParallel()}
    return split_layers(mesh or world, plan)


def sequence_parallel():
    plan = {
        "norm": parallel.SequenceParallel(),
        "up": parallel.ColwiseParallel(input_layouts=Shard(1)),
        "down": parallel.RowwiseParallel(output_layouts=Shard(1)),
    }
    return split_layers(world, plan)


def fsdp2_with_tensor_parallel():
    return shard(tensor_parallel(grid["inner"]), grid["outer"])


def train(strategy):
    before = held_bytes()
    model = strategy()
    if strategy is zero_redundancy:
        optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW)
    else:
        optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
    data = torch.utils.data.TensorDataset(torch.ones(6 * size, 8, WIDTH))
    sampler = torch.utils.data.DistributedSampler(data)
    for (batch,) in torch.utils.data.DataLoader(data, 2, sampler=sampler):
        optimizer.zero_grad()
        loss = model(batch.cuda()).mean()
        loss.backward()
        if strategy is fsdp:
            model.clip_grad_norm_(1.0)
        elif strategy in (ddp, fsdp2, hsdp, sequence_parallel):
            assert torch.isfinite(nn.utils.clip_grad_norm_(model.parameters(), 1.0))
        optimizer.step()
        assert torch.isfinite(loss)
    if strategy is fsdp2:
        with tempfile.TemporaryDirectory() as folder:
            checkpoint.save(model.state_dict(), checkpoint_id=folder)
            checkpoint.load(model.state_dict(), checkpoint_id=folder)
    return held_bytes() - before


own_device()
# This alone makes the default group.
world = init_device_mesh("cuda", (int(sys.argv[1]),))
size = dist.get_world_size()
grid = init_device_mesh("cuda", (size // 4, 4), mesh_dim_names=("outer", "inner"))
strategies = [
    *(ddp, ddp_with_unused_parameters_and_batch_norm, ddp_on_gloo, zero_redundancy),
    *(fsdp, fsdp2, hsdp),
    *(tensor_parallel, sequence_parallel, fsdp2_with_tensor_parallel),
]
tell(held={strategy.__name__: train(strategy) for strategy in strategies})

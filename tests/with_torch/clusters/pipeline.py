"""A pipeline of three stages, each of which learns its input's shape from the one before."""

import torch
import torch.distributed as dist
from common import WIDTH, blocks, own_device, tell
from torch.distributed.pipelining import PipelineStage, Schedule1F1B

device = own_device()
dist.init_process_group("nccl")
rank, last = dist.get_rank(), dist.get_world_size() - 1

# Only the first rank knows this.
settings = [{"tokens": 96} if rank == 0 else None]
dist.broadcast_object_list(settings)
tokens = settings[0]["tokens"]

# By hand, with a header that gives the shape.
shape = torch.tensor([7, 5], device=device)
if rank > 0:
    dist.recv(shape.zero_(), rank - 1)
by_hand = torch.empty(shape.tolist(), device=device)
if rank > 0:
    dist.recv(by_hand, rank - 1)
if rank < last:
    by_hand = by_hand.repeat(2, 1)
    dist.send(torch.tensor(by_hand.shape, device=device), rank + 1)
    dist.send(by_hand, rank + 1)

model = blocks(rank + 1)
input_shapes = set()
model.register_forward_pre_hook(lambda _, given: input_shapes.add(given[0].shape))
optimizer = torch.optim.AdamW(model.parameters())
stage = PipelineStage(model, rank, last + 1, device)
schedule = Schedule1F1B(stage, 4, loss_fn=torch.nn.functional.mse_loss)
for _ in range(2):
    batch = torch.ones(8, tokens, WIDTH, device=device)
    if rank == 0:
        schedule.step(batch)
    elif rank == last:
        schedule.step(target=batch)
    else:
        schedule.step()
    optimizer.step()
    optimizer.zero_grad()
tell(by_hand=by_hand.shape, inputs=list(input_shapes), updated=len(optimizer.state))

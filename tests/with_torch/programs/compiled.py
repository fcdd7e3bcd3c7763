"""Trains a small model as it is, with torch.compile, and with CUDA graphs."""

import torch
from facts import tell
from torch import nn


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(1024, 1024, bias=False)

    def forward(self, inputs):
        return self.linear(inputs).sin().cos().tanh().sigmoid()


def train(model):
    torch.cuda.reset_peak_memory_stats()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    inputs = torch.randn(16384, 1024, device="cuda")
    for _ in range(3):
        optimizer.zero_grad()
        before = torch.cuda.memory_allocated()
        outputs = model(inputs)
        kept = torch.cuda.memory_allocated() - before
        outputs.backward(inputs)
        optimizer.step()
        del outputs
    pools = {tuple(part["segment_pool_id"]) for part in torch.cuda.memory_snapshot()}
    return {"kept": kept, "pools": len(pools)}


tell(
    eager=train(Gated().cuda()),
    compiled=train(torch.compile(Gated().cuda())),
    graphed=train(torch.compile(Gated().cuda(), mode="reduce-overhead")),
)

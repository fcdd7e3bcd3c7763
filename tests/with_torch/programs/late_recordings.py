"""Records jobs from their middle on, and writes each snapshot with the truth about it.

    late_recordings.py FOLDER [JOB...]

For each job and kind of stack it writes NAME.pickle, and NAME.json with the bytes of its
parameters (buffers included) and of its optimizer's state at the end.
"""

import gc
import json
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

WIDTH = 512
VOCABULARY = 5000
RECORDED_STEPS = 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.up = nn.Linear(WIDTH, 4 * WIDTH)
        self.down = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden):
        heads = self.mix(self.norm(hidden)).unflatten(-1, (24, -1)).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(*heads.chunk(3, dim=1))
        hidden = hidden + self.out(mixed.transpose(1, 2).flatten(2))
        return hidden + self.down(functional.gelu(self.up(hidden)))


class Adapted(nn.Module):
    """A frozen layer with a low-rank adapter."""

    def __init__(self, base):
        super().__init__()
        self.base = base
        self.first = nn.Linear(base.in_features, 8, bias=False)
        self.second = nn.Linear(8, base.out_features, bias=False)

    def forward(self, hidden):
        return self.base(hidden) + self.second(self.first(hidden))


def transformer():
    blocks = [Block() for _ in range(6)]
    return nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH), *blocks, nn.Linear(WIDTH, VOCABULARY)
    )


def adapted():
    model = transformer().requires_grad_(False)
    for block in model[1:-1]:
        block.mix = Adapted(block.mix)
    return model


def llama():
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        intermediate_size=1408,
        num_hidden_layers=6,
        num_attention_heads=8,
        num_key_value_heads=2,
    )
    return transformers.LlamaForCausalLM(config)


def resnet():
    import torchvision

    return torchvision.models.resnet50()


def tokens():
    return torch.randint(VOCABULARY, (6, 200)).cuda()


def images():
    return torch.randn(4, 3, 96, 96).cuda()


def dataset():
    return [torch.empty(50_000, 784, device="cuda")]


def cache():
    """One tensor for the keys and one for the values of each layer."""
    return [torch.empty(6, 8, 1000, 64, device="cuda") for _ in range(12)]


def adam(**options):
    return lambda weights: torch.optim.AdamW(weights, **options)


def sgd(**options):
    return lambda weights: torch.optim.SGD(weights, lr=0.1, **options)


@dataclass
class Job:
    model: Callable[[], Any] = transformer
    batch: Callable[[], Any] = tokens
    # None for inference.
    optimizer: Any = torch.optim.AdamW
    steps_before: int = 2
    batches_per_step: int = 1
    autocast: bool = False
    set_to_none: bool = True
    # Whether gradients are dropped just before backward, and not just after the step.
    clears_late: bool = False
    # Makes tensors that are neither weights nor state.
    other: Callable[[], Any] = list


JOBS = {
    "adamw": Job(),
    "adamw_fused": Job(optimizer=adam(fused=True)),
    "adamw_loop": Job(optimizer=adam(foreach=False)),
    "amsgrad": Job(optimizer=adam(amsgrad=True)),
    "sgd": Job(optimizer=sgd()),
    "momentum": Job(optimizer=sgd(momentum=0.9)),
    "before_first_step": Job(steps_before=0),
    "clears_late": Job(clears_late=True),
    "kept_gradients": Job(set_to_none=False),
    "kept_gradients_momentum": Job(set_to_none=False, optimizer=sgd(momentum=0.9)),
    "accumulation": Job(batches_per_step=3),
    "autocast": Job(autocast=True),
    "lora": Job(model=adapted),
    "dataset": Job(other=dataset),
    "inference": Job(optimizer=None),
    "inference_autocast": Job(optimizer=None, autocast=True),
    "inference_dataset": Job(optimizer=None, other=dataset),
    "inference_cache": Job(optimizer=None, other=cache),
    "llama": Job(model=llama),
    "llama_inference": Job(model=llama, optimizer=None),
    "resnet": Job(model=resnet, batch=images, optimizer=sgd(momentum=0.9)),
    "resnet_inference": Job(model=resnet, batch=images, optimizer=None),
}


def score(job, model):
    with torch.autocast("cuda", torch.bfloat16, enabled=job.autocast):
        output = model(job.batch())
        return getattr(output, "logits", output).float().square().mean()


def step(job, model, optimizer):
    if optimizer is None:
        with torch.no_grad():
            score(job, model)
        return
    for _ in range(job.batches_per_step):
        value = score(job, model)
        if job.clears_late:
            optimizer.zero_grad()
        value.backward()
    optimizer.step()
    if not job.clears_late:
        optimizer.zero_grad(set_to_none=job.set_to_none)


def forget_earlier_stacks(snapshot):
    """`run` has recorded from the start. Without it, older blocks would have no frames."""
    made = {
        event["addr"]
        for event in snapshot["device_traces"][0]
        if event["action"] == "alloc"
    }
    for segment in snapshot["segments"]:
        for block in segment["blocks"]:
            if block["address"] not in made:
                block["frames"] = []


def bytes_of(tensors):
    return sum(
        each.nbytes for each in tensors if torch.is_tensor(each) and each.is_cuda
    )


def record(job, stacks, path):
    model = job.model().cuda()
    other = job.other()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = job.optimizer and job.optimizer(trained)
    for _ in range(job.steps_before):
        step(job, model, optimizer)

    torch.cuda.memory._record_memory_history(stacks=stacks)
    for _ in range(RECORDED_STEPS):
        step(job, model, optimizer)
    snapshot = torch.cuda.memory._snapshot()
    torch.cuda.memory._record_memory_history(None)

    forget_earlier_stacks(snapshot)
    path.with_suffix(".pickle").write_bytes(pickle.dumps(snapshot))
    states = optimizer.state.values() if optimizer else []
    truth = {
        "parameter": bytes_of([*model.parameters(), *model.buffers()]),
        "optimizer": bytes_of(each for state in states for each in state.values()),
        "other": bytes_of(other),
    }
    path.with_suffix(".json").write_text(json.dumps(truth))


for name in sys.argv[2:] or JOBS:
    for stacks in ("all", "python"):
        record(JOBS[name], stacks, Path(sys.argv[1], f"{name}-{stacks}"))
        gc.collect()
        torch.cuda.empty_cache()

"""A simulated transformer's training loop, as allocations and frees."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from allocator import Block
from recording import Full, Recording
from shapes import Shape
from stacks import MODULE_CALL, PROJECT, TORCH, Frame, Frames, Site

WIDTH = 1024
FLOAT = 4
MODEL = PROJECT + "model.py"
TRAIN = PROJECT + "train.py"
ADAM = TORCH + "optim/adam.py"


class Operation(NamedTuple):
    parent: str
    module: str
    """The torch module that runs it, or nothing for a call in the parent itself."""
    operator: str
    node: str
    per_token: int
    """Elements of the result."""
    weights: tuple[int, ...] = ()
    scratch_per_token: int = 0


def _linear(parent: str, inputs: int, outputs: int) -> Operation:
    weights = (inputs * outputs, outputs)
    return Operation(parent, "Linear", "addmm", "AddmmBackward0", outputs, weights)


def _norm(parent: str) -> Operation:
    operator, node = "native_layer_norm", "NativeLayerNormBackward0"
    return Operation(parent, "LayerNorm", operator, node, WIDTH, (WIDTH, WIDTH), 2)


LAYER = (
    _norm("Attention"),
    _linear("Attention", WIDTH, 3 * WIDTH),
    Operation("Attention", "", "bmm", "BmmBackward0", 2 * WIDTH, (), WIDTH),
    Operation("Attention", "", "_softmax", "SoftmaxBackward0", 2 * WIDTH, (), 16),
    Operation("Attention", "", "bmm", "BmmBackward0", WIDTH, (), WIDTH),
    _linear("Attention", WIDTH, WIDTH),
    Operation("Attention", "", "add_Tensor", "AddBackward0", WIDTH),
    _norm("FeedForward"),
    _linear("FeedForward", WIDTH, 4 * WIDTH),
    Operation("FeedForward", "", "gelu", "GeluBackward0", 4 * WIDTH),
    _linear("FeedForward", 4 * WIDTH, WIDTH),
    Operation("FeedForward", "", "mul_Tensor", "MulBackward0", WIDTH, (), 1),
)
TORCH_FILES = {"Linear": "linear.py", "LayerNorm": "normalization.py"}


def _main(line: int, *inner: Frame) -> Frames:
    return (Frame("<module>", TRAIN, 140), Frame("main", TRAIN, line), *inner)


def _step(line: int, *inner: Frame) -> Frames:
    return _main(112, Frame("train_step", TRAIN, line), *inner)


def _optimizer(*inner: Frame) -> Frames:
    wrapper = Frame("wrapper", TORCH + "optim/optimizer.py", 485)
    use_grad = Frame("_use_grad", TORCH + "optim/optimizer.py", 79)
    return _step(66, wrapper, use_grad, *inner)


BACKWARD = _step(
    64,
    Frame("backward", TORCH + "_tensor.py", 648),
    Frame("backward", TORCH + "autograd/__init__.py", 353),
)
BATCH = Site(_main(111, Frame("next_batch", PROJECT + "data.py", 37)), "_to_copy")
LOSS = Site(
    _step(62, Frame("cross_entropy", TORCH + "nn/functional.py", 3494)),
    "nll_loss_forward",
)
STATE = Site(
    _optimizer(Frame("step", ADAM, 236), Frame("_init_group", ADAM, 176)), "zeros_like"
)
UPDATE = Site(
    _optimizer(
        Frame("step", ADAM, 246),
        Frame("adam", ADAM, 933),
        Frame("_single_tensor_adam", ADAM, 525),
    ),
    "sqrt",
)
ZERO_GRAD = Site(_step(67, Frame("zero_grad", TORCH + "optim/optimizer.py", 967)))
STEP_END = Site(_main(112))
EMPTY_CACHE = Site(_main(115, Frame("empty_cache", TORCH + "cuda/memory.py", 222)))


@dataclass
class Unit:
    """An operation in one layer, with its places in the program."""

    operation: Operation
    init: Site
    forward: Site
    backward: Site
    gradients: list[Block] = field(default_factory=list)


def _unit(layer: int, position: int, instances: Counter[str]) -> Unit:
    op = LAYER[position]
    parent = 0 if op.parent == "Attention" else 1
    # Eight call sites for layers give a few hundred stacks, as real files have.
    lines = (170 + layer % 8, 130 + parent, 40 + 40 * parent + position)
    calls = [(MODEL, line) for line in lines]
    modules = ["Transformer_0", f"Layer_{layer}", f"{op.parent}_{layer}"]
    if op.module:
        calls.append((TORCH + "nn/modules/" + TORCH_FILES[op.module], 125))
        modules.append(f"{op.module}_{instances[op.module]}")
        instances[op.module] += 1
    init = [Frame("__init__", file, line - 20) for file, line in calls]
    forward = [f for call in calls for f in (*MODULE_CALL, Frame("forward", *call))]
    return Unit(
        op,
        Site(_main(101, *init), "empty_memory_format"),
        Site(_step(61, *forward), op.operator, op.node, modules=tuple(modules)),
        Site(BACKWARD, op.operator, op.node, backward=True),
    )


class Trainer:
    def __init__(self, recording: Recording) -> None:
        self._rec = recording
        instances: Counter[str] = Counter()
        self._units = [
            _unit(layer, position, instances)
            for layer in range(recording.shape.layers)
            for position in range(len(LAYER))
        ]
        self._weights = [
            recording.allocate(unit.init, elements * FLOAT)
            for unit in self._units
            for elements in unit.operation.weights
        ]
        self._has_state = False

    def step(self) -> None:
        rec = self._rec
        # Batches are padded to their longest sequence, so sizes vary between steps.
        tokens = 4 * rec.random.randint(480, 512)
        batch = rec.allocate(BATCH, tokens * 8)
        with rec.annotate("forward"):
            saved = [self._forward(unit, tokens) for unit in self._units]
            rec.allocate(LOSS, FLOAT)  # Never freed, so that `leaks` has a finding.
        with rec.annotate("backward"):
            self._backward(saved)
        with rec.annotate("Optimizer.step#AdamW.step"):
            self._update()
        with rec.annotate("Optimizer.zero_grad#AdamW.zero_grad"):
            for unit in self._units:
                while unit.gradients:
                    rec.free(ZERO_GRAD, unit.gradients.pop())
        rec.free(STEP_END, batch)
        if rec.shape.empties_cache:
            rec.empty_cache(EMPTY_CACHE)

    def hoard(self, count: int) -> None:
        """Keeps `count` small results of the model at once, then drops them."""
        rec, units = self._rec, self._units
        with rec.annotate("collect"):
            kept = [
                rec.allocate(
                    units[n % len(units)].forward, rec.random.randint(4, 65536)
                )
                for n in range(count)
            ]
        for block in kept:
            rec.free(STEP_END, block)

    def _forward(self, unit: Unit, tokens: int) -> Block:
        rec, op, site = self._rec, unit.operation, unit.forward
        if not op.scratch_per_token:
            return rec.allocate(site, tokens * op.per_token * FLOAT)
        scratch = rec.allocate(site, tokens * op.scratch_per_token * FLOAT)
        result = rec.allocate(site, tokens * op.per_token * FLOAT)
        rec.free(site, scratch)
        return result

    def _backward(self, saved: list[Block]) -> None:
        rec = self._rec
        incoming: Block | None = None
        for unit in reversed(self._units):
            site, activation = unit.backward, saved.pop()
            outgoing = rec.allocate(site, activation.requested)
            for elements in unit.operation.weights:
                unit.gradients.append(rec.allocate(site, elements * FLOAT))
            rec.free(site, activation)
            if incoming:
                rec.free(site, incoming)
            incoming = outgoing
        if incoming:
            rec.free(self._units[0].backward, incoming)

    def _update(self) -> None:
        rec = self._rec
        if not self._has_state:
            for weight in self._weights * 2:
                rec.allocate(STATE, weight.requested)
            self._has_state = True
        for weight in self._weights:
            rec.free(UPDATE, rec.allocate(UPDATE, weight.requested))


def simulate(shape: Shape, events: int, seed: int = 0) -> Recording:
    """Trains until there are `events` events, or the few more that end a call."""
    recording = Recording(shape, events, seed)
    with suppress(Full):
        trainer = Trainer(recording)
        while len(recording) < events // 10:
            trainer.step()
        if shape.live_share:
            trainer.hoard(int(events * shape.live_share))
        while True:
            trainer.step()
    return recording

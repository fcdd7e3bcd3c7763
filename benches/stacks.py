"""Simulated call stacks: what PyTorch would capture at a place in the program."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from shapes import Shape

PROJECT = "/srv/simulated/"
TORCH = PROJECT + ".venv/lib/python3.11/site-packages/torch/"


class Frame(NamedTuple):
    name: str
    filename: str = "??"
    line: int = 0


Frames = tuple[Frame, ...]


@dataclass(frozen=True, eq=False)
class Site:
    """A place in the program. Compared by identity, which keeps look-ups cheap."""

    path: Frames
    """The main thread's Python frames, outermost first."""
    operator: str = "empty"
    node: str = ""
    """The autograd node that the operator records or, in backward, runs under."""
    backward: bool = False
    modules: tuple[str, ...] = ()
    """The module instance that each `MODULE_CALL` in the path enters."""


MODULE_CALL = (
    Frame("_wrapped_call_impl", TORCH + "nn/modules/module.py", 1751),
    Frame("_call_impl", TORCH + "nn/modules/module.py", 1762),
)

_TENSORS = "(at::Tensor const&, at::Tensor const&)"
_KEYED = "(c10::DispatchKeySet, at::Tensor const&, at::Tensor const&)"
_CACHE = "c10::cuda::CUDACachingAllocator::Native::"


def _native(*names: str) -> Frames:
    return tuple(Frame(name) for name in names)


_CAPTURE = _native(
    "torch::unwind::unwind()",
    "torch::CapturedTraceback::gather(bool, bool, bool)",
    "torch::cuda::(anonymous namespace)::gather_with_cpp()",
)
_ALLOCATE = _native(
    _CACHE + "DeviceCachingAllocator::malloc(signed char, unsigned long, CUstream_st*)",
    _CACHE + "NativeCachingAllocator::allocate(unsigned long)",
    "at::detail::empty_generic(c10::ArrayRef<long>, c10::Allocator*, c10::ScalarType)",
    "at::detail::empty_cuda(c10::ArrayRef<long>, c10::TensorOptions const&)",
)
_FREE = _native(
    _CACHE + "DeviceCachingAllocator::free(Block*)",
    _CACHE + "local_raw_delete(void*)",
    "c10::StorageImpl::~StorageImpl()",
    "c10::TensorImpl::~TensorImpl()",
)
_ENGINE = _native(
    "torch::autograd::Node::operator()(std::vector<at::Tensor>&&)",
    "torch::autograd::Engine::evaluate_function(std::shared_ptr<GraphTask>&, Node*)",
    "torch::autograd::Engine::thread_main(std::shared_ptr<GraphTask> const&)",
    "torch::autograd::Engine::thread_init(int, std::shared_ptr<ReadyQueue> const&)",
    "execute_native_thread_routine",
    "start_thread",
    "clone",
)
_EVALUATOR = _native("_PyEval_EvalFrameDefault", "_PyObject_MakeTpCall")
_INTERPRETER = _native("PyEval_EvalCode", "Py_RunMain", "__libc_start_main", "_start")
_ROUTE_FANOUT, _ROUTE_LEVELS = 40, 4


def _dispatch(operator: str, level: int) -> Frames:
    """One trip through the dispatcher, whose template names are very long."""
    functor = (
        "c10::impl::detail::WrapFunctionIntoFunctor_<c10::CompileTimeFunctionPointer<"
        f"at::Tensor {_KEYED}, &at::(anonymous namespace)::{operator}_{level}>, "
        f"at::Tensor, c10::guts::typelist::typelist<{_KEYED[1:-1]}> >"
    )
    unboxed = f"c10::impl::wrap_kernel_functor_unboxed_<{functor}>::call{_KEYED}"
    return (
        Frame(unboxed, f"RegisterCUDA_{level}.cpp"),
        Frame(f"at::_ops::{operator}::redispatch{_KEYED}"),
    )


def _operator(operator: str, trips: int) -> Frames:
    inner = (frame for level in range(trips) for frame in _dispatch(operator, level))
    return (*inner, Frame(f"at::_ops::{operator}::call{_TENSORS}"))


def _backward_stack(site: Site, freeing: bool, depth: int) -> Frames:
    node = f"torch::autograd::generated::{site.node}::apply(std::vector<at::Tensor>&&)"
    inner, outer = _CAPTURE + (_FREE if freeing else _ALLOCATE), (Frame(node), *_ENGINE)
    # Real backward stacks are shorter, but a shape's depth should hold throughout.
    trips = (depth - len(inner) - len(outer)) // 2
    return inner + _operator(site.operator, trips) + outer


def _python_stack(site: Site, depth: int) -> Frames:
    """The site's path, cut or padded with decorators to exactly `depth` frames."""
    outer, inner = site.path[:3], site.path[3:][3 - depth :]
    wrappers = (
        Frame(f"wrapper_{n}", PROJECT + "wrappers.py", 20 + 9 * n)
        for n in range(depth - len(outer) - len(inner))
    )
    return (*outer, *wrappers, *inner)[::-1]


def _mixed_stack(site: Site, freeing: bool, depth: int) -> Frames:
    inner = _CAPTURE + (_FREE if freeing else _ALLOCATE + _operator(site.operator, 1))
    calls = (depth - len(inner) - len(_INTERPRETER)) // (1 + len(_EVALUATOR))
    python = _python_stack(site, max(calls, len(site.path)))
    middle = (frame for call in python for frame in (call, *_EVALUATOR))
    return (*inner, *middle, *_INTERPRETER)


class Stacks:
    """The distinct stacks of a recording, innermost frame first."""

    def __init__(self, shape: Shape, random: Random) -> None:
        self.table: list[Frames] = []
        self._shape = shape
        self._random = random
        self._ids: dict[Frames, int] = {}
        self._seen: dict[tuple[Site, bool], list[int]] = {}
        self._routes = [
            [
                Frame(f"route_{level}_{n}", f"{PROJECT}routes_{level}.py", 10 + 7 * n)
                for n in range(_ROUTE_FANOUT)
            ]
            for level in range(_ROUTE_LEVELS)
        ]

    def capture(self, site: Site, freeing: bool, event: int) -> int:
        """The index in `table` of the stack that this event records."""
        seen = self._seen.get((site, freeing))
        if seen is None:
            seen = self._seen[site, freeing] = [self._add(self._build(site, freeing))]
        period = self._shape.events_per_stack
        if not period or site.backward:
            return seen[0]
        if len(self.table) * period >= event:
            return self._random.choice(seen)
        seen.append(self._add(self._rerouted(self.table[seen[0]])))
        return seen[-1]

    def _build(self, site: Site, freeing: bool) -> Frames:
        depth = self._shape.depth
        if self._shape.native:
            build = _backward_stack if site.backward else _mixed_stack
            return build(site, freeing, depth)
        # The autograd thread runs no Python.
        return () if site.backward else _python_stack(site, depth)

    def _rerouted(self, stack: Frames) -> Frames:
        """The same place, reached through calls that spell out a new number."""
        number = len(self.table)
        route = (
            frames[number // _ROUTE_FANOUT**level % _ROUTE_FANOUT]
            for level, frames in enumerate(self._routes)
        )
        return (*stack[:-2], *route, *stack[-2:])

    def _add(self, stack: Frames) -> int:
        index = self._ids.setdefault(stack, len(self.table))
        if index == len(self.table):
            self.table.append(stack)
        return index

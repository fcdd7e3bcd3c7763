"""Sees each call of a module, each backward pass and each step of an optimizer.

PyTorch's own hooks for all modules would be traced by the compiler, which also warns of them.
"""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import torch

from ..imports import after_import, stop_waiting
from ..settings import report_fault
from . import NAMING_FAILURE, Names
from .graphs import Stretches
from .modules import Instance

next_node_number = torch._C._autograd._get_sequence_nr
set_compiler_hook = torch._C._dynamo.eval_frame.set_eval_frame
# True only in the compiler's eyes. The first is missing before PyTorch 2.3.
is_compiling = (
    getattr(torch.compiler, "is_dynamo_compiling", None) or torch._utils.is_compiling
)


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep the compiler from the function and all that it calls, and its faults from the program."""

    def guarded(*arguments: Any) -> Any:
        compiler_hook = set_compiler_hook(None)
        try:
            return function(*arguments)
        except Exception as error:  # noqa: BLE001
            report_fault(NAMING_FAILURE, error)
        finally:
            set_compiler_hook(compiler_hook)

    return guarded


def hide_our_frame(error: BaseException) -> None:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


class Hooks:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.current: Instance | None = None
        self.stretches = Stretches()
        self.backward_depth = 0
        self.originals: list[tuple[Any, str, Any]] = []

        self.patch(torch.nn.Module, "__call__", self.following_calls)
        # Before PyTorch 2.3, backward passes go unseen.
        if hasattr(torch.autograd, "_engine_run_backward"):
            self.patch(torch.autograd, "_engine_run_backward", self.following_backward)
        optimizers = sys.modules["torch.optim.optimizer"]
        # Gradients may be gone after a step, and state is there only then.
        observe = untraced(lambda optimizer, *_: names.observe_optimizer(optimizer))
        self.handles = [
            optimizers.register_optimizer_step_pre_hook(torch._disable_dynamo(observe)),
            optimizers.register_optimizer_step_post_hook(
                torch._disable_dynamo(observe)
            ),
        ]
        self.codes = [observe.__code__]
        self.codes += [
            getattr(owner, name).__code__ for owner, name, _ in self.originals
        ]
        after_import("torch._dynamo.eval_frame", self.hide_from_compiler)

    def hide_from_compiler(self, compiler: Any) -> None:
        """Each is one piece of code for all modules, which it would compile again and again."""
        for code in self.codes:
            compiler.skip_code(code)

    def patch(self, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
        original = getattr(owner, name)
        self.originals.append((owner, name, original))
        setattr(owner, name, wrap(original))

    def remove(self) -> None:
        stop_waiting(self.hide_from_compiler)
        for owner, name, original in self.originals:
            setattr(owner, name, original)
        for handle in self.handles:
            handle.remove()

    def following_calls(self, call: Callable[..., Any]) -> Callable[..., Any]:
        enter, switch = untraced(self.enter), untraced(self.switch)

        def __call__(module: Any, /, *arguments: Any, **options: Any) -> Any:
            if is_compiling():
                return call(module, *arguments, **options)
            caller = enter(module)
            try:
                return call(module, *arguments, **options)
            except Exception as error:
                hide_our_frame(error)
                raise
            finally:
                switch(caller)

        return __call__

    def enter(self, module: Any) -> Instance | None:
        caller = self.current
        self.switch(self.names.instance_of(module, caller))
        return caller

    def switch(self, instance: Instance | None) -> None:
        self.current = instance
        self.names.positions.enter(instance)
        self.stretches.enter(next_node_number(), instance)

    def following_backward(self, run: Callable[..., Any]) -> Callable[..., Any]:
        before, after = untraced(self.before_backward), untraced(self.after_backward)

        def run_backward(outputs: Any, *arguments: Any, **options: Any) -> Any:
            caller = self.current
            handles = before(outputs) or []
            try:
                return run(outputs, *arguments, **options)
            except Exception as error:
                hide_our_frame(error)
                raise
            finally:
                after(handles, caller)

        return run_backward

    def before_backward(self, outputs: Any) -> list[Any]:
        self.backward_depth += 1
        # Compiled autograd would take our hooks into its graph.
        compiler = sys.modules.get("torch._dynamo.compiled_autograd")
        if getattr(compiler, "compiled_autograd_enabled", False):
            return []
        # An output may also be an edge of the graph.
        roots = [
            each.grad_fn if isinstance(each, torch.Tensor) else each.node
            for each in outputs
        ]
        points = self.stretches.turning_points(
            [root for root in roots if root is not None]
        )
        switch = untraced(lambda instance, _gradients: self.switch(instance))
        return [
            node.register_prehook(functools.partial(switch, each))
            for node, each in points
        ]

    def after_backward(self, handles: list[Any], caller: Instance | None) -> None:
        self.backward_depth -= 1
        for handle in handles:
            handle.remove()
        self.switch(caller)
        # Checkpointing may run a small backward pass for each layer, inside the real one.
        if self.backward_depth == 0:
            self.names.tensors.observe_all([])

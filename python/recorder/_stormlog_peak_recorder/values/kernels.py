"""Puts a kernel of our own in front of each operator's CUDA kernel.

A dispatch mode would be simpler, but while one is on, PyTorch takes other paths through some
operators, with other allocations. The key BackendSelect lies below all such choices, below
autograd and below tensor subclasses, and is free for every operator that takes a tensor.
"""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch._C import DispatchKey, DispatchKeySet

from ..imports import after_import
from ..settings import report_fault
from . import numbers
from .follower import FAILURE, Follower
from .operators import Operator

KEYS_BELOW = torch._C._dispatch_keyset_full_after(DispatchKey.BackendSelect)
# The compiler's own kernels for tensors without data are found through this key.
KEYS_PASSED_ON = KEYS_BELOW | DispatchKeySet(DispatchKey.PythonDispatcher)
CUDA = DispatchKey.CUDA
# Collectives go to the process group, which moves values with ordinary operators.
COLLECTIVES = ("c10d", "_c10d_functional", "symm_mem")
# These change no value. Views share their storage's contents.
UNFOLLOWED = {
    *(
        "as_strided",
        "is_pinned",
        "is_set_to",
        "record_stream",
        "_reshape_alias",
        "resize_",
    ),
    *(
        "set_",
        "unfold",
        "view",
        "view_as_complex",
        "view_as_real",
        "_nested_view_from_buffer",
    ),
}

set_compiler_hook = torch._C._dynamo.eval_frame.set_eval_frame


def followed_operators() -> list[Operator]:
    """All of them, since a kernel may fill its result with zeros before it computes that."""
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    # `copy_` has one kernel for all devices. Factories have their own use for BackendSelect.
    names = {*registered("CUDA"), "aten::copy_"}
    names -= {*registered("BackendSelect"), *numbers.TAKING_DEVICE_NUMBERS}
    operators = [Operator(name) for name in sorted(names)]
    return [
        operator
        for operator in operators
        if operator.namespace not in COLLECTIVES and operator.name not in UNFOLLOWED
    ]


def kernel_for(operator: Operator, follower: Follower) -> Callable[..., Any]:
    def kernel(keys: DispatchKeySet, /, *positional: Any, **named: Any) -> Any:
        """This must stay our only frame during the real call, or stacks would be misread."""
        compiler_hook = set_compiler_hook(None)
        try:
            keys = keys & KEYS_PASSED_ON
            # The program's `__torch_function__` has already seen this call.
            with torch._C.DisableTorchFunction():
                positional = numbers.with_tensors_for_numbers(operator, positional)
                if keys.highestPriorityTypeId() != CUDA:
                    follower.progress.host_operators += 1
                    return operator.redispatch(keys, *positional, **named)
                if operator.full_name in numbers.WRAPPING_ON_DEVICE:
                    return numbers.call_with_tensors(operator, positional, named)
                try:
                    host = follower.before(operator, positional, named)
                except Exception as fault:  # noqa: BLE001
                    report_fault(FAILURE, fault)
                    host = None
                result = operator.redispatch(keys, *positional, **named)
                if host is not None:
                    try:
                        with torch._C._AutoDispatchBelowADInplaceOrView():
                            result = follower.after(host, result)
                    except Exception as fault:  # noqa: BLE001
                        report_fault(FAILURE, fault)
                return result
        except Exception as error:
            follower.set_count(None)
            # The program's traceback should end at its own line, as it would on a GPU.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            set_compiler_hook(compiler_hook)

    return kernel


class Kernels:
    def __init__(self, follower: Follower) -> None:
        self.libraries: dict[str, torch.library.Library] = {}
        for operator in followed_operators():
            namespace, _, name = operator.full_name.partition("::")
            if namespace not in self.libraries:
                self.libraries[namespace] = torch.library.Library(namespace, "IMPL")
            kernel = kernel_for(operator, follower)
            self.libraries[namespace].impl(
                name, kernel, "BackendSelect", with_keyset=True
            )
        # All of the kernels have the same code, which the compiler must run and not trace.
        after_import(
            "torch._dynamo.eval_frame", lambda module: module.skip_code(kernel.__code__)
        )

    def remove(self) -> None:
        while self.libraries:
            self.libraries.popitem()[1]._destroy()

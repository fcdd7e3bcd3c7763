"""Follows values through the calls of CUDA operators, and answers when the program reads one."""

from __future__ import annotations

import ctypes
import linecache
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from .. import sites
from ..progress import Progress
from . import guesses, shapes
from .contents import Store
from .host import HostCall, on_one_thread
from .operators import Call, Operator

# It checks its arguments in ways that guesses fail, such as that a matrix is positive definite.
DISTRIBUTIONS = "torch/distributions/distribution.py"
# Operators that the host cannot run raise these: for lack of a kernel, for their dtype, or for
# a guessed index that is out of range.
HOST_REFUSALS = (RuntimeError, IndexError, ValueError, TypeError)
FAILURE = "A value on the device could not be followed"


def is_health_check(host: HostCall, site: sites.Site) -> bool:
    """Whether a guessed truth value is read by a check that a healthy run passes."""
    if sites.is_directly_in(site, DISTRIBUTIONS):
        return True
    # Compiled code leaves no trace of how it made the value, so only the source can tell.
    is_from_compiled_code = host.has_unknown and bool(site)
    return is_from_compiled_code and "isfinite" in linecache.getline(
        site[0].filename, site[0].line
    )


class Follower:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.store = Store()
        self.guessed_shapes = shapes.GuessedShapes()
        self.last_guess: sites.Site = ()
        self.tell_stand_in = ctypes.CDLL(None).stormlog_peak_set_count
        self.tell_stand_in.argtypes = [ctypes.c_uint64]
        # The length of the result that the running operator will read back, if it is such a one.
        self.count: int | None = None

    def set_count(self, count: int | None) -> None:
        self.count = count
        self.tell_stand_in(count or 0)

    def before(self, operator: Operator, positional: Any, named: Any) -> HostCall:
        call = Call(operator, dict(zip(operator.names, positional), **named))
        host = HostCall(call, self.store)
        self.progress.device_operators += 1
        if operator.name in shapes.COUNTING:
            self.set_count(shapes.length_of_result(host))
        return host

    def after(self, host: HostCall, result: Any) -> Any:
        """Return what the program gets for the real call's `result`."""
        name = host.operator.name
        if name == "_local_scalar_dense":
            return self.read_number(host, result)
        if name == "equal":
            return self.read_equality(host)
        outputs = host.call.outputs(result)
        if name == "copy_" and not outputs[0].is_cuda:
            self.read_tensor(host, outputs[0])
            return result
        if name == "copy_" and not host.inputs[0].is_cuda:
            self.progress.note_copy_to_device(host.inputs[0].numel())
        if name in shapes.COUNTING:
            self.set_count(None)
        self.guessed_shapes.note_call(host, outputs)
        if not all(map(torch._C._has_storage, outputs)):
            return result  # A sparse tensor.
        try:
            self.write(host, outputs)
        except HOST_REFUSALS:
            self.store.drop(outputs)
        if name == "_amp_foreach_non_finite_check_and_unscale_":
            no_overflow = torch.zeros((), device="cpu")
            self.store.put(host.call.arguments["found_inf"], no_overflow, exact=True)
        return result

    def write(self, host: HostCall, outputs: list[Tensor]) -> None:
        # A graph's kernels run when it is replayed, on other values than those of now.
        if (
            host.is_worth_running(outputs)
            and not torch._C._cuda_isCurrentStreamCapturing()
        ):
            with on_one_thread():
                self.keep(host.results(outputs), outputs, host.is_exact())
        else:
            for output in outputs:
                self.store.forget(output)

    def keep(
        self, results: list[Tensor | None], outputs: list[Tensor], exact: bool
    ) -> None:
        for output, values in zip_longest(outputs, results):
            if values is None:
                self.store.forget(output)
            elif output.is_cuda and output.numel() > 0:
                self.store.put(
                    output, values if exact else guesses.healthy(values), exact
                )

    def read_number(self, host: HostCall, from_stand_in: Any) -> Any:
        if self.count is not None and host.has_unknown:
            return from_stand_in
        source = host.inputs[0]
        values = host.values_of(source)
        site = self.note_read(host, values)
        if (
            source.dtype == torch.bool
            and not host.is_exact()
            and is_health_check(host, site)
        ):
            return True
        return values.item()

    def read_equality(self, host: HostCall) -> bool:
        first, second = map(host.values_of, host.inputs)
        return torch.equal(first, second)

    def read_tensor(self, host: HostCall, target: Tensor) -> None:
        values = host.values_of(host.inputs[0])
        self.note_read(host, values)
        target.copy_(values)

    def note_read(self, host: HostCall, values: Tensor) -> sites.Site:
        """Return where the program is."""
        site = sites.current_site()
        is_guess = not host.is_exact()
        if is_guess:
            self.last_guess = site
            self.guessed_shapes.note_read(values, site)
        self.progress.note_read(site, is_guess)
        return site

"""Shapes that follow from values: their sizes for the stand-in, and where a guess decided one."""

from __future__ import annotations

from typing import Iterable

import torch
from torch import Tensor

from .. import sites
from .contents import is_small
from .host import HostCall

# These read the length of their result back from the device. Boolean indexing, `masked_select`
# and `where` call `nonzero`.
COUNTING = {
    *("nonzero", "_unique", "_unique2"),
    *("unique_consecutive", "unique_dim", "unique_dim_consecutive"),
}
# These find it with other operators, which are followed as usual.
SIZED_BY_VALUES = {*COUNTING, "bincount", "repeat_interleave"}
# More than a reader of the report would look at.
MOST_SITES = 20
# Printing a tensor selects its finite elements, to choose a format.
PRINTING = "torch/_tensor_str.py"

# A guessed number that the program reads, such as the tokens for an expert, is taken to decide a
# shape if it is one of the first sizes of a tensor within the next few operators. Smaller numbers,
# later sizes and longer waits would match by chance, as a count of right answers would.
SMALLEST_COUNT = 4
LEADING_SIZES = 2
OPERATORS_WATCHED = 6
# A greatest value is nearly always read to be a length, so any size that it divides will do.
FINDING_LENGTHS = {"max", "amax"}
# No program splits a tensor into more parts.
MOST_COUNTS = 4096
# Even routing gives fewer different counts. Of more, as of offsets or indices, only the first is watched.
MOST_DIFFERENT_COUNTS = 4


def length_of_result(host: HostCall) -> int:
    """For one of `COUNTING`. Where nothing is known, the longest is assumed."""
    source = host.inputs[0]
    dim = host.call.arguments.get("dim")
    if not host.has_unknown and is_small(source):
        return host.run(on_one_element=False)[0].size(dim or 0)
    if not host.has_unknown and host.has_equal_elements(source):
        if host.operator.name != "nonzero":
            return 1
        if not host.values_of(source)[(0,) * source.dim()]:
            return 0
    return source.numel() if dim is None else source.size(dim)


class GuessedShapes:
    def __init__(self) -> None:
        # By the innermost line outside PyTorch, which many callers may reach.
        self.sites: dict[sites.Frame, sites.Site] = {}
        self.counts: set[int] = set()
        self.counts_site: sites.Site = ()
        self.is_length = False
        self.operators_left = 0
        self.last_operator = ""

    def add(self, site: sites.Site) -> None:
        # Autograd has no line of its own, and only repeats what the forward pass decided.
        if (
            site
            and len(self.sites) < MOST_SITES
            and not sites.is_directly_in(site, PRINTING)
        ):
            self.sites.setdefault(sites.outside_torch(site), site)

    def note_call(self, host: HostCall, outputs: list[Tensor]) -> None:
        self.last_operator = host.operator.name
        if self.operators_left > 0:
            self.look_for_counts(host.inputs[:1] + outputs)
        if host.operator.name not in SIZED_BY_VALUES or host.is_exact():
            return
        arguments = host.call.arguments
        given_length = arguments.get("output_size") or arguments.get("minlength")
        if given_length != outputs[0].numel():
            self.add(sites.current_site())

    def note_read(self, values: Tensor, site: sites.Site) -> None:
        """The program has read these guessed values."""
        if (
            values.is_complex()
            or values.dtype == torch.bool
            or values.numel() > MOST_COUNTS
        ):
            return
        if values.is_floating_point():
            # Only a single float becomes a size, and `int` makes 0 of most guesses.
            if values.numel() != 1:
                return
            values = values.long()
        numbers = [
            each
            for each in values.flatten().tolist()
            if each >= SMALLEST_COUNT or each == 0
        ]
        counts = set(numbers)
        if len(counts) > MOST_DIFFERENT_COUNTS:
            counts = {numbers[0]}
        if counts:
            self.counts, self.counts_site = counts, site
            self.is_length = (
                values.numel() == 1 and self.last_operator in FINDING_LENGTHS
            )
            self.operators_left = OPERATORS_WATCHED

    def look_for_counts(self, tensors: Iterable[Tensor]) -> None:
        self.operators_left -= 1
        if any(self.has_count(tensor.shape) for tensor in tensors):
            self.operators_left = 0
            self.add(self.counts_site)

    def has_count(self, shape: torch.Size) -> bool:
        if not self.is_length:
            return not self.counts.isdisjoint(shape[:LEADING_SIZES])
        (length,) = self.counts
        return any(size == length or (length and size % length == 0) for size in shape)

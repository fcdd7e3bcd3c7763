"""What is known of the values in device memory, kept on the host for each storage.

Views share their storage's contents, and so need no work of their own.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from . import guesses

# The largest tensor that is followed. It holds an attention mask of 4096 by 4096 in half precision.
MOST_BYTES = 32 << 20
# More floats than this are followed only if they are known and are whole numbers, as in a mask.
# That keeps real layers from being computed, and their weights from being kept twice.
MOST_FLOATS = 1 << 18
WHOLE_NUMBER_SAMPLE = 1024
# The contents of freed storages are looked for whenever this much more has been kept.
SWEEP_BYTES = 32 << 20
# About what an entry takes beside its values.
ENTRY_BYTES = 4096


def is_float(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def is_small(tensor: Tensor) -> bool:
    return tensor.numel() * tensor.element_size() <= MOST_BYTES


def has_many_floats(tensor: Tensor) -> bool:
    return tensor.numel() > MOST_FLOATS and is_float(tensor)


def holds_whole_numbers(values: Tensor) -> bool:
    """By a row from the middle, since a table of embeddings may start with one of zeros."""
    row = values[tuple(size // 2 for size in values.shape[:-1])][
        :WHOLE_NUMBER_SAMPLE
    ].float()
    return torch.equal(row, row.round())


def part_of(flat: Tensor, tensor: Tensor) -> Tensor:
    """The elements of `flat` at the places that `tensor` takes in its storage."""
    if flat.dim() == 0:
        return flat.expand(tensor.shape)
    return flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class Contents(NamedTuple):
    """Never changed once it is kept, so that an operator can hold its inputs' while it runs."""

    # One for each element of the storage, or one with no dimension that all of them have.
    values: Tensor
    # Whether they are true, and not guessed or drawn at random: for all, or for each.
    exact: bool | Tensor

    def is_exact_for(self, tensor: Tensor) -> bool:
        if isinstance(self.exact, bool):
            return self.exact
        return bool(part_of(self.exact, tensor).all())


class Store:
    def __init__(self) -> None:
        # By the address of the storage's object, which a weak reference keeps from being reused.
        self.contents: dict[int, Contents] = {}
        self.referenced: set[int] = set()
        self.bytes_since_sweep = 0

    def get(self, tensor: Tensor) -> Contents | None:
        contents = self.contents.get(torch._C._storage_address(tensor))
        if contents is None or is_weight(tensor):
            return None
        if contents.values.dtype == tensor.dtype:
            return contents
        bytes_kept = contents.values.numel() * contents.values.element_size()
        if contents.values.dim() == 0 or bytes_kept % tensor.element_size():
            return None
        return Contents(contents.values.view(tensor.dtype), contents.exact is True)

    def forget(self, tensor: Tensor) -> None:
        """Note that unknown values were written to `tensor`."""
        address = torch._C._storage_address(tensor)
        if address not in self.contents or tensor.numel() == 0:
            return
        if tensor.numel() < length_of_storage(tensor):
            self.put(tensor, guesses.unknown(tensor.dtype), exact=False)
        else:
            self.contents.pop(address, None)

    def put(self, tensor: Tensor, values: Tensor, exact: bool) -> None:
        """Note that `values`, which broadcast to its shape, were written to `tensor`."""
        address = torch._C._storage_address(tensor)
        contents = None
        if not is_weight(tensor) and not is_gradient(tensor):
            contents = self.contents_after(tensor, values, exact)
        if contents is None:
            self.contents.pop(address, None)
            return
        if address not in self.referenced:
            self.referenced.add(tensor.untyped_storage()._weak_ref())
        self.contents[address] = contents
        self.bytes_since_sweep += ENTRY_BYTES + contents.values.nbytes
        if self.bytes_since_sweep > SWEEP_BYTES + ENTRY_BYTES * len(self.referenced):
            self.sweep()

    def contents_after(
        self, tensor: Tensor, values: Tensor, exact: bool
    ) -> Contents | None:
        length = length_of_storage(tensor)
        is_whole = tensor.numel() == length
        if is_whole and values.numel() == 1:
            return Contents(values.reshape(()).to(tensor.dtype, copy=True), exact)
        if length * tensor.element_size() > MOST_BYTES:
            return None
        if length > MOST_FLOATS and is_float(tensor) and not exact:
            return None
        flat = torch.empty(length, dtype=tensor.dtype, device="cpu")
        if is_whole:
            part_of(flat, tensor).copy_(values)
            return Contents(flat, exact)

        earlier = self.get(tensor) or Contents(guesses.unknown(tensor.dtype), False)
        part_of(flat.copy_(earlier.values), tensor).copy_(values)
        if earlier.exact is exact:
            return Contents(flat, exact)
        each_is_exact = torch.empty(length, dtype=torch.bool, device="cpu")
        each_is_exact[:] = earlier.exact
        part_of(each_is_exact, tensor).fill_(exact)
        return Contents(flat, each_is_exact)

    def drop(self, tensors: list[Tensor]) -> None:
        for tensor in tensors:
            self.contents.pop(torch._C._storage_address(tensor), None)

    def sweep(self) -> None:
        self.bytes_since_sweep = 0
        for address in list(self.referenced):
            if torch.UntypedStorage._expired(address):
                self.contents.pop(address, None)
                self.referenced.remove(address)
                torch.UntypedStorage._free_weak_ref(address)


def length_of_storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().nbytes() // tensor.element_size()


def is_weight(tensor: Tensor) -> bool:
    """Weights are never known, so that a small model reads as a large one would."""
    if not tensor.requires_grad:
        return False
    return tensor.is_leaf or (tensor._base is not None and tensor._base.is_leaf)


def is_gradient(tensor: Tensor) -> bool:
    """Autograd adds a gradient in place only if nothing else, not even Python, has its storage."""
    is_in_backward = torch._C._current_graph_task_id() != -1
    return is_in_backward and not torch.is_grad_enabled() and is_float(tensor)

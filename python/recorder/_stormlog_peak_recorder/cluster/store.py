"""The key-value store of a job whose other ranks never write to it."""

from __future__ import annotations

from typing import Any

from torch.distributed import Store

from . import place

# Of the key that rank 0 publishes for each NCCL communicator. The stand-in never reads it.
NCCL_ID_BYTES = 128


def as_bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else bytes(value)


class LoneStore(Store):
    """Never waits. It takes the arguments of `TCPStore`, in whose place it also stands."""

    # Several clients of one server see the same keys.
    values: dict[str, bytes] = {}  # noqa: RUF012
    # PyTorch's C++ holds a store without keeping its Python half alive.
    instances: list[LoneStore] = []  # noqa: RUF012

    def __init__(
        self, host_name: str = "127.0.0.1", port: int = 0, *_: Any, **__: Any
    ) -> None:
        super().__init__()
        self.host = host_name
        self.port = port
        self.instances.append(self)

    def clone(self) -> LoneStore:
        return self

    def set(self, key: str, value: str | bytes) -> None:
        self.values[key] = as_bytes(value)

    def get(self, key: str) -> bytes:
        if key in self.values:
            return self.values[key]
        # PyTorch gives each group's backend for CUDA this prefix.
        if "/cuda/" in key:
            return bytes(NCCL_ID_BYTES)
        raise RuntimeError(
            f"The program waits for another rank to store the key {key!r}, but a prediction "
            "runs one rank alone. Predict the rank that stores it, with --rank."
        )

    def add(self, key: str, amount: int) -> int:
        """Every rank is taken to add the same, so a count of arrivals is complete at once."""
        ranks = place.joined.world_size if place.joined else 1
        total = int(self.values.get(key, b"0")) + amount * ranks
        self.set(key, str(total))
        return total

    def compare_set(
        self, key: str, expected: str | bytes, desired: str | bytes
    ) -> bytes:
        if self.values.get(key, b"") == as_bytes(expected):
            self.set(key, desired)
        return self.values.get(key, as_bytes(expected))

    def wait(self, _keys: list[str], _timeout: Any = None) -> None:
        pass

    def check(self, keys: list[str]) -> bool:
        return all(key in self.values for key in keys)

    def delete_key(self, key: str) -> bool:
        return self.values.pop(key, None) is not None

    def num_keys(self) -> int:
        return len(self.values)

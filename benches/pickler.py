"""Streams the opcodes that CPython's protocol 4 would write for plain data.

`pickle.dump` needs every object in memory, which is tens of gigabytes for the largest
inputs. Here an object is written and forgotten unless something will refer to it again.
"""

import pickle
import struct
from collections.abc import Callable, Iterable
from itertools import islice
from typing import BinaryIO, TypeVar

T = TypeVar("T")
BATCH = 1000
FRAME_BYTES = 64 * 1024


def integer(value: int) -> bytes:
    if 0 <= value < 1 << 8:
        return pickle.BININT1 + value.to_bytes(1, "little")
    if 0 <= value < 1 << 16:
        return pickle.BININT2 + value.to_bytes(2, "little")
    if -(1 << 31) <= value < 1 << 31:
        return pickle.BININT + value.to_bytes(4, "little", signed=True)
    size = value.bit_length() // 8 + 1
    return pickle.LONG1 + bytes((size,)) + value.to_bytes(size, "little", signed=True)


def reference(index: int) -> bytes:
    if index < 256:
        return pickle.BINGET + bytes((index,))
    return pickle.LONG_BINGET + index.to_bytes(4, "little")


class Pickler:
    def __init__(self, file: BinaryIO) -> None:
        self.out = bytearray()
        self.memo_size = 0
        self.strings: dict[str, bytes] = {}
        """The reference to each shared string written so far."""
        self._file = file
        file.write(pickle.PROTO + b"\x04")

    def new(self, opcodes: bytes) -> int:
        """Writes an object and returns its memo index."""
        self.out += opcodes + pickle.MEMOIZE
        self.memo_size += 1
        return self.memo_size - 1

    def fresh_string(self, text: str) -> int:
        data = text.encode()
        if len(data) < 256:
            return self.new(pickle.SHORT_BINUNICODE + bytes((len(data),)) + data)
        return self.new(pickle.BINUNICODE + struct.pack("<I", len(data)) + data)

    def value(self, value: object) -> None:
        """Equal strings are shared and containers are not. A callable writes itself."""
        if isinstance(value, str):
            if known := self.strings.get(value):
                self.out += known
            else:
                self.strings[value] = reference(self.fresh_string(value))
        elif isinstance(value, bool):
            self.out += pickle.NEWTRUE if value else pickle.NEWFALSE
        elif isinstance(value, int):
            self.out += integer(value)
        elif isinstance(value, float):
            self.out += pickle.BINFLOAT + struct.pack(">d", value)
        elif isinstance(value, tuple) and len(value) == 2:
            self.value(value[0])
            self.value(value[1])
            self.new(pickle.TUPLE2)
        elif isinstance(value, dict):
            self.mapping(value)
        elif isinstance(value, list):
            self.sequence(value, len(value), self.value)
        elif callable(value):
            value()
        else:
            raise TypeError(f"cannot write {value!r}")

    def mapping(self, items: dict[str, object]) -> int:
        """Writes a dict of 2 to 999 items, the sizes that take a single batch."""
        index = self.new(pickle.EMPTY_DICT)
        self.out += pickle.MARK
        for key, value in items.items():
            self.value(key)
            self.value(value)
        self.out += pickle.SETITEMS
        return index

    def sequence(
        self, items: Iterable[T], length: int, write: Callable[[T], object]
    ) -> int:
        index = self.new(pickle.EMPTY_LIST)
        remaining = iter(items)
        for _ in range(0, length, BATCH):
            if length > 1:
                self.out += pickle.MARK
            for item in islice(remaining, BATCH):
                write(item)
                if len(self.out) >= FRAME_BYTES:
                    self._flush()
            self.out += pickle.APPENDS if length > 1 else pickle.APPEND
        return index

    def finish(self) -> None:
        self.out += pickle.STOP
        self._flush()

    def _flush(self) -> None:
        self._file.write(pickle.FRAME + struct.pack("<Q", len(self.out)) + self.out)
        self.out.clear()

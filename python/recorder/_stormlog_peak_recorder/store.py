"""The one snapshot file of this process, which is only ever replaced whole."""

from __future__ import annotations

import os
import pickle
import shutil
import struct
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, Iterator

from . import settings

NOTE_KEY = "stormlog_peak_recording"
# The last protocol without frames, so that the end of a pickle can be cut off and rewritten.
PROTOCOL = 3
# LONG_BINPUT with its index, SETITEMS and STOP.
MOST_BYTES_AFTER_NOTE = 7


def pickled_text(text: str) -> bytes:
    encoded = text.encode()
    return pickle.BINUNICODE + struct.pack("<I", len(encoded)) + encoded


def find_note(file: BinaryIO, note: str) -> int:
    """Where the note starts, in a file that has just been written."""
    pickled = pickled_text(note)
    start = file.seek(-len(pickled) - MOST_BYTES_AFTER_NOTE, os.SEEK_END)
    return start + file.read().rindex(pickled)


def pickle_with_note(file: BinaryIO, snapshot: dict[str, Any], note: str) -> int:
    """Return the size of what comes before the note."""
    pickle.dump({**snapshot, NOTE_KEY: note}, file, PROTOCOL)
    return find_note(file, note)


def end_with_note(file: BinaryIO, body_size: int, note: str) -> None:
    """The note is the snapshot's last value: write it, and what closes the dict and the file."""
    file.seek(body_size)
    file.truncate()
    file.write(pickled_text(note) + pickle.SETITEMS + pickle.STOP)


class Store:
    def __init__(self) -> None:
        self.path: str | None = None
        self.body_size = 0

    def write(self, snapshot: dict[str, Any], note: str) -> None:
        with self.replacement() as file:
            body_size = pickle_with_note(file, snapshot, note)
        self.body_size = body_size

    def replace_note(self, note: str) -> None:
        """Keep the snapshot, without the cost of unpickling it."""
        assert self.path is not None
        with self.replacement() as file:
            with open(self.path, "rb") as kept:
                shutil.copyfileobj(kept, file)
            end_with_note(file, self.body_size, note)

    @contextmanager
    def replacement(self) -> Iterator[BinaryIO]:
        draft = os.path.join(settings.FOLDER, f".process{os.getpid()}.partial")
        try:
            with open(draft, "w+b") as file:
                yield file
            self.publish(draft)
        finally:
            with suppress(OSError):
                os.remove(draft)

    def publish(self, draft: str) -> None:
        rank = os.environ.get("RANK", "")
        if self.path is None and rank.isdigit():
            path = os.path.join(settings.FOLDER, f"rank{rank}.pickle")
            # Unlike a rename, a link fails if another process has the name.
            with suppress(OSError):
                os.link(draft, path)
                self.path = path
                return
        path = self.path or os.path.join(
            settings.FOLDER, f"process{os.getpid()}.pickle"
        )
        os.replace(draft, path)
        self.path = path

"""Writes a simulated recording as a snapshot, sharing objects as PyTorch does."""

import pickle
from functools import partial
from typing import BinaryIO

from allocator import Block
from pickler import Pickler, integer, reference
from recording import ACTIONS, Recording
from stacks import Frame

SETTINGS = {
    "PYTORCH_CUDA_ALLOC_CONF": "",
    "max_split_size": -1,
    "garbage_collection_threshold": 0.0,
    "expandable_segments": False,
    "pinned_num_register_threads": 1,
    "release_lock_on_cudamalloc": False,
    "pinned_use_cuda_host_register": False,
    "roundup_power2_divisions": {str(1 << n): 0 for n in range(16)},
}


def write_snapshot(recording: Recording, file: BinaryIO, device: int = 0) -> None:
    _Writer(recording, file, device).write()


class _Writer:
    def __init__(self, recording: Recording, file: BinaryIO, device: int) -> None:
        self._rec = recording
        self._device = device
        self._pickler = Pickler(file)
        self._frames: dict[Frame, bytes] = {}
        self._stacks: dict[int, bytes] = {}
        self._live_captures: dict[int, int] = {}
        self._last_capture = (-1, 0)
        self._empty_list: int | None = None
        self._templates: dict[int, bytes] = {}

    def write(self) -> None:
        rec, p = self._rec, self._pickler
        firsts = [block for _, block in sorted(rec.allocator.segments.items())]
        events = partial(p.sequence, range(len(rec)), len(rec), self._event)
        root: dict[str, object] = {
            "segments": partial(p.sequence, firsts, len(firsts), self._segment),
            "device_traces": [*([] for _ in range(self._device)), events],
            "allocator_settings": SETTINGS,
            "external_annotations": [
                {
                    "stage": edge.stage,
                    "name": partial(p.fresh_string, edge.name),
                    "device": self._device,
                    "time_us": edge.time_us,
                }
                for edge in rec.edges
            ],
        }
        p.mapping(root)
        p.finish()

    def _segment(self, first: Block) -> None:
        p, blocks = self._pickler, list(first.onwards())
        active = sum(block.size for block in blocks if block.active)
        segment: dict[str, object] = {
            "device": self._device,
            "address": first.address,
            "total_size": sum(block.size for block in blocks),
            "allocated_size": active,
            "active_size": active,
            "requested_size": sum(block.requested for block in blocks if block.active),
            "stream": 0,
            "segment_type": "small" if first.small else "large",
            "segment_pool_id": (0, 0),
            "is_expandable": False,
            "frames": self._no_frames,
            "blocks": partial(p.sequence, blocks, len(blocks), self._block),
        }
        p.mapping(segment)

    def _block(self, block: Block) -> None:
        self._pickler.mapping(
            {
                "address": block.address,
                "size": block.size,
                "requested_size": block.requested,
                "state": "active_allocated" if block.active else "inactive",
                "frames": partial(self._block_frames, block),
            }
        )

    def _block_frames(self, block: Block) -> None:
        if block.active:
            self._live_captures[block.event] = self._stack(self._rec.stack[block.event])
        else:
            self._no_frames()

    def _no_frames(self) -> None:
        if self._empty_list is None:
            self._empty_list = self._pickler.new(pickle.EMPTY_LIST)
        else:
            self._pickler.out += reference(self._empty_list)

    def _event(self, event: int) -> None:
        rec, p = self._rec, self._pickler
        action = rec.action[event]
        if action not in self._templates:
            self._first_event(event)
            return
        p.out += self._templates[action] % (
            integer(rec.address[event]),
            integer(rec.size[event]),
            integer(rec.time_us[event]),
        )
        p.memo_size += 2  # The dict and its "N/A".
        self._event_frames(event)
        p.out += pickle.SETITEMS

    def _first_event(self, event: int) -> None:
        """Writes an action's first event, and a template that writes the rest fast."""
        rec, p = self._rec, self._pickler
        action = ACTIONS[rec.action[event]]
        fields: dict[str, object] = {
            "action": action,
            "addr": rec.address[event],
            "size": rec.size[event],
            "stream": 0,
            "time_us": rec.time_us[event],
            "compile_context": partial(p.fresh_string, "N/A"),
            "user_metadata": "",
            "frames": partial(self._event_frames, event),
        }
        p.mapping(fields)

        def shared(text: str) -> bytes:
            return p.strings.get(text, b"").replace(b"%", b"%%")

        values = {
            "action": shared(action),
            "stream": integer(0),
            "compile_context": pickle.SHORT_BINUNICODE + b"\x03N/A" + pickle.MEMOIZE,
            "user_metadata": shared(""),
            "frames": b"",
        }
        template = pickle.EMPTY_DICT + pickle.MEMOIZE + pickle.MARK
        template += b"".join(shared(key) + values.get(key, b"%b") for key in fields)
        self._templates[rec.action[event]] = template

    def _event_frames(self, event: int) -> None:
        """One list per capture: a block, its `alloc` and its segment share it."""
        capture = self._rec.capture[event]
        last, index = self._last_capture
        known = index if capture == last else self._live_captures.get(capture)
        if known is None:
            self._last_capture = capture, self._stack(self._rec.stack[event])
        else:
            self._pickler.out += reference(known)

    def _stack(self, stack: int) -> int:
        """Writes a fresh list of the stack's frames and returns its memo index."""
        p, frames = self._pickler, self._rec.stacks.table[stack]
        shared = self._rec.shape.shared_frames
        if items := self._stacks.get(stack):
            index = p.new(pickle.EMPTY_LIST)
            p.out += items
            p.memo_size += 0 if shared else len(frames)
            return index
        index = p.sequence(frames, len(frames), self._frame)
        if len(frames) > 1:
            again = b"".join(self._frames[frame] for frame in frames)
            self._stacks[stack] = pickle.MARK + again + pickle.APPENDS
        return index

    def _frame(self, frame: Frame) -> None:
        """Writes a frame, and keeps the opcodes for its later occurrences."""
        p, shared = self._pickler, self._rec.shape.shared_frames
        if again := self._frames.get(frame):
            p.out += again
            p.memo_size += 0 if shared else 1
        elif shared:
            name = partial(p.fresh_string, frame.name)
            filename = partial(p.fresh_string, frame.filename)
            index = p.mapping({"name": name, "filename": filename, "line": frame.line})
            self._frames[frame] = reference(index)
        else:
            # As in PyTorch 1.13, fresh dicts hold the code object's own strings.
            p.mapping(frame._asdict())
            texts = ("name", frame.name, "filename", frame.filename, "line")
            items = b"".join(p.strings[text] for text in texts) + integer(frame.line)
            start = pickle.EMPTY_DICT + pickle.MEMOIZE + pickle.MARK
            self._frames[frame] = start + items + pickle.SETITEMS

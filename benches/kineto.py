"""Writes a simulated recording as the Chrome trace of `torch.profiler`.

The layout is Kineto's: operators and annotations by start time, then every memory
event, then every Python call. Backward runs on a thread of its own, as on CUDA.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, TextIO

from recording import ALLOC, FREE_REQUESTED, SEGMENT_ALLOC, Edge, Recording
from stacks import MODULE_CALL, PROJECT, TORCH, Site

BYTES_PER_EVENT = 500
"""Less than any recorded event takes, so `size / this` events are always enough."""
PROCESS, MAIN_THREAD, AUTOGRAD_THREAD = 4100, 4100, 4163
HEADER = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "Simulated GPU"}],
  "with_stack": 1,
  "profile_memory": 1,
  "record_shapes": 1,
  "displayTimeUnit": "ms",
  "baseTimeNanoseconds": 1750000000000000000,
  "traceEvents": [
"""


class Call(NamedTuple):
    category: str
    name: str
    args: str


@dataclass
class _Open:
    call: Call
    thread: int
    start: str
    started_ns: int
    section: list[str]
    slot: int
    args: str


def _microseconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


def _python_calls(site: Site) -> list[Call]:
    calls, modules, caller = [], iter(site.modules), "<string>:1"
    for frame in site.path:
        file = frame.filename.replace(TORCH, "torch/").removeprefix(PROJECT)
        args = f'"CallFrom": "{caller}"'
        if frame == MODULE_CALL[0]:
            name = f"nn.Module: {next(modules)}"
        else:
            # A span names the line of the definition; `CallFrom` has the call's.
            name = f"{file}({frame.line // 20 * 20 + 1}): {frame.name}"
        calls.append(Call("python_function", name, args))
        caller = f"{file}:{frame.line}"
    return calls


def _operator(name: str, elements: int, extra: str = "") -> Call:
    inputs = {
        "Concrete Inputs": ["", ""],
        "Input type": ["float", "float"],
        "Input Strides": [[1], [1]],
        "Input Dims": [[elements], [elements]],
    }
    args = f'{extra}"Record function id": 0, {json.dumps(inputs)[1:-1]}'
    return Call("cpu_op", name, args)


def write_trace(recording: Recording, file: TextIO, size: int) -> None:
    """Writes the start of the recording, as much as fills `size` bytes."""
    _Writer(recording).write(file, size)


class _Writer:
    def __init__(self, recording: Recording) -> None:
        self._rec = recording
        self._operators: list[str] = []
        self._memory: list[str] = []
        self._python: list[str] = []
        self._written = 0
        self._now_ns = 139_000_000_000_000
        self._open: list[_Open] = []
        self._site: Site | None = None
        self._paths: dict[Site, list[Call]] = {}
        self._annotations: list[Call] = []
        self._graph: defaultdict[str, list[int]] = defaultdict(list)
        self._sequence = self._allocated = self._reserved = 0

    def write(self, file: TextIO, size: int) -> None:
        edges = self._rec.edges[::-1]
        for event in range(len(self._rec)):
            if self._written >= size:
                break
            while edges and edges[-1].event <= event:
                self._annotate(edges.pop())
            self._event(event)
        self._close_to(0)
        file.write(HEADER)
        separator = ""
        for section in (self._operators, self._memory, self._python):
            for text in section:
                file.write(separator + text)
                separator = ",\n"
        file.write("\n  ] }")

    def _annotate(self, edge: Edge) -> None:
        if edge.stage == "START":
            args = '"Record function id": 0'
            self._annotations.append(Call("user_annotation", edge.name, args))
        else:
            self._annotations.pop()
        self._site = None

    def _event(self, event: int) -> None:
        rec = self._rec
        action, site, size = rec.action[event], rec.site[event], rec.block_size[event]
        if action == SEGMENT_ALLOC:
            self._reserved += rec.size[event]
        elif action == FREE_REQUESTED:
            self._move_to(site)
            self._memory_event(site, rec.address[event], -size)
        elif action == ALLOC:
            arrived = self._move_to(site)
            self._allocate(site, rec.address[event], size, arrived)

    def _move_to(self, site: Site) -> bool:
        """Leaves and enters spans until the site's are open. False if they were."""
        if site is self._site:
            return False
        self._site = site
        if site not in self._paths:
            self._paths[site] = _python_calls(site)
        path = self._paths[site]
        calls = path[:3] + self._annotations + path[3:]
        kept = 0
        for span, call in zip(self._open, calls, strict=False):
            if span.call != call:
                break
            kept += 1
        self._close_to(kept)
        for call in calls[kept:]:
            self._enter(call, MAIN_THREAD)
        if site.backward and self._graph[site.node]:
            sequence = self._graph[site.node].pop()
            link = f'"Sequence number": {sequence}, "Fwd thread id": 1'
            evaluate = f"autograd::engine::evaluate_function: {site.node}"
            self._enter(Call("cpu_op", evaluate, link), AUTOGRAD_THREAD)
            self._enter(Call("cpu_op", site.node, link), AUTOGRAD_THREAD)
            self._flow('"f", "bp": "e"', sequence)
        return True

    def _allocate(self, site: Site, address: int, size: int, arrived: bool) -> None:
        depth, elements = len(self._open), size // 4
        thread = AUTOGRAD_THREAD if site.backward else MAIN_THREAD
        name = "aten::" + site.operator.removesuffix("_Tensor")
        if not site.backward:
            builtin = f"<built-in method {site.operator} of type object at 0x7f1000>"
            self._enter(Call("python_function", builtin, '"CallFrom": ""'), thread)
        if arrived and site.node and not site.backward:
            self._sequence += 1
            self._graph[site.node].append(self._sequence)
            link = f'"Sequence number": {self._sequence}, "Fwd thread id": 0, '
            self._enter(_operator(name, elements, link), thread)
            self._flow('"s"', self._sequence)
        else:
            self._enter(_operator(name, elements), thread)
        # Most operators in a real trace allocate nothing.
        for view in ("aten::view", "aten::as_strided"):
            self._enter(_operator(view, elements), thread)
            self._close_to(len(self._open) - 1)
        self._enter(_operator("aten::empty", elements), thread)
        self._memory_event(site, address, size)
        self._close_to(depth)

    def _tick(self) -> str:
        self._now_ns += 200 + self._rec.random.getrandbits(12)
        return _microseconds(self._now_ns)

    def _enter(self, call: Call, thread: int) -> None:
        if call.category == "python_function":
            section = self._python
            parents = (s.slot + 1 for s in reversed(self._open) if s.section is section)
            parent, own = next(parents, "null"), len(section) + 1
            args = f'{call.args}, "Python parent id": {parent}, "Python id": {own}'
        else:
            section = self._operators
            args = f'"External id": {len(section) + 1},{call.args}'
        start = self._tick()
        self._open.append(
            _Open(call, thread, start, self._now_ns, section, len(section), args)
        )
        section.append("")

    def _close_to(self, depth: int) -> None:
        while len(self._open) > depth:
            span = self._open.pop()
            self._tick()
            span.section[span.slot] = self._counted(f"""  {{
    "ph": "X",
    "cat": "{span.call.category}",
    "name": "{span.call.name}",
    "pid": {PROCESS},
    "tid": {span.thread},
    "ts": {span.start},
    "dur": {_microseconds(self._now_ns - span.started_ns)}
    ,
    "args": {{
      {span.args}, "Ev Idx": {span.slot}
    }}
  }}""")

    def _flow(self, phase: str, sequence: int) -> None:
        """One end of the arrow between a forward operator and its backward node."""
        span = self._open[-1]
        text = f"""  {{
    "ph": {phase},
    "id": {sequence},
    "pid": {PROCESS},
    "tid": {span.thread},
    "ts": {span.start},
    "cat": "fwdbwd",
    "name": "fwdbwd"
  }}"""
        self._operators.append(self._counted(text))

    def _memory_event(self, site: Site, address: int, change: int) -> None:
        self._allocated += change
        args = (
            f'"Total Reserved": {self._reserved}, '
            f'"Total Allocated": {self._allocated}, "Bytes": {change}, '
            f'"Device Id": 0, "Device Type": 1, "Addr": {address}, '
            f'"finished": false, "Ev Idx": {len(self._memory)}'
        )
        text = f"""  {{
    "ph": "i",
    "cat": "cpu_instant_event",
    "s": "t",
    "name": "[memory]",
    "pid": {PROCESS},
    "tid": {AUTOGRAD_THREAD if site.backward else MAIN_THREAD},
    "ts": {self._tick()}
    ,
    "args": {{
      {args}
    }}
  }}"""
        self._memory.append(self._counted(text))

    def _counted(self, text: str) -> str:
        self._written += len(text) + len(",\n")
        return text

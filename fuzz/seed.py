"""Cuts the fixtures into small seeds for the fuzzer: python3 fuzz/seed.py FOLDER

A seed that starts with `#` is a recipe, which tests/suite/support/recipe.rs explains.
"""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import accumulate, compress
from pathlib import Path
from typing import Any

from logs import logs

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
SMALL = FIXTURES / "cuda/captures/oom-capacity-handler/snapshot.pickle.gz"
RUN, NAMES = "stormlog_peak_recording", "stormlog_peak_names"
# The fuzzer slows down with the size of its inputs. This many still show findings and leaks.
EVENTS = 600
# Of those that the names list. The others are left out.
NAMED_THINGS = 12
# The most that PyTorch's pool of small blocks serves, and reserves at a time.
SMALL_BLOCK, SMALL_SEGMENT = 1 << 20, 2 << 20

Snapshot = dict[str, Any]
Seed = tuple[str, bytes]


def load(path: Path) -> Snapshot:
    snapshot: Snapshot = pickle.loads(gzip.decompress(path.read_bytes()))
    return snapshot


def encodings() -> Iterator[Seed]:
    """Parts of one snapshot, in each way that a snapshot is written."""
    whole = load(FIXTURES / "example.pickle.gz")
    events = whole["device_traces"][0]
    # Every seventh allocation's address keeps whole lifetimes and all the steps.
    kept = {event["addr"] for event in events[:: len(events) // 7] if "addr" in event}
    thinned = [event for event in events if event.get("addr", min(kept)) in kept][:90]
    mapped = [
        {**e, "action": e["action"].replace("t_alloc", "t_map")} for e in events[-40:]
    ]
    rest = {**whole, "segments": whole["segments"][-3:]}
    for index, trace in enumerate((events[-14:], thinned, mapped, [])):
        for protocol in (2, 4):
            snapshot = {**rest, "device_traces": [trace]}
            yield f"{index}-{protocol}", pickle.dumps(snapshot, protocol)
    yield "json", json.dumps(load(SMALL)).encode()
    for saved in (FIXTURES / "saved").glob("*.pickle"):
        yield saved.name, saved.read_bytes()


def profiler_traces() -> Iterator[Seed]:
    for name in ("transformer-2.1", "leak", "no-stack"):
        trace = json.loads(
            gzip.decompress((FIXTURES / f"profiler/{name}.json.gz").read_bytes())
        )
        events = [event for event in trace["traceEvents"] if "cat" in event]
        memory = [event for event in events if event["name"] == "[memory]"]
        for start in (len(memory) // 3, len(memory) // 2):
            first, last = memory[start]["ts"], memory[start + 5]["ts"]
            near = [
                e
                for e in events
                if e["ts"] <= last and e["ts"] + e.get("dur", 0) >= first
            ]
            yield f"{name}-{start}", json.dumps({"traceEvents": near[:60]}).encode()


def thin_out(snapshot: Snapshot) -> None:
    """Keeps every step, but few of its blocks, and only Python frames."""
    events = snapshot["device_traces"][0]
    if len(events) > EVENTS:
        is_kept = choose(events)
        snapshot["device_traces"][0] = list(compress(events, is_kept))
        segments = snapshot["segments"]
        snapshot["segments"] = [s for s in segments if s["segment_type"] == "large"]
        if NAMES in snapshot:
            allocations = compress(is_kept, (e["action"] == "alloc" for e in events))
            snapshot[NAMES] = few_names(snapshot[NAMES], [0, *accumulate(allocations)])

    blocks = [block for each in snapshot["segments"] for block in each["blocks"]]
    stacks: dict[str, list[Any]] = {}
    for holder in snapshot["device_traces"][0] + snapshot["segments"] + blocks:
        frames = [f for f in holder.get("frames", []) if f["filename"].endswith(".py")]
        # A pickle writes a shared list only once.
        holder["frames"] = stacks.setdefault(repr(frames), frames)


def choose(events: list[dict[str, Any]]) -> list[bool]:
    """Of the large pool, keeps the segments, the largest blocks, and those that outlast the trace."""
    floor = sorted(event["size"] for event in events)[-EVENTS]
    last_event_at = {event.get("addr"): event for event in events}
    is_kept = []
    for event in events:
        if event["action"].startswith("segment"):
            is_kept.append(event["size"] > SMALL_SEGMENT)
        elif event["action"] == "alloc" and last_event_at[event["addr"]] is event:
            is_kept.append(event["size"] > SMALL_BLOCK)
        else:
            is_kept.append(event["size"] > max(floor, SMALL_BLOCK))
    return is_kept


def few_names(text: str, new_positions: list[int]) -> str:
    names = json.loads(text)
    for key in ("classes", "modules", "tensors"):
        del names[key][NAMED_THINGS:]
    for tensor in names["tensors"]:
        tensor["module"] = min(tensor["module"] or 0, NAMED_THINGS - 1)
    for device in names["devices"]:
        for key in ("calls", "sightings"):
            device[key] = [
                [new_positions[position], number, *rest]
                for position, number, *rest in device[key]
                if (number or 0) < NAMED_THINGS
            ]
    return json.dumps(names)


def recordings() -> Iterator[Seed]:
    """Whole jobs, which reach the findings and leaks. The recorder's keys come first, as lines."""
    captures = (FIXTURES / "cuda/captures").glob("*/snapshot.pickle.gz")
    for path in (*captures, *(FIXTURES / "saved").glob("*.pickle.gz")):
        snapshot = load(path)
        thin_out(snapshot)
        keys = {"r": snapshot.pop(RUN, None), "n": snapshot.pop(NAMES, None)}
        steps = "".join(step for step in keys if keys[step])
        lines = "".join(f"{keys[step]}\n" for step in steps)
        # Protocol 3 has no frames, whose lengths an edit would make wrong.
        recipe = f"#{steps}\n{lines}".encode() + pickle.dumps(snapshot, 3)
        yield f"{path.parent.name}-{path.name}", recipe


def containers() -> Iterator[Seed]:
    """Recipes keep a container sound while its content changes. The others let it break."""
    snapshot = load(SMALL)
    small = pickle.dumps(snapshot, 3)
    for steps in ("t", "z", "c", "g", "b", "x", "s", "tg", "gz", "tsz", "zt"):
        yield f"recipe-{steps}", f"#{steps}\n".encode() + small

    address = snapshot["segments"][0]["address"]
    view = {"shape": [2, 3], "dtype": "torch.float32", "size_bytes": 24}
    storage = {"storage_ptr_int": address, "names": ["model.w"], "tensors": [view]}
    index = json.dumps({"device_index": 0, "attributed_storage_pointers": [storage]})
    yield "recipe-i", f"#i\n{index}\n".encode() + small

    for module in (gzip, bz2, lzma, zlib):
        yield module.__name__, module.compress(small)
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", method) as zipped:
            zipped.writestr("job/rank0.pickle", small)
            zipped.writestr("job/cuda_tensor_attribution.json", index)
        yield f"zip-{method}", file.getvalue()
        yield f"zip-{method}-in-tar", b"#tg\n" + file.getvalue()
    for layout in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w", format=layout) as archive:
            # A long name goes into a record of its own, which has no checksum.
            member = tarfile.TarInfo("folder/" * 20 + "rank0.pickle")
            member.size = len(small)
            archive.addfile(member, io.BytesIO(small))
        yield f"tar-{layout}", file.getvalue()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seeds in (encodings, profiler_traces, recordings, containers, logs):
        for name, content in seeds():
            (folder / name).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

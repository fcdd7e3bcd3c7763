"""Cuts the fixtures into small seeds for the fuzzer: python3 fuzz/seed.py FOLDER"""

import gzip
import json
import pickle
import sys
from pathlib import Path
from typing import Any

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


def snapshots() -> list[dict[str, Any]]:
    whole = pickle.loads(gzip.decompress((FIXTURES / "example.pickle.gz").read_bytes()))
    events = whole["device_traces"][0]
    # Every seventh allocation's address keeps whole lifetimes and all the steps.
    kept = {event["addr"] for event in events[:: len(events) // 7] if "addr" in event}
    thinned = [event for event in events if event.get("addr", min(kept)) in kept][:90]
    mapped = [
        {**e, "action": e["action"].replace("t_alloc", "t_map")} for e in events[-40:]
    ]
    rest = {**whole, "segments": whole["segments"][-3:]}
    return [{**rest, "device_traces": [t]} for t in (events[-14:], thinned, mapped, [])]


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, snapshot in enumerate(snapshots()):
        for protocol in (2, 4):
            (folder / f"{index}-{protocol}").write_bytes(
                pickle.dumps(snapshot, protocol)
            )
    (folder / "json").write_text(json.dumps(snapshots()[0]))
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
            (folder / f"{name}-{start}").write_text(
                json.dumps({"traceEvents": near[:60]})
            )
    for saved in (FIXTURES / "saved").glob("*.pickle"):
        (folder / saved.name).write_bytes(saved.read_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Measure what the recorder costs, in each step and at the dump.

    python benches/recorder.py target/release/stormlog-peak [--steps N]

Run it with a Python that has the CUDA build of PyTorch. It trains a transformer of 3.2 billion
parameters on the stand-in, where kernels take no time, without the recorder, with it, and with
all that a prediction adds.
"""

import argparse
import atexit
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MARK = "MEASURED "
WIDTH = 3072
LAYERS = 28
HEADS = 24
TOKENS = 1024


def train(steps: int) -> None:
    seconds: list[float] = []
    measured: dict[str, float] = {}

    def finish() -> None:
        measured["exit_seconds"] = time.perf_counter() - last_step_ended
        measured["resident_mib"] = (
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        )
        print(MARK + json.dumps(measured))

    # Registered before torch is imported, so it runs after the recorder's dump.
    atexit.register(finish)
    import torch

    with torch.device("cuda"):
        layers = [
            torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, batch_first=True)
            for _ in range(LAYERS)
        ]
        batch = torch.ones(1, TOKENS, WIDTH)
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        began = time.perf_counter()
        model(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - began)
    stats = torch.cuda.memory_stats()
    measured["parameters"] = sum(each.numel() for each in model.parameters())
    measured["events"] = (
        stats["allocation.all.allocated"] + 2 * stats["allocation.all.freed"]
    )
    measured["median_step_ms"] = 1000 * statistics.median(seconds)
    measured["slowest_step_ms"] = 1000 * max(seconds)
    last_step_ended = time.perf_counter()


def measure(tool: str, steps: int, python: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--gpu", "a100-80gb", "--steps", "all", "--snapshot", folder]
        program = [*python, __file__, "--steps", str(steps)]
        began = time.perf_counter()
        # Without the recorder there is no snapshot, so `run` fails after the program ends.
        done = subprocess.run(
            [tool, "run", *options, "--", *program],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - began
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    for line in done.stdout.splitlines():
        if line.startswith(MARK):
            measured = json.loads(line.removeprefix(MARK))
            return {**measured, "run_seconds": seconds, "file_mib": size / 2**20}
    sys.exit(f"The program measured nothing:\n{done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", nargs="?", help="the binary; without it, only train")
    parser.add_argument("--steps", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.tool is None:
        train(arguments.steps)
        return
    # -I ignores PYTHONPATH, and with it the recorder.
    without = measure(arguments.tool, arguments.steps, [sys.executable, "-I"])
    # Told of no prediction, the recorder does only what it would do on a GPU.
    as_on_a_gpu = ["env", "-u", "STORMLOG_PEAK_PREDICTION", sys.executable]
    recorded = measure(arguments.tool, arguments.steps, as_on_a_gpu)
    predicted = measure(arguments.tool, arguments.steps, [sys.executable])
    print(f"{'':16}{'without':>18}{'recorded':>18}{'predicted':>18}")
    for name in recorded:
        figures = (each[name] for each in (without, recorded, predicted))
        print(f"{name:16}" + "".join(f"{figure:18,.2f}" for figure in figures))


if __name__ == "__main__":
    main()

"""Measure the prediction of one rank of a 70-billion-parameter FSDP2 job on 64 GPUs.

    python benches/cluster.py target/release/stormlog-peak

Run it with a Python that has the CUDA build of PyTorch, version 2.6 or later. It prints the wall
time and host memory of the whole command, report included, and checks the peak against arithmetic.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).with_name("cluster_llama.py")
WORLD_SIZE = 64
GIB = 1 << 30
TARGET_SECONDS = 60
TARGET_HOST_BYTES = 4_000_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    tool = parser.parse_args().tool.resolve()
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder, "rank.pickle")
        options = ["--gpu", "h100", "--world-size", str(WORLD_SIZE)]
        command = [tool, "run", *options, "--snapshot", snapshot, "--"]
        began = time.perf_counter()
        done = subprocess.run(
            [*map(str, command), sys.executable, PROGRAM],
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        seconds = time.perf_counter() - began
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Of the largest process. The tool reads the recording only after the program has ended.
    host_bytes = usage.ru_maxrss * 1024

    print(done.stdout)
    told = [line for line in done.stdout.splitlines() if line.startswith("{")]
    measured = json.loads(told[-1])
    # Weights, gradients and AdamW's two moments, each in four bytes.
    expected = 4 * 4 * measured["parameters"] / WORLD_SIZE
    print(f"Parameters      {measured['parameters']:,}")
    print(f"Before a step   {measured['before_step'] / GIB:.2f} GiB are allocated")
    print(f"By arithmetic   {expected / GIB:.2f} GiB of shards and optimizer state")
    print(f"Wall time       {seconds:.1f} s (target: {TARGET_SECONDS})")
    print(f"Processor time  {usage.ru_utime + usage.ru_stime:.1f} s")
    print(
        f"Host memory     {host_bytes / 1e9:.2f} GB (target: {TARGET_HOST_BYTES / 1e9:.0f})"
    )
    # The rest is cuBLAS's workspaces, the batch and the rounding of blocks.
    if not expected <= measured["before_step"] <= 1.02 * expected:
        sys.exit("The prediction does not agree with the arithmetic.")


if __name__ == "__main__":
    main()

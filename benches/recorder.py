"""Times `run`, `record()` and `fit` against the same program alone and PyTorch's own dump.

    python benches/recorder.py target/release/stormlog-peak [--runs N] [--only PART]

Run it with a Python that has the CUDA build of PyTorch. Everything runs on the stand-in, where
kernels take no time. The ways of running take turns, and each figure is the median of its runs.
It fails if a report on a million events differs from the report on PyTorch's whole trace.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
JOB = str(ROOT / "benches/recorder_job.py")
GPU = ("--gpu", "a100-80gb")
MODELS = {
    "Small (6 million parameters)": ("--width=512", "--layers=2"),
    "Large (3.2 billion parameters)": ("--width=3072", "--layers=28"),
}
SMALL, LARGE = MODELS
# Enough for a median, and too few for the recorder to save a peak on the way.
SHORT = "--steps=12"
# With the large model, these make a million events.
LONG = "--steps=150"


class Way(NamedTuple):
    """A way to run the job."""

    title: str
    job_way: str = "plain"
    has_recorder: bool = False
    is_prediction: bool = False


ALONE = Way("Alone")
DUMP = Way("PyTorch's history and `_dump_snapshot`", job_way="dump")
RUN = Way("`run`", has_recorder=True)
RECORD = Way("`record()`", job_way="record")
PREDICTED = Way("`run --gpu`", has_recorder=True, is_prediction=True)


class Process(NamedTuple):
    began: float
    ended: float
    # Of the largest process in the tree.
    resident_bytes: int
    exit_code: int
    output: str


class Timing(NamedTuple):
    start_seconds: float
    step_seconds: float
    end_seconds: float
    whole_seconds: float
    resident_bytes: float
    events: float


def execute(command: Sequence[str | Path]) -> Process:
    with tempfile.TemporaryFile("w+") as output:
        began = time.time()
        child = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        ended = time.time()
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Process(
            began, ended, usage.ru_maxrss * 1024, child.returncode, output.read()
        )


def execute_or_exit(command: Sequence[str | Path]) -> Process:
    process = execute(command)
    if process.exit_code != 0:
        sys.exit(f"It failed with {process.exit_code}:\n{process.output}")
    return process


def install_packages(folder: Path) -> Path:
    """Puts the checkout's two Python packages side by side, as the wheel does."""
    for package in ("stormlog_peak", "recorder/_stormlog_peak_recorder"):
        source = ROOT / "python" / package
        (folder / source.name).symlink_to(source)
    return folder


def environment_of(way: Way, tool: str, folder: Path) -> list[str]:
    """`run --gpu` always supplies the stand-in. This takes away what the way does not have."""
    if way.is_prediction:
        return []
    words = ["env", "-u", "STORMLOG_PEAK_PREDICTION"]
    if not way.has_recorder:
        words += ["-u", "STORMLOG_PEAK_FOLDER", f"STORMLOG_PEAK={tool}"]
        words.append(f"PYTHONPATH={install_packages(folder)}")
        # As the recorder does. PyTorch's default way of naming C++ frames is slower.
        words.append("TORCH_SYMBOLIZE_MODE=dladdr")
    return words


def answer_in(report: Path) -> dict[str, Any]:
    data = json.loads(report.read_text())
    return {
        "peaks": data["files"][0]["devices"][0]["peaks"],
        "findings": [(each["kind"], each["saves"]) for each in data["findings"]],
    }


def time_job(tool: str, way: Way, job: Sequence[str]) -> tuple[Timing, Any]:
    """Also return the peaks and findings of the report, if the way gives one."""
    with tempfile.TemporaryDirectory() as folder:
        snapshot, report = Path(folder, "job.pickle"), Path(folder, "report.json")
        options = [*GPU, "--steps=all", f"--snapshot={snapshot}", f"--output={report}"]
        if not way.is_prediction:
            options.append("--allow-writes")
        program = [sys.executable, JOB, *job, f"--way={way.job_way}"]
        program.append(f"--output={snapshot if way == DUMP else report}")
        environment = environment_of(way, tool, Path(folder))
        # Without the recorder, `run` ends by complaining that it has no recording.
        process = execute([tool, "run", *options, "--", *environment, *program])
        if "MARKS " not in process.output or (way.has_recorder and process.exit_code):
            sys.exit(f"The job failed:\n{process.output}")
        if way == DUMP:
            execute_or_exit([tool, snapshot, f"--output={report}"])
        answer = None if way == ALONE else answer_in(report)
    marks = json.loads(process.output.partition("MARKS ")[2].splitlines()[0])
    timing = Timing(
        start_seconds=marks["first_step_ended"] - process.began,
        step_seconds=marks["step_seconds"],
        end_seconds=marks.get("answered", process.ended) - marks["ended"],
        whole_seconds=process.ended - process.began,
        resident_bytes=process.resident_bytes,
        events=marks["events"],
    )
    return timing, answer


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_head(title: str, *columns: str) -> None:
    print()
    print_row(title, *columns)
    print("|---|" + "---:|" * len(columns))


def compare(
    tool: str, runs: int, title: str, job: Sequence[str], ways: Sequence[Way]
) -> dict[Way, Any]:
    """Print a table, and return each way's answer."""
    timings: dict[Way, list[Timing]] = {way: [] for way in ways}
    answers = {}
    for _ in range(runs):
        for way in ways:
            timing, answers[way] = time_job(tool, way, job)
            timings[way].append(timing)
    print_head(
        f"{title}, {timings[ways[0]][0].events:,} events",
        *("Start to the first step's end", "Step", "End to report or dump"),
        *("Whole run", "Peak RAM"),
    )
    for way in ways:
        median = Timing(*map(statistics.median, zip(*timings[way], strict=True)))
        print_row(
            way.title,
            f"{median.start_seconds:.2f} s",
            f"{median.step_seconds * 1000:.1f} ms",
            f"{median.end_seconds:.2f} s",
            f"{median.whole_seconds:.1f} s",
            f"{median.resident_bytes / 2**20:,.0f} MiB",
        )
    return answers


def short_jobs(tool: str, runs: int) -> None:
    for title, model in MODELS.items():
        ways = (ALONE, DUMP, RUN, RECORD, PREDICTED)
        compare(tool, runs, title, (*model, SHORT), ways)


def long_job(tool: str, runs: int) -> None:
    """A leak is the worst case: the peak comes last, so a full ring is dumped after the end."""
    job = (*MODELS[LARGE], LONG, "--leak")
    answers = compare(tool, runs, f"{LARGE} with a leak", job, (DUMP, RUN, RECORD))
    for way in (RUN, RECORD):
        if answers[way] != answers[DUMP]:
            sys.exit(f"{way.title} gave\n{answers[way]}\nand not\n{answers[DUMP]}")
    kinds = ", ".join(kind for kind, _ in answers[DUMP]["findings"])
    print(f"\nAll three give the same peaks, findings ({kinds}) and savings.")


def predictions(tool: str, runs: int) -> None:
    """Both commands as a user types them, and so with three steps."""
    print_head("Prediction", "`run --gpu`", "`fit`", "Trials")
    for title, model in MODELS.items():
        program = [sys.executable, JOB, *model, SHORT]
        run_seconds, fit_seconds = [], []
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                report = Path(folder, "report.json")
                options = [*GPU, f"--snapshot={folder}", f"--output={report}", "--"]
                run = execute_or_exit([tool, "run", *options, *program])
                fit = execute_or_exit([tool, "fit", *options, *program, "--batch={}"])
                trials = len(json.loads(report.read_text())["trials"])
            run_seconds.append(run.ended - run.began)
            fit_seconds.append(fit.ended - fit.began)
        print_row(
            title,
            f"{statistics.median(run_seconds):.1f} s",
            f"{statistics.median(fit_seconds):.1f} s",
            str(trials),
        )


PARTS = {"short": short_jobs, "long": long_job, "predictions": predictions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=os.path.abspath, help="the binary")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    print(f"PyTorch {metadata.version('torch')}, medians of {arguments.runs} runs")
    for name, part in PARTS.items():
        if arguments.only in (None, name):
            part(arguments.tool, arguments.runs)


if __name__ == "__main__":
    main()

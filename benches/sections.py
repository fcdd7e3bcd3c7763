"""What the benchmark measures, and the targets."""

import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

from bench import ROOT, Bench
from measure import Command, Cost, Job, in_turn, run, warm
from report import AGAINST, Target, against, compared, cost, megabytes, verdict
from shapes import HARD, NAMES, RANKS, SIZES

SNAPSHOTS = "STORMLOG_PEAK_SNAPSHOTS"
MAIN_JOB = "`FILE -o x.svg -o x.json`"
MAIN_FORMATS = ("text", "svg", "json")
OTHER_FORMATS = ("xla", "markdown", "csv", "folded", "dot", "html", "preview", "pickle")
GROUPINGS = ("site", "category", "module", "tensor")

TARGET = Target(faster=10, smaller=10)
HARD_TARGET = Target(faster=5)
OTHER_FORMAT_TARGET = Target(faster=2)
# Below this size, starting a process is much of the time on both sides.
SMALL_FILE_BYTES = 50_000_000
SMALL_FILE_TARGET = Target(faster=4)
PROFILER_TARGET = Target(faster=3, smaller=5)


def _target(shape: str) -> Target:
    return HARD_TARGET if shape in HARD else TARGET


def _file_row(bench: Bench, name: str, path: Path, target: Target) -> None:
    with bench.report.row(name) as cells:
        result = bench.compare(bench.main_job(warm(path)), bench.baseline(path))
        cells += [megabytes(path.stat().st_size), *against(result, target)]


def _one_by_one(jobs: list[Job]) -> Job:
    return lambda: in_turn([job() for job in jobs])


def dumps(bench: Bench) -> None:
    for python in bench.torch_pythons:
        for stacks in ("python", "all"):
            bench.make_dump(python, stacks)
    if not (paths := sorted(bench.data.glob("torch-*.pickle"))):
        print("\nDumps: skipped, because there are none yet and --torch is not given.")
        return
    note = f"Written by PyTorch on the stand-in, a million events: {MAIN_JOB}."
    bench.report.table("Dumps", note, "PyTorch and stacks", "File", *AGAINST)
    for path in paths:
        _file_row(bench, path.stem, path, TARGET)


def shapes(bench: Bench) -> None:
    note = f"Simulated, a million events: {MAIN_JOB}. zstd has the plain baseline."
    bench.report.table("Shapes", note, "Shape", "File", *AGAINST)
    for shape in bench.shapes or NAMES:
        _file_row(bench, shape, bench.simulated(shape), _target(shape))


def formats(bench: Bench) -> None:
    commands = [
        *(("--format", name) for name in MAIN_FORMATS + OTHER_FORMATS),
        ("leaks",),
        ("--phases",),
        *(("--by", name) for name in GROUPINGS),
    ]
    for shape in bench.shapes or ["mixed"]:
        path = bench.simulated(shape)
        note = "Simulated, a million events. `diff` is set against `FILE` run twice."
        bench.report.table(f"Formats: {shape}", note, "Command", *AGAINST)
        for args in commands:
            with bench.report.row(f"`{' '.join(args)}`") as cells:
                result = bench.compare(bench.tool(*args, path), bench.baseline(path))
                main = args[-1] in MAIN_FORMATS
                target = _target(shape) if main else OTHER_FORMAT_TARGET
                cells += against(result, target)
        after = bench.simulated(shape, "--seed", "1")
        with bench.report.row("`diff`") as cells:
            twice = _one_by_one([bench.tool(path), bench.tool(after)])
            result = bench.compare(bench.tool("diff", path, after), twice)
            cells += against(result, Target(faster=1))
        bench.page_size(path, 10_000_000)


def scaling(bench: Bench) -> None:
    note = f"Simulated: {MAIN_JOB}. Factors are for each tenfold step in events."
    columns = ("Time factors", "Memory factors", "Target")
    bench.report.table("Scaling", note, "Shape", *SIZES, *columns)
    for shape in bench.shapes or NAMES:
        paths = [bench.simulated(shape, "--size", size) for size in SIZES]
        with bench.report.row(shape) as cells:
            jobs = map(bench.main_job, paths)
            steps = [bench.compare(small, large) for small, large in pairwise(jobs)]
            times = [step.time_ratio for step in steps]
            memories = [step.memory_ratio for step in steps]
            cells += [cost(steps[0].first), *(cost(step.second) for step in steps)]
            cells += (", ".join(f"{f:.1f}x" for f in fs) for fs in (times, memories))
            cells.append(verdict(max(times + memories) <= 11, "at most 11x"))


def findings(bench: Bench) -> None:
    note = "Simulated, ten million events. `leaks` reads and replays too, but seeks no findings."
    columns = ("`leaks FILE`", MAIN_JOB, "Times the time", "Times the memory")
    bench.report.table("Findings", note, "Shape", *columns, "Findings")
    for shape in bench.shapes or ["mixed"]:
        path = bench.simulated(shape, "--size", "10M")
        with bench.report.row(shape) as cells:
            result = bench.compare(bench.tool("leaks", path), bench.main_job(path))
            cells += [*compared(result), str(bench.count_findings())]


def package(bench: Bench) -> None:
    paths = [ROOT / "fixtures" / "example.pickle.gz"]
    for shape in bench.shapes or ["mixed"]:
        paths += [bench.simulated(shape, "--size", size) for size in ("1M", "10M")]
    note = "`report()` writes every format. Its figures include Python's start-up."
    columns = (MAIN_JOB, "`report().data`", "Times the time", "Times the memory")
    bench.report.table("The Python package", note, "Input", *columns)
    for path in paths:
        with bench.report.row(path.name) as cells:
            cells += compared(bench.compare(bench.main_job(path), bench.package(path)))


def real(bench: Bench) -> None:
    if not (folder := os.environ.get(SNAPSHOTS)):
        print(f"\nReal files: skipped, because {SNAPSHOTS} is not set.")
        return
    note = f"Each pickle above 1 MB, start-up included: {MAIN_JOB}."
    bench.report.table("Real files", note, "Name", "File", *AGAINST)
    for path in sorted(Path(folder).rglob("*")):
        if path.is_file() and path.stat().st_size > 1_000_000 and _is_pickle(path):
            is_small = path.stat().st_size < SMALL_FILE_BYTES
            target = SMALL_FILE_TARGET if is_small else TARGET
            _file_row(bench, str(path.relative_to(folder)), path, target)
    if (path := Path(folder, "training-step.pickle")).exists():
        bench.page_size(path, 1_000_000)


def _is_pickle(path: Path) -> bool:
    """The baseline loads nothing else, and a name is no guide."""
    with path.open("rb") as file:
        return file.read(1) == b"\x80"


def ranks(bench: Bench) -> None:
    folder = bench.simulated("ranks")
    singles = [bench.tool(path) for path in sorted(folder.iterdir())]
    note = "Simulated, 100,000 events a file."
    columns = ("As a directory", "One by one", "Share of the time", "Target")
    bench.report.table("Ranks", note, "Files", *columns)
    with bench.report.row(str(RANKS)) as cells:
        result = bench.compare(bench.tool(folder), _one_by_one(singles))
        share = 1 / result.time_ratio
        cells += [cost(result.first), cost(result.second), f"{share:.2f}"]
        cells.append(verdict(share <= 0.6, "at most 0.6"))


def profiler(bench: Bench) -> None:
    path = bench.simulated("profiler", "--megabytes", str(bench.trace_megabytes))
    note = f"Simulated: {MAIN_JOB}, against `json.load` with the collector off."
    bench.report.table("Profiler trace", note, "Trace", *AGAINST)
    with bench.report.row(megabytes(path.stat().st_size)) as cells:
        result = bench.compare(bench.main_job(path), bench.baseline(path, "json"))
        cells += against(result, PROFILER_TARGET)


def _ptmem(path: Path) -> list[Command]:
    return [["ptmem", "-s", path]]


def _pt_snap(path: Path) -> list[Command]:
    return [
        ["pt-snap", "import", path, "--output-dir", path.parent, "--no-focus"],
        ["pt-snap", "report", "peak-memory", f"{path}.db"],
    ]


def _peer(bench: Bench, commands: Callable[[Path], list[Command]], path: Path) -> Cost:
    # Both peers cache beside their input, so each run gets a fresh copy.
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        copy = Path(shutil.copy(path, folder))
        return in_turn([run(command, bench.timeout) for command in commands(copy)])


def peers(bench: Bench) -> None:
    for shape in bench.shapes or ["mixed"]:
        path = bench.simulated(shape)
        note = f"Simulated, a million events, against {MAIN_JOB}."
        columns = ("stormlog-peak", "The peer", "Times our time", "Times our memory")
        bench.report.table(f"Peers: {shape}", note, "Program", *columns)
        for name, commands in (("ptmem", _ptmem), ("pt-snap-cli", _pt_snap)):
            with bench.report.row(name, ours=False) as cells:
                if not shutil.which(commands(path)[0][0]):
                    cells.append("not on PATH")
                    continue
                job = partial(_peer, bench, commands, path)
                cells += compared(bench.compare(bench.main_job(path), job))


SECTIONS = {
    section.__name__: section
    for section in (
        dumps,
        shapes,
        formats,
        scaling,
        findings,
        package,
        real,
        ranks,
        profiler,
        peers,
    )
}

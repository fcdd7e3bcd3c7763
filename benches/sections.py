"""What the benchmark measures, and the targets."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

from measure import Command, Cost, Job, best, in_turn, run, warm
from report import AGAINST, Report, against, cost, megabytes, verdict
from shapes import NAMES, RANKS, SIZES

SNAPSHOTS = "STORMLOG_PEAK_SNAPSHOTS"
MAIN_JOB = "`FILE -o x.svg -o x.json`"
MAIN_FORMATS = ("text", "svg", "json")
OTHER_FORMATS = ("xla", "markdown", "csv", "folded", "dot", "html", "preview", "pickle")
GROUPINGS = ("site", "category", "module", "tensor")


@dataclass
class Bench:
    binary: Path
    data: Path
    scratch: Path
    runs: int
    timeout: float
    shapes: list[str] | None
    trace_megabytes: int
    report: Report

    def simulated(self, *args: str) -> Path:
        """An input, made by another process so that this one stays small."""
        script = Path(__file__).with_name("generate.py")
        command: Command = [sys.executable, script, "--data", self.data, *args]
        return warm(Path(subprocess.check_output(command, text=True).rstrip("\n")))

    def tool(self, *args: str | Path) -> Job:
        return partial(run, [self.binary, *args], self.timeout)

    def main_job(self, path: Path) -> Job:
        svg, json = self.scratch / "x.svg", self.scratch / "x.json"
        return self.tool(path, "-o", svg, "-o", json)

    def baseline(self, path: Path, module: str = "pickle") -> Job:
        """Only loads the file, with the collector off and no clean-up at exit."""
        modules, opener = f"gc, os, sys, {module}", "open"
        if path.suffix == ".gz":
            modules, opener = modules + ", gzip", "gzip.open"
        elif path.suffix == ".zst":  # The standard library cannot read it.
            path = warm(path.with_suffix(""))
        load = f"data = {module}.load({opener}(sys.argv[1], 'rb'))"
        code = f"import {modules}; gc.disable(); {load}; os._exit(0)"
        return partial(run, [sys.executable, "-c", code, path], self.timeout)

    def page_row(self, path: Path, limit: int) -> None:
        with self.report.row(f"page for {path.name}") as cells:
            page = self.scratch / "x.html"
            page.write_bytes(b"")
            self.tool(path, "-o", page)()
            size = page.stat().st_size
            target = verdict(0 < size < limit, f"under {limit / 1e6:g} MB")
            cells += [megabytes(size), "", "", "", target]


def shapes(bench: Bench) -> None:
    note = f"Simulated, a million events: {MAIN_JOB}. zstd has the plain baseline."
    bench.report.table("Shapes", note, "Shape", "File", *AGAINST)
    for shape in bench.shapes or NAMES:
        path = bench.simulated(shape)
        with bench.report.row(shape) as cells:
            tool, base = best(bench.runs, bench.main_job(path), bench.baseline(path))
            cells += [megabytes(path.stat().st_size), *against(tool, base, 8, 7)]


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
                job = bench.tool(*args, path)
                tool, base = best(bench.runs, job, bench.baseline(path))
                main = args[-1] in MAIN_FORMATS
                cells += against(tool, base, 8, 7) if main else against(tool, base, 2)
        after = bench.simulated(shape, "--seed", "1")
        with bench.report.row("`diff`") as cells:
            diff = bench.tool("diff", path, after)
            tool, single = best(bench.runs, diff, bench.tool(path))
            cells += against(tool, in_turn([single, single]), 1)
        bench.page_row(path, 10_000_000)


def scaling(bench: Bench) -> None:
    note = f"Simulated: {MAIN_JOB}. Factors are for each tenfold step in events."
    columns = ("Time factors", "Memory factors", "Target")
    bench.report.table("Scaling", note, "Shape", *SIZES, *columns)
    for shape in bench.shapes or NAMES:
        paths = [bench.simulated(shape, "--size", size) for size in SIZES]
        with bench.report.row(shape) as cells:
            costs = best(bench.runs, *map(bench.main_job, paths))
            times = [b.seconds / a.seconds for a, b in pairwise(costs)]
            memories = [b.memory / a.memory for a, b in pairwise(costs)]
            cells += map(cost, costs)
            cells += (", ".join(f"{f:.1f}x" for f in fs) for fs in (times, memories))
            cells.append(verdict(max(times + memories) <= 11, "at most 11x"))


def real(bench: Bench) -> None:
    if not (folder := os.environ.get(SNAPSHOTS)):
        print(f"\nReal files: skipped, because {SNAPSHOTS} is not set.")
        return
    note = f"Each pickle above 1 MB, start-up included: {MAIN_JOB}."
    bench.report.table("Real files", note, "File", *AGAINST)
    for path in sorted(Path(folder).rglob("*")):
        if path.is_file() and path.stat().st_size > 1_000_000 and _is_pickle(path):
            with bench.report.row(str(path.relative_to(folder))) as cells:
                job = bench.main_job(warm(path))
                tool, base = best(bench.runs, job, bench.baseline(path))
                cells += against(tool, base, 4)
    if (path := Path(folder, "training-step.pickle")).exists():
        bench.page_row(path, 1_000_000)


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
        together, apart = best(
            bench.runs, bench.tool(folder), lambda: in_turn([job() for job in singles])
        )
        share = together.seconds / apart.seconds
        cells += [cost(together), cost(apart), f"{share:.2f}"]
        cells.append(verdict(share <= 0.6, "at most 0.6"))


def profiler(bench: Bench) -> None:
    path = bench.simulated("profiler", "--megabytes", str(bench.trace_megabytes))
    note = f"Simulated: {MAIN_JOB}, against `json.load` with the collector off."
    bench.report.table("Profiler trace", note, "Trace", *AGAINST)
    with bench.report.row(megabytes(path.stat().st_size)) as cells:
        job = bench.main_job(path)
        tool, base = best(bench.runs, job, bench.baseline(path, "json"))
        cells += against(tool, base, 3, 5)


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
        columns = ("Cost", "Times our time", "Times our memory")
        bench.report.table(f"Peers: {shape}", note, "Program", *columns)
        with bench.report.row("stormlog-peak") as cells:
            cells += map(cost, best(bench.runs, bench.main_job(path)))
        for name, commands in (("ptmem", _ptmem), ("pt-snap-cli", _pt_snap)):
            with bench.report.row(name, ours=False) as cells:
                if not shutil.which(commands(path)[0][0]):
                    cells.append("not on PATH")
                    continue
                job = partial(_peer, bench, commands, path)
                tool, peer = best(bench.runs, bench.main_job(path), job)
                cells += [cost(peer), f"{peer.seconds / tool.seconds:.0f}x"]
                cells.append(f"{peer.memory / tool.memory:.0f}x")


SECTIONS = {
    section.__name__: section
    for section in (shapes, formats, scaling, real, ranks, profiler, peers)
}

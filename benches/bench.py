"""The inputs and the jobs that the sections share."""

import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import Command, Comparison, Job, paired, run, warm
from report import Report, megabytes, verdict

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


@dataclass
class Bench:
    binary: Path
    data: Path
    scratch: Path
    runs: int
    timeout: float
    shapes: list[str] | None
    torch_pythons: list[Path]
    trace_megabytes: int
    report: Report

    def simulated(self, *args: str) -> Path:
        """An input, made by another process so that this one stays small."""
        script = HERE / "generate.py"
        command: Command = [sys.executable, script, "--data", self.data, *args]
        return warm(Path(subprocess.check_output(command, text=True).rstrip("\n")))

    def make_dump(self, python: Path, stacks: str) -> None:
        """Has the PyTorch of `python` write a dump on the stand-in, unless it is already there."""
        code = "import importlib.metadata as m; print(m.version('torch'))"
        version = subprocess.check_output([python, "-c", code], text=True).strip()
        path = self.data / f"torch-{version}-{stacks}.pickle"
        if path.exists():
            return
        print(f"training for {path.name}", file=sys.stderr)
        self.data.mkdir(parents=True, exist_ok=True)
        options = ["--gpu", "a100-80gb", "--steps", "all", "--allow-writes"]
        program: Command = [python, "-I", HERE / "dump.py", path, stacks]
        command: Command = [self.binary, "run", *options, "--", *program]
        # With our recorder kept out, `run` fails even when the program does not.
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if not path.exists():
            sys.exit(f"PyTorch wrote no dump:\n{done.stderr}")

    def compare(self, first: Job, second: Job) -> Comparison:
        return paired(self.runs, first, second)

    def tool(self, *args: str | Path) -> Job:
        return partial(run, [self.binary, *args], self.timeout)

    def main_job(self, path: Path) -> Job:
        svg, json = self.scratch / "x.svg", self.scratch / "x.json"
        return self.tool(path, "-o", svg, "-o", json)

    def count_findings(self) -> int:
        """In the last main job's JSON, which another process loads so that this one stays small."""
        code = "import json, sys; print(len(json.load(sys.stdin)['findings']))"
        with (self.scratch / "x.json").open("rb") as file:
            return int(
                subprocess.check_output([sys.executable, "-c", code], stdin=file)
            )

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

    def package(self, path: Path) -> Job:
        """A Python that imports the package of this checkout, and asks it for the JSON."""
        code = "import stormlog_peak, sys; stormlog_peak.report(sys.argv[1]).data"
        variables = [f"STORMLOG_PEAK={self.binary}", f"PYTHONPATH={ROOT / 'python'}"]
        command: Command = ["env", *variables, sys.executable, "-c", code, path]
        return partial(run, command, self.timeout)

    def page_size(self, path: Path, limit: int) -> None:
        self.report.table("The page", "`FILE -o x.html`.", "Input", "Page", "Target")
        with self.report.row(path.name) as cells:
            page = self.scratch / "x.html"
            page.write_bytes(b"")
            self.tool(path, "-o", page)()
            size = page.stat().st_size
            target = verdict(0 < size < limit, f"under {limit / 1e6:g} MB")
            cells += [megabytes(size), target]

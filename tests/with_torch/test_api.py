"""The Python package on files and snapshots. `test_api_record.py` has `record()`."""

import gzip
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from support import ROOT, TOOL, Case

sys.path.insert(0, str(ROOT / "python"))
import stormlog_peak
from stormlog_peak._options import DiffOptions, ReportOptions

EXAMPLE = ROOT / "fixtures/example.pickle.gz"
EXTENSIONS = ("txt", "md", "json", "csv", "svg", "html", "preview.html")
EXTENSIONS += ("xla", "folded", "dot", "pickle")


def snapshot_with(size):
    frames = [{"filename": "train.py", "line": 7, "name": "step"}]
    events = [
        {"action": action, "addr": 1 << 30, "size": size, "stream": 0, "frames": frames}
        for action in ("alloc", "free_requested", "free_completed")
    ]
    return {"segments": [], "device_traces": [events]}


class Reports(Case):
    def test_every_format_is_the_commands_own_even_after_the_input_has_gone(self):
        copy = Path(shutil.copy(EXAMPLE, self.folder))
        outputs = [f"--output=command.{extension}" for extension in EXTENSIONS]
        flags = ["--by=category", "--at=900", "--phases", "--category=mine=forward"]
        printed = self.tool(copy, *flags, "--device=0", *outputs).stdout

        scratch = self.folder / "scratch"
        scratch.mkdir()
        with mock.patch.object(tempfile, "tempdir", str(scratch)):
            report = stormlog_peak.report(
                copy,
                by="category",
                at=900,
                phases=True,
                category={"mine": "forward"},
                device=0,
                full=False,
                focus=None,
            )
        self.assertEqual(list(scratch.iterdir()), [])
        copy.unlink()

        self.assertEqual(f"{report}\n", printed)
        self.assertEqual(
            report.data, json.loads((self.folder / "command.json").read_text())
        )
        for extension in EXTENSIONS:
            ours = self.folder / f"ours.{extension}"
            report.save(ours)
            expected = (self.folder / f"command.{extension}").read_bytes()
            self.assertEqual(ours.read_bytes(), expected, extension)

    def test_a_path_is_never_taken_for_an_option_or_a_command(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        for name in ("-", "--help", "diff", "run"):
            Path(name).write_bytes(pickle.dumps(snapshot_with(512)))
            report = stormlog_peak.report(name, hide="-x")
            self.assertEqual(report.data["breakdown"]["bytes"], 512, name)
        report.save("-o.svg")
        self.assertIn("</svg>", Path("-o.svg").read_text())

    def test_a_side_of_a_diff_is_a_path_a_snapshot_or_a_report(self):
        before, after = snapshot_with(512), snapshot_with(4096)
        path = self.folder / "before.pickle.gz"
        path.write_bytes(gzip.compress(pickle.dumps(before)))
        for side in (path, before, stormlog_peak.report(before, by="module")):
            self.assertEqual(stormlog_peak.diff(side, after).data["delta"], 3584)
        ranks = stormlog_peak.report(before, after).data["ranks"]
        self.assertEqual(ranks["worst"]["path"], "rank1.pickle")
        self.assertFalse(stormlog_peak.leaks(before).data["can_tell"])

    def test_an_out_of_memory_error_gets_the_verdict_of_its_message(self):
        error = RuntimeError(
            "CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 16.00 GiB total capacity; "
            "14.00 GiB already allocated; 1.00 GiB free; 14.50 GiB reserved in total by PyTorch)"
        )
        report = stormlog_peak.report(error)
        [oom] = report.data["files"][0]["devices"][0]["ooms"]
        self.assertEqual((oom["size"], oom["cause"]), (2 << 30, "capacity"))
        self.assertIn("This is not fragmentation", report._repr_html_())

    def test_each_option_of_the_command_is_a_keyword(self):
        for arguments, options in (([], ReportOptions), (["diff"], DiffOptions)):
            help_text = self.tool(*arguments, "--help").stdout
            flags = set(re.findall(r"(?m)^ +(?:-., )?--([a-z-]+)", help_text))
            flags -= {"help", "version", "output", "format", "out-dir"}
            keywords = {name.replace("_", "-") for name in options.__annotations__}
            self.assertEqual(keywords, flags)

    def test_a_failed_gate_is_a_result(self):
        before, after = snapshot_with(512), snapshot_with(4096)
        self.assertTrue(stormlog_peak.report(after, budget=4096).passed)
        for result in (
            stormlog_peak.report(after, budget="1KiB"),
            stormlog_peak.diff(before, after, max_increase="5%"),
        ):
            self.assertEqual((result.passed, result.exit_code), (False, 4))
            self.assertEqual(result.data["budget"]["exceeded"][0]["peak"], 4096)
            self.assertIn("4.00 KiB", result.message)

    def test_errors_carry_the_commands_message_and_exit_code(self):
        missing = self.folder / "missing.pickle"
        said = self.tool(missing, exit_code=5).stderr
        with self.assertRaises(stormlog_peak.InputError) as caught:
            stormlog_peak.report(missing)
        self.assertEqual(f"stormlog-peak: {caught.exception}\n", said)
        self.assertEqual(caught.exception.exit_code, 5)

        # As a notebook's kernel does.
        with (
            mock.patch.dict(os.environ, CLICOLOR_FORCE="1"),
            self.assertRaisesRegex(stormlog_peak.UsageError, "^invalid value 'colour'"),
        ):
            stormlog_peak.report(EXAMPLE, by="colour")
        with self.assertRaisesRegex(stormlog_peak.InputError, "^snapshot.pickle: "):
            stormlog_peak.report({"weights": 1})
        with self.assertRaisesRegex(TypeError, "no option 'format'"):
            stormlog_peak.report(EXAMPLE, format="json")
        with self.assertRaisesRegex(TypeError, "not int"):
            stormlog_peak.report(3)

        good = self.folder / "good.pickle"
        good.write_bytes(pickle.dumps(snapshot_with(512)))
        (self.folder / "cut.pickle").write_bytes(good.read_bytes()[:-20])
        with self.assertRaisesRegex(stormlog_peak.InputError, "cut.pickle") as caught:
            stormlog_peak.report(self.folder)
        report = caught.exception.report
        self.assertEqual(report.data["breakdown"]["bytes"], 512)

        with self.assertRaisesRegex(stormlog_peak.UsageError, "would be lost"):
            report.save(good)
        self.assertEqual(pickle.loads(good.read_bytes()), snapshot_with(512))
        with self.assertRaisesRegex(stormlog_peak.UsageError, "Use one of .txt"):
            report.save(self.folder / "peak.png")
        with self.assertRaisesRegex(stormlog_peak.Error, "cannot be written"):
            report.save(self.folder / "no folder/peak.svg")

    def test_the_binary_is_found_beside_the_package_which_imports_no_torch(self):
        layouts = {"target": "target/bin", "user/lib/python3/site-packages": "user/bin"}
        for packages, scripts in layouts.items():
            package = self.folder / packages / "stormlog_peak"
            shutil.copytree(ROOT / "python/stormlog_peak", package)
            (self.folder / scripts).mkdir()
            (self.folder / scripts / "stormlog-peak").symlink_to(TOOL)
            done = subprocess.run(
                [sys.executable, "-X", "importtime", "-m", "stormlog_peak"]
                + [EXAMPLE, "--budget=1"],
                env={"PYTHONPATH": str(package.parent), "PATH": ""},
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual(done.returncode, 4, done.stderr)
            self.assertIn("Peak allocated", done.stdout)
            self.assertNotRegex(done.stderr, r"\| +torch\n")

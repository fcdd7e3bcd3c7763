"""The model of the allocator, and the settings that it advises, against PyTorch's own allocator."""

import json
import sys

from support import ROOT, Case

RECORDED = ROOT / "fixtures/allocator"
WASTES = ROOT / "tests/with_torch/wastes"
DOES_NOT_FIT = 4
NOTHING_RECORDED = 5


class Model(Case):
    def test_pytorch_does_what_the_model_is_held_against(self):
        gpu = ["--gpu", "a100-80gb", "--gpu-memory", "66GiB", "--allow-writes"]
        self.tool(
            "run",
            *gpu,
            "--",
            sys.executable,
            "-E",
            RECORDED / "record.py",
            ".",
            exit_code=NOTHING_RECORDED,
        )
        self.assertEqual(
            (self.folder / "calls.txt").read_text(),
            (RECORDED / "calls.txt").read_text(),
        )
        [written] = self.folder.glob("torch-*.json")
        outcomes = json.loads(written.read_text())
        self.assertGreaterEqual(len(outcomes), 8)
        # Any release must behave as one of those that were recorded, under the settings that it has.
        releases = [
            json.loads(path.read_text()) for path in RECORDED.glob("torch-*.json")
        ]
        self.assertIn(
            outcomes,
            [{key: release.get(key) for key in outcomes} for release in releases],
        )


class Settings(Case):
    def record(self, program, *arguments, memory="40GiB", exit_code=0):
        """Return the report, and its findings of the kind `expandable_segments`."""
        options = [
            "--gpu",
            "a100-80gb",
            "--gpu-memory",
            memory,
            "--steps",
            "all",
            "--snapshot",
            "job.pickle",
        ]
        self.tool("run", *options, WASTES / program, *arguments, exit_code=exit_code)
        report = self.report("job.pickle")
        return report, [
            finding
            for finding in report["findings"]
            if finding["kind"] == "expandable_segments"
        ]

    def test_expandable_segments_reserve_what_was_predicted(self):
        _, [finding] = self.record("expandable_segments.py")
        cured, findings = self.record("expandable_segments.py", "cured")
        self.assertEqual((finding["metric"], finding["exact"]), ("reserved", True))
        self.assertEqual(
            finding["peak_after"], cured["files"][0]["devices"][0]["peaks"]["reserved"]
        )
        self.assertEqual(findings, [])

    def test_a_job_that_is_said_to_fit_with_expandable_segments_does(self):
        _, [finding] = self.record(
            "pinned_segments.py", 700, memory="1GiB", exit_code=DOES_NOT_FIT
        )
        cured, findings = self.record("pinned_segments.py", 700, "cured", memory="1GiB")
        self.assertIs(finding["fits"], True)
        self.assertEqual(finding["peak_after"], cured["prediction"]["needs"])
        self.assertEqual(findings, [])

    def test_expandable_segments_are_not_advised_where_their_pages_do_not_fit(self):
        # The tensors take 1,022 MiB, and pages of 20 MiB would take 1,040.
        report, [finding] = self.record(
            "pinned_segments.py", 992, memory="1GiB", exit_code=DOES_NOT_FIT
        )
        self.assertIs(finding["fits"], False)
        self.assertNotIn(
            "expandable", report["files"][0]["devices"][0]["ooms"][0]["advice"]
        )

    def test_a_cure_that_is_said_to_make_a_job_fit_does(self):
        report, _ = self.record(
            "kept_outputs.py", memory="1GiB", exit_code=DOES_NOT_FIT
        )
        self.assertEqual(
            [
                finding["fits"]
                for finding in report["findings"]
                if finding["kind"] == "leak"
            ],
            [True],
        )
        self.assertIn(
            "kept_outputs.py", report["files"][0]["devices"][0]["ooms"][0]["advice"]
        )
        cured, _ = self.record("kept_outputs.py", "cured", memory="1GiB")
        self.assertIs(cured["prediction"]["fits"], True)

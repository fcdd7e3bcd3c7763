"""The command `run` as a whole: verdicts, exit codes, messages and what it keeps."""

import json

from support import ROOT, Case

EXAMPLE = ROOT / "examples/train.py"
MIB = 1 << 20

ALLOCATES = """
    import sys
    import torch

    held = torch.empty(int(sys.argv[1]) << 20, dtype=torch.uint8, device="cuda")
    sys.exit(int(sys.argv[2]))
"""


class Verdicts(Case):
    def predict(self, *arguments, exit_code=0):
        options = ["--gpu", "rtx3090", "--snapshot", "run.pickle", "-o", "r.json"]
        self.done = self.tool("run", *options, *arguments, exit_code=exit_code)
        return json.loads((self.folder / "r.json").read_text())["prediction"]

    def test_a_job_fits_exactly_when_the_gpu_has_what_it_needs(self):
        self.write("a.py", ALLOCATES)
        fits = self.predict("--gpu-memory", "100MiB", "a.py", 100, 0)
        expected = {"gpu": "rtx3090", "capacity": 100 * MIB, "needs": 100 * MIB}
        self.assertEqual(fits, {**fits, **expected, "fits": True, "exact": True})
        self.assertIn("Predicted to fit rtx3090", self.done.stdout)

        fails = self.predict("--gpu-memory", "100MiB", "a.py", 102, 0, exit_code=4)
        expected.update(fits=False, needs=102 * MIB, over=2 * MIB)
        self.assertEqual(fails, {**fails, **expected})
        self.assertIn("Out of memory: 102 MiB asked for", self.done.stdout)

    def test_fragmentation_is_told_from_tensors_that_are_too_large(self):
        source = """
            import torch

            def block(mebibytes):
                return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")

            block(80)
            pin = block(20)
            block(70)
        """
        self.write("a.py", source)
        found = self.predict("--gpu-memory", "100MiB", "a.py", exit_code=4)
        self.assertEqual(found["needs"], 150 * MIB)
        self.assertIn("Its tensors alone would fit, at 90.0 MiB", self.done.stdout)
        self.assertIn("expandable_segments", self.done.stdout)

    def test_the_example_stops_after_three_steps_or_runs_out_in_its_second(self):
        self.assertTrue(self.predict(EXAMPLE, "--batch", 4)["fits"])
        leaks = self.tool("leaks", "run.pickle", "--format", "json")
        self.assertEqual(json.loads(leaks.stdout)["steps"], 3)
        fails = self.predict(EXAMPLE, exit_code=4)
        self.assertEqual((fails["fits"], fails["failed_step"]), (False, 2))
        self.assertIn("h100", fails["would_fit"])
        self.assertLessEqual(len(self.done.stdout.splitlines()), 50)
        self.assertIn("train_step train.py", self.done.stdout)

        # The peak is the one that a GPU with room to spare shows.
        peak = self.report("run.pickle")["breakdown"]["bytes"]
        roomy = self.predict("--gpu-memory", "100GiB", EXAMPLE)
        self.assertEqual(roomy["needs"], fails["needs"])
        self.assertEqual(self.report("run.pickle")["breakdown"]["bytes"], peak)

    def test_an_optimizer_that_steps_seldom_is_waited_for(self):
        source = """
            import torch

            weights = [torch.zeros(size, device="cuda", requires_grad=True) for size in (1, 10 << 20)]
            critic, generator = [torch.optim.Adam([weight]) for weight in weights]
            while True:
                for optimizer in [critic] * 5 + [generator]:
                    optimizer.param_groups[0]["params"][0].sum().backward()
                    optimizer.step()
        """
        self.write("a.py", source)
        # The generator's weights, gradients and two moments.
        self.assertGreater(self.predict("a.py")["needs"], 4 * 40 * MIB)
        self.assertLess(self.predict("--steps", 3, "a.py")["needs"], 2 * 40 * MIB)

    def test_a_program_that_fails_keeps_its_code_and_gets_no_verdict(self):
        self.write("a.py", ALLOCATES)
        self.assertIsNone(self.predict("a.py", 10, 7, exit_code=7)["fits"])
        self.assertIsNone(self.report("run.pickle")["prediction"]["fits"])

    def test_a_program_that_swallows_every_failure_does_not_fit(self):
        source = """
            import torch

            try:
                torch.empty(1 << 40, dtype=torch.uint8, device="cuda")
            except torch.cuda.OutOfMemoryError:
                print("skipping this batch")
        """
        self.write("a.py", source)
        self.assertFalse(self.predict("a.py", exit_code=4)["fits"])


class Recordings(Case):
    def test_the_recording_is_kept_and_named_even_if_the_report_fails(self):
        self.write("a.py", ALLOCATES)
        options = ["--gpu", "h100", "--at", "oom"]
        done = self.tool(
            "run", *options, "a.py", 10, 0, exit_code=2, TMPDIR=str(self.folder)
        )
        (kept,) = self.folder.glob("stormlog-peak-*/*")
        self.assertIn(str(kept), done.stderr)
        self.assertEqual(self.report(kept)["breakdown"]["bytes"], 10 * MIB)

    def test_with_no_gpu_it_says_what_to_use(self):
        self.write("a.py", ALLOCATES)
        done = self.tool("run", "a.py", 10, 0, exit_code=1, CUDA_VISIBLE_DEVICES="")
        self.assertIn("--gpu a100-80gb", done.stderr)

"""The command `fit`, on programs whose answers are known or are checked by `run`."""

import json

from support import ROOT, Case

EXAMPLE = ROOT / "examples/train.py"
MIB = 1 << 20

# Holds 100 MiB, and 20 MiB per unit of a batch that it halves until there is room.
SHRINKS = """
    import sys
    import torch

    def block(mebibytes):
        return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")

    batch = int(sys.argv[1].removeprefix("--batch="))
    assert batch <= int(sys.argv[2]), "the table of positions is too short"
    print("the program's own output")
    weights = block(100)
    while batch:
        try:
            block(20 * batch)
            break
        except torch.cuda.OutOfMemoryError:
            batch //= 2
"""


class Searches(Case):
    def fit(self, *arguments, exit_code=0):
        options = ["--gpu", "rtx3090", "--snapshot", "best.pickle", "-o", "fit.json"]
        self.done = self.tool("fit", *options, *arguments, exit_code=exit_code)
        return json.loads((self.folder / "fit.json").read_text())

    def test_the_example_gets_a_batch_that_run_confirms(self):
        found = self.fit("-o", "best.svg", "--", "python", EXAMPLE, "--batch", "{}")
        best = found["best"]
        trials = {trial["value"]: trial for trial in found["trials"]}
        self.assertLessEqual(len(trials), 8)
        self.assertEqual(
            (trials[best]["fits"], trials[best + 1]["fits"]), (True, False)
        )
        self.assertEqual(found["growth"]["per_square"], 0)

        kept = self.report("best.pickle")
        self.assertEqual(kept["breakdown"]["bytes"], trials[best]["peak"])
        self.assertIn("train_step", (self.folder / "best.svg").read_text())
        run = ["run", "--gpu", "rtx3090", "--snapshot", "run.pickle"]
        self.tool(*run, EXAMPLE, "--batch", best)
        self.tool(*run, "--at", "oom", EXAMPLE, "--batch", best + 1, exit_code=4)

    def test_a_program_that_shrinks_its_batch_does_not_fit_at_that_value(self):
        self.write("a.py", SHRINKS)
        found = self.fit("--gpu-memory", "1110MiB", "a.py", "--batch={}", 1000)
        self.assertEqual(found["best"], 50)
        growth = found["growth"]
        self.assertEqual((growth["fixed"], growth["per_unit"]), (100 * MIB, 20 * MIB))
        self.assertIn("Trial 1: 8 fits", self.done.stderr)
        self.assertNotIn("own output", self.done.stdout + self.done.stderr)

    def test_it_says_so_if_even_1_does_not_fit(self):
        self.write("a.py", SHRINKS)
        found = self.fit("--gpu-memory", "30MiB", "a.py", "{}", 1000, exit_code=4)
        self.assertIsNone(found["best"])
        self.assertIn("Even 1 is predicted not to fit", self.done.stdout)
        self.assertFalse(self.report("best.pickle")["prediction"]["fits"])

    def test_it_says_so_if_the_value_makes_no_difference(self):
        self.write("a.py", SHRINKS)
        found = self.fit("a.py", 4, "{}", exit_code=2)
        self.assertEqual((found["best"], found["conclusion"]), (None, "no_difference"))

    def test_another_failure_is_shown_and_not_taken_for_memory(self):
        self.write("a.py", SHRINKS)
        found = self.fit("a.py", "{}", 2)
        self.assertEqual((found["best"], found["conclusion"]), (2, "fails_above"))
        self.assertIn("the table of positions is too short", self.done.stderr)

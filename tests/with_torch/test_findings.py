"""Each finding's figure against the peak of the cured program. The programs are in wastes/."""

import pickle
from pathlib import Path

from support import Case

WASTES = Path(__file__).parent / "wastes"
# How far a predicted peak may be off, as a part of the original peak.
EXACT, ESTIMATE = 0.02, 0.10


class FindingsCase(Case):
    def record(self, program, *arguments, gpu=("--gpu", "a100-80gb"), exit_code=0):
        """Return the snapshot of a whole run."""
        snapshot = self.folder / ("-".join([program, *arguments]) + ".pickle")
        ours = [*gpu, "--steps", "all", "--snapshot", snapshot]
        self.text = self.tool(
            "run", *ours, WASTES / program, *arguments, exit_code=exit_code
        ).stdout
        return snapshot

    def python_only(self, snapshot):
        """Make what PyTorch writes by itself with `stacks="python"`."""
        whole = pickle.loads(snapshot.read_bytes())
        plain = {key: whole[key] for key in whole if not key.startswith("stormlog")}
        events = [event for trace in plain["device_traces"] for event in trace]
        blocks = [block for each in plain["segments"] for block in each["blocks"]]
        for entry in events + blocks:
            frames = entry["frames"]
            entry["frames"] = [
                each for each in frames if each["filename"][-3:] == ".py"
            ]
        path = snapshot.with_suffix(".python-only")
        path.write_bytes(pickle.dumps(plain))
        return path

    def assert_cure(self, kind, wasteful, cured, tolerance):
        """Check the finding from native stacks and from Python's, and return the first."""
        findings = []
        for stacks in (Path, self.python_only):
            before, after = self.report(stacks(wasteful)), self.report(stacks(cured))
            [finding] = [each for each in before["findings"] if each["kind"] == kind]
            peak = before["breakdown"]["bytes"]
            self.assertEqual(finding["saves"] + finding["peak_after"], peak)
            self.assertAlmostEqual(
                finding["peak_after"],
                after["breakdown"]["bytes"],
                delta=tolerance * peak,
            )
            self.assertTrue(tolerance == EXACT or not finding["exact"])
            self.assertNotIn(kind, [each["kind"] for each in after["findings"]])
            findings.append(finding)
        return findings[0]

    def check(self, kind, program, *arguments, tolerance, at=None):
        """`at` is a part of the source line that the finding must name."""
        wasteful = self.record(program, *arguments)
        cured = self.record(program, *arguments, "cured")
        finding = self.assert_cure(kind, wasteful, cured, tolerance)
        if at:
            name, line = finding["site"].split()[-1].split(":")
            self.assertIn(at, (WASTES / name).read_text().splitlines()[int(line) - 1])
        return finding


class Lifetimes(FindingsCase):
    def test_an_evaluation_keeps_a_graph(self):
        self.check("no_grad", "no_grad.py", tolerance=EXACT, at="logits = model(")

    def test_outputs_are_left_over(self):
        self.check("left_over", "old_outputs.py", tolerance=EXACT, at="logits = ")

    def test_a_retained_graph_is_left_over(self):
        finding = self.check(
            "left_over", "old_outputs.py", "retained", tolerance=EXACT, at="hidden = "
        )
        self.assertIn("graph", finding["advice"])

    def test_gradients_are_cleared_late_or_only_zeroed(self):
        cured = self.record("old_gradients.py", "cured")
        late = self.record("old_gradients.py")
        finding = self.assert_cure("left_over", late, cured, EXACT)
        self.assertIn("old_gradients.py:15", finding["site"])
        zeroed = self.record("old_gradients.py", "zeroed")
        finding = self.assert_cure("left_over", zeroed, cured, EXACT)
        self.assertIn("set_to_none=True", finding["advice"])

    def test_autocast_caches_the_weights(self):
        self.check(
            "autocast_cache", "autocast_cache.py", tolerance=EXACT, at=", autocast:"
        )


class Optimizers(FindingsCase):
    def test_temporaries_set_the_peak(self):
        kind = "optimizer_temporaries"
        self.check(kind, f"{kind}.py", tolerance=EXACT, at="optimizer.step()")

    def test_the_state_is_large(self):
        self.check("optimizer_state", "optimizer_state.py", tolerance=ESTIMATE)


class Layers(FindingsCase):
    def test_attention_stores_its_scores(self):
        self.check("attention", "attention.py", tolerance=ESTIMATE, at="F.softmax")

    def test_the_loss_holds_all_logits(self):
        self.check("logits", "logits.py", tolerance=ESTIMATE, at="F.cross_entropy")

    def test_blocks_keep_their_activations(self):
        kind = "checkpointing"
        finding = self.check(kind, f"{kind}.py", tolerance=ESTIMATE, at="x = block(x)")
        self.assertIn("Block (8 calls", finding["advice"])

    def test_blocks_that_the_loop_itself_calls_are_named_by_their_paths(self):
        wasteful, cured = (
            self.record("residual.py"),
            self.record("residual.py", "cured"),
        )
        before, after = self.report(wasteful), self.report(cured)
        finding = before["findings"][0]
        self.assertIn("the submodules 0 to 7", finding["advice"])
        self.assertAlmostEqual(
            finding["peak_after"],
            after["breakdown"]["bytes"],
            delta=ESTIMATE * before["breakdown"]["bytes"],
        )

    def test_a_transformers_model_is_told_its_own_switches(self):
        wasteful = self.record("llama.py")
        for kind, switch in [
            ("attention", 'attn_implementation="sdpa"'),
            ("checkpointing", "gradient_checkpointing_enable()"),
        ]:
            cured = self.record("llama.py", kind)
            finding = self.assert_cure(kind, wasteful, cured, ESTIMATE)
            self.assertIn(switch, finding["advice"])


class Fitting(FindingsCase):
    def test_a_change_that_is_said_to_fit_does(self):
        gpu = ("--gpu", "a100-80gb", "--gpu-memory", "2GiB")
        report = self.report(self.record("attention.py", gpu=gpu, exit_code=4))
        fitting = {each["kind"] for each in report["findings"] if each["fits"]}
        self.assertIn("attention", fitting)
        self.assertIn("should fit", self.text)
        self.record("attention.py", "cured", gpu=gpu)

    def test_changes_that_fit_only_together_say_so(self):
        gpu = ("--gpu", "a100-80gb", "--gpu-memory", "3GiB")
        report = self.report(self.record("logits.py", gpu=gpu, exit_code=4))
        together = report["findings_together"]
        self.assertLess(together["peak_after"], report["findings"][0]["peak_after"])
        self.assertTrue(together["fits"])

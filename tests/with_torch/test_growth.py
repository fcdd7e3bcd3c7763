"""The findings about steps, each held against the program with its cure."""

from pathlib import Path

from support import Case

WASTES = Path(__file__).parent / "wastes"
# All three are estimates, which may be off by this part of the original peak.
TOLERANCE = 0.1


class Cures(Case):
    def predict(self, kind, *arguments):
        """Return the program's peak, and its findings of this kind."""
        options = ["--gpu", "a100-40gb", "--steps", "all", "--snapshot", "run.pickle"]
        self.tool("run", *options, WASTES / f"{kind}.py", *arguments)
        report = self.report("run.pickle")
        findings = [found for found in report["findings"] if found["kind"] == kind]
        return report["breakdown"]["bytes"], findings

    def check(self, kind, statement):
        """Return the advice, which must name the line that starts with `statement`."""
        peak, (finding,) = self.predict(kind)
        cured_peak, still_found = self.predict(kind, "cured")
        self.assertAlmostEqual(
            finding["peak_after"], cured_peak, delta=TOLERANCE * peak
        )
        self.assertLess(cured_peak, (1 - 2 * TOLERANCE) * peak)
        self.assertEqual(still_found, [])
        lines = (WASTES / f"{kind}.py").read_text().splitlines()
        line = lines[int(finding["site"].rpartition(":")[2]) - 1]
        self.assertTrue(line.strip().startswith(statement), line)
        return finding["advice"]

    def test_a_kept_loss(self):
        self.assertIn("144 MiB a step", self.check("leak", "loss ="))

    def test_a_reference_cycle(self):
        self.assertIn("128 MiB a step", self.check("cycle", "record ="))

    def test_one_long_batch(self):
        self.assertIn("step 4", self.check("outlier_step", "model(batch)"))

"""Categories in recordings that began late, against what the programs' own tensors held."""

import json

from support import ROOT, Case

PROGRAM = ROOT / "tests/with_torch/programs/late_recordings.py"
# The program has more. Each of these takes another way through the rules.
JOBS = ["adamw_fused", "kept_gradients", "lora", "inference_cache", "resnet_inference"]


class LateRecordings(Case):
    def test_weights_and_optimizer_state_are_inferred(self):
        options = ["--gpu", "h100", "--allow-writes", "--steps", "all"]
        self.tool("run", *options, "--snapshot", "kept/", PROGRAM, ".", *JOBS)
        for name in (f"{job}-{stacks}" for job in JOBS for stacks in ("all", "python")):
            truth = json.loads((self.folder / f"{name}.json").read_text())
            at_end = ["--at", "end", "--metric", "requested"]
            found = self.report(f"{name}.pickle", *at_end)["breakdown"]["categories"]
            for category in ("parameter", "optimizer"):
                with self.subTest(job=name, category=category):
                    self.assertAlmostEqual(
                        found[category], truth[category], delta=truth[category] * 0.01
                    )

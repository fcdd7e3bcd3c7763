"""The programs that people have, each run to its end on the stand-in. They are in programs/."""

import json
import math
import re
from importlib.metadata import version
from pathlib import Path

from programs.facts import PREFIX
from support import Case

PROGRAMS = Path(__file__).parent / "programs"
MIB = 1 << 20
# By default, transformers fetches kernels for a model that it loads onto a GPU.
NO_DOWNLOADS = {"HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "0"}
# The allocator rounds each block up, and models have buffers besides their parameters.
ROUNDING = 0.1


class EverydayCase(Case):
    def run_program(self, name, *arguments, gpu, exit_code=0):
        ours = ["--gpu", gpu, "--steps", "all", "--snapshot", "run.pickle"]
        command = [PROGRAMS / name, *arguments]
        return self.tool("run", *ours, *command, exit_code=exit_code, **NO_DOWNLOADS)

    def facts_of(self, name, *arguments, gpu="a100-40gb"):
        """Run a program that fits and stays within what is covered, and return what it told."""
        done = self.run_program(name, *arguments, gpu=gpu)
        self.assertNotIn("stormlog-peak: The program", done.stderr)
        self.assertIn(f"Predicted to fit {gpu}", done.stdout)
        self.assertNotIn("Leaking", done.stdout)
        self.output = done.stdout
        return json.loads(re.search(f"^{PREFIX}(.*)", done.stdout, re.MULTILINE)[1])

    def assert_categories(self, **expected):
        """Check the bytes of some categories at the peak."""
        found = self.report("run.pickle")["breakdown"]["categories"]
        for name, size in expected.items():
            self.assertAlmostEqual(found[name], size, delta=ROUNDING * size, msg=name)


class Libraries(EverydayCase):
    def test_trainer_trains_evaluates_and_saves(self):
        facts = self.facts_of("hf_trainer.py")
        self.assertEqual(facts["steps"], 4)
        self.assertEqual(facts["checkpoints"], ["checkpoint-2", "checkpoint-4"])
        self.assertEqual(facts["positives"], 6)
        self.assertTrue(math.isfinite(facts["loss"]))
        self.assert_categories(
            parameter=facts["weights"], optimizer=2 * facts["weights"]
        )
        self.assertFalse((self.folder / "classifier").exists())

    def test_generate_makes_every_token_that_it_may(self):
        facts = self.facts_of("hf_generate.py")
        self.assertEqual(facts["lengths"], {"greedy": 17, "sampling": 17, "beams": 17})
        self.assertEqual((facts["piped"], facts["translated"]), (17, 13))
        self.assertEqual(facts["prompts"], ["the quick brown fox jumps", "a dog"])
        weights = facts["weights"]
        self.assertAlmostEqual(facts["loaded"], weights, delta=ROUNDING * weights)

    def test_lora_under_accelerate_keeps_state_only_for_the_adapters(self):
        facts = self.facts_of("lora.py")
        self.assertEqual(facts["tokens"], 4 * sum(range(2, 10)))
        self.assert_categories(
            parameter=facts["weights"], optimizer=2 * facts["adapters"]
        )

    def test_lightning_does_not_stop_early(self):
        facts = self.facts_of("autoencoder.py")
        self.assertEqual((facts["device"], facts["steps"]), ("cuda", 6))
        self.assert_categories(
            parameter=facts["weights"], optimizer=2 * facts["weights"]
        )

    def check_vision(self, library):
        facts = self.facts_of("vision.py", library)
        self.assertEqual(facts["pinned"], [True] * 3)
        self.assertEqual(facts["labels"], [index % 10 for index in range(24)])
        self.assertEqual(facts["batches"], 3)
        self.assert_categories(parameter=facts["weights"], optimizer=facts["weights"])
        self.assertIn("cuDNN's workspaces", self.output)

    def test_timm_with_workers_and_pinned_memory(self):
        self.check_vision("timm")

    def test_torchvision_with_workers_and_pinned_memory(self):
        self.check_vision("torchvision")


class Techniques(EverydayCase):
    def test_recurrent_layers_take_the_path_through_cudnn(self):
        facts = self.facts_of("recurrent.py")
        for layer in facts.values():
            self.assertIn("CudnnRnn", layer["operator"])
            self.assertEqual(layer["lengths"], [60, 100, 20, 80])
            self.assertEqual(layer["storages"], [layer["weights"]])
        # Four gates and the cell, for each of the 260 steps that are not padding.
        self.assertEqual(facts["lstm"]["reserve"], 260 * 5 * 256 * 4)
        self.assertIn("What cuDNN keeps for a recurrent layer", self.output)
        self.assertIn("The workspaces of torch.linalg", self.output)

    def test_a_scaler_skips_no_step_and_checkpointing_saves_memory(self):
        facts = self.facts_of("mixed_precision.py")
        for run in facts.values():
            self.assertEqual((run["steps"], run["scale"]), (3, 2048))
        self.assertLess(facts["checkpointed"]["peak"], 0.75 * facts["plain"]["peak"])

    def test_compiling_keeps_fewer_activations_and_graphs_get_a_pool(self):
        facts = self.facts_of("compiled.py")
        # Each of four functions keeps a tensor. Fused, they keep only their input and output.
        activation = 64 * MIB
        self.assertEqual(facts["eager"]["kept"], 4 * activation)
        self.assertEqual(facts["compiled"]["kept"], 2 * activation)
        self.assertEqual([run["pools"] for run in facts.values()], [1, 1, 2])


class Attention(EverydayCase):
    def check_attention(self, gpu, *fused_kernels):
        peaks = self.facts_of("attention.py", gpu=gpu)
        for kernel in ("flash", "efficient", "cudnn"):
            runs = peaks[f"{kernel} float16 causal"] is not None
            self.assertEqual(runs, kernel in fused_kernels, f"{kernel} on {gpu}")
        # A fused kernel never holds the matrix of scores. By default, something always runs.
        for case, peak in peaks.items():
            if case.startswith("default"):
                self.assertIsNotNone(peak, f"{case} on {gpu}")
            elif peak is not None:
                self.assertLess(peak, 0.5, f"{case} on {gpu}")
        self.assertLess(peaks["default float16 masked"], 0.5)
        # Before capability 8 no fused kernel takes bfloat16.
        is_fused = peaks["default bfloat16 causal"] < 0.5
        self.assertEqual(is_fused, "flash" in fused_kernels, gpu)

    def check_lacks_kernels(self, gpu):
        done = self.run_program("attention.py", gpu=gpu)
        self.assertIn("has no kernels for that GPU", " ".join(done.stdout.split()))

    def test_capability_7(self):
        self.check_attention("t4", "efficient")
        # CUDA 13 dropped capability 7.0.
        if version("torch").startswith("2.6."):
            self.check_attention("v100-16gb", "efficient")
        else:
            self.check_lacks_kernels("v100-16gb")

    def test_capabilities_8_and_9(self):
        for gpu in ("a100-40gb", "rtx3090", "l4", "h100"):
            self.check_attention(gpu, "flash", "efficient", "cudnn")

    def test_capabilities_10_and_12(self):
        for gpu in ("b200", "rtx5090"):
            if version("torch").startswith("2.6."):
                self.check_lacks_kernels(gpu)
            else:
                self.check_attention(gpu, "flash", "efficient", "cudnn")

"""One rank of a distributed job, predicted alone. The programs are in clusters/."""

import importlib.util
import json
import pickle
import socket
import unittest
from pathlib import Path

from support import Case

PROGRAMS = Path(__file__).with_name("clusters")
LAUNCHED = PROGRAMS / "launched.py"
MIB = 1 << 20


def needs(*libraries):
    missing = [name for name in libraries if importlib.util.find_spec(name) is None]
    return unittest.skipIf(missing, f"{missing} is not installed")


class ClusterCase(Case):
    def launch(self, options, *command, exit_code=0):
        return self.tool(
            *("run", "--gpu", "h100", "--steps", "all", "--snapshot", "kept/"),
            *(*options.split(), "--", *command),
            exit_code=exit_code,
            PYTHONDONTWRITEBYTECODE="1",
        )

    def predict_all(self, options, *command):
        """What each process that reached its end has told."""
        output = self.launch(options, *command).stdout
        lines = [line.partition("FOUND ")[2] for line in output.splitlines()]
        told = [json.loads(line) for line in lines if line]
        for each in told:
            self.assertEqual(each.pop("sockets"), [])
        return told

    def predict(self, options, *command):
        (found,) = self.predict_all(options, *command)
        return found

    def note(self):
        (path,) = (self.folder / "kept").glob("*.pickle")
        return json.loads(pickle.loads(path.read_bytes())["stormlog_peak_recording"])


class Parallelism(ClusterCase):
    def test_collectives_give_what_twins_would(self):
        found = self.predict(
            "--world-size 4 --rank 2", "python", PROGRAMS / "collectives.py"
        )
        self.assertEqual(found["backend"], "nccl")
        self.assertEqual(found["devices"], [2, 4])
        self.assertEqual(found["pair"], 2)
        # Giving values allocates nothing. Some versions of PyTorch copy a list into a flat buffer.
        self.assertEqual(found["all_reduce"], 0)
        self.assertIn(found["all_gather"], (0, 4 * MIB))
        self.assertIn(found["reduce_scatter"], (0, 4 * MIB))
        self.assertEqual(self.note()["cluster"], {"world_size": 4, "rank": 2})
        self.assertIn("nccl_buffers", self.note()["left_out"])
        report = self.tool(next((self.folder / "kept").glob("*.pickle"))).stdout
        self.assertRegex(report, "device 2 ·")
        self.assertNotIn("twins.py", report)

    def test_each_strategy_holds_its_share_of_the_model(self):
        program = PROGRAMS / "strategies.py"
        held = self.predict("--world-size 16 --rank 3", "python", program, 16)["held"]
        # In copies of the 128 MiB of weights: they, their gradients, AdamW's two moments, and DDP's buckets.
        expected = {
            "ddp": 5,
            "ddp_with_unused_parameters_and_batch_norm": 5,
            "ddp_on_gloo": 5,
            # It deals out whole tensors: one each of the eight large ones, to the first eight ranks.
            "zero_redundancy": 3 + 2 / 8,
            "fsdp": 4 / 16,
            "fsdp2": 4 / 16,
            "hsdp": 4 / 4,
            "tensor_parallel": 4 / 16,
            "sequence_parallel": 4 / 16,
            "fsdp2_with_tensor_parallel": 4 / 16,
        }
        found = {name: round(size / MIB) / 128 for name, size in held.items()}
        self.assertEqual(found, expected)

    def test_a_rank_is_a_stage_and_gets_its_shapes_from_those_before(self):
        command = ("torchrun", "--nproc-per-node=3", PROGRAMS / "pipeline.py")
        inputs = [[2, 96, 1024]]
        first = self.predict("", *command)
        self.assertEqual(first, {"by_hand": [14, 5], "inputs": inputs, "updated": 4})
        first_peak = self.note()["peaks"][0]["allocated"]
        next((self.folder / "kept").glob("*.pickle")).unlink()

        last = self.predict("--rank 2", *command)
        self.assertEqual(last, {"by_hand": [28, 5], "inputs": inputs, "updated": 12})
        # Two more blocks of 32 MiB, with their gradients and moments.
        growth = self.note()["peaks"][0]["allocated"] - first_peak
        self.assertGreaterEqual(growth, 2 * 4 * 32 * MIB)

    def test_an_object_that_never_comes_ends_the_run(self):
        source = """
            import torch.distributed as dist

            dist.init_process_group("nccl")
            dist.recv_object_list([None], 1 - dist.get_rank())
        """
        self.write("waits.py", source)
        done = self.launch("--world-size 2", "python", "waits.py", exit_code=2)
        self.assertIn("the ranks wait for each other", done.stderr)


class Launchers(ClusterCase):
    def test_torchrun_in_a_script_starts_one_rank_and_calls_nobody(self):
        with socket.create_server(("127.0.0.1", 0)) as master:
            options = "--nnodes 4:6 --nproc_per_node=16 --node-rank 1"
            port = master.getsockname()[1]
            self.write(
                "job.sh",
                f"""
                cd "{PROGRAMS}"
                torchrun {options} --master-addr 127.0.0.1 --master-port {port} -m launched --flag
                """,
            )
            found = self.predict("", "bash", "job.sh")
            master.setblocking(False)
            self.assertRaises(BlockingIOError, master.accept)
        expected = {
            "place": [16, 64, 0],
            "devices": 16,
            "variables": ["16", "64", "0", "16"],
            "arguments": ["--flag"],
        }
        self.assertEqual(found, expected)
        self.assertEqual(self.note()["cluster"], {"world_size": 64, "rank": 16})

    def test_the_options_override_the_older_launcher(self):
        launcher = ("python", "-m", "torch.distributed.launch", "--nproc-per-node=gpu")
        found = self.predict("--world-size 64 --rank 61", *launcher, LAUNCHED)
        self.assertEqual(found["place"], [61, 64, 5])
        self.assertEqual(found["arguments"], ["--local-rank=5"])

    def test_a_program_with_no_size_is_a_job_of_one_on_one_device(self):
        found = self.predict("", "python", LAUNCHED)
        self.assertEqual((found["place"], found["devices"]), ([0, 1, 0], 1))
        self.assertNotIn("cluster", self.note())

    def test_spawn_starts_the_chosen_rank_or_else_each_alone(self):
        found = self.predict("--rank 3", "python", LAUNCHED, "spawn", 4)
        self.assertEqual(found["place"], [3, 4, 3])
        told = self.predict_all("", "python", LAUNCHED, "spawn", 2)
        self.assertEqual(sorted(each["place"] for each in told), [[0, 2, 0], [1, 2, 1]])

    def test_a_rank_or_size_that_cannot_be_is_refused(self):
        torchrun = ("torchrun", "--nproc-per-node=4", LAUNCHED)
        own_size = (
            "import torch; torch.distributed.init_process_group(rank=0, world_size=2)"
        )
        for options, command, expected in (
            ("--world-size 4 --rank 4", torchrun, "no rank 4 in a job of size 4"),
            ("--rank 5", torchrun, "no rank 5 in a job of size 4"),
            ("--world-size 8", ("python", "-c", own_size), "its own size of 2"),
        ):
            self.assertIn(expected, self.launch(options, *command, exit_code=2).stderr)


class Libraries(ClusterCase):
    def share(self, options, launcher, *arguments):
        found = self.predict(
            options, *launcher, PROGRAMS / "with_libraries.py", *arguments
        )
        self.assertEqual(self.note()["cluster"], {"world_size": 8, "rank": 0})
        return found["share_of_optimizer_state"]

    @needs("transformers", "accelerate")
    def test_the_trainer_with_ddp(self):
        self.assertEqual(self.share("--world-size 8", ["python"], "trainer", "ddp"), 1)

    @needs("transformers", "accelerate")
    def test_the_trainer_with_fsdp(self):
        share = self.share("--world-size 8", ["python"], "trainer", "fsdp")
        self.assertAlmostEqual(share, 1 / 8, places=2)

    @needs("accelerate")
    def test_accelerate_launch_gives_the_size(self):
        launcher = ["accelerate", "launch", "--multi_gpu", "--num_processes=8"]
        self.assertEqual(self.share("", launcher, "accelerate", "ddp"), 1)

    @needs("lightning")
    def test_lightning_with_ddp(self):
        self.assertEqual(
            self.share("--world-size 8", ["python"], "lightning", "ddp"), 1
        )

    @needs("lightning")
    def test_lightning_with_fsdp(self):
        share = self.share("--world-size 8", ["python"], "lightning", "fsdp")
        self.assertAlmostEqual(share, 1 / 8, places=2)

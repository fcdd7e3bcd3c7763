"""PyTorch on the stand-in: against a real GPU, against its own counters, and at the edges."""

import json
import pickle
import resource
import subprocess
import sys
import textwrap
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from support import ROOT, SNAPSHOTS, Case

MIB = 1 << 20
CAPTURE = ROOT / "fixtures/cuda/capture.py"
CUDNN_SIZES = ROOT / "tests/with_torch/programs/cudnn_sizes.py"
DOES_NOT_FIT = 4
NOTHING_RECORDED = 5
# An exit code that neither Python nor `run` gives by itself.
REACHED_THE_END = 77
# Far beyond one call of the stand-in, even on a busy machine.
DEADLOCK_SECONDS = 30

PREAMBLE = """
import json
import torch
from torch import nn
from torch.nn import functional

def answer(**values):
    with open("answer.json", "w") as file:
        json.dump(values, file)
"""


class DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"A snapshot has no need of {module}.{name}.")


def actions_and_sizes(snapshot: Path) -> list[tuple[str, int]]:
    with snapshot.open("rb") as file:
        trace = DataOnly(file).load()["device_traces"][0]
    return [(event["action"], event["size"]) for event in trace]


class StandInCase(Case):
    def predict(self, *command: Any, gpu: str = "a100-40gb", **options: Any) -> str:
        """Run a command on the stand-in to its end, and return its standard error."""
        ours = ["--gpu", gpu, "--allow-writes", "--steps", "all", "--snapshot", "kept/"]
        return self.tool("run", *ours, *command, **options).stderr

    def answer_of(self, source: str, *arguments: str, **options: Any) -> Any:
        """Run a program that must stay within what the stand-in covers."""
        self.write("program.py", PREAMBLE + textwrap.dedent(source))
        log = self.predict(*arguments, "program.py", **options)
        self.assertNotIn("not cover", log)
        return json.loads((self.folder / "answer.json").read_text())

    def device(self, snapshot: Path) -> Any:
        devices = self.report(snapshot)["files"][0]["devices"]
        return next(device for device in devices if device["device"] == 0)


class RealGpu(StandInCase):
    def test_a_training_program_makes_the_events_that_it_made_on_a_gpu(self) -> None:
        if not SNAPSHOTS or version("torch").split("+")[0] != "2.6.0":
            self.skipTest("needs torch 2.6.0 and STORMLOG_PEAK_SNAPSHOTS")
        real = Path(SNAPSHOTS, "training-from-start.pickle").resolve()
        project = real.parents[1] / "programs/cs336-transformer"
        self.predict(
            project / "cs336_systems/profile_memory/profile_memory.py",
            *("--mode", "train", "--context_length", 100),
            gpu="rtx3090",
            PYTHONPATH=str(project),
            PYTHONDONTWRITEBYTECODE="1",
        )
        predicted = self.folder / "forward_and_backward_memory_snapshot_100.pickle"

        ours, theirs = actions_and_sizes(predicted), actions_and_sizes(real)
        for index, (our_event, their_event) in enumerate(zip(ours, theirs)):
            self.assertEqual(our_event, their_event, f"event {index}")
        self.assertEqual(len(ours), len(theirs))
        peaks = self.device(predicted)["peaks"]
        for name, peak in self.device(real)["peaks"].items():
            self.assertAlmostEqual(peaks[name], peak, delta=0.005 * peak, msg=name)


class Scenarios(StandInCase):
    def capture(self, *names: str, exit_code: int = 0) -> dict[str, Any]:
        """Check each scenario's report against `memory_stats()`, and return the truths."""
        command = ["python", "-B", CAPTURE, "out", "--only", *names]
        log = self.predict(*command, exit_code=exit_code)
        self.assertNotIn("not cover", log)
        truths = {}
        for name in names:
            folder = self.folder / "out" / name
            truth = json.loads((folder / "truth.json").read_text())
            device = self.device(folder / "snapshot.pickle.gz")
            self.assertTrue(truth["stand_in"])
            self.assertEqual(device["peaks"], truth["peaks"], name)
            causes = [oom["cause"] for oom in device["ooms"]]
            staged = [truth["oom"]["cause"]] if "oom" in truth else []
            self.assertEqual(causes, staged, name)
            truths[name] = truth
        return truths

    def test_training_and_deferred_frees(self) -> None:
        self.capture("python-stacks", "record-stream")

    def test_graphs_and_private_pools(self) -> None:
        self.capture("cuda-graph", "mem-pool")

    def test_each_way_of_rounding_and_splitting(self) -> None:
        ways = ("default", "expandable", "max-split", "roundup")
        truths = self.capture(*(f"sequence-{way}" for way in ways))
        reserved = {truth["peaks"]["reserved"] for truth in truths.values()}
        self.assertEqual(len(reserved), len(ways))

    def test_expandable_segments_cure_fragmentation(self) -> None:
        names = ("oom-fragmentation-handler", "fragmentation-expandable")
        truths = self.capture(*names, exit_code=DOES_NOT_FIT)
        self.assertIn("oom", truths["oom-fragmentation-handler"])
        self.assertNotIn("oom", truths["fragmentation-expandable"])


class Operators(StandInCase):
    def check_attention_convolutions_and_batch_norm(self, gpu: str) -> None:
        found = self.answer_of(
            """
            shape = (2, 8, 4096, 64)
            q = torch.randn(shape, device="cuda", dtype=torch.bfloat16).requires_grad_()
            out = functional.scaled_dot_product_attention(q, q, q, is_causal=True)
            out.sum().backward()
            attention = torch.cuda.max_memory_allocated()

            torch.backends.cudnn.benchmark = True
            model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16)).cuda()
            out = model(torch.randn(8, 3, 32, 32, device="cuda"))
            out.sum().backward()
            answer(attention=attention, last=out.grad_fn.name())
            """,
            gpu=gpu,
        )
        # A fused kernel was chosen: the other way holds the whole matrix of scores.
        scores = 2 * 8 * 4096 * 4096 * 2
        self.assertLess(found["attention"], scores / 4)
        self.assertIn("CudnnBatchNorm", found["last"])

    def test_attention_convolutions_and_batch_norm_at_capability_8(self) -> None:
        self.check_attention_convolutions_and_batch_norm("a100-40gb")

    def test_attention_convolutions_and_batch_norm_at_capability_9(self) -> None:
        self.check_attention_convolutions_and_batch_norm("h100")

    def check_sorts_and_scans(self, gpu: str) -> None:
        found = self.answer_of(
            """
            tokens = torch.zeros(1 << 15, dtype=torch.long, device="cuda")
            embedding = nn.Embedding(256, 8).cuda()
            embedding(tokens.sort().values.cumsum(0)).sum().backward()
            answer(shape=embedding.weight.grad.shape)
            """,
            gpu=gpu,
        )
        self.assertEqual(found["shape"], [256, 8])

    def test_sorts_and_scans_at_capability_8_9_which_runs_code_for_8_6(self) -> None:
        self.check_sorts_and_scans("rtx4090")

    def test_sorts_and_scans_at_capability_7_which_cuda_13_lacks(self) -> None:
        self.check_sorts_and_scans("v100-16gb")

    def test_each_library_says_what_it_leaves_out_once_it_is_used(self) -> None:
        found = self.answer_of("""
            import ctypes

            def words_after(_result):
                buffer = ctypes.create_string_buffer(1000)
                ctypes.CDLL(None).stormlog_peak_left_out(buffer, len(buffer))
                return buffer.value.decode().split()

            x = torch.randn(4, 8, 64, 64, device="cuda", requires_grad=True)
            square = x[0, 0]
            solvers = ("qr", "svd", "eigh", "cholesky", "inv", "pinv", "slogdet")
            answer(
                product=words_after(nn.BatchNorm2d(8).cuda()(x @ x)),
                convolution=words_after(nn.Conv2d(8, 8, 3).cuda()(x)),
                recurrent=words_after(nn.GRU(64, 8).cuda()(square)),
                solver=words_after(
                    [getattr(torch.linalg, name)(m) for name in solvers for m in (square, x[0])]
                ),
                fourier=words_after(torch.fft.rfft2(x).abs().sum().backward()),
            )
        """)
        words = ["cudnn_workspaces", "cudnn_recurrent"]
        words += ["cusolver_workspaces", "cufft_workspaces"]
        self.assertEqual(list(found.values()), [words[:count] for count in range(5)])

    def test_recurrent_networks_get_the_sizes_of_the_real_cudnn(self) -> None:
        answer = self.folder / "answer.json"
        subprocess.run([sys.executable, CUDNN_SIZES], cwd=self.folder, check=True)
        real = json.loads(answer.read_text())
        answer.unlink()
        # It never imports torch, so nothing is recorded.
        self.predict(CUDNN_SIZES, exit_code=NOTHING_RECORDED)
        for ours, theirs in zip(json.loads(answer.read_text()), real, strict=True):
            with self.subTest(theirs["case"]):
                self.assertEqual(ours["weights"], theirs["weights"])
                self.assertAlmostEqual(ours["reserve"], theirs["reserve"], delta=512)
                ratio = ours["workspace"] / theirs["workspace"]
                self.assertAlmostEqual(ratio, 1, delta=0.2)

    def test_managed_memory_takes_none_of_the_gpu_and_nvml_agrees(self) -> None:
        found = self.answer_of(
            """
            import ctypes

            cuda = ctypes.CDLL(None)
            held = torch.empty(30 << 20, dtype=torch.uint8, device="cuda")
            paged = ctypes.c_void_p()
            assert cuda.cudaMallocManaged(ctypes.byref(paged), ctypes.c_size_t(200 << 20), 1) == 0
            memory = (ctypes.c_size_t * 5)()
            assert cuda.nvmlDeviceGetMemoryInfo_v2(None, memory) == 0
            assert cuda.cudaFree(paged) == 0
            _version, total, _reserved, free, used = memory
            assert (total - used, total) == torch.cuda.mem_get_info()
            words = ctypes.create_string_buffer(100)
            cuda.stormlog_peak_left_out(words, len(words))
            answer(free=free, left_out=words.value.decode())
            """,
            *("--gpu-memory", "100MiB"),
        )
        self.assertEqual(found, {"free": 70 * MIB, "left_out": "managed_memory"})

    def test_the_profiler_sees_allocations(self) -> None:
        self.answer_of("""
            with torch.profiler.profile(profile_memory=True) as profiler:
                held = torch.empty(30 << 20, dtype=torch.uint8, device="cuda")
            profiler.export_chrome_trace("trace.json")
            answer()
        """)
        peaks = self.device(self.folder / "trace.json")["peaks"]
        self.assertEqual(peaks["allocated"], 30 * MIB)


class Limits(StandInCase):
    def test_memory_runs_out_at_the_capacity_and_comes_back(self) -> None:
        source = """
            def fill():
                held = []
                try:
                    while True:
                        held.append(torch.empty(5 << 20, device="cuda"))
                except torch.cuda.OutOfMemoryError:
                    return torch.cuda.memory_reserved()

            first = fill()
            torch.cuda.empty_cache()
            answer(free=torch.cuda.mem_get_info()[0], reserved=[first, fill()])
        """
        for expandable in (False, True):
            found = self.answer_of(
                source,
                *("--gpu-memory", "210MiB"),
                exit_code=DOES_NOT_FIT,
                PYTORCH_CUDA_ALLOC_CONF=f"expandable_segments:{expandable}",
            )
            self.assertEqual(found, {"free": 210 * MIB, "reserved": [200 * MIB] * 2})

    def test_an_uncovered_call_fails_and_is_named(self) -> None:
        source = f"""
            import ctypes

            x = torch.randn(600, 600, device="cuda")

            for call in (
                lambda: torch.eye(600).to_sparse_csr().cuda() @ x,
                lambda: x.untyped_storage()._share_cuda_(),
            ):
                try:
                    call()
                except RuntimeError:
                    continue
                raise AssertionError("An uncovered call succeeded.")

            # A function that the stand-in has never heard of, in the real runtime.
            runtime = ctypes.CDLL("libcudart.so." + torch.version.cuda.split(".")[0])
            assert runtime.cudaDeviceGetLimit(ctypes.byref(ctypes.c_size_t()), 0) != 0

            # One that is asked for by name.
            function = ctypes.CFUNCTYPE(ctypes.c_int)()
            find = ctypes.CDLL(None).cudaGetDriverEntryPoint
            find(b"cuArrayDestroy", ctypes.byref(function), None, None)
            assert function() != 0
            raise SystemExit({REACHED_THE_END})
        """
        self.write("program.py", PREAMBLE + textwrap.dedent(source))
        log = self.predict("program.py", exit_code=REACHED_THE_END)
        named = ("cusparseCreate", "cudaIpcGetMemHandle", "cudaDeviceGetLimit")
        for name in (*named, "cuArrayDestroy"):
            self.assertIn(name, log)

    def test_a_child_that_is_forked_amid_other_threads_can_allocate(self) -> None:
        source = f"""
            import ctypes, os, signal, threading

            def allocate():
                address = ctypes.c_void_p()
                size = ctypes.c_size_t(512)
                return ctypes.CDLL(None).cudaMalloc(ctypes.byref(address), size)

            def keep_allocating():
                while True:
                    allocate()

            # Each call searches all earlier ones, so the lock is then held most of the time.
            for _ in range(10_000):
                allocate()
            threading.Thread(target=keep_allocating, daemon=True).start()
            for _ in range(50):
                if os.fork() == 0:
                    signal.alarm({DEADLOCK_SECONDS})
                    os._exit(allocate())
                assert os.wait()[1] == 0
            os._exit({REACHED_THE_END})
        """
        self.write("program.py", source)
        self.predict("program.py", exit_code=REACHED_THE_END)

    def test_three_billion_parameters_need_little_host_memory(self) -> None:
        start = time.monotonic()
        found = self.answer_of(
            """
            def layer():
                return nn.TransformerEncoderLayer(2560, 32, 10240, batch_first=True)

            with torch.device("cuda"):
                layers = [layer() for _ in range(36)]
                model = nn.Sequential(nn.Embedding(50000, 2560), *layers, nn.Linear(2560, 50000))
                tokens = torch.randint(50000, (2, 1024))
            optimizer = torch.optim.AdamW(model.parameters())
            for _ in range(3):
                with torch.autocast("cuda", torch.bfloat16):
                    loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
            answer(parameters=sum(weight.numel() for weight in model.parameters()))
            """,
            gpu="a100-80gb",
        )
        seconds = time.monotonic() - start
        # The most that any one process took, with the recorder's dump and the report.
        host_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        print(f"{seconds:.1f} s and {host_bytes / 1e9:.2f} GB", file=sys.stderr)

        self.assertGreater(found["parameters"], 3e9)
        # Weights, gradients and AdamW's two moments, at four bytes each.
        peaks = self.device(self.folder / "kept/snapshot.pickle")["peaks"]
        self.assertGreater(peaks["allocated"], 16 * found["parameters"])
        self.assertLess(host_bytes, 2e9)

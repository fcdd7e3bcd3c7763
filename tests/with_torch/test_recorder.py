"""The recorder, through `stormlog-peak run` on the stand-in for a GPU."""

import json
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import time
import unittest
from importlib import metadata
from pathlib import Path

from support import ROOT, TIMEOUT_SECONDS, TOOL, Case, environment

MIB = 1 << 20
METRICS = ("allocated", "active", "requested", "reserved")
DOES_NOT_FIT = 4
IS_OLDEST_TORCH = metadata.version("torch").startswith("2.1.")

PRELUDE = """
import json, os, signal, sys, threading, time
import torch

def mebibytes(count):
    return torch.empty(count << 20, dtype=torch.uint8, device="cuda")

def say(value):
    print("SAID", json.dumps(value))

def small_ring():
    sys.modules["_stormlog_peak_recorder.history"].RING_EVENTS = 2000

def dumps_so_far():
    names = os.listdir(os.environ["STORMLOG_PEAK_FOLDER"])
    return [name for name in names if not name.startswith(".")]
"""

TRAINING = """
model = torch.nn.Sequential(
    torch.nn.Linear(256, 512, bias=False, device="cuda"),
    torch.nn.Linear(512, 256, bias=False, device="cuda"),
)

def backward():
    model.zero_grad()
    model(torch.ones(4096, 256, device="cuda")).sum().backward()
"""


def load(path):
    return pickle.loads(path.read_bytes())


def note(snapshot):
    return json.loads(snapshot["stormlog_peak_recording"])


def events(snapshot, action):
    return [each for each in snapshot["device_traces"][0] if each["action"] == action]


def mebibytes_allocated(snapshot):
    return [each["size"] // MIB for each in events(snapshot, "alloc")]


def said(output):
    lines = [line for line in output.splitlines() if line.startswith("SAID ")]
    return [json.loads(line.partition(" ")[2]) for line in lines]


def is_running(pid):
    try:
        status = Path(f"/proc/{pid}/stat").read_text()
    except FileNotFoundError:
        return False
    return status.rpartition(")")[2].split()[0] != "Z"


class RecorderCase(Case):
    def program(self, *parts):
        self.write("program.py", "".join(map(textwrap.dedent, [PRELUDE, *parts])))

    def arguments(self, *command, steps="all"):
        (self.folder / "kept").mkdir(exist_ok=True)
        options = f"--gpu a100-40gb --allow-writes --steps {steps} --snapshot kept"
        return ["run", *options.split(), "--", *(command or ["python", "program.py"])]

    def record(self, *command, steps="all", **options):
        return self.tool(*self.arguments(*command, steps=steps), **options)

    def paths(self):
        return sorted((self.folder / "kept").iterdir())

    def snapshot(self):
        (path,) = self.paths()
        return load(path)


class Recording(RecorderCase):
    def test_peaks_are_the_same_with_the_recorder_and_without(self):
        self.program(
            TRAINING,
            """
            optimizer = torch.optim.Adam(model.parameters())
            for _ in range(3):
                backward()
                optimizer.step()
            say("_stormlog_peak_recorder" in sys.modules)
            say(torch.cuda.memory_stats())
            """,
        )
        self.write("both.sh", "python -I program.py && python program.py\n")
        done = self.record("sh", "both.sh")
        first_has_it, without, second_has_it, stats = said(done.stdout)
        self.assertEqual([first_has_it, second_has_it], [False, True])
        self.assertEqual(stats, without)

        snapshot = self.snapshot()
        peaks = {name: stats[f"{name}_bytes.all.peak"] for name in METRICS}
        self.assertEqual(note(snapshot)["peaks"], [{"device": 0, **peaks}])
        self.assertEqual(note(snapshot)["ended"], "exit")
        self.assertEqual(note(snapshot)["steps"], 3)
        self.assertEqual(note(snapshot)["prediction"]["gpu"], "a100-40gb")
        allocations = events(snapshot, "alloc")
        self.assertEqual(len(allocations), stats["allocation.all.allocated"])
        stacks = [each["frames"] for each in allocations]
        self.assertLess(len(set(map(id, stacks))), len(stacks), "None is shared.")
        report = self.tool(self.paths()[0], "--format", "folded").stdout
        self.assertIn("aten::linear", report)
        self.assertIn("MmBackward0", report)
        every_frame = self.tool(
            self.paths()[0], "--frames", "all", "--full-paths", "--full"
        )
        self.assertNotIn("peak_recorder", every_frame.stdout)

    def test_nothing_is_imported_or_started_and_sitecustomize_still_runs(self):
        self.write("site/sitecustomize.py", "MARK = 'theirs'")
        self.program("mebibytes(1)")
        self.write(
            "main.py",
            """
            import importlib.util, sys, sitecustomize
            assert sitecustomize.MARK == "theirs"
            assert importlib.util.find_spec("torch") and "torch" not in sys.modules
            import torch
            assert not torch.cuda.is_initialized()
            import program
            """,
        )
        self.record("python", "main.py", PYTHONPATH=str(self.folder / "site"))
        self.assertEqual(mebibytes_allocated(self.snapshot()), [1])

    def test_a_long_run_keeps_its_peak_and_resets_work_as_usual(self):
        self.program(
            """
            small_ring()
            weight = torch.zeros(1, device="cuda", requires_grad=True)
            optimizer = torch.optim.SGD([weight], lr=1)
            for step in range(3000):
                mebibytes(500 if step == 1000 else 2)
                torch.cuda.reset_peak_memory_stats()
                optimizer.step()
            say(torch.cuda.max_memory_allocated())
            """
        )
        self.assertEqual(said(self.record().stdout), [512])
        snapshot = self.snapshot()
        self.assertEqual(len(snapshot["device_traces"][0]), 2000)
        self.assertIn(500, mebibytes_allocated(snapshot))
        self.assertEqual(note(snapshot)["peaks"][0]["allocated"], 500 * MIB + 512)
        self.assertEqual(note(snapshot)["steps"], 3000)
        self.assertEqual(note(snapshot)["ended"], "exit")

    def test_a_long_run_keeps_the_stacks_of_what_is_freed_as_main_returns(self):
        self.program(
            """
            def main():
                weight = torch.zeros(10 << 20, device="cuda", requires_grad=True)
                optimizer = torch.optim.SGD([weight], lr=1)
                leaked = []
                for _ in range(1000):
                    mebibytes(1)
                    leaked.append(mebibytes(2))
                    optimizer.step()

            small_ring()
            main()
            say(torch.cuda.memory_allocated())
            """
        )
        self.assertEqual(said(self.record().stdout), [0])
        self.assertEqual(len(self.snapshot()["device_traces"][0]), 2000)
        self.assertEqual(note(self.snapshot())["ended"], "exit")
        report = self.tool(self.paths()[0], "--format", "folded").stdout
        self.assertNotIn("freed later", report)
        (leak,) = self.report(self.paths()[0])["findings"]
        self.assertAlmostEqual(leak["saves"], 2000 * MIB, delta=6 * MIB)

    def test_a_long_run_without_an_optimizer_keeps_its_peak(self):
        self.program(
            """
            small_ring()
            for index in range(1000):
                mebibytes(500 if index == 0 else 2)
                time.sleep(0.004)
            """
        )
        self.record()
        self.assertIn(500, mebibytes_allocated(self.snapshot()))

    def test_a_program_that_records_gets_what_it_would_have_got(self):
        self.program(
            """
            from torch.cuda import memory

            def say_trace():
                trace = memory._snapshot()["device_traces"][0]
                say([[each["action"], each["size"]] for each in trace])

            mebibytes(2)
            say_trace()
            memory._record_memory_history()
            mebibytes(3)
            say_trace()
            try:
                mebibytes(1 << 20)
            except torch.cuda.OutOfMemoryError:
                mebibytes(4)
            say_trace()
            memory._record_memory_history(enabled=None)
            mebibytes(5)
            say_trace()
            memory._record_memory_history(True)
            mebibytes(6)
            say_trace()
            memory._record_memory_history(False)
            memory._record_memory_history(max_entries=4)
            for size in (500, 7, 8):
                mebibytes(size)
            say_trace()
            memory._dump_snapshot("own.pickle")
            memory._record_memory_history(enabled=None)
            mebibytes(9)
            """
        )
        self.write("both.sh", "python -I program.py && python program.py\n")
        traces = said(self.record("sh", "both.sh").stdout)
        self.assertEqual(traces[6:], traces[:6])
        self.assertEqual(len(traces[5]), 4)
        self.assertEqual(mebibytes_allocated(self.snapshot()), [500, 7, 8])
        own = note(load(self.folder / "own.pickle"))
        self.assertEqual([own["ended"], own["peaks"]], ["running", []])
        self.assertEqual(own["prediction"]["gpu"], "a100-40gb")

    def test_a_failed_dump_is_reported_and_spares_the_program_and_the_last_dump(self):
        self.program(
            """
            import resource
            mebibytes(2)
            torch.cuda.memory._record_memory_history()
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            mebibytes(30)
            torch.cuda.memory._record_memory_history(None)
            say("went on")
            """
        )
        done = self.record()
        self.assertEqual(said(done.stdout), ["went on"])
        self.assertIn("File too large", done.stderr)
        self.assertEqual(mebibytes_allocated(self.snapshot()), [2])

    def test_a_pytorch_that_cannot_be_recorded_is_reported(self):
        source = """
            from types import SimpleNamespace
            __version__ = {!r}
            version = SimpleNamespace(cuda={!r}, hip=None)
            """
        cases = [
            ("2.0.1", "11.8", "old_torch\t2.0.1"),
            ("2.6.0+cpu", None, "cpu_only_torch\t2.6.0+cpu"),
            ("2.6.0", "11.8", "unsupported_cuda\t11.8"),
        ]
        for version, cuda, line in cases:
            with self.subTest(line):
                self.write("torch/__init__.py", source.format(version, cuda))
                prediction = {"STORMLOG_PEAK_PREDICTION": "{}"}
                self.assertIn(line, self.problems_of_import(**prediction))

    def test_a_missing_gpu_is_reported(self):
        (line,) = self.problems_of_import(CUDA_VISIBLE_DEVICES="")
        self.assertRegex(line, r"^no_gpu\t2\.")

    def problems_of_import(self, **variables):
        problems = self.write("problems", "")
        variables["PYTHONPATH"] = str(ROOT / "python/recorder")
        variables["STORMLOG_PEAK_FOLDER"] = str(self.folder)
        variables["STORMLOG_PEAK_PROBLEMS"] = str(problems)
        command = [sys.executable, "-B", "-c", "import torch"]
        subprocess.run(
            command, cwd=self.folder, env=environment(**variables), check=True
        )
        return problems.read_text().splitlines()


class Failures(RecorderCase):
    def test_an_exception_leaves_a_snapshot(self):
        self.program("kept = mebibytes(3); raise ValueError('broken')")
        self.assertIn("ValueError: broken", self.record(exit_code=1).stderr)
        self.assertEqual(note(self.snapshot())["ended"], "exception")

    def test_a_last_out_of_memory_is_kept_before_an_earlier_peak(self):
        self.program(
            """
            small_ring()
            mebibytes(500)
            for _ in range(2000):
                mebibytes(2)
            mebibytes(1 << 20)
            """
        )
        # With this option there is no second run, whose recording would be kept.
        run, *arguments = self.arguments(steps="all")
        self.tool(run, "--at", "oom", *arguments, exit_code=DOES_NOT_FIT)
        snapshot = self.snapshot()
        self.assertEqual(len(events(snapshot, "oom")), 1)
        self.assertEqual(note(snapshot)["ended"], "out_of_memory")
        self.assertEqual(note(snapshot)["peaks"][0]["allocated"], 500 * MIB)

    def test_a_retry_loop_dumps_rarely_and_a_kill_leaves_its_dump(self):
        self.program(
            """
            kept = mebibytes(3)
            versions = set()
            for _ in range(2000):
                try:
                    mebibytes(1 << 20)
                except torch.cuda.OutOfMemoryError:
                    (name,) = dumps_so_far()
                    path = os.path.join(os.environ["STORMLOG_PEAK_FOLDER"], name)
                    versions.add(os.stat(path).st_mtime_ns)
            say(len(versions))
            sys.stdout.flush()
            os.kill(os.getpid(), signal.SIGKILL)
            """
        )
        (dumps,) = said(self.record(exit_code=DOES_NOT_FIT).stdout)
        self.assertLess(dumps, 8)
        self.assertTrue(events(self.snapshot(), "oom"))
        self.assertEqual(note(self.snapshot())["ended"], "running")


class Signals(RecorderCase):
    def interrupt(self, number):
        """Signal the whole group once the program is ready, and again during its dump."""
        with subprocess.Popen(
            [TOOL, *self.arguments()],
            cwd=self.folder,
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        ) as process:
            (pid,) = said(process.stdout.readline())
            os.killpg(process.pid, number)
            time.sleep(0.1)
            if is_running(pid):
                os.kill(pid, number)
            process.communicate(timeout=TIMEOUT_SECONDS)
        self.assertEqual(process.returncode, 128 + number)
        self.assertEqual(note(self.snapshot())["ended"], "signal")
        self.assertEqual(len(events(self.snapshot(), "alloc")), 10_000)

    READY = """
        for _ in range(10_000):
            mebibytes(2)
        say(os.getpid())
        sys.stdout.flush()
        """

    def test_ctrl_c_twice_leaves_a_snapshot(self):
        self.program(self.READY, "time.sleep(60)")
        self.interrupt(signal.SIGINT)

    def test_sigterm_twice_leaves_a_snapshot(self):
        self.program(self.READY, "time.sleep(60)")
        self.interrupt(signal.SIGTERM)

    def test_sigterm_ends_a_program_that_is_stuck_in_native_code(self):
        self.program(
            """
            import ctypes
            mebibytes(2)
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGTERM]).start()
            signal.alarm(60)
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2):
                ctypes.CDLL(None).pthread_mutex_lock(mutex)
            """
        )
        self.record(exit_code=128 + signal.SIGTERM)
        self.assertEqual(note(self.snapshot())["ended"], "signal")

    def test_the_programs_own_handler_runs_after_the_dump(self):
        self.program(
            """
            def handler(number, frame):
                say(len(dumps_so_far()))
                sys.exit(7)

            mebibytes(2)
            assert signal.signal(signal.SIGTERM, handler) == signal.SIG_DFL
            assert signal.getsignal(signal.SIGTERM) is handler
            signal.raise_signal(signal.SIGTERM)
            """
        )
        self.assertEqual(said(self.record(exit_code=7).stdout), [1])
        self.assertEqual(note(self.snapshot())["ended"], "signal")

    def test_signals_that_were_handled_or_meant_for_a_child_do_not_kill(self):
        self.program(
            """
            import multiprocessing
            mebibytes(2)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda n, _: signal.signal(n, signal.SIG_DFL))
                signal.raise_signal(number)
            for _ in range(5):
                child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[9])
                child.start()
                child.terminate()
                child.join()
                say(child.exitcode)
            time.sleep(2.5)
            """
        )
        self.assertEqual(said(self.record().stdout), [-signal.SIGTERM] * 5)


class Steps(RecorderCase):
    def test_the_stop_cannot_be_defeated_and_leaves_no_workers(self):
        self.program(
            TRAINING,
            """
            import multiprocessing, subprocess
            optimizer = torch.optim.SGD(model.parameters(), lr=1)
            threading.Thread(target=time.sleep, args=[60]).start()
            batches = iter(torch.utils.data.DataLoader(range(100), num_workers=2))
            workers = [*multiprocessing.active_children(), subprocess.Popen(["sleep", "60"])]
            say([worker.pid for worker in workers])
            log = open("log", "w")
            for batch in batches:
                try:
                    say(int(batch))
                    log.write("step ")
                    backward()
                    optimizer.step()
                except BaseException:
                    say("caught")
                finally:
                    say("finally")
            """,
        )
        done = self.record(steps=2)
        workers, *rest = said(done.stdout)
        self.assertEqual(rest, [0, "finally", 1])
        self.assertEqual([is_running(pid) for pid in workers], [False] * 3)
        self.assertEqual((self.folder / "log").read_text(), "step step ")
        self.assertNotIn("Traceback", done.stderr)
        snapshot = self.snapshot()
        self.assertEqual(
            [note(snapshot)["ended"], note(snapshot)["steps"]], ["steps", 2]
        )
        if IS_OLDEST_TORCH:
            return  # Its snapshots have no annotations.
        annotations = snapshot["external_annotations"]
        stages = [each["stage"] for each in annotations if "SGD.step" in each["name"]]
        self.assertEqual(stages, ["START", "END"] * 2)

    def test_wrapped_and_several_optimizers_make_one_step(self):
        self.program(
            TRAINING,
            """
            class Wrapper(torch.optim.Optimizer):
                def __init__(self, inner):
                    super().__init__(inner.param_groups, {})
                    self.inner = inner

                def step(self):
                    self.inner.step()
                    self.inner.step()
                    say("wrapper")

            first = Wrapper(torch.optim.SGD(model[0].parameters(), lr=1))
            second = torch.optim.SGD(model[1].parameters(), lr=1)
            second.register_step_post_hook(lambda *_: say("second"))
            unused = torch.optim.SGD(model.parameters(), lr=1)
            for _ in range(9):
                say("backward")
                backward()
                first.step()
                second.step()
            """,
        )
        lines = said(self.record(steps=3).stdout)
        self.assertEqual(lines, ["backward", "wrapper", "second"] * 3)

    @unittest.skipIf(IS_OLDEST_TORCH, "Its compiler removes the hooks of optimizers.")
    def test_a_compiled_step_is_counted(self):
        self.program(
            TRAINING,
            """
            optimizer = torch.optim.SGD(model.parameters(), lr=1)
            step = torch.compile(lambda: optimizer.step(), backend="eager")
            for index in range(9):
                say(index)
                backward()
                step()
            """,
        )
        self.assertEqual(said(self.record(steps=3).stdout), [0, 1, 2])


class Processes(RecorderCase):
    def test_only_children_that_use_the_gpu_leave_a_snapshot(self):
        self.program(
            """
            import multiprocessing

            def fail():
                mebibytes(3)
                raise ValueError

            def run(target, *arguments):
                child = multiprocessing.get_context("fork").Process(target=target, args=arguments)
                child.start()
                child.join()
                say(child.exitcode)

            run(mebibytes, 2)
            run(fail)
            mebibytes(4)
            run(time.sleep, 0)
            run(signal.raise_signal, signal.SIGTERM)
            time.sleep(0.5)
            say(len(dumps_so_far()))
            """
        )
        done = self.record(RANK="0")
        self.assertEqual(said(done.stdout), [0, 1, 0, -signal.SIGTERM, 2])
        snapshots = [load(path) for path in self.paths()]
        found = [
            (*mebibytes_allocated(each), note(each)["ended"]) for each in snapshots
        ]
        self.assertEqual(sorted(found), [(2, "exit"), (3, "exception"), (4, "exit")])
        self.assertEqual(
            mebibytes_allocated(load(self.folder / "kept/rank0.pickle")), [2]
        )

    def test_torchrun_leaves_a_snapshot_for_each_rank(self):
        self.program("mebibytes(2 + int(os.environ['RANK']))")
        options = [
            "--nproc-per-node=2",
            "--rdzv-backend=c10d",
            "--local-addr=127.0.0.1",
        ]
        # Told of no prediction, the recorder lets torchrun start every rank, as on real GPUs.
        torchrun = ["env", "-u", "STORMLOG_PEAK_PREDICTION", "torchrun", *options]
        self.record(*torchrun, "--rdzv-endpoint=127.0.0.1:0", "program.py")
        found = {path.name: mebibytes_allocated(load(path)) for path in self.paths()}
        self.assertEqual(found, {"rank0.pickle": [2], "rank1.pickle": [3]})

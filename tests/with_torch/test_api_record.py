"""`stormlog_peak.record()`: on the stand-in with `run` and without, and on the CPU."""

import subprocess
import sys
import textwrap

from support import ROOT, TIMEOUT_SECONDS, Case, environment

PACKAGES = ("stormlog_peak", "recorder/_stormlog_peak_recorder")
# This leaves the stand-in in place, as a GPU would be, but keeps `run`'s recorder out.
WITHOUT_RUN = ("env", "-u", "STORMLOG_PEAK_FOLDER", "-u", "STORMLOG_PEAK_PREDICTION")

PRELUDE = """
import gc, os, pickle, signal, sys, threading, time, unittest, weakref
import torch
import stormlog_peak
from stormlog_peak import record

MIB = 1 << 20
check = unittest.TestCase()
equal = check.assertEqual
history = torch.cuda.memory._record_memory_history

def mebibytes(count, device="cuda"):
    return torch.empty(count * MIB, dtype=torch.uint8, device=device)

def peak(recording, metric="allocated"):
    data = recording.report(metric=metric).data
    equal(data["files"][0]["devices"][0]["peaks"][metric], data["breakdown"]["bytes"])
    return data["breakdown"]["bytes"] / MIB

def own_allocations():
    trace = torch.cuda.memory._snapshot()["device_traces"][0]
    return [each["size"] // MIB for each in trace if each["action"] == "alloc"]
"""

OWN_PEAKS = """
with torch.profiler.record_function("earlier"):
    mebibytes(500)
torch.cuda.empty_cache()
held = mebibytes(20)
with record() as outer:
    with torch.profiler.record_function("outer only"):
        mebibytes(200)
    equal(peak(outer), 220)
    with record() as inner, torch.profiler.record_function("both"):
        mebibytes(40)
    mebibytes(300)
mebibytes(400)
with record() as empty:
    pass
equal([peak(outer), peak(inner), peak(empty)], [320, 60, 20])
equal(peak(outer, "reserved"), 520)
equal(torch.cuda.max_memory_allocated(), 500 * MIB)
equal([each["name"] for each in inner.report(phases=True).data["phases"]], ["both"])
equal(stormlog_peak.diff(inner, outer.report()).data["delta"], 260 * MIB)
outer.save("outer.pickle")
equal(stormlog_peak.report("outer.pickle").data["breakdown"]["bytes"], 320 * MIB)

with record("cpu") as on_cpu:
    mebibytes(3, "cpu")
    mebibytes(4)
equal(on_cpu.report().data["breakdown"]["bytes"], 3 * MIB)

def fail():
    doomed = mebibytes(30)
    mebibytes(100_000)

gc.disable()
try:
    with record() as failed:
        fail()
except torch.cuda.OutOfMemoryError:
    pass
else:
    check.fail("The error was swallowed")
equal(torch.cuda.memory_allocated(), 20 * MIB)
report = failed.report(at="oom")
equal(report.data["breakdown"]["bytes"], 50 * MIB)
equal(report.data["files"][0]["devices"][0]["ooms"][0]["size"], 100_000 * MIB)

# Longer than the ring, and lower than the process's earlier peak.
sys.modules["_stormlog_peak_recorder.history"].RING_EVENTS = 3000
history(max_entries=10)
history(None)
with record() as long:
    for turn in range(100):
        mebibytes(100 if turn == 20 else 1)
        for _ in range(30):
            torch.empty(1, device="cuda")
        time.sleep(0.02)
equal(peak(long), 120)
check.assertLess(long.report().data["files"][0]["devices"][0]["events"], 3100)
"""

STEADY_BLOCK = """
from _stormlog_peak_recorder import history as recorder_history
from _stormlog_peak_recorder.host import Host

def long_block(at_turn_60):
    with record() as recording:
        own_history = Host.current.history
        for turn in range(100):
            mebibytes(30)
            if turn == 60:
                at_turn_60()
            for _ in range(30):
                torch.empty(1, device="cuda")
            time.sleep(0.02)
    return recording, own_history.snapshots_taken

def fail():
    with check.assertRaises(torch.cuda.OutOfMemoryError):
        mebibytes(100_000)

recorder_history.RING_EVENTS = 3000
steady, steady_snapshots = long_block(lambda: None)
equal(peak(steady), 30)
failed, failed_snapshots = long_block(fail)
equal(len(failed.report().data["files"][0]["devices"][0]["ooms"]), 1)
check.assertLess(steady_snapshots, failed_snapshots)
equal(peak(long_block(lambda: mebibytes(40))[0]), 40)
"""

LEAVES_NO_TRACE = """
import torch._dynamo

def patchable():
    optimizers = sys.modules["torch.optim.optimizer"]
    owners = (torch._C, torch.nn.Module, torch.autograd, torch.optim.Optimizer, os, signal)
    return [
        [dict(vars(owner)) for owner in owners],
        [sys.exit, list(sys.meta_path), dict(os.environ), threading.enumerate()],
        dict(optimizers._global_optimizer_pre_hooks),
        dict(optimizers._global_optimizer_post_hooks),
    ]

def handlers():
    return [signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), sys.exit]

torch.cuda.init()
before, handlers_before = patchable(), handlers()
with record():
    equal(handlers(), handlers_before)
    mebibytes(10)
    equal(own_allocations(), [])
equal(patchable(), before)
mebibytes(11)
equal(own_allocations(), [])

# The program records before, during and after.
history(max_entries=1000)
mebibytes(500)
with record() as recording:
    mebibytes(12)
mebibytes(13)
equal((own_allocations(), peak(recording)), ([500, 12, 13], 12))

with check.assertWarnsRegex(UserWarning, "max_entries"), record():
    for _ in range(1000):
        mebibytes(1)

# It stops and starts inside the block.
torch.cuda.empty_cache()
with record() as recording:
    mebibytes(100)
    history(None)
    mebibytes(14)
    history()
    mebibytes(16)
mebibytes(18)
equal((own_allocations(), peak(recording)), ([16, 18], 100))

history(None)
history("state")
with record() as recording:
    mebibytes(100)
    mebibytes(20)
equal(peak(recording), 100)
held = [mebibytes(22), mebibytes(24)]
snapshot = torch.cuda.memory._snapshot()
equal(len(snapshot["device_traces"][0]), 1)
check.assertTrue(snapshot["segments"][0]["blocks"][0]["frames"])
"""

NAMES = """
class Head(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(1024, 2048, bias=False)

    def forward(self, inputs):
        return self.project(inputs).relu()

model = Head().cuda()
optimizer = torch.optim.Adam(model.parameters())

def step():
    model(torch.ones(64, 1024, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

step()
for _ in range(2):
    torch.cuda.reset_peak_memory_stats()
    with record() as recording:
        step()
    breakdown = recording.report(by="module").data["breakdown"]
    equal(breakdown["bytes"], torch.cuda.max_memory_allocated())
    for category, copies in (("parameter", 1), ("gradient", 1), ("optimizer", 2)):
        equal(breakdown["categories"][category], copies * 8 * MIB)
    names = [each["tensor"]["name"] for each in breakdown["allocations"] if each["tensor"]]
    equal(len([name for name in names if "project.weight" in name]), 4)

with record():
    step()
    gc.disable()
    weight = weakref.ref(model.project.weight)
    del model, optimizer
    check.assertIsNone(weight())
"""

ON_CPU = """
with record() as first:
    held = mebibytes(8, "cpu")
    mebibytes(64, "cpu")
    with check.assertRaisesRegex(stormlog_peak.RecordingError, "after its block"):
        first.report()
    with check.assertRaisesRegex(stormlog_peak.RecordingError, "already running"), record():
        pass
del held

model = torch.nn.Linear(1024, 1024)
inputs = torch.ones(1024, 1024)
with check.assertRaises(ZeroDivisionError), record() as second:
    model(inputs)
    1 / 0
equal([peak(first), peak(second)], [72, 4])
check.assertIn("Linear", str(second.report(by="module")))
second.save("trace.json")
equal(stormlog_peak.diff(first, "trace.json").data["delta"], -68 * MIB)
check.assertFalse(torch.autograd._profiler_enabled())

with check.assertRaisesRegex(stormlog_peak.RecordingError, "one block"), second:
    pass
with check.assertRaisesRegex(stormlog_peak.RecordingError, "Nothing was recorded"):
    record().report()
with check.assertRaisesRegex(stormlog_peak.RecordingError, "could not be started"):
    with record("cuda"):
        pass
"""


class Blocks(Case):
    def program(self, *parts):
        """The packages lie beside it, together as in the wheel."""
        for package in PACKAGES:
            source = ROOT / "python" / package
            (self.folder / source.name).symlink_to(source)
        source = "".join(textwrap.dedent(part) for part in (PRELUDE, *parts))
        return self.write("program.py", source + "print('ALL CHECKED')")

    def on_stand_in(self, *command, exit_code):
        options = ("--gpu", "a100-40gb", "--steps", "all", "--allow-writes")
        done = self.tool(
            "run",
            *options,
            "--snapshot=run.pickle",
            *command,
            exit_code=exit_code,
        )
        self.assertIn("ALL CHECKED", done.stdout, done.stderr)
        return done

    def without_run(self, *parts):
        """`run` itself then complains that it has no recording."""
        self.on_stand_in(*WITHOUT_RUN, "python", self.program(*parts), exit_code=5)

    def test_a_block_has_its_own_peak_and_survives_a_failure(self):
        self.without_run(OWN_PEAKS, "check.assertIsNone(report.data['prediction'])\n")

    def test_inside_run_a_block_is_a_prediction_and_run_keeps_its_own_peak(self):
        verdicts = """
            equal(outer.report().data["prediction"]["fits"], True)
            equal(report.data["prediction"]["fits"], False)
            check.assertIn("predicted for a100-40gb", str(report))
            check.assertIn("predicted", str(stormlog_peak.report(torch.cuda.memory._snapshot())))
        """
        self.on_stand_in(self.program(OWN_PEAKS, verdicts), exit_code=4)
        peaks = self.report("run.pickle")["files"][0]["devices"][0]["peaks"]
        self.assertEqual(peaks["allocated"], 500 << 20)

    def test_pytorch_and_the_programs_own_history_are_left_as_they_were(self):
        self.without_run(LEAVES_NO_TRACE)

    def test_a_model_that_was_built_earlier_is_named_and_not_kept_alive(self):
        self.without_run(NAMES)

    def test_a_long_block_is_read_again_only_for_a_new_peak_or_a_failure(self):
        self.without_run(STEADY_BLOCK)

    def test_on_a_cpu_the_profiler_records(self):
        done = subprocess.run(
            [sys.executable, self.program(ON_CPU)],
            cwd=self.folder,
            env=environment(CUDA_VISIBLE_DEVICES=""),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        self.assertIn("ALL CHECKED", done.stdout, done.stderr)

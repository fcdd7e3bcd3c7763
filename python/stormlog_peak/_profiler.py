"""Records a block on the CPU, whose allocator has no history, with PyTorch's profiler."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from ._errors import RecordingError


class ProfiledBlock:
    extension = ".json"
    has_lost_events = False

    def __init__(self, torch: Any) -> None:
        if torch.autograd._profiler_enabled():
            raise RecordingError(
                "On a CPU, record() needs PyTorch's profiler, which is already running. "
                "End that profile, or the outer record(), first."
            )
        self.profile = torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU],
            profile_memory=True,
            with_stack=True,
            record_shapes=True,
        )
        self.profile.start()

    def so_far(self) -> bytes:
        raise RecordingError(
            "On a CPU, a recording can be read only after its block has ended."
        )

    def finish(self, error: BaseException | None) -> bytes:
        self.profile.stop()
        with tempfile.TemporaryDirectory(prefix="stormlog-peak-") as folder:
            trace = Path(folder, "trace.json")
            self.profile.export_chrome_trace(str(trace))
            return trace.read_bytes()

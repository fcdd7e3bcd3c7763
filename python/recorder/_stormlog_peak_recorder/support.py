"""Whether this PyTorch can be recorded. Nothing here starts CUDA."""

from __future__ import annotations

import os
import re
import warnings
from typing import Any

from . import settings

# The first with `context` and `stacks`, and with the stacks of frees.
OLDEST_TORCH = (2, 1)
STAND_IN_CUDA = ("12", "13")
# As for any other command that cannot be run as it was given.
USAGE_STATUS = 2


def can_record(torch: Any) -> bool:
    """Report whatever is wrong with this build."""
    version = str(torch.__version__)
    release = tuple(int(number) for number in re.findall(r"\d+", version)[:2])
    if release < OLDEST_TORCH:
        settings.report("old_torch", version)
        return False
    cuda = torch.version.cuda
    rocm = getattr(torch.version, "hip", None)
    if not cuda and not rocm:
        settings.report("cpu_only_torch", version)
        return False
    if settings.PREDICTION and rocm:
        settings.report("unsupported_cuda", f"ROCm {rocm}")
    elif settings.PREDICTION and cuda.split(".")[0] not in STAND_IN_CUDA:
        settings.report("unsupported_cuda", cuda)
    elif settings.PREDICTION:
        end_if_gpu_has_no_kernels(torch)
    return True


def end_if_gpu_has_no_kernels(torch: Any) -> None:
    """A real GPU would refuse this build's first kernel.

    The stand-in would not, and would predict fallbacks such as unfused attention, which no working build takes.
    """
    built_for = torch._C._cuda_getArchFlags() or ""
    capability = os.environ.get("STORMLOG_PEAK_GPU_CAPABILITY", "").replace(".", "")
    targets = re.findall(r"(sm|compute)_(\d+)", built_for)
    if not targets or not capability:
        return
    gpu = int(capability)
    for kind, number in targets:
        # Machine code runs within its major version, and PTX on every later GPU.
        if int(number) <= gpu and (kind == "compute" or int(number) // 10 == gpu // 10):
            return
    build = f"{torch.__version__} (built for {built_for}, not for sm_{gpu})"
    settings.report("no_kernels", build)
    raise SystemExit(USAGE_STATUS)


def report_missing_gpu(torch: Any) -> None:
    """For a process that is ending and never started CUDA."""
    if settings.PREDICTION:
        return
    # `device_count` would fall back on CUDA where the management library is missing.
    name = "_device_count_amdsmi" if torch.version.hip else "_device_count_nvml"
    count_devices = getattr(torch.cuda, name, None)
    if count_devices is None:
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if count_devices() <= 0:
            settings.report("no_gpu", str(torch.__version__))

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


def release_of(torch: Any) -> tuple[int, ...]:
    numbers = re.findall(r"\d+", str(torch.__version__))
    return tuple(int(number) for number in numbers[:2])


def can_record(torch: Any) -> bool:
    """Report whatever is wrong with this build."""
    version = str(torch.__version__)
    if release_of(torch) < OLDEST_TORCH:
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
    return True


def has_kernels_for_gpu(torch: Any) -> bool:
    """Whether this build could run on the GPU that the stand-in plays, which takes any kernel."""
    built_for = torch._C._cuda_getArchFlags() or ""
    capability = os.environ.get("STORMLOG_PEAK_GPU_CAPABILITY", "").replace(".", "")
    targets = re.findall(r"(sm|compute)_(\d+)", built_for)
    if not targets or not capability:
        return True
    gpu = int(capability)
    for kind, number in targets:
        # Machine code runs within its major version, and PTX on every later GPU.
        if int(number) <= gpu and (kind == "compute" or int(number) // 10 == gpu // 10):
            return True
    return False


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

//! Preloads the stand-in in place of CUDA. `docs/predictions.md` describes it.

use std::fs;
use std::path::Path;
use std::process::Command;

use nix::sys::statvfs::{FsFlags, statvfs};

use super::{LaunchError, StandIn, cluster, prepend_path};

/// Empty in a build for a C library that PyTorch's wheels do not use.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stand_in.so"));
const LIBRARY_NAME: &str = "libstormlog_peak_stand_in.so";
/// The driver and NVML are opened by name, and Triton links against the first.
const OTHER_NAMES: [&str; 3] = ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1"];

pub fn install(stand_in: StandIn, kit: &Path, command: &mut Command) -> Result<(), LaunchError> {
    check_can_load(kit)?;
    let folder = kit.join("lib");
    fs::create_dir(&folder)?;
    fs::write(folder.join(LIBRARY_NAME), LIBRARY)?;
    for name in OTHER_NAMES {
        std::os::unix::fs::symlink(LIBRARY_NAME, folder.join(name))?;
    }
    prepend_path(command, "LD_PRELOAD", &folder.join(LIBRARY_NAME))?;
    prepend_path(command, "LD_LIBRARY_PATH", &folder)?;

    if stand_in.allows_writes {
        // Autotuning on empty kernels picks at random, and real runs would inherit its choices.
        command
            .env("TORCHINDUCTOR_CACHE_DIR", kit.join("inductor"))
            .env("TRITON_CACHE_DIR", kit.join("triton"));
    }

    cluster::install(stand_in, command)?;

    let StandIn { gpu, capacity, .. } = stand_in;
    command
        .env("TRITON_LIBCUDA_PATH", &folder)
        // It chooses among the machine's own GPUs, and may hide the stand-in's.
        .env_remove("CUDA_VISIBLE_DEVICES")
        .env("STORMLOG_PEAK_GPU_NAME", gpu.model)
        .env(
            "STORMLOG_PEAK_GPU_TOTAL",
            capacity.saturating_add(gpu.context()).to_string(),
        )
        .env("STORMLOG_PEAK_GPU_CAPACITY", capacity.to_string())
        .env("STORMLOG_PEAK_GPU_LIMIT", stand_in.limit.to_string())
        .env("STORMLOG_PEAK_GPU_CAPABILITY", gpu.capability)
        .env(
            "STORMLOG_PEAK_GPU_MULTIPROCESSORS",
            gpu.multiprocessors.to_string(),
        );
    Ok(())
}

/// The loader only warns of a library that it cannot preload, and the program would go on to a real GPU.
fn check_can_load(kit: &Path) -> Result<(), LaunchError> {
    let refuse = |why: &str| Err(LaunchError::Refused(why.into()));
    if LIBRARY.is_empty() {
        return refuse(
            "this build is for musl and has no stand-in, since PyTorch needs glibc. Install the glibc build",
        );
    }
    if kit.to_string_lossy().contains([' ', ':']) {
        return refuse(
            "the stand-in cannot be loaded from a path with a space or a colon. Set TMPDIR to another folder",
        );
    }
    if statvfs(kit)
        .map_err(std::io::Error::from)?
        .flags()
        .contains(FsFlags::ST_NOEXEC)
    {
        return refuse(
            "the stand-in cannot be loaded, since the temporary folder is mounted noexec. Set TMPDIR to another",
        );
    }
    Ok(())
}

//! Caches. Downloaded models last, since they do not depend on what the GPU computes.
//! Compiled code does not: kernels that were tuned by timing nothing would slow real runs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nix::fcntl::{Flock, FlockArg};

use super::error::{FailedStep, Step};

/// The variables that name a place for temporary files, compiled code or derived data.
const THROWN_AWAY: [&str; 16] = [
    "TMPDIR",
    "TRITON_HOME",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "CCACHE_DIR",
    "UV_CACHE_DIR",
    "MPLCONFIGDIR",
    "HF_DATASETS_CACHE",
    "HF_MODULES_CACHE",
    "HF_ASSETS_CACHE",
    "HF_XET_CACHE",
];

/// Losing the race for a folder twice in a row is rare already.
const ATTEMPTS: usize = 4;

/// Points each cache that must not last at an empty folder in `scratch`.
/// Only Landlock needs this: an overlay shows the real caches and drops the changes.
pub fn redirect(scratch: &Path, program: &mut Command) -> Result<(), FailedStep> {
    for variable in THROWN_AWAY {
        let folder = scratch.join(variable.to_lowercase());
        fs::create_dir(&folder).step_on("making", &folder)?;
        program.env(variable, folder);
    }
    Ok(())
}

/// The folders that models are downloaded into. Those that had to be made are removed on drop
/// if they are still empty, and no other run is using them.
pub struct ModelCaches {
    folders: Vec<PathBuf>,
    /// Parents come before their children.
    made: Vec<PathBuf>,
    /// Shared locks, by which runs see one another.
    locks: Vec<Flock<File>>,
}

impl ModelCaches {
    pub fn find() -> Self {
        let mut caches = Self {
            folders: Vec::new(),
            made: Vec::new(),
            locks: Vec::new(),
        };
        for folder in [hugging_face_hub(), torch_hub()].into_iter().flatten() {
            // Another run may remove it before we have the lock.
            for _ in 0..ATTEMPTS {
                caches.make(&folder);
                let held = lock(&folder, FlockArg::LockShared);
                if held.is_some() && folder.exists() {
                    caches.locks.extend(held);
                    break;
                }
            }
            if let Ok(folder) = folder.canonicalize()
                && folder.is_dir()
                && !holds_other_work(&folder)
            {
                caches.folders.push(folder);
            }
        }
        caches
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    fn make(&mut self, folder: &Path) {
        let missing = folder.ancestors().take_while(|path| !path.exists());
        let missing: Vec<&Path> = missing.collect();
        for path in missing.into_iter().rev() {
            if fs::create_dir(path).is_ok() {
                self.made.push(path.to_owned());
            }
        }
    }
}

impl Drop for ModelCaches {
    fn drop(&mut self) {
        self.locks.clear();
        for folder in self.made.iter().rev() {
            if let Some(_alone) = lock(folder, FlockArg::LockExclusiveNonblock) {
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

fn lock(folder: &Path, kind: FlockArg) -> Option<Flock<File>> {
    Flock::lock(File::open(folder).ok()?, kind).ok()
}

/// A setting such as `HF_HUB_CACHE=.` must not switch the protection off.
fn holds_other_work(cache: &Path) -> bool {
    let places = [
        env::current_dir().ok(),
        env::home_dir(),
        Some(env::temp_dir()),
    ];
    let mut places = places.iter().flatten().flat_map(fs::canonicalize);
    places.any(|place| place.starts_with(cache))
}

fn hugging_face_hub() -> Option<PathBuf> {
    folder_in("HF_HUB_CACHE")
        .or_else(|| folder_in("HUGGINGFACE_HUB_CACHE"))
        .or_else(|| Some(folder_in("HF_HOME")?.join("hub")))
        .or_else(|| Some(cache_home()?.join("huggingface/hub")))
}

fn torch_hub() -> Option<PathBuf> {
    let home = folder_in("TORCH_HOME").or_else(|| Some(cache_home()?.join("torch")));
    Some(home?.join("hub"))
}

pub fn cache_home() -> Option<PathBuf> {
    folder_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))
}

/// The folder that a variable names. Both libraries expand a leading `~`.
fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = PathBuf::from(env::var_os(variable)?);
    match value.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => std::path::absolute(value).ok(),
    }
}

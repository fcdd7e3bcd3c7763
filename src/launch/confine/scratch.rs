//! The folder that takes whatever a confined program writes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::sys::statfs::{TMPFS_MAGIC, statfs};

/// Where scratch space may go, best first. A checkpoint can be larger than the free memory,
/// so places on disk come before those in memory.
pub fn places() -> Vec<PathBuf> {
    let mut candidates = vec![env::temp_dir(), "/var/tmp".into(), "/tmp".into()];
    candidates.extend(super::caches::cache_home());
    candidates.push("/dev/shm".into());

    let mut places = Vec::new();
    for place in candidates.iter().flat_map(fs::canonicalize) {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places.sort_by_key(|place| is_in_memory(place));
    places
}

fn is_in_memory(place: &Path) -> bool {
    statfs(place).is_ok_and(|found| found.filesystem_type() == TMPFS_MAGIC)
}

/// A private folder, which is removed on drop.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new_in(place: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("stormlog-peak-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(place)?;
        Ok(Self(folder.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        unlock_folders(&self.0);
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// The kernel leaves an overlay's work folder with no permissions, and a program may do the same.
/// Links are not followed.
fn unlock_folders(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
}

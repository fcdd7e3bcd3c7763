//! Copies of files and folders, for places where the kernel cannot make them on demand.

use std::collections::VecDeque;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

/// Room for a project's code and logs, yet copied in a fraction of a second.
const MAX_COPIED_BYTES: u64 = 128 << 20;
/// A folder with more entries than this is taken for a data set, and is not looked into.
pub const MAX_FOLDER_ENTRIES: usize = 1000;
/// Bounds the delay before the program starts, however large the working directory is.
const MAX_SURVEYED_ENTRIES: usize = 5000;

pub struct Entry {
    pub path: PathBuf,
    /// Of the entry itself, even if it is a link.
    pub metadata: Metadata,
}

/// The entries of a folder, smallest first, so that copies cover as many files as they can.
/// `None` if it cannot be listed or has more than `limit` entries.
pub fn list(folder: &Path, limit: usize) -> Option<Vec<Entry>> {
    let listing = fs::read_dir(folder).ok()?.flatten();
    let names: Vec<_> = listing.take(limit.saturating_add(1)).collect();
    if names.len() > limit {
        return None;
    }
    let mut entries = Vec::new();
    for name in names {
        if let Ok(metadata) = name.metadata() {
            let path = name.path();
            entries.push(Entry { path, metadata });
        }
    }
    entries.sort_by_key(|entry| entry.metadata.len());
    Some(entries)
}

/// A folder that was looked into, with all its entries.
pub struct Listing {
    pub folder: PathBuf,
    pub entries: Vec<Entry>,
}

/// The part of a project in which a script is likely to write: the folders nearest to `top`,
/// parents first, without data sets, Python environments and the folders in `left_out`.
pub fn survey(top: &Path, left_out: &[PathBuf]) -> Vec<Listing> {
    let mut listings = Vec::new();
    let mut room = MAX_SURVEYED_ENTRIES;
    let mut pending = VecDeque::from([top.to_owned()]);
    while let Some(folder) = pending.pop_front() {
        let limit = if folder == top {
            room
        } else {
            room.min(MAX_FOLDER_ENTRIES)
        };
        let Some(entries) = list(&folder, limit) else {
            continue;
        };
        room -= entries.len();
        for entry in &entries {
            if entry.metadata.is_dir() && !left_out.contains(&entry.path) && !is_tool(&entry.path) {
                pending.push_back(entry.path.clone());
            }
        }
        listings.push(Listing { folder, entries });
    }
    listings
}

fn is_tool(folder: &Path) -> bool {
    let names = [".git", "node_modules", "__pycache__"];
    let marks = ["pyvenv.cfg", "conda-meta"];
    names.iter().any(|name| folder.ends_with(name))
        || marks.iter().any(|mark| folder.join(mark).exists())
}

/// Copies files until [`MAX_COPIED_BYTES`] are spent.
#[derive(Default)]
pub struct Copier {
    spent: u64,
}

impl Copier {
    /// Whether the file was copied. One that the user may not write needs no copy.
    pub fn copy(&mut self, file: &Entry, to: &Path) -> bool {
        let size = file.metadata.len();
        if !file.metadata.is_file()
            || size > MAX_COPIED_BYTES - self.spent
            || !may_write(&file.path)
        {
            return false;
        }
        if copy_with_time(file, to).is_err() {
            let _ = fs::remove_file(to);
            return false;
        }
        self.spent += size;
        true
    }
}

/// By its permissions. The mount may have been made read-only by now.
fn may_write(file: &Path) -> bool {
    matches!(access(file, AccessFlags::W_OK), Ok(()) | Err(Errno::EROFS))
}

/// Scripts pick their latest checkpoint by its time, and build tools their stale files.
fn copy_with_time(file: &Entry, to: &Path) -> io::Result<()> {
    fs::copy(&file.path, to)?;
    File::open(to)?.set_modified(file.metadata.modified()?)
}

/// Makes an empty folder with the mode of `real`, and its owner where that is allowed.
/// The new owner always has full access, which the setup needs.
pub fn make_folder_like(real: &Path, folder: &Path) -> io::Result<()> {
    let metadata = fs::metadata(real)?;
    fs::create_dir(folder)?;
    let _ = chown(folder, Some(metadata.uid()), Some(metadata.gid()));
    fs::set_permissions(folder, Permissions::from_mode(metadata.mode() | 0o700))
}

/// Where the absolute path `real` lies in a tree whose top stands for `/`.
pub fn under(top: &Path, real: &Path) -> PathBuf {
    top.join(real.strip_prefix("/").unwrap_or(real))
}

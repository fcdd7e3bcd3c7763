//! Puts together a root in which the read-only real files seem writable.
//!
//! Each folder, from `/` down, is shown in the first of three ways that works:
//!
//! 1. An overlay, which copies a file when it is changed. It hides the mounts below it, so each
//!    of those is then shown in turn.
//! 2. A frame: a scratch folder with the same entries, each shown in turn. This is for a folder
//!    with mounts below it, which the kernel does not let an ordinary user overlay.
//! 3. The real folder, read-only.
//!
//! For an ordinary user with a disk at `/mnt/data`, `/` and `/mnt` are frames, `/home`, `/tmp` and
//! `/mnt/data` are overlays, and `/proc` is the real one.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::unistd::{getegid, geteuid};

use super::copies::{self, Copier, Entry, Listing, MAX_FOLDER_ENTRIES, make_folder_like, under};
use super::error::{FailedStep, Step};
use super::mounts::{self, Mounts, SHARED_MEMORY};

/// An overlay's options, best first. `volatile` spares a flush of the whole disk at the end.
/// Renaming a folder needs `redirect_dir`, which only the real root may use, and anyone else needs
/// `userxattr` to replace one. The empty choice is for older kernels.
const PRIVILEGED_OPTIONS: [&str; 2] = ["volatile,redirect_dir=on", ""];
const UNPRIVILEGED_OPTIONS: [&str; 2] = ["volatile,userxattr", ""];

/// Where the program is likely to write.
pub struct Wanted {
    pub folders: Vec<PathBuf>,
    pub project: Vec<Listing>,
}

pub struct Layers<'a> {
    root: &'a Path,
    mounts: &'a Mounts,
    wanted: &'a Wanted,
    scratch: &'a Path,
    in_user_namespace: bool,
    copier: Copier,
    folders_made: usize,
    has_overlay: bool,
    last_refusal: Option<io::Error>,
}

impl<'a> Layers<'a> {
    /// Builds the tree at `root`. The layers go in the current directory, so that no name in an
    /// overlay's options needs escaping.
    pub fn build(
        root: &'a Path,
        mounts: &'a Mounts,
        wanted: &'a Wanted,
        scratch: &'a Path,
    ) -> Result<(), FailedStep> {
        fs::create_dir(root).step_on("making", root)?;
        let mut layers = Self {
            root,
            mounts,
            wanted,
            scratch,
            in_user_namespace: in_user_namespace(),
            copier: Copier::default(),
            folders_made: 0,
            has_overlay: false,
            last_refusal: None,
        };
        layers.show(Path::new("/")).step("mounting a new root")?;
        if !layers.has_overlay {
            let cause = layers.last_refusal.take();
            let cause = cause.unwrap_or_else(|| io::ErrorKind::ReadOnlyFilesystem.into());
            return Err(cause).step("mounting an overlay");
        }
        // A program that walks the temporary folder must not find the layers, and loop.
        let _ = mounts::attach("tmpfs", &under(root, scratch), "mode=700");
        Ok(())
    }

    fn show(&mut self, real: &Path) -> io::Result<()> {
        let below = self.mounts.next_below(real);
        let is_changeable =
            !self.mounts.is_kernel(real) && !self.mounts.is_read_only(real) && real.is_dir();
        if is_changeable {
            // Older C libraries insist that shared memory is a tmpfs.
            if real == Path::new(SHARED_MEMORY) {
                mounts::attach("tmpfs", &under(self.root, real), "mode=1777")?;
                return self.fill_frame(&copies::list(real, usize::MAX).unwrap_or_default());
            }
            match self.overlay(real) {
                Ok(()) => return self.show_each(&below),
                Err(cause) => self.last_refusal = Some(cause),
            }
            if !below.is_empty()
                && let Some(entries) = copies::list(real, MAX_FOLDER_ENTRIES)
            {
                let frame = self.new_folder_like(real)?;
                mounts::bind(&frame, &under(self.root, real))?;
                return self.fill_frame(&entries);
            }
        }

        mounts::bind(real, &under(self.root, real))?;
        if is_changeable {
            self.show_each(&self.parts_worth_showing(real, below))
        } else if mounts::is_in_kernel_tree(real) {
            Ok(())
        } else {
            self.show_each(&below)
        }
    }

    /// A mount that is hidden, broken or closed to this user is passed over.
    fn show_each(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        for real in paths {
            if real.symlink_metadata().is_ok() {
                self.show(real)?;
            }
        }
        Ok(())
    }

    /// For a folder that stays read-only, such as a `/home` that cannot be listed: the mounts
    /// below it, and the entries that lead to a wanted folder.
    fn parts_worth_showing(&self, real: &Path, below: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut parts = below;
        for wanted in &self.wanted.folders {
            let entry = wanted.ancestors().find(|path| path.parent() == Some(real));
            parts.extend(entry.map(Path::to_owned));
        }
        parts.sort();
        parts.dedup_by(|later, earlier| later.starts_with(earlier));
        parts
    }

    fn fill_frame(&mut self, entries: &[Entry]) -> io::Result<()> {
        for entry in entries {
            match self.add_to_frame(entry) {
                // It was removed after the folder was listed.
                Err(_) if entry.path.symlink_metadata().is_err() => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn add_to_frame(&mut self, entry: &Entry) -> io::Result<()> {
        let place = under(self.root, &entry.path);
        if entry.metadata.is_symlink() {
            symlink(fs::read_link(&entry.path)?, place)
        } else if entry.path == self.scratch {
            fs::create_dir(place)
        } else if entry.metadata.is_dir() {
            fs::create_dir(place)?;
            self.show(&entry.path)
        } else if !entry.path.starts_with(SHARED_MEMORY) && self.copier.copy(entry, &place) {
            Ok(())
        } else {
            File::create(&place)?;
            Ok(mounts::bind(&entry.path, &place)?)
        }
    }

    fn overlay(&mut self, real: &Path) -> io::Result<()> {
        let lower = open(real, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        let choices: &[&str] = if self.in_user_namespace {
            &UNPRIVILEGED_OPTIONS
        } else {
            &PRIVILEGED_OPTIONS
        };
        let upper = self.new_folder_like(real)?;
        // With mounts below, the overlay is about to be refused, and the copies would be wasted.
        if self.in_user_namespace && self.mounts.next_below(real).is_empty() {
            self.copy_in_advance(real, &upper);
        }
        let mut refusal = io::Error::from(io::ErrorKind::Unsupported);
        for choice in choices {
            let work = self.new_folder_like(Path::new("."))?;
            let options = format!(
                "lowerdir=/proc/self/fd/{},upperdir={},workdir={},{choice}",
                lower.as_raw_fd(),
                upper.display(),
                work.display(),
            );
            match mounts::attach("overlay", &under(self.root, real), &options) {
                Ok(()) => {
                    self.has_overlay = true;
                    return Ok(());
                }
                Err(cause) => refusal = cause.into(),
            }
        }
        Err(refusal)
    }

    /// In a user namespace the kernel cannot copy what belongs to another user or group, and so
    /// cannot change anything below such a folder. Where a write is likely, the copies are made
    /// beforehand: for `/data/team/ada`, with `team` owned by root, that is `team` and `team/ada`.
    fn copy_in_advance(&mut self, lower: &Path, upper: &Path) {
        let wanted = self.wanted;
        for folder in &wanted.folders {
            make_way(lower, upper, folder);
        }
        let entries = wanted.project.iter().flat_map(|found| &found.entries);
        for entry in entries.filter(|entry| is_foreign(entry)) {
            if entry.metadata.is_dir() {
                make_way(lower, upper, &entry.path);
            } else if let Ok(inner) = entry.path.strip_prefix(lower)
                && let Some(parent) = entry.path.parent()
            {
                make_way(lower, upper, parent);
                self.copier.copy(entry, &upper.join(inner));
            }
        }
    }

    fn new_folder_like(&mut self, real: &Path) -> io::Result<PathBuf> {
        self.folders_made += 1;
        let folder = PathBuf::from(self.folders_made.to_string());
        make_folder_like(real, &folder)?;
        Ok(folder)
    }
}

/// Makes in `upper` the folders that lead from `lower` down to `folder`, if it lies there.
fn make_way(lower: &Path, upper: &Path, folder: &Path) {
    let Ok(inner) = folder.strip_prefix(lower) else {
        return;
    };
    let mut way = PathBuf::new();
    for name in inner {
        way.push(name);
        // It may have been made for another folder already.
        let _ = make_folder_like(&lower.join(&way), &upper.join(&way));
    }
}

fn is_foreign(entry: &Entry) -> bool {
    entry.metadata.uid() != geteuid().as_raw() || entry.metadata.gid() != getegid().as_raw()
}

/// Only the first user namespace maps every id to itself.
fn in_user_namespace() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map");
    map.is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
}

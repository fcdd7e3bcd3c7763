//! A throw-away likeness of the working directory and the home folder, for use under Landlock.
//!
//! Landlock can only refuse a write, so the program starts in a mirror where it may write.
//! For a run in `/home/ada/net`, the mirror holds:
//!
//! ```text
//! usr -> /usr                          beside the way down: links, so `../data` is found
//! home/ada/data -> /home/ada/data
//! home/ada/net/train.py                small files: copies, so a log can be appended to
//! home/ada/net/runs/                   folders: real, so they take new files
//! home/ada/net/runs/big.pt -> ...      large files: links, which Landlock keeps read-only
//! ```

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::copies::{self, Copier, Entry, under};
use super::error::{FailedStep, Step};
use super::helper::Plan;

/// A parent such as `/tmp` can be huge, and little in it is reached by a relative path.
const MAX_PARENT_ENTRIES: usize = 10_000;

/// Builds the mirror at `top`, and makes `program` start in it.
pub fn enter(plan: &Plan, top: &Path, program: &mut Command) -> Result<(), FailedStep> {
    let working = env::current_dir().step("finding the working directory")?;
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());

    let mut left_out = plan.writable.clone();
    left_out.push(plan.scratch.clone());
    let project = copies::survey(&working, &left_out);

    // Folders that take new entries, although what they already hold is only linked.
    let mut ends = vec![working.clone()];
    if let Some(home) = &home {
        ends.push(home.clone());
        let settings = [home.join(".cache"), home.join(".config")];
        ends.extend(settings.iter().flat_map(fs::canonicalize));
    }
    let mut ways: Vec<&Path> = ends.iter().flat_map(|end| end.ancestors()).collect();
    ways.sort();
    ways.dedup();

    let surveyed = project.iter().map(|listing| listing.folder.as_path());
    for folder in ways.iter().copied().chain(surveyed) {
        fs::create_dir_all(under(top, folder)).step_on("mirroring", folder)?;
    }
    let mut entries: Vec<&Entry> = project.iter().flat_map(|found| &found.entries).collect();
    entries.sort_by_key(|entry| entry.metadata.len());
    let mut copier = Copier::default();
    for entry in entries {
        if !copier.copy(entry, &under(top, &entry.path)) {
            link(top, entry)?;
        }
    }
    for folder in ways {
        let limit = if ends.iter().any(|end| end == folder) {
            usize::MAX
        } else {
            MAX_PARENT_ENTRIES
        };
        for entry in copies::list(folder, limit).unwrap_or_default() {
            link(top, &entry)?;
        }
    }

    let start = under(top, &working);
    program.current_dir(&start).env("PWD", &start);
    if let Some(home) = home {
        program.env("HOME", under(top, &home));
    }
    Ok(())
}

/// Links to a real entry, unless the mirror has it already. A link to something in the mirror
/// stays in the mirror.
fn link(top: &Path, entry: &Entry) -> Result<(), FailedStep> {
    let place = under(top, &entry.path);
    if place.symlink_metadata().is_ok() {
        return Ok(());
    }
    let target = mirrored_target(top, entry).unwrap_or_else(|| entry.path.clone());
    symlink(target, place).step_on("mirroring", &entry.path)
}

fn mirrored_target(top: &Path, entry: &Entry) -> Option<PathBuf> {
    if !entry.metadata.is_symlink() {
        return None;
    }
    let target = under(top, &entry.path.canonicalize().ok()?);
    if target.exists() { Some(target) } else { None }
}

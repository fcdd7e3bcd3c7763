//! Writes a file whole or not at all: a full disk or Ctrl-C leaves the earlier one, and nothing beside it.
//!
//! Only a file that belongs to someone else is written in place, from a finished copy.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tempfile::TempPath;

/// What shells report for a command ended by Ctrl-C.
const INTERRUPTED: i32 = 130;

/// Temporary files that exist now.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn write(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // A rename would replace a pipe or a device with a plain file.
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fill(&mut File::create(path)?);
    }
    // A rename needs only the directory's permission, so it would also replace a file that we may not write.
    if let Some(found) = &existing {
        if found.permissions().readonly() {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "it is read-only",
            ));
        }
        File::options().write(true).open(path)?;
    }
    let path = link_target(path);
    let (mut file, temporary) = create_beside(&path)?;
    let keeps_owner = existing
        .as_ref()
        .is_none_or(|found| take_owner(&file, found).is_ok());
    let filled = existing
        .map_or(Ok(()), |found| file.set_permissions(found.permissions()))
        .and_then(|()| fill(&mut file));
    let filled = filled.and_then(|()| close(file));
    let mut unfinished = unfinished();
    unfinished.retain(|other| *other != *temporary);
    filled?;
    if keeps_owner {
        Ok(temporary.persist(path)?)
    } else {
        copy_into(&temporary, &path)
    }
}

/// A temporary file, which Ctrl-C removes.
fn create_beside(path: &Path) -> io::Result<(File, TempPath)> {
    remove_unfinished_on_interrupt();
    let mut builder = tempfile::Builder::new();
    builder.prefix(".stormlog-peak-");
    // Less the umask. The default would be readable by its owner alone.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    // Locked first, so that Ctrl-C cannot fall between making the file and listing it.
    let mut unfinished = unfinished();
    let (file, temporary) = builder
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))?
        .into_parts();
    unfinished.push(temporary.to_path_buf());
    Ok((file, temporary))
}

/// The file that `path` leads to, even if that does not exist yet.
fn link_target(path: &Path) -> PathBuf {
    let by_link = || Some(path.parent()?.join(fs::read_link(path).ok()?));
    path.canonicalize()
        .ok()
        .or_else(by_link)
        .unwrap_or_else(|| path.into())
}

#[cfg(unix)]
fn take_owner(file: &File, like: &fs::Metadata) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    let own = file.metadata()?;
    if (own.uid(), own.gid()) == (like.uid(), like.gid()) {
        return Ok(());
    }
    fchown(file, Some(like.uid()), Some(like.gid()))
}

#[cfg(not(unix))]
fn take_owner(_: &File, _: &fs::Metadata) -> io::Result<()> {
    Ok(())
}

/// Only root may give a file away, so a colleague's file that we may write gets the finished content in place.
fn copy_into(finished: &Path, path: &Path) -> io::Result<()> {
    let mut target = File::options().write(true).open(path)?;
    let size = io::copy(&mut File::open(finished)?, &mut target)?;
    target.set_len(size)?;
    close(target)
}

/// NFS reports a full disk or quota only on closing, an error that dropping a `File` ignores.
fn close(file: File) -> io::Result<()> {
    #[cfg(unix)]
    return Ok(nix::unistd::close(file)?);
    #[cfg(not(unix))]
    file.sync_all()
}

fn remove_unfinished_on_interrupt() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // Without the handler an interrupt leaves a hidden temporary file, and still no half-written report.
        let _ = ctrlc::set_handler(|| {
            // Held until the exit, so that no file is begun or renamed meanwhile.
            let unfinished = unfinished();
            unfinished
                .iter()
                .for_each(|path| drop(fs::remove_file(path)));
            std::process::exit(INTERRUPTED);
        });
    });
}

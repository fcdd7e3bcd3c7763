//! Writes a file whole or not at all: a full disk or Ctrl-C leaves the earlier one, and nothing beside it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// What shells report for a command ended by Ctrl-C.
const INTERRUPTED: i32 = 130;

/// Temporary files that exist now.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn write(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    // A rename would replace a link, a pipe or a device with a plain file.
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fill(&mut File::create(path)?);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    remove_unfinished_on_interrupt();

    let mut builder = tempfile::Builder::new();
    builder.prefix(".stormlog-peak-");
    // Less the umask. The default would be readable by its owner alone.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let (mut file, temporary) = {
        let mut unfinished = unfinished();
        let parts = builder.tempfile_in(path.parent().unwrap_or(Path::new(".")))?.into_parts();
        unfinished.push(parts.1.to_path_buf());
        parts
    };
    let filled =
        existing.map_or(Ok(()), |found| file.set_permissions(found.permissions())).and_then(|()| fill(&mut file));
    let filled = filled.and_then(|()| close(file));
    let mut unfinished = unfinished();
    unfinished.retain(|other| *other != *temporary);
    filled.and_then(|()| Ok(temporary.persist(path)?))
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
            unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
            std::process::exit(INTERRUPTED);
        });
    });
}

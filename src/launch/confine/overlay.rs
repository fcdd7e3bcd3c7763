//! A private mount namespace, in which the program sees every file and changes only copies.
//!
//! The real mounts are first made read-only, and that alone is the protection. A new root is then
//! put together from throw-away layers over them, so that writes succeed all the same.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use nix::mount::{MntFlags, MsFlags, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{chdir, chroot, getegid, geteuid, pivot_root};

use super::copies::{self, under};
use super::error::{FailedStep, Step};
use super::helper::Plan;
use super::layers::{Layers, Wanted};
use super::mounts::{self, Mounts, SHARED_MEMORY};

/// Moves this process into the namespace. `folder` is empty and takes the layers.
pub fn enter(plan: &Plan, folder: &Path, arguments: &[&OsStr]) -> Result<(), FailedStep> {
    let working = env::current_dir().step("finding the working directory")?;
    let mut kept = plan.writable.clone();
    kept.push(plan.scratch.clone());
    // Before the namespace is made: looking at a folder makes an automounter attach it.
    let wanted = Wanted {
        folders: likely_outputs(&working, arguments),
        project: copies::survey(&working, &kept),
    };

    enter_namespace()?;
    let mounts = Mounts::read().step("reading the table of mounts")?;
    for real in &kept {
        mounts::bind(real, real).step_on("mounting", real)?;
    }
    mounts.make_read_only(&kept)?;

    // The last resort, as in a container whose own files are an overlay. Docker gives /dev/shm
    // only 64 MB, which is too little for a checkpoint.
    if folder.starts_with(SHARED_MEMORY) {
        mounts::attach("tmpfs", folder, "mode=700").step_on("mounting", folder)?;
    }
    env::set_current_dir(folder).step_on("entering", folder)?;
    let root = folder.join("root");
    Layers::build(&root, &mounts, &wanted, &plan.scratch)?;
    for real in &plan.writable {
        mounts::bind(real, &under(&root, real)).step_on("mounting", real)?;
    }
    pass_sockets_through(&root);

    change_root(&root).step("changing the root folder")?;
    env::set_current_dir(&working).step_on("entering", &working)
}

fn enter_namespace() -> Result<(), FailedStep> {
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        let (user, group) = (geteuid(), getegid());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)
            .step("making a user namespace")?;
        fs::write("/proc/self/setgroups", "deny")
            .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
            .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
            .step("mapping the user into a namespace")?;
    }
    // From here on no mount leaves the namespace, and no writable one arrives in it.
    mounts::change(Path::new("/"), MsFlags::MS_REC | MsFlags::MS_PRIVATE)
        .step("making the mounts private")
}

/// The usual folders, and those that an argument or a variable names, as in `--out=/data/run`.
fn likely_outputs(working: &Path, arguments: &[&OsStr]) -> Vec<PathBuf> {
    let mut paths = vec![working.to_owned(), "/tmp".into(), "/var/tmp".into()];
    for argument in arguments {
        let value = argument.as_bytes().rsplit(|&byte| byte == b'=').next();
        paths.extend(value.map(|value| working.join(OsStr::from_bytes(value))));
    }
    let values = env::vars_os().map(|(_, value)| PathBuf::from(value));
    paths.extend(values.filter(|value| value.is_absolute()));

    let existing = paths
        .iter()
        .filter_map(|path| path.ancestors().find(|folder| folder.is_dir()));
    let mut folders: Vec<PathBuf> = existing.flat_map(fs::canonicalize).collect();
    folders.sort();
    folders.dedup();
    folders
}

/// A socket refuses connections through an overlay, and names of users and hosts are often
/// looked up through one. The path is the last field of a line of `/proc/net/unix`.
fn pass_sockets_through(root: &Path) {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut paths: Vec<&str> = table
        .lines()
        .filter_map(|line| Some(&line[line.find(" /")? + 1..]))
        .collect();
    paths.sort_unstable();
    paths.dedup();
    for socket in paths.iter().flat_map(fs::canonicalize) {
        if fs::metadata(&socket).is_ok_and(|found| found.file_type().is_socket()) {
            let _ = mounts::bind(&socket, &under(root, &socket));
        }
    }
}

fn change_root(root: &Path) -> nix::Result<()> {
    chdir(root)?;
    match pivot_root(".", ".") {
        // The old root now lies on top of the new one.
        Ok(()) => umount2(".", MntFlags::MNT_DETACH),
        // A machine that runs from its initial RAM disk cannot pivot.
        Err(_) => chroot("."),
    }
}

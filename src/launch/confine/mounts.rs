//! The table of mounts, and the plain operations on mounts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};

use super::error::{FailedStep, Step};

pub const SHARED_MEMORY: &str = "/dev/shm";

/// Types of file system that hold the kernel's interfaces and none of the user's files.
const KERNEL_TYPES: [&str; 9] = [
    "autofs", "cgroup", "cgroup2", "devpts", "devtmpfs", "mqueue", "nsfs", "proc", "sysfs",
];

pub struct Mount {
    /// Those that must be repeated in a remount, and whether it is read-only.
    flags: MsFlags,
    is_kernel_type: bool,
}

/// The uppermost mount at each mount point.
pub struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    pub fn read() -> io::Result<Self> {
        Self::parse(&fs::read("/proc/self/mountinfo")?)
    }

    /// A line is `36 35 98:0 / /my\040disk rw,nosuid shared:1 - ext4 /dev/sda rw`.
    /// Paths are bytes, and a line that is not understood is an error, since a mount that was
    /// missed would stay writable.
    fn parse(table: &[u8]) -> io::Result<Self> {
        let mut mounts = BTreeMap::new();
        for line in table.trim_ascii_end().split(|&byte| byte == b'\n') {
            let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
            let [_, _, _, _, point, options, rest @ ..] = fields.as_slice() else {
                return Err(io::ErrorKind::InvalidData.into());
            };
            let kind = rest.iter().skip_while(|&&field| field != b"-").nth(1);
            let kind = kind.ok_or(io::ErrorKind::InvalidData)?;
            let mount = Mount {
                flags: options.split(|&byte| byte == b',').map(flag).collect(),
                is_kernel_type: KERNEL_TYPES.iter().any(|name| name.as_bytes() == *kind),
            };
            mounts.insert(unescape(point), mount);
        }
        Ok(Self(mounts))
    }

    /// Whether `path` belongs to the kernel, and so is left as it is.
    pub fn is_kernel(&self, path: &Path) -> bool {
        // In a container, /dev is an ordinary tmpfs.
        path == Path::new("/dev")
            || is_in_kernel_tree(path)
            || self.holding(path).is_some_and(|mount| mount.is_kernel_type)
    }

    /// Whether `path` could not be written even before the confinement.
    pub fn is_read_only(&self, path: &Path) -> bool {
        let mount = self.holding(path);
        mount.is_some_and(|mount| mount.flags.contains(MsFlags::MS_RDONLY))
    }

    fn holding(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|point| self.0.get(point))
    }

    /// The mount points below `folder` with no other mount point in between.
    pub fn next_below(&self, folder: &Path) -> Vec<PathBuf> {
        let mut points: Vec<PathBuf> = Vec::new();
        for point in self.0.keys() {
            let is_deeper = points.last().is_some_and(|last| point.starts_with(last));
            if point != folder && point.starts_with(folder) && !is_deeper {
                points.push(point.clone());
            }
        }
        points
    }

    /// Makes every mount of files read-only in this namespace, except within `writable`.
    pub fn make_read_only(&self, writable: &[PathBuf]) -> Result<(), FailedStep> {
        if self.holding(Path::new("/")).is_none() {
            return Err(io::Error::other("it is not a mount point")).step("making / read-only");
        }
        for (point, found) in &self.0 {
            let is_kept = writable.iter().any(|folder| point.starts_with(folder));
            if is_kept || self.is_kernel(point) {
                continue;
            }
            let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | found.flags;
            match change(point, flags) {
                // It is hidden by another mount or closed to this user, so it cannot be reached.
                Err(Errno::ENOENT | Errno::ENOTDIR | Errno::EINVAL | Errno::EACCES) => {}
                outcome => outcome.step(&format!("making {} read-only", point.display()))?,
            }
        }
        Ok(())
    }
}

/// Whether `path` lies where every mount is the kernel's. `/dev` is not such a place.
pub fn is_in_kernel_tree(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/sys")
}

fn flag(option: &[u8]) -> MsFlags {
    match option {
        b"ro" => MsFlags::MS_RDONLY,
        b"nosuid" => MsFlags::MS_NOSUID,
        b"nodev" => MsFlags::MS_NODEV,
        b"noexec" => MsFlags::MS_NOEXEC,
        _ => MsFlags::empty(),
    }
}

/// The kernel writes white space and backslashes as three octal digits after a backslash.
fn unescape(field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    let mut rest = field;
    loop {
        rest = match rest {
            [b'\\', high @ b'0'..=b'3', middle, low, rest @ ..] => {
                bytes.push((high & 7) << 6 | (middle & 7) << 3 | (low & 7));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return OsString::from_vec(bytes).into(),
        };
    }
}

/// Changes the flags or the propagation of the mount at `point`.
pub fn change(point: &Path, flags: MsFlags) -> nix::Result<()> {
    mount(None::<&str>, point, None::<&str>, flags, None::<&str>)
}

/// Shows `source` at `target`, with the mounts below it. What is read-only stays so.
pub fn bind(source: &Path, target: &Path) -> nix::Result<()> {
    let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
    mount(Some(source), target, None::<&str>, flags, None::<&str>)
}

/// Mounts a new file system of type `kind`.
pub fn attach(kind: &str, target: &Path, options: &str) -> nix::Result<()> {
    mount(
        Some(kind),
        target,
        Some(kind),
        MsFlags::empty(),
        Some(options),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &[u8] = b"1 0 8:1 / / rw shared:1 - ext4 /dev/sda rw\n\
        2 1 0:2 / /my\\040disk rw - tmpfs  rw\n\
        3 2 0:3 / /my\\040disk ro,nosuid - tmpfs none rw\n\
        4 3 0:4 / /my\\040disk/\xff rw - tmpfs none rw\n\
        5 1 0:5 / /net rw - autofs auto rw\n\
        6 5 0:6 / /net/home rw - nfs server:/home rw\n";

    #[test]
    fn the_uppermost_mount_decides() {
        let mounts = Mounts::parse(TABLE).unwrap();
        assert!(mounts.is_read_only(Path::new("/my disk/file")));
        assert!(!mounts.is_read_only(Path::new("/my diskette")));
        assert!(mounts.is_kernel(Path::new("/net")));
        assert!(!mounts.is_kernel(Path::new("/net/home/ada")));
    }

    #[test]
    fn deeper_mounts_are_left_to_their_parents() {
        let points = Mounts::parse(TABLE).unwrap().next_below(Path::new("/"));
        assert_eq!(points, [Path::new("/my disk"), Path::new("/net")]);
    }

    #[test]
    fn a_line_that_is_not_understood_is_an_error() {
        assert!(Mounts::parse(b"1 0 8:1 / / rw\n").is_err());
    }
}

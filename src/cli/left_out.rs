//! Decides what to make of a file that gave no recording.

use std::path::Path;

use super::places::{file_name, is_named_pickle};
use super::{Exit, Failure};
use crate::read::{Likeness, ReadError, Unread};

/// An empty or cut file with one of these in its name may have been meant to hold snapshots.
const PACKED_NAMES: [&str; 7] = [".zip", ".tar", ".tgz", ".gz", ".zst", ".xz", ".bz2"];

/// `None` for an unrelated file. One that only may be a recording is named and fails a gate, but is no error by
/// itself: its failure has the exit code of success.
pub fn judge(unread: &Unread, path: &Path, is_found: bool) -> Option<Failure> {
    let name = file_name(path);
    let is_named_recording = is_named_pickle(path) || name.contains(".pt.trace.json");
    let exit = match unread.likeness {
        _ if !is_found => Exit::InvalidInput,
        Likeness::Recording => Exit::InvalidInput,
        Likeness::Other => return None,
        // Jobs often write traces for timing beside their snapshots.
        _ if matches!(unread.error, ReadError::NoMemoryEvents) => Exit::Done,
        _ if is_named_recording => Exit::InvalidInput,
        Likeness::Possible => Exit::Done,
        Likeness::Blank if may_be_lost_dump(&unread.error, &name) => Exit::Done,
        Likeness::Blank => return None,
    };
    Some(Failure::new(exit, path.display(), &unread.error))
}

/// A compressed log is unknown too, once unpacked, so only a file with no content of its own counts.
fn may_be_lost_dump(error: &ReadError, name: &str) -> bool {
    let is_dump_in_json = name.ends_with(".json")
        && ["rank", "snapshot", "trace"]
            .iter()
            .any(|word| name.contains(word));
    !matches!(error, ReadError::Unknown)
        && (is_dump_in_json || PACKED_NAMES.iter().any(|part| name.contains(part)))
}

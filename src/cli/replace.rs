//! Decides whether an output may take the place of an existing file. `-o *.pickle` is an easy slip, and a crashed
//! run's snapshot cannot be made again.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use crate::analysis::{Content, Loader, Piece};
use crate::read::{self, Likeness, Source};
use crate::render::Format;

const HOLDS_RECORDING: &str =
    "it holds a snapshot or trace, which would be lost. Choose another name, or delete it first";
const NOT_OURS: &str =
    "it is not one of our saved states, and would be lost. Choose another name, or delete it first";
const UNREADABLE: &str = "it cannot be read, so whatever it holds would be lost. Choose another name, or delete it first";
/// How we start a saved state: protocol 3, a dict, and its first key.
const SAVED_STATE_START: &[u8] = b"\x80\x03}(X\x15\0\0\0stormlog_peak_version";
/// Its last key, after which come only an empty list for each device and the closing opcodes.
const LAST_KEY: &[u8] = b"device_traces";
const TAIL_BYTES: u64 = 8 << 10;

/// Why the file at `path`, which has `size` bytes, must stay. `None` if it may be replaced.
pub fn objection(path: &Path, size: u64, format: Format) -> Option<&'static str> {
    if size == 0 {
        return None;
    }
    let Ok(held) = Held::of(path, size) else {
        return Some(UNREADABLE);
    };
    if held.is_saved_state() {
        None
    } else if held.recordings > 0 {
        Some(HOLDS_RECORDING)
    } else if format == Format::Pickle || read::is_pickle_or_packed(&held.head) {
        Some(NOT_OURS)
    } else {
        None
    }
}

struct Held {
    head: Vec<u8>,
    tail: Vec<u8>,
    /// With those that cannot be read, and whatever may be one.
    recordings: usize,
    saved_states: usize,
}

impl Held {
    fn of(path: &Path, size: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut held = Self {
            head: Vec::new(),
            tail: Vec::new(),
            recordings: 0,
            saved_states: 0,
        };
        file.by_ref()
            .take(read::HEAD_BYTES as u64)
            .read_to_end(&mut held.head)?;
        file.seek(io::SeekFrom::Start(size.saturating_sub(TAIL_BYTES)))?;
        file.by_ref().take(TAIL_BYTES).read_to_end(&mut held.tail)?;
        file.rewind()?;
        let mut deliver = |piece: Piece| match piece.content {
            Content::Recording(analysis) if !analysis.is_bare_and_empty() => {
                held.recordings += 1;
                held.saved_states += usize::from(analysis.is_saved_state());
            }
            Content::Unread(unread)
                if matches!(unread.likeness, Likeness::Recording | Likeness::Possible) =>
            {
                held.recordings += 1;
            }
            _ => {}
        };
        let source = Source::File {
            bytes: Box::new(file),
            size,
        };
        Loader {
            reads_logs: false,
            use_threads: true,
            wanted: &|_| true,
            deliver: &mut deliver,
        }
        .load(source);
        Ok(held)
    }

    /// A state that someone has put into a list or dict of their own, or appended something to, is theirs.
    fn is_saved_state(&self) -> bool {
        let closing =
            memchr::memmem::rfind(&self.tail, LAST_KEY).map(|at| &self.tail[at + LAST_KEY.len()..]);
        let ends_as_ours =
            closing.is_some_and(|closing| closing.iter().all(|byte| b"](eu.".contains(byte)));
        self.head.starts_with(SAVED_STATE_START)
            && ends_as_ours
            && self.recordings == 1
            && self.saved_states == 1
    }
}

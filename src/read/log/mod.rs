//! Finds PyTorch's out-of-memory messages, and their tracebacks, in text of any length.
//!
//! Nearly all of a log is about something else, so it is searched a block at a time for a few clues. Only the blocks
//! around a clue are read line by line:
//!
//! ```text
//! blocks near a clue  -->  lines (unescaped, without colour)  -->  prefix (who wrote it)  -->  writer  -->  Log
//! ```

mod findings;
mod lines;
mod prefix;
mod traceback;
mod wordings;
mod writer;
mod writers;

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use memchr::memmem;

use super::error::ReadError;
use super::markers::holds_marker;
use crate::model::Log;
use writers::Writers;

/// A line that is longer than this is read in pieces, as if it were wrapped.
const BLOCK_BYTES: usize = 256 << 10;
/// 2 MiB before a message has room for the interleaved tracebacks of about a hundred ranks.
const BLOCKS_BEFORE: usize = 8;
/// Each message holds several of these, far enough apart that wrapping leaves one whole.
const CLUES: [&str; 10] = [
    "of mem", "OfMem", "to alloc", "Tried", "tal cap", "ALLOC_F", "BLAS_ST", "CPUAlloc", "A error",
    "n on dev",
];
/// Random bytes hold twice this share of control characters, and a log next to none.
const BINARY_FROM_ONE_IN: usize = 20;

/// Whether a file that starts with `head`, and is no pickle or archive, is worth searching.
pub fn may_be_log(head: &[u8]) -> bool {
    const DOCUMENT_STARTS: [&[u8]; 5] = [b"<!", b"<?", b"<html", b"<svg", b"{\"schema\":"];
    /// What comes first in a snapshot or a trace as JSON, where a marker may be far off.
    const FIRST_KEYS: [&[u8]; 2] = [b"\"segments\"", b"\"deviceProperties\""];
    let text = head.trim_ascii_start();
    // Bell to carriage return, and escape, are what terminals are sent.
    let is_odd = |byte: &&u8| matches!(**byte, 0..=6 | 14..=26 | 28..=31);
    let is_binary = head.iter().filter(is_odd).count() * BINARY_FROM_ONE_IN > head.len();
    let is_document = DOCUMENT_STARTS.iter().any(|start| text.starts_with(start));
    let has_first_key = FIRST_KEYS
        .iter()
        .any(|key| memmem::find(text, key).is_some());
    let is_recording =
        matches!(text.first(), Some(b'{' | b'[')) && (has_first_key || holds_marker(text));
    !is_binary && !is_document && !is_recording
}

/// The messages of a text that is at hand. `None` if it holds none.
pub fn messages_in(text: &str) -> Option<Log> {
    Tapped::new(text.as_bytes()).finish().ok().flatten()
}

/// Searches whatever is read through it. Text that starts with a bracket may be JSON or a log, and a pipe can be
/// read only once.
pub struct Tapped<R> {
    bytes: R,
    scanner: Scanner,
}

impl<R: Read> Tapped<R> {
    pub fn new(bytes: R) -> Self {
        Self {
            bytes,
            scanner: Scanner::default(),
        }
    }

    /// Searches the rest too. `None` if there was no message.
    pub fn finish(mut self) -> Result<Option<Log>, ReadError> {
        let outcome = io::copy(&mut self.bytes, &mut self.scanner);
        let offset = self.scanner.offset;
        let mut log = self.scanner.finish();
        match outcome.map_err(|error| ReadError::from_io(error, offset)) {
            Ok(_) => {}
            // A job that dies leaves its compressed log without an end.
            Err(ReadError::Truncated { .. }) if !log.messages.is_empty() => log.is_cut_short = true,
            Err(error) => return Err(error),
        }
        Ok(Some(log).filter(|log| !log.messages.is_empty()))
    }
}

impl<R: Read> Read for Tapped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.scanner.write_all(&buffer[..count])?;
        Ok(count)
    }
}

#[derive(Default)]
struct Scanner {
    offset: u64,
    /// The block that is being filled.
    block: Vec<u8>,
    /// The latest blocks that had no clue. They may hold the traceback of a message to come.
    passed: VecDeque<Vec<u8>>,
    /// The last block had a clue, so its message may go on in this one.
    follows_clue: bool,
    writers: Writers,
}

impl Scanner {
    fn search(&mut self, block: Vec<u8>) {
        let has_clue = CLUES
            .iter()
            .any(|clue| memmem::find(&block, clue.as_bytes()).is_some());
        let is_wanted = has_clue || self.follows_clue;
        self.follows_clue = has_clue;
        self.passed.push_back(block);
        if is_wanted {
            for block in self.passed.drain(..) {
                lines::each(&block, &mut |line| self.writers.read(line));
            }
        } else if self.passed.len() > BLOCKS_BEFORE {
            self.passed.pop_front();
            self.writers.close_all();
        }
    }

    fn finish(mut self) -> Log {
        let last = std::mem::take(&mut self.block);
        self.search(last);
        self.writers.finish()
    }
}

impl Write for Scanner {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&bytes[..count]);
        self.offset += count as u64;
        if self.block.len() == BLOCK_BYTES {
            let end = memchr::memrchr2(b'\n', b'\r', &self.block).map_or(BLOCK_BYTES, |at| at + 1);
            let mut next = Vec::with_capacity(BLOCK_BYTES);
            next.extend(self.block.drain(end..));
            let full = std::mem::replace(&mut self.block, next);
            self.search(full);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

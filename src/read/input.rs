//! A sliding window over a byte stream, filled directly or by a thread that reads ahead.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::error::{ReadError, Result};

pub type Bytes = Box<dyn Read + Send>;

/// Room before each chunk's data, into which the unread tail of the previous chunk is copied.
const HEADROOM: usize = 16 << 10;
/// Small enough to stay in cache between the read and the decoding.
const DIRECT_CHUNK: usize = 64 << 10;
/// Large enough that handing chunks between threads costs little.
const AHEAD_CHUNK: usize = 512 << 10;
const CHUNKS_AHEAD: usize = 3;
/// A thread only pays for itself on inputs longer than this.
const AHEAD_AFTER: u64 = 4 << 20;

/// A buffer and the end of its data, which starts at [`HEADROOM`]. No data means the end of the stream.
type Chunk = io::Result<(Vec<u8>, usize)>;

enum Feed {
    Direct(Bytes),
    Ahead { full: Receiver<Chunk>, spent: SyncSender<Vec<u8>> },
    Ended,
}

pub struct Input {
    feed: Feed,
    read_ahead: bool,
    buffer: Vec<u8>,
    spare: Vec<u8>,
    start: usize,
    end: usize,
    /// Bytes taken from the feed so far.
    received: u64,
}

impl Input {
    pub fn new(bytes: Bytes, read_ahead: bool) -> Self {
        Self { feed: Feed::Direct(bytes), read_ahead, buffer: vec![], spare: vec![], start: 0, end: 0, received: 0 }
    }

    /// The bytes at hand, without reading more.
    #[inline]
    pub fn window(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.start += count;
    }

    /// Position of the window in the decompressed stream.
    pub fn offset(&self) -> u64 {
        self.received - (self.end - self.start) as u64
    }

    pub fn truncated(&self) -> ReadError {
        ReadError::Truncated { offset: self.received }
    }

    /// A window of at least `count` bytes, or of all that is left.
    #[inline]
    pub fn fill(&mut self, count: usize) -> Result<&[u8]> {
        while self.end - self.start < count && !matches!(self.feed, Feed::Ended) {
            self.pull()?;
        }
        Ok(self.window())
    }

    /// Reads to the end, so that a compressed file's checksum is verified.
    pub fn drain(&mut self) -> Result<()> {
        while !self.fill(1)?.is_empty() {
            self.start = self.end;
        }
        Ok(())
    }

    #[cold]
    fn pull(&mut self) -> Result<()> {
        if self.read_ahead && self.received >= AHEAD_AFTER {
            self.start_thread();
        }
        let spare = std::mem::take(&mut self.spare);
        let chunk = match &mut self.feed {
            Feed::Direct(bytes) => read_chunk(bytes, spare, DIRECT_CHUNK),
            Feed::Ahead { full, spent } => {
                // The thread has gone once it has sent the end; nothing needs the buffer then.
                let _ = spent.send(spare);
                full.recv().unwrap_or_else(|error| Err(io::Error::other(error)))
            }
            Feed::Ended => return Ok(()),
        };
        let (mut chunk, end) = chunk.map_err(|error| ReadError::from_io(error, self.received))?;
        self.received += (end - HEADROOM) as u64;
        if end == HEADROOM {
            self.feed = Feed::Ended;
        }
        if let Some(start) = HEADROOM.checked_sub(self.window().len()) {
            chunk[start..HEADROOM].copy_from_slice(self.window());
            std::mem::swap(&mut self.buffer, &mut chunk);
            (self.start, self.end) = (start, end);
        } else {
            self.buffer.truncate(self.end);
            self.buffer.drain(..self.start);
            self.buffer.extend_from_slice(&chunk[HEADROOM..end]);
            (self.start, self.end) = (0, self.buffer.len());
        }
        self.spare = chunk;
        Ok(())
    }

    fn start_thread(&mut self) {
        self.read_ahead = false;
        let Feed::Direct(mut bytes) = std::mem::replace(&mut self.feed, Feed::Ended) else { return };
        let (fill, full) = sync_channel::<Chunk>(CHUNKS_AHEAD + 1);
        let (spent, empty) = sync_channel(CHUNKS_AHEAD + 1);
        // Not joined: after an error it may be blocked on a pipe, and it ends with its channels.
        std::thread::spawn(move || {
            for buffer in std::iter::repeat_n(Vec::new(), CHUNKS_AHEAD).chain(empty) {
                let chunk = read_chunk(&mut bytes, buffer, AHEAD_CHUNK);
                let last = !matches!(chunk, Ok((_, end)) if end > HEADROOM);
                if fill.send(chunk).is_err() || last {
                    break;
                }
            }
        });
        self.feed = Feed::Ahead { full, spent };
    }
}

fn read_chunk(bytes: &mut Bytes, mut buffer: Vec<u8>, size: usize) -> Chunk {
    buffer.resize(HEADROOM + size, 0);
    let mut end = HEADROOM;
    while end < buffer.len() {
        match bytes.read(&mut buffer[end..]) {
            Ok(0) => break,
            Ok(count) => end += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok((buffer, end))
}

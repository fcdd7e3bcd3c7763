//! A sliding window over a byte stream, filled directly or by another thread that reads ahead.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::error::{ReadError, Result};

/// Room before each chunk's data, into which the unread tail of the previous chunk is copied.
const HEADROOM: usize = 16 << 10;
/// Small enough to stay in cache between the read and the decoding.
const DIRECT_CHUNK: usize = 64 << 10;
/// Large enough that handing chunks between threads costs little.
const AHEAD_CHUNK: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 3;

/// The data is `buffer[HEADROOM..end]`. A chunk with none ends the stream.
struct Chunk {
    buffer: Vec<u8>,
    end: usize,
}

impl Chunk {
    fn read(bytes: &mut dyn Read, mut buffer: Vec<u8>, size: usize) -> io::Result<Self> {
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
        Ok(Self { buffer, end })
    }

    fn data(&self) -> &[u8] {
        &self.buffer[HEADROOM..self.end]
    }
}

/// The reading end of [`read_ahead`].
pub struct ChunkSender {
    full: SyncSender<io::Result<Chunk>>,
    spent: Receiver<Vec<u8>>,
}

/// The decoding end of [`read_ahead`].
pub struct ChunkReceiver {
    full: Receiver<io::Result<Chunk>>,
    spent: SyncSender<Vec<u8>>,
}

/// A channel by which one thread reads and decompresses while another decodes. Its few buffers go round.
pub fn read_ahead() -> (ChunkSender, ChunkReceiver) {
    let (send_full, receive_full) = sync_channel(CHUNKS_AHEAD + 1);
    let (send_spent, receive_spent) = sync_channel(CHUNKS_AHEAD + 1);
    (
        ChunkSender {
            full: send_full,
            spent: receive_spent,
        },
        ChunkReceiver {
            full: receive_full,
            spent: send_spent,
        },
    )
}

impl ChunkSender {
    /// Returns at the end of `bytes`, after an error, or when the receiver wants no more.
    pub fn send_all(self, bytes: &mut dyn Read) {
        for buffer in std::iter::repeat_n(Vec::new(), CHUNKS_AHEAD).chain(self.spent) {
            let chunk = Chunk::read(bytes, buffer, AHEAD_CHUNK);
            let has_data = chunk.as_ref().is_ok_and(|chunk| !chunk.data().is_empty());
            if self.full.send(chunk).is_err() || !has_data {
                break;
            }
        }
    }
}

enum Feed<'a> {
    Direct(&'a mut dyn Read),
    Ahead(ChunkReceiver),
    Ended,
    Failed,
}

pub struct Input<'a> {
    feed: Feed<'a>,
    /// The window is `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    spare: Vec<u8>,
    /// Bytes taken from the feed so far.
    received: u64,
}

impl<'a> Input<'a> {
    pub fn direct(bytes: &'a mut dyn Read) -> Self {
        Self::new(Feed::Direct(bytes))
    }

    pub fn from_thread(chunks: ChunkReceiver) -> Self {
        Self::new(Feed::Ahead(chunks))
    }

    fn new(feed: Feed<'a>) -> Self {
        Self {
            feed,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            spare: Vec::new(),
            received: 0,
        }
    }

    /// The bytes at hand, without reading more.
    #[inline]
    pub fn window(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn window_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start..self.end]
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
        ReadError::Truncated {
            offset: self.received,
        }
    }

    /// Whether reading or decompressing failed, so that the rest of the stream is out of reach.
    pub fn has_failed(&self) -> bool {
        matches!(self.feed, Feed::Failed)
    }

    /// A window of at least `count` bytes, or of all that is left.
    #[inline]
    pub fn fill(&mut self, count: usize) -> Result<&[u8]> {
        while self.end - self.start < count && !matches!(self.feed, Feed::Ended | Feed::Failed) {
            self.pull()?;
        }
        Ok(self.window())
    }

    #[cold]
    fn pull(&mut self) -> Result<()> {
        let spare = std::mem::take(&mut self.spare);
        let chunk = match &mut self.feed {
            Feed::Direct(bytes) => Chunk::read(*bytes, spare, DIRECT_CHUNK),
            Feed::Ahead(chunks) => {
                // The sender has gone once it has sent the end; nothing needs the buffer then.
                let _ = chunks.spent.send(spare);
                chunks
                    .full
                    .recv()
                    .unwrap_or_else(|error| Err(io::Error::other(error)))
            }
            Feed::Ended | Feed::Failed => return Ok(()),
        };
        match chunk {
            Ok(chunk) => {
                self.append(chunk);
                Ok(())
            }
            Err(error) => {
                self.feed = Feed::Failed;
                Err(ReadError::from_io(error, self.received))
            }
        }
    }

    fn append(&mut self, mut chunk: Chunk) {
        self.received += chunk.data().len() as u64;
        if chunk.data().is_empty() {
            self.feed = Feed::Ended;
        }
        if let Some(start) = HEADROOM.checked_sub(self.window().len()) {
            // The usual case: the short tail moves in front of the chunk, which becomes the buffer.
            chunk.buffer[start..HEADROOM].copy_from_slice(self.window());
            std::mem::swap(&mut self.buffer, &mut chunk.buffer);
            self.start = start;
            self.end = chunk.end;
        } else {
            self.buffer.truncate(self.end);
            self.buffer.drain(..self.start);
            self.buffer.extend_from_slice(chunk.data());
            self.start = 0;
            self.end = self.buffer.len();
        }
        self.spare = chunk.buffer;
    }
}

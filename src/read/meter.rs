//! Keeps what a compressed file costs in proportion to its size.
//!
//! A plain ratio cannot do that: a real snapshot as JSON repeats its stacks, and compresses thousands of times.
//! So decompressed bytes must be paid for by the file's size or by records, and records by the file's size.

use std::io::{self, Read, Seek};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::{ReadError, Result};
use super::limits::{
    EXPANSION, EXPANSION_ALLOWANCE, EXPANSION_PER_RECORD, HELD, HELD_ALLOWANCE, RECORDINGS,
};

/// The running totals of one file, with all its members. Reading and decoding may be on different threads.
#[derive(Default)]
pub struct Meter {
    stored_bytes: AtomicU64,
    expanded_bytes: AtomicU64,
    records: AtomicU64,
    recordings: AtomicU64,
}

impl Meter {
    /// Wraps the file itself.
    pub fn count_stored<R>(&self, bytes: R) -> Stored<'_, R> {
        Stored { bytes, meter: self }
    }

    /// Wraps a decompressor.
    pub fn count_expanded<R>(&self, bytes: R) -> Expanded<'_, R> {
        Expanded { bytes, meter: self }
    }

    /// Counts events and blocks.
    pub fn add_records(&self, count: u64) {
        self.records.fetch_add(count, Relaxed);
    }

    pub fn add_recordings(&self, count: u64) -> Result<()> {
        RECORDINGS.check(self.recordings.fetch_add(count, Relaxed) + count)
    }

    /// `bytes` is about how much memory the decoder holds.
    pub fn check_held(&self, bytes: u64) -> Result<()> {
        if bytes > HELD_ALLOWANCE + HELD * self.stored_bytes.load(Relaxed) {
            let why = "it lists far more events than a file of its size can hold. If you trust it, decompress it first";
            return Err(ReadError::Limit(why.into()));
        }
        Ok(())
    }

    fn add_expanded(&self, count: u64) -> Result<()> {
        let allowed = EXPANSION_ALLOWANCE
            + EXPANSION * self.stored_bytes.load(Relaxed)
            + EXPANSION_PER_RECORD * self.records.load(Relaxed);
        if self.expanded_bytes.fetch_add(count, Relaxed) + count > allowed {
            return Err(ReadError::Limit(format!(
                "it decompresses to more than {EXPANSION} times its size, with too few events to account for that. \
                 If you trust it, decompress it first"
            )));
        }
        Ok(())
    }
}

pub struct Stored<'a, R> {
    bytes: R,
    meter: &'a Meter,
}

impl<R: Read> Read for Stored<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.meter.stored_bytes.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

impl<R: Seek> Seek for Stored<'_, R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}

pub struct Expanded<'a, R> {
    bytes: R,
    meter: &'a Meter,
}

impl<R: Read> Read for Expanded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.meter
            .add_expanded(count as u64)
            .map_err(io::Error::other)?;
        Ok(count)
    }
}

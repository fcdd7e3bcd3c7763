//! Bytes to a recording. Inputs are known by their content, never by their name.

mod container;
mod error;
mod input;
mod json;
mod limits;
mod pickle;
mod profiler;
mod snapshot;
mod tensors;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use error::ReadError;
use error::Result;
pub use tensors::TENSOR_INDEX_NAME;

use crate::model::Recording;
use container::Content;

impl Recording {
    /// Reads a snapshot or a profiler trace from a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(File::open(path).map_err(ReadError::Io)?, true)
    }

    /// Reads a snapshot (pickle, JSON or `trace_plot` page) or a profiler trace, plain or compressed with
    /// gzip or zstd. With `use_threads`, other threads read, decompress and store while a long input is decoded.
    pub fn read(bytes: impl Read + Send + 'static, use_threads: bool) -> Result<Self> {
        let (content, bytes) = container::unwrap(Box::new(bytes))?;
        let mut input = input::Input::new(bytes, use_threads);
        let recording = match content {
            Content::Pickle => pickle::read(&mut input, use_threads)?,
            Content::Json => json::read(&mut input)?,
        };
        input.drain()?;
        recording.check_sizes()?;
        Ok(recording)
    }

    /// Fails as [`Self::open`] would if the first bytes already show that the file is none of ours.
    pub(crate) fn sniff(path: &Path) -> Result<()> {
        container::unwrap(Box::new(File::open(path).map_err(ReadError::Io)?)).map(drop)
    }

    /// Adds tensor names, shapes and dtypes from Stormlog's `cuda_tensor_attribution.json`.
    pub fn read_tensor_index(&mut self, bytes: impl Read + Send) -> Result<()> {
        self.tensors = tensors::read(bytes)?;
        Ok(())
    }

    fn check_sizes(&self) -> Result<()> {
        let mut total = 0u64;
        let mut add = |bytes| total = total.saturating_add(bytes);
        for device in &self.devices {
            // In real files this bound is far below the limit, which spares a pass over the events.
            let bound = self.largest_size.saturating_mul(device.events.len() as u64);
            if bound < limits::TOTAL_BYTES.max / 2 / self.devices.len() as u64 {
                add(bound);
            } else {
                // A failed request may be of any size: it is never added to anything.
                self.events_of(device)
                    .iter()
                    .filter(|event| event.action().changes_state())
                    .for_each(|event| add(event.size));
            }
            for segment in &device.segments {
                add(segment.size);
                segment.blocks.iter().for_each(|block| add(block.size.max(block.requested)));
            }
            device.totals.iter().for_each(|totals| add(totals.allocated.max(totals.reserved)));
        }
        limits::TOTAL_BYTES.check(total)
    }
}

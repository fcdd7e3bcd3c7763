//! Bytes to a recording. Inputs are known by their content, never by their name.

mod bounds;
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
use std::path::Path;

pub use error::ReadError;
use error::Result;
pub use snapshot::Follower;
pub use tensors::{TENSOR_INDEX_NAME, read as read_tensor_index};

use crate::model::Recording;
use container::Content;
use input::Bytes;

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(Box::new(File::open(path).map_err(ReadError::Io)?), None)
    }

    /// With a follower, other threads read, decompress and store while a long input is decoded.
    pub fn read(bytes: Bytes, follower: Option<Follower>) -> Result<Self> {
        let (content, bytes) = container::unwrap(bytes)?;
        let mut input = input::Input::new(bytes, follower.is_some());
        let recording = match content {
            Content::Pickle => pickle::read(&mut input, follower)?,
            Content::Json => json::read(&mut input)?,
        };
        input.drain()?;
        recording.check_sizes()?;
        recording.check_paths(input.offset())?;
        Ok(recording)
    }

    /// Fails as [`Self::open`] would if the first bytes already show that the file is none of ours.
    pub(crate) fn sniff(path: &Path) -> Result<()> {
        container::unwrap(Box::new(File::open(path).map_err(ReadError::Io)?)).map(drop)
    }
}

//! Bytes to recordings. Inputs are known by their content, never by their name.
//!
//! [`unwrap`] finds the streams of a file, [`decode`] turns each into events and a [`Draft`], and
//! [`Draft::finish`] joins the two. The caller decides which stages get a thread.

mod bounds;
mod container;
mod decode;
mod decoding;
mod error;
mod identify;
mod input;
mod json;
mod limits;
mod log;
mod markers;
mod meter;
mod pickle;
mod profiler;
mod snapshot;
mod tensors;

pub use container::{Source, Stream, Visitor, unwrap};
pub use decode::decode;
pub use decoding::{Draft, Sink};
pub use error::{Likeness, ReadError, Unread};
pub use identify::{HEAD_BYTES, is_pickle_or_packed};
pub use input::{Input, read_ahead};
pub use log::messages_in;
pub use tensors::{TENSOR_INDEX_NAME, read as read_tensor_index};

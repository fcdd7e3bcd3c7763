//! Why an input cannot be read. Each message gives the cause and what to do; callers add the file's name.

use std::io;

/// Why an input cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ReadError {
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("the file is empty. The job was probably killed, or its symbolizer failed, while dumping; dump again")]
    Empty,
    #[error(
        "the file is cut short (truncated) after {offset} bytes. The job was probably killed while dumping, or a copy \
         did not finish; dump or copy it again"
    )]
    Truncated { offset: u64 },
    #[error(
        "damaged at byte {offset}: {what}. Copy it again in binary mode (converting line endings breaks a pickle), \
         or dump again"
    )]
    Damaged { offset: u64, what: String },
    #[error("this is a Git LFS pointer, not the snapshot itself. Fetch the file with `git lfs pull`")]
    LfsPointer,
    #[error("this is a torch.save checkpoint, not a memory snapshot. {HOW_TO_DUMP}")]
    Checkpoint,
    #[error(
        "this pickle refers to a Python class or function ({0}), which no memory snapshot does; nothing in it was \
         run. {HOW_TO_DUMP}"
    )]
    Code(String),
    #[error("this is {0}, not a memory snapshot or a profiler trace. {HOW_TO_DUMP}")]
    SomethingElse(&'static str),
    #[error(
        "this is not a memory snapshot or a profiler trace: it is no pickle, JSON or trace_plot page. {HOW_TO_DUMP}"
    )]
    Unknown,
    #[error("this is {0}, which is not read directly. Unpack it first; gzip and zstd need no unpacking")]
    Packed(&'static str),
    #[error("this pickle uses protocol {0}; protocols 2 to 5 are read. Save it again with pickle.dump(…, protocol=4)")]
    Protocol(&'static str),
    #[error(
        "this profiler trace has no memory events. Record it with \
         torch.profiler.profile(profile_memory=True, with_stack=True)"
    )]
    NoMemoryEvents,
    #[error("a memory event of this trace lacks its time, `Bytes` or `Addr`. Record it with PyTorch 1.10 or later")]
    Incomplete,
    #[error("this is a saved state of format version {0}, newer than this program reads. Upgrade stormlog-peak")]
    Newer(u64),
    #[error("past a limit: {0}")]
    Limit(String),
    #[error("this is not a Stormlog tensor index: {0}. Give the right file with --tensors, or move this one away")]
    TensorIndex(String),
}

const HOW_TO_DUMP: &str = "Write one with torch.cuda.memory._dump_snapshot()";

impl ReadError {
    /// Whether the file is to be taken for a snapshot or trace that cannot be used. `None` if its content does
    /// not show.
    pub(crate) fn is_recording(&self) -> Option<bool> {
        match self {
            Self::Checkpoint | Self::Code(_) | Self::SomethingElse(_) => Some(false),
            Self::Empty | Self::Unknown | Self::LfsPointer | Self::Packed(_) | Self::Protocol(_) => None,
            _ => Some(true),
        }
    }

    pub(super) fn damaged(offset: u64, what: impl Into<String>) -> Self {
        Self::Damaged { offset, what: what.into() }
    }

    /// Sorts a failure of the byte source, which may be a decompressor, into the causes above.
    pub(super) fn from_io(error: io::Error, offset: u64) -> Self {
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(error) if error.raw_os_error().is_some() => Self::Io(error),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::Truncated { offset },
            Err(error) => Self::damaged(offset, error.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, ReadError>;

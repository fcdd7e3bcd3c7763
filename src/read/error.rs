//! Why an input cannot be read. Each message gives the cause and what to do; callers add the file's name.

use std::io;

/// Why an input cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ReadError {
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error(
        "the file is empty. The job was probably killed, or its symbolizer failed, while dumping; dump again"
    )]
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
    #[error("its JSON is invalid at byte {offset}: {what}. Mend it there, or write it again")]
    InvalidJson { offset: u64, what: String },
    #[error("this {kind} cannot be read: {why}. Copy it again, or unpack it with another program")]
    Archive { kind: &'static str, why: String },
    #[error(
        "this is a link to a file outside its archive. Pack the file itself, as `tar --dereference` does"
    )]
    OutsideLink,
    #[error(
        "this is a Git LFS pointer, not the snapshot itself. Fetch the file with `git lfs pull`"
    )]
    LfsPointer,
    #[error("this is a torch.save checkpoint with no memory snapshot inside. {HOW_TO_DUMP}")]
    Checkpoint,
    #[error(
        "this pickle holds no memory snapshot. It refers to a Python class or function ({0}); nothing in it was \
         run. {HOW_TO_DUMP}"
    )]
    Code(String),
    #[error(
        "this pickle would call a Python class or function ({0}), which no memory snapshot does; nothing in it was \
         run. Save the snapshot by itself, with torch.cuda.memory._dump_snapshot()"
    )]
    Call(String),
    #[error("this is {0}, not a memory snapshot or a profiler trace. {HOW_TO_DUMP}")]
    SomethingElse(&'static str),
    #[error(
        "this is not a memory snapshot or a profiler trace: it is no pickle, JSON or trace_plot page. {HOW_TO_DUMP}"
    )]
    Unknown,
    #[error(
        "this is not a memory snapshot or a profiler trace, and holds no out-of-memory message from PyTorch. Give the \
         text with \"CUDA out of memory. Tried to allocate…\", or record the program with `stormlog-peak run`"
    )]
    NoMessage,
    #[error(
        "this holds parts of a snapshot or trace, or one stored as text or bytes, but none that can be read. {HOW_TO_DUMP}"
    )]
    Partial,
    #[error("this is {0}, which is not read directly. Unpack it first")]
    Packed(&'static str),
    #[error(
        "this pickle uses protocol {0}; protocols 2 to 5 are read. Save it again with pickle.dump(…, protocol=4)"
    )]
    Protocol(&'static str),
    #[error(
        "this profiler trace has no memory events. Record it with \
         torch.profiler.profile(profile_memory=True, with_stack=True)"
    )]
    NoMemoryEvents,
    #[error(
        "a memory event of this trace lacks its time, `Bytes` or `Addr`. Record it with PyTorch 1.10 or later"
    )]
    Incomplete,
    #[error(
        "this is a saved state of format version {0}, newer than this program reads. Upgrade stormlog-peak"
    )]
    Newer(u64),
    #[error("this file holds {0} recordings. Read it with Analysis::open_all")]
    Several(usize),
    #[error("past a limit: {0}")]
    Limit(String),
    #[error(
        "this is not a Stormlog tensor index: {0}. Give the right file with --tensors, or move this one away"
    )]
    TensorIndex(String),
}

const HOW_TO_DUMP: &str = "Write one with torch.cuda.memory._dump_snapshot()";

impl ReadError {
    pub(super) fn damaged(offset: u64, what: impl Into<String>) -> Self {
        Self::Damaged {
            offset,
            what: what.into(),
        }
    }

    /// Sorts a failure of the byte source, which may be a decompressor, into the causes above.
    pub(super) fn from_io(error: io::Error, offset: u64) -> Self {
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(error)
                if error.raw_os_error().is_some() || error.kind() == io::ErrorKind::OutOfMemory =>
            {
                Self::Io(error)
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::Truncated { offset }
            }
            Err(error) => Self::damaged(offset, error.to_string()),
        }
    }
}

pub type Result<T> = std::result::Result<T, ReadError>;

/// What the content of a file that could not be read shows it to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// It is a snapshot, or a trace with memory events.
    Recording,
    /// It could not be looked into, so it may be or hold one.
    Possible,
    /// It is empty or in no format that we know. Only its name can suggest that it was meant to be one.
    Blank,
    /// It is something else.
    Other,
}

/// A file, or a part of one, that gave no recording.
#[derive(Debug)]
pub struct Unread {
    pub error: ReadError,
    pub likeness: Likeness,
}

impl Unread {
    pub fn new(likeness: Likeness, error: ReadError) -> Self {
        Self { error, likeness }
    }

    pub fn archive_of_others() -> Self {
        Self::new(
            Likeness::Other,
            ReadError::SomethingElse("an archive of other files"),
        )
    }

    /// For a failure of the system or of a decompressor, before any content was seen.
    pub fn from_io(error: io::Error) -> Self {
        Self::new(Likeness::Possible, ReadError::from_io(error, 0))
    }
}

//! The out-of-memory messages of a log, as plain data.

/// Which message it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MessageKind {
    /// The caching allocator's, from PyTorch 2.1 on.
    #[default]
    Allocator,
    /// The caching allocator's up to PyTorch 2.0, which has no expandable segments.
    OldAllocator,
    /// "Tried to allocate more than 1EB memory".
    Exabyte,
    /// A request that `throw_on_cudamalloc_oom` refused in advance.
    Rejected,
    /// That of the `cudaMallocAsync` backend.
    MallocAsync,
    /// "CUDA error: out of memory".
    Driver,
    /// Such as `CUBLAS_STATUS_ALLOC_FAILED`.
    Library,
    /// The CPU allocator's.
    Host,
    /// That of Apple's GPUs.
    Mps,
}

/// Whose GPU the caching allocator's message names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    #[default]
    Cuda,
    Rocm,
    Other,
}

/// A size as a message prints it, with two decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rounded {
    pub bytes: u64,
    /// The true size is within this many bytes: half a unit of the last digit.
    pub doubt: u64,
}

/// What one message states. Each wording has only some of the figures, and a message may be cut short.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    pub kind: MessageKind,
    pub backend: Backend,
    pub device: Option<u32>,
    /// The caching allocator gives the size of the segment that it wanted, which may be above the tensor's.
    pub request: Option<Rounded>,
    pub total: Option<Rounded>,
    pub free: Option<Rounded>,
    /// The limit that a memory fraction sets.
    pub allowed: Option<Rounded>,
    /// It includes `private_pools`.
    pub allocated: Option<Rounded>,
    /// The *free* blocks of private pools, although the message calls them allocated.
    pub private_pools: Option<Rounded>,
    /// Reserved, and not in `allocated`. A wording has either this or `reserved`.
    pub unallocated: Option<Rounded>,
    pub reserved: Option<Rounded>,
    /// All that this process holds, in PyTorch or not.
    pub this_process: Option<Rounded>,
    /// What each of the other listed processes holds. In a container, this process is among them.
    pub processes: Vec<Rounded>,
}

/// One frame of a traceback, as the log has it. It must not be shown.
#[derive(Clone, Debug, PartialEq)]
pub struct PrintedFrame {
    pub file: String,
    pub line: u32,
    pub function: String,
}

/// A message, which a log may hold several times over.
#[derive(Clone, Debug)]
pub struct LoggedMessage {
    pub message: Message,
    pub rank: Option<u32>,
    /// Outermost first. Empty if there is no traceback.
    pub traceback: Vec<PrintedFrame>,
    pub times: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// In the order of their last appearance.
    pub messages: Vec<LoggedMessage>,
    /// How many earlier messages were dropped, to bound our memory.
    pub dropped: u64,
    /// It is a compressed file that lacks its end.
    pub is_cut_short: bool,
}

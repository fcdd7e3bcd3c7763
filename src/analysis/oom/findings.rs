//! The verdicts and the advice that a failed request can get.

use crate::model::Text;

/// Why a request failed. `Display` gives the sentence that reports show.
///
/// All sizes are bytes. `free` is what the driver had left, and `cached` is what PyTorch held unused outside
/// private pools.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the comments above explain the fields")]
pub enum Verdict {
    /// The trace lacks the events that would show why.
    EventsSkipped,
    /// The file does not say how much was free.
    FreeUnknown { allocated: u64 },
    /// An error message lacks the figures that would show why.
    FiguresMissing,
    /// An error message of another kind than the allocator's, which says it all.
    OtherMessage,
    /// No device holds a request of this size, so the size itself is a mistake.
    AbsurdRequest,
    /// The request is above the `reach` that PyTorch would have with nothing else allocated, which may be the
    /// whole device.
    RequestTooLarge { reach: u64, is_whole_device: bool },
    /// PyTorch `held` so much that the request would pass what a memory fraction `allowed`.
    OverFraction { allowed: u64, held: u64 },
    /// Other processes `held` most of the device's `total`.
    OtherProcesses { held: u64, total: u64 },
    /// Most of the device's `total` was `held` outside PyTorch: by this process if `is_ours`, else by any.
    OutsidePytorch {
        held: u64,
        total: u64,
        is_ours: bool,
    },
    /// The tensors and the request together are more than the device's `total`.
    TensorsTooLarge { allocated: u64, total: u64 },
    /// Whether there was enough depends on digits that an error message rounds away.
    TooCloseToTell { free: u64, cached: u64 },
    /// The device had room, so something else refused.
    DeviceHadRoom { free: u64 },
    /// There was enough, but not in one piece, or mostly in the cache of other streams.
    Fragmented {
        free: u64,
        cached: u64,
        is_in_other_streams: bool,
    },
    /// There would have been enough without the `pending` bytes that other streams still used.
    PendingFrees {
        free: u64,
        cached: u64,
        pending: u64,
    },
    /// There would have been enough without the bytes that lay `unused` in private pools.
    PrivatePools { free: u64, cached: u64, unused: u64 },
    /// There was not enough.
    Full { free: u64, cached: u64, lack: Lack },
    /// A saved state keeps only the words.
    AsSaved(Text),
}

/// What a full device lacked.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Lack {
    /// The request was this many bytes more than free and cached memory together.
    Bytes(u64),
    /// The same, worked out from rounded figures.
    AboutBytes(u64),
    /// Only the few MiB that the driver keeps for itself.
    DriverMargin,
    /// Room for this many bytes of new pages.
    NewPages(u64),
    /// Room for a new segment of this many bytes.
    NewSegment(u64),
}

/// What to do about a failed request. `Display` gives the sentence that reports show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Advice {
    /// Record again without `skip_actions`.
    RecordAllEvents,
    /// Record a snapshot in place of a profiler trace.
    RecordSnapshot,
    /// Look for a memory fraction or a cap.
    FindLimit,
    /// Look for a cap that is no memory fraction.
    FindOtherLimit,
    /// Raise the memory fraction.
    RaiseFraction,
    /// Stop the other processes, or use another GPU.
    FreeTheDevice,
    /// Find out who holds the memory outside PyTorch.
    FindHolder,
    /// Limit the other libraries of this process.
    LimitLibraries,
    /// Leave memory for the driver and for libraries.
    LeaveRoom,
    /// Set `expandable_segments:True`.
    UseExpandableSegments,
    /// The same, with ROCm's name for the variable.
    UseExpandableSegmentsOnRocm,
    /// Set `max_split_size_mb`, in a PyTorch that has no expandable segments.
    LimitSplitting,
    /// Keep long-lived blocks from pinning the cache.
    AllocateLongLivedFirst,
    /// Let pending frees complete.
    SynchronizeStreams,
    /// Have fewer private pools.
    SharePools,
    /// Lower `large_segment_size_mb`.
    LowerLargeSegment,
    /// Shrink what the report shows to be largest.
    Shrink,
    /// Use less memory, where no report shows what is largest.
    UseLess,
    /// Use less of the machine's main memory.
    UseLessHostMemory,
    /// Make the one tensor smaller.
    ShrinkRequest,
    /// Mend the computation of a size.
    CheckShape,
    /// A saved state keeps only the words.
    AsSaved(Text),
}

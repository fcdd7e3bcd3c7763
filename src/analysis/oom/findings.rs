//! The verdicts and the advice that a failed request can get.

use crate::analysis::Keeper;
use crate::model::{Recording, Text};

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
    /// PyTorch could `reach` far less than it `reserved` at another time, or on another device of the machine.
    LittleWithinReach { reach: u64, reserved: u64 },
    /// With the request, PyTorch `needed` under half of the device's `total`.
    FarFromFull { needed: u64, total: u64 },
    /// The machine's main memory ran out.
    HostFull { allocated: u64 },
    /// Memory that grows by this much `per_step` filled the device.
    Growth { per_step: u64 },
    /// The default pool's `unused` segments would have been enough, but the request was for a private pool.
    CacheOutOfReach { free: u64, unused: u64 },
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

/// What a verdict on one request leaves out. `Display` gives the sentence that reports show.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Proviso {
    /// Without any fragmentation, only this many bytes would have been left.
    LittleToSpare(u64),
    /// The job failed before its first optimizer step.
    StillToCome(StillToCome),
    /// PyTorch could get only this many bytes, which is less than GPUs have.
    SmallReach(u64),
}

/// What a job that failed before its first optimizer step had not allocated yet. All sizes are estimates, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StillToCome {
    /// What the estimates follow from.
    pub parameters: u64,
    /// Those that backward had not made yet.
    pub gradients: u64,
    /// As Adam would have it.
    pub optimizer_state: u64,
    /// The gradients and state that were there already.
    pub held_for_training: u64,
    /// The failure's call path shows that the optimizer is Adam or one of its kin.
    pub is_adam: bool,
    /// Otherwise the trace does not show whether the job trains at all.
    pub surely_trains: bool,
}

impl StillToCome {
    /// What the job needs with a batch of any size.
    pub(super) fn model_state(&self) -> u64 {
        self.parameters + self.held_for_training + self.gradients + self.optimizer_state
    }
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
    /// The same, beside these options that the user has set.
    AddExpandableSegments(Text),
    /// Set `max_split_size_mb` beside the user's `options`, on a platform that has no expandable segments.
    DoWithoutExpandableSegments {
        /// As the user set them.
        options: Text,
        /// They were asked for.
        were_refused: bool,
    },
    /// The same, with ROCm's name for the variable.
    UseExpandableSegmentsOnRocm,
    /// Set `max_split_size_mb`, in a PyTorch that has no expandable segments.
    LimitSplitting,
    /// Keep long-lived blocks from pinning the cache.
    AllocateLongLivedFirst,
    /// Let pending frees complete.
    SynchronizeStreams,
    /// Let a capture reuse blocks that other streams have used, since it must not wait for them.
    ReuseInCapture,
    /// Empty the cache before a capture.
    EmptyCacheBeforeCapture,
    /// Stop a leak.
    StopLeak {
        /// The user's line through which most of it was made.
        site: Text,
        /// How it is kept.
        keeper: Keeper,
    },
    /// Keep what this site allocates from waiting for the cycle collector.
    BreakCycle(Text),
    /// Generate less at once.
    ShrinkKeyValueCache,
    /// Have fewer parameters, gradients or optimizer state on the device.
    ShrinkModelState,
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

impl Advice {
    /// Whether it is to end fragmentation with a setting of the allocator.
    pub(in crate::analysis) fn is_setting(&self) -> bool {
        matches!(
            self,
            Self::UseExpandableSegments
                | Self::AddExpandableSegments(_)
                | Self::DoWithoutExpandableSegments { .. }
        )
    }

    /// For fragmentation that expandable segments would end.
    pub(super) fn for_plain_segments(recording: &Recording) -> Self {
        let options = recording.settings.options.clone();
        if !recording.can_expand_segments() {
            Self::DoWithoutExpandableSegments {
                options,
                were_refused: recording.settings.were_expandable_segments_refused(),
            }
        } else if options.is_empty() {
            Self::UseExpandableSegments
        } else {
            Self::AddExpandableSegments(options)
        }
    }
}

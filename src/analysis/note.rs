//! The kinds of note.

use super::Inferred;
use crate::model::{Cluster, LeftOut, Metric, Remarks, Text};

/// Something that a reader of an answer should know. `Display` gives the sentences that reports show.
///
/// All sizes are bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Note {
    /// The file is a saved state, which holds one moment.
    SavedState,
    /// The file is a state that was saved at the peak of another counter than the one asked for.
    SavedForOtherMetric { saved: Metric, asked: Metric },
    /// The trace lacks its allocations, so only the state at the dump is known.
    AllocationsSkipped,
    /// The trace lacks its frees, so only the state at the dump is known.
    FreesSkipped,
    /// The trace lacks the events of segments, so reserved memory is not known.
    SegmentsSkipped,
    /// At this many events, the totals that the trace states are not the sum of its events.
    TotalsDisagree { events: usize },
    /// The trace and the final state disagree this many times on each of these, or time runs backwards.
    Inconsistent {
        blocks: usize,
        sizes: usize,
        segments: usize,
        checksums: usize,
        order: bool,
    },
    /// The file has no trace, so only the state at the dump is known.
    NoHistory,
    /// `at_start` was allocated before the trace. Of the breakdown's `total`, `live` is that old.
    OlderMemory {
        at_start: u64,
        live: u64,
        total: u64,
    },
    /// These parts of the categories are inferred from the sizes and numbers of blocks.
    Inferred(Vec<Inferred>),
    /// This many live blocks that are older than the trace may be larger, by `at_most` in all.
    OpenRounding { blocks: usize, at_most: u64 },
    /// If `max_split_size_mb` was set, the peak is up to `excess` higher, at `at_most`.
    OpenSizes { excess: u64, at_most: u64 },
    /// PyTorch counted a peak of this many bytes, in a part of the run that the trace does not hold.
    PeakOutsideTrace { metric: Metric, bytes: u64 },
    /// The program ran on the stand-in for this GPU, so every figure is a prediction.
    Predicted { gpu: Text },
    /// The job does not fit its GPU, and the figures are those of a run without that limit.
    WithoutLimit,
    /// One rank of a job ran alone.
    OneRank(Cluster),
    /// The program was ended at this place, since it made no progress.
    Stuck(Text),
    /// A program that failed or was stuck last read a guessed value at this place.
    LastGuess(Text),
    /// At these places, a guessed value decided the shape of a tensor.
    GuessedShapes(Vec<Text>),
    /// A prediction leaves this out, or only estimates it.
    LeftOut(LeftOut),
    /// The profiler did not record Python frames.
    NoPythonFrames,
    /// This much has no stack. If `is_backward`, that is because only Python frames were recorded.
    NoFrames { bytes: u64, is_backward: bool },
    /// Kernels ran on a GPU whose memory was not recorded.
    NoGpuMemory,
    /// Only the tensors that profiled operators used are counted.
    UsedTensorsOnly,
    /// The CPU's memory is counted from the start of the profile.
    OlderCpuMemoryUncounted,
    /// This many blocks of shared CPU memory are left out.
    SharedCpuMemory { blocks: usize },
    /// This many spans were invalid JSON, and are missing from the stacks.
    InvalidSpans { spans: usize },
    /// The tensor index beside the file could not be read, for this reason.
    TensorIndexUnread(Text),
    /// The file records pinned host memory and nothing else.
    PinnedMemoryOnly,
    /// The file has no memory and no events.
    Empty,
    /// The saved state `first`, and `more` others, lay among a job's recordings and are not ranks of it.
    SavedStatesPassedOver { first: Text, more: usize },
    /// The later run of a diff has fewer files than the earlier one.
    FewerFiles { before: usize, after: usize },
}

impl Note {
    pub(crate) fn of_remarks(remarks: &Remarks) -> Vec<Self> {
        let mut notes = Vec::from_iter(remarks.cluster.map(Self::OneRank));
        notes.extend(remarks.stuck_at.clone().map(Self::Stuck));
        notes.extend(remarks.last_guess.clone().map(Self::LastGuess));
        if !remarks.guessed_shapes.is_empty() {
            notes.push(Self::GuessedShapes(remarks.guessed_shapes.clone()));
        }
        notes.extend(remarks.left_out.iter().cloned().map(Self::LeftOut));
        notes
    }
}

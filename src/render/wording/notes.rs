//! The sentences of each note.

use std::fmt;

use super::{and_more, categories, prediction};
use crate::analysis::Note;
use crate::model::Cluster;
use crate::model::units::{count, grouped, share, size};
use crate::read::TENSOR_INDEX_NAME;

const HOW_TO_RECORD: &str = "call torch.cuda.memory._record_memory_history() before the work, and \
    torch.cuda.memory._dump_snapshot(\"snapshot.pickle\") before recording stops";

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SavedState => f.write_str("This is a saved state: one moment of the run, with the peaks of the whole."),
            Self::SavedForOtherMetric { saved, asked } => {
                write!(f, "This is a state saved for {saved} bytes, so the tree is not at the peak of {asked} bytes.")
            }
            Self::AllocationsSkipped => skipped(f, "allocations"),
            Self::FreesSkipped => skipped(f, "frees"),
            Self::SegmentsSkipped => f.write_str(
                "The file is inconsistent: its blocks and its segments do not fit together, as when skip_actions \
                 leaves out the events of segments. Reserved memory cannot be recovered.",
            ),
            Self::TotalsDisagree { events } => write!(
                f,
                "The trace is inconsistent with its own totals at {}, as when threads that it does not follow allocate.",
                count(events, "event")
            ),
            Self::Inconsistent { blocks, sizes, segments, checksums, order } => {
                let counts = [(blocks, "block"), (sizes, "block size"), (segments, "segment"), (checksums, "checksum")];
                inconsistent(f, &counts, order)
            }
            Self::NoHistory => write!(
                f,
                "This file has no history, so this is the state at the dump, not a peak. To record one, {HOW_TO_RECORD}."
            ),
            Self::OlderMemory { at_start, live, total } => {
                let amount = if live == 0 { size(at_start) } else { format!("{} ({})", size(live), share(live, total)) };
                write!(f, "{amount} was allocated before recording began; an earlier peak may lie outside the trace.")
            }
            Self::Inferred(ref parts) => f.write_str(&categories::inferred(parts)),
            Self::OpenRounding { blocks, at_most } => write!(
                f,
                "The file leaves the rounding of {} open: at most {} more, and nearly always none.",
                count(blocks, "older block"),
                size(at_most)
            ),
            Self::OpenSizes { excess, at_most } => write!(
                f,
                "The file does not store the allocator's settings. If max_split_size_mb was set, the peak is up to {} \
                 higher, at {}.",
                size(excess),
                size(at_most)
            ),
            Self::PeakOutsideTrace { metric, bytes } => write!(
                f,
                "PyTorch's own peak was {} {metric} ({} bytes), in a part of the run that the trace no longer holds. \
                 Gates judge that figure. To see what made it, record fewer steps with --steps.",
                size(bytes),
                grouped(bytes)
            ),
            Self::Predicted { ref gpu } => write!(
                f,
                "These figures are predictions: the program ran on a stand-in for {gpu}, which computes nothing."
            ),
            Self::WithoutLimit => {
                f.write_str("The job does not fit, so these are the figures of a run without the GPU's limit.")
            }
            Self::OneRank(Cluster { world_size, rank }) => {
                write!(f, "This is rank {rank} of {world_size}, which ran alone. Other ranks may need more or less.")
            }
            Self::Stuck(ref place) => write!(
                f,
                "The program was stuck at {place}, and was ended since it made no progress. If it is only slow, give \
                 it longer with --patience SECONDS."
            ),
            Self::LastGuess(ref place) => {
                write!(f, "The value that it read from the GPU at {place} was a guess, and may be the cause.")
            }
            Self::GuessedShapes(ref places) => f.write_str(&prediction::guessed_shapes(places)),
            Self::LeftOut(ref part) => f.write_str(&prediction::left_out(part)),
            Self::NoPythonFrames => {
                f.write_str("The trace has no Python frames; record it with with_stack=True to see your code.")
            }
            Self::NoFrames { bytes, is_backward: true } => write!(
                f,
                "{} has no frames: backward runs outside Python. Record with stacks=\"all\" to name its nodes.",
                size(bytes)
            ),
            Self::NoFrames { bytes, is_backward: false } => write!(
                f,
                "{} has no frames: record with _record_memory_history(context=\"all\", stacks=\"all\") to see where \
                 it was made.",
                size(bytes)
            ),
            Self::NoGpuMemory => f.write_str(
                "GPU memory was not recorded: kernels ran, but the trace has memory events of the CPU only. Record a \
                 memory snapshot to see the GPU.",
            ),
            Self::UsedTensorsOnly => {
                f.write_str("profile_plot made this file, so it counts only tensors that the profiled operators used.")
            }
            Self::OlderCpuMemoryUncounted => f.write_str(
                "On the CPU, memory that is older than the profile, such as the model's weights, is not counted.",
            ),
            Self::SharedCpuMemory { blocks } => write!(
                f,
                "Shared CPU memory ({}) is left out, as it is from the profiler's totals.",
                count(blocks, "block")
            ),
            Self::InvalidSpans { spans } => write!(
                f,
                "The profiler wrote invalid JSON for {}; they are missing from the stacks, but no memory event is.",
                count(spans, "span")
            ),
            Self::TensorIndexUnread(ref why) => write!(f, "Tensor names are left out. {TENSOR_INDEX_NAME}: {why}."),
            Self::PinnedMemoryOnly => f.write_str(
                "This file holds pinned host memory only, which is not reported. No device memory was recorded.",
            ),
            Self::Empty => write!(f, "This file holds no device memory and no events. To record some, {HOW_TO_RECORD}."),
            Self::SavedStatesPassedOver { ref first, more } => {
                write!(f, "Saved states among the recordings are not counted as ranks: {first}{}.", and_more(more))
            }
            Self::FewerFiles { before, after } => {
                write!(f, "The run before has {before} files, and the run after only {after}.")
            }
        }
    }
}

fn skipped(f: &mut fmt::Formatter<'_>, events: &str) -> fmt::Result {
    write!(
        f,
        "The trace lacks its {events}, as when it is recorded with skip_actions. The peak cannot be recovered, so \
         this is the state at the dump. Record again without skip_actions."
    )
}

fn inconsistent(f: &mut fmt::Formatter<'_>, counts: &[(usize, &str)], order: bool) -> fmt::Result {
    let found = counts.iter().filter(|&&(number, _)| number > 0);
    let mut parts: Vec<String> = found.map(|&(number, noun)| count(number, noun)).collect();
    if order {
        parts.push("the order of events".into());
    }
    write!(
        f,
        "The file is inconsistent: its trace and final state disagree on {}. Figures may be off.",
        parts.join(", ")
    )
}

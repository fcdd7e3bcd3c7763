//! What to do about an out-of-memory, and what its verdict leaves out.

use std::fmt;

use super::leaks;
use super::settings::{self, EXPANDABLE_SEGMENTS};
use crate::analysis::{Advice, Proviso, StillToCome};
use crate::model::units::size;

/// Low enough to keep most large blocks whole, and high enough that few requests need a segment of their own.
const SPLIT_LIMIT: &str = "max_split_size_mb:128";

/// `has_findings` says that the report ends with changes that would lower the peak.
pub fn next(advice: &Advice, has_findings: bool) -> String {
    if has_findings && *advice == Advice::Shrink {
        return "Next: See \"What would help\" below. A smaller batch, lower precision or sharding may do the rest.".into();
    }
    format!("Next: {advice}")
}

impl fmt::Display for Proviso {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LittleToSpare(bytes) => write!(
                f,
                "Ending it would leave only {} for the rest of the job.",
                size(*bytes)
            ),
            Self::StillToCome(to_come) => f.write_str(&still_to_come(to_come)),
            Self::SmallReach(bytes) => write!(
                f,
                "PyTorch could get only {} in all: if the GPU has far more, see in nvidia-smi who holds it.",
                size(*bytes)
            ),
        }
    }
}

fn still_to_come(to_come: &StillToCome) -> String {
    let when = if to_come.surely_trains {
        "The first optimizer step was not done, so more was still to come:"
    } else {
        "If this job trains, more was still to come:"
    };
    let gradients = match to_come.gradients {
        0 => String::new(),
        bytes => format!("about {} of gradients and ", size(bytes)),
    };
    let assumed = if to_come.is_adam {
        ""
    } else {
        " (assuming Adam)"
    };
    format!(
        "{when} {gradients}about {} of optimizer state{assumed}.",
        size(to_come.optimizer_state)
    )
}

fn without_expandable_segments(options: &str, were_refused: bool) -> String {
    let why = if were_refused {
        "Expandable segments were asked for, but this platform refused them."
    } else {
        "Windows has no expandable segments."
    };
    if options.contains("max_split_size_mb") {
        return format!("{why} {}", Advice::AllocateLongLivedFirst);
    }
    format!("{why} {}", settings::add(SPLIT_LIMIT, options))
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RecordAllEvents => "Record again without skip_actions.",
            Self::RecordSnapshot => "Record a memory snapshot, which tells a full device from a fragmented one.",
            Self::FindLimit => "Look for set_per_process_memory_fraction, or a cap from MPS or the container.",
            Self::FindOtherLimit => {
                "The message names no memory fraction. Look for a cap from MPS or the container, a process that held the \
                 memory a moment before, or on Windows a full page file."
            }
            Self::RaiseFraction => {
                "Raise or remove the limit of set_per_process_memory_fraction, or per_process_memory_fraction in \
                 PYTORCH_CUDA_ALLOC_CONF."
            }
            Self::FreeTheDevice => {
                "Find them with nvidia-smi or rocm-smi and stop them, or choose a free GPU with CUDA_VISIBLE_DEVICES. If they are \
                 ranks of this job, give each its own GPU."
            }
            Self::FindHolder => "See in nvidia-smi or rocm-smi which processes hold the GPU, and stop those that need not.",
            Self::LimitLibraries => {
                "Look for another library in this process that takes GPU memory, such as JAX, TensorFlow or CuPy, and limit it."
            }
            Self::LeaveRoom => {
                "See in nvidia-smi or rocm-smi whether another process holds the GPU. If none does, use less memory, so that some stays free."
            }
            Self::UseExpandableSegmentsOnRocm => {
                "Add expandable_segments:True to your allocator settings (PYTORCH_HIP_ALLOC_CONF, if you have none yet), or \
                 max_split_size_mb:128 where ROCm does not support that."
            }
            Self::LimitSplitting => {
                "Add max_split_size_mb:128 to PYTORCH_CUDA_ALLOC_CONF (PyTorch 1.10 or later), or upgrade to 2.1 or later and add \
                 expandable_segments:True there."
            }
            Self::UseLess => "Use less memory: a smaller batch, checkpointing, lower precision or sharding.",
            Self::UseLessHostMemory => {
                "Check the shape of that tensor, keep less data in memory, or give the job more main memory."
            }
            Self::ShrinkRequest => {
                "Shrink that one tensor: check its shape for an unintended broadcast, or compute it in chunks or on a smaller input."
            }
            Self::CheckShape => "Check how that tensor's shape is computed: look for a negative, overflowed or uninitialized size.",
            Self::UseExpandableSegments => return f.write_str(&settings::add(EXPANDABLE_SEGMENTS, "")),
            Self::AddExpandableSegments(options) => return f.write_str(&settings::add(EXPANDABLE_SEGMENTS, options)),
            Self::DoWithoutExpandableSegments { options, were_refused } => {
                return f.write_str(&without_expandable_segments(options, *were_refused));
            }
            Self::ReuseInCapture => {
                "A CUDA graph's capture cannot wait for these frees. Add graph_capture_record_stream_reuse:True to the \
                 allocator's settings (PyTorch 2.9 or later), or replace record_stream with stream waits."
            }
            Self::EmptyCacheBeforeCapture => "Call torch.cuda.empty_cache() before the capture begins, or before entering the MemPool.",
            Self::StopLeak { site, keeper } => return write!(f, "{}.", leaks::cure(*keeper, site)),
            Self::BreakCycle(site) => {
                return write!(f, "Break the reference cycle that holds what comes from {site}, or call gc.collect() in each step.");
            }
            Self::ShrinkKeyValueCache => {
                "Generate fewer tokens or sequences at once, or offload or quantize the key-value cache."
            }
            Self::ShrinkModelState => {
                "No batch is small enough, since parameters, gradients and optimizer state alone do not fit. Shard them \
                 (FSDP), use an optimizer with less state, or train fewer parameters (LoRA)."
            }
            Self::AllocateLongLivedFirst => {
                "Long-lived blocks pin the cache: allocate them first, or keep tensor sizes steady."
            }
            Self::SynchronizeStreams => {
                "Synchronize the streams before this point, or replace record_stream with stream waits."
            }
            Self::SharePools => "Let CUDA graphs share one pool, or delete the graphs and MemPools that are done with.",
            Self::LowerLargeSegment => "Lower large_segment_size_mb, or shrink the largest rows below.",
            Self::Shrink => "Shrink the largest rows below: a smaller batch, checkpointing, lower precision or sharding.",
            Self::AsSaved(words) => words,
        })
    }
}

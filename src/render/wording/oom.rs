//! An out-of-memory, its verdict and its advice.

use std::fmt;

use crate::analysis::{Advice, Lack, Oom, Verdict};
use crate::model::units::{count, grouped, size};
use crate::model::{Cause, IndexMap, Prediction};
use crate::render::outline::shorten;

/// Two lines of a terminal.
const REQUEST_WIDTH: usize = 200;
/// Three lines, less what wrapping wastes.
const STACK_WIDTH: usize = 280;

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Capacity => "capacity",
        Cause::Fragmentation => "fragmentation",
        Cause::PendingFrees => "pending frees",
        Cause::PrivatePools => "private pools",
        Cause::Limit => "limit",
        Cause::OtherProcesses => "other processes",
        Cause::OutsidePytorch => "outside PyTorch",
        Cause::Unknown => "cause unknown",
    }
}

/// `oom` is one of `all`. `with_stack` adds the request's whole call path.
pub fn paragraphs(oom: &Oom, all: &[Oom], with_stack: bool) -> Vec<String> {
    let (event, shortage) = (grouped(oom.event as u64), &oom.shortage);
    let request = format!(
        "Out of memory at event {event}: {} asked for by {}",
        size(shortage.size),
        oom.site
    );
    let mut paragraphs = vec![shorten(&request, REQUEST_WIDTH)];
    if with_stack {
        paragraphs.push(shorten(
            &format!("In {}", oom.stack.join(" › ")),
            STACK_WIDTH,
        ));
    }
    if let Some(gap) = shortage.largest_gap {
        paragraphs.push(format!(
            "{} was allocated and {} pending free; the largest gap that it could use was {}.",
            size(shortage.allocated),
            size(shortage.pending_free),
            size(gap)
        ));
    }
    paragraphs.push(oom.verdict.to_string());
    paragraphs.push(format!("Next: {}", oom.advice));
    if all.len() > 1 {
        paragraphs.push(tally(all));
    }
    paragraphs
}

/// For the `oom` after which the program was run again without the limit.
pub fn of_first_run(oom: &Oom, prediction: &Prediction) -> Vec<String> {
    let step = prediction
        .overflow
        .and_then(|overflow| overflow.failed_step);
    let request = format!(
        "Out of memory{}: {} asked for by {}",
        step.map_or(String::new(), |step| format!(" in step {step}")),
        size(oom.shortage.size),
        oom.site
    );
    // Whatever made that one request fail, no setting of the allocator helps if the tensors are too large.
    let is_one_tensor = matches!(oom.advice, Advice::ShrinkRequest | Advice::CheckShape);
    let advice = if prediction.is_fragmented() || is_one_tensor {
        &oom.advice
    } else {
        &Advice::Shrink
    };
    vec![shorten(&request, REQUEST_WIDTH), format!("Next: {advice}")]
}

/// `all` is not empty.
fn tally(all: &[Oom]) -> String {
    let mut causes: IndexMap<Cause, u64> = IndexMap::default();
    for oom in all {
        *causes.entry(oom.cause).or_default() += 1;
    }
    causes.sort_by(|_, times, _, other| other.cmp(times));
    let causes: Vec<String> = causes
        .iter()
        .map(|(&kind, &times)| format!("{} {}", grouped(times), cause(kind)))
        .collect();

    let sizes = all.iter().map(|oom| oom.shortage.size);
    let (least, most) = (
        size(sizes.clone().min().unwrap_or(0)),
        size(sizes.max().unwrap_or(0)),
    );
    let asked = if least == most {
        least
    } else {
        format!("{least} to {most}")
    };
    format!(
        "It ran out {} from event {} on, asking for {asked}: {}.",
        count(all.len(), "time"),
        grouped(all[0].event as u64),
        causes.join(", ")
    )
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state =
            |free: u64, cached: u64| format!("{} was free and {} cached", size(free), size(cached));
        match *self {
            Self::EventsSkipped => f.write_str("The trace lacks the events that would show why."),
            Self::FreeUnknown { allocated } => {
                write!(
                    f,
                    "{} was allocated; the file does not say how much was free.",
                    size(allocated)
                )
            }
            Self::FiguresMissing => {
                f.write_str("The message lacks the figures that would show why.")
            }
            Self::OtherMessage => {
                f.write_str("The failure was not in PyTorch's caching allocator.")
            }
            Self::AbsurdRequest => {
                f.write_str("No device holds that much, so the size itself is a mistake.")
            }
            Self::RequestTooLarge {
                reach,
                is_whole_device,
            } => {
                let limit = if is_whole_device {
                    "of the whole device"
                } else {
                    "within PyTorch's reach"
                };
                write!(
                    f,
                    "This one request is more than the {} {limit}, so freeing other tensors would not help.",
                    size(reach)
                )
            }
            Self::OverFraction { allowed, held } => write!(
                f,
                "A memory fraction allows this process {}, and PyTorch already held {}. It is that limit which refused the request.",
                size(allowed),
                size(held)
            ),
            Self::OtherProcesses { held, total } => write!(
                f,
                "Other processes held {} of the device's {}, which left too little for this one.",
                size(held),
                size(total)
            ),
            Self::OutsidePytorch {
                held,
                total,
                is_ours,
            } => {
                let holder = if is_ours {
                    "this process itself"
                } else {
                    "other processes or by this one's context and libraries"
                };
                write!(
                    f,
                    "{} of the device's {} was held outside PyTorch, by {holder}.",
                    size(held),
                    size(total)
                )
            }
            Self::TensorsTooLarge { allocated, total } => write!(
                f,
                "Tensors held {}, and with the request that is more than the device's {}.",
                size(allocated),
                size(total)
            ),
            Self::TooCloseToTell { free, cached } => write!(
                f,
                "{}. That is too near the request for rounded figures to tell a full device from a fragmented one.",
                state(free, cached)
            ),
            Self::DeviceHadRoom { free } => {
                write!(
                    f,
                    "The device had room ({} free), so a limit set elsewhere refused it.",
                    size(free)
                )
            }
            Self::Fragmented {
                free,
                cached,
                is_in_other_streams,
            } => {
                let why = if is_in_other_streams {
                    "other streams own that cache"
                } else {
                    "not in one piece"
                };
                write!(
                    f,
                    "This is fragmentation: {} free and {} cached would do, but {why}.",
                    size(free),
                    size(cached)
                )
            }
            Self::PendingFrees {
                free,
                cached,
                pending,
            } => {
                write!(
                    f,
                    "{}; pending frees held {} that would have made room.",
                    state(free, cached),
                    size(pending)
                )
            }
            Self::PrivatePools {
                free,
                cached,
                unused,
            } => write!(
                f,
                "{}; private pools kept {} unused that would have made room.",
                state(free, cached),
                size(unused)
            ),
            Self::Full { free, cached, lack } => {
                write!(
                    f,
                    "{}, {}. This is not fragmentation.",
                    state(free, cached),
                    consequence(lack)
                )
            }
            Self::AsSaved(ref words) => f.write_str(words),
        }
    }
}

fn consequence(lack: Lack) -> String {
    match lack {
        Lack::Bytes(bytes) => format!("so the device was {} short", size(bytes)),
        Lack::AboutBytes(bytes) => format!("so this request was about {} short", size(bytes)),
        Lack::DriverMargin => "which leaves less than the few MiB that the driver needs".into(),
        Lack::NewPages(bytes) => format!("too little for {} of new pages", size(bytes)),
        Lack::NewSegment(bytes) => format!("too little for a new segment of {}", size(bytes)),
    }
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
                "Set PYTORCH_HIP_ALLOC_CONF=expandable_segments:True, or max_split_size_mb:128 where ROCm does not support that."
            }
            Self::LimitSplitting => {
                "Set PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128 (PyTorch 1.10 or later), or upgrade to 2.1 or later and set \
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
            Self::UseExpandableSegments => "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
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

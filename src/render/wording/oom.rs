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
    let advice = if prediction.is_fragmented() {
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

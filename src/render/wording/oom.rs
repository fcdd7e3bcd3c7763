//! An out-of-memory, its verdict and its advice.

use std::fmt;

use super::advice::next;
use crate::analysis::{Advice, Lack, Oom, Verdict};
use crate::model::units::{count, grouped, size};
use crate::model::{Cause, IndexMap, Prediction};
use crate::render::outline::shorten;

/// Two lines of a terminal.
const REQUEST_WIDTH: usize = 200;
/// Three lines, less what wrapping wastes.
const STACK_WIDTH: usize = 280;

pub const NONE: &str = "The trace holds no out-of-memory on this device.";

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
pub fn paragraphs(oom: &Oom, all: &[Oom], with_stack: bool, has_findings: bool) -> Vec<String> {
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
    paragraphs.push(explanation(oom));
    paragraphs.push(next(&oom.advice, has_findings));
    if all.len() > 1 {
        paragraphs.push(tally(all));
    }
    paragraphs
}

/// The verdict, and what it leaves out.
pub fn explanation(oom: &Oom) -> String {
    let mut sentences = vec![oom.verdict.to_string()];
    sentences.extend(oom.provisos.iter().map(ToString::to_string));
    sentences.join(" ")
}

/// For the `oom` after which the program was run again without the limit.
pub fn of_first_run(oom: &Oom, prediction: &Prediction, has_findings: bool) -> Vec<String> {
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
    let is_one_tensor = oom.shortage.size > prediction.capacity;
    let is_growth = matches!(oom.verdict, Verdict::Growth { .. });
    let advice = if prediction.is_fragmented() || is_one_tensor || is_growth {
        &oom.advice
    } else {
        &Advice::Shrink
    };
    vec![shorten(&request, REQUEST_WIDTH), next(advice, has_findings)]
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
            Self::LittleWithinReach { reach, reserved } => write!(
                f,
                "PyTorch could get only {} of this device, though it reserved {} at another time or on another device. \
                 Most of it was held outside PyTorch, or it is a smaller GPU.",
                size(reach),
                size(reserved)
            ),
            Self::FarFromFull { needed, total } => write!(
                f,
                "With the request, PyTorch needed only {} of the device's {}. The rest was held outside PyTorch, or a memory \
                 fraction forbade it.",
                size(needed),
                size(total)
            ),
            Self::HostFull { allocated } => write!(
                f,
                "The machine's main memory (RAM) ran out, with {} in the tensors that the trace shows.",
                size(allocated)
            ),
            Self::Growth { per_step } => write!(
                f,
                "Memory that grows by {} a step filled the device, so more room would only put the failure off.",
                size(per_step)
            ),
            Self::CacheOutOfReach { free, unused } => write!(
                f,
                "{} was free and {} lay unused in the cache. But the request was for a private pool, as in a CUDA graph's \
                 capture, which can neither use that cache nor flush it.",
                size(free),
                size(unused)
            ),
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
        Lack::Bytes(bytes) => format!("so the device was at least {} short", size(bytes)),
        Lack::AboutBytes(bytes) => format!(
            "so this request was about {} short, and the job at least as much",
            size(bytes)
        ),
        Lack::DriverMargin => "which leaves less than the few MiB that the driver needs".into(),
        Lack::NewPages(bytes) => format!("too little for {} of new pages", size(bytes)),
        Lack::NewSegment(bytes) => format!("too little for a new segment of {}", size(bytes)),
    }
}

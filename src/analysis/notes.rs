//! What the file cannot settle, and by how much.

use super::{Breakdown, Position};
use crate::attribute::NO_FRAMES;
use crate::model::units::{count, share, size};
use crate::model::{Certainty, DeviceId, Metric, Moment, Origin, Recording};
use crate::replay::{MIB, Skipped};

pub const NO_GPU_MEMORY: &str = "GPU memory was not recorded: kernels ran, but the trace has memory events of the \
    CPU only. Record a memory snapshot to see the GPU.";

const HOW_TO_RECORD: &str = "call torch.cuda.memory._record_memory_history() before the work, and \
    torch.cuda.memory._dump_snapshot(\"snapshot.pickle\") before recording stops";

pub fn of(breakdown: &Breakdown) -> Vec<String> {
    let recording = &breakdown.analysis.recording;
    let mut notes = Vec::new();
    match recording.saved() {
        Some(saved) if saved.metric != breakdown.metric => notes.push(format!(
            "This is a state saved for {} bytes, so the tree is not at the peak of {} bytes.",
            saved.metric, breakdown.metric
        )),
        Some(_) => notes.push(
            "This is a saved state: one moment of the run, with the peaks of the whole.".into(),
        ),
        None => {
            notes.extend(skipped(breakdown));
            notes.extend(inconsistency(breakdown));
            notes.extend(no_history(breakdown));
            notes.extend(older(breakdown));
            notes.extend(uncertain(breakdown));
            notes.extend(frameless(breakdown));
        }
    }
    notes.extend(open_sizes(breakdown));
    notes.extend(host_memory(breakdown));
    notes.extend(recording.notes.iter().cloned());
    notes
}

/// For a recording with no device.
pub fn of_empty(recording: &Recording) -> Vec<String> {
    let mut notes = recording.notes.clone();
    notes.push(if recording.lacks_gpu_memory {
        NO_GPU_MEMORY.into()
    } else if recording.has_pinned_memory {
        "This file holds pinned host memory only, which is not reported. No device memory was recorded.".into()
    } else {
        format!("This file holds no device memory and no events. To record some, {HOW_TO_RECORD}.")
    });
    notes
}

fn skipped(breakdown: &Breakdown) -> Option<String> {
    let without = |events: &str| {
        format!(
            "The trace lacks its {events}, as when it is recorded with skip_actions. The peak cannot be recovered, \
             so this is the state at the dump. Record again without skip_actions."
        )
    };
    Some(match breakdown.attribution.history.skipped? {
        Skipped::Allocations => without("allocations"),
        Skipped::Frees => without("frees"),
        Skipped::Segments => {
            "The file is inconsistent: its blocks and its segments do not fit together, as when \
            skip_actions leaves out the events of segments. Reserved memory cannot be recovered."
                .into()
        }
    })
}

fn open_sizes(breakdown: &Breakdown) -> Option<String> {
    let devices = breakdown.analysis.run_devices();
    let (_, peaks, certainty) = devices
        .iter()
        .find(|(device, ..)| *device == breakdown.device)?;
    let (Certainty::UpTo(excess), Metric::Allocated | Metric::Active) =
        (*certainty, breakdown.metric)
    else {
        return None;
    };
    Some(format!(
        "The file does not store the allocator's settings. If max_split_size_mb was set, the peak is up to {} \
         higher, at {}.",
        size(excess),
        size(peaks.get(breakdown.metric)?.saturating_add(excess))
    ))
}

fn host_memory(breakdown: &Breakdown) -> Vec<String> {
    let recording = &breakdown.analysis.recording;
    let mut notes = Vec::new();
    if recording.lacks_gpu_memory {
        notes.push(NO_GPU_MEMORY.into());
    }
    if matches!(recording.origin, Origin::Converted) {
        notes.push("profile_plot made this file, so it counts only tensors that the profiled operators used.".into());
    } else if breakdown.device == DeviceId::Cpu {
        notes.push(
            "On the CPU, memory that is older than the profile, such as the model's weights, is not counted.".into(),
        );
    }
    notes
}

fn inconsistency(breakdown: &Breakdown) -> Option<String> {
    let history = breakdown.attribution.history;
    let found = &history.mismatches;
    if matches!(breakdown.analysis.recording.origin, Origin::Profiler) {
        let events = count(found.checksums, "event");
        return (found.checksums > 0).then(|| {
            format!("The trace is inconsistent with its own totals at {events}, as when threads that it does not follow allocate.")
        });
    }
    let counts = [
        (found.blocks, "block"),
        (found.sizes, "block size"),
        (found.segments, "segment"),
        (found.checksums, "checksum"),
    ];
    let mut parts: Vec<_> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|&(number, noun)| count(number, noun))
        .collect();
    parts.extend(
        history
            .time_runs_backwards
            .then(|| "the order of events".to_owned()),
    );
    (!parts.is_empty()).then(|| {
        format!(
            "The file is inconsistent: its trace and final state disagree on {}. Figures may be off.",
            parts.join(", ")
        )
    })
}

fn no_history(breakdown: &Breakdown) -> Option<String> {
    (breakdown.position == Position::Dump && breakdown.attribution.history.skipped.is_none()).then(|| {
        format!(
            "This file has no history, so this is the state at the dump, not a peak. To record one, {HOW_TO_RECORD}."
        )
    })
}

fn older(breakdown: &Breakdown) -> Option<String> {
    let history = breakdown.attribution.history;
    let older = history.allocations[history.traced..]
        .iter()
        .filter(|older| older.is_live(Metric::Allocated, Moment::START));
    let at_start: u64 = older.map(|older| older.size).sum();
    if breakdown.position == Position::Dump || at_start == 0 {
        return None;
    }
    let bytes: u64 = breakdown
        .live
        .iter()
        .filter(|live| breakdown.allocation(live).is_older())
        .map(|live| live.bytes)
        .sum();
    let amount = match bytes {
        0 => format!("{} was allocated before recording began", size(at_start)),
        _ => format!(
            "{} ({}) was allocated before recording began",
            size(bytes),
            share(bytes, breakdown.bytes())
        ),
    };
    let copies = match breakdown.attribution.older_copies() {
        copies @ 2.. => {
            format!(
                " It holds {copies} blocks of each gradient's size, as weights and optimizer state would."
            )
        }
        _ => String::new(),
    };
    Some(format!(
        "{amount}; an earlier peak may lie outside the trace.{copies}"
    ))
}

fn uncertain(breakdown: &Breakdown) -> Option<String> {
    let history = breakdown.attribution.history;
    let is_live = |&&index: &&u32| {
        history.allocations[index as usize].is_live(breakdown.metric, breakdown.moment)
    };
    let blocks = history.uncertain.iter().filter(is_live).count();
    (blocks > 0 && matches!(breakdown.metric, Metric::Allocated | Metric::Active)).then(|| {
        let most = size(blocks as u64 * MIB);
        format!(
            "The file leaves the rounding of {} open: at most {most} more, and nearly always none.",
            count(blocks, "older block")
        )
    })
}

fn frameless(breakdown: &Breakdown) -> Option<String> {
    let attribution = &breakdown.attribution;
    let bytes = breakdown.bytes_under(NO_FRAMES);
    let is_profile = matches!(attribution.recording.origin, Origin::Profiler);
    if is_profile
        && attribution
            .recording
            .tables
            .frames()
            .all(|frame| frame.role.is_some())
    {
        return Some(
            "The trace has no Python frames; record it with with_stack=True to see your code."
                .into(),
        );
    }
    let why = match () {
        _ if bytes == 0 || breakdown.position == Position::Dump || is_profile => return None,
        _ if attribution.stages.python_only => {
            "backward runs outside Python. Record with stacks=\"all\" to name its nodes"
        }
        _ => {
            "record with _record_memory_history(context=\"all\", stacks=\"all\") to see where it was made"
        }
    };
    Some(format!("{} has no frames: {why}.", size(bytes)))
}

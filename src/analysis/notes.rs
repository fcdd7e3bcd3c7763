//! What the file cannot settle, and by how much.

use super::{Breakdown, Position};
use crate::attribute::NO_FRAMES;
use crate::model::units::{count, share, size};
use crate::model::{Metric, Moment, Origin};
use crate::replay::MIB;

pub const HOW_TO_RECORD: &str = "call torch.cuda.memory._record_memory_history() before the work, and \
    torch.cuda.memory._dump_snapshot(\"snapshot.pickle\") before recording stops";

pub fn of(breakdown: &Breakdown) -> Vec<String> {
    let recording = &breakdown.analysis.recording;
    let notes = match recording.saved() {
        Some(saved) if saved.metric != breakdown.metric => vec![Some(format!(
            "This is a state saved for {} bytes, so the tree is not at the peak of {} bytes.",
            saved.metric, breakdown.metric
        ))],
        Some(_) => vec![Some("This is a saved state: one moment of the run, with the peaks of the whole.".into())],
        None => vec![
            inconsistency(breakdown),
            no_history(breakdown),
            older(breakdown),
            uncertain(breakdown),
            frameless(breakdown),
        ],
    };
    notes.into_iter().flatten().chain(recording.notes.iter().cloned()).collect()
}

pub fn inconsistency(breakdown: &Breakdown) -> Option<String> {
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
    let mut parts: Vec<_> =
        counts.iter().filter(|(number, _)| *number > 0).map(|&(number, noun)| count(number, noun)).collect();
    parts.extend(history.time_runs_backwards.then(|| "the order of events".to_owned()));
    (!parts.is_empty()).then(|| {
        format!(
            "The file is inconsistent: its trace and final state disagree on {}. Figures may be off.",
            parts.join(", ")
        )
    })
}

fn no_history(breakdown: &Breakdown) -> Option<String> {
    (breakdown.position == Position::Dump).then(|| {
        format!(
            "This file has no history, so this is the state at the dump, not a peak. To record one, {HOW_TO_RECORD}."
        )
    })
}

fn older(breakdown: &Breakdown) -> Option<String> {
    let history = breakdown.attribution.history;
    let older =
        history.allocations[history.traced..].iter().filter(|older| older.is_live(Metric::Allocated, Moment::START));
    let at_start: u64 = older.map(|older| older.size).sum();
    if breakdown.position == Position::Dump || at_start == 0 {
        return None;
    }
    let bytes: u64 =
        breakdown.live.iter().filter(|live| breakdown.allocation(live).is_older()).map(|live| live.bytes).sum();
    let amount = match bytes {
        0 => format!("{} was allocated before recording began", size(at_start)),
        _ => format!("{} ({}) was allocated before recording began", size(bytes), share(bytes, breakdown.bytes())),
    };
    let copies = match breakdown.attribution.older_copies() {
        copies @ 2.. => {
            format!(" It holds {copies} blocks of each gradient's size, as weights and optimizer state would.")
        }
        _ => String::new(),
    };
    Some(format!("{amount}; an earlier peak may lie outside the trace.{copies}"))
}

fn uncertain(breakdown: &Breakdown) -> Option<String> {
    let history = breakdown.attribution.history;
    let is_live = |&&index: &&u32| history.allocations[index as usize].is_live(breakdown.metric, breakdown.moment);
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
    if is_profile && attribution.recording.tables.frames().all(|frame| frame.role.is_some()) {
        return Some("The trace has no Python frames; record it with with_stack=True to see your code.".into());
    }
    let why = match () {
        _ if bytes == 0 || breakdown.position == Position::Dump || is_profile => return None,
        _ if attribution.stages.python_only => {
            "backward runs outside Python. Record with stacks=\"all\" to name its nodes"
        }
        _ => "record with _record_memory_history(context=\"all\", stacks=\"all\") to see where it was made",
    };
    Some(format!("{} has no frames: {why}.", size(bytes)))
}

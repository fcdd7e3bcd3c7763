//! Finds what a file cannot settle, and by how much, and states that as notes.

use super::{Analysis, Breakdown, Note, Position};
use crate::allocator::KEPT_REMAINDER;
use crate::attribute::{Attribution, Clues, NO_FRAMES};
use crate::model::{Certainty, DeviceId, Metric, Moment, Omission, Stacks};
use crate::replay::{History, Skipped};

pub fn of(analysis: &Analysis, attribution: &mut Attribution, breakdown: &Breakdown) -> Vec<Note> {
    let clues = &attribution.clues;
    let capabilities = &analysis.recording.capabilities;
    let mut notes = Vec::new();
    match analysis.excerpt() {
        Some(excerpt) if excerpt.metric == breakdown.metric => notes.push(Note::SavedState),
        Some(excerpt) => notes.push(Note::SavedForOtherMetric {
            saved: excerpt.metric,
            asked: breakdown.metric,
        }),
        None => notes.extend(of_trace(clues, breakdown).into_iter().flatten()),
    }
    if !breakdown.inferred.is_empty() {
        notes.push(Note::Inferred(breakdown.inferred.clone()));
    }
    let outside = |metric| peak_outside_trace(analysis, &clues.history, &breakdown.device, metric);
    // Every report shows the reserved peak too, and the cache may grow long after the tensors have peaked.
    notes.extend(outside(breakdown.metric).or_else(|| outside(Metric::Reserved)));
    notes.extend(open_sizes(analysis, breakdown));
    if capabilities.lacks_gpu_memory {
        notes.push(Note::NoGpuMemory);
    }
    if capabilities.counts_used_tensors_only {
        notes.push(Note::UsedTensorsOnly);
    } else if breakdown.device == DeviceId::Cpu {
        notes.push(Note::OlderCpuMemoryUncounted);
    }
    notes.extend(analysis.prediction_notes(Some(attribution)));
    notes.extend(of_reading(analysis));
    notes
}

/// For a recording with no device.
pub fn of_empty(analysis: &Analysis) -> Vec<Note> {
    let mut notes = analysis.prediction_notes(None);
    notes.extend(of_reading(analysis));
    if analysis.recording.capabilities.lacks_gpu_memory {
        notes.push(Note::NoGpuMemory);
    } else if analysis.recording.has_pinned_memory {
        notes.push(Note::PinnedMemoryOnly);
    } else {
        notes.push(Note::Empty);
    }
    notes
}

fn of_reading(analysis: &Analysis) -> Vec<Note> {
    let mut notes = Vec::new();
    for &omission in &analysis.recording.omissions {
        notes.push(match omission {
            Omission::SharedCpuBlocks(blocks) => Note::SharedCpuMemory { blocks },
            Omission::InvalidSpans(spans) => Note::InvalidSpans { spans },
        });
    }
    notes.extend(
        analysis
            .tensor_index_problem
            .clone()
            .map(Note::TensorIndexUnread),
    );
    notes
}

fn of_trace(clues: &Clues, breakdown: &Breakdown) -> [Option<Note>; 6] {
    let history = &clues.history;
    let skipped = history.skipped.map(|skipped| match skipped {
        Skipped::Allocations => Note::AllocationsSkipped,
        Skipped::Frees => Note::FreesSkipped,
        Skipped::Segments => Note::SegmentsSkipped,
    });
    let has_no_history = breakdown.position == Position::Dump && skipped.is_none();
    [
        skipped,
        inconsistency(clues),
        has_no_history.then_some(Note::NoHistory),
        older_memory(clues, breakdown),
        open_rounding(history, breakdown),
        missing_frames(clues, breakdown),
    ]
}

fn inconsistency(clues: &Clues) -> Option<Note> {
    let found = &clues.history.mismatches;
    if clues.recording().capabilities.has_running_totals {
        return (found.checksums > 0).then_some(Note::TotalsDisagree {
            events: found.checksums,
        });
    }
    let order = clues.history.time_runs_backwards;
    if found.blocks + found.sizes + found.segments + found.checksums == 0 && !order {
        return None;
    }
    Some(Note::Inconsistent {
        blocks: found.blocks,
        sizes: found.sizes,
        segments: found.segments,
        checksums: found.checksums,
        order,
    })
}

fn older_memory(clues: &Clues, breakdown: &Breakdown) -> Option<Note> {
    let older_bytes = |metric, moment| -> u64 {
        let untraced = clues.history.allocations[clues.history.traced..].iter();
        let live = untraced
            .filter(|allocation| allocation.is_older() && allocation.is_live(metric, moment));
        live.map(|allocation| allocation.bytes(metric)).sum()
    };
    let at_start = older_bytes(Metric::Allocated, Moment::START);
    if breakdown.position == Position::Dump || at_start == 0 {
        return None;
    }
    Some(Note::OlderMemory {
        at_start,
        live: older_bytes(breakdown.metric, breakdown.moment),
        total: breakdown.bytes(),
    })
}

fn counts_block_sizes(metric: Metric) -> bool {
    matches!(metric, Metric::Allocated | Metric::Active)
}

fn open_rounding(history: &History, breakdown: &Breakdown) -> Option<Note> {
    let uncertain = history
        .uncertain
        .iter()
        .map(|&index| &history.allocations[index as usize]);
    let blocks = uncertain
        .filter(|block| block.is_live(breakdown.metric, breakdown.moment))
        .count();
    if blocks == 0 || !counts_block_sizes(breakdown.metric) {
        return None;
    }
    Some(Note::OpenRounding {
        blocks,
        at_most: blocks as u64 * KEPT_REMAINDER,
    })
}

fn peak_outside_trace(
    analysis: &Analysis,
    history: &History,
    device: &DeviceId,
    metric: Metric,
) -> Option<Note> {
    let mut devices = analysis.run_devices().iter();
    let run_peaks = devices.find(|other| other.device == *device)?.peaks;
    let bytes = run_peaks.get(metric)?;
    (Some(bytes) > history.peaks.get(metric)).then_some(Note::PeakOutsideTrace { metric, bytes })
}

fn open_sizes(analysis: &Analysis, breakdown: &Breakdown) -> Option<Note> {
    let device = analysis
        .run_devices()
        .iter()
        .find(|device| device.device == breakdown.device)?;
    match device.certainty {
        Certainty::UpTo(excess) if counts_block_sizes(breakdown.metric) => Some(Note::OpenSizes {
            excess,
            at_most: device.peaks.get(breakdown.metric)?.saturating_add(excess),
        }),
        _ => None,
    }
}

fn missing_frames(clues: &Clues, breakdown: &Breakdown) -> Option<Note> {
    let recording = clues.recording();
    if recording.capabilities.stacks == Stacks::Spans {
        // Among spans, only Python frames have no stated role.
        let has_python = recording.tables.frames().any(|frame| frame.role.is_none());
        return if has_python {
            None
        } else {
            Some(Note::NoPythonFrames)
        };
    }
    let bytes = breakdown.bytes_under(NO_FRAMES);
    if bytes == 0 || breakdown.position == Position::Dump {
        return None;
    }
    Some(Note::NoFrames {
        bytes,
        is_backward: clues.stages().python_only,
    })
}

//! Notices that a trace lacks whole kinds of event. `skip_actions` drops them and leaves no mark, but the kinds that
//! remain give it away. A counter cannot be replayed without its events, and gets no figure.

use super::{Allocation, History, SegmentSpan};
use crate::allocator::SMALL_SEGMENT;
use crate::model::{Action, Device, Event, Events, Metric, Moment};

/// Another thread may free a few blocks while a dump is taken. More than this are missing events.
const FREES_DURING_A_DUMP: usize = 8;

/// What a trace lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skipped {
    Allocations,
    Frees,
    /// Events of segments, or the segments themselves. Only reserved bytes depend on them.
    Segments,
}

/// `history` was replayed from `events` as if none were missing. `others` are those that concern no block.
pub fn find(
    device: &Device,
    events: Events,
    others: &[usize],
    history: &History,
) -> Option<Skipped> {
    let mut segment_events = SegmentEvents::default();
    for &number in others {
        match events.at(number).action() {
            Action::SegmentAlloc | Action::SegmentMap => segment_events.reserve = true,
            Action::SegmentFree | Action::SegmentUnmap => segment_events.release = true,
            _ => {}
        }
    }
    if lacks_allocations(history, segment_events) {
        Some(Skipped::Allocations)
    } else if lacks_frees(device, events, history) {
        Some(Skipped::Frees)
    } else if lacks_segments(device, events, history, segment_events) {
        Some(Skipped::Segments)
    } else {
        None
    }
}

/// Which kinds of segment event a trace has.
#[derive(Clone, Copy, Default)]
struct SegmentEvents {
    reserve: bool,
    release: bool,
}

/// A trace may well have no allocation, but then all its blocks must have fitted in memory at its start.
fn lacks_allocations(history: &History, segment_events: SegmentEvents) -> bool {
    if history.traced > 0 {
        return false;
    }
    older_blocks_overlap(history) || (segment_events.reserve && starts_outside_segments(history))
}

/// A trace may well have no free, but then all its blocks must be there at the dump.
fn lacks_frees(device: &Device, events: Events, history: &History) -> bool {
    let lost_blocks = history.mismatches.blocks;
    if device.segments.is_empty() || lost_blocks == 0 || events.iter().any(is_free) {
        return false;
    }
    let reuses_an_address = history
        .traced()
        .iter()
        .any(|block| block.released != Moment::NEVER);
    reuses_an_address || outgrows_segments(history) || lost_blocks > FREES_DURING_A_DUMP
}

fn lacks_segments(
    device: &Device,
    events: Events,
    history: &History,
    segment_events: SegmentEvents,
) -> bool {
    let only_segments_mismatch = history.mismatches.segments > 0 && history.mismatches.blocks == 0;
    let segments_vanish =
        !segment_events.release && !device.segments.is_empty() && only_segments_mismatch;
    if segments_vanish || outgrows_segments(history) {
        return true;
    }
    if segment_events.reserve {
        return false;
    }
    history.homeless > 0 || (segment_events.release && idle_segment_outlasts_flush(events, history))
}

fn is_free(event: Event) -> bool {
    matches!(
        event.action(),
        Action::FreeRequested | Action::FreeCompleted | Action::Free
    )
}

fn outgrows_segments(history: &History) -> bool {
    history.peaks.active > history.peaks.reserved
}

/// Blocks that are all taken to be older than the trace cannot share an address.
fn older_blocks_overlap(history: &History) -> bool {
    let mut blocks: Vec<&Allocation> = history.allocations.iter().collect();
    blocks.sort_unstable_by_key(|block| block.address);
    blocks
        .windows(2)
        .any(|pair| pair[0].address.saturating_add(pair[0].requested) > pair[1].address)
}

fn starts_outside_segments(history: &History) -> bool {
    let at_start = |metric| history.levels_at(metric, vec![Moment::START])[0];
    at_start(Metric::Active) > at_start(Metric::Reserved)
}

/// With no segment made and no failure, a segment is released only by `empty_cache()`, which releases every idle
/// one. So a segment that seems idle through a flush, and is used after it, was in fact made later:
///
/// ```text
/// alloc at A, free at A, segment_free A, alloc at B      B cannot have been cached from the start
/// ```
fn idle_segment_outlasts_flush(events: Events, history: &History) -> bool {
    if events.iter().any(|event| event.action() == Action::Oom) {
        return false;
    }
    let mut spans: Vec<&SegmentSpan> = history
        .segments
        .iter()
        .filter(|span| !span.expandable && !span.pool.is_private())
        .collect();
    spans.sort_unstable_by_key(|span| span.address);
    let Some(first_flush) = spans.iter().map(|span| span.freed).min() else {
        return false;
    };

    let mut first_uses = vec![Moment::NEVER; spans.len()];
    for block in &history.allocations {
        let after = spans.partition_point(|span| span.address <= block.address);
        if after > 0 && block.address < spans[after - 1].end() {
            first_uses[after - 1] = first_uses[after - 1].min(block.born);
        }
    }
    // A small segment would not move the peak, and is the likeliest to belong to a pool that the file does not name.
    spans.iter().zip(first_uses).any(|(span, first_use)| {
        span.size > SMALL_SEGMENT && first_use != Moment::NEVER && first_use > first_flush
    })
}

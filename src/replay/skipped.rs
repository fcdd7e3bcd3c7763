//! Notices that a trace lacks whole kinds of event. `skip_actions` drops them and leaves no mark, but the kinds that
//! remain give it away. A counter cannot be replayed without its events, and gets no figure.

use super::{Allocation, History, MIB, SegmentSpan};
use crate::model::{Action, Device, Event, Metric, Moment};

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
    events: &[Event],
    others: &[usize],
    history: &History,
) -> Option<Skipped> {
    let has = |wanted: [Action; 2]| {
        others
            .iter()
            .any(|&number| wanted.contains(&events[number].action()))
    };
    let reserves = has([Action::SegmentAlloc, Action::SegmentMap]);
    let releases = has([Action::SegmentFree, Action::SegmentUnmap]);
    let outgrows_segments = history.peaks.active > history.peaks.reserved;
    let has_final_state = !device.segments.is_empty();

    if history.traced == 0
        && (older_blocks_overlap(history) || reserves && starts_outside_segments(history))
    {
        return Some(Skipped::Allocations);
    }
    let is_free = |event: &Event| {
        matches!(
            event.action(),
            Action::FreeRequested | Action::FreeCompleted | Action::Free
        )
    };
    let lost_blocks = history.mismatches.blocks;
    if has_final_state && lost_blocks > 0 && !events.iter().any(is_free) {
        let reuses_an_address = history
            .traced()
            .iter()
            .any(|block| block.released != Moment::NEVER);
        if reuses_an_address || outgrows_segments || lost_blocks > FREES_DURING_A_DUMP {
            return Some(Skipped::Frees);
        }
    }
    let segments_vanish =
        has_final_state && !releases && history.mismatches.segments > 0 && lost_blocks == 0;
    let segments_appear = !reserves
        && (history.homeless > 0 || releases && idle_segment_outlasts_flush(events, history));
    if outgrows_segments || segments_vanish || segments_appear {
        return Some(Skipped::Segments);
    }
    None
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
fn idle_segment_outlasts_flush(events: &[Event], history: &History) -> bool {
    let is_plain = |span: &&SegmentSpan| !span.expandable && !span.pool.is_private();
    let first_flush = history
        .segments
        .iter()
        .filter(is_plain)
        .map(|span| span.freed)
        .min()
        .unwrap_or(Moment::NEVER);
    if events.iter().any(|event| event.action() == Action::Oom) {
        return false;
    }
    let mut spans: Vec<&SegmentSpan> = history.segments.iter().filter(is_plain).collect();
    spans.sort_unstable_by_key(|span| span.address);
    let mut first_uses = vec![Moment::NEVER; spans.len()];
    for block in &history.allocations {
        let after = spans.partition_point(|span| span.address <= block.address);
        if after > 0 && block.address < spans[after - 1].end() {
            first_uses[after - 1] = first_uses[after - 1].min(block.born);
        }
    }
    // A small segment would not move the peak, and is the likeliest to belong to a pool that the file does not name.
    let is_late = |(span, first_use): (&&SegmentSpan, Moment)| {
        span.size > 2 * MIB && first_use != Moment::NEVER && first_use > first_flush
    };
    spans.iter().zip(first_uses).any(is_late)
}

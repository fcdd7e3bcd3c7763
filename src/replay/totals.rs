//! Holds a profiler trace against its own running totals.
//!
//! The totals count memory that no event shows: blocks older than the trace, and those of threads that the
//! profiler does not follow. It becomes untracked allocations, so that the parts add up to the total:
//!
//! ```text
//! moment       0    1    2    3
//! stated      50   60   90   70
//! tracked      0   10   30   20
//! untracked   50   50   60   50     50 bytes throughout, and 10 more at moment 2
//! ```

use std::ops::Range;

use super::peaks::Peak;
use super::{Allocation, History};
use crate::model::{Action, ContextId, Event, Events, Map, Metric, Moment, StackId, Totals};

/// Adds the untracked allocations and sets the peaks. `totals` has an entry for each event, or none at all.
pub fn reconcile(events: Events, totals: &[Totals], history: &mut History) {
    if !events.is_empty() && !totals.is_empty() {
        let stated = allocated_levels(&events.at(0), totals);
        if totals.iter().any(|totals| totals.reserved > 0) {
            let reserved = reserved_levels(totals, &stated);
            history.set_peak(Metric::Reserved, Peak::of_levels(&reserved));
            history.levels[Metric::Reserved as usize] = reserved.into();
        }
        drop_excess_older(stated[0], history);
        end_unreported_frees(events, &stated, history);
        add_untracked(&stated, history);
    }
    let allocated = Peak::of_levels(history.levels(Metric::Allocated));
    history.set_peak(Metric::Allocated, allocated);
}

/// The allocated bytes at every moment, as the trace states them. Undoing its `first` event gives the start.
fn allocated_levels(first: &Event, totals: &[Totals]) -> Vec<u64> {
    let after_first = totals[0].allocated;
    let start = match first.action() {
        Action::Alloc => after_first.saturating_sub(first.size),
        Action::Free => after_first + first.size,
        _ => after_first,
    };
    let later = totals.iter().map(|totals| totals.allocated);
    std::iter::once(start).chain(later).collect()
}

/// Reserved bytes are sampled at events only, so the first sample stands for the start too.
fn reserved_levels(totals: &[Totals], allocated: &[u64]) -> Vec<u64> {
    let samples = std::iter::once(&totals[0]).chain(totals);
    samples
        .zip(allocated)
        .map(|(sample, &allocated)| sample.reserved.max(allocated))
        .collect()
}

/// If unmatched frees come to more than there was at the start, other threads made those blocks, at times unknown.
fn drop_excess_older(at_start: u64, history: &mut History) {
    let older: u64 = history.untraced().iter().map(|block| block.size).sum();
    if older > at_start {
        history.allocations.truncate(history.traced);
    }
}

/// Where the total drops with no event, by the size of a block that no event frees, that block has gone. Of several
/// such blocks, it is the latest.
fn end_unreported_frees(events: Events, stated: &[u64], history: &mut History) {
    let mut unfreed_by_size: Map<u64, Vec<usize>> = Map::default();
    let mut next_allocation = 0;
    for (number, event) in events.iter().enumerate() {
        let expected = match event.action() {
            Action::Alloc => stated[number] + event.size,
            Action::Free => stated[number].saturating_sub(event.size),
            _ => stated[number],
        };
        let missing = expected.saturating_sub(stated[number + 1]);
        if let Some(index) = unfreed_by_size.get_mut(&missing).and_then(Vec::pop) {
            let gone = &mut history.allocations[index];
            gone.release(Moment::after(number), event.stack);
            gone.completed = gone.released;
        }
        if event.action() == Action::Alloc {
            if !has_free_event(&history.allocations[next_allocation], events) {
                let same_size = unfreed_by_size.entry(event.size).or_default();
                same_size.push(next_allocation);
            }
            next_allocation += 1;
        }
    }
}

fn has_free_event(block: &Allocation, events: Events) -> bool {
    let end = block.released.event().and_then(|number| events.get(number));
    end.is_some_and(|event| event.action() == Action::Free)
}

/// Adds allocations for what `stated` has beyond the tracked bytes. Each change of that amount is a mismatch.
fn add_untracked(stated: &[u64], history: &mut History) {
    let tracked = history.sum(Metric::Allocated);
    let untracked: Vec<i64> = stated
        .iter()
        .zip(&tracked)
        .map(|(&stated, &tracked)| stated as i64 - tracked as i64)
        .collect();
    // Whatever is untracked throughout was there before the trace.
    let floor = untracked.iter().min().map_or(0, |&least| least.max(0));
    hold_untracked(floor, 0..untracked.len(), history);

    let mut born = 0;
    for run in untracked.chunk_by(|a, b| a == b) {
        if born > 0 {
            history.mismatches.checksums += 1;
        }
        hold_untracked(run[0] - floor, born..born + run.len(), history);
        born += run.len();
    }
}

fn hold_untracked(bytes: i64, moments: Range<usize>, history: &mut History) {
    if bytes <= 0 {
        return;
    }
    let end = if moments.end > history.end.index() {
        Moment::NEVER
    } else {
        Moment(moments.end as u32)
    };
    history.allocations.push(Allocation {
        address: Allocation::UNTRACKED,
        size: bytes as u64,
        requested: bytes as u64,
        born: Moment(moments.start as u32),
        released: end,
        completed: end,
        stack: StackId::EMPTY,
        free_stack: StackId::EMPTY,
        context: ContextId::default(),
    });
}

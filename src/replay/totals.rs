//! Holds a profiler trace against its own running totals.
//!
//! The totals count memory that no event shows: blocks older than the trace, and those of threads that the
//! profiler does not follow. It becomes untracked allocations, so that the parts add up to the total.

use super::{Allocation, History, first_highest};
use crate::model::{Action, ContextId, Event, Map, Metric, Moment, StackId, Totals};

pub fn reconcile(events: &[Event], totals: &[Totals], history: &mut History) {
    add_untracked(events, totals, history);
    let reserved = history.levels[Metric::Reserved as usize]
        .get()
        .map(|levels| first_highest(levels));
    history.set_peaks([
        Some(first_highest(history.levels(Metric::Allocated))),
        None,
        None,
        reserved,
    ]);
}

fn add_untracked(events: &[Event], totals: &[Totals], history: &mut History) {
    let (Some(first), Some(after_first)) = (events.first(), totals.first()) else {
        return;
    };
    let start = match first.action() {
        Action::Alloc => after_first.allocated.saturating_sub(first.size),
        Action::Free => after_first.allocated + first.size,
        _ => after_first.allocated,
    };
    let stated: Vec<u64> = std::iter::once(start)
        .chain(totals.iter().map(|totals| totals.allocated))
        .collect();
    if totals.iter().any(|totals| totals.reserved > 0) {
        // Reserved bytes are sampled at events only, so the first sample stands for the start too.
        let samples = std::iter::once(after_first).chain(totals).zip(&stated);
        let reserved: Vec<u64> = samples
            .map(|(totals, &allocated)| totals.reserved.max(allocated))
            .collect();
        history.levels[Metric::Reserved as usize] = reserved.into();
    }
    // Unmatched frees that exceed the starting total were made by other threads, at times unknown.
    if history.allocations[history.traced..]
        .iter()
        .map(|older| older.size)
        .sum::<u64>()
        > start
    {
        history.allocations.truncate(history.traced);
    }
    end_unreported_frees(events, &stated, history);

    let tracked = history.sum(Metric::Allocated);
    let untracked: Vec<i64> = stated
        .iter()
        .zip(&tracked)
        .map(|(&stated, &tracked)| stated as i64 - tracked as i64)
        .collect();
    // Whatever is untracked throughout was there before the trace.
    let floor = untracked.iter().min().map_or(0, |&least| least.max(0));
    let mut add = |born: usize, end: usize, bytes: i64| {
        let end = if end > events.len() {
            Moment::NEVER
        } else {
            Moment(end as u32)
        };
        history
            .allocations
            .extend((bytes > 0).then_some(Allocation {
                address: Allocation::UNTRACKED,
                size: bytes as u64,
                requested: bytes as u64,
                born: Moment(born as u32),
                released: end,
                completed: end,
                stack: StackId::EMPTY,
                context: ContextId::default(),
            }));
    };
    add(0, untracked.len(), floor);
    let mut born = 0;
    for run in untracked.chunk_by(|a, b| a == b) {
        add(born, born + run.len(), run[0] - floor);
        born += run.len();
    }
    history.mismatches.checksums = untracked
        .windows(2)
        .filter(|pair| pair[0] != pair[1])
        .count();
}

/// Where the total drops with no event, by the size of a block that no event frees, that block has gone.
fn end_unreported_frees(events: &[Event], stated: &[u64], history: &mut History) {
    let is_reported = |a: &Allocation| {
        a.released
            .event()
            .and_then(|e| events.get(e))
            .is_some_and(|e| e.action() == Action::Free)
    };
    let mut candidates: Map<u64, Vec<usize>> = Map::default();
    let mut next = 0;
    for (number, event) in events.iter().enumerate() {
        let expected = match event.action() {
            Action::Alloc => stated[number] + event.size,
            Action::Free => stated[number].saturating_sub(event.size),
            _ => stated[number],
        };
        let missing = expected.saturating_sub(stated[number + 1]);
        if let Some(index) = candidates.get_mut(&missing).and_then(Vec::pop) {
            let allocation = &mut history.allocations[index];
            allocation.released = allocation.released.min(Moment::after(number));
            allocation.completed = allocation.released;
        }
        if event.action() == Action::Alloc {
            if !is_reported(&history.allocations[next]) {
                candidates.entry(event.size).or_default().push(next);
            }
            next += 1;
        }
    }
}

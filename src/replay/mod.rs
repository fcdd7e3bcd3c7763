//! A recording to a history: when each block and segment lived, how large it really was, and the four counters.
//!
//! Lifetimes are the one source of truth. Every counter, tree and timeline is a sum over them, so they agree.

mod annotations;
mod layout;
mod levels;
mod lifetimes;
mod rounding;
mod segments;
mod sizes;
mod skipped;
mod split_limit;
mod totals;

use std::sync::OnceLock;

pub use annotations::{Annotation, merged};
pub use layout::Layout;
pub use levels::first_highest;
pub use lifetimes::Pairer;
pub use segments::SegmentSpan;
pub use skipped::Skipped;

use crate::model::{
    Action, ContextId, Device, Event, Metric, Moment, Origin, Peaks, Recording, StackId,
};
use split_limit::OpenBlock;

pub const MIB: u64 = 1 << 20;

/// One block, from its allocation to its free.
#[derive(Clone, Copy)]
pub struct Allocation {
    /// [`Allocation::UNTRACKED`] for memory that a profiler trace only counts.
    pub address: u64,
    /// The block's true size.
    pub size: u64,
    pub requested: u64,
    /// The first moment with the block; [`Moment::START`] if it is older than the trace.
    pub born: Moment,
    /// The first moment at which it is not allocated.
    pub released: Moment,
    /// The first moment at which it is not active. Never before `released`.
    pub completed: Moment,
    pub stack: StackId,
    pub context: ContextId,
}

impl Allocation {
    pub const UNTRACKED: u64 = u64::MAX;

    pub fn is_older(&self) -> bool {
        self.born == Moment::START
    }

    /// The first moment at which `metric` no longer counts it.
    #[inline]
    pub fn end(&self, metric: Metric) -> Moment {
        if metric == Metric::Allocated {
            self.released
        } else {
            self.completed
        }
    }

    #[inline]
    pub fn bytes(&self, metric: Metric) -> u64 {
        if metric == Metric::Requested {
            self.requested
        } else {
            self.size
        }
    }

    #[inline]
    pub fn is_live(&self, metric: Metric, at: Moment) -> bool {
        self.born <= at && at < self.end(metric)
    }

    pub fn known_address(&self) -> Option<u64> {
        (self.address != Self::UNTRACKED).then_some(self.address)
    }
}

/// Counts of the file's own cross-checks that failed.
#[derive(Default)]
pub struct Mismatches {
    /// Frees, reused addresses and final blocks that the rest of the file contradicts.
    pub blocks: usize,
    /// Derived sizes that differ from the final block's.
    pub sizes: usize,
    pub segments: usize,
    /// `snapshot` events or profiler totals that differ from the running total.
    pub checksums: usize,
}

/// One device's replayed trace.
#[derive(Default)]
pub struct History {
    /// Those born in the trace, in order of birth; then the rest.
    pub allocations: Vec<Allocation>,
    /// How many allocations were born in the trace.
    pub traced: usize,
    pub segments: Vec<SegmentSpan>,
    /// The last moment. [`Moment::START`] if there is no history, and the only state is that at the dump.
    pub end: Moment,
    pub peaks: Peaks,
    /// The first moment at which each metric peaks.
    peak_moments: [Moment; 4],
    /// By metric.
    levels: [OnceLock<Vec<u64>>; 4],
    /// The number of each `oom` event.
    pub ooms: Vec<usize>,
    /// Older blocks, freed in the trace, that may be up to 1 MiB larger than we take them to be.
    pub uncertain: Vec<u32>,
    /// Blocks that are larger than we take them to be if `max_split_size_mb` was set.
    maybe_unsplit: Vec<OpenBlock>,
    /// Large blocks that lie in no segment.
    homeless: usize,
    pub mismatches: Mismatches,
    pub skipped: Option<Skipped>,
    /// Segments, streams and requested sizes are known.
    pub has_segments: bool,
    /// Frees carry the stack of their allocation (`context="alloc"`), not their own.
    pub frees_repeat_allocations: bool,
    pub time_runs_backwards: bool,
}

impl History {
    /// `pairer` is new, or has followed the start of this device's trace.
    pub fn new(recording: &Recording, device: &Device, pairer: Pairer) -> Self {
        let all_events = recording.events_of(device);
        let is_profile = matches!(recording.origin, Origin::Profiler);
        // A ring of one entry is what PyTorch keeps when only the state is recorded.
        let has_history = (is_profile || all_events.len() > 1)
            && all_events.iter().any(|e| e.action().changes_state());
        let mut history = if has_history {
            Self::replay(recording, device, all_events, pairer)
        } else {
            Self::replay(recording, device, &[], Pairer::default())
        };
        if let skipped @ Some(Skipped::Allocations | Skipped::Frees) = history.skipped {
            history = Self {
                skipped,
                ..Self::replay(recording, device, &[], Pairer::default())
            };
        }
        if !history.has_history() {
            history.ooms = (0..all_events.len())
                .filter(|&index| all_events[index].action() == Action::Oom)
                .collect();
        }
        history.has_segments =
            recording.has_segments() && history.skipped != Some(Skipped::Segments);
        match &recording.origin {
            Origin::Saved(saved) => history.peaks = saved.peaks,
            Origin::Converted => {
                history.peaks = Peaks {
                    allocated: history.peaks.allocated,
                    ..Peaks::default()
                }
            }
            _ => {}
        }
        if history.skipped == Some(Skipped::Segments)
            || matches!(recording.origin, Origin::Converted)
        {
            history.peaks.reserved = None;
            history.segments.clear();
        }
        history
    }

    fn replay(recording: &Recording, device: &Device, events: &[Event], pairer: Pairer) -> Self {
        let mut history = Self {
            end: Moment(events.len() as u32),
            ..Self::default()
        };
        let pairing = lifetimes::pair(
            events,
            device,
            recording.frees_share_stacks,
            pairer,
            &mut history,
        );
        if matches!(recording.origin, Origin::Profiler) {
            totals::reconcile(events, &device.totals, &mut history);
        } else {
            sizes::derive(recording, device, events, &pairing, &mut history);
            history.find_peaks(&pairing.completions);
        }
        if matches!(recording.origin, Origin::Snapshot) && !events.is_empty() {
            history.skipped = skipped::find(device, events, &pairing.other_events, &history);
        }
        let is_oom = |&index: &usize| events[index].action() == Action::Oom;
        history.ooms = pairing
            .other_events
            .iter()
            .copied()
            .filter(is_oom)
            .collect();
        history.check_sums(events, &pairing.other_events);
        history
    }

    /// How much higher allocated or active bytes peak if the blocks that may not have been split were not.
    pub fn possible_excess(&self) -> u64 {
        if self.maybe_unsplit.is_empty() {
            return 0;
        }
        let mut larger = Self {
            end: self.end,
            allocations: self.allocations.clone(),
            ..Self::default()
        };
        for open in &self.maybe_unsplit {
            larger.allocations[open.index].size += open.extra;
        }
        let excess = |metric| {
            first_highest(&larger.sum(metric))
                .1
                .saturating_sub(self.peaks.get(metric).unwrap_or(0))
        };
        excess(Metric::Allocated).max(excess(Metric::Active))
    }

    /// A `snapshot` event holds the active bytes at that moment.
    fn check_sums(&mut self, events: &[Event], other_events: &[usize]) {
        let sums: Vec<usize> = other_events
            .iter()
            .copied()
            .filter(|&index| events[index].action() == Action::Snapshot)
            .collect();
        if sums.is_empty() {
            return;
        }
        let doubt = self.uncertain.len() as u64 * MIB;
        let active = self.levels_at(
            Metric::Active,
            sums.iter().map(|&index| Moment::after(index)).collect(),
        );
        let differs = |&(&index, active): &(&usize, u64)| {
            !(active..=active + doubt).contains(&events[index].size)
        };
        self.mismatches.checksums += sums.iter().zip(active).filter(differs).count();
    }

    /// The device's annotations, by start.
    pub fn annotations(&self, recording: &Recording, device: &Device) -> Vec<Annotation> {
        annotations::spans(
            &recording.annotations,
            &device.id,
            &recording.events_of(device)[..self.end.index()],
        )
    }

    pub fn has_history(&self) -> bool {
        self.end > Moment::START
    }

    pub fn peak_moment(&self, metric: Metric) -> Moment {
        self.peak_moments[metric as usize]
    }

    /// The state after `event`; with no history, the state at the dump.
    pub fn moment_after(&self, event: usize) -> Moment {
        Moment::after(event).min(self.end)
    }

    pub fn traced(&self) -> &[Allocation] {
        &self.allocations[..self.traced]
    }
}

//! A recording to a history: when each block and segment lived, how large it really was, and the four counters.
//!
//! Lifetimes are the one source of truth. Every counter, tree and timeline is a sum over them, so they agree.
//!
//! [`lifetimes`] pairs allocations with their frees. For a snapshot, [`sizes`] then derives each block's size from
//! the segments and the allocator's rules. For a profiler trace, [`totals`] adds what only its totals show.

mod allocation;
mod annotations;
mod late_blocks;
mod layout;
mod levels;
mod lifetimes;
mod pairer;
mod peaks;
mod rounding;
mod segments;
mod sizes;
mod skipped;
mod split_limit;
mod totals;

use std::ops::Range;
use std::sync::OnceLock;

pub use allocation::Allocation;
pub use annotations::{Annotation, Stretch, merged};
pub use layout::{LaidBlock, Layout};
pub use pairer::Pairer;
pub use peaks::first_highest;
pub use segments::SegmentSpan;
pub use skipped::Skipped;

use crate::allocator::KEPT_REMAINDER;
use crate::model::{Action, Device, Events, Metric, Moment, Peaks, Recording};
use split_limit::OpenBlock;

/// Counts of the file's own cross-checks that failed.
#[derive(Default)]
pub struct Mismatches {
    /// Frees, reused addresses and final blocks that the rest of the file contradicts.
    pub blocks: usize,
    /// Derived sizes that differ from the final block's.
    pub sizes: usize,
    /// Events that reserve what was reserved, or release what was not.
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
    /// In order of birth. Those present at one moment are the segments that a snapshot would list then.
    pub segments: Vec<SegmentSpan>,
    /// The last moment. [`Moment::START`] if there is no history, and the only state is that at the dump.
    pub end: Moment,
    pub peaks: Peaks,
    /// The first moment at which each metric peaks.
    peak_moments: [Moment; Metric::ALL.len()],
    /// By metric.
    levels: [OnceLock<Vec<u64>>; Metric::ALL.len()],
    /// The number of each `oom` event.
    pub ooms: Vec<usize>,
    /// Older blocks, freed in the trace, that may be up to [`KEPT_REMAINDER`] larger than we take them to be.
    pub uncertain: Vec<u32>,
    /// Blocks that are larger than we take them to be if `max_split_size_mb` was set.
    maybe_unsplit: Vec<OpenBlock>,
    /// How many large blocks lie in no segment.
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
        let events = recording.events_of(device);
        if !is_history(recording, events) {
            return Self::at_dump(recording, device);
        }
        let history = Self::replay(recording, device, events, pairer);
        match history.skipped {
            Some(Skipped::Allocations | Skipped::Frees) => Self {
                skipped: history.skipped,
                ..Self::at_dump(recording, device)
            },
            Some(Skipped::Segments) | None => history,
        }
    }

    /// A history of one moment, for a trace that cannot be replayed.
    fn at_dump(recording: &Recording, device: &Device) -> Self {
        let events = recording.events_of(device);
        Self {
            ooms: having_action(Action::Oom, events, 0..events.len()),
            ..Self::replay(recording, device, events.take(0), Pairer::default())
        }
    }

    fn replay(recording: &Recording, device: &Device, events: Events, pairer: Pairer) -> Self {
        let mut history = Self {
            end: Moment(events.len() as u32),
            ..Self::default()
        };
        let pairing = lifetimes::pair(recording, device, events, pairer, &mut history);
        if recording.capabilities.has_running_totals {
            totals::reconcile(events, &device.totals, &mut history);
        } else {
            sizes::derive(recording, device, events, &pairing, &mut history);
            history.find_peaks(&pairing.completions);
        }
        let others = &pairing.other_events;
        if recording.capabilities.has_segments && !events.is_empty() {
            history.skipped = skipped::find(device, events, others, &history);
        }
        history.ooms = having_action(Action::Oom, events, others.iter().copied());
        let checksums = having_action(Action::Snapshot, events, others.iter().copied());
        history.mismatches.checksums += history.failed_checksums(events, &checksums);
        history.keep_to_what_is_known(recording);
        history
    }

    /// How many of the `snapshot` events with these numbers differ from the active bytes, which they hold.
    fn failed_checksums(&self, events: Events, numbers: &[usize]) -> usize {
        if numbers.is_empty() {
            return 0;
        }
        let doubt = self.uncertain.len() as u64 * KEPT_REMAINDER;
        let moments = numbers.iter().copied().map(Moment::after).collect();
        let levels = self.levels_at(Metric::Active, moments);
        let mut failed = 0;
        for (&number, active) in numbers.iter().zip(levels) {
            if !(active..=active + doubt).contains(&events.at(number).size) {
                failed += 1;
            }
        }
        failed
    }

    /// Drops the figures that rest on made-up or missing segments, and gives an excerpt the peaks of its whole run.
    fn keep_to_what_is_known(&mut self, recording: &Recording) {
        let capabilities = &recording.capabilities;
        self.has_segments = capabilities.has_segments;
        if let Some(excerpt) = &recording.excerpt {
            if let Some(held) = excerpt.devices.first() {
                self.peaks = held.peaks;
            }
        } else if !capabilities.has_segments && !capabilities.has_running_totals {
            self.peaks = Peaks {
                allocated: self.peaks.allocated,
                ..Peaks::default()
            };
            self.segments.clear();
        } else if self.skipped == Some(Skipped::Segments) {
            self.has_segments = false;
            self.peaks.reserved = None;
            self.segments.clear();
        }
    }

    /// The device's annotations, by start.
    pub fn annotations(&self, recording: &Recording, device: &Device) -> Vec<Annotation> {
        let events = recording.events_of(device).take(self.end.index());
        annotations::spans(&recording.annotations, &device.id, events)
    }

    pub fn has_history(&self) -> bool {
        self.end > Moment::START
    }

    /// The state after `event`; with no history, the state at the dump.
    pub fn moment_after(&self, event: usize) -> Moment {
        Moment::after(event).min(self.end)
    }

    /// The allocations that were born in the trace, in order of birth.
    pub fn traced(&self) -> &[Allocation] {
        &self.allocations[..self.traced]
    }

    /// The indices of the allocations that are born after `start`, and by `end`.
    pub fn born_between(&self, start: Moment, end: Moment) -> Range<usize> {
        self.born_by(start)..self.born_by(end)
    }

    /// How many allocations were born in the trace up to `moment`, which is also the index of the next one.
    pub fn born_by(&self, moment: Moment) -> usize {
        self.traced().partition_point(|block| block.born <= moment)
    }

    /// The allocations that no event made.
    pub fn untraced(&self) -> &[Allocation] {
        &self.allocations[self.traced..]
    }
}

/// Whether a device's `events` show how its state came about.
fn is_history(recording: &Recording, events: Events) -> bool {
    // A ring of one entry is what PyTorch keeps when only the state is recorded.
    if events.len() == 1 && !recording.capabilities.has_running_totals {
        return false;
    }
    events.iter().any(|event| event.action().changes_state())
}

/// Those of `numbers` whose event has this action.
fn having_action(
    action: Action,
    events: Events,
    numbers: impl Iterator<Item = usize>,
) -> Vec<usize> {
    numbers
        .filter(|&number| events.at(number).action() == action)
        .collect()
}

//! A recording to a history: when each block and segment lived, how large it really was, and the four counters.
//!
//! Lifetimes are the one source of truth. Every counter, tree and timeline is a sum over them, so they agree.

mod annotations;
mod layout;
mod lifetimes;
mod rounding;
mod segments;
mod sizes;
mod totals;

pub use annotations::{Annotation, merged};
pub use layout::Layout;
pub use segments::SegmentSpan;

use crate::model::{Action, ContextId, Device, Event, Metric, Moment, Origin, Peaks, Recording, StackId};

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
        if metric == Metric::Allocated { self.released } else { self.completed }
    }

    #[inline]
    pub fn bytes(&self, metric: Metric) -> u64 {
        if metric == Metric::Requested { self.requested } else { self.size }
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
    /// Allocated bytes at each moment.
    pub allocated: Vec<u64>,
    /// Reserved bytes at each moment, where a profiler trace gives them in place of segments.
    sampled_reserved: Vec<u64>,
    /// The number of each `oom` event.
    pub ooms: Vec<usize>,
    /// By start.
    pub annotations: Vec<Annotation>,
    /// Older blocks, freed in the trace, that may be up to 1 MiB larger than we take them to be.
    pub uncertain: Vec<u32>,
    pub mismatches: Mismatches,
    /// Frees carry the stack of their allocation (`context="alloc"`), not their own.
    pub frees_repeat_allocations: bool,
    pub time_runs_backwards: bool,
}

impl History {
    pub fn new(recording: &Recording, device: &Device) -> Self {
        let all_events = recording.events_of(device);
        let is_profile = matches!(recording.origin, Origin::Profiler);
        // A ring of one entry is what PyTorch keeps when only the state is recorded.
        let has_history = (is_profile || all_events.len() > 1) && all_events.iter().any(|e| e.action().changes_state());
        let events = if has_history { all_events } else { &[] };

        let mut history = Self { end: Moment(events.len() as u32), ..Self::default() };
        let pairing = lifetimes::pair(events, device, recording.frees_share_stacks, &mut history);
        if is_profile {
            totals::reconcile(events, &device.totals, &mut history);
        } else {
            sizes::derive(recording, device, events, &pairing, &mut history);
        }
        let is_oom = |&index: &usize| all_events[index].action() == Action::Oom;
        history.ooms = match has_history {
            true => pairing.other_events.iter().copied().filter(is_oom).collect(),
            false => (0..all_events.len()).filter(is_oom).collect(),
        };
        history.annotations = annotations::spans(&recording.annotations, &device.id, events);
        let checksums = pairing.other_events.iter().filter(|&&index| events[index].action() == Action::Snapshot);
        history.find_peaks(is_profile, checksums.map(|&index| (index, &events[index])).collect());
        if let Some(saved) = recording.saved() {
            history.peaks = saved.peaks;
        }
        history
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

    /// The counter's value at every moment.
    pub fn levels(&self, metric: Metric) -> std::borrow::Cow<'_, [u64]> {
        if metric == Metric::Allocated {
            return self.allocated[..].into();
        }
        let mut levels = Vec::new();
        self.fill_levels(metric, &mut levels);
        levels.into()
    }

    fn fill_levels(&self, metric: Metric, levels: &mut Vec<u64>) {
        match metric {
            Metric::Reserved if !self.sampled_reserved.is_empty() => levels.clone_from(&self.sampled_reserved),
            Metric::Reserved => self.sum_into(levels, self.segments.iter().map(|s| (s.born, s.freed, s.size))),
            _ => self.sum_into(levels, self.allocations.iter().map(|a| (a.born, a.end(metric), a.bytes(metric)))),
        }
    }

    /// Sets `levels` to the bytes live at every moment, given each part's first moment, end and size.
    pub fn sum_into(&self, levels: &mut Vec<u64>, parts: impl Iterator<Item = (Moment, Moment, u64)>) {
        let past_end = self.end.index() + 1;
        levels.clear();
        levels.resize(past_end + 1, 0);
        for (from, until, bytes) in parts {
            let until = until.index().min(past_end);
            levels[from.index()] = levels[from.index()].wrapping_add(bytes);
            levels[until] = levels[until].wrapping_sub(bytes);
        }
        levels.pop();
        let mut level = 0u64;
        for change in levels {
            level = level.wrapping_add(*change);
            *change = level;
        }
    }

    /// One buffer serves every counter in turn, and ends up holding allocated bytes.
    fn find_peaks(&mut self, is_profile: bool, checksums: Vec<(usize, &Event)>) {
        let mut levels = Vec::new();
        let mut peaks = [None; 4];
        for metric in [Metric::Reserved, Metric::Requested, Metric::Active, Metric::Allocated] {
            let is_sampled = metric == Metric::Reserved && !self.sampled_reserved.is_empty();
            if is_profile && metric != Metric::Allocated && !is_sampled {
                continue;
            }
            self.fill_levels(metric, &mut levels);
            let (moment, peak) = first_highest(&levels);
            (self.peak_moments[metric as usize], peaks[metric as usize]) = (Moment(moment as u32), Some(peak));
            if metric == Metric::Active {
                let doubt = self.uncertain.len() as u64 * MIB;
                let differs = |&&(index, event): &&(usize, &Event)| {
                    !(levels[index]..=levels[index] + doubt).contains(&event.size)
                };
                self.mismatches.checksums += checksums.iter().filter(differs).count();
            }
        }
        let [allocated, active, requested, reserved] = peaks;
        self.peaks = Peaks { allocated: allocated.unwrap_or(0), active, requested, reserved };
        self.allocated = levels;
    }
}

/// Index and value of the maximum; the first one wins a tie.
pub fn first_highest(levels: &[u64]) -> (usize, u64) {
    let mut best = (0, 0);
    for (index, &level) in levels.iter().enumerate() {
        if level > best.1 {
            best = (index, level);
        }
    }
    best
}

//! The peak of each counter, found without its level at every moment. Of equal peaks, the first counts.
//!
//! A counter rises only at a birth. So it is enough to go through the births in order, and before each to take away
//! whatever has ended by then.

use super::{Allocation, History};
use crate::model::{Metric, Moment};

impl History {
    /// The first moment at which `metric` peaks.
    pub fn peak_moment(&self, metric: Metric) -> Moment {
        self.peak_moments[metric as usize]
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
            let highest = Peak::of_levels(&larger.sum(metric)).bytes;
            highest.saturating_sub(self.peaks.get(metric).unwrap_or(0))
        };
        excess(Metric::Allocated).max(excess(Metric::Active))
    }

    /// Sets all four peaks. `completions` lists allocations in the order in which their frees completed.
    pub(super) fn find_peaks(&mut self, completions: &[u32]) {
        // These two count the same blocks, whose ends are in order already.
        let mut active = Counter::default();
        let mut requested = Counter::default();
        let mut ends = completions
            .iter()
            .map(|&index| &self.allocations[index as usize])
            .peekable();
        for block in self.by_birth() {
            while let Some(gone) = ends.next_if(|gone| gone.completed <= block.born) {
                active.take(gone.size);
                requested.take(gone.requested);
            }
            active.add(block.size, block.born);
            requested.add(block.requested, block.born);
        }
        self.set_peak(Metric::Active, active.peak);
        self.set_peak(Metric::Requested, requested.peak);

        if self.allocations.iter().any(stays_pending) {
            self.set_peak(Metric::Allocated, self.allocated_peak());
        } else {
            self.set_peak(Metric::Allocated, active.peak);
        }
        self.set_peak(Metric::Reserved, self.reserved_peak());
    }

    fn by_birth(&self) -> impl Iterator<Item = &Allocation> + Clone {
        self.untraced().iter().chain(self.traced())
    }

    fn allocated_peak(&self) -> Peak {
        Peak::of_lives(self.by_birth().map(|block| Life {
            born: block.born,
            end: block.released,
            bytes: block.size,
        }))
    }

    fn reserved_peak(&self) -> Peak {
        Peak::of_lives(self.segments.iter().map(|span| Life {
            born: span.born,
            end: span.freed,
            bytes: span.size,
        }))
    }

    pub(super) fn set_peak(&mut self, metric: Metric, peak: Peak) {
        self.peak_moments[metric as usize] = peak.moment;
        match metric {
            Metric::Allocated => self.peaks.allocated = peak.bytes,
            Metric::Active => self.peaks.active = Some(peak.bytes),
            Metric::Requested => self.peaks.requested = Some(peak.bytes),
            Metric::Reserved => self.peaks.reserved = Some(peak.bytes),
        }
    }
}

/// Whether some birth may find the block active but not allocated. None does if the free completes in the next event.
fn stays_pending(block: &Allocation) -> bool {
    block.completed.0 - block.released.0 > 1 || block.released == Moment::START
}

/// The maximum and where it first occurs.
pub fn first_highest(levels: &[u64]) -> (Moment, u64) {
    let peak = Peak::of_levels(levels);
    (peak.moment, peak.bytes)
}

#[derive(Clone, Copy, Default)]
pub struct Peak {
    moment: Moment,
    bytes: u64,
}

/// Bytes that a counter holds for a while.
struct Life {
    born: Moment,
    end: Moment,
    bytes: u64,
}

impl Peak {
    /// `levels` has a value for every moment.
    pub fn of_levels(levels: &[u64]) -> Self {
        let bytes = levels.iter().copied().max().unwrap_or(0);
        let first = levels.iter().position(|&level| level == bytes);
        Self {
            moment: Moment(first.unwrap_or(0) as u32),
            bytes,
        }
    }

    /// `lives` are in order of birth.
    fn of_lives(lives: impl Iterator<Item = Life> + Clone) -> Self {
        let ending = lives.clone().filter(|life| life.end != Moment::NEVER);
        let mut ends: Vec<Life> = ending.collect();
        ends.sort_unstable_by_key(|life| life.end);
        let mut ends = ends.into_iter().peekable();

        let mut counter = Counter::default();
        for life in lives {
            while let Some(gone) = ends.next_if(|gone| gone.end <= life.born) {
                counter.take(gone.bytes);
            }
            counter.add(life.bytes, life.born);
        }
        counter.peak
    }
}

#[derive(Default)]
struct Counter {
    /// Signed, since a block that is gone at the start is taken away before it is added.
    level: i64,
    peak: Peak,
}

impl Counter {
    #[inline]
    fn add(&mut self, bytes: u64, moment: Moment) {
        self.level += bytes as i64;
        if self.level > self.peak.bytes as i64 {
            self.peak = Peak {
                moment,
                bytes: self.level as u64,
            };
        }
    }

    #[inline]
    fn take(&mut self, bytes: u64) {
        self.level -= bytes as i64;
    }
}

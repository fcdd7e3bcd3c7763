//! The counters: their value at every moment, and their peaks.

use super::History;
use crate::model::{Metric, Moment, Peaks};

impl History {
    /// The counter's value at every moment. Worked out on first use, since a plain report needs only the peaks.
    pub fn levels(&self, metric: Metric) -> &[u64] {
        self.levels[metric as usize].get_or_init(|| self.sum(metric))
    }

    /// The counter's value at each of `moments`, which must not fall. Cheaper than [`Self::levels`] for a few.
    pub fn levels_at(&self, metric: Metric, moments: Vec<Moment>) -> Vec<u64> {
        match self.levels[metric as usize].get() {
            Some(levels) => moments
                .iter()
                .map(|moment| levels[moment.index()])
                .collect(),
            None => self.sum_over(metric, moments.len(), |moment| {
                moments.partition_point(|&other| other < moment)
            }),
        }
    }

    pub(super) fn sum(&self, metric: Metric) -> Vec<u64> {
        self.sum_over(metric, self.end.index() + 1, Moment::index)
    }

    /// The counter at `count` moments, where `first_from` gives the first of them that is not before a moment.
    fn sum_over(
        &self,
        metric: Metric,
        count: usize,
        first_from: impl Fn(Moment) -> usize,
    ) -> Vec<u64> {
        let mut levels = vec![0u64; count + 1];
        let mut add = |from: Moment, until: Moment, bytes: u64| {
            let (from, until) = (first_from(from), first_from(until).min(count));
            if from != until {
                levels[from] = levels[from].wrapping_add(bytes);
                levels[until] = levels[until].wrapping_sub(bytes);
            }
        };
        match metric {
            Metric::Reserved => self
                .segments
                .iter()
                .for_each(|span| add(span.born, span.freed, span.size)),
            _ => self
                .allocations
                .iter()
                .for_each(|a| add(a.born, a.end(metric), a.bytes(metric))),
        }
        levels.pop();
        for index in 1..count {
            levels[index] = levels[index].wrapping_add(levels[index - 1]);
        }
        levels
    }

    /// For a snapshot. `completions` lists allocations in the order in which their frees completed.
    pub(super) fn find_peaks(&mut self, completions: &[u32]) {
        let births = || self.allocations[self.traced..].iter().chain(self.traced());
        let ends = completions
            .iter()
            .map(|&index| &self.allocations[index as usize]);
        let both = |a: &super::Allocation| [a.size, a.requested];
        let [active, requested] = peaks(
            births().map(|a| (a.born, both(a))),
            ends.map(|a| (a.completed, both(a))),
        );

        // A free that completes in the next event makes no difference at any allocation.
        let waits =
            |a: &super::Allocation| a.completed.0 - a.released.0 > 1 || a.released == Moment::START;
        let [allocated] = match self.allocations.iter().any(waits) {
            true => peaks(
                births().map(|a| (a.born, [a.size])),
                sorted(births().map(|a| (a.released, [a.size]))),
            ),
            false => [active],
        };
        let spans = || self.segments.iter();
        let [reserved] = peaks(
            spans().map(|s| (s.born, [s.size])),
            sorted(spans().map(|s| (s.freed, [s.size]))),
        );
        self.set_peaks([
            Some(allocated),
            Some(active),
            Some(requested),
            Some(reserved),
        ]);
    }

    /// In the order of [`Metric`].
    pub(super) fn set_peaks(&mut self, peaks: [Option<(Moment, u64)>; 4]) {
        self.peak_moments = peaks.map(|peak| peak.unwrap_or_default().0);
        let [allocated, active, requested, reserved] =
            peaks.map(|peak| peak.map(|(_, bytes)| bytes));
        self.peaks = Peaks {
            allocated: allocated.unwrap_or(0),
            active,
            requested,
            reserved,
        };
    }
}

type Change<const N: usize> = (Moment, [u64; N]);

fn sorted<const N: usize>(
    ends: impl Iterator<Item = Change<N>>,
) -> impl Iterator<Item = Change<N>> {
    let mut ends: Vec<_> = ends
        .filter(|&(moment, _)| moment != Moment::NEVER)
        .collect();
    ends.sort_unstable_by_key(|&(moment, _)| moment);
    ends.into_iter()
}

/// The first peak of each of `N` counters, given what adds to them and what takes from them, each in order.
fn peaks<const N: usize>(
    births: impl Iterator<Item = Change<N>>,
    ends: impl Iterator<Item = Change<N>>,
) -> [(Moment, u64); N] {
    let mut ends = ends.peekable();
    // Signed, since a block that is gone at the start is taken away before it is added.
    let (mut levels, mut peaks) = ([0i64; N], [(Moment::START, 0); N]);
    births.for_each(|(born, added)| {
        while let Some((_, taken)) = ends.next_if(|&(end, _)| end <= born) {
            (0..N).for_each(|counter| levels[counter] -= taken[counter] as i64);
        }
        for counter in 0..N {
            levels[counter] += added[counter] as i64;
            if levels[counter] > peaks[counter].1 as i64 {
                peaks[counter] = (born, levels[counter] as u64);
            }
        }
    });
    peaks
}

/// The maximum and where it first occurs.
pub fn first_highest(levels: &[u64]) -> (Moment, u64) {
    let highest = levels.iter().copied().max().unwrap_or(0);
    (
        Moment(
            levels
                .iter()
                .position(|&level| level == highest)
                .unwrap_or(0) as u32,
        ),
        highest,
    )
}

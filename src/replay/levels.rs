//! The value of each counter at each moment.

use super::History;
use crate::model::{Metric, Moment};

impl History {
    /// The counter's value at every moment. Worked out on first use, since a plain report needs only the peaks.
    pub fn levels(&self, metric: Metric) -> &[u64] {
        self.levels[metric as usize].get_or_init(|| self.sum(metric))
    }

    /// The counter's value at each of `moments`, which must not fall. Cheaper than [`Self::levels`] for a few.
    pub fn levels_at(&self, metric: Metric, moments: Vec<Moment>) -> Vec<u64> {
        if let Some(levels) = self.levels[metric as usize].get() {
            return moments.iter().map(|at| levels[at.index()]).collect();
        }
        let first_from = |moment| moments.partition_point(|&other| other < moment);
        self.sum_over(metric, moments.len(), first_from)
    }

    /// Like [`Self::levels`], but nothing is kept, so the lifetimes may still change.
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
        let mut changes = Changes::new(count);
        if metric == Metric::Reserved {
            for span in &self.segments {
                changes.add(first_from(span.born), first_from(span.freed), span.size);
            }
        } else {
            for block in &self.allocations {
                let until = first_from(block.end(metric));
                changes.add(first_from(block.born), until, block.bytes(metric));
            }
        }
        changes.into_levels()
    }
}

/// By how much each level differs from the one before it. A fall wraps, and the sum wraps back.
///
/// Holding 5 bytes over the levels `1..3` of four gives the changes `0, +5, 0, -5` and the levels `0, 5, 5, 0`.
struct Changes(Vec<u64>);

impl Changes {
    fn new(count: usize) -> Self {
        // The spare entry takes the ends of whatever outlives the last level.
        Self(vec![0; count + 1])
    }

    /// Holds `bytes` over the levels `from..until`.
    #[inline]
    fn add(&mut self, from: usize, until: usize, bytes: u64) {
        let until = until.min(self.0.len() - 1);
        if from != until {
            self.0[from] = self.0[from].wrapping_add(bytes);
            self.0[until] = self.0[until].wrapping_sub(bytes);
        }
    }

    fn into_levels(self) -> Vec<u64> {
        let mut levels = self.0;
        levels.pop();
        let mut level = 0u64;
        for entry in &mut levels {
            level = level.wrapping_add(*entry);
            *entry = level;
        }
        levels
    }
}

//! A device's memory over its whole trace, at the resolution of a picture.

use super::Report;
use crate::model::{Metric, Moment};

pub struct Timeline {
    /// How many moments the samples cover: one more than there are events.
    pub moments: usize,
    /// What blocks held: the report's own counter, or allocated bytes if that is reserved memory.
    pub held_metric: Metric,
    /// Each sample is the highest level of its stretch, so the peak survives.
    pub held: Vec<u64>,
    pub reserved: Option<Vec<u64>>,
    /// Of the report's own counter.
    pub peak: u64,
    pub peak_moment: Moment,
    /// The moment after each out-of-memory, in order.
    pub ooms: Vec<Moment>,
}

impl Report {
    /// `None` if there is no trace.
    pub(crate) fn timeline(&self, samples: usize) -> Option<Timeline> {
        let breakdown = self.breakdown.as_ref()?;
        let history = &self.analysis.histories[breakdown.device_index];
        if !history.has_history() {
            return None;
        }
        let held_metric = if breakdown.metric == Metric::Reserved {
            Metric::Allocated
        } else {
            breakdown.metric
        };
        Some(Timeline {
            moments: history.end.index() + 1,
            held_metric,
            held: sample(history.levels(held_metric), samples),
            reserved: history
                .peaks
                .reserved
                .map(|_| sample(history.levels(Metric::Reserved), samples)),
            peak: history.peaks.get(breakdown.metric).unwrap_or(0),
            peak_moment: history.peak_moment(breakdown.metric),
            ooms: history
                .ooms
                .iter()
                .map(|&event| Moment::after(event))
                .collect(),
        })
    }
}

fn sample(levels: &[u64], samples: usize) -> Vec<u64> {
    let highest_of = |sample: usize| {
        let first = sample * levels.len() / samples;
        let end = ((sample + 1) * levels.len() / samples).max(first + 1);
        levels[first..end].iter().copied().max().unwrap_or(0)
    };
    (0..samples).map(highest_of).collect()
}

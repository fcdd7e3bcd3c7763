//! Finds the steps of an evaluation that sets the peak of a training run. Training's own marks do not see into it.
//!
//! ```text
//! passes   f b o   f b o   f f f f f f b o      forward, backward and optimizer
//!                          ^ ^ ^ ^ ^            far longer than a usual forward pass, and it repeats itself
//! ```

use std::ops::RangeInclusive;

use super::{MIN_STEPS, StepSource, Steps, repetition};
use crate::attribute::{Clues, Stage};
use crate::model::{Metric, Moment};

/// An evaluation has at least this many times the events of a usual forward pass. It runs the model three times or
/// more, though without a loss.
const LONGER: usize = 2;

pub struct Evaluation {
    pub steps: Steps,
    /// The backward pass that follows it, if one does.
    backward: Option<RangeInclusive<Moment>>,
}

pub fn at_peak(clues: &Clues) -> Option<Evaluation> {
    let (history, passes) = (&clues.history, &clues.stages().passes);
    let peak = history.peak_moment(Metric::Allocated);
    let (begun, later) = passes.split_at(passes.partition_point(|pass| pass.first <= peak));
    let current = begun.last().filter(|pass| pass.stage == Stage::Forward)?;

    let mut lengths: Vec<usize> = passes
        .iter()
        .filter(|pass| pass.stage == Stage::Forward && pass.first != current.first)
        .map(|pass| pass.last.index() - pass.first.index())
        .collect();
    lengths.sort_unstable();
    let usual = *lengths.get(lengths.len().saturating_sub(1) / 2)?;
    if current.last.index() - current.first.index() <= LONGER * usual {
        return None;
    }
    let places = history.born_between(current.first.previous(), current.last);
    let marks = repetition::marks_among(clues, places);
    if marks.len() < MIN_STEPS {
        return None;
    }
    let backward = later.first().filter(|pass| pass.stage == Stage::Backward);
    Some(Evaluation {
        steps: Steps {
            marks,
            source: StepSource::Evaluation,
        },
        backward: backward.map(|pass| pass.first..=pass.last),
    })
}

impl Evaluation {
    /// Whether the backward pass that follows frees one of `blocks`. Then they are activations, and the steps were the
    /// layers of a second model, or those of a recurrent one.
    pub fn feeds_backward(&self, clues: &Clues, blocks: &[usize]) -> bool {
        let Some(backward) = &self.backward else {
            return false;
        };
        let mut frees = blocks.iter().map(|&index| clues.allocation(index).released);
        frees.any(|moment| backward.contains(&moment))
    }
}

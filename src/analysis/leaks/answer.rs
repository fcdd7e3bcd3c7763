//! What the search for leaks finds, as plain data.

use super::{MIN_STEPS, StepSource, Steps};
use crate::analysis::Tree;
use crate::model::{DeviceId, Text};

/// One site that keeps growing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Leak {
    /// The innermost frame of the user's code, and not of an installed package if there is a choice.
    pub site: Text,
    /// Its mean growth, leaving out the first step in which it grew.
    pub bytes_per_step: u64,
    /// Its fastest-growing call path, outermost first.
    pub stack: Vec<Text>,
}

/// Memory that grows from step to step, and is not known to leak. `Display` gives the sentence that reports show.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Growth {
    /// Why it grows.
    pub reason: Reason,
    /// The line that makes most of it.
    pub site: Text,
    /// Its mean growth.
    pub bytes_per_step: u64,
}

/// Why memory grows, other than by a leak.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reason {
    /// It waits for Python's cycle collector.
    Cycle {
        /// The most steps' worth that one collection frees.
        steps_at_once: usize,
    },
    /// A model generates, and keeps the keys and values of each token.
    KeyValueCache,
    /// The program keeps the tokens that each call of `generate` returns.
    GeneratedTokens,
    /// Each step's tensors replace those of the step before, and the batches get longer.
    LongerBatches,
    /// Older blocks are freed about as fast, as when weights are converted.
    Replacement {
        /// The bytes of older blocks that a step frees.
        freed_per_step: u64,
    },
    /// The steps are the turns of a loop that does little but allocate. Only its author knows if that is meant.
    Filling,
}

impl Reason {
    /// As the JSON spells it.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Cycle { .. } => "cycle",
            Self::KeyValueCache => "key_value_cache",
            Self::GeneratedTokens => "generated_tokens",
            Self::LongerBatches => "longer_batches",
            Self::Replacement { .. } => "replacement",
            Self::Filling => "filling",
        }
    }
}

/// How leaked memory is kept, which decides the cure.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Keeper {
    /// Each step adds blocks, as `keep.append(loss)` does.
    Reference,
    /// Each step makes one tensor anew and larger, as `seen = torch.cat([seen, row])` does.
    GrowingTensor,
    /// The same, where the Trainer of transformers gathers the outputs of an evaluation.
    Trainer,
}

/// What the leaks of a device have in common.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Culprit {
    /// The user's line through which most of the leaked bytes were made.
    pub site: Text,
    /// That of the fastest leak.
    pub keeper: Keeper,
}

/// The result of looking for leaks on one device.
#[derive(Clone)]
#[non_exhaustive]
pub struct Leaks {
    /// The input's name.
    pub path: Text,
    /// `None` if the file has no device.
    pub device: Option<DeviceId>,
    /// The GPU that the stand-in played, if the figures are predictions.
    pub predicted_for: Option<Text>,
    /// How many steps were found.
    pub steps: usize,
    /// What the steps were found from, if there are any.
    pub steps_from: Option<StepSource>,
    /// Fastest first.
    pub leaks: Vec<Leak>,
    /// `None` if nothing leaks.
    pub culprit: Option<Culprit>,
    /// What else grows, fastest first. No two have the same kind of reason.
    pub other_growth: Vec<Growth>,
    /// Growth per step of the leaks, by call path.
    pub tree: Tree,
    /// How many files were looked at, of which this is the worst.
    pub(crate) files: usize,
    pub(in crate::analysis) evidence: Evidence,
}

/// What the findings need in order to replay a cure. Blocks are named by their index in the history.
#[derive(Clone, Default)]
pub struct Evidence {
    /// `None` if they are too few.
    pub steps: Option<Steps>,
    /// The leaked blocks that pile up.
    pub kept: Vec<usize>,
    /// The leaked blocks that each replace a smaller one.
    pub remade: Vec<usize>,
    /// The blocks that wait for the cycle collector.
    pub waiting: Vec<usize>,
}

impl Leaks {
    pub(crate) const MIN_STEPS: usize = MIN_STEPS;

    /// Whether the trace has enough steps to tell a leak from warm-up, and they are real steps.
    pub fn can_tell(&self) -> bool {
        self.steps >= MIN_STEPS && self.growth_by(Reason::Filling).is_none()
    }

    /// Whether the leaks are worth a headline in a report on a device with this `peak`. Where only repetition marks
    /// steps, as in inference, a slow one is mostly results that the loop collects on purpose.
    pub(crate) fn is_serious(&self, peak: u64) -> bool {
        /// This much a step is a gibibyte in a thousand steps, which is a short run.
        const SERIOUS_RATE: u64 = 1 << 20;
        /// So is doubling the peak in as many.
        const STEPS: u64 = 1000;
        /// A slower leak counts once it has grown to one part in this of the peak.
        const GROWN_SHARE: u64 = 20;
        let per_step = self.tree.total().bytes;
        self.steps_from != Some(StepSource::Repetition)
            || per_step >= SERIOUS_RATE.min(peak / STEPS)
            || per_step.saturating_mul(self.steps as u64) >= peak / GROWN_SHARE
    }

    pub(super) fn count(&mut self, steps: &Steps) {
        self.steps = steps.marks.len();
        self.steps_from = Some(steps.source.clone());
    }

    pub(crate) fn growth_by(&self, reason: Reason) -> Option<&Growth> {
        self.other_growth
            .iter()
            .find(|growth| growth.reason == reason)
    }
}

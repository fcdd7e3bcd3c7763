//! Call paths whose live bytes keep growing from step to step. Surviving is not leaking: what is made once,
//! or stops growing, is not reported. Nor is all growth a leak.
//!
//! `steps` finds one mark per step. `survivors` lists the blocks that are live at a mark, by call path. `growth` judges
//! whether a path keeps growing, `collector` whether it only waits for Python's cycle collector, and `explanations`
//! whether it has another reason. What is left leaks, and `sites` finds the lines to name.

mod collector;
mod explanations;
mod growth;
mod repetition;
pub(super) mod sites;
mod steps;
mod survivors;

pub use steps::{StepSource, Steps};

use std::cmp::Reverse;

use super::{Amount, Analysis, Query, QueryError, Tree};
use crate::attribute::{Attribution, PathId};
use crate::model::{DeviceId, Text};
use survivors::Survivors;

/// Two intervals between steps are the least that can show something growing and going on growing.
const MIN_STEPS: usize = 3;
const ROOT: &str = "per step";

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
    pub(super) evidence: Evidence,
}

/// What the findings need in order to replay a cure. Blocks are named by their index in the history.
#[derive(Clone, Default)]
pub(super) struct Evidence {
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

    pub(crate) fn growth_by(&self, reason: Reason) -> Option<&Growth> {
        self.other_growth
            .iter()
            .find(|growth| growth.reason == reason)
    }
}

/// A call path that keeps growing.
#[derive(Clone, Copy)]
struct Growing {
    path: PathId,
    per_step: Amount,
    /// Each of its blocks lasts for one step only.
    is_remade: bool,
}

impl Analysis {
    /// Looks for leaks on the device that `query` chooses.
    pub fn leaks(&self, query: &Query) -> Result<Leaks, QueryError> {
        Ok(match self.choose_device(query)? {
            Some(device) => self.leaks_of(device, query),
            None => self.no_leaks(),
        })
    }

    fn no_leaks(&self) -> Leaks {
        Leaks {
            path: self.name.clone(),
            device: None,
            predicted_for: self.predicted_for(),
            steps: 0,
            steps_from: None,
            leaks: Vec::new(),
            culprit: None,
            other_growth: Vec::new(),
            tree: Tree::empty(ROOT),
            files: 1,
            evidence: Evidence::default(),
        }
    }

    pub(super) fn leaks_of(&self, device: usize, query: &Query) -> Leaks {
        self.with_attribution(device, &query.naming, |attribution| {
            let mut leaks = self.no_leaks();
            leaks.device = Some(attribution.clues.device().id.clone());
            let found = steps::find(&attribution.clues);
            if let Some(steps) = &found.enough {
                examine(attribution, steps, &mut leaks);
            }
            // Finding nothing between micro-batches says nothing of what each optimizer step leaves behind. So
            // without a leak, the answer is that the longer steps are too few.
            let counted = match &found.too_few {
                Some(too_few) if leaks.leaks.is_empty() => Some(too_few),
                _ => found.enough.as_ref(),
            };
            if let Some(steps) = counted {
                leaks.steps = steps.marks.len();
                leaks.steps_from = Some(steps.source.clone());
            }
            leaks.evidence.steps = found.enough;
            leaks
        })
    }
}

/// Enters in `leaks` whatever grows over `steps`.
fn examine(attribution: &mut Attribution, steps: &Steps, leaks: &mut Leaks) {
    let survivors = Survivors::new(attribution, &steps.marks);
    let mut growing = survivors.growing(&attribution.clues.history);

    if let Some(cycle) = collector::find(attribution, &survivors) {
        growing.retain(|growing| !cycle.paths.contains(&growing.path));
        leaks.other_growth.push(cycle.growth);
        leaks.evidence.waiting = cycle.blocks;
    }
    let explained = explanations::take_explained(attribution, steps, &survivors, &mut growing);
    leaks.other_growth.extend(explained);
    leaks
        .other_growth
        .sort_by_key(|growth| Reverse(growth.bytes_per_step));

    leaks.culprit = sites::culprit(attribution, &steps.marks, &growing);
    for leak in &growing {
        let blocks = survivors.blocks_of(leak.path);
        if leak.is_remade {
            leaks.evidence.remade.extend(blocks);
        } else {
            leaks.evidence.kept.extend(blocks);
        }
    }
    let labels = attribution.labels();
    leaks.leaks = sites::by_site(&growing, labels);
    let amounts = growing
        .iter()
        .map(|leak| (labels.path(leak.path), leak.per_step));
    leaks.tree = Tree::fold(ROOT, labels, amounts);
}

//! Call paths whose live bytes keep growing from step to step. Surviving is not leaking: what is made once,
//! or stops growing, is not reported. Nor is all growth a leak.
//!
//! `steps` finds one mark per step, or else `evaluation` does.
//! `survivors` lists the blocks that are live at a mark, by call path. `growth` judges whether a path keeps growing,
//! `collector` whether it only waits for Python's cycle collector, and `explanations` whether it has another reason.
//! What is left leaks, and `sites` finds the lines to name.

mod answer;
mod collector;
mod evaluation;
mod explanations;
mod growth;
mod repetition;
pub(super) mod sites;
mod steps;
mod survivors;

pub use answer::{Culprit, Growth, Keeper, Leak, Leaks, Reason};
pub use steps::{StepSource, Steps};

use std::cmp::Reverse;

use super::{Amount, Analysis, Query, QueryError, Tree};
use crate::attribute::{Attribution, Clues, PathId};
use answer::Evidence;
use survivors::Survivors;

/// Two intervals between steps are the least that can show something growing and going on growing.
const MIN_STEPS: usize = 3;
const ROOT: &str = "per step";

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
            None => self.no_leaks(None),
        })
    }

    fn no_leaks(&self, clues: Option<&Clues>) -> Leaks {
        Leaks {
            path: self.name.clone(),
            device: clues.map(|clues| clues.device().id.clone()),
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
            let mut leaks = self.no_leaks(Some(&attribution.clues));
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
                leaks.count(steps);
            }
            leaks.evidence.steps = found.enough;
            if leaks.leaks.is_empty() && leaks.evidence.waiting.is_empty() {
                return self.leaks_of_evaluation(attribution).unwrap_or(leaks);
            }
            leaks
        })
    }

    /// `None` unless an evaluation sets the peak, and leaks.
    fn leaks_of_evaluation(&self, attribution: &mut Attribution) -> Option<Leaks> {
        let evaluation = evaluation::at_peak(&attribution.clues)?;
        let mut leaks = self.no_leaks(Some(&attribution.clues));
        examine(attribution, &evaluation.steps, &mut leaks);
        if leaks.leaks.is_empty()
            || evaluation.feeds_backward(&attribution.clues, &leaks.evidence.kept)
        {
            return None;
        }
        leaks.count(&evaluation.steps);
        leaks.evidence.steps = Some(evaluation.steps);
        Some(leaks)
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

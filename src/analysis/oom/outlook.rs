//! What the rest of a trace adds to the verdict on the failure that ended it.
//!
//! A verdict is about one request. Advice that would only get that request served is not enough if the job then needs
//! far more, or if it keeps growing.

use super::findings::{Advice, Proviso, Verdict};
use super::{Oom, fatal_event, first_step};
use crate::analysis::{Analysis, Leaks, Query, Reason};
use crate::attribute::Naming;
use crate::model::Cause;

/// Growth is what filled the device if it holds this part of the tensors' bytes.
const GROWN_ONE_IN: u64 = 4;
/// A job that fails in the middle of a step seldom gets to its end with less than this part of the device to spare.
const THIN_MARGIN_ONE_IN: u64 = 20;
/// Next to no GPU that runs PyTorch has less, after its context.
const SMALLEST_GPU: u64 = 3 << 30;

impl Analysis {
    /// `oom` is the device's last.
    pub(in crate::analysis) fn add_outlook(&self, device: usize, naming: &Naming, oom: &mut Oom) {
        if oom.is_of_first_run {
            self.advise_on_overflow(device, naming, oom);
            return;
        }
        if !matches!(oom.cause, Cause::Capacity | Cause::Fragmentation) {
            return;
        }
        if let Some(reach) = oom.shortage.reach()
            && reach < SMALLEST_GPU
            && self.predicted_for().is_none()
        {
            oom.provisos.push(Proviso::SmallReach(reach));
        }
        let is_one_tensor = matches!(oom.advice, Advice::ShrinkRequest | Advice::CheckShape);
        if is_one_tensor
            || fatal_event(&self.histories[device]) != Some(oom.event)
            || self.blame_growth(device, naming, oom)
        {
            return;
        }
        self.look_to_first_step(device, naming, oom);
    }

    /// The run without the limit shows all that the job needs, so its advice outranks that on the first failure.
    fn advise_on_overflow(&self, device: usize, naming: &Naming, oom: &mut Oom) {
        let Some(capacity) = self.exceeded_capacity() else {
            return;
        };
        if oom.shortage.size > capacity || self.blame_growth(device, naming, oom) {
            return;
        }
        match self.fits_with_expandable_segments(device) {
            Some(true) if !self.recording.settings.expandable_segments => {
                oom.advice = Advice::for_plain_segments(&self.recording);
            }
            Some(false) => oom.advice = Advice::Shrink,
            _ => {}
        }
    }

    /// Returns whether growth from step to step is what filled the device.
    fn blame_growth(&self, device: usize, naming: &Naming, oom: &mut Oom) -> bool {
        let query = Query {
            naming: naming.clone(),
            ..Query::default()
        };
        let leaks = self.leaks_of(device, &query);
        let Some((per_step, advice)) = fastest_growth(&leaks) else {
            return false;
        };
        if per_step.saturating_mul(leaks.steps as u64) < oom.shortage.allocated / GROWN_ONE_IN {
            return false;
        }
        oom.cause = Cause::Capacity;
        oom.verdict = Verdict::Growth { per_step };
        oom.advice = advice;
        true
    }

    fn look_to_first_step(&self, device: usize, naming: &Naming, oom: &mut Oom) {
        let to_come = self.with_attribution(device, naming, |attribution| {
            first_step::still_to_come(attribution, oom)
        });
        let certain = to_come.filter(|to_come| to_come.surely_trains);
        if let Some(reach) = oom.shortage.reach() {
            let shortage = &oom.shortage;
            let spare = reach.saturating_sub(shortage.allocated.saturating_add(shortage.size));
            // Gradients take the place of activations, but the state is there when the next step gets this far.
            let is_too_little = certain.is_some_and(|to_come| to_come.optimizer_state > spare);
            if oom.cause == Cause::Fragmentation {
                if is_too_little || spare < reach / THIN_MARGIN_ONE_IN {
                    oom.provisos.push(Proviso::LittleToSpare(spare));
                }
                if is_too_little {
                    oom.advice = Advice::Shrink;
                }
            }
            if certain.is_some_and(|to_come| to_come.model_state() > reach) {
                oom.advice = Advice::ShrinkModelState;
            }
        }
        oom.provisos.extend(to_come.map(Proviso::StillToCome));
    }
}

/// Its bytes per step, and how to stop it. Longer batches, conversions and loops that fill a list may be about to end, so they do not count.
fn fastest_growth(leaks: &Leaks) -> Option<(u64, Advice)> {
    let mut candidates = Vec::new();
    if let Some(culprit) = &leaks.culprit {
        let advice = Advice::StopLeak {
            site: culprit.site.clone(),
            keeper: culprit.keeper,
        };
        candidates.push((leaks.tree.total().bytes, advice));
    }
    for growth in &leaks.other_growth {
        let advice = match growth.reason {
            Reason::Cycle { .. } => Advice::BreakCycle(growth.site.clone()),
            Reason::KeyValueCache => Advice::ShrinkKeyValueCache,
            Reason::GeneratedTokens
            | Reason::LongerBatches
            | Reason::Replacement { .. }
            | Reason::Filling => continue,
        };
        candidates.push((growth.bytes_per_step, advice));
    }
    candidates.into_iter().max_by_key(|&(per_step, _)| per_step)
}

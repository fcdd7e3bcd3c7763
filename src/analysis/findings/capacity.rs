//! Whether a job that is predicted not to fit its GPU would after a change.
//!
//! Tensors that fit are not enough, since the allocator loses memory between them. So the model serves them.

use super::change::Effect;
use super::workload::{Outcome, Workload};
use crate::allocator::Ties;
use crate::analysis::Analysis;
use crate::model::{Moment, Settings};

/// `None` if that cannot be told, and for a job that fits or that ran on a real GPU. It is also `None` for a trace
/// that an out-of-memory cut short, since what the rest of the job needs is not known.
pub fn fits(analysis: &Analysis, device: usize, effect: &Effect, peak_after: u64) -> Option<bool> {
    if peak_after > analysis.exceeded_capacity()? {
        return Some(false);
    }
    is_served(analysis, device, effect, &analysis.recording.settings)
}

/// The same for the job as it is, with other `settings` of the allocator.
pub fn fits_under(analysis: &Analysis, device: usize, settings: &Settings) -> Option<bool> {
    if analysis.histories[device].peaks.allocated > analysis.exceeded_capacity()? {
        return Some(false);
    }
    is_served(analysis, device, &Effect::default(), settings)
}

fn is_served(
    analysis: &Analysis,
    device: usize,
    effect: &Effect,
    settings: &Settings,
) -> Option<bool> {
    let capacity = analysis.exceeded_capacity()?;
    let history = &analysis.histories[device];
    if !analysis.can_model(device) || is_another_over(analysis, device, capacity) {
        return None;
    }
    let whole_trace = Moment::START..Moment::NEVER;
    let workload = Workload::new(analysis, device, effect.blocks(history), whole_trace);
    // The file does not say which PyTorch made it, so the answer must hold for all.
    match Ties::ALL.map(|ties| workload.serve(settings, ties, capacity)) {
        [Outcome::Served(_), Outcome::Served(_)] => Some(true),
        [Outcome::OutOfMemory, Outcome::OutOfMemory] => Some(false),
        _ => None,
    }
}

/// A change is replayed on one device only.
fn is_another_over(analysis: &Analysis, device: usize, capacity: u64) -> bool {
    let mut histories = analysis.histories.iter().enumerate();
    histories.any(|(other, history)| other != device && history.peaks.reserved > Some(capacity))
}

impl Analysis {
    /// Whether a job that is predicted not to fit would with expandable segments.
    pub(in crate::analysis) fn fits_with_expandable_segments(&self, device: usize) -> Option<bool> {
        let settings = Settings {
            expandable_segments: true,
            ..self.recording.settings.clone()
        };
        fits_under(self, device, &settings)
    }
}

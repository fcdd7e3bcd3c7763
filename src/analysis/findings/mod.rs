//! The changes that would lower a device's peak, each with what it saves.
//!
//! Each file here knows one kind of waste. It finds the blocks, and proposes what the cure would do to them. The trace
//! is then replayed with that [`Change`], and a proposal that saves too little is dropped.

mod attention;
mod autocast;
mod capacity;
mod change;
mod checkpointing;
mod cured_peak;
mod cycles;
mod devices;
mod finding;
mod graphless;
mod growth;
mod lead_in;
mod logits;
mod no_grad;
mod old_gradients;
mod old_outputs;
mod optimizer;
mod outlier;
mod passing;
mod proposal;
mod repeated;
mod scene;
mod settings;
mod workload;

pub use change::Holding;
pub use finding::{AttentionCode, Finding, Gain, ModelLibrary, Waste};

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Analysis, DeviceSummary, Leaks, Query, threads};
use crate::attribute::Attribution;
use crate::model::Metric;
use change::{Change, Effect};
use cured_peak::CuredPeaks;
use proposal::{Cost, Proposal};
use scene::Scene;

/// What would help on one device. It is of the whole trace, whichever moment a report shows.
#[derive(Default)]
pub struct Findings {
    /// Largest first, and then those without a figure.
    pub each: Vec<Finding>,
    /// Of all changes to tensors at once, if that is worth more than the best of them alone.
    pub together: Option<Gain>,
}

impl Analysis {
    /// `summary` is the device's.
    pub(super) fn findings_of(
        &self,
        device: usize,
        summary: &DeviceSummary,
        query: &Query,
        leaks: &Leaks,
    ) -> Findings {
        let history = &self.histories[device];
        if !history.has_history() {
            return Findings::default();
        }
        let search = || {
            self.with_attribution(device, &query.naming, |attribution| {
                propose(attribution, leaks)
            })
        };
        // These need no names, so they can be worked out meanwhile.
        let from_sizes = || {
            let mut setting = None;
            if settings::may_help(history, summary) {
                setting = settings::find(self, device);
            }
            let peaks = CuredPeaks::new(history, lead_in::end(history, leaks));
            (setting, peaks)
        };
        let (proposals, (setting, peaks)) = threads::both(history.end.index(), search, from_sizes);

        let mut findings = Findings::default();
        for proposal in proposals {
            findings
                .each
                .extend(self.if_worthwhile(device, proposal, &peaks));
        }
        findings.together = self.together(device, &findings.each, &peaks);
        findings.each.extend(setting);
        findings.each.extend(devices::uneven(self, device));
        findings
            .each
            .sort_by_key(|finding| Reverse(finding.gain.map(|gain| gain.saves)));
        findings
    }

    fn if_worthwhile(
        &self,
        device: usize,
        proposal: Proposal,
        peaks: &CuredPeaks,
    ) -> Option<Finding> {
        let effect = proposal.change.finish();
        let (peak, peak_after) = (self.histories[device].peaks.allocated, peaks.after(&effect));
        if peak.saturating_sub(peak_after) < proposal.cost.least_saving(peak) {
            return None;
        }
        Some(Finding {
            waste: proposal.waste,
            metric: Metric::Allocated,
            site: proposal.site,
            gain: Some(self.gain(device, &effect, peak_after, proposal.is_exact)),
            effect: Some(Arc::new(effect)),
        })
    }

    fn gain(&self, device: usize, effect: &Effect, peak_after: u64, is_exact: bool) -> Gain {
        Gain {
            saves: self.histories[device].peaks.allocated - peak_after,
            peak_after,
            is_exact,
            fits: capacity::fits(self, device, effect, peak_after),
        }
    }

    /// Each of `alone` has an effect and a gain.
    fn together(&self, device: usize, alone: &[Finding], peaks: &CuredPeaks) -> Option<Gain> {
        if alone.len() < 2 {
            return None;
        }
        let mut all = Change::default();
        for effect in alone.iter().filter_map(|finding| finding.effect.as_ref()) {
            all.join(effect);
        }
        let all = all.finish();
        let peak_after = peaks.after(&all);
        let gains = || alone.iter().filter_map(|finding| finding.gain);
        let best = gains().map(|gain| gain.peak_after).min()?;
        let least_saving = Cost::OneLine.least_saving(self.histories[device].peaks.allocated);
        if best.saturating_sub(peak_after) < least_saving {
            return None;
        }
        let is_exact = gains().all(|gain| gain.is_exact);
        Some(self.gain(device, &all, peak_after, is_exact))
    }
}

fn propose(attribution: &mut Attribution, leaks: &Leaks) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    proposals.extend(growth::leak(attribution, leaks));
    proposals.extend(cycles::waiting(attribution, leaks));
    proposals.extend(outlier::step(attribution, leaks));

    let scene = &Scene::new(attribution);
    let unused_graph = no_grad::propose(scene);
    proposals.extend(old_outputs::propose(scene, unused_graph.is_some()));
    proposals.extend(unused_graph);
    proposals.extend(old_gradients::propose(scene));
    proposals.extend(autocast::propose(scene));
    proposals.extend(optimizer::temporaries(scene));
    proposals.extend(optimizer::state(scene));
    proposals.extend(attention::propose(scene));
    proposals.extend(logits::propose(scene));
    proposals.extend(checkpointing::propose(scene));
    proposals
}

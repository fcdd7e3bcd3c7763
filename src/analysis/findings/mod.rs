//! The changes that would lower a device's peak, each with what it saves.
//!
//! Each file here knows one kind of waste. It finds the blocks, and proposes what the cure would do to them. The trace
//! is then replayed with that [`Change`], and a proposal that saves too little is dropped.

mod attention;
mod autocast;
mod capacity;
mod change;
mod checkpointing;
mod cycles;
mod devices;
mod finding;
mod graphless;
mod growth;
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

use super::{Analysis, Leaks, Query};
use crate::attribute::Attribution;
use change::Change;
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
    pub(super) fn findings_of(&self, device: usize, query: &Query, leaks: &Leaks) -> Findings {
        let history = &self.histories[device];
        let mut findings = Findings::default();
        if !history.has_history() {
            return findings;
        }
        let proposals = self.with_attribution(device, &query.naming, |attribution| {
            propose(attribution, leaks)
        });
        for proposal in proposals {
            let peak = history.peaks.allocated;
            let peak_after = proposal.change.peak(history);
            if peak.saturating_sub(peak_after) >= proposal.cost.least_saving(peak) {
                let gain = self.gain(device, &proposal.change, peak_after, proposal.is_exact);
                findings.each.push(proposal.into_finding(gain));
            }
        }
        findings.together = self.together(device, &findings.each);
        findings
            .each
            .extend(settings::find(self, device, &query.naming));
        findings.each.extend(devices::uneven(self, device));
        findings
            .each
            .sort_by_key(|finding| Reverse(finding.gain.map(|gain| gain.saves)));
        findings
    }

    fn gain(&self, device: usize, change: &Change, peak_after: u64, is_exact: bool) -> Gain {
        Gain {
            saves: self.histories[device].peaks.allocated - peak_after,
            peak_after,
            is_exact,
            fits: capacity::fits(self, device, change),
        }
    }

    /// Each of `alone` has a change and a gain.
    fn together(&self, device: usize, alone: &[Finding]) -> Option<Gain> {
        if alone.len() < 2 {
            return None;
        }
        let history = &self.histories[device];
        let mut all = Change::default();
        for change in alone.iter().filter_map(|finding| finding.change.as_ref()) {
            all.join(change);
        }
        let peak_after = all.peak(history);
        let gains = || alone.iter().filter_map(|finding| finding.gain);
        let best = gains().map(|gain| gain.peak_after).min()?;
        if best.saturating_sub(peak_after) < Cost::OneLine.least_saving(history.peaks.allocated) {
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

//! The changes that would lower a device's peak, each with what it saves.
//!
//! Each file here knows one kind of waste. It finds the blocks, and proposes what the cure would do to them. The trace
//! is then replayed with that [`Change`](change::Change), and a proposal that saves too little is dropped.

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

pub use finding::{AttentionCode, Finding, Gain, Waste};

use std::cmp::Reverse;

use super::{Analysis, Leaks, Query};
use crate::attribute::Attribution;
use proposal::Proposal;
use scene::Scene;

impl Analysis {
    /// Largest first, and then those without a figure. They are of the whole trace, whichever moment a report shows.
    pub(super) fn findings_of(&self, device: usize, query: &Query, leaks: &Leaks) -> Vec<Finding> {
        let history = &self.histories[device];
        if !history.has_history() {
            return Vec::new();
        }
        let proposals = self.with_attribution(device, &query.naming, |attribution| {
            propose(attribution, leaks)
        });
        let mut findings = Vec::new();
        for proposal in &proposals {
            let Some(mut finding) = proposal.replay(history) else {
                continue;
            };
            if let Some(gain) = &mut finding.gain {
                gain.fits = capacity::fits(self, device, &proposal.change);
            }
            findings.push(finding);
        }
        findings.extend(settings::find(self, device, &query.naming));
        findings.extend(devices::uneven(self, device));
        findings.sort_by_key(|finding| Reverse(finding.gain.map(|gain| gain.saves)));
        findings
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

//! Tensors that wait for the cycle collector, cured by breaking the cycle.

use super::finding::Waste;
use super::growth::until_replaced;
use super::proposal::{Cost, Proposal};
use crate::analysis::{Leaks, Reason};
use crate::attribute::Attribution;

pub fn waiting(attribution: &mut Attribution, leaks: &Leaks) -> Option<Proposal> {
    let marks = &leaks.evidence.steps.as_ref()?.marks;
    for growth in &leaks.other_growth {
        if let Reason::Cycle { steps_at_once } = growth.reason {
            return Some(Proposal {
                waste: Waste::Cycle {
                    bytes_per_step: growth.bytes_per_step,
                    steps_at_once,
                },
                site: Some(growth.site.clone()),
                change: until_replaced(attribution, marks, &leaks.evidence.waiting),
                is_exact: false,
                cost: Cost::OneLine,
            });
        }
    }
    None
}

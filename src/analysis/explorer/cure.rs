//! What each finding's cure would do to the allocated bytes, for the timeline to draw.

use crate::analysis::{Finding, Holding};
use crate::replay::History;

/// Both lists are by start, and name each block by its position in order of birth.
#[derive(Default)]
pub struct Cure {
    pub freed: Vec<Holding>,
    pub added: Vec<Holding>,
}

impl Cure {
    /// `order` has the history's blocks in order of birth.
    pub fn of_each(findings: &[Finding], history: &History, order: &[u32]) -> Vec<Self> {
        let mut positions = vec![0; order.len()];
        for (position, &index) in order.iter().enumerate() {
            positions[index as usize] = position;
        }
        let of_one = |finding: &Finding| match &finding.effect {
            Some(effect) => {
                let mut freed = Vec::new();
                effect.each_freed(history, |holding| freed.push(holding));
                Self {
                    freed: renumbered_by_start(freed.into_iter(), &positions),
                    added: renumbered_by_start(effect.added(history), &positions),
                }
            }
            None => Self::default(),
        };
        findings.iter().map(of_one).collect()
    }
}

fn renumbered_by_start(
    holdings: impl Iterator<Item = Holding>,
    positions: &[usize],
) -> Vec<Holding> {
    let renumber = |holding: Holding| Holding {
        block: positions[holding.block],
        ..holding
    };
    let mut list: Vec<Holding> = holdings.map(renumber).collect();
    list.sort_by_key(|holding| holding.from);
    list
}

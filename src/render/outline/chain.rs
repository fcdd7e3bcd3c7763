//! How far one row runs: from a node down through its heaviest children, for as long as little branches off.
//!
//! ```text
//! main 1000
//!   step 998            `log` is negligible, so the row is `main › step`, with 998
//!     forward 600       `loss` is not, so it ends here
//!     loss 398
//!   log 2
//! ```

use crate::analysis::{NodeId, Tree};
use crate::model::Role;

/// However small a branch is beside the whole tree, a row's figure stays within one part in this of its first node's.
/// Beyond five percent, the loss would show in the figure's first two digits.
const MAY_LOSE_SHARE: u64 = 20;

pub struct Chain {
    /// Outermost first; never empty.
    pub nodes: Vec<NodeId>,
    /// How many branches it ran past. A node's own memory counts as one.
    pub passed: usize,
    first_passed: Option<Branch>,
}

#[derive(Clone, Copy)]
struct Branch {
    /// How many of the chain's nodes lead to it.
    after: usize,
    /// `None` for the own memory of the last of those.
    child: Option<NodeId>,
}

impl Chain {
    pub fn root() -> Self {
        Self {
            nodes: vec![Tree::root()],
            passed: 0,
            first_passed: None,
        }
    }

    /// It may run past branches that together weigh `negligible` at most.
    pub fn starting_at(tree: &Tree, first: NodeId, negligible: u64) -> Self {
        let start = tree.node(first).total;
        let mut chain = Self {
            nodes: vec![first],
            passed: 0,
            first_passed: None,
        };
        while let Some(next) = tree
            .children(chain.last())
            .max_by_key(|&child| tree.node(child).total.weight)
        {
            let last = tree.node(chain.last());
            let next_total = tree.node(next).total;
            if next_total != last.total {
                // A group's figure is a finding in itself, and a diff's unchanged bytes must stay under their row.
                let is_in_diff = start.before > 0;
                let must_be_exact = negligible == 0 || last.label.role == Role::Group || is_in_diff;
                let lost = start.weight - next_total.weight;
                if must_be_exact || lost > negligible.min(start.weight / MAY_LOSE_SHARE) {
                    break;
                }
            }
            let other_children = tree.children(chain.last()).len() - 1;
            chain.passed += other_children + usize::from(!last.own.is_nothing());
            if chain.passed > 0 && chain.first_passed.is_none() {
                chain.first_passed = Some(Branch {
                    after: chain.nodes.len(),
                    child: tree.children(chain.last()).find(|&child| child != next),
                });
            }
            chain.nodes.push(next);
        }
        chain
    }

    /// The nodes from its first one down into the first branch that it ran past.
    pub fn to_first_passed(&self, tree: &Tree) -> Option<Vec<NodeId>> {
        let branch = self.first_passed?;
        let mut nodes = self.nodes[..branch.after].to_vec();
        if let Some(child) = branch.child {
            nodes.extend(Self::starting_at(tree, child, 0).nodes);
        }
        Some(nodes)
    }

    pub fn last(&self) -> NodeId {
        self.nodes[self.nodes.len() - 1]
    }
}

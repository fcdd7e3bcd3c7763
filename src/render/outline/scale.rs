//! Where memory from before the recording, or out of focus, dwarfs the rest, the rest is magnified when rows are chosen.
//! A server that holds 180 GiB and records 600 MiB would otherwise show those in one row.

use crate::analysis::{NOT_IN_FOCUS, NodeId, Tree};
use crate::attribute::BEFORE_RECORDING;
use crate::model::Role;

/// Older memory dwarfs the rest if that is at most one part in this of the whole.
pub const DWARFED_SHARE: u64 = 10;
/// Less than one part in this of the whole is not opened in full, since no change to it would matter.
const MAX_MAGNIFICATION: u64 = 1000;

pub struct Scale {
    /// How many times larger the memory that was recorded counts than it is.
    pub recorded: u64,
}

impl Scale {
    pub const EVEN: Self = Self { recorded: 1 };

    pub fn of(tree: &Tree) -> Self {
        // It is a row at the top, or one below each category.
        let top = || tree.children(Tree::root());
        let older: u64 = top()
            .chain(top().flat_map(|id| tree.children(id)))
            .filter(|&id| is_background(tree, id))
            .map(|id| tree.node(id).total.weight)
            .sum();
        let whole = tree.total().weight;
        let times = whole / whole.saturating_sub(older).max(1);
        if times < DWARFED_SHARE {
            return Self::EVEN;
        }
        Self {
            recorded: times.min(MAX_MAGNIFICATION),
        }
    }
}

pub fn is_background(tree: &Tree, id: NodeId) -> bool {
    let label = &tree.node(id).label;
    label.role == Role::Group && [BEFORE_RECORDING, NOT_IN_FOCUS].contains(&label.name.as_str())
}

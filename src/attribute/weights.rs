//! Finds the parameters that an optimizer makes anew with `p.data = p.data - update`, by following each from the
//! constructor that made it.

use super::clues::Clues;
use super::stages::Stage;
use crate::model::Set;
use crate::replay::Allocation;

/// An assignment frees the old tensor at most this many allocations after making the new one: the few
/// temporaries of one line lie between.
const REPLACED_WITHIN: usize = 4;

impl Clues {
    /// Whether anything made in setup or before the trace has this size.
    pub(super) fn fits_a_parameter(&self, allocation: &Allocation) -> bool {
        let sizes = self.weights.early_sizes.get_or_init(|| {
            let early = self
                .made_in_setup()
                .map(|index| self.allocation(index))
                .chain(self.older());
            early.map(|early| early.requested).collect()
        });
        sizes.contains(&allocation.requested)
    }

    /// Whether the allocation is in a line of blocks by which an optimizer replaces a parameter.
    pub(super) fn is_replaced_weight(&self, index: usize) -> bool {
        let lineage = self.weights.lineage.get_or_init(|| {
            let mut lineage = Set::default();
            for first in self.made_in_setup() {
                let mut holder = Some(first);
                while let Some(index) = holder
                    && lineage.insert(index)
                {
                    holder = self.replacement(index);
                }
            }
            lineage
        });
        lineage.contains(&index)
    }

    /// The optimizer's allocation that takes over as this one is freed.
    fn replacement(&self, index: usize) -> Option<usize> {
        let (old, traced) = (self.allocation(index), self.history.traced());
        if self.free_facts(old)?.stage != Stage::Optimizer {
            return None;
        }
        let made_before_free = traced.partition_point(|new| new.born < old.released);
        (0..made_before_free)
            .rev()
            .take(REPLACED_WITHIN)
            .find(|&new| {
                self.stages().of_traced[new] == Stage::Optimizer
                    && traced[new].requested == old.requested
                    && traced[new].released > old.released
            })
    }

    fn made_in_setup(&self) -> impl Iterator<Item = usize> {
        let stages = &self.stages().of_traced;
        (0..stages.len()).filter(|&index| stages[index] == Stage::Setup)
    }

    /// The allocations that no event made.
    fn older(&self) -> &[Allocation] {
        &self.history.allocations[self.history.traced..]
    }
}

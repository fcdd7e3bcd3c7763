//! Finds parameters that no constructor's stack points to: those older than the trace, and those that an
//! optimizer makes anew with `p.data = p.data - update`.

use super::category::Category;
use super::clues::{Clues, OlderCopies};
use super::marks::Marks;
use super::stages::{Pass, Stage};
use crate::model::{Map, Moment, Set, StackId};
use crate::replay::Allocation;

/// An assignment frees the old tensor at most this many allocations after making the new one: the few
/// temporaries of one line lie between.
const REPLACED_WITHIN: usize = 4;
/// The weights, a master copy and two moments.
const MAX_COPIES: usize = 4;
/// One part in this of the gradients' bytes may fit no pattern, since buffers and caches share some of their sizes.
const STRAY_SHARE: u64 = 5;

/// The blocks of one size.
#[derive(Default)]
struct Counts {
    gradients: usize,
    older: usize,
}

impl Clues {
    /// How many blocks of each gradient's size outlast the trace: 3 suggests weights and two Adam moments.
    pub fn older_copies_per_gradient(&self) -> Option<usize> {
        self.older_copies().map(|copies| copies.per_gradient)
    }

    /// With exactly one such block per gradient, they can only be the weights.
    pub(super) fn is_older_weight(&self, allocation: &Allocation) -> bool {
        self.older_copies().is_some_and(|copies| {
            copies.per_gradient == 1 && copies.sizes.contains(&allocation.requested)
        })
    }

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

    /// No block that could be a weight outlasts the trace, and the optimizer frees older ones. The weights are
    /// then among the blocks that it replaces, and nothing tells them from its state.
    pub(super) fn weights_mix_with_state(&self) -> bool {
        let is_replaced = |old: &Allocation| {
            self.free_facts(old).is_some_and(|free| {
                free.stage == Stage::Optimizer && !free.marks.has(Marks::ZERO_GRAD)
            })
        };
        *self.weights.mix_with_state.get_or_init(|| {
            self.older().iter().any(is_replaced)
                && self.made_in_setup().next().is_none()
                && self
                    .older()
                    .iter()
                    .all(|old| self.stack_facts(old.stack).stage != Stage::Setup)
                && self.older_copies_per_gradient() == Some(0)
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

    fn older_copies(&self) -> Option<&OlderCopies> {
        let copies = self.weights.older_copies.get_or_init(|| {
            // A pass that opens the trace may have lost its start, so a later one is better.
            let passes = &self.stages().passes;
            let backward = passes
                .iter()
                .skip(1)
                .chain(passes.first())
                .find(|pass| pass.stage == Stage::Backward)?;
            common_ratio(&self.count_by_size(backward))
        });
        copies.as_ref()
    }

    fn count_by_size(&self, backward: &Pass) -> Map<u64, Counts> {
        let mut counts: Map<u64, Counts> = Map::default();
        let traced = self.history.traced();
        let first = traced.partition_point(|allocation| allocation.born < backward.first);
        let end = traced.partition_point(|allocation| allocation.born <= backward.last);
        for index in (first..end).filter(|&index| self.infer_category(index) == Category::GRADIENT)
        {
            counts.entry(traced[index].requested).or_default().gradients += 1;
        }
        for older in self.older() {
            if older.released == Moment::NEVER
                && older.stack == StackId::EMPTY
                && let Some(counts) = counts.get_mut(&older.requested)
            {
                counts.older += 1;
            }
        }
        counts
    }
}

/// The number of older blocks per gradient that holds for nearly all the gradients' bytes, if there is one.
fn common_ratio(by_size: &Map<u64, Counts>) -> Option<OlderCopies> {
    let gradient_bytes = |size: &u64| size * by_size[size].gradients as u64;
    let total: u64 = by_size.keys().map(gradient_bytes).sum();
    for per_gradient in 0..=MAX_COPIES {
        let fitting = by_size
            .iter()
            .filter(|(_, counts)| counts.gradients * per_gradient == counts.older);
        let sizes: Set<u64> = fitting.map(|(&size, _)| size).collect();
        if total > 0 && sizes.iter().map(gradient_bytes).sum::<u64>() >= total - total / STRAY_SHARE
        {
            return Some(OlderCopies {
                per_gradient,
                sizes,
            });
        }
    }
    None
}

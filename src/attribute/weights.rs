//! Finds parameters that no constructor's stack points to: those older than the trace, and those that an
//! optimizer makes anew with `p.data = p.data - update`.

use std::cell::OnceCell;

use super::frames::Marks;
use super::stages::{Pass, Stage};
use super::{Attribution, Category};
use crate::model::{Map, Moment, Set, StackId};
use crate::replay::Allocation;

/// An assignment frees the old tensor at most this many allocations after making the new one.
const REPLACED_WITHIN: usize = 4;

/// Each is worked out on first use.
#[derive(Default)]
pub struct Weights {
    sizes: OnceCell<Set<u64>>,
    older: OnceCell<OlderMatch>,
    replaced: OnceCell<Set<usize>>,
    mixed: OnceCell<bool>,
}

/// How the stackless blocks that outlast the whole trace compare with one backward pass's gradients.
#[derive(Default)]
struct OlderMatch {
    /// Such blocks per gradient, if that is one number for nearly all gradient bytes.
    copies: Option<usize>,
    /// The sizes for which it holds.
    sizes: Set<u64>,
}

impl Attribution<'_> {
    /// How many blocks of each gradient's size outlast the trace: 3 suggests weights and two Adam moments.
    pub fn older_copies(&self) -> usize {
        self.older_match().copies.unwrap_or(0)
    }

    /// With exactly one such block per gradient, they can only be the weights.
    pub(super) fn is_older_weight(&self, allocation: &Allocation) -> bool {
        self.older_copies() == 1 && self.older_match().sizes.contains(&allocation.requested)
    }

    /// Whether anything made in setup or before the trace has this size.
    pub(super) fn fits_a_parameter(&self, allocation: &Allocation) -> bool {
        let sizes = self.weights.sizes.get_or_init(|| {
            let stages = self
                .stages
                .of_traced
                .iter()
                .chain(std::iter::repeat(&Stage::Setup));
            let early = self
                .history
                .allocations
                .iter()
                .zip(stages)
                .filter(|(_, stage)| **stage == Stage::Setup);
            early.map(|(allocation, _)| allocation.requested).collect()
        });
        sizes.contains(&allocation.requested)
    }

    /// Whether the allocation is in a line of blocks by which an optimizer replaces a parameter.
    pub(super) fn is_replaced_weight(&self, index: usize) -> bool {
        let line = || {
            let stages = self.stages.of_traced.iter().enumerate();
            let mut unvisited: Vec<usize> = stages
                .filter(|(_, stage)| **stage == Stage::Setup)
                .map(|(index, _)| index)
                .collect();
            let mut line = Set::default();
            while let Some(index) = unvisited.pop() {
                unvisited.extend(
                    line.insert(index)
                        .then(|| self.replacement(index))
                        .flatten(),
                );
            }
            line
        };
        self.weights.replaced.get_or_init(line).contains(&index)
    }

    /// The optimizer's allocation that takes over as this one is freed.
    fn replacement(&self, index: usize) -> Option<usize> {
        let (old, traced) = (&self.history.allocations[index], self.history.traced());
        (self.free_facts(old)?.stage == Stage::Optimizer).then_some(())?;
        let before_free = traced.partition_point(|new| new.born < old.released);
        (0..before_free).rev().take(REPLACED_WITHIN).find(|&new| {
            self.stages.of_traced[new] == Stage::Optimizer
                && traced[new].requested == old.requested
                && traced[new].released > old.released
        })
    }

    /// No block that could be a weight outlasts the trace, and the optimizer frees older ones. The weights are
    /// then among the blocks that it replaces, and nothing tells them from its state.
    pub(super) fn weights_mix_with_state(&self) -> bool {
        *self.weights.mixed.get_or_init(|| {
            let older = || self.history.allocations[self.history.traced..].iter();
            older().any(|old| {
                self.free_facts(old).is_some_and(|free| {
                    free.stage == Stage::Optimizer && !free.marks.has(Marks::ZERO_GRAD)
                })
            }) && !self.stages.of_traced.contains(&Stage::Setup)
                && older()
                    .all(|old| self.stages.facts(&self.labeller, old.stack).stage != Stage::Setup)
                && self.older_match().copies == Some(0)
        })
    }

    fn older_match(&self) -> &OlderMatch {
        self.weights.older.get_or_init(|| {
            // A pass that opens the trace may have lost its start, so a later one is better.
            let passes = self
                .stages
                .passes
                .iter()
                .skip(1)
                .chain(self.stages.passes.first());
            passes
                .filter(|pass| pass.stage == Stage::Backward)
                .map(|pass| self.match_older(pass))
                .next()
                .unwrap_or_default()
        })
    }

    fn match_older(&self, pass: &Pass) -> OlderMatch {
        // Per size: gradients, and stackless blocks that outlast the trace.
        let mut counts: Map<u64, (usize, usize)> = Map::default();
        let traced = self.history.traced();
        let from = traced.partition_point(|allocation| allocation.born < pass.first);
        for index in (from..traced.len()).take_while(|&index| traced[index].born <= pass.last) {
            if self.inferred(index) == Category::GRADIENT {
                counts.entry(traced[index].requested).or_default().0 += 1;
            }
        }
        for older in &self.history.allocations[traced.len()..] {
            let outlasts = older.released == Moment::NEVER && older.stack == StackId::EMPTY;
            counts
                .entry(older.requested)
                .and_modify(|(_, count)| *count += usize::from(outlasts));
        }
        let with = |copies: usize| {
            counts
                .iter()
                .filter(move |(_, (gradients, older))| gradients * copies == *older)
        };
        let bytes = |(size, (gradients, _)): (&u64, &(usize, usize))| size * *gradients as u64;
        let total: u64 = counts.iter().map(bytes).sum();
        let copies = (0..=4)
            .find(|&copies| total > 0 && with(copies).map(bytes).sum::<u64>() >= total - total / 5);
        OlderMatch {
            copies,
            sizes: copies
                .into_iter()
                .flat_map(with)
                .map(|(&size, _)| size)
                .collect(),
        }
    }
}

//! Infers the categories of blocks that are older than the trace and have no stack, from their sizes and numbers.
//!
//! [`gradients`] finds the sizes of the trained weights, [`copies`] shares out the blocks of those sizes among
//! weights, gradients and optimizer state, and [`layers`] looks for more weights among the rest.
//!
//! Blocks of one size cannot be told apart, so it is their number in each category that is inferred. Which of them
//! gets which label goes by address.

mod copies;
mod gradients;
mod layers;
mod pool;
mod replaced;

use std::ops::Range;

use super::category::Category;
use super::clues::Clues;
use super::inference::Lifespan;
use super::marks::Marks;
use super::stages::{Pass, Stage};
use super::workspaces::HOPPER_WORKSPACE;
use crate::model::{Evidence, Map, Moment, StackId};
use gradients::Gradients;
use pool::{Counts, Pool};

/// Forward and backward each run on a thread, which has a workspace of its own.
const THREADS: u64 = 2;

/// A category that follows from sizes and numbers.
#[derive(Clone, Copy)]
pub struct Guess {
    pub category: Category,
    pub evidence: Evidence,
}

/// All that is inferred of one device.
#[derive(Default)]
pub struct Guesses {
    /// By index in the history.
    of_older: Map<usize, Guess>,
    /// The indices of the older blocks that are left over, and have the size and number of cuBLAS's workspaces.
    workspaces: Vec<usize>,
    /// Set if the optimizer makes anew the weights that are older than the trace.
    replacing: Option<replaced::Replacing>,
}

impl Guesses {
    fn add(&mut self, blocks: Vec<usize>, category: Category, evidence: Evidence) {
        for index in blocks {
            self.of_older.insert(index, Guess { category, evidence });
        }
    }
}

impl Clues {
    /// What `category` was inferred from, if it was inferred for this allocation from sizes and numbers.
    #[inline]
    pub(super) fn evidence(&self, index: usize, category: Category) -> Option<Evidence> {
        let can_be_guessed = [Category::PARAMETER, Category::GRADIENT, Category::OPTIMIZER];
        if !can_be_guessed.contains(&category) || self.tensors.id_of(index).is_some() {
            return None;
        }
        let guess = self.guess(index)?;
        (guess.category == category).then_some(guess.evidence)
    }

    pub(super) fn guess(&self, index: usize) -> Option<Guess> {
        if self.history.traced == self.history.allocations.len() {
            return None;
        }
        let guesses = self.guesses();
        if let Some(&guess) = guesses.of_older.get(&index) {
            return Some(guess);
        }
        guesses.replacing.as_ref()?.guess(self, index)
    }

    pub(super) fn is_older_workspace(&self, index: usize) -> bool {
        self.guesses().workspaces.contains(&index)
    }

    /// The weights are among the blocks that the optimizer replaces, and nothing tells them from its state.
    pub(super) fn weights_mix_with_state(&self) -> bool {
        matches!(self.guesses().replacing, Some(replaced::Replacing::Mixed))
    }

    fn guesses(&self) -> &Guesses {
        self.weights.guesses.get_or_init(|| self.make_guesses())
    }

    fn make_guesses(&self) -> Guesses {
        let mut guesses = Guesses::default();
        // Where the recorder has named the weights, what it has not named is something else.
        let is_named_weight = |index| {
            let held = self.tensors.of(index);
            held.is_some_and(|held| held.category == Some(Category::PARAMETER))
        };
        if self.older_indices().is_empty()
            || self.older_indices().any(is_named_weight)
            || self.stages().passes.is_empty()
        {
            return guesses;
        }
        let mut kept = self.pool(|index| self.allocation(index).released == Moment::NEVER);
        let mut has_weights = self.has_weights_with_stacks();
        let gradients = Gradients::find(self, &kept.counts());
        has_weights |= copies::share_out(self, &gradients, &mut kept, &mut guesses);
        if !has_weights {
            guesses.replacing =
                replaced::find(self, &gradients.sizes, &kept.counts(), &mut guesses);
            has_weights = guesses.replacing.is_some();
        }
        self.guess_old_gradients(&gradients.sizes, &mut guesses);
        let workspaces = kept
            .counts()
            .only(|size, count| size == HOPPER_WORKSPACE && count <= THREADS);
        if workspaces.distinct() > 0 && self.has_older_hopper_workspaces() {
            guesses.workspaces = kept.take(&workspaces);
        }
        let weights = layers::weights(self, &kept.counts(), has_weights);
        guesses.add(
            kept.take(&weights),
            Category::PARAMETER,
            Evidence::RepeatedLayers,
        );
        guesses
    }

    /// Gradients from before the trace may go without a call of `zero_grad`: backward replaces them, or the program
    /// sets each to `None`. They show as one block for each new gradient, all freed in backward or all at once.
    fn guess_old_gradients(&self, gradients: &Counts, guesses: &mut Guesses) {
        let freed_in = |index, wanted: Option<Stage>| {
            let allocation = self.allocation(index);
            match self.free_facts(allocation) {
                Some(free) => Some(free.stage) == wanted && !free.marks.has(Marks::ZERO_GRAD),
                None => wanted.is_none() && allocation.released != Moment::NEVER,
            }
        };
        let in_backward = self.pool(|index| freed_in(index, Some(Stage::Backward)));
        let elsewhere =
            self.pool(|index| freed_in(index, Some(Stage::Other)) || freed_in(index, None));
        for (mut freed, must_go_at_once) in [(in_backward, false), (elsewhere, true)] {
            let counts = freed.counts();
            if !gradients.mostly(|size, count| counts.of(size) == count) {
                continue;
            }
            let blocks = freed.take(gradients);
            if !must_go_at_once || self.are_freed_at_once(&blocks) {
                guesses.add(blocks, Category::GRADIENT, Evidence::GradientSizes);
            }
        }
    }

    /// Whether most of them are freed with no allocation in between.
    fn are_freed_at_once(&self, blocks: &[usize]) -> bool {
        let traced = self.history.traced();
        let mut gaps: Vec<usize> = Vec::with_capacity(blocks.len());
        for &index in blocks {
            let released = self.allocation(index).released;
            gaps.push(traced.partition_point(|made| made.born < released));
        }
        gaps.sort_unstable();
        gaps.chunk_by(|one, other| one == other)
            .any(|together| together.len() > blocks.len() / 2)
    }

    fn has_weights_with_stacks(&self) -> bool {
        let is_from_setup =
            |index| self.stack_facts(self.allocation(index).stack).stage == Stage::Setup;
        self.stages().of_traced.contains(&Stage::Setup) || self.older_indices().any(is_from_setup)
    }

    /// Those of the allocations that no event made.
    fn older_indices(&self) -> Range<usize> {
        self.history.traced..self.history.allocations.len()
    }

    /// Whether `zero_grad` frees anything that `pass` made.
    fn is_cleared(&self, pass: &Pass) -> bool {
        pass.blocks(&self.history)
            .any(|index| self.is_freed_by_zero_grad(index))
    }

    fn is_freed_by_zero_grad(&self, index: usize) -> bool {
        let free = self.free_facts(self.allocation(index));
        free.is_some_and(|free| free.marks.has(Marks::ZERO_GRAD))
    }

    /// The allocations of the optimizer's `step` that outlive it.
    fn left_by_optimizer(&self, step: &Pass) -> impl Iterator<Item = usize> {
        step.blocks(&self.history).filter(|&index| {
            self.stages().of_traced[index] == Stage::Optimizer
                && self.lifespan(self.allocation(index), Stage::Optimizer) == Lifespan::BeyondPass
        })
    }

    /// The older blocks of which nothing else is known, and that are `wanted`.
    fn pool(&self, wanted: impl Fn(usize) -> bool) -> Pool {
        let is_unexplained = |&index: &usize| {
            let allocation = self.allocation(index);
            allocation.stack == StackId::EMPTY
                && allocation.known_address().is_some()
                && !self.is_workspace_by_size(index)
        };
        let indices = self.older_indices().filter(is_unexplained);
        Pool::new(self, indices.filter(|&index| wanted(index)))
    }
}

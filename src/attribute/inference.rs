//! Infers what kind of memory an allocation is. `docs/categories.md` gives these rules in order, and where they fail.

use super::category::Category;
use super::clues::Clues;
use super::marks::Marks;
use super::signs::Signs;
use super::stages::{PassesAround, StackFacts, Stage};
use super::tensors::Held;
use crate::model::{Moment, StackId};
use crate::replay::Allocation;

/// How many allocations before a backward pass stand for the graph that it ran on. That is a few layers,
/// and keeps the work per pass constant.
const GRAPH_SAMPLE: usize = 64;
/// Up to this many of them may outlast an ordinary pass: the loss, the outputs and some metrics.
const ORDINARY_SURVIVORS: usize = 8;
/// The few statements of one round of a loop make no more allocations than this.
const NEARBY_ALLOCATIONS: usize = 32;

/// How long an allocation lives, against the pass that made it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lifespan {
    WithinPass,
    BeyondPass,
    /// The pass was cut short, or the trace does not show where the free was.
    Unknown,
}

impl Clues {
    /// What the allocation is, whatever the user's rules call it.
    pub fn infer_category(&self, index: usize) -> Category {
        let allocation = self.allocation(index);
        if let Some(category) = self.tensors.of(index).and_then(category_of_tensor) {
            return category;
        }
        let facts = self.stack_facts(allocation.stack);
        let marks = facts
            .marks
            .with(self.stages().annotated_marks(allocation.born));
        if marks.has(Marks::WORKSPACE) || self.is_workspace_by_size(index) {
            return Category::WORKSPACE;
        }
        let stage = match self.stages().of_traced.get(index) {
            Some(&stage) => stage,
            None if allocation.stack == StackId::EMPTY => return self.by_free(index),
            None => facts.stage,
        };
        match stage {
            Stage::Optimizer if self.is_replaced_weight(index) => Category::PARAMETER,
            Stage::Optimizer => self.in_optimizer(index, marks),
            _ if marks.has(Marks::GATHERS) => Category::PARAMETER,
            Stage::Backward => self.in_backward(allocation, marks),
            _ if marks.has(Marks::KV_CACHE) && !self.is_before_backward(allocation) => {
                Category::KV_CACHE
            }
            _ if marks.has(Marks::COMMUNICATES) => Category::COMMUNICATION,
            _ if marks.has(Marks::INPUT) => Category::INPUT,
            Stage::Setup => self.in_setup(allocation, marks),
            Stage::Forward if marks.has(Marks::LOADS) => Category::PARAMETER,
            Stage::Forward if self.is_cached_cast(allocation) => Category::AUTOCAST,
            Stage::Forward => self.in_forward(index),
            Stage::Other => self.outside_every_stage(index, marks),
        }
    }

    /// `stage` is that of the pass which made the allocation.
    pub(super) fn lifespan(&self, allocation: &Allocation, stage: Stage) -> Lifespan {
        let (pass, next) = match self.stages().passes_around(allocation.born) {
            PassesAround {
                current: Some(pass),
                next,
            } => (pass, next),
            // It was made before the trace, by a pass that is over unless the trace opens inside it.
            PassesAround {
                next: Some(first), ..
            } if first.stage == stage => (first, self.stages().passes.get(1)),
            _ => return Lifespan::BeyondPass,
        };
        if allocation.released <= pass.last {
            return Lifespan::WithinPass;
        }
        let next_start = next.map_or(Moment::NEVER, |next| next.first);
        let ooms = &self.history.ooms;
        let first_later_oom = ooms.get(ooms.partition_point(|&oom| Moment::after(oom) < pass.last));
        if first_later_oom
            .is_some_and(|&oom| Moment::after(oom) < next_start.min(allocation.released))
        {
            return Lifespan::Unknown;
        }
        if allocation.released >= next_start {
            return Lifespan::BeyondPass;
        }
        // It was freed between two passes, so only the stack of the free tells on which side.
        match self.free_facts(allocation) {
            Some(free) if free.stage == stage && !free.marks.has(Marks::ZERO_GRAD) => {
                Lifespan::WithinPass
            }
            Some(_) => Lifespan::BeyondPass,
            None => Lifespan::Unknown,
        }
    }

    fn in_optimizer(&self, index: usize, marks: Marks) -> Category {
        let allocation = self.allocation(index);
        let makes_state = marks.has(Marks::STATE);
        match self.lifespan(allocation, Stage::Optimizer) {
            Lifespan::BeyondPass if !makes_state && self.weights_mix_with_state() => {
                Category::UNKNOWN
            }
            Lifespan::BeyondPass => self
                .guess(index)
                .map_or(Category::OPTIMIZER, |guess| guess.category),
            Lifespan::WithinPass if allocation.is_older() => Category::OPTIMIZER,
            Lifespan::WithinPass => Category::TEMPORARY,
            Lifespan::Unknown if makes_state => Category::OPTIMIZER,
            Lifespan::Unknown => Category::UNKNOWN,
        }
    }

    fn in_backward(&self, allocation: &Allocation, marks: Marks) -> Category {
        // The seed that backward() makes on the calling thread.
        if marks.has(Marks::BACKWARD) && !marks.has(Marks::ENGINE) {
            return Category::TEMPORARY;
        }
        // Recomputed from a checkpoint.
        if marks.has(Marks::FORWARD) && !marks.has(Marks::BACKWARD) {
            return Category::ACTIVATION;
        }
        match self.lifespan(allocation, Stage::Backward) {
            Lifespan::BeyondPass
                if self.is_nested_in_forward(allocation) && !self.fits_a_parameter(allocation) =>
            {
                Category::UNKNOWN
            }
            Lifespan::BeyondPass => Category::GRADIENT,
            _ if marks.has(Marks::COMMUNICATES) => Category::COMMUNICATION,
            Lifespan::WithinPass => Category::TEMPORARY,
            Lifespan::Unknown if self.fits_a_parameter(allocation) => Category::GRADIENT,
            Lifespan::Unknown => Category::UNKNOWN,
        }
    }

    /// `autograd.grad(create_graph=True)` inside a model makes more graph, and not gradients of parameters. It
    /// shows in that forward goes on afterwards, and that the pass frees nothing of the graph before it.
    fn is_nested_in_forward(&self, allocation: &Allocation) -> bool {
        let PassesAround {
            current: Some(pass),
            next: Some(next),
        } = self.stages().passes_around(allocation.born)
        else {
            return false;
        };
        if next.stage != Stage::Forward {
            return false;
        }
        let traced = self.history.traced();
        let before_pass = &traced[..traced.partition_point(|earlier| earlier.born < pass.first)];
        let mut survivors = 0;
        for earlier in before_pass.iter().rev().take(GRAPH_SAMPLE) {
            if earlier.released > next.first {
                survivors += 1;
            } else if earlier.released > pass.first {
                return false;
            }
        }
        survivors > ORDINARY_SURVIVORS
    }

    /// A model that trains may fill its key-value cache too, but backward needs those tensors anyway.
    fn is_before_backward(&self, allocation: &Allocation) -> bool {
        let next = self.stages().passes_around(allocation.born).next;
        next.is_some_and(|pass| pass.stage == Stage::Backward)
    }

    fn in_setup(&self, allocation: &Allocation, marks: Marks) -> Category {
        let freed_in_setup = self
            .free_facts(allocation)
            .is_some_and(|free| free.marks.has(Marks::CONSTRUCTS));
        if freed_in_setup && !marks.has(Marks::LOADS) {
            Category::TEMPORARY
        } else {
            Category::PARAMETER
        }
    }

    fn in_forward(&self, index: usize) -> Category {
        let allocation = self.allocation(index);
        let is_kept = match self.stages().passes_around(allocation.born).next {
            Some(next) if next.stage == Stage::Backward => allocation.released > next.first,
            _ => !self.is_fleeting(index),
        };
        // An evaluation's graph may be gone again before the next backward pass.
        let is_of_graph = || {
            let free = allocation.free_stack();
            free.is_some_and(|stack| self.signs(stack).has(Signs::DROPS_GRAPH))
        };
        if is_kept || allocation.is_older() || is_of_graph() {
            Category::ACTIVATION
        } else {
            Category::TEMPORARY
        }
    }

    /// The training loop itself, losses and metrics.
    fn outside_every_stage(&self, index: usize, marks: Marks) -> Category {
        if self.is_fleeting(index) {
            return Category::TEMPORARY;
        }
        match self.first_stage_in_life(index) {
            Some(Stage::Other) => return Category::TEMPORARY,
            Some(Stage::Forward) if marks.has(Marks::FEEDS) => return Category::INPUT,
            _ => {}
        }
        let allocation = self.allocation(index);
        let PassesAround {
            current,
            next: Some(next),
        } = self.stages().passes_around(allocation.born)
        else {
            return Category::UNKNOWN;
        };
        if allocation.released < next.first {
            return Category::TEMPORARY;
        }
        let follows_forward = current.is_some_and(|pass| pass.stage == Stage::Forward);
        match next.stage {
            Stage::Forward if marks.has(Marks::FEEDS) => Category::INPUT,
            Stage::Backward if follows_forward => Category::ACTIVATION,
            _ => Category::UNKNOWN,
        }
    }

    /// The stage that begins first while the allocation lives, or `Other` if it is freed before any. `None` if the
    /// next few allocations do not show that. Passes cannot tell, where one forward follows another.
    fn first_stage_in_life(&self, index: usize) -> Option<Stage> {
        let released = self.allocation(index).released;
        for later in (index + 1..self.history.traced).take(NEARBY_ALLOCATIONS) {
            if self.allocation(later).born > released {
                return Some(Stage::Other);
            }
            let stage = self.stages().of_traced[later];
            if stage != Stage::Other {
                return Some(stage);
            }
        }
        None
    }

    /// Freed before anything else is allocated.
    fn is_fleeting(&self, index: usize) -> bool {
        let traced = self.history.traced();
        traced
            .get(index + 1)
            .is_some_and(|next| traced[index].released < next.born)
    }

    /// For a block with no stack, only its free and its size can tell.
    fn by_free(&self, index: usize) -> Category {
        if let Some(guess) = self.guess(index) {
            return guess.category;
        }
        if self.is_older_workspace(index) {
            return Category::WORKSPACE;
        }
        let allocation = self.allocation(index);
        let passes = &self.stages().passes;
        // A pass that opens the trace may have made the block itself.
        let opens_trace = |stage| passes.first().is_none_or(|pass| pass.stage == stage);
        // So may a step of which the trace holds only the last frees.
        let is_before_any_pass = passes
            .first()
            .is_none_or(|pass| allocation.released < pass.first);
        let Some(StackFacts { stage, marks }) = self.free_facts(allocation) else {
            return Category::UNKNOWN;
        };
        match stage {
            _ if marks.has(Marks::ZERO_GRAD) => Category::GRADIENT,
            Stage::Optimizer if opens_trace(stage) || is_before_any_pass => Category::UNKNOWN,
            Stage::Optimizer if !self.weights_mix_with_state() => Category::OPTIMIZER,
            Stage::Backward if !opens_trace(stage) => Category::ACTIVATION,
            _ => Category::UNKNOWN,
        }
    }
}

fn category_of_tensor(held: &Held) -> Option<Category> {
    let Held {
        tensor, category, ..
    } = held;
    let name = tensor.name.as_deref().unwrap_or_default();
    if category.is_some() {
        *category
    } else if name.ends_with(".grad") {
        Some(Category::GRADIENT)
    } else if name.contains("exp_avg") || name.contains("momentum_buffer") {
        Some(Category::OPTIMIZER)
    } else if tensor.trainable || name.ends_with(".weight") || name.ends_with(".bias") {
        Some(Category::PARAMETER)
    } else {
        None
    }
}

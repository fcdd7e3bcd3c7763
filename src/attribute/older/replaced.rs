//! Tells weights from state where the optimizer makes both anew in every step, and the first weights are older than
//! the trace. The new weight needs the new moments, so its line is the last to leave a block:
//!
//! ```text
//! state["m"] = beta * m + (1 - beta) * grad       optimizer
//! state["v"] = …                                  optimizer
//! p.data = p.data - rate * m / v.sqrt()           parameter
//! ```

use super::gradients::MAX_COPIES;
use super::pool::Counts;
use super::{Guess, Guesses};
use crate::attribute::marks::Marks;
use crate::attribute::stages::{Pass, Stage};
use crate::attribute::{Category, Clues};
use crate::model::{Evidence, FrameId, StackId};

pub enum Replacing {
    /// This line of the optimizer makes the weights.
    At(FrameId),
    /// No one line does.
    Mixed,
}

impl Replacing {
    /// For an allocation with a stack. It is `parameter` or `optimizer` only if it outlives its step.
    pub fn guess(&self, clues: &Clues, index: usize) -> Option<Guess> {
        let Self::At(weights_line) = *self else {
            return None;
        };
        let stack = clues.allocation(index).stack;
        if clues.stack_facts(stack).stage != Stage::Optimizer {
            return None;
        }
        let is_weight = line_of(clues, stack) == Some(weights_line);
        Some(Guess {
            category: if is_weight {
                Category::PARAMETER
            } else {
                Category::OPTIMIZER
            },
            evidence: Evidence::UpdateOrder,
        })
    }
}

/// For a trace whose `kept` blocks do not have the gradients' sizes. Labels the older blocks that the optimizer frees.
pub fn find(
    clues: &Clues,
    gradients: &Counts,
    kept: &Counts,
    guesses: &mut Guesses,
) -> Option<Replacing> {
    let is_replaced = |index| {
        let free = clues.free_facts(clues.allocation(index));
        free.is_some_and(|free| free.stage == Stage::Optimizer && !free.marks.has(Marks::ZERO_GRAD))
    };
    let mut replaced = clues.pool(is_replaced);
    let counts = replaced.counts();
    // Without gradients, it is their bytes that tell whether the kept blocks can be the weights.
    let may_be_kept = gradients.distinct() == 0 && kept.bytes() >= counts.bytes() / MAX_COPIES;
    if counts.distinct() == 0 || may_be_kept {
        return None;
    }
    let passes = &clues.stages().passes;
    // A pass that opens the trace has lost its start.
    let step = passes[1..]
        .iter()
        .find(|pass| pass.stage == Stage::Optimizer);
    let Some(line) = step.and_then(|step| weights_line(clues, step, gradients)) else {
        return Some(Replacing::Mixed);
    };
    let all = counts.only(|size, _| gradients.of(size) > 0);
    // The line that makes a weight frees the old one, unless an earlier line has replaced it already. A weight that
    // the trace both makes and frees shows which.
    let free_line = |index| line_of(clues, clues.allocation(index).free_stack()?);
    let first_step = passes.iter().find(|pass| pass.stage == Stage::Optimizer)?;
    let dropping = clues
        .left_by_optimizer(first_step)
        .filter(|&index| line_of(clues, clues.allocation(index).stack) == Some(line))
        .find_map(free_line);
    let mut at_line =
        clues.pool(|index| is_replaced(index) && free_line(index) == dropping.or(Some(line)));
    let freed_at_line = at_line.counts();
    let weights = if gradients.mostly(|size, count| freed_at_line.of(size) >= count) {
        at_line.take(gradients)
    } else {
        replaced.take(gradients)
    };
    guesses.add(
        replaced.take(&all),
        Category::OPTIMIZER,
        Evidence::UpdateOrder,
    );
    guesses.add(weights, Category::PARAMETER, Evidence::UpdateOrder);
    Some(Replacing::At(line))
}

/// The last line of `step` to leave a block, if it leaves one for each gradient.
fn weights_line(clues: &Clues, step: &Pass, gradients: &Counts) -> Option<FrameId> {
    let line_at = |index| line_of(clues, clues.allocation(index).stack);
    let line = line_at(clues.left_by_optimizer(step).last()?)?;
    let left: Counts = clues
        .left_by_optimizer(step)
        .filter(|&index| line_at(index) == Some(line))
        .map(|index| (clues.allocation(index).requested, 1))
        .collect();
    gradients
        .mostly(|size, count| left.of(size) == count)
        .then_some(line)
}

/// The innermost frame of the optimizer's own code.
fn line_of(clues: &Clues, stack: StackId) -> Option<FrameId> {
    let frames = clues.frames.tables().stack(stack).iter();
    frames
        .copied()
        .find(|&frame| clues.frames.marks(frame).has(Marks::OPTIMIZER))
}

//! Shares out the older blocks that have the gradients' sizes. With three for each gradient and AdamW at work, one
//! is the weight and two are its moments.

use super::Guesses;
use super::gradients::{Gradients, MAX_COPIES, copies_in};
use super::pool::{Counts, Pool};
use crate::attribute::marks::Marks;
use crate::attribute::stages::Stage;
use crate::attribute::{Category, Clues};
use crate::model::Evidence;

/// A first step makes its state at once, and an optimizer that replaces its state does so in every step. The second
/// pass is read since the first may have lost its start.
const OPTIMIZER_PASSES_READ: usize = 2;
/// Adam's.
const MOMENTS: u64 = 2;

/// What the trace shows of the optimizer.
#[derive(Clone, Copy, PartialEq)]
enum Optimizer {
    /// There is no sign of one.
    Unseen,
    /// Its state is made in the trace, so none of it is older.
    MakesState,
    Adam,
    Sgd,
    Other,
}

/// How many copies of the model are what, beside the one that is the weights.
struct Roles {
    gradients: u64,
    state: u64,
}

/// Takes from `kept` what belongs to the trained weights. Returns whether they are there.
pub fn share_out(
    clues: &Clues,
    gradients: &Gradients,
    kept: &mut Pool,
    guesses: &mut Guesses,
) -> bool {
    let sizes = &gradients.sizes;
    let Some(copies) = copies_in(&kept.counts(), sizes) else {
        return false;
    };
    let optimizer = Optimizer::of(clues, sizes);
    let roles = Roles::of(copies - 1, gradients.are_kept, optimizer);
    let mut label = |kept: &mut Pool, sizes: &Counts, sets: u64, category| {
        for _ in 0..sets {
            guesses.add(kept.take(sizes), category, Evidence::GradientSizes);
        }
    };
    label(kept, sizes, 1, Category::PARAMETER);
    label(kept, sizes, roles.gradients, Category::GRADIENT);
    label(kept, sizes, roles.state, Category::OPTIMIZER);

    // A copy too many may be a moving average or a third moment, and must not pass for frozen layers. Many more
    // copies are frozen layers of the trained ones' sizes.
    if copies <= MAX_COPIES {
        for _ in 1 + roles.gradients + roles.state..copies {
            kept.take(sizes);
        }
    }
    if roles.state == 0
        && !matches!(optimizer, Optimizer::Unseen | Optimizer::MakesState)
        && let Some((sizes, sets)) = state_of_other_precision(&kept.counts(), sizes)
    {
        label(kept, &sizes, sets, Category::OPTIMIZER);
    }
    true
}

impl Roles {
    /// `extra` copies are there beside the weights.
    fn of(extra: u64, keeps_gradients: bool, optimizer: Optimizer) -> Self {
        // Gradients may be added into buckets, which have other sizes. Two copies are then Adam's moments, or else
        // cannot be told from gradients and momentum.
        let may_be_moments = extra == MOMENTS
            && matches!(
                optimizer,
                Optimizer::Adam | Optimizer::Other | Optimizer::Unseen
            );
        let gradients = u64::from(keeps_gradients && !may_be_moments);
        let state = match (optimizer, extra.saturating_sub(gradients)) {
            (Optimizer::Adam, MOMENTS..) => MOMENTS,
            _ if keeps_gradients && may_be_moments => 0,
            (Optimizer::Other | Optimizer::Unseen, MOMENTS) => MOMENTS,
            (Optimizer::Sgd, 1 | 2) | (Optimizer::Other, 1) => 1,
            _ => 0,
        };
        Self { gradients, state }
    }
}

/// The sizes of one copy, and the number of copies, of 32-bit moments and master weights for 16-bit weights, or of
/// 8-bit moments.
fn state_of_other_precision(kept: &Counts, gradients: &Counts) -> Option<(Counts, u64)> {
    /// Bytes of state for four bytes of weights.
    const WIDTHS: [u64; 3] = [8, 2, 1];
    WIDTHS.into_iter().find_map(|width| {
        let sizes: Counts = gradients
            .iter()
            .map(|(size, count)| (size.saturating_mul(width) / 4, count))
            .collect();
        let copies = copies_in(kept, &sizes)?;
        let is_state = sizes.distinct() > 1 && (MOMENTS..=MOMENTS + 1).contains(&copies);
        is_state.then_some((sizes, copies))
    })
}

impl Optimizer {
    fn of(clues: &Clues, gradients: &Counts) -> Self {
        let passes = clues.stages().passes.iter();
        let steps = passes.filter(|pass| pass.stage == Stage::Optimizer);
        let mut first_stack = None;
        for step in steps.take(OPTIMIZER_PASSES_READ) {
            let state: Counts = clues
                .left_by_optimizer(step)
                .map(|index| (clues.allocation(index).requested, 1))
                .collect();
            // Half, since a trace may begin in the middle of the first step.
            if state.bytes() > gradients.bytes() / 2 {
                return Self::MakesState;
            }
            first_stack.get_or_insert(clues.allocation(step.blocks(&clues.history).start).stack);
        }

        // A fused step allocates nothing, but leaves an annotation such as `Optimizer.step#AdamW.step`.
        let annotations = clues.annotations_by_kind();
        let classes = annotations
            .keys()
            .filter_map(|name| name.strip_prefix("Optimizer.step#"));
        let frames = first_stack
            .iter()
            .flat_map(|&stack| clues.frames.tables().stack(stack));
        let files = frames
            .filter(|&&frame| clues.frames.marks(frame).has(Marks::OPTIMIZER))
            .filter_map(|&frame| clues.frames.raw_file(frame).rsplit(['/', '\\']).next());
        let names: Vec<String> = classes.chain(files).map(str::to_ascii_lowercase).collect();
        let is_named = |word| names.iter().any(|name| name.contains(word));
        match (is_named("adam"), is_named("sgd")) {
            (true, false) => Self::Adam,
            (false, true) => Self::Sgd,
            _ if !names.is_empty() || first_stack.is_some() || clears_gradients(clues) => {
                Self::Other
            }
            _ => Self::Unseen,
        }
    }
}

/// A step that works in place and leaves no annotation shows only in the `zero_grad` between two backward passes.
fn clears_gradients(clues: &Clues) -> bool {
    let passes = clues.stages().passes.iter();
    let mut backward = passes.filter(|pass| pass.stage == Stage::Backward);
    match (backward.next(), backward.next()) {
        (Some(first), Some(_)) => clues.is_cleared(first),
        _ => false,
    }
}

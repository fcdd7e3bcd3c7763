//! Estimates when each tensor of a forward pass would be freed if no graph kept it.
//!
//! The trace cannot show that, since the graph outlives the variables. But it shows where the code was at each
//! allocation, and most tensors serve only the next thing that the code does at their own level:
//!
//! ```text
//! Block.forward
//!   h = self.norm(x)         a    ends with the next line, when d is made
//!   h = self.mlp(h)          b    ends with the next layer of mlp, when c is made
//!                            c    ends when d is made
//!                            d    is what mlp returns, and ends when e is made
//!   return x + h             e    is what Block returns, and ends with the next Block
//! ```
//!
//! So between two allocations lies a *break*, as far out as the code moved. A tensor ends at the next break that is
//! at least as far out as the one which follows it.

use std::ops::Range;

use super::scene::Scene;
use crate::model::{FrameId, Moment};

/// A block of less than this part of its line's previous one is a by-product, as a norm's mean is.
const BY_PRODUCT_SHARE: u64 = 16;

/// Where the code moved between two allocations. The further out, the lower.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Break {
    /// How many frames stayed on their line.
    depth: usize,
    /// The next frame went on to a later line. Otherwise its function returned, and another call began.
    is_next_line: bool,
}

/// A tensor whose end has not come yet, with the by-products that follow it.
struct Waiting {
    blocks: Range<usize>,
    after: Break,
}

/// Calls `end` for each of `blocks` that would not outlast them. `outside` is the number of frames that lead to the
/// call. What their lines keep, they keep without a graph too.
pub fn ends(
    scene: &Scene,
    blocks: Range<usize>,
    outside: usize,
    mut end: impl FnMut(usize, Moment),
) {
    let mut waiting: Vec<Waiting> = Vec::new();
    let mut first = blocks.start;
    while first < blocks.end {
        let next = (first + 1..blocks.end).find(|&later| !is_by_product(scene, first, later));
        let after = match next {
            Some(next) => break_between(scene, scene.code(first), scene.code(next)),
            None => Break {
                depth: 0,
                is_next_line: false,
            },
        };
        let made = first..next.unwrap_or(blocks.end);
        while let Some(done) = waiting.pop_if(|earlier| earlier.after >= after) {
            for index in done.blocks {
                end(index, scene.just_after(made.end - 1));
            }
        }
        first = made.end;
        if after.depth >= outside {
            waiting.push(Waiting {
                blocks: made,
                after,
            });
        }
    }
}

/// The block that the code which made `blocks` returns. There is at least one.
pub fn result_of(scene: &Scene, blocks: Range<usize>) -> usize {
    let mut result = blocks.start;
    for later in blocks {
        if !is_by_product(scene, result, later) {
            result = later;
        }
    }
    result
}

/// Whether the block at `later` only serves the operator that made the one at `result`.
#[inline]
fn is_by_product(scene: &Scene, result: usize, later: usize) -> bool {
    let block = scene.block(later);
    let is_scratch = scene
        .blocks
        .get(later + 1)
        .is_some_and(|next| block.released < next.born);
    let is_small = block.size < scene.block(result).size / BY_PRODUCT_SHARE;
    (is_scratch || is_small) && scene.code(later) == scene.code(result)
}

/// Whether the `earlier` code is above the `later` in the innermost function that they share.
pub fn is_above(scene: &Scene, earlier: &[FrameId], later: &[FrameId]) -> bool {
    break_between(scene, earlier, later).is_next_line
}

fn break_between(scene: &Scene, before: &[FrameId], after: &[FrameId]) -> Break {
    let depth = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let is_next_line = match (before.get(depth), after.get(depth)) {
        (Some(&from), Some(&to)) => {
            scene.in_one_function(from, to) && scene.line(from) < scene.line(to)
        }
        _ => false,
    };
    Break {
        depth,
        is_next_line,
    }
}

//! Finds the gradients that pass through some activations on their way back.
//!
//! They have the activations' sizes, but so may others. What tells them apart is that they form a chain: the first is
//! there as backward frees one of the activations, and each next one is made while an earlier one lives.
//!
//! ```text
//! saved scores   ==========]
//! backward              [=====]              there as the scores are freed
//!                           [=====]          made while the one above lives
//!                                    [====]  of the same size, and another layer's
//! ```

use super::scene::Scene;
use crate::attribute::{Category, Stage};
use crate::model::Moment;

/// A node of the graph makes at most this many blocks before it frees what it saved.
const NODE_BLOCKS: usize = 6;
/// No chain spans more allocations than this. It keeps the search short.
const MAX_CHAIN: usize = 64;

/// `activations` are the indices of a few blocks. The result may name a block more than once.
pub fn gradients(scene: &Scene, activations: &[usize]) -> Vec<usize> {
    let is_alike = |index: usize| {
        let size = scene.block(index).requested;
        scene.stage(index) == Stage::Backward
            && activations
                .iter()
                .any(|&other| scene.block(other).requested == size)
            && !scene.is(index, Category::GRADIENT)
    };
    let mut found = Vec::new();
    for &saved in activations
        .iter()
        .filter(|&&index| scene.is_freed_by_backward(index))
    {
        let freed = scene.block(saved).released;
        let first = scene.born_by(freed).saturating_sub(NODE_BLOCKS);
        let mut chain_ends: Moment = freed;
        for index in (first..scene.blocks.len()).take(MAX_CHAIN) {
            let block = scene.block(index);
            if block.born > chain_ends {
                break;
            }
            if is_alike(index) {
                found.push(index);
                chain_ends = chain_ends.max(block.released);
            }
        }
    }
    found
}

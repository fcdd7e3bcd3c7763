//! Attention whose scores are tensors, of which a fused kernel never makes more than a tile.
//!
//! The scores are found around their softmax, by size:
//!
//! ```text
//! q    k    q @ k   scaled   mask   masked   softmax   dropout   @ v
//! 8    8    128     128      1      128      128       128       8      MiB
//!           ^^^^^^^^^^^^^^          ^^^^^^^^^^^^^^^^^^^^^^^^^
//! ```

use super::change::Change;
use super::finding::{AttentionCode, Waste};
use super::passing;
use super::proposal::{Cost, Proposal};
use super::scene::Scene;
use crate::allocator::MIB;
use crate::attribute::Signs;
use crate::model::{FrameId, Set, StackId};

/// Smaller scores do not add up to a saving, in any number of layers.
const MIN_SCORES: u64 = MIB / 4;
/// Scaling, masks, biases and casts make fewer blocks than this on either side of the softmax.
const MAX_STEPS: usize = 24;

/// Those of one call of attention.
struct Scores {
    /// In order.
    blocks: Vec<usize>,
    softmax: usize,
}

pub fn propose(scene: &Scene) -> Option<Proposal> {
    let mut change = Change::default();
    let mut largest: Option<Scores> = None;
    let mut searched = 0;
    // A call that an out-of-memory cut short has no softmax, but its scores are like the other calls'.
    let mut alike: Set<(StackId, u64)> = Set::default();
    for (index, block) in scene.blocks.iter().enumerate() {
        if block.size >= MIN_SCORES && alike.contains(&(block.stack, block.size)) {
            change.remove(index);
        }
        if index < searched
            || block.size < MIN_SCORES
            || !scene.shows(index, Signs::SOFTMAX.with(Signs::EXPONENTIAL))
        {
            continue;
        }
        let Some(scores) = scores_around(scene, index) else {
            continue;
        };
        let blocks = scores.blocks.iter().map(|&score| scene.block(score));
        alike.extend(blocks.map(|score| (score.stack, score.size)));
        searched = scores.blocks.last()? + 1;
        for &score in scores
            .blocks
            .iter()
            .chain(&passing::gradients(scene, &scores.blocks))
        {
            change.remove(score);
        }
        if largest
            .as_ref()
            .is_none_or(|other| block.size > scene.block(other.softmax).size)
        {
            largest = Some(scores);
        }
    }
    let Scores { blocks, softmax } = largest?;
    // The softmax's line in the function that also makes the product.
    let (product, code) = (scene.code(blocks[0]), scene.code(softmax));
    let shared = product.iter().zip(code).take_while(|(a, b)| a == b).count();
    Some(Proposal {
        waste: Waste::Attention(code_of(scene, softmax)),
        site: scene.site(&code[..code.len().min(shared + 1)]),
        change,
        is_exact: false,
        cost: Cost::TradeOff,
    })
}

fn code_of(scene: &Scene, softmax: usize) -> AttentionCode {
    if scene.shows(softmax, Signs::SDPA) {
        AttentionCode::Fallback
    } else if scene.shows(softmax, Signs::MULTI_HEAD) {
        AttentionCode::MultiheadAttention
    } else if scene.shows(softmax, Signs::TRANSFORMERS) {
        AttentionCode::Transformers
    } else {
        AttentionCode::Own
    }
}

/// Whether the block at `index` was made inside the function that calls the softmax. Only operators can tell the
/// scores' first and last blocks for sure, so without them the search stays in there.
fn is_beside_softmax(scene: &Scene, softmax: usize, index: usize) -> bool {
    let code = scene.code(softmax);
    let is_softmax = |&frame: &FrameId| scene.clues.frame_signs(frame).has(Signs::SOFTMAX);
    let outside = &code[..code.iter().position(is_softmax).unwrap_or(code.len())];
    let (Some((&line, callers)), other) = (outside.split_last(), scene.code(index)) else {
        return false;
    };
    let here = other.get(callers.len());
    other.starts_with(callers) && here.is_some_and(|&here| scene.in_one_function(here, line))
}

/// `None` unless a product of two activations makes them, and another takes them to something smaller.
fn scores_around(scene: &Scene, softmax: usize) -> Option<Scores> {
    let is_in_attention =
        |&index: &usize| scene.has_operators() || is_beside_softmax(scene, softmax, index);
    let size = scene.block(softmax).requested;
    let is_score = |index: usize| {
        let other = scene.block(index).requested;
        let is_mask = other == size / 4 && scene.shows(index, Signs::DROPOUT);
        // Softmax often runs in a higher precision than the products.
        is_mask || [size / 2, size, size.saturating_mul(2)].contains(&other)
    };
    let may_be_product = |index| !scene.has_operators() || scene.shows(index, Signs::PRODUCT);

    let mut scores = Vec::new();
    let earlier = (0..softmax).rev().take(MAX_STEPS);
    for index in earlier
        .take_while(is_in_attention)
        .filter(|&index| is_score(index))
    {
        scores.push(index);
        if scene.shows(index, Signs::PRODUCT.with(Signs::LINEAR)) {
            break;
        }
    }
    let &first = scores.last()?;
    if !may_be_product(first) || scene.shows(first, Signs::LINEAR) {
        return None;
    }
    scores.reverse();
    let later = (softmax..scene.blocks.len()).take(MAX_STEPS);
    for index in later.take_while(is_in_attention) {
        if is_score(index) {
            scores.push(index);
        } else if !scene.shows(index, Signs::SOFTMAX) && may_be_product(index) {
            // An exponential that nothing divides is a kernel of another kind.
            let is_normalized =
                |&score: &usize| scene.shows(score, Signs::SOFTMAX.with(Signs::DIVISION));
            let is_attention =
                scene.block(index).requested < size && scores.iter().any(is_normalized);
            let blocks = scores;
            return Some(Scores { blocks, softmax }).filter(|_| is_attention);
        }
    }
    None
}

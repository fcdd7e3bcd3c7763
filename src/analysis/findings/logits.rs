//! Logits over a whole vocabulary, and the copies that a cross-entropy makes of them.
//!
//! They are found around the loss, by size:
//!
//! ```text
//! norm   head   .float()   labels   shifted   log_softmax   loss
//! 8      512    1024       0.03     1023      1023          0       MiB
//!        ^^^^^^^^^^^^^^^            ^^^^^^^^^^^^^^^^^^^^^
//! ```

use super::change::Change;
use super::finding::Waste;
use super::passing;
use super::proposal::{Cost, Proposal};
use super::scene::Scene;
use crate::allocator::MIB;
use crate::attribute::{Signs, Stage};

/// Eight chunks take most of the saving, and each is still large enough to keep a GPU busy.
const CHUNKS: u64 = 8;
/// Smaller logits are not worth a rewrite of the loss.
const MIN_LOGITS: u64 = 2 * MIB;
/// Casts, shifts and a softmax that is written out make fewer blocks than this. A model makes more, so two losses
/// that are closer together are chunks of one.
const MAX_STEPS: usize = 24;

pub fn propose(scene: &Scene) -> Option<Proposal> {
    let mut change = Change::default();
    let mut last: Option<Vec<usize>> = None;
    for (index, block) in scene.blocks.iter().enumerate() {
        let is_known = last
            .as_ref()
            .is_some_and(|last| last.last() >= Some(&index));
        if block.size < MIN_LOGITS
            || is_known
            || scene.stage(index) != Stage::Forward
            || !scene.shows(index, Signs::CROSS_ENTROPY)
        {
            continue;
        }
        let Some(logits) = logits_around(scene, index) else {
            continue;
        };
        if last.is_some_and(|last| is_next_chunk(scene, &last, &logits)) {
            return None;
        }
        for &copy in logits.iter().chain(&passing::gradients(scene, &logits)) {
            change.shrink(copy, scene.block(copy).size / CHUNKS);
        }
        last = Some(logits);
    }
    let last = last?;
    let loss = scene.code(*last.last()?);
    let is_loss = |&frame: &_| scene.clues.frame_signs(frame).has(Signs::CROSS_ENTROPY);
    Some(Proposal {
        waste: Waste::Logits {
            chunks: CHUNKS,
            is_transformers: scene.shows(last[0], Signs::TRANSFORMERS),
        },
        site: scene.site(&loss[..loss.iter().position(is_loss).unwrap_or(loss.len())]),
        change,
        is_exact: false,
        cost: Cost::TradeOff,
    })
}

/// Whether nothing but a few small blocks lies between two sets of logits.
fn is_next_chunk(scene: &Scene, earlier: &[usize], later: &[usize]) -> bool {
    let mut between = earlier[earlier.len() - 1] + 1..later[0];
    let (size, caller) = (scene.block(later[0]).size, scene.caller(later[0]));
    between.len() < MAX_STEPS
        && caller == scene.caller(earlier[0])
        && between.all(|index| {
            scene.block(index).size < size / CHUNKS || scene.stage(index) == Stage::Backward
        })
}

/// In order, from the head's output on. `None` unless a product makes them, since only that can be taken in chunks.
fn logits_around(scene: &Scene, loss: usize) -> Option<Vec<usize>> {
    let size = scene.block(loss).requested;
    // They come in two precisions, and with or without the last token.
    let is_logits = |&index: &usize| {
        let other = scene.block(index).requested;
        [size / 2, size, size.saturating_mul(2)]
            .iter()
            .any(|&alike| other.abs_diff(alike) <= alike / 16)
    };
    let mut logits = Vec::new();
    for index in (0..loss).rev().take(MAX_STEPS).filter(is_logits) {
        logits.push(index);
        if scene.shows(index, Signs::LINEAR.with(Signs::PRODUCT)) {
            logits.reverse();
            let in_loss = |&index: &usize| scene.shows(index, Signs::CROSS_ENTROPY);
            let later = (loss..scene.blocks.len()).take(MAX_STEPS);
            logits.extend(later.take_while(in_loss).filter(is_logits));
            return Some(logits);
        }
    }
    None
}

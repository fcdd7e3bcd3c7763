//! An optimizer's temporaries, and its state.

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use super::scene::Scene;
use crate::attribute::{Category, Signs, Stage};

/// bitsandbytes leaves tensors of fewer values than 4,096 in 32 bits.
const MIN_QUANTIZED_BYTES: u64 = 4096 * 4;
/// It keeps a 4-byte scale for each 256 values.
const VALUES_PER_SCALE_BYTE: u64 = 64;

/// `foreach`, the default on a GPU, makes a temporary for every weight at once.
pub fn temporaries(scene: &Scene) -> Option<Proposal> {
    let is_avoidable = |index| {
        is_temporary(scene, index) && scene.shows(index, Signs::CAN_FUSE.with(Signs::FOREACH))
    };
    if !scene.could_save(Cost::OneLine, is_avoidable) {
        return None;
    }
    let example = scene
        .at_peak
        .iter()
        .copied()
        .find(|&index| is_avoidable(index))?;
    let can_fuse = scene.shows(example, Signs::CAN_FUSE);
    let mut change = Change::default();
    for index in (0..scene.blocks.len()).filter(|&index| is_avoidable(index)) {
        if can_fuse {
            change.remove(index);
        } else {
            // One weight at a time, each temporary gives way to the next.
            change.end_at(
                index,
                scene.just_after((index + 1).min(scene.blocks.len() - 1)),
            );
        }
    }
    Some(Proposal {
        waste: Waste::OptimizerTemporaries { can_fuse },
        site: scene.site(scene.code(example)),
        change,
        is_exact: can_fuse,
        cost: Cost::OneLine,
    })
}

fn is_temporary(scene: &Scene, index: usize) -> bool {
    scene.stage(index) == Stage::Optimizer && scene.is(index, Category::TEMPORARY)
}

/// An 8-bit optimizer also works in place, so the temporaries go too.
pub fn state(scene: &Scene) -> Option<Proposal> {
    let is_state = |index| {
        scene.is(index, Category::OPTIMIZER)
            && scene.block(index).requested >= MIN_QUANTIZED_BYTES
            && !scene.shows(index, Signs::QUANTIZES_STATE)
            && bytes_per_value(scene, index) != Some(1)
    };
    if !scene.could_save(Cost::TradeOff, is_state) {
        return None;
    }
    let example = scene
        .at_peak
        .iter()
        .copied()
        .find(|&index| is_state(index))?;
    let is_precision_known = bytes_per_value(scene, example).is_some();
    if !is_precision_known && !looks_like_two_moments(scene, scene.bytes_at_peak(is_state)) {
        return None;
    }
    let mut change = Change::default();
    for (index, block) in scene.clues.history.allocations.iter().enumerate() {
        if !block.is_older() && scene.stage(index) != Stage::Optimizer {
            continue;
        }
        if is_temporary(scene, index) {
            change.remove(index);
        } else if is_state(index) {
            let values = block.requested / bytes_per_value(scene, index).unwrap_or(4);
            change.shrink(index, values + values / VALUES_PER_SCALE_BYTE);
        }
    }
    Some(Proposal {
        waste: Waste::OptimizerState { is_precision_known },
        site: scene.site(scene.code(example)),
        change,
        is_exact: false,
        cost: Cost::TradeOff,
    })
}

/// Two moments are twice the weights. Much less is quantized already, or only momentum. Much more includes a master
/// copy of the weights, which would not shrink.
fn looks_like_two_moments(scene: &Scene, state: u64) -> bool {
    let weights = scene.bytes_at_peak(|index| scene.is(index, Category::PARAMETER));
    (weights + weights / 2..=weights.saturating_mul(3)).contains(&state)
}

/// Only the recorder and a tensor index tell a dtype.
fn bytes_per_value(scene: &Scene, index: usize) -> Option<u64> {
    let dtype = &scene.clues.tensors.of(index)?.tensor.dtype;
    let bits = dtype.split(|character: char| !character.is_ascii_digit());
    let bits: u64 = bits.filter_map(|digits| digits.parse().ok()).next()?;
    Some((bits / 8).max(1))
}

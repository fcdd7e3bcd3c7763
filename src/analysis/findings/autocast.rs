//! Copies of weights that only autocast's cache keeps.
//!
//! Without the cache, a copy lives only until its operator has a result, and is made again in every later call.

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use super::scene::Scene;
use crate::attribute::{Category, Signs};
use crate::model::{Map, Moment, StackId};

/// An operator converts its input and a bias besides its weight, and may get a workspace.
const MAX_OPERATOR_BLOCKS: usize = 6;

pub fn propose(scene: &Scene) -> Option<Proposal> {
    if !scene.could_save(Cost::OneLine, |index| scene.is(index, Category::AUTOCAST)) {
        return None;
    }
    let mut change = Change::default();
    // By the stack and size of an operator's result, the largest copy that went into it.
    let mut copies: Map<(StackId, u64), usize> = Map::default();
    let mut site = None;
    for (index, block) in scene.blocks.iter().enumerate() {
        if scene.is(index, Category::AUTOCAST) {
            let result = result_of(scene, index);
            change.end_at(index, end_of_operator(scene, result));
            let key = (scene.block(result).stack, scene.block(result).size);
            let largest = copies.entry(key).or_insert(index);
            if block.size > scene.block(*largest).size
                || scene.block(*largest).released < block.born
            {
                *largest = index;
            }
            site = Some(index);
        } else if let Some(&copy) = copies.get(&(block.stack, block.size))
            && block.born < scene.block(copy).released
            && !made_its_copy(scene, index)
        {
            change.add_copy(copy, block.born, end_of_operator(scene, index));
        }
    }
    let site = site?;
    let exit = scene.clues.free_of(scene.block(site));
    Some(Proposal {
        waste: Waste::AutocastCache,
        site: scene.site(match exit {
            Some((stack, _)) => scene.clues.code(stack),
            None => scene.caller(site),
        }),
        change,
        is_exact: true,
        cost: Cost::OneLine,
    })
}

/// The block that the operator returns for which the copy at `index` was made. It is the last one of that line
/// before the next operator's copies.
fn result_of(scene: &Scene, index: usize) -> usize {
    let same_line = (index + 1..scene.blocks.len())
        .take(MAX_OPERATOR_BLOCKS)
        .take_while(|&later| scene.code(later) == scene.code(index));
    let mut result = index;
    for later in same_line {
        let is_copy = scene.is(later, Category::AUTOCAST);
        if is_copy && result != index {
            break;
        }
        if !is_copy && !scene.is(later, Category::WORKSPACE) {
            result = later;
        }
    }
    result
}

/// cuBLAS may get a workspace once the block for its `result` is there.
fn end_of_operator(scene: &Scene, result: usize) -> Moment {
    let next = result + 1;
    let has_workspace = next < scene.blocks.len() && scene.is(next, Category::WORKSPACE);
    scene.just_after(if has_workspace { next } else { result })
}

/// Whether the operator whose result is at `index` had to convert a weight itself.
fn made_its_copy(scene: &Scene, index: usize) -> bool {
    let earlier = (0..index).rev().take(MAX_OPERATOR_BLOCKS);
    earlier
        .take_while(|&earlier| scene.code(earlier) == scene.code(index))
        .any(|earlier| scene.is(earlier, Category::AUTOCAST))
}

/// When a block goes that would go at `end` if no graph held it. The cache keeps a weight's copy until the whole
/// forward pass has `returned`.
pub fn end_with_cache(scene: &Scene, index: usize, end: Moment, returned: Moment) -> Moment {
    if scene.shows(index, Signs::CASTS) && scene.clues.is_half_a_weight(scene.block(index)) {
        return end.max(returned);
    }
    end
}

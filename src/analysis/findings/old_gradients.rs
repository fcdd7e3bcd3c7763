//! Gradients that the optimizer has used, and that are still held during the next forward pass.

use std::ops::Range;

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use super::scene::Scene;
use crate::attribute::{Category, Stage};
use crate::model::{Map, Moment, StackId};

pub fn propose(scene: &Scene) -> Option<Proposal> {
    if !scene.could_save(Cost::OneLine, |index| scene.is(index, Category::GRADIENT)) {
        return None;
    }
    let steps = steps(scene);
    cleared_late(scene, &steps).or_else(|| never_freed(scene, &steps))
}

/// The backward passes that lead to one optimizer step.
struct Step {
    /// The blocks of the first of them, which makes the gradients. Later ones add to those.
    first_backward: Range<usize>,
    /// The start of the forward pass that follows the optimizer's step.
    end: Moment,
}

/// An optimizer that works in place allocates nothing, so its annotation counts as well as its pass.
fn steps(scene: &Scene) -> Vec<Step> {
    let passes = &scene.clues.stages().passes;
    let mut updates: Vec<Moment> = passes
        .iter()
        .filter(|pass| pass.stage == Stage::Optimizer)
        .map(|pass| pass.first)
        .collect();
    for (name, annotations) in scene.clues.annotations_by_kind() {
        if name.starts_with("Optimizer.step") {
            updates.extend(annotations.iter().map(|annotation| annotation.last));
        }
    }
    updates.sort_unstable();

    let mut steps: Vec<Step> = Vec::new();
    for pass in passes.iter().filter(|pass| pass.stage == Stage::Backward) {
        if steps.last().is_some_and(|step| pass.first < step.end) {
            continue;
        }
        let update = updates.get(updates.partition_point(|&update| update < pass.last));
        steps.push(Step {
            first_backward: pass.blocks(&scene.clues.history),
            end: update.map_or(Moment::NEVER, |&update| {
                scene.next_pass(Stage::Forward, update)
            }),
        });
    }
    steps
}

/// `zero_grad()` comes after the forward pass, or not at all before an evaluation.
fn cleared_late(scene: &Scene, steps: &[Step]) -> Option<Proposal> {
    let mut change = Change::default();
    let mut free = None;
    for (index, block) in scene.clues.history.allocations.iter().enumerate() {
        let may_be_gradient = block.is_older() || scene.stage(index) == Stage::Backward;
        if may_be_gradient
            && block.released != Moment::NEVER
            && let Some((Stage::Forward, start)) = scene.pass_at(block.released)
            && block.born < start
            && !scene.is_freed_by_backward(index)
            && scene.is(index, Category::GRADIENT)
        {
            change.end_at(index, start);
            free = scene.clues.free_of(block).or(free);
        }
    }
    if let Some(last) = steps.last() {
        let kept = gradients_of(scene, last);
        for index in kept.filter(|&index| scene.block(index).released > last.end) {
            change.end_at(index, last.end);
        }
    }
    if change.is_empty() {
        return None;
    }
    Some(Proposal {
        waste: Waste::OldGradients { are_zeroed: false },
        site: free.and_then(|(stack, _)| scene.site(scene.clues.code(stack))),
        change,
        is_exact: true,
        cost: Cost::OneLine,
    })
}

fn gradients_of<'a>(scene: &'a Scene, step: &Step) -> impl Iterator<Item = usize> + 'a {
    let blocks = step.first_backward.clone();
    blocks.filter(|&index| scene.is(index, Category::GRADIENT))
}

/// With `set_to_none=False` the first step's gradients stay for good. Each later backward pass makes the same blocks,
/// adds them to those, and frees them. With the cure, these are that step's gradients.
fn never_freed(scene: &Scene, steps: &[Step]) -> Option<Proposal> {
    let (first, later) = steps.split_first()?;
    if later.is_empty() {
        return None;
    }
    let mut change = Change::default();
    let kept = |&index: &usize| scene.block(index).released == Moment::NEVER;
    let gradients: Vec<usize> = gradients_of(scene, first).filter(kept).collect();
    let ranks: Map<usize, Rank> = ranked(scene, first)
        .map(|(rank, index)| (index, rank))
        .collect();
    for &gradient in &gradients {
        change.end_at(gradient, first.end);
    }
    for step in later {
        let twins: Map<Rank, usize> = ranked(scene, step).collect();
        for gradient in &gradients {
            let twin = *twins.get(&ranks[gradient])?;
            change.add_copy(twin, scene.block(twin).released, step.end);
        }
    }
    Some(Proposal {
        waste: Waste::OldGradients { are_zeroed: true },
        site: None,
        change,
        is_exact: true,
        cost: Cost::OneLine,
    })
}

/// Finds a block again in another backward pass. It counts from the end, since only a first pass gets workspaces.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Rank {
    stack: StackId,
    size: u64,
    later_alike: usize,
}

fn ranked<'a>(scene: &'a Scene, step: &Step) -> impl Iterator<Item = (Rank, usize)> + 'a {
    let mut counts: Map<(StackId, u64), usize> = Map::default();
    step.first_backward.clone().rev().map(move |index| {
        let (stack, size) = (scene.block(index).stack, scene.block(index).requested);
        let count = counts.entry((stack, size)).or_default();
        *count += 1;
        let rank = Rank {
            stack,
            size,
            later_alike: *count - 1,
        };
        (rank, index)
    })
}

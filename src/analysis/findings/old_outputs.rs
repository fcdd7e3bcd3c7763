//! Outputs of one step that are still held while the next makes its own.
//!
//! In `logits = model(x)`, Python lets go of the old logits only once the new ones are there:
//!
//! ```text
//! passes   forward  backward  optimizer  forward  backward
//! logits        [==============================]
//! cured         [=======================]
//! ```

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use super::scene::Scene;
use crate::attribute::Stage;
use crate::model::{IndexMap, Map, Moment, Set, StackId};

/// A model returns fewer tensors than this. More that are left of one step are its graph.
const GRAPH_BLOCKS: usize = 16;
/// Where no free has shown them, only this many of a forward pass's last blocks are taken for its outputs. The
/// loss makes a few after them.
const LAST_BLOCKS: usize = 12;

/// A loop makes fewer blocks than this between two calls of its model. It bounds the search for the next.
const MAX_BETWEEN_CALLS: usize = 1024;

/// One block that could go sooner.
struct LeftOver {
    index: usize,
    /// The start of the next step.
    end: Moment,
}

/// Outputs that hold an unused graph are better made without one, so `has_unused_graph` leaves inference out.
pub fn propose(scene: &Scene, has_unused_graph: bool) -> Option<Proposal> {
    if !scene.could_save(Cost::OneLine, |index| is_output(scene, index)) {
        return None;
    }
    let mut found = in_training(scene);
    let is_training = !found.is_empty();
    let is_replaced = |index| is_replaced_by_its_line(scene, index);
    if !is_training && !has_unused_graph && scene.could_save(Cost::OneLine, is_replaced) {
        found = in_inference(scene);
    }

    let mut change = Change::default();
    let mut bytes_by_free: IndexMap<Option<StackId>, u64> = IndexMap::default();
    let mut blocks_by_step: Map<Moment, usize> = Map::default();
    for &LeftOver { index, end } in &found {
        change.end_at(index, end);
        *blocks_by_step.entry(end).or_default() += 1;
        let free = scene.clues.free_of(scene.block(index));
        *bytes_by_free
            .entry(free.map(|(stack, _)| stack))
            .or_default() += scene.block(index).size;
    }
    let free = bytes_by_free
        .iter()
        .filter_map(|(&stack, &bytes)| Some((stack?, bytes)))
        .max_by_key(|&(_, bytes)| bytes);
    let largest = found
        .iter()
        .max_by_key(|left| scene.block(left.index).size)?;
    Some(Proposal {
        waste: Waste::OldOutputs {
            has_graph: blocks_by_step
                .values()
                .any(|&blocks| blocks >= GRAPH_BLOCKS),
            is_training,
            is_free_known: free.is_some(),
        },
        site: scene.site(match free {
            Some((stack, _)) => scene.clues.code(stack),
            None => scene.caller(largest.index),
        }),
        change,
        is_exact: true,
        cost: Cost::OneLine,
    })
}

/// Whether a model made the block, or the line that calls it did, as in `model(x).float()`. A key-value cache is
/// meant for the next step.
fn is_output(scene: &Scene, index: usize) -> bool {
    let is_of_model = match scene.stage(index) {
        Stage::Forward => true,
        Stage::Other if (1..scene.blocks.len()).contains(&index) => {
            scene.stage(index - 1) == Stage::Forward && scene.caller(index - 1) == scene.code(index)
        }
        _ => false,
    };
    is_of_model && scene.is_intermediate(index)
}

/// Whether the loop around the model frees the block. What a module frees may be state that it reads first.
fn is_freed_by_loop(scene: &Scene, index: usize) -> bool {
    scene
        .clues
        .free_of(scene.block(index))
        .is_some_and(|(stack, stage)| {
            matches!(stage, Stage::Other | Stage::Forward) && !scene.clues.is_in_module(stack)
        })
}

/// The blocks that outlive their backward pass, and that the very next step frees.
fn in_training(scene: &Scene) -> Vec<LeftOver> {
    let mut found = Vec::new();
    // Their stacks tell the outputs of the last step, which nothing frees.
    let mut stacks: Set<StackId> = Set::default();
    let next_step =
        |moment| scene.next_pass(Stage::Forward, scene.next_pass(Stage::Backward, moment));
    let (mut backward, mut end) = (Moment::START, Moment::START);
    for (index, block) in scene.blocks.iter().enumerate() {
        if block.born >= backward {
            (backward, end) = (
                scene.next_pass(Stage::Backward, block.born),
                next_step(block.born),
            );
        }
        if block.released <= end || !is_output(scene, index) {
            continue;
        }
        let step_after = next_step(end);
        let is_left_over = if block.released < step_after {
            is_freed_by_loop(scene, index)
        } else {
            step_after == Moment::NEVER
                && (stacks.contains(&block.stack)
                    || is_output_at_failure(scene, index, backward, end))
        };
        if is_left_over {
            stacks.insert(block.stack);
            found.push(LeftOver { index, end });
        }
    }
    found
}

/// A job that dies in its second forward pass has not yet let go of the first one's outputs.
fn is_output_at_failure(scene: &Scene, index: usize, backward: Moment, next_step: Moment) -> bool {
    scene.next_oom(next_step) < scene.next_pass(Stage::Backward, next_step)
        && scene.born_by(backward) - index <= LAST_BLOCKS
}

/// With no backward pass between them, steps show only in that a line frees what it made the time before. Its free
/// is one step late, and a step is as long as from the old block to the new one of the same stack:
///
/// ```text
/// blocks   x  h  logits  best  x  h  logits  (free of the first logits)
///          0  1  2       3     4  5  6       7
/// ```
///
/// A step has 6 - 2 blocks, so the line last finished at 7 - 4. It began again at 5, where the old logits can go.
fn in_inference(scene: &Scene) -> Vec<LeftOver> {
    let mut found = Vec::new();
    let mut by_stack: Map<StackId, Vec<usize>> = Map::default();
    for index in (0..scene.blocks.len()).filter(|&index| is_replaced_by_its_line(scene, index)) {
        by_stack.entry(scene.block(index).stack).or_default();
        found.push(index);
    }
    for (index, block) in scene.blocks.iter().enumerate() {
        if let Some(alike) = by_stack.get_mut(&block.stack) {
            alike.push(index);
        }
    }
    let next_step = |index: usize| {
        let block = scene.block(index);
        let (free, freed_before) = (scene.clues.free_of(block)?.0, scene.born_by(block.released));
        let alike = &by_stack[&block.stack];
        let successor = alike[alike.partition_point(|&other| other < freed_before) - 1];
        // Another module than before means that the loop runs over layers, each of which reads the last one's output.
        if successor == index
            || scene.block(successor).requested != block.requested
            || scene.clues.module_of(successor) != scene.clues.module_of(index)
        {
            return None;
        }
        let line = scene.clues.code(free);
        let last_finished = freed_before - (successor - index);
        let again = (last_finished..=successor)
            .take(MAX_BETWEEN_CALLS)
            .find(|&later| scene.code(later).starts_with(line))?;
        Some(LeftOver {
            index,
            end: scene.block(again).born,
        })
    };
    found.into_iter().filter_map(next_step).collect()
}

/// Whether the line that calls the model frees this output of it.
fn is_replaced_by_its_line(scene: &Scene, index: usize) -> bool {
    let is_own_line = |(free, _): (StackId, Stage)| {
        let line = scene.clues.code(free);
        !line.is_empty() && scene.code(index).starts_with(line)
    };
    matches!(scene.stage(index), Stage::Forward | Stage::Other)
        && is_freed_by_loop(scene, index)
        && scene
            .clues
            .free_of(scene.block(index))
            .is_some_and(is_own_line)
        && is_output(scene, index)
}

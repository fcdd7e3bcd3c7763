//! A graph that is kept, though no backward pass uses it.

use std::ops::Range;

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use super::scene::{Call, Scene};
use super::{autocast, graphless};
use crate::attribute::{Signs, Stage};
use crate::model::{Ending, FrameId, Map, Moment, Set, StackId};

/// A graph holds about half of a call's blocks and bytes, and a key-value cache or a list of hidden states less than
/// a fifth. One part in this tells them apart.
const GRAPH_SHARE: usize = 4;
/// So does this many different stacks, where temporaries thin the share out. Keys, values, hidden states and
/// attention weights have four, and as many again in a first layer that differs.
const GRAPH_STACKS: usize = 12;
/// Fewer blocks than this may simply be what the call returns.
const MIN_GRAPH_BLOCKS: usize = 2;
/// The calls that follow a model's, such as its loss, add to its graph. There are seldom more than this.
const MAX_FOLLOWERS: usize = 8;
/// A batch has no more tensors than this.
const MAX_INPUTS: usize = 4;

pub fn propose(scene: &Scene) -> Option<Proposal> {
    let is_unused =
        |index| scene.stage(index) == Stage::Forward && !scene.is_freed_by_backward(index);
    if !scene.could_save(Cost::OneLine, is_unused) {
        return None;
    }
    let calls = scene.calls();
    let mut change = Change::default();
    // For each line that calls a model, whether its last graph was used.
    let mut was_used: Map<&[FrameId], bool> = Map::default();
    let mut previous_calls: Map<&[FrameId], &Call> = Map::default();
    // The call with the largest graph, and its bytes.
    let mut largest: Option<(&Call, u64)> = None;
    let trained: Vec<usize> = (0..calls.len())
        .filter(|&place| scene.is_trained(&calls[place]))
        .collect();
    for (place, call) in calls.iter().enumerate() {
        let next_trained = trained.get(trained.partition_point(|&other| other < place));
        if next_trained == Some(&place) {
            was_used.insert(call.caller, true);
            continue;
        }
        let Some(graph) = Graph::of(scene, call) else {
            continue;
        };
        let training = next_trained.map_or(Moment::NEVER, |&other| {
            scene.block(calls[other].blocks.start).born
        });
        if !graph.is_unused(scene, call, was_used.get(call.caller).copied(), training) {
            continue;
        }
        was_used.insert(call.caller, false);
        if let Some(previous) = previous_calls.insert(call.caller, call) {
            drop_inputs(scene, previous, call, &mut change);
        }
        drop_graph(
            scene,
            call,
            with_followers(scene, &calls[place..]),
            &mut change,
        );
        if largest.is_none_or(|(_, bytes)| graph.bytes > bytes) {
            largest = Some((call, graph.bytes));
        }
    }
    Some(Proposal {
        waste: Waste::UnusedGraph,
        site: scene.site(largest?.0.caller),
        change,
        is_exact: false,
        cost: Cost::OneLine,
    })
}

/// Whether the call keeps a graph.
pub fn keeps_graph(scene: &Scene, call: &Call) -> bool {
    Graph::of(scene, call).is_some()
}

/// What a call keeps beyond its end, and would not without a graph.
struct Graph {
    bytes: u64,
    /// When its first block is freed.
    dropped: Moment,
}

impl Graph {
    /// `None` if the call keeps none.
    fn of(scene: &Scene, call: &Call) -> Option<Self> {
        let mut kept = Vec::new();
        graphless::ends(
            scene,
            call.blocks.clone(),
            call.caller.len(),
            |index, end| {
                if is_saved(scene, index, end) {
                    kept.push(index);
                }
            },
        );
        let graph = Self {
            bytes: kept.iter().map(|&index| scene.block(index).size).sum(),
            dropped: kept
                .iter()
                .map(|&index| scene.block(index).released)
                .min()?,
        };

        let frees = kept
            .iter()
            .filter_map(|&index| scene.clues.free_of(scene.block(index)));
        let shows_graph = frees
            .clone()
            .any(|(stack, _)| scene.clues.signs(stack).has(Signs::DROPS_GRAPH));
        let frees_would_show = scene.has_operators() && frees.count() > kept.len() / 2;
        if shows_graph || !frees_would_show && looks_like_graph(scene, call, &kept) {
            Some(graph)
        } else {
            None
        }
    }

    /// A graph that no backward pass frees may still have been meant for one: with `retain_graph=True` backward frees
    /// nothing, and a trace may end before it begins. `was_used` is of the same line's previous graph, and `training` is
    /// the start of the next call whose graph a backward pass does free.
    fn is_unused(
        &self,
        scene: &Scene,
        call: &Call,
        was_used: Option<bool>,
        training: Moment,
    ) -> bool {
        let start = scene.block(call.blocks.start).born;
        let backward = scene.next_pass(Stage::Backward, start);
        let oom = scene.next_oom(start);
        if self.dropped < backward.min(oom) || was_used == Some(false) {
            return true;
        }
        if backward != Moment::NEVER {
            return training < backward && was_used.is_none();
        }
        let came_to_an_end = match &scene.clues.recording().run {
            Some(run) => run.ending == Ending::Finished,
            None => was_used.is_none(),
        };
        came_to_an_end && oom == Moment::NEVER || scene.shows(call.blocks.start, Signs::EVALUATES)
    }
}

/// Judges the blocks that a call `kept` where no free shows a graph's destructors. There is at least one.
fn looks_like_graph(scene: &Scene, call: &Call, kept: &[usize]) -> bool {
    // The decorator is nearly always `@torch.no_grad()`, but an optimizer's closure has `@torch.enable_grad()`.
    let first = kept[0];
    if scene.shows(first, Signs::SETS_GRAD_MODE) && !scene.shows(first, Signs::IN_OPTIMIZER) {
        return false;
    }
    let bytes_of = |index: usize| scene.block(index).size;
    let kept_bytes: u64 = kept.iter().copied().map(bytes_of).sum();
    let made_bytes: u64 = call.blocks.clone().map(bytes_of).sum();
    let is_much = kept.len() >= MIN_GRAPH_BLOCKS.max(call.blocks.len() / GRAPH_SHARE)
        && kept_bytes >= made_bytes / GRAPH_SHARE as u64;
    let stacks: Set<StackId> = kept.iter().map(|&index| scene.block(index).stack).collect();
    is_much || stacks.len() >= GRAPH_STACKS
}

/// Whether a block that would have ended at `end` is instead held until after the model's call.
fn is_saved(scene: &Scene, index: usize, end: Moment) -> bool {
    let block = scene.block(index);
    if block.released <= end {
        return false;
    }
    if let Some((stack, _)) = scene.clues.free_of(block)
        && scene.clues.is_in_module(stack)
    {
        return false;
    }
    scene.is_intermediate(index)
}

/// The blocks from the first of `calls` up to the next call of a model from the same line, or of one that trains.
fn with_followers(scene: &Scene, calls: &[Call]) -> Range<usize> {
    let first = &calls[0];
    let backward = scene.next_pass(Stage::Backward, scene.block(first.blocks.start).born);
    let follows = |call: &&Call| {
        call.caller != first.caller
            && scene.block(call.blocks.start).born < backward
            && !scene.is_trained(call)
    };
    let followers = calls[1..].iter().take(MAX_FOLLOWERS).take_while(follows);
    first.blocks.start..followers.last().unwrap_or(first).blocks.end
}

/// A graph also keeps the batch that the loop made just above the `call`. Without it, the `next` batch replaces that.
fn drop_inputs(scene: &Scene, call: &Call, next: &Call, change: &mut Change) {
    let is_input = |&index: &usize| {
        scene.stage(index) == Stage::Other
            && graphless::is_above(scene, scene.code(index), call.caller)
    };
    let is_made_again = |&index: &usize| {
        let next_inputs = scene.blocks[..next.blocks.start].iter().rev();
        next_inputs
            .take(MAX_INPUTS)
            .any(|other| other.stack == scene.block(index).stack)
    };
    let inputs = (0..call.blocks.start)
        .rev()
        .take(MAX_INPUTS)
        .take_while(is_input);
    for index in inputs.filter(is_made_again) {
        change.end_at(index, scene.block(next.blocks.start).born);
    }
}

fn drop_graph(scene: &Scene, call: &Call, blocks: Range<usize>, change: &mut Change) {
    let returned = scene.just_after(call.blocks.end - 1);
    graphless::ends(scene, blocks, call.caller.len(), |index, end| {
        if scene.stage(index) == Stage::Forward && is_saved(scene, index, end) {
            change.end_at(index, autocast::end_with_cache(scene, index, end, returned));
        }
    });
}

//! A repeated module whose activations could be computed again in backward.
//!
//! With a checkpoint, each call keeps only its input. Its other tensors go as they would without a graph, and come back
//! when backward reaches the call:
//!
//! ```text
//!              forward            backward
//! as it is     [==================================]     a tensor of the first call
//!                      [=================]              one of the second
//! cured        [==]                         [=====]
//!                      [==]          [===]
//! ```

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use super::repeated::{self, Kind, Part, Source};
use super::scene::{Call, Scene};
use super::{autocast, graphless, no_grad};
use crate::attribute::{Category, Signs, Stage};
use crate::model::{IndexMap, Metric, Moment};

/// With fewer calls, the one that is computed again holds most of what was saved.
const MIN_CALLS: usize = 2;
/// No model nests its repeated module deeper than this, wrappers included.
const MAX_DEPTH: usize = 16;

/// A module that the model calls repeatedly.
struct Repeated {
    source: Source,
    depth: usize,
    kind: Kind,
    calls: usize,
    /// What the calls keep, less the most that one of them does.
    bytes: u64,
    first_block: usize,
}

pub fn propose(scene: &Scene) -> Option<Proposal> {
    let is_kept = |index| scene.stage(index) == Stage::Forward && is_saved(scene, index);
    if !scene.could_save(Cost::TradeOff, is_kept) {
        return None;
    }
    let peak = scene.clues.history.peak_moment(Metric::Allocated);
    let held_at_peak = |call: &&Call| -> u64 {
        let blocks = scene.blocks[call.blocks.clone()].iter();
        let live = blocks.filter(|block| block.is_live(Metric::Allocated, peak));
        live.map(|block| block.size).sum()
    };
    let model = scene.calls().iter().max_by_key(held_at_peak)?;
    let is_trained = model
        .blocks
        .clone()
        .any(|index| scene.is_freed_by_backward(index));
    if !is_trained && !no_grad::keeps_graph(scene, model) {
        return None;
    }
    let repeated = most_costly(scene, model, Source::Instances)
        .or_else(|| most_costly(scene, model, Source::Frames))?;

    let mut change = Change::default();
    for call in scene.calls() {
        let mut parts = repeated::parts(scene, call, repeated.source, repeated.depth);
        parts.retain(|part| part.kind == repeated.kind);
        for part in &parts {
            checkpoint(scene, call, part, &mut change);
        }
    }
    let code = scene.code(repeated.first_block);
    let outside = calling_line(scene, model, &repeated);
    Some(Proposal {
        waste: Waste::Checkpointing {
            module: match &repeated.kind {
                Kind::Class(class) => Some(class.clone()),
                Kind::Function { .. } => scene.callee_name(code[outside]),
            },
            calls: repeated.calls,
            is_transformers: scene.shows(repeated.first_block, Signs::TRANSFORMERS),
        },
        site: scene.site(&code[..outside]),
        change,
        is_exact: false,
        cost: Cost::TradeOff,
    })
}

/// Whether the block waits for a backward pass. One that an out-of-memory forestalled counts too, unless the pass
/// was an evaluation.
fn is_saved(scene: &Scene, index: usize) -> bool {
    let block = scene.block(index);
    let oom = scene.next_oom(block.born);
    let was_cut_short = oom < block.released
        && oom < scene.next_pass(Stage::Backward, block.born)
        && !scene.shows(index, Signs::EVALUATES);
    (was_cut_short || scene.is_freed_by_backward(index)) && scene.is(index, Category::ACTIVATION)
}

fn most_costly(scene: &Scene, model: &Call, source: Source) -> Option<Repeated> {
    let mut best: Option<Repeated> = None;
    for depth in 1..=MAX_DEPTH {
        let mut by_kind: IndexMap<Kind, Vec<Part>> = IndexMap::default();
        for part in repeated::parts(scene, model, source, depth) {
            by_kind.entry(part.kind.clone()).or_default().push(part);
        }
        for (kind, parts) in by_kind {
            let each: Vec<u64> = parts
                .iter()
                .map(|part| avoidable_bytes(scene, part))
                .collect();
            let bytes = each.iter().sum::<u64>() - each.iter().max()?;
            if parts.len() >= MIN_CALLS && bytes > best.as_ref().map_or(0, |best| best.bytes) {
                best = Some(Repeated {
                    source,
                    depth,
                    kind,
                    calls: parts.len(),
                    bytes,
                    first_block: parts[0].blocks.start,
                });
            }
        }
    }
    best
}

fn avoidable_bytes(scene: &Scene, part: &Part) -> u64 {
    let output = graphless::result_of(scene, part.blocks.clone());
    let inner = part.blocks.clone().filter(|&index| index != output);
    let saved = inner.filter(|&index| is_saved(scene, index));
    saved.map(|index| scene.block(index).size).sum()
}

fn checkpoint(scene: &Scene, call: &Call, part: &Part, change: &mut Change) {
    let output = graphless::result_of(scene, part.blocks.clone());
    let saved: Vec<usize> = part
        .blocks
        .clone()
        .filter(|&index| index != output && is_saved(scene, index))
        .collect();
    let frees = saved.iter().map(|&index| scene.block(index).released);
    let Some(first_free) = frees.min() else {
        return;
    };
    let returned = scene.just_after(part.blocks.end - 1);
    let mut ends: IndexMap<usize, Moment> = saved.iter().map(|&index| (index, returned)).collect();
    graphless::ends(scene, part.blocks.clone(), 0, |index, end| {
        ends.entry(index).and_modify(|known| *known = end);
    });
    let is_backward_known = saved.iter().any(|&index| scene.is_freed_by_backward(index));
    for (index, end) in ends {
        let is_cached = autocast::may_be_cached(scene, index);
        change.end_at(
            index,
            if is_cached {
                scene.just_after(call.blocks.end - 1)
            } else {
                end
            },
        );
        if is_backward_known {
            let again = scene.block(scene.born_by(first_free) - 1).born;
            change.add_copy(index, again, scene.block(index).released);
        }
    }
    // The next call's checkpoint keeps this output until backward is done with that call, even if the graph did not.
    if is_backward_known {
        change.add_copy(output, scene.block(output).released, first_free);
    }
}

/// How many frames of the first call's code lie outside the repeated module.
fn calling_line(scene: &Scene, model: &Call, repeated: &Repeated) -> usize {
    let code = scene.code(repeated.first_block);
    if repeated.source == Source::Frames {
        return model.caller.len() + repeated.depth;
    }
    let modules = code
        .iter()
        .enumerate()
        .filter(|&(_, &frame)| scene.clues.is_forward(frame));
    let names = &scene.clues.recording().names;
    let innermost = scene.clues.module_of(repeated.first_block);
    let inner_levels = innermost.map_or(0, |id| names.outwards(id).count() - 1 - repeated.depth);
    let own_forward = modules.rev().nth(inner_levels);
    own_forward.map_or(model.caller.len(), |(position, _)| position)
}

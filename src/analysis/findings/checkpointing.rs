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

use std::ops::Range;

use super::change::Change;
use super::finding::{ModelLibrary, Waste};
use super::proposal::{Cost, Proposal};
use super::repeated::{self, Kind, Part, Source};
use super::scene::{Call, Scene};
use super::{autocast, graphless, no_grad};
use crate::attribute::{Category, Signs, Stage};
use crate::model::{IndexMap, Metric, Text};

/// With fewer calls, the one that is computed again holds most of what was saved.
const MIN_CALLS: usize = 2;
/// No model nests its repeated module deeper than this, wrappers included.
const MAX_DEPTH: usize = 16;
/// A module that the recorder saw is exact and has a name, so what only stacks show must spare this many times as much.
const FUNCTION_HANDICAP: u64 = 2;

/// A module that the model calls repeatedly.
struct Repeated {
    source: Source,
    depth: usize,
    kind: Kind,
    calls: usize,
    /// What the calls keep, less the most that one of them does.
    bytes: u64,
    first_block: usize,
    last_block: usize,
}

pub fn propose(scene: &Scene) -> Option<Proposal> {
    let is_kept = |index| scene.stage(index) == Stage::Forward && is_saved(scene, index);
    if !scene.could_save(Cost::TradeOff, is_kept) {
        return None;
    }
    let repeated = find_repeated(scene)?;
    let code = scene.code(repeated.first_block);
    let outside = calling_line(scene, &repeated);
    Some(Proposal {
        waste: Waste::Checkpointing {
            module: match &repeated.kind {
                Kind::Class(class) => Some(class.clone()),
                Kind::Function { .. } => scene.callee_name(code[outside]),
            },
            calls: repeated.calls,
            paths: paths_of_torchs(scene, &repeated),
            library: library_of(scene, repeated.first_block),
        },
        site: scene.site(&code[..outside]),
        change: checkpoint_all(scene, &repeated),
        is_exact: false,
        cost: Cost::TradeOff,
    })
}

/// What is best to checkpoint, in the forward pass of the model that holds most at the peak.
fn find_repeated(scene: &Scene) -> Option<Repeated> {
    let peak = scene.clues.history.peak_moment(Metric::Allocated);
    let held_at_peak = |call: &&Call| -> u64 {
        let blocks = scene.blocks[call.blocks.clone()].iter();
        let live = blocks.filter(|block| block.is_live(Metric::Allocated, peak));
        live.map(|block| block.size).sum()
    };
    let model = scene.calls().iter().max_by_key(held_at_peak)?;
    if !scene.is_trained(model) && !no_grad::keeps_graph(scene, model) {
        return None;
    }
    let mut passes = scene.forward_passes();
    let pass = passes.find(|pass| pass.contains(&model.blocks.start))?;
    let module = most_costly(scene, &pass, Source::Instances, 0);
    let function = most_costly(scene, &pass, Source::Frames, model.caller.len());
    match (module, function) {
        (Some(module), Some(function)) if function.bytes > module.bytes * FUNCTION_HANDICAP => {
            Some(function)
        }
        (module, function) => module.or(function),
    }
}

/// Puts a checkpoint around each call of `repeated`, in every forward pass.
fn checkpoint_all(scene: &Scene, repeated: &Repeated) -> Change {
    let mut change = Change::default();
    let (mut last_pass, mut parts) = (0..0, Vec::new());
    for pass in scene.forward_passes() {
        if repeated.source == Source::Frames && has_same_stacks(scene, &last_pass, &pass) {
            // Most passes repeat the one before, and so divide in the same way.
            let distance = pass.start - last_pass.start;
            for Part { blocks, .. } in &mut parts {
                *blocks = blocks.start + distance..blocks.end + distance;
            }
        } else {
            parts = repeated::parts(scene, pass.clone(), repeated.source, repeated.depth);
            parts.retain(|part| part.kind == repeated.kind);
        }
        last_pass = pass.clone();
        let mut previous_start = None;
        for part in &parts {
            // Its input is the last thing that was made before it.
            let input =
                previous_start.map(|start| graphless::result_of(scene, start..part.blocks.start));
            checkpoint(scene, &pass, part, input, &mut change);
            previous_start = Some(part.blocks.start);
        }
    }
    change
}

fn has_same_stacks(scene: &Scene, one: &Range<usize>, other: &Range<usize>) -> bool {
    let stacks =
        |blocks: &Range<usize>| scene.blocks[blocks.clone()].iter().map(|block| block.stack);
    stacks(one).eq(stacks(other))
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

fn most_costly(
    scene: &Scene,
    pass: &Range<usize>,
    source: Source,
    least_depth: usize,
) -> Option<Repeated> {
    let mut best: Option<Repeated> = None;
    for depth in least_depth..least_depth + MAX_DEPTH {
        let mut by_kind: IndexMap<Kind, Vec<Part>> = IndexMap::default();
        for part in repeated::parts(scene, pass.clone(), source, depth) {
            by_kind.entry(part.kind.clone()).or_default().push(part);
        }
        for (kind, parts) in by_kind {
            let each: Vec<u64> = parts
                .iter()
                .map(|part| {
                    avoidable(scene, part)
                        .iter()
                        .map(|&index| scene.block(index).size)
                        .sum()
                })
                .collect();
            let bytes = each.iter().sum::<u64>() - each.iter().max()?;
            let calls = each.iter().filter(|&&bytes| bytes > 0).count();
            if calls >= MIN_CALLS && bytes > best.as_ref().map_or(0, |best| best.bytes) {
                best = Some(Repeated {
                    source,
                    depth,
                    kind,
                    calls,
                    bytes,
                    first_block: parts[0].blocks.start,
                    last_block: parts[parts.len() - 1].blocks.start,
                });
            }
        }
    }
    best
}

/// The blocks that a checkpoint would spare: all that the call saves but its output. One checkpoint around others
/// spares little, and computes everything three times.
fn avoidable(scene: &Scene, part: &Part) -> Vec<usize> {
    let output = graphless::result_of(scene, part.blocks.clone());
    if scene.shows(output, Signs::CHECKPOINTED) {
        return Vec::new();
    }
    let inner = part.blocks.clone().filter(|&index| index != output);
    inner.filter(|&index| is_saved(scene, index)).collect()
}

fn checkpoint(
    scene: &Scene,
    pass: &Range<usize>,
    part: &Part,
    input: Option<usize>,
    change: &mut Change,
) {
    let saved = avoidable(scene, part);
    let returned = scene.just_after(part.blocks.end - 1);
    let pass_end = scene.just_after(pass.end - 1);
    let mut ends = vec![returned; part.blocks.len()];
    graphless::ends(scene, part.blocks.clone(), 0, |index, end| {
        ends[index - part.blocks.start] = end;
    });
    for &index in &saved {
        let end = ends[index - part.blocks.start];
        change.end_at(index, autocast::end_with_cache(scene, index, end, pass_end));
    }

    let in_backward = saved
        .iter()
        .filter(|&&index| scene.is_freed_by_backward(index));
    let frees = in_backward.map(|&index| scene.block(index).released);
    let (Some(first_free), Some(last_free)) = (frees.clone().min(), frees.max()) else {
        return;
    };
    let again = scene.block(scene.born_by(first_free) - 1).born;
    for &index in &saved {
        change.add_copy(index, again, scene.block(index).released);
    }
    // A checkpoint keeps its input, even where the graph did not.
    if let Some(input) = input {
        change.add_copy(input, scene.block(input).released, last_free);
    }
}

fn library_of(scene: &Scene, index: usize) -> Option<ModelLibrary> {
    if scene.shows(index, Signs::TRANSFORMERS) {
        Some(ModelLibrary::Transformers)
    } else if scene.shows(index, Signs::TIMM) {
        Some(ModelLibrary::Timm)
    } else {
        None
    }
}

/// Those of the first and the last instance. A class such as `Sequential` does not tell which modules are meant.
fn paths_of_torchs(scene: &Scene, repeated: &Repeated) -> Option<[Text; 2]> {
    let recording = scene.clues.recording();
    let path_at = |index| {
        let instance =
            recording
                .names
                .instance(repeated::instance_at(scene, index, repeated.depth)?);
        let path = recording.tables.text(instance.path);
        Some(path).filter(|path| instance.is_torchs && !path.is_empty())
    };
    if repeated.source == Source::Frames {
        return None;
    }
    Some([
        path_at(repeated.first_block)?,
        path_at(repeated.last_block)?,
    ])
}

/// How many frames of the first call's code lie outside the repeated module.
fn calling_line(scene: &Scene, repeated: &Repeated) -> usize {
    let code = scene.code(repeated.first_block);
    if repeated.source == Source::Frames {
        return repeated.depth;
    }
    let modules = code
        .iter()
        .enumerate()
        .filter(|&(_, &frame)| scene.clues.is_forward(frame));
    let names = &scene.clues.recording().names;
    let innermost = scene.clues.module_of(repeated.first_block);
    let inner_levels = innermost.map_or(0, |id| names.outwards(id).count() - 1 - repeated.depth);
    let own_forward = modules.rev().nth(inner_levels);
    let outermost = scene.caller(repeated.first_block).len();
    own_forward.map_or(outermost, |(position, _)| position)
}

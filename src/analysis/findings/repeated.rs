//! Divides a forward pass into the calls of the modules or functions at one depth.

use std::ops::Range;

use super::scene::Scene;
use crate::model::names::InstanceId;
use crate::model::{FrameId, Map, StrId, Text};

/// What tells one module's calls from those of another.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// The recorder saw each instance.
    Instances,
    /// Only stacks tell.
    Frames,
}

/// What the calls of a repeated module have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Class(Text),
    /// A function, and the line that calls it.
    Function {
        file: StrId,
        name: StrId,
        caller: FrameId,
    },
}

pub struct Part {
    pub kind: Kind,
    pub blocks: Range<usize>,
}

/// In order. `depth` is the number of modules around an instance, or of frames around a function.
pub fn parts(scene: &Scene, blocks: Range<usize>, source: Source, depth: usize) -> Vec<Part> {
    match source {
        Source::Instances => by_instances(scene, blocks, depth),
        Source::Frames => by_frames(scene, blocks, depth),
    }
}

/// The module around the block that has `depth` others around it.
pub fn instance_at(scene: &Scene, index: usize, depth: usize) -> Option<InstanceId> {
    let names = &scene.clues.recording().names;
    let innermost = scene.clues.module_of(index)?;
    let inner_levels = (names.outwards(innermost).count() - 1).checked_sub(depth)?;
    names.outwards(innermost).nth(inner_levels)
}

fn by_instances(scene: &Scene, blocks: Range<usize>, depth: usize) -> Vec<Part> {
    let names = &scene.clues.recording().names;
    let mut parts: Vec<Part> = Vec::new();
    let mut previous: Option<InstanceId> = None;
    for index in blocks {
        let Some(instance) = instance_at(scene, index, depth) else {
            continue;
        };
        match parts.last_mut() {
            Some(part) if previous == Some(instance) => part.blocks.end = index + 1,
            Some(part) if is_guest(scene, part.blocks.end - 1, index) => continue,
            _ => parts.push(Part {
                kind: Kind::Class(names.instance(instance).class.clone()),
                blocks: index..index + 1,
            }),
        }
        previous = Some(instance);
    }
    parts
}

/// Whether the block at `index` is of a module that belongs to no model, and that the model of the block at `host`
/// calls. transformers wraps some functions in such modules.
fn is_guest(scene: &Scene, host: usize, index: usize) -> bool {
    let names = &scene.clues.recording().names;
    let depth = scene
        .clues
        .module_of(index)
        .map_or(0, |id| names.outwards(id).count());
    let forwards = scene
        .code(index)
        .iter()
        .filter(|&&frame| scene.clues.is_forward(frame));
    instance_at(scene, index, 0) != instance_at(scene, host, 0)
        && scene.caller(index) == scene.caller(host)
        && forwards.count() > depth + 1
}

/// In a loop over layers, all calls come from one line. A new one shows in that the line inside the function goes back:
/// from its last line to the one with which the call opened, or by more than half of its length. A statement of several
/// lines makes it go back too, but not as far:
///
/// ```text
/// lines   41 43 42 48   41 43 42 48   41 43 42 48
/// ```
fn by_frames(scene: &Scene, blocks: Range<usize>, position: usize) -> Vec<Part> {
    let inside = || {
        blocks
            .clone()
            .filter_map(|index| Spot::of(scene, index, position))
    };
    let mut spans: Map<Kind, (u32, u32)> = Map::default();
    for spot in inside() {
        let (first, last) = spans.entry(spot.kind).or_insert((spot.line, spot.line));
        (*first, *last) = (spot.line.min(*first), spot.line.max(*last));
    }
    let mut parts: Vec<Part> = Vec::new();
    let mut previous: Option<Spot> = None;
    let mut opening_line = 0;
    for spot in inside() {
        let (first, last) = spans[&spot.kind];
        let goes_on = previous.is_some_and(|before| {
            before.index + 1 == spot.index
                && before.kind == spot.kind
                && before.callers == spot.callers
                && before.line.saturating_sub(spot.line) <= (last - first) / 2
                && !(before.line == last && spot.line < last && spot.line == opening_line)
        });
        match parts.last_mut() {
            Some(part) if goes_on => part.blocks.end = spot.index + 1,
            _ => {
                opening_line = spot.line;
                parts.push(Part {
                    kind: spot.kind.clone(),
                    blocks: spot.index..spot.index + 1,
                });
            }
        }
        previous = Some(spot);
    }
    parts
}

/// Where the function at one position of the stack was, as a block was made.
struct Spot<'a> {
    index: usize,
    callers: &'a [FrameId],
    kind: Kind,
    line: u32,
}

impl<'a> Spot<'a> {
    /// `None` if the block's stack is not that deep.
    fn of(scene: &Scene<'a>, index: usize, position: usize) -> Option<Self> {
        let (callers, inner) = scene.code(index).split_at_checked(position)?;
        let frame = scene.clues.frames.tables().frame(*inner.first()?);
        Some(Self {
            index,
            callers,
            kind: Kind::Function {
                file: frame.file,
                name: frame.name,
                caller: *callers.last()?,
            },
            line: frame.line,
        })
    }
}

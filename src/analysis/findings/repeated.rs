//! Divides a model's call into the calls of the modules at one depth inside it.

use std::ops::Range;

use super::scene::{Call, Scene};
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

/// In order. Depth 0 is the model itself.
pub fn parts(scene: &Scene, call: &Call, source: Source, depth: usize) -> Vec<Part> {
    match source {
        Source::Instances => by_instances(scene, call, depth),
        Source::Frames => by_frames(scene, call, call.caller.len() + depth),
    }
}

fn by_instances(scene: &Scene, call: &Call, depth: usize) -> Vec<Part> {
    let names = &scene.clues.recording().names;
    let at_depth = |index: usize| {
        let innermost = scene.clues.module_of(index)?;
        let inner_levels = (names.outwards(innermost).count() - 1).checked_sub(depth)?;
        names.outwards(innermost).nth(inner_levels)
    };
    let mut parts: Vec<Part> = Vec::new();
    let mut previous: Option<InstanceId> = None;
    for index in call.blocks.clone() {
        let Some(instance) = at_depth(index) else {
            continue;
        };
        match parts.last_mut() {
            Some(part) if previous == Some(instance) => part.blocks.end = index + 1,
            _ => parts.push(Part {
                kind: Kind::Class(names.instance(instance).class.clone()),
                blocks: index..index + 1,
            }),
        }
        previous = Some(instance);
    }
    parts
}

/// In a loop over layers, all calls come from one line. A new one shows in that the line inside the module's `forward`
/// goes back. A statement of several lines makes it go back too, but not as far:
///
/// ```text
/// lines   41 43 42 48   41 43 42 48   41 43 42 48
/// ```
fn by_frames(scene: &Scene, call: &Call, position: usize) -> Vec<Part> {
    let frame_of = |index: usize| scene.code(index).get(position).copied();
    let kind_of = |index: usize, frame: FrameId| {
        let frame = scene.clues.frames.tables().frame(frame);
        Kind::Function {
            file: frame.file,
            name: frame.name,
            caller: scene.code(index)[position - 1],
        }
    };
    // By how many lines it went back before a block. `None` if the block before is of another call for sure.
    let step_back = |index: usize, frame: FrameId| {
        let before = frame_of(index.checked_sub(1).filter(|_| index > call.blocks.start)?)?;
        let is_same_caller = scene.code(index - 1)[..position] == scene.code(index)[..position]
            && scene.in_one_function(before, frame);
        Some(scene.line(before).saturating_sub(scene.line(frame))).filter(|_| is_same_caller)
    };
    let inside = || {
        call.blocks
            .clone()
            .filter_map(|index| Some((index, frame_of(index)?)))
    };

    let mut longest: Map<Kind, u32> = Map::default();
    for (index, frame) in inside() {
        if let Some(lines @ 1..) = step_back(index, frame) {
            let known = longest.entry(kind_of(index, frame)).or_default();
            *known = lines.max(*known);
        }
    }
    let mut parts: Vec<Part> = Vec::new();
    for (index, frame) in inside() {
        let kind = kind_of(index, frame);
        let goes_on =
            step_back(index, frame).is_some_and(|lines| lines == 0 || lines <= longest[&kind] / 2);
        match parts.last_mut() {
            Some(part) if goes_on => part.blocks.end = index + 1,
            _ => parts.push(Part {
                kind,
                blocks: index..index + 1,
            }),
        }
    }
    parts
}

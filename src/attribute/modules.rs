//! The modules whose calls enclose an allocation.
//!
//! A profiler trace names them. A snapshot shows only that some `forward` ran at some line, so a user's
//! module is named by its file and the first line of its `forward` that the recording shows.

use super::frames::{Class, Marks};
use super::label::{Label, LabelId};
use super::paths::Labeller;
use crate::model::{FrameId, Map, Role, Set, StackId, StrId};

/// Lines of one file are taken for one `forward` if they share a caller and lie no further apart than this.
const MAX_LINE_GAP: u32 = 40;

#[derive(Clone, Copy)]
pub struct ModuleFrame {
    pub kind: LabelId,
    /// Empty unless the file names instances.
    pub instance: StrId,
}

pub struct Modules {
    /// For a frame in a user's `forward`, the frame that stands for all of that function.
    first_lines: Map<FrameId, FrameId>,
}

impl Modules {
    pub fn new(labeller: &Labeller) -> Self {
        let tables = labeller.tables;
        let mut callers: Map<FrameId, Set<Option<FrameId>>> = Map::default();
        for stack in 0..tables.stack_count() as u32 {
            for (entry, caller, _) in entries(labeller, StackId(stack)) {
                callers.entry(entry).or_default().insert(caller);
            }
        }
        let place = |id: FrameId| {
            (
                tables.frame(id).file,
                tables.frame(id).name,
                tables.frame(id).line,
            )
        };
        let mut frames: Vec<FrameId> = callers.keys().copied().collect();
        frames.sort_by_key(|&frame| (place(frame), frame));
        let same_function = |a: &FrameId, b: &FrameId| {
            let ((file, name, line), (next_file, next_name, next_line)) = (place(*a), place(*b));
            (file, name) == (next_file, next_name)
                && next_line - line <= MAX_LINE_GAP
                && !callers[a].is_disjoint(&callers[b])
        };
        let first_lines = frames
            .chunk_by(same_function)
            .flat_map(|lines| lines.iter().map(|&frame| (frame, lines[0])));
        Self {
            first_lines: first_lines.collect(),
        }
    }

    /// The modules around an allocation with this stack and forward stack, outermost first. One in backward counts
    /// under its forward call's.
    pub fn around(
        &self,
        labeller: &mut Labeller,
        (stack, forward): (StackId, StackId),
    ) -> Vec<ModuleFrame> {
        if labeller.is_saved {
            let stored = labeller.tables.stack(forward).iter().rev();
            return stored
                .map(|&frame| ModuleFrame {
                    kind: labeller.label(frame),
                    instance: StrId::EMPTY,
                })
                .collect();
        }
        let own = self.of(labeller, stack);
        if own.is_empty() {
            self.of(labeller, forward)
        } else {
            own
        }
    }

    fn of(&self, labeller: &mut Labeller, stack: StackId) -> Vec<ModuleFrame> {
        let tables = labeller.tables;
        let named = tables
            .stack(stack)
            .iter()
            .rev()
            .filter(|&&frame| labeller.class(frame) == Class::Stated(Role::Module));
        let named: Vec<FrameId> = named.copied().collect();
        // A stack that names its modules needs nothing inferred.
        if !named.is_empty() || labeller.names_modules {
            return named
                .into_iter()
                .map(|frame| ModuleFrame {
                    kind: labeller.label(frame),
                    instance: tables.frame(frame).name,
                })
                .collect();
        }
        let entries = entries(labeller, stack);
        let kind = |(entry, _, callee): (FrameId, _, _)| {
            let frame = self.first_lines.get(&entry).copied().unwrap_or(entry);
            let label = match labeller.class(entry) {
                Class::TorchModule => labeller.module_label(entry, callee),
                _ => labeller.label(frame),
            };
            // A constructor's weights count under the type that it builds.
            let label = labeller.labels.get(label).clone();
            let kind = labeller.labels.add(Label {
                name: label.name.trim_end_matches(".__init__").into(),
                ..label
            });
            ModuleFrame {
                kind,
                instance: StrId::EMPTY,
            }
        };
        entries.into_iter().map(kind).collect()
    }
}

/// Each frame that enters a module, outermost first, with the user's frame that called it and what it calls.
fn entries(
    labeller: &Labeller,
    stack: StackId,
) -> Vec<(FrameId, Option<FrameId>, Option<FrameId>)> {
    let frames = labeller.tables.stack(stack);
    let mut entries: Vec<(FrameId, Option<FrameId>, Option<FrameId>)> = Vec::new();
    let (mut is_called, mut caller) = (false, None);
    for &frame in frames.iter().rev() {
        let (class, marks) = (labeller.class(frame), labeller.marks(frame));
        is_called |= marks.has(Marks::CALLS_MODULE);
        if !matches!(
            class,
            Class::User | Class::Library | Class::TorchModule | Class::Api | Class::Operator
        ) {
            continue;
        }
        if let Some((entry, _, callee @ None)) = entries.last_mut()
            && caller == Some(*entry)
        {
            *callee = Some(frame);
        }
        let builds = class == Class::TorchModule && marks.has(Marks::CONSTRUCTS);
        if builds || is_called && marks.has(Marks::FORWARD) {
            entries.push((frame, caller, None));
            is_called = false;
        }
        caller = if class == Class::Operator {
            caller
        } else {
            Some(frame)
        };
    }
    entries
}

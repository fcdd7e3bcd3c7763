//! The modules whose calls enclose an allocation.
//!
//! A profiler trace and the recorder name them. Any other snapshot shows only that some `forward` ran at some line, so
//! without its source a user's module is named by its file and the first line of its `forward` that the recording shows.

use super::frames::FrameKinds;
use super::label::{Label, LabelId};
use super::labeller::Labeller;
use super::marks::{Class, Marks};
use crate::model::names::{InstanceId, ProgramNames};
use crate::model::{Context, FrameId, Map, Role, Set, StackId, StrId, Text};

/// Lines of one file are taken for one `forward` if they share a caller and lie no further apart than this. Few
/// go longer without allocating.
const MAX_LINE_GAP: u32 = 40;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleFrame {
    pub kind: LabelId,
    /// Empty unless the file names instances.
    pub instance: StrId,
}

/// A frame that enters a module: its `forward`, or the constructor of one of PyTorch's.
struct Entry {
    frame: FrameId,
    caller: Option<FrameId>,
    callee: Option<FrameId>,
}

pub struct Modules {
    /// For a frame in a user's `forward`, the frame that stands for all of that function.
    first_lines: Map<FrameId, FrameId>,
}

impl Modules {
    pub fn new(frames: &FrameKinds) -> Self {
        let tables = frames.tables();
        let mut callers: Map<FrameId, Set<Option<FrameId>>> = Map::default();
        for stack in (0..tables.stack_count() as u32).map(StackId) {
            for entry in entries(frames, stack) {
                callers.entry(entry.frame).or_default().insert(entry.caller);
            }
        }
        let mut lines: Vec<FrameId> = callers.keys().copied().collect();
        lines.sort_by_key(|&id| {
            let frame = tables.frame(id);
            (frame.file, frame.name, frame.line, id)
        });
        let in_one_function = |earlier: &FrameId, later: &FrameId| {
            let (a, b) = (tables.frame(*earlier), tables.frame(*later));
            (a.file, a.name) == (b.file, b.name)
                && b.line - a.line <= MAX_LINE_GAP
                && !callers[earlier].is_disjoint(&callers[later])
        };
        let mut first_lines = Map::default();
        for function in lines.chunk_by(in_one_function) {
            first_lines.extend(function.iter().map(|&line| (line, function[0])));
        }
        Self { first_lines }
    }

    /// Outermost first. An allocation in backward counts under the modules of its forward call.
    pub fn around(
        &self,
        frames: &FrameKinds,
        labeller: &mut Labeller,
        stack: StackId,
        context: &Context,
    ) -> Vec<ModuleFrame> {
        if frames.recording.capabilities.stacks.are_finished() {
            let stated = frames.tables().stack(context.modules).iter().rev();
            return stated
                .map(|&frame| nameless(labeller.label(frames, frame)))
                .collect();
        }
        let own = self.in_stack(frames, labeller, stack);
        if own.is_empty() {
            self.in_stack(frames, labeller, context.forward)
        } else {
            own
        }
    }

    fn in_stack(
        &self,
        frames: &FrameKinds,
        labeller: &mut Labeller,
        stack: StackId,
    ) -> Vec<ModuleFrame> {
        let mut modules = Vec::new();
        for &frame in frames.tables().stack(stack).iter().rev() {
            if frames.class(frame) == Class::Stated(Role::Module) {
                let instance = frames.tables().frame(frame).name;
                modules.push(ModuleFrame {
                    kind: labeller.label(frames, frame),
                    instance,
                });
            }
        }
        let file_names_every_module = !frames.recording.module_calls.is_empty();
        if modules.is_empty() {
            modules.extend(method_of_module(frames, labeller, stack).map(nameless));
        }
        if modules.is_empty() && !file_names_every_module {
            for entry in entries(frames, stack) {
                modules.push(nameless(self.inferred_kind(frames, labeller, &entry)));
            }
        }
        modules
    }

    fn inferred_kind(
        &self,
        frames: &FrameKinds,
        labeller: &mut Labeller,
        entry: &Entry,
    ) -> LabelId {
        let id = if frames.class(entry.frame) == Class::TorchModule {
            labeller.module_label(frames, entry.frame, entry.callee)
        } else if let Some(class) = labeller.class_of(frames, entry.frame) {
            labeller.labels.add(Label::plain(Role::Module, class))
        } else {
            labeller.label(frames, self.first_lines[&entry.frame])
        };
        // A constructor's weights count under the type that it builds.
        let label = labeller.labels.get(id);
        match label.name.strip_suffix(".__init__") {
            Some(built) => labeller.labels.add(Label {
                name: Text::name(built),
                ..Label::clone(label)
            }),
            None => id,
        }
    }
}

/// Outermost first.
pub fn around_instance(
    names: &ProgramNames,
    labeller: &mut Labeller,
    innermost: InstanceId,
) -> Vec<ModuleFrame> {
    let mut modules = Vec::new();
    for id in names.outwards(names.counted_as(innermost)) {
        let module = names.instance(id);
        modules.push(ModuleFrame {
            kind: labeller
                .labels
                .add(Label::plain(Role::Module, module.class.clone())),
            instance: module.path,
        });
    }
    modules.reverse();
    modules
}

/// The class of the innermost frame that is a method of a module. Unlike a `forward`, a method such as Lightning's
/// `training_step` is called without the recorder seeing it.
fn method_of_module(
    frames: &FrameKinds,
    labeller: &mut Labeller,
    stack: StackId,
) -> Option<LabelId> {
    let recording = &frames.recording;
    let own_frames = frames
        .tables()
        .stack(stack)
        .iter()
        .filter(|&&frame| frames.class(frame) == Class::User);
    let mut classes = own_frames.filter_map(|frame| recording.names.classes.get(frame));
    let class = classes.find(|&class| recording.module_calls.contains_key(class))?;
    Some(
        labeller
            .labels
            .add(Label::plain(Role::Module, class.clone())),
    )
}

fn nameless(kind: LabelId) -> ModuleFrame {
    ModuleFrame {
        kind,
        instance: StrId::EMPTY,
    }
}

/// Outermost first. Only a `forward` that `_call_impl` leads to enters a module: one that is called directly, as
/// through `super()`, belongs to the module around it.
fn entries(frames: &FrameKinds, stack: StackId) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut module_is_called = false;
    let mut caller = None;
    for &frame in frames.tables().stack(stack).iter().rev() {
        let (class, marks) = (frames.class(frame), frames.marks(frame));
        module_is_called |= marks.has(Marks::CALLS_MODULE);
        if !matches!(
            class,
            Class::User | Class::Library | Class::TorchModule | Class::Api | Class::Operator
        ) {
            continue;
        }
        if let Some(latest) = entries.last_mut()
            && latest.callee.is_none()
            && caller == Some(latest.frame)
        {
            latest.callee = Some(frame);
        }
        let builds_module = class == Class::TorchModule && marks.has(Marks::CONSTRUCTS);
        if builds_module || module_is_called && marks.has(Marks::FORWARD) {
            entries.push(Entry {
                frame,
                caller,
                callee: None,
            });
            module_is_called = false;
        }
        if class != Class::Operator {
            caller = Some(frame);
        }
    }
    entries
}

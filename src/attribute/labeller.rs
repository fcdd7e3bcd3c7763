//! Turns frames into labels, and stacks into call paths.

use std::cell::RefCell;
use std::sync::Arc;

use super::files::source_names;
use super::frames::FrameKinds;
use super::label::{Label, LabelId, Labels, PathId};
use super::marks::Class;
use super::paths::{Step, readable_steps};
use super::rules::{API_OWNERS, TORCH_MODULES};
use super::source_files::SourceFiles;
use super::{NO_FRAMES, Naming, native, places};
use crate::model::{
    BACKWARD, FRAMES_OMITTED, FrameId, Frames, IndexSet, Map, Role, StackId, Stacks, StrId, Tables,
    Text, module_type,
};

/// Longer paths lose their middle. This bounds the depth of every tree, so walks of one may recurse.
const MAX_STEPS: usize = 400;
/// How much of its inner end such a path keeps. Paths share their outer steps in the tree, but not these.
const INNER_STEPS: usize = 24;
const COMPILED: &str = "[compiled]";

struct FileName {
    shown: Text,
    recorded: Arc<str>,
}

pub struct Labeller {
    pub labels: Labels,
    mode: Frames,
    /// The stacks are call paths already, and must come back unchanged.
    stacks_are_finished: bool,
    files: Map<StrId, FileName>,
    sources: SourceFiles,
    /// By frame id.
    frame_labels: Vec<Option<LabelId>>,
    /// By frame, and the frame that it calls.
    module_labels: Map<(FrameId, Option<FrameId>), LabelId>,
    /// By stack, and the forward stack that it differentiates.
    paths: Map<(StackId, StackId), PathId>,
}

impl Labeller {
    /// `mode` takes the place of the naming's own.
    pub fn new(frames: &FrameKinds, mode: Frames, naming: &Naming) -> Self {
        let (tables, stacks) = (frames.tables(), frames.recording.capabilities.stacks);
        let mut files = IndexSet::default();
        for (id, frame) in (0..).map(FrameId).zip(tables.frames()) {
            if shows_file(frames.class(id), mode) {
                files.insert(frame.file);
            }
        }
        let are_short_already = matches!(
            stacks,
            Stacks::Finished {
                full_paths: false,
                ..
            }
        );
        Self {
            labels: Labels::default(),
            mode,
            stacks_are_finished: stacks.are_finished(),
            files: file_names(tables, files, naming.full_paths || are_short_already),
            sources: SourceFiles::new(naming.source_root.as_deref()),
            frame_labels: vec![None; tables.frames().len()],
            module_labels: Map::default(),
            paths: Map::default(),
        }
    }

    /// For a stack in backward, `forward` is that of the call which it differentiates, if it is known.
    #[inline]
    pub fn path(&mut self, frames: &FrameKinds, stack: StackId, forward: StackId) -> PathId {
        match self.paths.get(&(stack, forward)) {
            Some(&path) => path,
            None => self.new_path(frames, stack, forward),
        }
    }

    fn new_path(&mut self, frames: &FrameKinds, stack: StackId, forward: StackId) -> PathId {
        let raw = frames.tables().stack(stack);
        let mut path = self.literal_path(frames, raw);
        if path.is_empty() {
            path = self.readable_path(frames, raw, frames.tables().stack(forward));
        }
        if path.is_empty() {
            path.push(self.labels.group(if raw.is_empty() {
                NO_FRAMES
            } else {
                "[outside the program]"
            }));
        }
        if path.len() > MAX_STEPS {
            let omitted = self.labels.group(FRAMES_OMITTED);
            path.splice(
                MAX_STEPS - INNER_STEPS - 1..path.len() - INNER_STEPS,
                [omitted],
            );
            path.shrink_to_fit();
        }
        let path = self.labels.add_path(path);
        self.paths.insert((stack, forward), path);
        path
    }

    /// Every frame that the mode shows. Empty in the usual mode, which chooses among them.
    fn literal_path(&mut self, frames: &FrameKinds, stack: &[FrameId]) -> Vec<LabelId> {
        let shows_all = self.stacks_are_finished || self.mode == Frames::All;
        if !shows_all && self.mode == Frames::Auto {
            return Vec::new();
        }
        let mut path = Vec::new();
        for &frame in stack.iter().rev() {
            let class = frames.class(frame);
            if shows_all || !class.is_native() && class != Class::Stated(Role::Native) {
                path.push(self.label(frames, frame));
            }
        }
        path
    }

    fn readable_path(
        &mut self,
        frames: &FrameKinds,
        mut stack: &[FrameId],
        forward: &[FrameId],
    ) -> Vec<LabelId> {
        let mut path = Vec::new();
        let engine_depth = frames.engine_depth(stack);
        if engine_depth.is_some() || !forward.is_empty() {
            path.push(self.labels.group(BACKWARD));
            self.push_steps(frames, forward, &mut path);
        }
        // A profiler's spans nest exactly, and those outside the engine only lead to the call of backward().
        if let Some(depth) = engine_depth
            && stack
                .get(depth)
                .is_some_and(|&frame| matches!(frames.class(frame), Class::Stated(_)))
        {
            stack = &stack[..depth];
        }
        self.push_steps(frames, stack, &mut path);
        path
    }

    fn push_steps(&mut self, frames: &FrameKinds, stack: &[FrameId], path: &mut Vec<LabelId>) {
        for Step { frame, callee } in readable_steps(frames, stack) {
            let label = if frames.class(frame) == Class::TorchModule {
                self.module_label(frames, frame, callee)
            } else {
                self.label(frames, frame)
            };
            // A node's own span only repeats the engine's span around it.
            let repeats_operator =
                path.last() == Some(&label) && self.labels.get(label).role == Role::Operator;
            if !repeats_operator {
                path.push(label);
            }
        }
    }

    pub fn label(&mut self, frames: &FrameKinds, frame: FrameId) -> LabelId {
        if let Some(label) = self.frame_labels[frame.0 as usize] {
            return label;
        }
        let mut label = self.new_label(frames, frame);
        if matches!(label.role, Role::User | Role::Library)
            && let Some(class) = self.class_of(frames, frame)
        {
            label.name = Text::name(&format!("{class}.{}", label.name));
        }
        let label = self.labels.add(label);
        self.frame_labels[frame.0 as usize] = Some(label);
        label
    }

    /// The class that defines the frame's function, by the recorder or else by the source.
    pub fn class_of(&mut self, frames: &FrameKinds, id: FrameId) -> Option<Text> {
        if let Some(class) = frames.recording.names.classes.get(&id) {
            return Some(class.clone());
        }
        if self.stacks_are_finished {
            return None;
        }
        let frame = frames.tables().frame(id);
        let source = self.sources.get(&self.files.get(&frame.file)?.recorded)?;
        let function = resumed_function(frames.raw_name(id));
        source.class_of(function, frame.line).map(Text::name)
    }

    fn new_label(&self, frames: &FrameKinds, id: FrameId) -> Label {
        let (frame, name) = (frames.tables().frame(id), frames.raw_name(id));
        let operator = |name: &str| Label::plain(Role::Operator, Text::name(name));
        let located = |role, name: &str| {
            let mut label = Label::plain(role, Text::redacted(name));
            if let Some(file) = self.files.get(&frame.file) {
                label.file = file.shown.clone();
                label.line = frame.line;
                label.source = Some(file.recorded.clone());
            }
            label
        };
        match (frames.class(id), self.mode) {
            // A symbolizer may give a byte offset for a line.
            (Class::Native, _) | (Class::Operator | Class::Node, Frames::All) => Label {
                line: 0,
                ..located(Role::Native, native::without_arguments(name))
            },
            (Class::Operator, _) => operator(&native::operator_name(name).unwrap_or_default()),
            (Class::Node, _) => operator(native::node_name(name).unwrap_or_default()),
            (Class::Compiled, Frames::Auto) => operator(COMPILED),
            (Class::Api, Frames::Auto) => operator(&api_name(frames.raw_file(id), name)),
            (Class::Stated(Role::Module), _) if !self.stacks_are_finished => {
                Label::plain(Role::Module, Text::redacted(module_type(name)))
            }
            (Class::Stated(role), _) => located(role, name),
            (Class::User, Frames::Auto) => located(Role::User, resumed_function(name)),
            (Class::User, _) => located(Role::User, name),
            _ => located(Role::Library, name),
        }
    }

    /// `Linear` in place of `forward linear.py:125`. Where a file holds many modules, the callee tells which.
    pub fn module_label(
        &mut self,
        frames: &FrameKinds,
        frame: FrameId,
        callee: Option<FrameId>,
    ) -> LabelId {
        if let Some(&label) = self.module_labels.get(&(frame, callee)) {
            return label;
        }
        let file = frames
            .raw_file(frame)
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default();
        let called = callee.map_or("", |callee| frames.raw_name(callee));
        let called = called.split('(').next().unwrap_or_default();
        let known = TORCH_MODULES
            .iter()
            .find(|module| module.file == file && called.contains(module.calls));
        // A base class such as `_BatchNorm` is not what people call the module.
        let class = self
            .class_of(frames, frame)
            .filter(|class| !class.starts_with('_'));
        let label = match class.as_deref().or(known.map(|module| module.name)) {
            Some(module) => {
                let name = match frames.raw_name(frame) {
                    "forward" => module.to_owned(),
                    method => format!("{module}.{method}"),
                };
                self.labels
                    .add(Label::plain(Role::Module, Text::name(&name)))
            }
            None => self.label(frames, frame),
        };
        self.module_labels.insert((frame, callee), label);
        label
    }
}

/// Names single frames through a shared reference.
pub struct FrameNames<'a> {
    frames: &'a FrameKinds,
    labeller: RefCell<&'a mut Labeller>,
}

impl<'a> FrameNames<'a> {
    pub(super) fn new(frames: &'a FrameKinds, labeller: &'a mut Labeller) -> Self {
        Self {
            frames,
            labeller: RefCell::new(labeller),
        }
    }

    pub fn label(&self, frame: FrameId) -> Text {
        let mut labeller = self.labeller.borrow_mut();
        let label = labeller.label(self.frames, frame);
        labeller.labels.get(label).text()
    }

    pub fn class(&self, frame: FrameId) -> Option<Text> {
        self.labeller.borrow_mut().class_of(self.frames, frame)
    }
}

fn shows_file(class: Class, mode: Frames) -> bool {
    match class {
        Class::User | Class::Library | Class::TorchModule | Class::Stated(_) => true,
        Class::Api | Class::Compiled | Class::Kernel | Class::Wrapper | Class::Launcher => {
            mode != Frames::Auto
        }
        Class::Operator | Class::Node | Class::Native => mode == Frames::All,
    }
}

fn file_names(tables: &Tables, files: IndexSet<StrId>, as_they_are: bool) -> Map<StrId, FileName> {
    let mut names = Map::default();
    let mut name = |id: StrId, shown: &str| {
        names.insert(
            id,
            FileName {
                shown: Text::name(shown),
                recorded: tables.str(id).into(),
            },
        );
    };
    let (mut cells, mut to_shorten) = (0, Vec::new());
    for id in files {
        match tables.str(id) {
            // "none" is the profiler converter's word for no file, and "??" the symbolizer's.
            "" | "none" | "??" => {}
            path if as_they_are => name(id, path),
            // A cell's file is named by a hash that changes from run to run, so cells are numbered as they are met.
            path if places::is_notebook_cell(path) => {
                cells += 1;
                name(id, &format!("cell#{cells}"));
            }
            _ => to_shorten.push(id),
        }
    }
    let paths: Vec<&str> = to_shorten.iter().map(|&id| tables.str(id)).collect();
    for (id, short) in to_shorten.into_iter().zip(source_names(&paths)) {
        name(id, &short);
    }
    names
}

/// The function and file that stay of a label when lines shift, the checkout moves and generated files are named
/// anew.
pub fn stable_identity(label: &Label) -> (&str, &str) {
    let (directory, numbered) = label
        .file
        .rsplit_once(['/', '\\'])
        .unwrap_or(("", &label.file));
    let mut file = numbered.split('#').next().unwrap_or(numbered);
    if places::is_notebook_cell(&label.file) {
        file = "cell";
    } else if places::is_generated(directory, file) {
        file = COMPILED;
    }
    // One side of a diff may know classes, and the other not.
    let function = match label.role {
        Role::User | Role::Library => label.name.rsplit('.').next().unwrap_or_default(),
        _ => &label.name,
    };
    (resumed_function(function), file)
}

/// `F.relu`, `torch.einsum` or `Tensor.backward`: what stands in for the operator when stacks are Python-only.
fn api_name(file: &str, function: &str) -> String {
    let file = file.replace('\\', "/");
    let owner = API_OWNERS.iter().find(|(ending, _)| file.ends_with(ending));
    format!("{}.{function}", owner.map_or("einops", |(_, owner)| owner))
}

/// `forward` for Dynamo's `torch_dynamo_resume_in_forward_at_380`, whose name shifts with the line.
fn resumed_function(mut name: &str) -> &str {
    while let Some(rest) = name.strip_prefix("torch_dynamo_resume_in_")
        && let Some((function, _line)) = rest.rsplit_once("_at_")
    {
        name = function;
    }
    name
}

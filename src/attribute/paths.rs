//! Raw stacks to readable call paths.
//!
//! Python and native frames are interleaved wrongly from Python 3.11 on, so the two are read as separate
//! sequences: the Python frames make the path, and the native ones add only the operator and autograd node.

use super::files::source_names;
use super::frames::{self, Class, FrameInfo, Marks};
use super::label::{Label, LabelId, Labels, PathId};
use super::places;
use super::rules::TORCH_MODULES;
use super::text::{clean_name, scrub};
use super::{NO_FRAMES, Naming, Pattern, Scope};
use crate::model::{
    BACKWARD, FRAMES_OMITTED, FrameId, IndexSet, Map, Recording, Role, StackId, StrId, Tables,
    module_type,
};

/// Which frames a call path shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Frames {
    /// The user's and libraries' Python frames, then the operator
    #[default]
    Auto,
    /// Every Python frame
    Python,
    /// Native frames too
    All,
}

impl Frames {
    /// As `--frames` spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Python => "python",
            Self::All => "all",
        }
    }
}

/// Longer paths lose their middle. This bounds the depth of every tree, so walks of one may recurse.
pub const MAX_DEPTH: usize = 400;
/// How much of its inner end such a path keeps. Paths share their outer steps in the tree, but not these.
const INNER_STEPS: usize = 24;
const COMPILED: &str = "[compiled]";

pub struct Labeller<'a> {
    pub tables: &'a Tables,
    pub labels: Labels,
    pub(super) info: Vec<FrameInfo>,
    mode: Frames,
    /// Our own pickles hold finished paths, which must come back unchanged.
    pub(super) is_saved: bool,
    /// A profiler trace that names every module which runs.
    pub(super) names_modules: bool,
    files: Map<StrId, String>,
    /// By frame id.
    frame_labels: Vec<Option<LabelId>>,
    /// By frame, and the frame that it calls.
    module_labels: Map<(FrameId, Option<FrameId>), LabelId>,
    /// By stack, and the forward stack that it differentiates.
    paths: Map<(StackId, StackId), PathId>,
}

impl<'a> Labeller<'a> {
    pub fn new(recording: &'a Recording, naming: &Naming) -> Self {
        let (tables, mode) = (&recording.tables, naming.frames);
        let is_saved = recording.saved().is_some();
        let info = frames::classify(tables);
        let shown = tables
            .frames()
            .zip(&info)
            .filter(|(_, info)| shows_file(info.class, mode));
        let files: IndexSet<StrId> = shown
            .map(|(frame, _)| frame.file)
            .filter(|&file| file != StrId::EMPTY)
            .collect();
        let are_short = is_saved && !recording.saved_with_full_paths();
        Self {
            tables,
            labels: Labels::default(),
            mode,
            files: file_names(tables, &files, naming.full_paths || are_short),
            is_saved,
            names_modules: !recording.module_calls.is_empty(),
            frame_labels: vec![None; info.len()],
            module_labels: Map::default(),
            paths: Map::default(),
            info,
        }
    }

    /// The outermost frame of `stack` that runs in a model's `forward`.
    pub fn outermost_forward(&self, stack: StackId) -> Option<FrameId> {
        let is_forward = |frame: &FrameId| {
            self.class(*frame) == Class::User && self.marks(*frame).has(Marks::FORWARD)
        };
        self.tables.stack(stack).iter().copied().rfind(is_forward)
    }

    pub(super) fn class(&self, frame: FrameId) -> Class {
        self.info[frame.0 as usize].class
    }

    pub(super) fn marks(&self, frame: FrameId) -> Marks {
        self.info[frame.0 as usize].marks
    }

    /// Where the autograd engine enters `stack`: its innermost frame there, or the end if Python shows it.
    pub(super) fn engine_depth(&self, stack: &[FrameId]) -> Option<usize> {
        let outermost_python = || stack.iter().rfind(|&&frame| self.class(frame).is_python());
        let by_python =
            || outermost_python().filter(|&&frame| self.marks(frame).has(Marks::ENTERS_BACKWARD));
        stack
            .iter()
            .position(|&frame| self.marks(frame).has(Marks::ENGINE))
            .or_else(|| by_python().map(|_| stack.len()))
    }

    pub fn path(&mut self, stack: StackId, forward: StackId) -> PathId {
        if let Some(&path) = self.paths.get(&(stack, forward)) {
            return path;
        }
        let frames = self.tables.stack(stack);
        let mut path = Vec::new();
        if (self.is_saved || self.mode != Frames::Auto)
            && frames.iter().any(|&frame| self.shows(frame))
        {
            self.push_raw(frames, &mut path);
        } else if let Some(depth) = self
            .engine_depth(frames)
            .or((forward != StackId::EMPTY).then_some(frames.len()))
        {
            path.push(self.labels.group(BACKWARD));
            self.push_readable(self.tables.stack(forward), &mut path);
            // In a profiler trace, what lies outside the engine is the call of backward().
            let is_exact = frames
                .get(depth)
                .is_some_and(|&frame| matches!(self.class(frame), Class::Stated(_)));
            self.push_readable(if is_exact { &frames[..depth] } else { frames }, &mut path);
        } else {
            self.push_readable(frames, &mut path);
        }
        if path.is_empty() {
            path.push(self.labels.group(if frames.is_empty() {
                NO_FRAMES
            } else {
                "[outside the program]"
            }));
        }
        if path.len() > MAX_DEPTH {
            let omitted = self.labels.group(FRAMES_OMITTED);
            path.splice(
                MAX_DEPTH - INNER_STEPS - 1..path.len() - INNER_STEPS,
                [omitted],
            );
            path.shrink_to_fit();
        }
        let path = self.labels.add_path(path);
        self.paths.insert((stack, forward), path);
        path
    }

    /// `path` was made from `stack`.
    pub fn matches(&self, pattern: &Pattern, path: PathId, stack: StackId) -> bool {
        let matches_label = |label: &Label| pattern.regex.is_match(&label.to_string());
        let matches_frame = |&id: &FrameId| {
            let frame = self.tables.frame(id);
            let (name, file) = (self.tables.str(frame.name), self.tables.str(frame.file));
            self.class(id).is_python()
                && pattern
                    .regex
                    .is_match(&format!("{name} {file}:{}", frame.line))
        };
        match pattern.scope {
            Scope::Site => matches_label(self.labels.get(self.labels.site(path))),
            Scope::Shown => self.labels.steps(path).any(matches_label),
            Scope::Stack => {
                self.labels.steps(path).any(matches_label)
                    || self.tables.stack(stack).iter().any(matches_frame)
            }
        }
    }

    /// Whether a mode other than `auto` shows the frame.
    fn shows(&self, frame: FrameId) -> bool {
        let class = self.class(frame);
        self.is_saved
            || self.mode == Frames::All
            || class.is_python()
            || matches!(class, Class::Stated(role) if role != Role::Native)
    }

    fn push_raw(&mut self, frames: &[FrameId], path: &mut Vec<LabelId>) {
        for &frame in frames.iter().rev() {
            if self.shows(frame) {
                path.push(self.label(frame));
            }
        }
    }

    fn push_readable(&mut self, frames: &[FrameId], path: &mut Vec<LabelId>) {
        let is_code =
            |class: Class| class.is_python() || matches!(class, Class::Stated(Role::Module));
        let first_python = frames
            .iter()
            .position(|&frame| is_code(self.class(frame)))
            .unwrap_or(frames.len());
        let node = frames
            .iter()
            .position(|&frame| self.class(frame) == Class::Node);
        // Native frames ahead of the first Python frame are inner to it; the outermost operator there is the one called.
        let inner = &frames[..first_python.min(node.unwrap_or(usize::MAX))];
        let operator = inner
            .iter()
            .rfind(|&&frame| self.class(frame) == Class::Operator)
            .copied();

        let mut steps = Vec::new();
        steps.extend(node.filter(|&at| at > first_python).map(|at| frames[at]));
        for &frame in frames.iter().rev() {
            // Model source that an FX frame stands for.
            let source = self.tables.stack(self.tables.frame(frame).source);
            steps.extend(
                source
                    .iter()
                    .rev()
                    .chain([&frame])
                    .filter(|&&frame| self.is_step(frame)),
            );
        }
        steps.extend(node.filter(|&at| at < first_python).map(|at| frames[at]));
        steps.extend(operator);

        let mut previous: Option<FrameId> = None;
        for (index, &frame) in steps.iter().enumerate() {
            let next = steps.get(index + 1).copied();
            if !self.is_implied(previous, frame, &steps[index + 1..]) {
                let label = if self.class(frame) == Class::TorchModule {
                    self.module_label(frame, next)
                } else {
                    self.label(frame)
                };
                // An operator that only repeats the one before, as a node's own span does the engine's.
                if path.last() != Some(&label) || self.labels.get(label).role != Role::Operator {
                    path.push(label);
                }
            }
            previous = Some(frame);
        }
    }

    fn is_step(&self, frame: FrameId) -> bool {
        use Class::*;
        !matches!(
            self.class(frame),
            Launcher | Wrapper | Operator | Node | Native | Stated(Role::Native)
        )
    }

    /// Whether the neighbouring steps already say what `frame` would.
    fn is_implied(&self, previous: Option<FrameId>, frame: FrameId, rest: &[FrameId]) -> bool {
        let is_operator = |frame| {
            matches!(
                self.class(frame),
                Class::Operator | Class::Stated(Role::Operator)
            )
        };
        let is_aten = |frame| {
            is_operator(frame)
                && self
                    .tables
                    .str(self.tables.frame(frame).name)
                    .starts_with("aten::")
        };
        match (
            previous.map(|previous| self.class(previous)),
            self.class(frame),
        ) {
            // The `python -c` with which multiprocessing starts a worker.
            (None, Class::User) => {
                let frame = self.tables.frame(frame);
                frame.line == 1
                    && self.tables.str(frame.file) == "<string>"
                    && rest.iter().any(|&next| self.class(next) == Class::User)
            }
            (Some(Class::Api), Class::Api) => true,
            (_, Class::Api) => rest
                .iter()
                .take(8)
                .find(|&&next| self.class(next) != Class::Api)
                .is_some_and(|&next| is_operator(next)),
            (Some(Class::Stated(Role::Module)), Class::TorchModule) => true,
            // Operators that another calls on its behalf.
            (_, Class::Stated(Role::Operator)) => previous.is_some_and(is_aten),
            _ => false,
        }
    }

    pub(super) fn label(&mut self, id: FrameId) -> LabelId {
        if let Some(label) = self.frame_labels[id.0 as usize] {
            return label;
        }
        let frame = self.tables.frame(id);
        let name = self.tables.str(frame.name);
        let located = |role, name: &str| Label {
            file: self.files.get(&frame.file).cloned().unwrap_or_default(),
            line: if self.files.contains_key(&frame.file) {
                frame.line
            } else {
                0
            },
            source: frame.file,
            ..Label::plain(role, &scrub(name))
        };
        let is_auto = self.mode == Frames::Auto;
        let label = match self.class(id) {
            Class::Operator if self.mode != Frames::All => Label::plain(
                Role::Operator,
                &frames::operator_name(name).unwrap_or_default(),
            ),
            Class::Node if self.mode != Frames::All => {
                Label::plain(Role::Operator, frames::node_name(name).unwrap_or_default())
            }
            // A symbolizer may give a byte offset for a line.
            Class::Operator | Class::Node | Class::Native => Label {
                line: 0,
                ..located(Role::Native, without_arguments(name))
            },
            Class::Compiled if is_auto => Label::plain(Role::Operator, COMPILED),
            Class::Api if is_auto => {
                Label::plain(Role::Operator, &api_name(self.tables.str(frame.file), name))
            }
            Class::Stated(Role::Module) if !self.is_saved => {
                Label::plain(Role::Module, &scrub(module_type(name)))
            }
            Class::Stated(role) => located(role, name),
            Class::User if is_auto => located(Role::User, resumed_function(name)),
            Class::User => located(Role::User, name),
            _ => located(Role::Library, name),
        };
        let label = self.labels.add(label);
        self.frame_labels[id.0 as usize] = Some(label);
        label
    }

    /// `Linear` in place of `forward linear.py:125`. Where a file holds many modules, the callee tells which.
    pub(super) fn module_label(&mut self, id: FrameId, callee: Option<FrameId>) -> LabelId {
        if let Some(&label) = self.module_labels.get(&(id, callee)) {
            return label;
        }
        let frame = self.tables.frame(id);
        let file = self
            .tables
            .str(frame.file)
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default();
        let called = callee.map_or("", |callee| self.tables.str(self.tables.frame(callee).name));
        let called = called.split('(').next().unwrap_or_default();
        let known = TORCH_MODULES
            .iter()
            .find(|&&(module_file, part, _)| module_file == file && called.contains(part));
        let label = match (known, self.tables.str(frame.name)) {
            (Some((.., module)), "forward") => self.labels.add(Label::plain(Role::Module, module)),
            (Some((.., module)), method) => self
                .labels
                .add(Label::plain(Role::Module, &format!("{module}.{method}"))),
            (None, _) => self.label(id),
        };
        self.module_labels.insert((id, callee), label);
        label
    }
}

fn shows_file(class: Class, mode: Frames) -> bool {
    match class {
        Class::User | Class::Library | Class::TorchModule | Class::Stated(_) => true,
        _ if class.is_python() => mode != Frames::Auto,
        _ => mode == Frames::All,
    }
}

fn file_names(tables: &Tables, files: &IndexSet<StrId>, as_they_are: bool) -> Map<StrId, String> {
    // "none" is the profiler converter's word for no file, and "??" the symbolizer's.
    let files = files
        .iter()
        .map(|&id| (id, tables.str(id)))
        .filter(|(_, path)| !matches!(*path, "none" | "??"));
    if as_they_are {
        return files.map(|(id, path)| (id, clean_name(path))).collect();
    }
    // A cell's file is named by a hash that changes from run to run, so cells are numbered as they are met.
    let (cells, files): (Vec<_>, Vec<_>) =
        files.partition(|(_, path)| places::is_notebook_cell(path));
    let names = source_names(&files.iter().map(|&(_, path)| path).collect::<Vec<_>>());
    let shortened = files
        .iter()
        .zip(names)
        .map(|(&(id, _), name)| (id, clean_name(&name)));
    let cells = cells
        .iter()
        .zip(1..)
        .map(|(&(id, _), number)| (id, format!("cell#{number}")));
    shortened.chain(cells).collect()
}

/// What stays of a label when lines shift, the checkout moves and generated files are named anew.
pub fn stable_identity(label: &Label) -> (&str, &str) {
    let (directory, file) = label
        .file
        .rsplit_once(['/', '\\'])
        .unwrap_or(("", &label.file));
    let file = match file.split('#').next().unwrap_or(file) {
        _ if places::is_notebook_cell(&label.file) => "cell",
        file if places::is_generated(directory, file) => COMPILED,
        file => file,
    };
    (resumed_function(&label.name), file)
}

/// `F.relu`, `torch.einsum` or `Tensor.backward`: what stands in for the operator when stacks are Python-only.
fn api_name(file: &str, function: &str) -> String {
    let file = file.replace('\\', "/");
    let owners = [
        ("nn/functional.py", "F"),
        ("_tensor.py", "Tensor"),
        ("init.py", "init"),
        ("autograd/__init__.py", "autograd"),
        ("torch/functional.py", "torch"),
    ];
    let owner = owners
        .iter()
        .find(|(ending, _)| file.ends_with(ending))
        .map_or("einops", |(_, owner)| owner);
    format!("{owner}.{function}")
}

/// `forward` for Dynamo's `torch_dynamo_resume_in_forward_at_380`, whose name shifts with the line.
fn resumed_function(mut name: &str) -> &str {
    while let Some((function, _)) = name
        .strip_prefix("torch_dynamo_resume_in_")
        .and_then(|rest| rest.rsplit_once("_at_"))
    {
        name = function;
    }
    name
}

fn without_arguments(function: &str) -> &str {
    let opens_arguments = |&(at, _): &(usize, &str)| {
        at > 0 && !function[at..].starts_with("(anonymous") && !function[..at].ends_with("operator")
    };
    function
        .match_indices('(')
        .find(opens_arguments)
        .map_or(function, |(at, _)| &function[..at])
}

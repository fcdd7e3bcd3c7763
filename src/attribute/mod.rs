//! What an allocation is: its readable call path, its modules, its category and its tensor.
//!
//! Allocations are named by their index in the history, and on demand: a report looks at few of them.

mod casts;
mod category;
mod clues;
mod files;
mod frames;
mod inference;
mod label;
mod labeller;
mod marks;
mod modules;
mod native;
mod older;
mod paths;
mod pattern;
mod places;
mod rules;
mod sightings;
mod signs;
mod source_files;
mod stages;
mod tensors;
mod traceback;
mod weights;
mod workspaces;

pub use category::{Category, CategoryRule};
pub use clues::Clues;
pub use files::{input_keys, input_names};
pub use label::{CallPath, Label, LabelId, Labels, PathId, site_depth};
pub use labeller::{FrameNames, stable_identity};
pub use modules::ModuleFrame;
pub use pattern::{Expression, Pattern, Scope};
pub use signs::Signs;
pub use source_files::SourceFiles;
pub use stages::{Pass, Stage};
pub use tensors::{Tensors, describe_tensor};
pub use traceback::path_of_traceback;

use std::cell::OnceCell;
use std::path::PathBuf;

use crate::model::names::InstanceId;
use crate::model::{ContextId, Evidence, Frames, Map, Role, StackId, StrId, Tensor, Text, units};
use crate::replay::Allocation;
use category::Categories;
use labeller::Labeller;
use modules::Modules;

pub const BEFORE_RECORDING: &str = "[before recording]";
pub const NO_FRAMES: &str = "[no frames]";
pub const OTHER_THREADS: &str = "[other threads]";

/// How allocations are to be named.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Naming {
    /// Which frames call paths show.
    pub frames: Frames,
    /// Show whole file paths, which may hold home directories and user names.
    pub full_paths: bool,
    /// Category rules, tried in order before the built-in ones.
    pub categories: Vec<CategoryRule>,
    /// The folder with the program's source, from which methods get their classes.
    pub source_root: Option<PathBuf>,
}

/// Everything by which an allocation is named or grouped. Many allocations have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub path: PathId,
    pub category: Category,
    /// The category before the user's moves, which are the rules with `from:`.
    pub unmoved_category: Category,
    /// Set if the category is inferred from sizes and numbers of blocks.
    pub evidence: Option<Evidence>,
    pub stack: StackId,
    pub context: ContextId,
    /// Its id among the [`Tensors`], if something is known of its tensor.
    pub tensor: Option<u32>,
    /// The module that made it or owns it, if the recorder saw one.
    pub module: Option<InstanceId>,
}

/// What the file tells of an allocation that has no stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stackless {
    group: &'static str,
    /// The stack of its free, if it is older than the trace.
    free: StackId,
    /// 0 for memory that is only counted, and is no one block.
    requested: u64,
}

/// Names the allocations of one device, and remembers what it has worked out.
pub struct Attribution {
    pub clues: Clues,
    naming: Naming,
    labeller: Labeller,
    categories: Categories,
    modules: OnceCell<Modules>,
    /// By the stacks that show them: the allocation's own, its forward call's, and the stated one.
    enclosing: Map<[StackId; 3], Vec<ModuleFrame>>,
    /// The same for the modules that the recorder saw.
    around_instances: Map<InstanceId, Vec<ModuleFrame>>,
    stackless_paths: Map<Stackless, PathId>,
    shapes: Map<StrId, Text>,
}

impl Attribution {
    pub fn new(clues: Clues, naming: &Naming) -> Self {
        Self {
            labeller: Labeller::new(&clues.frames, naming.frames, naming),
            categories: Categories::new(&naming.categories, clues.recording()),
            naming: naming.clone(),
            modules: OnceCell::new(),
            enclosing: Map::default(),
            around_instances: Map::default(),
            stackless_paths: Map::default(),
            shapes: Map::default(),
            clues,
        }
    }

    pub fn naming(&self) -> &Naming {
        &self.naming
    }

    pub fn labels(&self) -> &Labels {
        &self.labeller.labels
    }

    /// For work that reads the clues at length, and names only a few frames.
    pub fn with_frame_names(&mut self) -> (&Clues, FrameNames<'_>) {
        let names = FrameNames::new(&self.clues.frames, &mut self.labeller);
        (&self.clues, names)
    }

    /// The label of a row that is not code, such as a category.
    pub fn group(&mut self, name: &str) -> LabelId {
        self.labeller.labels.group(name)
    }

    #[inline]
    pub fn origin(&mut self, index: usize) -> Origin {
        let path = self.path(index);
        let allocation = self.clues.allocation(index);
        let (stack, context) = (allocation.stack, allocation.context);
        let (unmoved_category, evidence) = self.unmoved_category(index, path);
        let matches = |pattern: &Pattern| {
            pattern.matches(&self.clues.frames, &self.labeller.labels, path, stack)
        };
        let category = self.categories.after_moves(path, unmoved_category, matches);
        Origin {
            path,
            category,
            unmoved_category,
            evidence: evidence.filter(|_| category == unmoved_category),
            stack,
            context,
            tensor: self.clues.tensors.id_of(index),
            module: self.clues.module_of(index),
        }
    }

    fn unmoved_category(&mut self, index: usize, path: PathId) -> (Category, Option<Evidence>) {
        let allocation = self.clues.allocation(index);
        let matches = |pattern: &Pattern| {
            pattern.matches(
                &self.clues.frames,
                &self.labeller.labels,
                path,
                allocation.stack,
            )
        };
        if let Some(category) = self.categories.by_rule(path, allocation.stack, matches) {
            return (category, None);
        }
        if let Some(category) = self.categories.stated(self.clues.context(allocation)) {
            let excerpt = self.clues.recording().excerpt.as_ref();
            let saved = excerpt.and_then(|excerpt| excerpt.inferred.get(&allocation.address));
            return (category, saved.copied());
        }
        let category = self.clues.infer_category(index);
        (category, self.clues.evidence(index, category))
    }

    /// By [`Category`]: the built-in ones, the user's, and those that the file states.
    pub fn category_names(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.categories.names()
    }

    pub fn category_name(&self, category: Category) -> &Text {
        self.categories.name(category)
    }

    /// Whether `pattern` matches allocations of this origin.
    pub fn matches(&self, pattern: &Pattern, origin: &Origin) -> bool {
        pattern.matches(&self.clues.frames, self.labels(), origin.path, origin.stack)
    }

    /// The modules around allocations of this origin, outermost first.
    pub fn modules_around(&mut self, origin: &Origin) -> &[ModuleFrame] {
        let frames = &self.clues.frames;
        if let Some(instance) = origin.module {
            return self.around_instances.entry(instance).or_insert_with(|| {
                modules::around_instance(&frames.recording.names, &mut self.labeller, instance)
            });
        }
        let context = frames.tables().context(origin.context);
        let stacks = [origin.stack, context.forward, context.modules];
        self.enclosing.entry(stacks).or_insert_with(|| {
            let modules = self.modules.get_or_init(|| Modules::new(frames));
            modules.around(frames, &mut self.labeller, origin.stack, context)
        })
    }

    pub fn tensor(&self, origin: &Origin) -> Option<&Tensor> {
        Some(&self.clues.tensors.get(origin.tensor?).tensor)
    }

    /// Such as `layers.3.mlp`. It is empty for a whole model.
    pub fn module_path(&self, origin: &Origin) -> Option<Text> {
        let recording = self.clues.recording();
        Some(
            recording
                .tables
                .text(recording.names.instance(origin.module?).path),
        )
    }

    /// Those of the operator that made allocations of this origin, if the file has them.
    pub fn input_shapes(&mut self, origin: &Origin) -> Option<Text> {
        let tables = self.clues.frames.tables();
        let shapes = tables.context(origin.context).input_shapes;
        if shapes == StrId::EMPTY {
            return None;
        }
        Some(
            self.shapes
                .entry(shapes)
                .or_insert_with(|| tables.text(shapes))
                .clone(),
        )
    }

    /// Every frame of each stack, native ones included, whatever the naming says. The paths are in the table that
    /// is returned with them.
    pub fn whole_stacks(&self, stacks: impl Iterator<Item = StackId>) -> (Labels, Vec<PathId>) {
        let frames = &self.clues.frames;
        let mut labeller = Labeller::new(frames, Frames::All, &self.naming);
        let paths = stacks
            .map(|stack| labeller.path(frames, stack, StackId::EMPTY))
            .collect();
        (labeller.labels, paths)
    }

    /// The call path of an event's stack. `forward` is the call that it differentiates, if it is in backward.
    pub fn path_of_stack(&mut self, stack: StackId, forward: StackId) -> PathId {
        self.labeller.path(&self.clues.frames, stack, forward)
    }

    /// Never empty. Without a stack, it is a bracketed group and whatever else the file tells.
    #[inline]
    pub fn path(&mut self, index: usize) -> PathId {
        let allocation = *self.clues.allocation(index);
        let forward = self.clues.context(&allocation).forward;
        if allocation.stack != StackId::EMPTY || forward != StackId::EMPTY {
            return self.path_of_stack(allocation.stack, forward);
        }
        let path = self.stackless_path(self.stackless(&allocation));
        let Some(name) = self
            .clues
            .tensors
            .of(index)
            .and_then(|held| held.tensor.name.as_ref())
        else {
            return path;
        };
        let labels = &mut self.labeller.labels;
        let name = labels.group(name);
        labels.add_path([labels.path(path), &[name]].concat())
    }

    fn stackless(&self, allocation: &Allocation) -> Stackless {
        let is_block = allocation.known_address().is_some();
        let was_recording =
            self.clues.history.has_history() || self.clues.frames.tables().stack_count() > 1;
        let mut stackless = Stackless {
            group: NO_FRAMES,
            free: StackId::EMPTY,
            requested: if is_block { allocation.requested } else { 0 },
        };
        if allocation.is_older() {
            stackless.free = allocation.free_stack().unwrap_or_default();
            if was_recording {
                stackless.group = BEFORE_RECORDING;
            }
        } else if !is_block {
            stackless.group = OTHER_THREADS;
        }
        stackless
    }

    /// Such as `[before recording] › freed later in step train.py:9 › 28.0 MiB`.
    fn stackless_path(&mut self, stackless: Stackless) -> PathId {
        if let Some(&path) = self.stackless_paths.get(&stackless) {
            return path;
        }
        let mut steps = vec![self.group(stackless.group)];
        if stackless.free != StackId::EMPTY {
            let free = self.path_of_stack(stackless.free, StackId::EMPTY);
            let labels = &mut self.labeller.labels;
            let site = labels.get(labels.site(free));
            let name = Text::verbatim(&format!("freed later in {}", site.name));
            steps.push(labels.add(Label {
                role: Role::Group,
                name,
                ..Label::clone(site)
            }));
        }
        if stackless.requested > 0 {
            let size = Label::plain(Role::Size, Text::name(&units::size(stackless.requested)));
            steps.push(self.labeller.labels.add(size));
        } else if stackless.group == BEFORE_RECORDING {
            steps.push(self.group("never freed in the trace"));
        }
        let path = self.labeller.labels.add_path(steps);
        self.stackless_paths.insert(stackless, path);
        path
    }
}

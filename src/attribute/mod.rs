//! What an allocation is: its readable call path, its category and its tensor.

mod category;
mod files;
mod frames;
mod label;
mod modules;
mod paths;
mod pattern;
mod places;
mod redact;
mod rules;
mod stages;
mod text;
mod weights;

pub use category::{Category, CategoryRule};
pub use files::{input_keys, input_names};
pub use label::{Label, LabelId, Labels, PathId};
pub use modules::Modules;
pub use paths::{Frames, Labeller, stable_identity};
pub use pattern::{Pattern, Scope};
pub use stages::Stage;
pub use text::{clean, scrub, scrub_remark, scrub_tensor};

use crate::model::{
    Context, Device, Event, IndexMap, Map, Moment, Origin, Recording, Role, StackId, Tensor,
    annotation_kind, units,
};
use crate::replay::{Allocation, Annotation, History};
use category::Categories;
use stages::Stages;

pub const BEFORE_RECORDING: &str = "[before recording]";
pub const NO_FRAMES: &str = "[no frames]";
pub const UNTRACKED: &str = "[other threads]";

/// How allocations are to be named.
#[derive(Clone, Default)]
pub struct Naming {
    /// Which frames call paths show.
    pub frames: Frames,
    /// Show whole file paths, which may hold home directories and user names.
    pub full_paths: bool,
    /// Category rules, tried in order before the built-in ones.
    pub categories: Vec<CategoryRule>,
}

/// Names the allocations of one device, on demand: a report looks at few of them.
pub struct Attribution<'a> {
    pub recording: &'a Recording,
    pub device: &'a Device,
    pub history: &'a History,
    pub labeller: Labeller<'a>,
    /// By start.
    pub annotations: Vec<Annotation>,
    pub stages: Stages,
    categories: Categories,
    weights: weights::Weights,
    /// Paths of allocations with no stack, by group, the stack of the free and the requested size.
    stackless: Map<(&'static str, StackId, u64), PathId>,
}

impl<'a> Attribution<'a> {
    pub fn new(
        recording: &'a Recording,
        device: &'a Device,
        history: &'a History,
        naming: &Naming,
    ) -> Self {
        let labeller = Labeller::new(recording, naming);
        let annotations = history.annotations(recording, device);
        let is_snapshot = matches!(recording.origin, Origin::Snapshot);
        let stages = Stages::new(
            &labeller,
            recording.events_of(device),
            history,
            &annotations,
            is_snapshot,
        );
        let categories = Categories::new(&naming.categories);
        Self {
            recording,
            device,
            history,
            labeller,
            annotations,
            stages,
            categories,
            weights: Default::default(),
            stackless: Map::default(),
        }
    }

    pub fn events(&self) -> &'a [Event] {
        self.recording.events_of(self.device)
    }

    /// The annotations by name, in order of first start. Every `ProfilerStep#N` has one name.
    pub fn annotations_by_kind(&self) -> IndexMap<&'a str, Vec<&Annotation>> {
        let (mut kinds, mut places) = (IndexMap::<_, Vec<_>>::default(), Map::default());
        for annotation in &self.annotations {
            // A name may be long, so each is read once.
            let kind = || annotation_kind(self.recording.tables.str(annotation.name));
            let place = *places
                .entry(annotation.name)
                .or_insert_with(|| kinds.entry(kind()).index());
            if place == kinds.len() {
                kinds.insert(kind(), Vec::new());
            }
            kinds[place].push(annotation);
        }
        kinds
    }

    pub fn labels(&self) -> &Labels {
        &self.labeller.labels
    }

    pub fn context(&self, allocation: &Allocation) -> &'a Context {
        self.recording.tables.context(allocation.context)
    }

    /// The index names an address as it was after the dump, so only the last occupant gets the name.
    pub fn tensor(&self, allocation: &Allocation) -> Option<&'a Tensor> {
        let index = &self.recording.tensors;
        let is_covered = index.device.is_none() || index.device == self.device.id.index();
        (is_covered && allocation.released == Moment::NEVER)
            .then(|| index.by_address.get(&allocation.address))?
    }

    /// What the file tells of the tensor: its name, shape and dtype, or else its operator's input shapes.
    pub fn describe(&self, allocation: &Allocation) -> Option<String> {
        let shapes = Some(
            self.recording
                .tables
                .str(self.context(allocation).input_shapes),
        )
        .filter(|shapes| !shapes.is_empty());
        let text = self
            .tensor(allocation)
            .map(Tensor::to_string)
            .or_else(|| shapes.map(|shapes| format!("from inputs {shapes}")));
        text.as_deref().map(scrub)
    }

    /// Never empty. Without a stack, it is a bracketed group and whatever else the file tells.
    pub fn path(&mut self, allocation: &Allocation) -> PathId {
        let forward = self.context(allocation).forward;
        if allocation.stack != StackId::EMPTY || forward != StackId::EMPTY {
            return self.labeller.path(allocation.stack, forward);
        }
        let was_recorded = self.history.has_history() || self.recording.tables.stack_count() > 1;
        let group = match allocation.is_older() {
            false if allocation.known_address().is_none() => UNTRACKED,
            true if was_recorded => BEFORE_RECORDING,
            _ => NO_FRAMES,
        };
        let free = if allocation.is_older() {
            stages::free_stack(self.events(), allocation)
        } else {
            None
        };
        let size = allocation
            .known_address()
            .map_or(0, |_| allocation.requested);
        let key = (group, free.unwrap_or(StackId::EMPTY), size);
        let path = match self.stackless.get(&key) {
            Some(&path) => path,
            None => {
                let path = self.stackless_path(key);
                *self.stackless.entry(key).or_insert(path)
            }
        };
        let Some(name) = self
            .tensor(allocation)
            .and_then(|tensor| tensor.name.as_deref())
        else {
            return path;
        };
        let labels = &mut self.labeller.labels;
        let name = labels.add(Label::plain(Role::Group, &scrub(name)));
        labels.add_path([labels.path(path), &[name]].concat())
    }

    fn stackless_path(&mut self, (group, free, size): (&str, StackId, u64)) -> PathId {
        let mut path = vec![Label::plain(Role::Group, group)];
        if free != StackId::EMPTY {
            let free = self.labeller.path(free, StackId::EMPTY);
            let site = self.labels().get(self.labels().site(free));
            path.push(Label {
                role: Role::Group,
                name: format!("freed later in {}", site.name),
                ..site.clone()
            });
        }
        path.extend(match size {
            0 => (group == BEFORE_RECORDING)
                .then(|| Label::plain(Role::Group, "never freed in the trace")),
            size => Some(Label::plain(Role::Size, &units::size(size))),
        });
        let labels = &mut self.labeller.labels;
        let path = path.into_iter().map(|label| labels.add(label)).collect();
        labels.add_path(path)
    }
}

//! What a recording shows of one device, however its allocations are to be named.

use std::cell::OnceCell;
use std::sync::Arc;

use super::frames::FrameKinds;
use super::older::Guesses;
use super::signs::Readings;
use super::stages::{StackFacts, Stages};
use super::tensors::Tensors;
use super::workspaces::HopperWorkspaces;
use crate::model::names::InstanceId;
use crate::model::{
    Context, Device, Events, IndexMap, Map, Recording, Set, StackId, annotation_kind,
};
use crate::replay::{Allocation, Annotation, History};

/// The costly parts are worked out on first use.
pub struct Clues {
    pub history: Arc<History>,
    pub tensors: Tensors,
    pub frames: FrameKinds,
    /// Position among the recording's devices.
    pub device_index: usize,
    annotations: OnceCell<Vec<Annotation>>,
    stages: OnceCell<Stages>,
    pub(super) readings: OnceCell<Readings>,
    pub(super) weights: Weights,
    pub(super) hopper_workspaces: OnceCell<HopperWorkspaces>,
}

impl Clues {
    pub fn new(
        recording: Arc<Recording>,
        device_index: usize,
        history: Arc<History>,
        tensors: Tensors,
    ) -> Self {
        Self {
            history,
            tensors,
            frames: FrameKinds::new(recording),
            device_index,
            annotations: OnceCell::new(),
            stages: OnceCell::new(),
            readings: OnceCell::new(),
            weights: Weights::default(),
            hopper_workspaces: OnceCell::new(),
        }
    }

    #[inline]
    pub fn recording(&self) -> &Recording {
        &self.frames.recording
    }

    pub fn device(&self) -> &Device {
        &self.recording().devices[self.device_index]
    }

    pub fn events(&self) -> Events<'_> {
        self.recording().events_of(self.device())
    }

    #[inline]
    pub fn allocation(&self, index: usize) -> &Allocation {
        &self.history.allocations[index]
    }

    #[inline]
    pub fn context(&self, allocation: &Allocation) -> &Context {
        self.recording().tables.context(allocation.context)
    }

    /// The module that owns the allocation's tensor, or else the one whose forward or backward pass made it.
    #[inline]
    pub fn module_of(&self, index: usize) -> Option<InstanceId> {
        let names = self.recording().names.of_device(&self.device().id)?;
        match self.tensors.of(index) {
            Some(held) => held.module,
            None if index < self.history.traced => names.module_at(index),
            None => None,
        }
    }

    /// By start.
    pub fn annotations(&self) -> &[Annotation] {
        self.annotations
            .get_or_init(|| self.history.annotations(self.recording(), self.device()))
    }

    /// The annotations by raw name, in order of first start. Every `ProfilerStep#N` has one name.
    pub fn annotations_by_kind(&self) -> IndexMap<&str, Vec<&Annotation>> {
        let mut kinds: IndexMap<&str, Vec<&Annotation>> = IndexMap::default();
        // A name may be long, so each is read once.
        let mut places = Map::default();
        for annotation in self.annotations() {
            let place = *places.entry(annotation.name).or_insert_with(|| {
                let entry = kinds.entry(annotation_kind(
                    self.recording().tables.str(annotation.name),
                ));
                let place = entry.index();
                entry.or_default();
                place
            });
            kinds[place].push(annotation);
        }
        kinds
    }

    #[inline]
    pub fn stages(&self) -> &Stages {
        self.stages
            .get_or_init(|| Stages::new(&self.frames, &self.history, self.annotations()))
    }

    #[inline]
    pub fn stack_facts(&self, stack: StackId) -> StackFacts {
        self.stages().facts(&self.frames, stack)
    }

    /// What the stack of the allocation's free shows, if the trace has one of its own.
    #[inline]
    pub(super) fn free_facts(&self, allocation: &Allocation) -> Option<StackFacts> {
        self.stages()
            .free_facts(&self.frames, &self.history, allocation)
    }
}

/// What `weights.rs` and `older` have worked out so far.
#[derive(Default)]
pub struct Weights {
    /// Of everything made in setup or before the trace.
    pub early_sizes: OnceCell<Set<u64>>,
    /// The indices of the allocations that hold a parameter at some time.
    pub lineage: OnceCell<Set<usize>>,
    pub guesses: OnceCell<Guesses>,
}

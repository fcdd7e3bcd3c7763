//! Everything that one snapshot, trace or saved state holds.

use std::ops::Range;

use super::names::ProgramNames;
use super::{
    Capabilities, ContextId, DeviceId, EventList, Events, Excerpt, IndexMap, Pool, Run, Set,
    Settings, StackId, StrId, Tables, TensorIndex, Text, Totals,
};

#[derive(Default)]
pub struct Recording {
    pub capabilities: Capabilities,
    /// Set if it holds one moment of a run, and no trace.
    pub excerpt: Option<Box<Excerpt>>,
    /// Set if the recorder made it.
    pub run: Option<Run>,
    /// Empty unless the recorder made it.
    pub names: ProgramNames,
    pub tables: Tables,
    /// The events of all devices; each device owns a range.
    pub events: EventList,
    /// No event's size is above this.
    pub largest_size: u64,
    /// Devices with a segment or an event, in id order.
    pub devices: Vec<Device>,
    pub annotations: Vec<AnnotationEdge>,
    pub settings: Settings,
    /// Those that the file itself names.
    pub tensors: TensorIndex,
    /// By module type, if the file knows every instance.
    pub module_calls: IndexMap<Text, ModuleCalls>,
    /// What the reader had to pass over.
    pub omissions: Vec<Omission>,
    /// Some free request shares its frames list with an earlier object, as under `context="alloc"`.
    pub frees_share_stacks: bool,
    /// It is only an empty list, which a file of any kind may be.
    pub is_bare_and_empty: bool,
    /// It also records pinned host memory, which we do not report.
    pub has_pinned_memory: bool,
}

impl Recording {
    pub fn events_of(&self, device: &Device) -> Events<'_> {
        self.events.part(device.events.clone())
    }

    /// Whether `expandable_segments:True` would take effect. It does not on Windows.
    pub fn can_expand_segments(&self) -> bool {
        !self.settings.were_expandable_segments_refused() && !self.tables.has_file_with(":\\")
    }
}

/// A part of the file that is in no figure or stack.
#[derive(Clone, Copy)]
pub enum Omission {
    /// This many blocks of CPU memory were mapped for sharing between processes.
    SharedCpuBlocks(usize),
    /// The profiler wrote this many spans as invalid JSON.
    InvalidSpans(usize),
}

pub struct Device {
    pub id: DeviceId,
    pub events: Range<usize>,
    /// The state at the dump, in address order.
    pub segments: Vec<Segment>,
    /// The allocator's own counters after each event. Profiler traces only.
    pub totals: Vec<Totals>,
    /// All the memory that it has. Profiler traces only.
    pub total_memory: Option<u64>,
}

impl Device {
    /// With no segments and no events.
    pub fn new(id: DeviceId) -> Self {
        Self {
            id,
            events: 0..0,
            segments: Vec::new(),
            totals: Vec::new(),
            total_memory: None,
        }
    }

    /// The allocated and pending blocks at the dump.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.segments.iter().flat_map(|segment| &segment.blocks)
    }
}

pub struct Segment {
    pub address: u64,
    pub size: u64,
    pub stream: i64,
    pub pool: Pool,
    /// `None` in the made-up segments of PyTorch's profiler converter.
    pub small: Option<bool>,
    pub expandable: bool,
    /// The allocated and pending blocks; what lies between them is free.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub size: u64,
    pub requested: u64,
    /// Freed by the program, but still in use by another stream.
    pub pending: bool,
    pub stack: StackId,
    pub context: ContextId,
}

/// One start or end of a `record_function`. Either half of a pair may be missing.
#[derive(Clone, Copy)]
pub struct AnnotationEdge {
    pub name: StrId,
    pub start: bool,
    /// `None` applies to every device.
    pub device: Option<u32>,
    /// Nanoseconds, on the clock of [`Event::time`].
    pub time: i64,
}

/// How one module type was called.
#[derive(Default)]
pub struct ModuleCalls {
    /// Every instance that ran, whether or not it allocated.
    pub instances: Set<StrId>,
    /// Nanoseconds; a call nested in another of the same type counts once. Only a profiler trace has it.
    pub wall: Option<u64>,
}

impl ModuleCalls {
    pub fn add_wall(&mut self, nanoseconds: u64) {
        self.wall = Some(self.wall.unwrap_or(0).saturating_add(nanoseconds));
    }
}

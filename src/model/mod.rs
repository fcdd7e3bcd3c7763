//! A recording as plain data. Strings, frames, stacks and contexts are stored once and named by typed ids.

mod device;
mod event;
mod saved;
mod settings;
mod tables;
mod tensor;
pub mod units;

use std::ops::Range;

pub use device::DeviceId;
pub use event::{Action, Context, ContextId, Event, Moment, Pool, Totals};
pub use saved::{Certainty, Metric, Peaks, Phase, SAVED_VERSION, Saved, SavedNaming};
pub use settings::Settings;
pub use tables::{Frame, FrameId, Role, StackId, StrId, Tables};
pub use tensor::{Tensor, TensorIndex};

/// The one hasher of the crate. It is seeded per process, so no output may follow a map's order.
pub type Hasher = foldhash::fast::RandomState;
pub type Map<K, V> = std::collections::HashMap<K, V, Hasher>;
pub type Set<K> = std::collections::HashSet<K, Hasher>;
pub type IndexSet<K> = indexmap::IndexSet<K, Hasher>;
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, Hasher>;

/// The label above everything allocated in backward, and the name of the frame that marks it in a profiler stack.
pub const BACKWARD: &str = "[backward]";

/// Stands for the middle of a very deep stack.
pub const FRAMES_OMITTED: &str = "[frames omitted]";

/// The type in a profiler's name for a module instance: `Linear` for `Linear_0`.
pub fn module_type(instance: &str) -> &str {
    instance
        .rsplit_once('_')
        .filter(|(_, number)| number.parse::<u64>().is_ok())
        .map_or(instance, |(name, _)| name)
}

/// `ProfilerStep#12` without its number, so that all steps count as one annotation.
pub fn annotation_kind(name: &str) -> &str {
    if name.starts_with("ProfilerStep#") {
        "ProfilerStep"
    } else {
        name
    }
}

/// On Unix or on Windows, wherever we run.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\']) || path.as_bytes().get(1) == Some(&b':')
}

/// Everything that one input file holds.
#[derive(Default)]
pub struct Recording {
    pub(crate) origin: Origin,
    pub(crate) tables: Tables,
    /// The events of all devices; each device owns a range.
    pub(crate) events: Vec<Event>,
    /// No event's size is above this.
    pub(crate) largest_size: u64,
    /// Devices with a segment or an event, in id order.
    pub(crate) devices: Vec<Device>,
    pub(crate) annotations: Vec<AnnotationEdge>,
    pub(crate) settings: Settings,
    pub(crate) tensors: TensorIndex,
    /// Some free request shares its frames list with an earlier object, as under `context="alloc"`.
    pub(crate) frees_share_stacks: bool,
    /// It is only an empty list, which a file of any kind may be.
    pub(crate) is_bare_and_empty: bool,
    /// It also records pinned host memory, which we do not report.
    pub(crate) has_pinned_memory: bool,
    /// Kernels ran on a GPU, but the memory events are all the CPU's.
    pub(crate) lacks_gpu_memory: bool,
    /// By module type. Profiler traces only.
    pub(crate) module_calls: IndexMap<String, ModuleCalls>,
    /// What the reader had to pass over, in words for the report.
    pub(crate) notes: Vec<String>,
}

impl Recording {
    pub(crate) fn events_of(&self, device: &Device) -> &[Event] {
        &self.events[device.events.clone()]
    }

    pub(crate) fn saved(&self) -> Option<&Saved> {
        if let Origin::Saved(saved) = &self.origin {
            Some(saved)
        } else {
            None
        }
    }

    /// Whether it is a saved state whose frames have whole file paths. Version 1 does not say, but then some
    /// start at a root.
    pub(crate) fn saved_with_full_paths(&self) -> bool {
        let has_root = |frame: &Frame| is_absolute(self.tables.str(frame.file));
        self.saved().is_some_and(|saved| match &saved.naming {
            Some(naming) => naming.full_paths,
            None => self.tables.frames().any(has_root),
        })
    }

    /// Whether segments, streams and requested sizes are known.
    pub(crate) fn has_segments(&self) -> bool {
        match &self.origin {
            Origin::Snapshot => true,
            Origin::Profiler | Origin::Converted => false,
            Origin::Saved(saved) => saved.has_segments,
        }
    }
}

/// What wrote the file.
#[derive(Default)]
pub enum Origin {
    #[default]
    Snapshot,
    /// `torch.profiler`: block sizes and totals, but no segments and no requested sizes.
    Profiler,
    /// A profiler trace that `profile_plot` gave the form of a snapshot. Its segments are made up.
    Converted,
    /// Our own `pickle` output.
    Saved(Box<Saved>),
}

pub struct Device {
    pub id: DeviceId,
    pub events: Range<usize>,
    /// The state at the dump, in address order.
    pub segments: Vec<Segment>,
    /// The allocator's own counters after each event. Profiler traces only.
    pub totals: Vec<Totals>,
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
    /// Nanoseconds; a call nested in another of the same type counts once.
    pub wall: u64,
}

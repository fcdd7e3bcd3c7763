//! A recording as plain data. Strings, frames, stacks and contexts are stored once and named by typed ids.

mod capabilities;
mod device;
mod event;
mod events;
mod evidence;
mod excerpt;
mod gpus;
mod ids;
mod log;
mod metric;
pub mod names;
pub mod names_format;
mod prediction;
pub mod recorder_format;
mod recording;
mod redact;
mod run;
pub mod saved_format;
mod settings;
mod tables;
mod tensor;
mod text;
pub mod units;

pub use capabilities::{Capabilities, EventSizes, Frames, Stacks};
pub use device::DeviceId;
pub use event::{Action, Context, ContextId, Event, Moment, Pool, Totals};
pub use events::{EventList, Events};
pub use evidence::Evidence;
pub use excerpt::{Cause, DevicePeaks, Excerpt, JudgedOom, Phase, Shortage};
pub use gpus::{GPUS, Gpu, gpus_of_size};
pub use ids::{FrameId, StackId, StrId};
pub use log::{Backend, Log, LoggedMessage, Message, MessageKind, PrintedFrame, Rounded};
pub use metric::{Certainty, Metric, Peaks};
pub use prediction::{Cluster, LeftOut, Overflow, Prediction, Remarks};
pub use recording::{AnnotationEdge, Block, Device, ModuleCalls, Omission, Recording, Segment};
pub use run::{Ending, FirstRun, Run, Target};
pub use settings::{Setting, Settings};
pub use tables::{Frame, Role, Tables};
pub use tensor::{Tensor, TensorIndex};
pub use text::Text;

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
    match instance.rsplit_once('_') {
        Some((name, number)) if number.parse::<u64>().is_ok() => name,
        _ => instance,
    }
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

//! Chrome traces of `torch.profiler`. Events come in no useful order, so they are first gathered in compact
//! form; then spans are nested, and each memory event gets the spans around it as its stack.

mod entry;
mod events;
mod memory;
mod stacks;

use memchr::memmem;

use super::error::{ReadError, Result};
use crate::model::units::count;
use crate::model::{
    DeviceId, FrameId, IndexMap, IndexSet, Map, Origin, Recording, StackId, StrId, Totals,
};

/// All times are nanoseconds.
#[derive(Default)]
pub struct Trace {
    recording: Recording,
    /// By the text of `pid` and `tid`.
    threads: IndexMap<Vec<u8>, Thread>,
    devices: IndexSet<DeviceId>,
    memory: Vec<MemoryEvent>,
    /// The frame for each span name, by span kind.
    frames: Map<(StrId, SpanKind), FrameId>,
    /// Thread and time at which each forward-to-backward flow starts, by flow id.
    flow_starts: Map<i64, (u32, i64)>,
    /// The flow that ends at a thread and time.
    flow_ends: Map<(u32, i64), i64>,
    /// Events that were not valid JSON.
    skipped: usize,
    ran_on_gpu: bool,
    scratch: Vec<u8>,
}

#[derive(Default)]
struct Thread {
    spans: Vec<Span>,
    /// Apart from the rest because they do not nest: one begins inside `__enter__` and ends inside `__exit__`.
    annotations: Vec<Span>,
}

/// Of spans that start and end together, the earlier kind encloses the later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum SpanKind {
    Annotation,
    Python,
    /// The autograd engine's evaluation of one node.
    Backward,
    Operator,
}

#[derive(Clone, Copy)]
struct Span {
    start: i64,
    end: i64,
    frame: FrameId,
    /// The line of the parent that made this call; 0 if unknown.
    called_from: u32,
    /// Ties a backward span to its forward operator; [`NONE`] if absent.
    sequence: u32,
    input_shapes: StrId,
    /// Index of the enclosing span, or [`NONE`].
    parent: u32,
    kind: SpanKind,
}

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct MemoryEvent {
    time: i64,
    /// Orders events of one thread that share a time.
    order: i64,
    thread: u32,
    device: u32,
    address: u64,
    /// Negative for a free.
    bytes: i64,
    /// The oldest releases give none.
    totals: Option<Totals>,
    out_of_memory: bool,
    stack: StackId,
    forward: StackId,
    input_shapes: StrId,
}

/// Whether a JSON array that starts with `head` lists trace events, as the legacy profiler's does.
pub fn is_event_list(head: &[u8]) -> bool {
    let head = &head[..head.len().min(4096)];
    memmem::find(head, b"\"ph\"")
        .is_some_and(|at| memmem::find(&head[..at], b"traceEvents").is_none())
}

pub fn finish(mut trace: Trace) -> Result<Recording> {
    if trace.memory.is_empty() {
        return Err(ReadError::NoMemoryEvents);
    }
    trace.memory.sort_by_key(|event| (event.time, event.order));
    trace.assign_stacks()?;
    trace.assign_devices();
    if trace.skipped > 0 {
        trace.recording.notes.push(format!(
            "The profiler wrote invalid JSON for {}; they are missing from the stacks, but no memory event is.",
            count(trace.skipped, "span")
        ));
    }
    let has_gpu_memory = trace
        .recording
        .devices
        .iter()
        .any(|device| device.id != DeviceId::Cpu);
    trace.recording.lacks_gpu_memory = trace.ran_on_gpu && !has_gpu_memory;
    trace.recording.origin = Origin::Profiler;
    Ok(trace.recording)
}

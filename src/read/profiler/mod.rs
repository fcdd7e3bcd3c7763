//! Chrome traces of `torch.profiler`.
//!
//! Their entries come in no useful order, so [`events`] first gathers them in compact form. Then [`spans`] are nested,
//! [`stacks`] gives each memory event the spans around it, and [`memory`] makes a trace for each device.

mod entry;
mod events;
mod forward;
mod memory;
mod modules;
mod names;
mod spans;
mod stacks;
mod threads;

use memchr::memmem;

use super::error::{ReadError, Result};
use super::identify::HEAD_BYTES;
use crate::model::{
    Capabilities, DeviceId, EventSizes, FrameId, IndexSet, Map, Omission, Recording, StackId,
    Stacks, StrId, Totals,
};
use forward::Flows;
use spans::SpanKind;
use threads::{ThreadId, Threads};

/// What has been gathered of a trace. All times are nanoseconds.
#[derive(Default)]
pub struct Trace {
    /// So far, only its tables and annotations.
    recording: Recording,
    threads: Threads,
    devices: IndexSet<DeviceId>,
    memory: Vec<MemoryEvent>,
    /// The frame for each name and kind of span.
    frames: Map<(StrId, SpanKind), FrameId>,
    flows: Flows,
    /// How many spans were not valid JSON.
    invalid_spans: usize,
    ran_on_gpu: bool,
    /// The bytes of each GPU, by index, from `deviceProperties`.
    pub gpu_memory: Map<u32, u64>,
    scratch: Vec<u8>,
}

#[derive(Clone, Copy)]
struct MemoryEvent {
    time: i64,
    /// Orders events of one thread that share a time.
    order: i64,
    thread: ThreadId,
    /// A place in [`Trace::devices`].
    device: u32,
    address: u64,
    /// Negative for a free.
    bytes: i64,
    /// The allocator's counters after it. The oldest releases give none.
    totals: Option<Totals>,
    out_of_memory: bool,
    stack: StackId,
    forward: StackId,
    input_shapes: StrId,
}

impl MemoryEvent {
    fn is_free(&self) -> bool {
        self.bytes < 0
    }

    fn is_allocation(&self) -> bool {
        self.change() > 0
    }

    /// What it adds to the allocated bytes.
    fn change(&self) -> i64 {
        if self.out_of_memory { 0 } else { self.bytes }
    }
}

/// Whether a JSON array that starts with `head` lists trace events, as the legacy profiler's does. It may instead
/// list whole traces.
pub fn is_event_list(head: &[u8]) -> bool {
    let head = &head[..head.len().min(HEAD_BYTES)];
    let Some(first_event) = memmem::find(head, b"\"ph\"") else {
        return false;
    };
    memmem::find(&head[..first_event], b"traceEvents").is_none()
}

/// The bytes of each GPU that a trace's `deviceProperties` list, by index.
pub fn gpu_memory(properties: &serde_json::Value) -> Map<u32, u64> {
    let size_of = |gpu: &serde_json::Value| {
        let index = u32::try_from(gpu["id"].as_u64()?).ok()?;
        Some((
            index,
            gpu["totalGlobalMem"].as_u64().filter(|&bytes| bytes > 0)?,
        ))
    };
    let gpus = properties.as_array().into_iter().flatten();
    gpus.filter_map(size_of).collect()
}

impl Trace {
    pub fn finish(mut self) -> Result<Recording> {
        if self.memory.is_empty() {
            return Err(ReadError::NoMemoryEvents);
        }
        let mut recording = self.recording;
        self.memory.sort_by_key(|event| (event.time, event.order));
        self.threads.nest()?;
        recording.module_calls = modules::calls(&self.threads, &recording.tables);
        stacks::assign(
            &mut self.memory,
            &self.threads,
            &self.flows,
            &mut recording.tables,
        );
        memory::add_devices(self.memory, &self.devices, &mut recording);
        for device in &mut recording.devices {
            if let DeviceId::Index(index) = device.id {
                device.total_memory = self.gpu_memory.get(&index).copied();
            }
        }

        if self.invalid_spans > 0 {
            recording
                .omissions
                .push(Omission::InvalidSpans(self.invalid_spans));
        }
        let has_gpu_memory = recording
            .devices
            .iter()
            .any(|device| device.id != DeviceId::Cpu);
        recording.capabilities = Capabilities {
            has_segments: false,
            event_sizes: EventSizes::Blocks,
            has_running_totals: true,
            stacks: Stacks::Spans,
            lacks_gpu_memory: self.ran_on_gpu && !has_gpu_memory,
            ..Capabilities::default()
        };
        Ok(recording)
    }
}

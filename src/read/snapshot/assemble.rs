//! Turns a snapshot's root into a recording, once every container has closed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::budget::Budget;
use super::extract::extract;
use super::{Builder, Fields, Key, Kind, RawSegment, Value, names, run, saved};
use crate::model::{
    Action, Capabilities, Device, DeviceId, Event, EventList, EventSizes, Recording, Segment,
    Settings, Stacks, StrId, Tables, names_format, recorder_format, saved_format,
};
use crate::read::error::{ReadError, Result};
use crate::read::limits::{DEVICES, OBJECTS, PATH_ALLOWANCE, REPEAT_ALLOWANCE, REPEATS};

/// By index.
type Devices = BTreeMap<u64, Device>;

/// What the snapshots of one value share while they are put together.
struct Shared {
    events: EventList,
    /// For every event, segment, block and annotation that some snapshot lists.
    listed: Budget,
    /// For the events alone, against the number that are distinct.
    repeated: Budget,
}

/// A recording that has no tables and events of its own yet, and what the recorder added, which needs those tables.
struct Parts {
    recording: Recording,
    added: Added,
}

#[derive(Default)]
struct Added {
    note: Option<recorder_format::Run>,
    names: Option<names_format::Names>,
}

impl Builder {
    /// Calls `each` with the recording of every root. `events` are all those that the builder passed on.
    pub fn finish(
        self,
        roots: &[Value],
        events: EventList,
        mut each: impl FnMut(Result<Recording>),
    ) {
        let bytes = self.bytes_read();
        let mut shared = Shared {
            listed: Budget {
                left: bytes,
                refusal: "its shared lists hold more events and blocks than the file has bytes",
            },
            repeated: Budget {
                left: REPEAT_ALLOWANCE + REPEATS * self.event_count,
                refusal: "it lists the same few events a million times or more",
            },
            events,
        };
        // A single snapshot takes the tables and events as they are. Several get a copy of their parts.
        if let [root] = *roots {
            let parts = self.parts(root, &mut shared);
            let tables = self.into_tables();
            each(parts.map(|Parts { recording, added }| {
                let whole = Recording {
                    tables,
                    events: shared.events,
                    ..recording
                };
                with_added(whole, added)
            }));
            return;
        }
        let refusal = "its snapshots share more frames than the file has bytes";
        let mut copied = Budget {
            left: PATH_ALLOWANCE + 2 * bytes,
            refusal,
        };
        for &root in roots {
            let parts = self.parts(root, &mut shared);
            each(parts.and_then(|Parts { recording, added }| {
                let whole = extract(recording, &self.tables, &shared.events, &mut copied)?;
                Ok(with_added(whole, added))
            }));
        }
    }

    /// Frees all the rest.
    fn into_tables(self) -> Tables {
        self.tables
    }

    fn parts(&self, root: Value, shared: &mut Shared) -> Result<Parts> {
        let fields = self.fields_of(root);
        let segments = if root.is_list() {
            root
        } else {
            fields.get(Key::Segments).unwrap_or(Value::EMPTY_LIST)
        };
        if !segments.is_list() {
            return Err(self.damaged("`segments` is not a list of segments"));
        }
        let traces = match fields.get(Key::DeviceTraces) {
            Some(traces) if traces.kind != Kind::None => traces,
            _ => Value::EMPTY_LIST,
        };
        if !traces.is_list() {
            return Err(self.damaged("`device_traces` is not a list of traces"));
        }
        let mut recording = Recording {
            largest_size: self.largest_size,
            frees_share_stacks: self.frees_share_stacks,
            settings: self.settings(fields.get(Key::AllocatorSettings).unwrap_or(Value::OTHER)),
            is_bare_and_empty: root.kind == Kind::EmptyList,
            has_pinned_memory: [Key::HostSegments, Key::HostTraces]
                .iter()
                .any(|&key| fields.of_kind(key, Kind::List).is_some()),
            ..Recording::default()
        };

        let mut devices = BTreeMap::new();
        self.add_segments(
            segments,
            &mut devices,
            &mut recording.settings,
            &mut shared.listed,
        )?;
        let trace_count = self.add_traces(traces, &mut devices, shared)?;
        recording.devices = devices.into_values().collect();
        drop_idle_devices(&mut recording.devices, &shared.events);

        for item in self.items(fields.get(Key::ExternalAnnotations).unwrap_or(Value::OTHER)) {
            shared.listed.spend(1)?;
            if item.kind == Kind::Annotation {
                recording.annotations.push(self.annotations[item.index()]);
            }
        }
        let mut added = Added::default();
        let unreadable =
            |why| self.damaged(&format!("what the recorder added cannot be read ({why})"));
        let json = |key| self.tables.str(fields.str(key));
        if fields.has(Key::Run) {
            added.note = Some(run::parse(json(Key::Run)).map_err(unreadable)?);
        }
        if fields.has(Key::Names) {
            added.names = Some(names::parse(json(Key::Names)).map_err(unreadable)?);
        }
        if let Some(version) = fields.int(Key::SavedVersion) {
            self.adopt_saved(&mut recording, version, &fields)?;
        } else if self.is_converted(&recording, &shared.events) {
            adopt_converted(&mut recording, trace_count);
        }
        Ok(Parts { recording, added })
    }

    fn add_segments(
        &self,
        segments: Value,
        devices: &mut Devices,
        settings: &mut Settings,
        budget: &mut Budget,
    ) -> Result<()> {
        for item in self.items(segments) {
            if item.kind != Kind::Segment {
                return Err(self.damaged("an entry of `segments` is not a segment"));
            }
            let raw = &self.segments[item.index()];
            let device = device(devices, raw.device)?;
            device.segments.push(self.whole_segment(raw, budget)?);
            // The stored options are only the last ones set, so a segment knows better.
            if raw.segment.small == Some(false) && raw.page_size > 0 {
                settings.large_segment_size = Some(raw.page_size);
            }
        }
        for device in devices.values_mut() {
            device.segments.sort_by_key(|segment| segment.address);
        }
        Ok(())
    }

    /// Returns how many traces there are, with the empty ones.
    fn add_traces(&self, traces: Value, devices: &mut Devices, shared: &mut Shared) -> Result<u64> {
        let mut count = 0;
        for trace in self.items(traces) {
            DEVICES.check(count + 1)?;
            let events = self.trace(trace, shared)?;
            if !events.is_empty() {
                device(devices, count)?.events = events;
            }
            count += 1;
        }
        Ok(count)
    }

    /// The segment with its active blocks. A block with no address starts where the one before it ends.
    fn whole_segment(&self, raw: &RawSegment, budget: &mut Budget) -> Result<Segment> {
        let mut segment = Segment {
            blocks: Vec::new(),
            ..raw.segment
        };
        if !raw.blocks.is_list() {
            return Err(self.damaged("a segment's `blocks` is not a list of blocks"));
        }
        budget.spend(1)?;
        let mut next_address = segment.address;
        for item in self.items(raw.blocks) {
            budget.spend(1)?;
            if item.kind != Kind::Block {
                return Err(self.damaged("an entry of `blocks` is not a block"));
            }
            let mut raw = self.blocks[item.index()];
            if !raw.has_address {
                raw.block.address = next_address;
            }
            next_address = raw.block.address.wrapping_add(raw.block.size);
            if raw.active {
                segment.blocks.push(raw.block);
            }
        }
        Ok(segment)
    }

    /// The trace's range of the shared events. One that is not a single run is copied to their end.
    fn trace(&self, trace: Value, shared: &mut Shared) -> Result<Range<usize>> {
        let runs = self.runs(trace);
        if !trace.is_list() || runs.iter().any(|run| run.kind() != Kind::Event) {
            return Err(self.damaged("an entry of `device_traces` is not a list of events"));
        }
        let count = runs.iter().map(|run| run.ids().len() as u64).sum();
        shared.listed.spend(count)?;
        shared.repeated.spend(count)?;
        if let [only] = runs {
            return Ok(only.ids());
        }
        let start = shared.events.len();
        OBJECTS.check(start as u64 + count)?;
        for run in runs {
            shared.events.extend_from_within(run.ids());
        }
        Ok(start..shared.events.len())
    }

    /// Whether `profile_plot` made the snapshot from a profiler trace. Its segments then have no type, and its
    /// allocations a category but no time.
    fn is_converted(&self, recording: &Recording, events: &EventList) -> bool {
        let mut segments = recording.devices.iter().flat_map(|device| &device.segments);
        let mut traced = recording
            .devices
            .iter()
            .flat_map(|device| events.part(device.events.clone()).iter());
        if segments.any(|segment| segment.small.is_some()) {
            return false;
        }
        let Some(first) = traced.find(|event| event.action() == Action::Alloc) else {
            return false;
        };
        first.time == Event::NO_TIME
            && self.tables.context(first.context()).category != StrId::EMPTY
    }

    fn adopt_saved(&self, recording: &mut Recording, version: u64, root: &Fields) -> Result<()> {
        if version > saved_format::VERSION {
            return Err(ReadError::Newer(version));
        }
        let json = self.tables.str(root.str(Key::SavedState));
        saved::adopt(recording, json, &self.tables)
            .map_err(|why| self.damaged(&format!("its saved state is invalid ({why})")))
    }
}

fn with_added(mut recording: Recording, added: Added) -> Recording {
    recording.run = added
        .note
        .map(|note| run::adopt(&note, &mut recording.tables));
    if let Some(stored) = added.names {
        names::adopt(stored, &mut recording);
    }
    recording
}

/// The converter lists a trace for each CUDA device, and then one more for the CPU.
fn adopt_converted(recording: &mut Recording, trace_count: u64) {
    recording.capabilities = Capabilities {
        has_segments: false,
        event_sizes: EventSizes::Blocks,
        stacks: Stacks::Spans,
        counts_used_tensors_only: true,
        ..Capabilities::default()
    };
    for device in &mut recording.devices {
        if device.id == DeviceId::Index(trace_count as u32 - 1) {
            device.id = DeviceId::Cpu;
        }
    }
}

/// Newer PyTorch marks each snapshot in the trace of every GPU of the machine, though a rank uses one.
fn drop_idle_devices(devices: &mut Vec<Device>, events: &EventList) {
    let is_used = |device: &Device| {
        let mut trace = events.part(device.events.clone()).iter();
        !device.segments.is_empty() || trace.any(|event| event.action() != Action::Snapshot)
    };
    if devices.iter().any(is_used) {
        devices.retain(is_used);
    }
}

fn device(devices: &mut Devices, index: u64) -> Result<&mut Device> {
    DEVICES.check(index)?;
    let id = DeviceId::Index(index as u32);
    Ok(devices.entry(index).or_insert(Device::new(id)))
}

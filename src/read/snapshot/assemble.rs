//! Turns a snapshot's root into a recording, once every container has closed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::extract::extract;
use super::{Builder, Fields, Key, Kind, Value};
use crate::model::{
    Action, Device, DeviceId, Event, Origin, Recording, SAVED_VERSION, Saved, Segment, StrId,
};
use crate::read::error::{ReadError, Result};
use crate::read::limits::{DEVICES, OBJECTS, PATH_ALLOWANCE, REPEAT_ALLOWANCE, REPEATS};

/// Bounds what sharing can multiply. An object that is listed again costs the file two bytes, but a whole list of
/// them that is listed again costs no more.
pub struct Budget {
    left: u64,
    refusal: &'static str,
}

impl Budget {
    pub fn spend(&mut self, count: u64) -> Result<()> {
        self.left = self
            .left
            .checked_sub(count)
            .ok_or_else(|| ReadError::Limit(self.refusal.into()))?;
        Ok(())
    }
}

/// What the snapshots of one value share while they are put together.
struct Shared {
    events: Vec<Event>,
    listed: Budget,
    repeated: Budget,
}

impl Builder {
    /// Calls `each` with the recording of every root. `events` are all those that the builder passed on.
    pub fn finish(
        self,
        roots: &[Value],
        events: Vec<Event>,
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
        if let [root] = *roots {
            let recording = self.recording(root, &mut shared);
            let tables = self.into_tables();
            return each(recording.map(|recording| Recording {
                tables,
                events: shared.events,
                ..recording
            }));
        }
        let refusal = "its snapshots share more frames than the file has bytes";
        let mut copied = Budget {
            left: PATH_ALLOWANCE + 2 * bytes,
            refusal,
        };
        for &root in roots {
            let recording = self.recording(root, &mut shared);
            each(recording.and_then(|recording| {
                extract(recording, &self.tables, &shared.events, &mut copied)
            }));
        }
    }

    /// Frees all the rest.
    fn into_tables(self) -> crate::model::Tables {
        self.tables
    }

    /// Without tables and events of its own.
    fn recording(&self, root: Value, shared: &mut Shared) -> Result<Recording> {
        let fields = self.fields_of(root);
        let segments = if root.is_list() {
            root
        } else {
            fields.get(Key::Segments).unwrap_or(Value::EMPTY_LIST)
        };
        if !segments.is_list() {
            return Err(self.damaged("`segments` is not a list of segments"));
        }
        let traces = fields
            .get(Key::DeviceTraces)
            .filter(|traces| traces.kind != Kind::None);
        let traces = traces.unwrap_or(Value::EMPTY_LIST);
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
        for item in self.items(segments) {
            if item.kind != Kind::Segment {
                return Err(self.damaged("an entry of `segments` is not a segment"));
            }
            let raw = &self.segments[item.index()];
            device(&mut devices, raw.device)?
                .segments
                .push(self.whole_segment(item, &mut shared.listed)?);
            // The stored options are only the last ones set, so a segment knows better.
            if raw.segment.small == Some(false) && raw.page_size > 0 {
                recording.settings.large_segment_size = Some(raw.page_size);
            }
        }
        let mut trace_count = 0;
        for trace in self.items(traces) {
            DEVICES.check(trace_count + 1)?;
            let events = self.trace(trace, shared)?;
            if !events.is_empty() {
                device(&mut devices, trace_count)?.events = events;
            }
            trace_count += 1;
        }
        recording.devices = devices.into_values().collect();
        for device in &mut recording.devices {
            device.segments.sort_by_key(|segment| segment.address);
        }

        for item in self.items(fields.get(Key::ExternalAnnotations).unwrap_or(Value::OTHER)) {
            shared.listed.spend(1)?;
            if item.kind == Kind::Annotation {
                recording.annotations.push(self.annotations[item.index()]);
            }
        }
        if let Some(version) = fields.int(Key::SavedVersion) {
            self.adopt_saved(&mut recording, version, &fields)?;
        } else if self.is_converted(&recording, &shared.events) {
            adopt_converted(&mut recording, trace_count);
        }
        Ok(recording)
    }

    fn whole_segment(&self, item: Value, budget: &mut Budget) -> Result<Segment> {
        let raw = &self.segments[item.index()];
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
        shared.events.reserve_exact(count as usize);
        for run in runs {
            shared.events.extend_from_within(run.ids());
        }
        Ok(start..shared.events.len())
    }

    /// Whether `profile_plot` made the snapshot from a profiler trace. Its segments then have no type, and its
    /// allocations a category but no time.
    fn is_converted(&self, recording: &Recording, events: &[Event]) -> bool {
        let mut segments = recording.devices.iter().flat_map(|device| &device.segments);
        let mut traced = recording
            .devices
            .iter()
            .flat_map(|device| &events[device.events.clone()]);
        segments.all(|segment| segment.small.is_none())
            && traced
                .find(|event| event.action() == Action::Alloc)
                .is_some_and(|event| {
                    event.time == Event::NO_TIME
                        && self.tables.context(event.context()).category != StrId::EMPTY
                })
    }

    fn adopt_saved(&self, recording: &mut Recording, version: u64, root: &Fields) -> Result<()> {
        if version > SAVED_VERSION {
            return Err(ReadError::Newer(version));
        }
        let text = self.tables.str(root.str(Key::SavedState));
        let invalid = |why: String| self.damaged(&format!("its saved state is invalid ({why})"));
        let mut saved: Saved =
            serde_json::from_str(text).map_err(|error| invalid(error.to_string()))?;
        let segments = recording
            .devices
            .drain(..)
            .flat_map(|device| device.segments)
            .collect();
        if let Some(device) = &saved.device {
            let id = device.parse().map_err(invalid)?;
            recording.devices.push(Device {
                id,
                events: 0..0,
                segments,
                totals: Vec::new(),
            });
        }
        recording.tensors.by_address = saved.tensors.drain(..).collect();
        recording.lacks_gpu_memory = saved.lacks_gpu_memory;
        recording.origin = Origin::Saved(Box::new(saved));
        Ok(())
    }
}

/// The converter lists a trace for each CUDA device, and then one more for the CPU.
fn adopt_converted(recording: &mut Recording, trace_count: u64) {
    recording.origin = Origin::Converted;
    for device in &mut recording.devices {
        if device.id == DeviceId::Index(trace_count as u32 - 1) {
            device.id = DeviceId::Cpu;
        }
    }
}

fn device(devices: &mut BTreeMap<u64, Device>, index: u64) -> Result<&mut Device> {
    DEVICES.check(index)?;
    let id = DeviceId::Index(index as u32);
    Ok(devices.entry(index).or_insert(Device {
        id,
        events: 0..0,
        segments: Vec::new(),
        totals: Vec::new(),
    }))
}

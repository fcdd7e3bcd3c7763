//! Turns a snapshot's root into a recording, once every container has closed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Builder, Fields, Key, Kind, Value};
use crate::model::{Device, DeviceId, Origin, Recording, SAVED_VERSION, Saved, Segment, Settings};
use crate::read::error::{ReadError, Result};
use crate::read::limits::{DEVICES, OBJECTS};

impl Builder {
    /// `otherwise` words what the file is if `root` is no snapshot.
    pub fn finish(mut self, root: Value, otherwise: &'static str) -> Result<Recording> {
        self.recording.events = self.events.take();
        let mut fields = self.map(root);
        if matches!(root.kind, Kind::List | Kind::EmptyList) {
            fields.set(Key::Segments as usize, root);
        }
        let list = |key| fields.get(key).filter(|list| matches!(list.kind, Kind::List | Kind::EmptyList));
        let (segments, traces) = (list(Key::Segments), list(Key::DeviceTraces));
        let first_segment = segments.and_then(|list| self.items(list).next());
        if traces.is_none() && (segments.is_none() || first_segment.is_some_and(|item| item.kind != Kind::Segment)) {
            return Err(ReadError::SomethingElse(otherwise));
        }
        if segments.is_none() && fields.has(Key::Segments) {
            return Err(self.damaged("`segments` is not a list of segments"));
        }
        if traces.is_none() && fields.get(Key::DeviceTraces).is_some_and(|traces| traces.kind != Kind::None) {
            return Err(self.damaged("`device_traces` is not a list of traces"));
        }

        // An object that is listed again costs the file two bytes, but a list of them listed again costs no more.
        let mut budget = self.offset;
        let mut devices = BTreeMap::new();
        for item in self.items(segments.unwrap_or(Value::OTHER)) {
            let (index, segment) = self.whole_segment(item, &mut budget)?;
            device(&mut devices, index)?.segments.push(segment);
        }
        let traces: Vec<_> = self.items(traces.unwrap_or(Value::OTHER)).take(DEVICES.max as usize + 1).collect();
        DEVICES.check(traces.len() as u64)?;
        for (index, trace) in traces.into_iter().enumerate() {
            let events = self.trace(trace, &mut budget)?;
            if !events.is_empty() {
                device(&mut devices, index as u64)?.events = events;
            }
        }
        self.recording.devices = devices.into_values().collect();
        self.recording.devices.iter_mut().for_each(|device| device.segments.sort_by_key(|segment| segment.address));

        let annotations = self.items(list(Key::ExternalAnnotations).unwrap_or(Value::OTHER));
        let annotations = annotations.filter(|item| item.kind == Kind::Annotation);
        self.recording.annotations = annotations.map(|item| self.annotations[item.index()]).collect();
        self.recording.settings = self.settings(fields.get(Key::AllocatorSettings).unwrap_or(Value::OTHER));
        if let Some(version) = fields.int(Key::SavedVersion) {
            self.adopt_saved(version, &fields)?;
        }
        Ok(self.recording)
    }

    fn pairs(&self, map: Value) -> &[Value] {
        if map.kind == Kind::Map { &self.maps[map.index()] } else { &[] }
    }

    fn map(&self, map: Value) -> Fields {
        let mut fields = Fields::default();
        fields.load(self.pairs(map));
        fields
    }

    fn whole_segment(&self, item: Value, budget: &mut u64) -> Result<(u64, Segment)> {
        if item.kind != Kind::Segment {
            return Err(self.damaged("an entry of `segments` is not a segment"));
        }
        let raw = &self.segments[item.index()];
        let mut segment = Segment { blocks: Vec::new(), ..raw.segment };
        if !matches!(raw.blocks.kind, Kind::List | Kind::EmptyList) {
            return Err(self.damaged("a segment's `blocks` is not a list of blocks"));
        }
        let mut next_address = segment.address;
        for item in self.items(raw.blocks) {
            spend(budget, 1)?;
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
        Ok((raw.device, segment))
    }

    /// The trace's range of the recording's events. One that is not a single run is copied to the end.
    fn trace(&mut self, trace: Value, budget: &mut u64) -> Result<Range<usize>> {
        let runs: Vec<_> = self.runs(trace).collect();
        let is_list = matches!(trace.kind, Kind::List | Kind::EmptyList);
        if !is_list || runs.iter().any(|(first, _)| first.kind != Kind::Event) {
            return Err(self.damaged("an entry of `device_traces` is not a list of events"));
        }
        let count = runs.iter().map(|&(_, len)| len as u64).sum();
        spend(budget, count)?;
        let range = |&(first, len): &(Value, usize)| first.index()..first.index() + len;
        if let [only] = &runs[..] {
            return Ok(range(only));
        }
        let events = &mut self.recording.events;
        let start = events.len();
        OBJECTS.check(start as u64 + count)?;
        runs.iter().for_each(|run| events.extend_from_within(range(run)));
        Ok(start..events.len())
    }

    fn settings(&self, map: Value) -> Settings {
        let fields = self.map(map);
        let mut options = self.recording.tables.str(fields.str(Key::AllocConf)).rsplit(',');
        let mut settings = Settings {
            oversize_slack_mib: options
                .find_map(|option| option.trim().strip_prefix("max_non_split_rounding_mb:")?.trim().parse().ok()),
            max_split_size: fields.int(Key::MaxSplitSize).filter(|&size| size as i64 > 0),
            expandable_segments: fields.flag(Key::ExpandableSegments),
            ..Settings::default()
        };
        let mut divisions = Vec::new();
        for [key, value] in self.pairs(fields.get(Key::Divisions).unwrap_or(Value::OTHER)).as_chunks().0 {
            let mebibytes = self.text(*key).and_then(|key| key.parse::<u16>().ok()).filter(|&size| size > 0);
            if let (Some(mebibytes), Kind::Int, 1..) = (mebibytes, value.kind, value.data) {
                settings.divisions[mebibytes.ilog2() as usize] = value.data;
                divisions.push(format!("{mebibytes}:{}", value.data));
            }
        }
        // Real files list about a dozen; shared strings could otherwise multiply without bound.
        let short = |text: &str| text.chars().take(1000).collect::<String>();
        for [key, value] in self.pairs(map).as_chunks().0.iter().take(64) {
            let shown = match value.kind {
                Kind::Str => self.text(*value).map(short).unwrap_or_default(),
                Kind::Bool => ["False", "True"][usize::from(value.data != 0)].to_owned(),
                Kind::Int => (value.data as i64).to_string(),
                Kind::Float => f64::from_bits(value.data).to_string(),
                Kind::Map => format!("[{}]", divisions.join(",")),
                _ => continue,
            };
            settings.listed.extend(self.text(*key).map(|key| (short(key), shown)));
        }
        settings
    }

    fn adopt_saved(&mut self, version: u64, root: &Fields) -> Result<()> {
        if version > SAVED_VERSION {
            return Err(ReadError::Newer(version));
        }
        let text = self.recording.tables.str(root.str(Key::SavedState));
        let invalid = |why: String| ReadError::damaged(self.offset, format!("its saved state is invalid ({why})"));
        let mut saved: Saved = serde_json::from_str(text).map_err(|error| invalid(error.to_string()))?;
        let id = saved.device.parse().map_err(invalid)?;
        let segments = self.recording.devices.drain(..).flat_map(|device| device.segments).collect();
        self.recording.devices.push(Device { id, events: 0..0, segments, totals: Vec::new() });
        self.recording.tensors.by_address = saved.tensors.drain(..).collect();
        self.recording.origin = Origin::Saved(Box::new(saved));
        Ok(())
    }
}

fn device(devices: &mut BTreeMap<u64, Device>, index: u64) -> Result<&mut Device> {
    DEVICES.check(index)?;
    let id = DeviceId::Index(index as u32);
    Ok(devices.entry(index).or_insert(Device { id, events: 0..0, segments: Vec::new(), totals: Vec::new() }))
}

fn spend(budget: &mut u64, objects: u64) -> Result<()> {
    let refusal = || ReadError::Limit("its shared lists hold more events and blocks than the file has bytes".into());
    *budget = budget.checked_sub(objects).ok_or_else(refusal)?;
    Ok(())
}

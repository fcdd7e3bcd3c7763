//! The allocator's state at one moment, as a small PyTorch snapshot that we read back to the same report.
//!
//! Each block's frames are its finished call path, so the file holds only short names and needs no trace.
//! This is stored data: a change to it needs a new [`SAVED_VERSION`], and every old one must stay readable.

use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::{Breakdown, Live, Position, Report};
use crate::attribute::{PathId, scrub_tensor};
use crate::model::{Map, SAVED_VERSION, Saved};
use crate::replay::{Allocation, Layout, SegmentSpan};

#[derive(Serialize)]
struct Snapshot<'a> {
    /// Absent for a file with no device, which is saved as an empty snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    stormlog_peak_version: Option<u64>,
    /// [`Saved`], as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    stormlog_peak: Option<String>,
    segments: Vec<Segment<'a>>,
    device_traces: Vec<Vec<()>>,
}

#[derive(Serialize)]
struct Segment<'a> {
    device: u32,
    address: u64,
    total_size: u64,
    allocated_size: u64,
    active_size: u64,
    requested_size: u64,
    stream: i64,
    segment_type: &'static str,
    segment_pool_id: (u64, u64),
    is_expandable: bool,
    blocks: Vec<Block<'a>>,
}

#[derive(Serialize)]
struct Block<'a> {
    address: u64,
    size: u64,
    requested_size: u64,
    state: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    category: &'a str,
    frames: &'a [Frame<'a>],
}

#[derive(Serialize)]
struct Frame<'a> {
    filename: &'a str,
    line: u32,
    name: &'a str,
    stormlog_peak_role: &'static str,
}

const ALLOCATED: &str = "active_allocated";
const INACTIVE: &str = "inactive";

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut snapshot =
        Snapshot { stormlog_peak_version: None, stormlog_peak: None, segments: vec![], device_traces: vec![] };
    let (Some(breakdown), Some(device)) = (&report.breakdown, report.device()) else { return dump(&snapshot, out) };
    let (recording, history) = (breakdown.attribution.recording, breakdown.attribution.history);

    // The metric may leave out pending blocks, which the state holds all the same.
    let mut attribution = breakdown.analysis.attribution(breakdown.device_index, &report.query.naming);
    let layout = Layout::new(history, breakdown.moment);
    let mut name = |&(index, block): &(u32, &Allocation)| Live {
        bytes: block.size,
        address: block.address,
        index,
        category: attribution.category(index as usize),
        path: attribution.path(block),
    };
    let active: Vec<Live> = layout.blocks.iter().map(&mut name).collect();
    let mut stacks: Map<PathId, Vec<Frame>> = Map::default();
    for live in &active {
        stacks.entry(live.path).or_insert_with(|| {
            let steps = attribution.labels().steps(live.path).rev();
            steps
                .map(|step| Frame {
                    filename: &step.file,
                    line: step.line,
                    name: &step.name,
                    stormlog_peak_role: step.role.name(),
                })
                .collect()
        });
    }
    let blocks = active.iter().map(|live| {
        let block = breakdown.allocation(live);
        Block {
            address: block.address,
            size: block.size,
            requested_size: block.requested,
            state: if block.released <= breakdown.moment { "active_pending_free" } else { ALLOCATED },
            category: attribution.category_name(live.category),
            frames: &stacks[&live.path],
        }
    });
    snapshot.segments = segments(breakdown, &layout, blocks);
    snapshot.device_traces = vec![vec![]; breakdown.device.index().map_or(0, |index| index.min(4095)) as usize + 1];

    let named =
        layout.blocks.iter().filter_map(|(_, block)| Some((block.address, scrub_tensor(attribution.tensor(block)?))));
    let saved = Saved {
        device: breakdown.device.to_string(),
        metric: breakdown.metric,
        event: breakdown.event,
        at_peak: breakdown.position == Position::Peak,
        events: device.events,
        has_history: device.has_history,
        has_segments: recording.has_segments(),
        cached: breakdown.cached(),
        peaks: device.peaks,
        phase: breakdown.phase.clone(),
        tensors: named.collect(),
    };
    (snapshot.stormlog_peak_version, snapshot.stormlog_peak) =
        (Some(SAVED_VERSION), Some(serde_json::to_string(&saved)?));
    dump(&snapshot, out)
}

fn dump(snapshot: &Snapshot, out: &mut impl Write) -> io::Result<()> {
    serde_pickle::to_writer(out, snapshot, serde_pickle::SerOptions::new()).map_err(|error| match error {
        serde_pickle::Error::Io(error) => error,
        other => io::Error::other(other),
    })
}

/// Tiles each segment with `blocks`, given by address. PyTorch's format has no place for a block outside every
/// segment, as in a profiler trace or an inconsistent file, so such a block gets a segment of its own.
fn segments<'a>(breakdown: &Breakdown, layout: &Layout, blocks: impl Iterator<Item = Block<'a>>) -> Vec<Segment<'a>> {
    let segment = |address, total_size, like: Option<&SegmentSpan>| Segment {
        device: breakdown.device.index().map_or(0, |index| index.min(4095)),
        address,
        total_size,
        allocated_size: 0,
        active_size: 0,
        requested_size: 0,
        stream: like.map_or(0, |span| span.stream),
        segment_type: if like.is_some_and(|span| span.small) { "small" } else { "large" },
        segment_pool_id: like.map_or((0, 0), |span| (span.pool.0, span.pool.1)),
        is_expandable: like.is_some_and(|span| span.expandable),
        blocks: Vec::new(),
    };
    let real = layout.segments.iter().map(|laid| segment(laid.span.address, laid.span.size, Some(&laid.span)));
    let (mut segments, mut strays): (Vec<_>, _) = (real.collect(), Vec::new());
    for block in blocks {
        let home = segments.partition_point(|segment| segment.address <= block.address).checked_sub(1);
        match home.map(|index| &mut segments[index]).filter(|segment| segment.has_room(&block)) {
            Some(segment) => segment.add(block),
            None => {
                let mut own = segment(block.address, block.size, None);
                own.add(block);
                strays.push(own);
            }
        }
    }
    segments.iter_mut().for_each(|segment| segment.pad_to(segment.total_size));
    segments.extend(strays);
    segments
}

impl<'a> Segment<'a> {
    /// Bytes from the start that its blocks cover so far.
    fn covered(&self) -> u64 {
        self.blocks.last().map_or(0, |last| last.address - self.address + last.size)
    }

    fn has_room(&self, block: &Block) -> bool {
        let offset = block.address - self.address;
        offset >= self.covered() && offset.saturating_add(block.size) <= self.total_size
    }

    fn pad_to(&mut self, offset: u64) {
        let covered = self.covered();
        if offset > covered {
            let (address, size) = (self.address + covered, offset - covered);
            self.blocks.push(Block { address, size, requested_size: 0, state: INACTIVE, category: "", frames: &[] });
        }
    }

    fn add(&mut self, block: Block<'a>) {
        self.pad_to(block.address - self.address);
        self.allocated_size += if block.state == ALLOCATED { block.size } else { 0 };
        self.active_size += block.size;
        self.requested_size += block.requested_size;
        self.blocks.push(block);
    }
}

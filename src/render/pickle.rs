//! The allocator's state at one moment, as a small PyTorch snapshot that we read back to the same report.
//!
//! Each block's frames are its finished call path, so the file holds only short names and needs no trace.
//! This is stored data: a change to it needs a new [`SAVED_VERSION`], and every old one must stay readable.

use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::{Breakdown, Position, Report};
use crate::attribute::{Label, Modules, PathId, scrub, scrub_tensor};
use crate::model::{Map, Metric, SAVED_VERSION, Saved, SavedNaming, StackId};
use crate::replay::{Allocation, Layout, SegmentSpan};

#[derive(Serialize)]
struct Snapshot<'a> {
    stormlog_peak_version: u64,
    /// [`Saved`], as JSON.
    stormlog_peak: String,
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
    /// The size of its pages; 0 unless it is large and expandable.
    expandable_segment_size: u64,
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
    #[serde(skip_serializing_if = "String::is_empty")]
    stormlog_peak_input_shapes: String,
    /// The modules around it, innermost first.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stormlog_peak_modules: &'a [Frame<'a>],
}

#[derive(Serialize)]
struct Frame<'a> {
    filename: &'a str,
    line: u32,
    name: &'a str,
    stormlog_peak_role: &'static str,
}

impl<'a> Frame<'a> {
    fn new(step: &'a Label) -> Self {
        Self {
            filename: &step.file,
            line: step.line,
            name: &step.name,
            stormlog_peak_role: step.role.name(),
        }
    }
}

const ALLOCATED: &str = "active_allocated";
const INACTIVE: &str = "inactive";

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (Some(breakdown), Some(device)) = (&report.breakdown, report.device()) else {
        return dump(&Saved::default(), Vec::new(), 0, out);
    };
    let (recording, history) = (
        breakdown.attribution.recording,
        breakdown.attribution.history,
    );

    // The metric may leave out pending blocks, which the state holds all the same.
    let mut attribution = breakdown
        .analysis
        .attribution(breakdown.device_index, &report.query.naming);
    let layout = Layout::new(history, breakdown.moment);
    let modules = Modules::new(&attribution.labeller);
    let mut module_paths: Map<(StackId, StackId), PathId> = Map::default();
    let mut name = |&(index, block): &(u32, &Allocation)| {
        let stacks = (block.stack, attribution.context(block).forward);
        let enclosing = *module_paths.entry(stacks).or_insert_with(|| {
            let kinds = modules
                .around(&mut attribution.labeller, stacks)
                .iter()
                .map(|module| module.kind)
                .collect();
            attribution.labeller.labels.add_path(kinds)
        });
        (
            attribution.category(index as usize),
            attribution.path(block),
            enclosing,
        )
    };
    let names: Vec<_> = layout.blocks.iter().map(&mut name).collect();
    let mut stacks: Map<PathId, Vec<Frame>> = Map::default();
    for path in names
        .iter()
        .flat_map(|&(_, path, enclosing)| [path, enclosing])
    {
        stacks.entry(path).or_insert_with(|| {
            attribution
                .labels()
                .steps(path)
                .rev()
                .map(Frame::new)
                .collect()
        });
    }
    let blocks =
        layout
            .blocks
            .iter()
            .zip(&names)
            .map(|((_, block), (category, path, enclosing))| Block {
                address: block.address,
                size: block.size,
                requested_size: block.requested,
                state: if block.released <= breakdown.moment {
                    "active_pending_free"
                } else {
                    ALLOCATED
                },
                category: attribution.category_name(*category),
                frames: &stacks[path],
                stormlog_peak_input_shapes: scrub(
                    recording
                        .tables
                        .str(attribution.context(block).input_shapes),
                ),
                stormlog_peak_modules: &stacks[enclosing],
            });
    let segments = segments(breakdown, &layout, blocks);

    let run_devices = breakdown.analysis.run_devices();
    let others = run_devices.iter().filter(|(id, ..)| *id != device.device);
    let [reserved, active] = [Metric::Reserved, Metric::Active].map(|metric| {
        breakdown
            .analysis
            .level(breakdown.device_index, metric, breakdown.moment)
    });
    let naming = match recording.saved() {
        Some(earlier) => earlier.naming.clone().map(|naming| SavedNaming {
            full_paths: report.query.naming.full_paths,
            ..naming
        }),
        None => Some(SavedNaming {
            frames: report.query.naming.frames.name().into(),
            full_paths: report.query.naming.full_paths,
        }),
    };
    let named = layout
        .blocks
        .iter()
        .filter_map(|(_, block)| Some((block.address, scrub_tensor(attribution.tensor(block)?))));
    let saved = Saved {
        device: Some(breakdown.device.to_string()),
        metric: breakdown.metric,
        event: breakdown.event,
        at_peak: breakdown.position == Position::Peak,
        events: device.events,
        has_history: device.has_history,
        has_segments: history.has_segments,
        cached: reserved.saturating_sub(active),
        peaks: device.peaks,
        other_peaks: others
            .map(|(id, peaks, _)| (id.to_string(), *peaks))
            .collect(),
        certainty: run_devices
            .iter()
            .map(|(id, _, certainty)| (id.to_string(), *certainty))
            .collect(),
        lacks_gpu_memory: recording.lacks_gpu_memory,
        naming,
        oom: report.oom().map(serde_json::to_value).transpose()?,
        phase: breakdown.phase.clone(),
        tensors: named.collect(),
    };
    dump(&saved, segments, device_index(breakdown) as usize + 1, out)
}

/// For PyTorch's readers; we go by the name in [`Saved`]. It must stay within what our own reader allows.
fn device_index(breakdown: &Breakdown) -> u32 {
    breakdown
        .device
        .index()
        .filter(|&index| index < 4096)
        .unwrap_or(0)
}

fn dump(
    saved: &Saved,
    segments: Vec<Segment>,
    devices: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let snapshot = Snapshot {
        stormlog_peak_version: SAVED_VERSION,
        stormlog_peak: serde_json::to_string(saved)?,
        segments,
        device_traces: vec![Vec::new(); devices],
    };
    serde_pickle::to_writer(out, &snapshot, serde_pickle::SerOptions::new()).map_err(|error| {
        match error {
            serde_pickle::Error::Io(error) => error,
            other => io::Error::other(other),
        }
    })
}

/// Tiles each segment with `blocks`, given by address. PyTorch's format has no place for a block outside every
/// segment, as in a profiler trace or an inconsistent file, so such a block gets a segment of its own.
fn segments<'a>(
    breakdown: &Breakdown,
    layout: &Layout,
    blocks: impl Iterator<Item = Block<'a>>,
) -> Vec<Segment<'a>> {
    let page_size = breakdown.attribution.recording.settings.large_segment();
    let segment = |address, total_size, like: Option<&SegmentSpan>| Segment {
        device: device_index(breakdown),
        address,
        total_size,
        allocated_size: 0,
        active_size: 0,
        requested_size: 0,
        stream: like.map_or(0, |span| span.stream),
        segment_type: if like.is_some_and(|span| span.small) {
            "small"
        } else {
            "large"
        },
        segment_pool_id: like.map_or((0, 0), |span| (span.pool.0, span.pool.1)),
        is_expandable: like.is_some_and(|span| span.expandable),
        expandable_segment_size: if like.is_some_and(|span| span.expandable && !span.small) {
            page_size
        } else {
            0
        },
        blocks: Vec::new(),
    };
    let real = layout
        .segments
        .iter()
        .map(|laid| segment(laid.span.address, laid.span.size, Some(&laid.span)));
    let (mut segments, mut strays): (Vec<_>, _) = (real.collect(), Vec::new());
    for block in blocks {
        let home = segments
            .partition_point(|segment| segment.address <= block.address)
            .checked_sub(1);
        match home
            .map(|index| &mut segments[index])
            .filter(|segment| segment.has_room(&block))
        {
            Some(segment) => segment.add(block),
            None => {
                let mut own = segment(block.address, block.size, None);
                own.add(block);
                strays.push(own);
            }
        }
    }
    segments
        .iter_mut()
        .for_each(|segment| segment.pad_to(segment.total_size));
    segments.extend(strays);
    segments
}

impl<'a> Segment<'a> {
    /// Bytes from the start that its blocks cover so far.
    fn covered(&self) -> u64 {
        self.blocks
            .last()
            .map_or(0, |last| last.address - self.address + last.size)
    }

    fn has_room(&self, block: &Block) -> bool {
        let offset = block.address - self.address;
        offset >= self.covered() && offset.saturating_add(block.size) <= self.total_size
    }

    fn pad_to(&mut self, offset: u64) {
        let covered = self.covered();
        if offset > covered {
            let (address, size) = (self.address + covered, offset - covered);
            self.blocks.push(Block {
                address,
                size,
                requested_size: 0,
                state: INACTIVE,
                category: "",
                frames: &[],
                stormlog_peak_input_shapes: String::new(),
                stormlog_peak_modules: &[],
            });
        }
    }

    fn add(&mut self, block: Block<'a>) {
        self.pad_to(block.address - self.address);
        self.allocated_size += if block.state == ALLOCATED {
            block.size
        } else {
            0
        };
        self.active_size += block.size;
        self.requested_size += block.requested_size;
        self.blocks.push(block);
    }
}

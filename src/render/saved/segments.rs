//! A state's segments and blocks, in the form of a PyTorch snapshot.

use serde::Serialize;

use crate::analysis::{BlockNames, State};
use crate::attribute::Label;
use crate::replay::SegmentSpan;

const ALLOCATED: &str = "active_allocated";
const PENDING: &str = "active_pending_free";
const FREE: &str = "inactive";

#[derive(Default, Serialize)]
pub struct Segment<'a> {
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

#[derive(Default, Serialize)]
struct Block<'a> {
    address: u64,
    size: u64,
    requested_size: u64,
    state: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    category: &'a str,
    frames: &'a [Frame<'a>],
    #[serde(skip_serializing_if = "str::is_empty")]
    stormlog_peak_input_shapes: &'a str,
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
    fn of(step: &'a Label) -> Self {
        Self {
            filename: &step.file,
            line: step.line,
            name: &step.name,
            stormlog_peak_role: step.role.name(),
        }
    }
}

/// The call path and the modules of some blocks, both innermost first.
pub struct Stacks<'a> {
    path: Vec<Frame<'a>>,
    modules: Vec<Frame<'a>>,
}

impl<'a> Stacks<'a> {
    pub fn of(names: &'a BlockNames) -> Self {
        Self {
            path: names.path.steps().rev().map(Frame::of).collect(),
            modules: names
                .modules
                .iter()
                .rev()
                .map(|module| Frame::of(module))
                .collect(),
        }
    }
}

/// Fills each segment with its blocks, and with free ones between them. `stacks` go with the state's names.
///
/// PyTorch's format has no place for a block outside every segment, as in a profiler trace or an inconsistent file,
/// so such a block gets a segment of its own.
pub fn tile<'a>(state: &'a State, stacks: &'a [Stacks<'a>], device: u32) -> Vec<Segment<'a>> {
    let mut segments: Vec<Segment> = state
        .segments
        .iter()
        .map(|span| Segment::of(span, state, device))
        .collect();
    let mut strays = Vec::new();
    for block in &state.blocks {
        let (names, stacks) = (&state.names[block.names], &stacks[block.names]);
        let block = Block {
            address: block.address,
            size: block.size,
            requested_size: block.requested,
            state: if block.is_pending { PENDING } else { ALLOCATED },
            category: &names.category,
            frames: &stacks.path,
            stormlog_peak_input_shapes: names.input_shapes.as_deref().unwrap_or_default(),
            stormlog_peak_modules: &stacks.modules,
        };
        let starting_before = segments.partition_point(|segment| segment.address <= block.address);
        match segments[..starting_before].last_mut() {
            Some(segment) if segment.has_room(&block) => segment.add(block),
            _ => strays.push(Segment::around(block, device)),
        }
    }
    for segment in &mut segments {
        segment.pad_to(segment.total_size);
    }
    segments.extend(strays);
    segments
}

impl<'a> Segment<'a> {
    fn of(span: &SegmentSpan, state: &State, device: u32) -> Self {
        Self {
            device,
            address: span.address,
            total_size: span.size,
            stream: span.stream,
            segment_type: if span.small { "small" } else { "large" },
            segment_pool_id: (span.pool.0, span.pool.1),
            is_expandable: span.expandable,
            expandable_segment_size: if span.expandable && !span.small {
                state.large_page
            } else {
                0
            },
            ..Self::default()
        }
    }

    fn around(block: Block<'a>, device: u32) -> Self {
        let mut segment = Self {
            device,
            address: block.address,
            total_size: block.size,
            segment_type: "large",
            ..Self::default()
        };
        segment.add(block);
        segment
    }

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
                state: FREE,
                ..Block::default()
            });
        }
    }

    fn add(&mut self, block: Block<'a>) {
        self.pad_to(block.address - self.address);
        if block.state == ALLOCATED {
            self.allocated_size += block.size;
        }
        self.active_size += block.size;
        self.requested_size += block.requested_size;
        self.blocks.push(block);
    }
}

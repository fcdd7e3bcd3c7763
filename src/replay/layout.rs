//! Segments and their active blocks at one moment, as a snapshot taken then would list them.

use std::ops::Range;

use super::{Allocation, History, SegmentSpan};
use crate::model::{Metric, Moment};

pub struct LaidSegment {
    pub span: SegmentSpan,
    /// Its part of [`Layout::blocks`].
    blocks: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct LaidBlock<'a> {
    /// Its place in [`History::allocations`].
    pub index: u32,
    pub allocation: &'a Allocation,
}

pub struct Layout<'a> {
    /// By address.
    pub segments: Vec<LaidSegment>,
    /// Every active block, by address. Some may lie in no segment.
    pub blocks: Vec<LaidBlock<'a>>,
}

impl<'a> Layout<'a> {
    pub fn new(history: &'a History, at: Moment) -> Self {
        let mut blocks = Vec::new();
        for (index, allocation) in (0..).zip(&history.allocations) {
            if allocation.is_live(Metric::Active, at) {
                blocks.push(LaidBlock { index, allocation });
            }
        }
        Self::of(spans_at(history, at), blocks)
    }

    pub fn segments_only(history: &'a History, at: Moment) -> Self {
        Self::of(spans_at(history, at), Vec::new())
    }

    /// From the spans and blocks that are present at some moment.
    pub fn of(
        spans: impl Iterator<Item = &'a SegmentSpan>,
        mut blocks: Vec<LaidBlock<'a>>,
    ) -> Self {
        blocks.sort_by_cached_key(|block| block.allocation.address);
        let mut spans: Vec<SegmentSpan> = spans.copied().collect();
        spans.sort_by_key(|span| span.address);
        let first_from =
            |address| blocks.partition_point(|block| block.allocation.address < address);
        let segments = spans
            .into_iter()
            .map(|span| LaidSegment {
                span,
                blocks: first_from(span.address)..first_from(span.end()),
            })
            .collect();
        Self { segments, blocks }
    }

    pub fn blocks_of(&self, segment: &LaidSegment) -> &[LaidBlock<'a>] {
        &self.blocks[segment.blocks.clone()]
    }

    /// The free ranges of a segment, by address.
    pub fn gaps(&self, segment: &LaidSegment) -> impl Iterator<Item = Range<u64>> {
        let end = segment.span.end();
        let blocks = self.blocks_of(segment).iter();
        let taken = blocks.map(|block| block.allocation.addresses());
        let mut free_from = segment.span.address;
        // The empty range at the segment's end closes the last gap.
        taken
            .chain(std::iter::once(end..end))
            .map(move |taken| {
                let gap = free_from..taken.start;
                free_from = free_from.max(taken.end);
                gap
            })
            .filter(|gap| !gap.is_empty())
    }

    pub fn segment_at(&self, address: u64) -> Option<&SegmentSpan> {
        let after = self
            .segments
            .partition_point(|segment| segment.span.address <= address);
        let span = &self.segments[..after].last()?.span;
        if span.contains(address) {
            Some(span)
        } else {
            None
        }
    }
}

fn spans_at(history: &History, at: Moment) -> impl Iterator<Item = &SegmentSpan> {
    history
        .segments
        .iter()
        .filter(move |span| span.is_present(at))
}

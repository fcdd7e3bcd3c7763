//! Segments and their active blocks at one moment, as a snapshot taken then would list them.

use std::ops::Range;

use super::{Allocation, History, SegmentSpan};
use crate::model::{Metric, Moment};

pub struct LaidSegment {
    /// Neighbouring mapped ranges of an expandable segment are joined.
    pub span: SegmentSpan,
    blocks: Range<usize>,
}

pub struct Layout<'a> {
    /// By address.
    pub segments: Vec<LaidSegment>,
    /// Every active block with its index in the history, by address.
    pub blocks: Vec<(u32, &'a Allocation)>,
}

impl<'a> Layout<'a> {
    pub fn new(history: &'a History, at: Moment) -> Self {
        let blocks = (0..)
            .zip(&history.allocations)
            .filter(|(_, allocation)| allocation.is_live(Metric::Active, at));
        Self::of(
            history.segments.iter().filter(|span| span.is_present(at)),
            blocks.collect(),
        )
    }

    pub fn segments_only(history: &'a History, at: Moment) -> Self {
        Self::of(
            history.segments.iter().filter(|span| span.is_present(at)),
            Vec::new(),
        )
    }

    /// From the spans and blocks that are present at some moment.
    pub fn of(
        spans: impl Iterator<Item = &'a SegmentSpan>,
        mut blocks: Vec<(u32, &'a Allocation)>,
    ) -> Self {
        blocks.sort_by_cached_key(|(_, block)| block.address);
        let mut spans: Vec<SegmentSpan> = spans.copied().collect();
        spans.sort_by_key(|span| span.address);
        spans.dedup_by(|next, run| {
            let kind = |span: &SegmentSpan| (span.expandable, span.stream, span.pool, span.small);
            let joins = run.expandable && run.end() == next.address && kind(run) == kind(next);
            run.size += if joins { next.size } else { 0 };
            joins
        });
        let first_from = |address| blocks.partition_point(|(_, block)| block.address < address);
        let lay = |span: SegmentSpan| LaidSegment {
            span,
            blocks: first_from(span.address)..first_from(span.end()),
        };
        Self {
            segments: spans.into_iter().map(lay).collect(),
            blocks,
        }
    }

    pub fn blocks_of(&self, segment: &LaidSegment) -> &[(u32, &'a Allocation)] {
        &self.blocks[segment.blocks.clone()]
    }

    /// The free ranges of a segment.
    pub fn gaps(&self, segment: &LaidSegment) -> impl Iterator<Item = Range<u64>> {
        let blocks = self
            .blocks_of(segment)
            .iter()
            .map(|(_, block)| (block.address, block.size));
        let mut free_from = segment.span.address;
        blocks
            .chain([(segment.span.end(), 0)])
            .filter_map(move |(address, size)| {
                let gap = free_from..address;
                free_from = free_from.max(address.saturating_add(size));
                (!gap.is_empty()).then_some(gap)
            })
    }

    pub fn segment_at(&self, address: u64) -> Option<&SegmentSpan> {
        let after = self
            .segments
            .partition_point(|segment| segment.span.address <= address);
        Some(&self.segments[after.checked_sub(1)?].span).filter(|span| address < span.end())
    }
}

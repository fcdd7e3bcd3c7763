//! Accounts for every reserved byte at one moment.

use serde::Serialize;

use crate::model::Moment;
use crate::replay::{History, Layout, MIB};

/// The parts add up to the reserved bytes.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Reserved {
    /// What the allocated blocks were asked to hold.
    pub requested: u64,
    /// The rest of the allocated blocks.
    pub rounding: u64,
    pub pending_free: u64,
    /// Free, but in the pool of a CUDA graph or a `MemPool`.
    pub private_pools: u64,
    /// Free, in whole segments or pages that `empty_cache()` would give back.
    pub releasable: u64,
    /// Free, but in a segment or page that is partly in use.
    pub trapped: u64,
}

impl Reserved {
    /// `large_page` is the size of a page of a large expandable segment.
    pub fn at(history: &History, moment: Moment, large_page: u64) -> Self {
        let layout = Layout::new(history, moment);
        let mut parts = Self::default();
        for (_, block) in &layout.blocks {
            if block.released <= moment {
                parts.pending_free += block.size;
            } else {
                parts.requested += block.requested.min(block.size);
                parts.rounding += block.size.saturating_sub(block.requested);
            }
        }
        for segment in &layout.segments {
            let span = &segment.span;
            // A mapped run starts on a page boundary.
            let unit = if !span.expandable {
                span.size
            } else if span.small {
                2 * MIB
            } else {
                large_page
            };
            for gap in layout.gaps(segment) {
                let (start, end) = (gap.start - span.address, gap.end - span.address);
                let whole = (end / unit).saturating_sub(start.div_ceil(unit)) * unit;
                if span.pool.is_private() {
                    parts.private_pools += end - start;
                } else {
                    parts.releasable += whole;
                    parts.trapped += end - start - whole;
                }
            }
        }
        parts
    }

    /// The free parts, as the tree names them.
    pub fn cache(&self) -> [(&'static str, u64); 3] {
        [
            ("free in private pools", self.private_pools),
            ("releasable by empty_cache()", self.releasable),
            ("trapped in partly used segments", self.trapped),
        ]
    }
}

//! Accounts for every reserved byte at one moment.

use crate::allocator::Rules;
use crate::model::Moment;
use crate::replay::{History, Layout, SegmentSpan};

/// The kinds of reserved memory that no block holds.
#[derive(Clone, Copy)]
pub enum Cache {
    /// In the pool of a CUDA graph or a `MemPool`.
    PrivatePools,
    /// In whole segments or pages that `empty_cache()` would give back.
    Releasable,
    /// In a segment or page that is partly in use.
    Trapped,
}

impl Cache {
    /// In the order of declaration.
    pub const ALL: [Self; 3] = [Self::PrivatePools, Self::Releasable, Self::Trapped];

    /// Its row in a tree.
    pub fn name(self) -> &'static str {
        match self {
            Self::PrivatePools => "free in private pools",
            Self::Releasable => "releasable by empty_cache()",
            Self::Trapped => "trapped in partly used segments",
        }
    }
}

/// What the free bytes of one segment count as.
pub struct CacheRule {
    /// The segment is made of pieces of this many bytes, from its start.
    pub unit: u64,
    pub in_free_units: Cache,
    pub elsewhere: Cache,
}

impl CacheRule {
    pub fn of(span: &SegmentSpan, rules: &Rules) -> Self {
        let unit = rules
            .release_unit(span.size, span.small, span.expandable)
            .max(1);
        if span.pool.is_private() {
            Self {
                unit,
                in_free_units: Cache::PrivatePools,
                elsewhere: Cache::PrivatePools,
            }
        } else {
            Self {
                unit,
                in_free_units: Cache::Releasable,
                elsewhere: Cache::Trapped,
            }
        }
    }
}

/// The parts add up to the reserved bytes.
#[derive(Clone, Copy, Default)]
pub struct Reserved {
    /// What the allocated blocks were asked to hold.
    pub requested: u64,
    /// The rest of the allocated blocks.
    pub rounding: u64,
    pub pending_free: u64,
    /// By [`Cache`].
    cached: [u64; Cache::ALL.len()],
}

impl Reserved {
    pub(super) fn at(history: &History, moment: Moment, rules: &Rules) -> Self {
        let layout = Layout::new(history, moment);
        let mut parts = Self::default();
        for block in layout.blocks.iter().map(|block| block.allocation) {
            if block.released <= moment {
                parts.pending_free += block.size;
            } else {
                parts.requested += block.requested.min(block.size);
                parts.rounding += block.size.saturating_sub(block.requested);
            }
        }
        for segment in &layout.segments {
            let rule = CacheRule::of(&segment.span, rules);
            for gap in layout.gaps(segment) {
                let (start, end) = (
                    gap.start - segment.span.address,
                    gap.end - segment.span.address,
                );
                let free_units = (end / rule.unit).saturating_sub(start.div_ceil(rule.unit));
                parts.cached[rule.in_free_units as usize] += free_units * rule.unit;
                parts.cached[rule.elsewhere as usize] += end - start - free_units * rule.unit;
            }
        }
        parts
    }

    pub fn cached(&self, cache: Cache) -> u64 {
        self.cached[cache as usize]
    }
}

//! PyTorch's caching allocator: its sizes, and the rules by which it rounds requests, splits blocks and reserves
//! segments. Nothing else in the crate knows these numbers.
//!
//! Requests of up to 1 MiB are served from the *small* pool, and all others from the *large* one. A pool's memory
//! is in segments, which are either plain or expandable. An expandable one grows and shrinks by pages.

mod model;
mod rounding;

pub use model::{Model, Ties};
pub use rounding::Rounding;

use crate::model::Settings;

pub const MIB: u64 = 1 << 20;

/// The largest block of the small pool.
pub const SMALL_BLOCK: u64 = MIB;
/// The size of the small pool's segments and pages.
pub const SMALL_SEGMENT: u64 = 2 * MIB;
/// A large block in a plain segment keeps a remainder of up to this size, which no large request could use.
pub const KEPT_REMAINDER: u64 = MIB;
/// The default of `large_segment_size_mb`. It is also the lowest `max_split_size_mb` that PyTorch accepts.
pub const DEFAULT_LARGE_SEGMENT: u64 = 20 * MIB;
/// A request of this size or more gets a plain segment to itself.
const OWN_SEGMENT_FROM: u64 = 10 * MIB;
/// Such a segment is a multiple of this.
const OWN_SEGMENT_STEP: u64 = 2 * MIB;

/// Whether a block of this size belongs to the small pool.
#[inline]
pub fn is_small(block_size: u64) -> bool {
    block_size <= SMALL_BLOCK
}

/// The allocator's rules under some settings.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Requests of this many bytes or more never split a block.
    max_split_size: Option<u64>,
    /// How much larger than its request such a block may be.
    oversize_slack: u64,
    /// The size of a large page, and of the plain segment that mid-sized requests share.
    large_segment: u64,
}

impl Default for Rules {
    fn default() -> Self {
        Self::new(&Settings::default())
    }
}

impl Rules {
    pub fn new(settings: &Settings) -> Self {
        let large_segment = settings.large_segment_size.unwrap_or(DEFAULT_LARGE_SEGMENT);
        Self {
            max_split_size: settings.max_split_size,
            oversize_slack: settings.oversize_slack.unwrap_or(large_segment),
            large_segment,
        }
    }

    /// The most that a large block in a plain segment takes beyond its rounded request, in place of splitting it off.
    #[inline]
    pub fn largest_remainder(&self, rounded: u64) -> u64 {
        if self.is_oversize(rounded) {
            self.oversize_slack
        } else {
            KEPT_REMAINDER
        }
    }

    /// Whether `max_split_size_mb` applies to a block or a request of this size.
    #[inline]
    fn is_oversize(&self, size: u64) -> bool {
        self.max_split_size.is_some_and(|limit| size >= limit)
    }

    /// Whether a cached block that is large enough may serve a request. An oversize block is kept for oversize
    /// requests that nearly fill it.
    fn may_serve(&self, block_size: u64, rounded: u64) -> bool {
        if self.is_oversize(rounded) {
            block_size - rounded < self.oversize_slack
        } else {
            !self.is_oversize(block_size)
        }
    }

    /// The size of a page of an expandable segment.
    pub fn page_size(&self, small: bool) -> u64 {
        if small {
            SMALL_SEGMENT
        } else {
            self.large_segment
        }
    }

    /// What the allocator asks of the driver for a request that no cached block can serve.
    pub fn reservation_for(&self, rounded: u64, expandable: bool) -> u64 {
        let step = if is_small(rounded) {
            SMALL_SEGMENT
        } else if expandable || rounded < OWN_SEGMENT_FROM {
            self.large_segment
        } else {
            OWN_SEGMENT_STEP
        };
        // A request that failed may be of any size.
        rounded.max(1).div_ceil(step).saturating_mul(step)
    }

    /// Whether a segment of `size` bytes, or a range of pages, is the small pool's. Its event does not say.
    pub fn is_small_reservation(&self, size: u64, expandable: bool) -> bool {
        if expandable {
            !size.is_multiple_of(self.large_segment)
        } else {
            size == SMALL_SEGMENT
        }
    }

    /// The pieces in which `empty_cache()` gives a segment of `size` bytes back: pages, or all of it at once.
    pub fn release_unit(&self, size: u64, small: bool, expandable: bool) -> u64 {
        if expandable {
            self.page_size(small)
        } else {
            size
        }
    }
}

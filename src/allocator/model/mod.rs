//! The allocator under given settings, as a model that serves a stream of requests.
//!
//! A request takes the smallest cached block of its pool that is large enough. Failing that, the allocator reserves
//! more: a [`plain`] segment, or pages of an [`expandable`] one. If the device has no room, it gives cached memory back
//! and tries again.
//!
//! Private pools are left out. So is `garbage_collection_threshold`: it acts only under a memory fraction, which no
//! file records.

mod blocks;
mod expandable;
mod plain;
#[cfg(test)]
mod tests;

pub use blocks::BlockId;

use super::{KEPT_REMAINDER, Rounding, Rules, is_small};
use crate::model::Settings;
use blocks::{Blocks, PoolId, State};

/// A petabyte is thousands of times any device. The bound keeps sums of sizes and addresses from overflowing.
const MAX_CAPACITY: u64 = 1 << 50;

/// Which of two cached blocks of one size serves a request. It changes the reserved peak by up to a few percent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ties {
    /// That at the lower address, where the driver hands out falling addresses, as the stand-in and most GPUs do.
    LowestAddress,
    /// That in the older segment, as in PyTorch 2.16. Rising addresses come to nearly the same.
    OldestSegment,
}

impl Ties {
    pub const ALL: [Self; 2] = [Self::LowestAddress, Self::OldestSegment];
}

pub struct Model {
    rules: Rules,
    rounding: Rounding,
    is_expandable: bool,
    ties: Ties,
    capacity: u64,
    blocks: Blocks,
    addresses: plain::Addresses,
    pub allocated: u64,
    pub reserved: u64,
    pub reserved_peak: u64,
}

impl Model {
    /// An empty device on which `capacity` bytes can be reserved.
    pub fn new(settings: &Settings, ties: Ties, capacity: u64) -> Self {
        Self {
            rules: Rules::new(settings),
            rounding: Rounding::new(settings.divisions),
            is_expandable: settings.expandable_segments,
            ties,
            capacity: capacity.min(MAX_CAPACITY),
            blocks: Blocks::default(),
            addresses: plain::Addresses::default(),
            allocated: 0,
            reserved: 0,
            reserved_peak: 0,
        }
    }

    /// `None` at an out-of-memory.
    pub fn allocate(&mut self, request: u64, stream: i64) -> Option<BlockId> {
        if request > MAX_CAPACITY {
            return None;
        }
        let size = self.rounding.round(request);
        let pool = self.blocks.pool_for(stream, is_small(size));
        let block = match self.best_fit(pool, size) {
            Some(block) => block,
            None => self.reserve_with_retries(pool, size)?,
        };
        let taken = if self.splits(block, size) {
            size
        } else {
            self.blocks[block].size
        };
        self.allocated += taken;
        Some(self.blocks.change_front(block, taken, State::Allocated))
    }

    /// `block` is allocated.
    pub fn free(&mut self, block: BlockId) {
        self.allocated -= self.blocks[block].size;
        self.blocks.change(block, State::Cached);
    }

    /// Gives back every segment or page that holds no allocated block.
    pub fn empty_cache(&mut self) {
        for block in self.blocks.all_cached() {
            if self.is_expandable {
                self.unmap_whole_pages(block);
            } else {
                self.release_if_whole(block);
            }
        }
    }

    /// About how many steps all calls so far have taken. A real job needs a few for each, but a made-up one can need
    /// as many as it has blocks, so a caller may want to give up.
    pub fn effort(&self) -> usize {
        self.blocks.effort
    }

    fn best_fit(&mut self, pool: PoolId, size: u64) -> Option<BlockId> {
        let fitting = self.blocks.cached_from(pool, size);
        let block = if self.is_expandable {
            self.prefer_enclosed(fitting)?
        } else {
            fitting.first()?.block
        };
        if self.rules.may_serve(self.blocks[block].size, size) {
            Some(block)
        } else {
            None
        }
    }

    fn splits(&self, block: BlockId, size: u64) -> bool {
        if is_small(size) || self.is_expandable {
            return true;
        }
        !self.rules.is_oversize(size) && self.blocks[block].size - size > KEPT_REMAINDER
    }

    fn reserve_with_retries(&mut self, pool: PoolId, size: u64) -> Option<BlockId> {
        if let Some(block) = self.reserve(pool, size) {
            return Some(block);
        }
        if !self.is_expandable
            && self.release_oversize(pool, size)
            && let Some(block) = self.reserve(pool, size)
        {
            return Some(block);
        }
        self.empty_cache();
        self.reserve(pool, size)
    }

    /// Returns a cached block of `size` bytes or more.
    fn reserve(&mut self, pool: PoolId, size: u64) -> Option<BlockId> {
        if self.is_expandable {
            self.map_room(pool, size)
        } else {
            self.add_segment(pool, size)
        }
    }

    /// Returns whether the device had that much.
    fn take_from_device(&mut self, bytes: u64) -> bool {
        if bytes > self.capacity - self.reserved {
            return false;
        }
        self.reserved += bytes;
        self.reserved_peak = self.reserved_peak.max(self.reserved);
        true
    }
}

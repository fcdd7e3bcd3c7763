//! Expandable segments: one long range of addresses for each pool, behind which pages come and go.
//!
//! A request that no cached block can serve gets the lowest stretch that has an unmapped range and is free for long
//! enough. With pages of 20 MiB, one of 70 MiB maps the 20 in the middle and 20 of the rest:
//!
//! ```text
//! before   | used 30 | cached 10 | unmapped 20 | cached 20 | unmapped ...
//! after    | used 30 | used 70                                          | unmapped ...
//! ```

use super::Model;
use super::blocks::{BlockId, Cached, PoolId, State};

/// PyTorch takes 9/8 of the device's size, and a second range in the rare case that gaps use that up. The model has
/// one range that is longer than any device, and may then differ by a few pages.
const SEGMENT_ADDRESSES: u64 = 1 << 56;

impl Model {
    /// The first of `fitting` is the smallest, but a block counts as large as it could grow. So one that borders on
    /// unmapped addresses gives way to the next, for as long as that comes out smaller.
    pub(super) fn prefer_enclosed(&self, fitting: &[Cached]) -> Option<BlockId> {
        let mut best = fitting.first()?.block;
        for next in &fitting[1..] {
            if self.grown_size(next.block) >= self.grown_size(best) {
                break;
            }
            best = next.block;
        }
        Some(best)
    }

    fn grown_size(&self, id: BlockId) -> u64 {
        let block = &self.blocks[id];
        match block.after.map(|after| &self.blocks[after]) {
            Some(after) if after.state == State::Unmapped => block.size + after.size,
            _ => block.size,
        }
    }

    /// Maps pages until one cached block has `size` bytes. Those mapped before the device runs out stay.
    pub(super) fn map_room(&mut self, pool: PoolId, size: u64) -> Option<BlockId> {
        let mut block = self.lowest_stretch(pool, size)?;
        if self.blocks[block].state == State::Unmapped {
            block = self.map_front(block, size)?;
        }
        while self.blocks[block].size < size {
            let missing = size - self.blocks[block].size;
            block = self.map_front(self.blocks[block].after?, missing)?;
        }
        Some(block)
    }

    /// The first block of the stretch.
    fn lowest_stretch(&mut self, pool: PoolId, size: u64) -> Option<BlockId> {
        if self.blocks.unmapped(pool).next().is_none() {
            self.blocks
                .add_segment(pool, 0, SEGMENT_ADDRESSES, State::Unmapped);
        }
        let mut steps = 0;
        let mut starts = self.blocks.unmapped(pool).map(|unmapped| {
            let before = self.blocks[unmapped].before;
            let cached = before.filter(|&before| self.blocks[before].state == State::Cached);
            cached.unwrap_or(unmapped)
        });
        let found = starts.find(|&start| self.is_free_for(start, size, &mut steps));
        drop(starts);
        self.blocks.effort += steps;
        found
    }

    /// Whether no block is allocated in the `size` bytes from `start` on. It adds the blocks that it saw to `steps`.
    fn is_free_for(&self, start: BlockId, size: u64, steps: &mut usize) -> bool {
        let (mut next, mut free) = (Some(start), 0);
        while let Some(block) = next.map(|id| &self.blocks[id])
            && block.state != State::Allocated
            && free < size
        {
            free += block.size;
            next = block.after;
            *steps += 1;
        }
        free >= size
    }

    /// Maps the pages that cover the first `bytes` of an unmapped block, or all of it. Returns the cached block that
    /// they become part of.
    fn map_front(&mut self, id: BlockId, bytes: u64) -> Option<BlockId> {
        let size = bytes
            .next_multiple_of(self.page_size_of(id))
            .min(self.blocks[id].size);
        if !self.take_from_device(size) {
            return None;
        }
        Some(self.blocks.change_front(id, size, State::Cached))
    }

    /// What a cached block has of a page that is partly in use stays cached.
    pub(super) fn unmap_whole_pages(&mut self, mut id: BlockId) {
        let (block, page) = (self.blocks[id], self.page_size_of(id));
        let start = block.address.next_multiple_of(page);
        let end = (block.address + block.size) / page * page;
        if start >= end {
            return;
        }
        if start > block.address {
            id = self.blocks.split(id, start - block.address);
        }
        self.blocks.change_front(id, end - start, State::Unmapped);
        self.reserved -= end - start;
    }

    fn page_size_of(&self, id: BlockId) -> u64 {
        let is_small = self.blocks.is_small(self.blocks[id].pool);
        self.rules.page_size(is_small)
    }
}

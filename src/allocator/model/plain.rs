//! Plain segments, which the driver hands out and takes back whole.

use std::collections::BTreeMap;

use super::blocks::{BlockId, PoolId, State};
use super::{Model, Ties};

/// Falling addresses start here.
const TOP: u64 = 1 << 62;

/// The addresses that segments have taken. They matter only because ties are broken by them.
#[derive(Default)]
pub struct Addresses {
    /// How far the segments reach from where addresses start.
    extent: u64,
    /// The sizes of the ranges that were given back, by address. No two touch.
    gaps: BTreeMap<u64, u64>,
}

impl Addresses {
    /// Above every earlier segment.
    fn take_rising(&mut self, size: u64) -> Option<u64> {
        let address = self.extent;
        self.extent = address.checked_add(size)?;
        Some(address)
    }

    /// The highest room, which is where Linux, and so the driver, would put a segment.
    fn take_falling(&mut self, size: u64) -> Option<u64> {
        let mut gaps = self.gaps.iter().rev();
        let Some((&start, &room)) = gaps.find(|&(_, &room)| room >= size) else {
            self.extent = self.extent.checked_add(size)?;
            return TOP.checked_sub(self.extent);
        };
        self.gaps.remove(&start);
        if room > size {
            self.gaps.insert(start, room - size);
        }
        Some(start + room - size)
    }

    /// For falling addresses.
    fn give_back(&mut self, mut address: u64, mut size: u64) {
        size += self.gaps.remove(&(address + size)).unwrap_or(0);
        if let Some((&start, &room)) = self.gaps.range(..address).next_back()
            && start + room == address
        {
            address = start;
            size += room;
        }
        if TOP - address == self.extent {
            self.extent -= size;
        } else {
            self.gaps.insert(address, size);
        }
    }
}

impl Model {
    pub(super) fn add_segment(&mut self, pool: PoolId, block_size: u64) -> Option<BlockId> {
        let size = self.rules.reservation_for(block_size, false);
        if !self.take_from_device(size) {
            return None;
        }
        self.blocks.effort += self.addresses.gaps.len();
        let address = match self.ties {
            Ties::LowestAddress => self.addresses.take_falling(size)?,
            Ties::OldestSegment => self.addresses.take_rising(size)?,
        };
        Some(self.blocks.add_segment(pool, address, size, State::Cached))
    }

    /// Gives a cached block back to the driver, if it is a whole segment.
    pub(super) fn release_if_whole(&mut self, id: BlockId) {
        let block = self.blocks[id];
        if block.before.is_some() || block.after.is_some() {
            return;
        }
        self.blocks.remove_segment(id);
        self.reserved -= block.size;
        if self.ties == Ties::LowestAddress {
            self.addresses.give_back(block.address, block.size);
        }
    }

    /// Under `max_split_size_mb`, a full device first costs only oversize blocks: the smallest that is large enough,
    /// or else the largest ones until they add up. Returns whether they did.
    pub(super) fn release_oversize(&mut self, pool: PoolId, size: u64) -> bool {
        let Some(limit) = self.rules.max_split_size else {
            return false;
        };
        let wanted = size.max(limit);
        if let Some(enough) = self.blocks.cached_from(pool, wanted).first() {
            self.release_if_whole(enough.block);
            return true;
        }
        let mut released = 0;
        let oversize = self.blocks.cached_from(pool, limit).to_vec();
        self.blocks.effort += oversize.len();
        for cached in oversize.iter().rev() {
            self.release_if_whole(cached.block);
            released += cached.size;
            if released >= wanted {
                return true;
            }
        }
        false
    }
}

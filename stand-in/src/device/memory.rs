//! Device memory: addresses with nothing behind them, and a count of the bytes in use.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::ffi::{Handle, new_handle};

/// The driver's unit of physical memory.
pub const PAGE: usize = 2 << 20;
/// The driver packs allocations of up to half a page together, at this alignment.
const SMALL_ALIGNMENT: usize = 512;

/// Linux gives a process no address of over 48 bits unless it asks for one, so an address tells
/// device memory from host memory. All are under 2^53, which JSON's readers keep exact.
const ADDRESSES: Range<usize> = (1 << 48)..(1 << 49);

/// The address of every `__device__` variable. It is never handed out otherwise.
pub const VARIABLES: usize = ADDRESSES.start;

pub fn is_on_device(address: usize) -> bool {
    ADDRESSES.contains(&address)
}

struct Region {
    size: usize,
    /// False for a range that is only reserved, which takes no memory.
    backed: bool,
}

pub struct Memory {
    used: usize,
    regions: BTreeMap<usize, Region>,
    /// The end of each free range of addresses above `floor`, by its start. No two touch.
    gaps: BTreeMap<usize, usize>,
    /// No address below this has been handed out and kept.
    floor: usize,
    /// The sizes of the physical allocations that expandable segments map.
    physical: BTreeMap<Handle, usize>,
}

impl Memory {
    pub const fn new() -> Memory {
        Memory {
            used: 0,
            regions: BTreeMap::new(),
            gaps: BTreeMap::new(),
            floor: ADDRESSES.end,
            physical: BTreeMap::new(),
        }
    }

    pub fn available(&self, capacity: usize) -> usize {
        capacity.saturating_sub(self.used)
    }

    pub fn allocate(&mut self, size: usize, limit: usize) -> Option<usize> {
        let unit = if size > PAGE / 2 {
            PAGE
        } else {
            SMALL_ALIGNMENT
        };
        let size = size.checked_next_multiple_of(unit)?;
        if size > self.available(limit) {
            return None;
        }
        let address = self.take_addresses(size, unit)?;
        self.regions.insert(address, Region { size, backed: true });
        self.used += size;
        Some(address)
    }

    pub fn reserve(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let address = self.take_addresses(size, alignment.max(PAGE))?;
        let backed = false;
        self.regions.insert(address, Region { size, backed });
        Some(address)
    }

    /// Frees an allocation or a reservation, and returns whether there was one.
    pub fn free(&mut self, address: usize) -> bool {
        let Some(region) = self.regions.remove(&address) else {
            return false;
        };
        if region.backed {
            self.used -= region.size;
        }
        self.return_addresses(address..address + region.size);
        true
    }

    pub fn create_physical(&mut self, size: usize, limit: usize) -> Option<Handle> {
        if size > self.available(limit) {
            return None;
        }
        let handle = new_handle();
        self.physical.insert(handle, size);
        self.used += size;
        Some(handle)
    }

    pub fn release_physical(&mut self, handle: Handle) -> bool {
        let Some(size) = self.physical.remove(&handle) else {
            return false;
        };
        self.used -= size;
        true
    }

    /// Addresses fall and gaps are used again, as with Linux's `mmap`, where the driver gets
    /// its own. The order matters, since PyTorch's allocator breaks ties by address.
    fn take_addresses(&mut self, size: usize, alignment: usize) -> Option<usize> {
        let top_of = |gap: &Range<usize>| {
            let address = gap.end.checked_sub(size)? / alignment * alignment;
            Some(address).filter(|&address| size > 0 && address >= gap.start)
        };
        let gaps = self.gaps.iter().rev().map(|(&start, &end)| start..end);
        let untouched = VARIABLES + PAGE..self.floor;
        let gap = gaps.chain([untouched]).find(|gap| top_of(gap).is_some())?;
        let address = top_of(&gap)?;

        if gap.end == self.floor {
            self.floor = address;
        } else if address == gap.start {
            self.gaps.remove(&gap.start);
        } else {
            self.gaps.insert(gap.start, address);
        }
        if address + size < gap.end {
            self.gaps.insert(address + size, gap.end);
        }
        Some(address)
    }

    fn return_addresses(&mut self, mut free: Range<usize>) {
        if let Some(end) = self.gaps.remove(&free.end) {
            free.end = end;
        }
        let below = self.gaps.range(..free.start).next_back();
        if let Some((&start, _)) = below.filter(|&(_, &end)| end == free.start) {
            free.start = start;
        }
        if free.start == self.floor {
            self.floor = free.end;
        } else {
            self.gaps.insert(free.start, free.end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = 10 * PAGE;

    #[test]
    fn allocations_and_physical_pages_share_the_capacity() {
        let mut memory = Memory::new();
        let address = memory.allocate(5 * PAGE + 1, CAPACITY).unwrap();
        assert_eq!(memory.create_physical(5 * PAGE, CAPACITY), None);
        let handle = memory.create_physical(4 * PAGE, CAPACITY).unwrap();
        assert_eq!(memory.allocate(1, CAPACITY), None);
        assert!(memory.free(address) && memory.release_physical(handle));
        assert_eq!(memory.available(CAPACITY), CAPACITY);
        assert!(!memory.free(address) && !memory.release_physical(handle));
    }

    #[test]
    fn a_reservation_takes_addresses_but_no_memory() {
        let mut memory = Memory::new();
        let reserved = memory.reserve(100 * PAGE, 0).unwrap();
        assert_eq!(
            memory.allocate(CAPACITY, CAPACITY),
            Some(reserved - CAPACITY)
        );
        assert!(memory.free(reserved));
        assert_eq!(memory.available(CAPACITY), 0);
    }

    #[test]
    fn addresses_fall_and_a_gap_is_used_again_if_it_is_large_enough() {
        let mut memory = Memory::new();
        let first = memory.allocate(PAGE, CAPACITY).unwrap();
        let second = memory.allocate(PAGE, CAPACITY).unwrap();
        assert_eq!(second, first - PAGE);
        memory.free(first);
        assert_eq!(memory.allocate(2 * PAGE, CAPACITY), Some(second - 2 * PAGE));
        assert_eq!(memory.allocate(PAGE, CAPACITY), Some(first));
    }

    #[test]
    fn gaps_that_touch_become_one() {
        let mut memory = Memory::new();
        let addresses = [(); 4].map(|()| memory.allocate(PAGE, CAPACITY).unwrap());
        for index in [0, 2, 1] {
            memory.free(addresses[index]);
        }
        assert_eq!(memory.allocate(3 * PAGE, CAPACITY), Some(addresses[2]));
        memory.free(addresses[2]);
        memory.free(addresses[3]);
        assert_eq!(
            memory.allocate(CAPACITY, CAPACITY),
            Some(ADDRESSES.end - CAPACITY)
        );
    }

    #[test]
    fn absurd_sizes_fail() {
        let mut memory = Memory::new();
        assert_eq!(memory.allocate(usize::MAX, usize::MAX), None);
        assert_eq!(memory.reserve(ADDRESSES.len(), 0), None);
    }
}

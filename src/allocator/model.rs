//! The allocator with its default settings, as a model that serves a stream of requests.

use std::collections::{BTreeMap, BTreeSet};

use super::{KEPT_REMAINDER, Rules, is_small};

/// Blocks are multiples of this.
const BLOCK_UNIT: u64 = 512;
/// The driver's addresses fall from here.
const TOP: u64 = 1 << 62;

/// Blocks are reused only within a pool.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pool {
    stream: i64,
    is_small: bool,
}

#[derive(Clone, Copy)]
struct Block {
    size: u64,
    /// The address of its segment.
    segment: u64,
    pool: Pool,
    is_free: bool,
}

/// In the order in which the allocator prefers them: the smallest, and among equals the lowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cached {
    pool: Pool,
    size: u64,
    address: u64,
}

pub struct Model {
    capacity: u64,
    reserved: u64,
    pub reserved_peak: u64,
    /// Sizes, by address.
    segments: BTreeMap<u64, u64>,
    /// By address. They tile the segments.
    blocks: BTreeMap<u64, Block>,
    cache: BTreeSet<Cached>,
}

impl Model {
    /// An empty device on which `capacity` bytes can be reserved.
    pub fn new(capacity: u64) -> Self {
        Self {
            capacity: capacity.min(TOP / 4),
            reserved: 0,
            reserved_peak: 0,
            segments: BTreeMap::new(),
            blocks: BTreeMap::new(),
            cache: BTreeSet::new(),
        }
    }

    /// Returns the block's address, or `None` at an out-of-memory.
    pub fn allocate(&mut self, request: u64, stream: i64) -> Option<u64> {
        let size = request.max(1).checked_next_multiple_of(BLOCK_UNIT)?;
        let pool = Pool {
            stream,
            is_small: is_small(size),
        };
        let address = match self.best_fit(pool, size) {
            Some(address) => address,
            None => self.reserve(pool, size)?,
        };
        let mut block = self.take(address);
        let remainder = block.size - size;
        if remainder > if pool.is_small { 0 } else { KEPT_REMAINDER } {
            let rest = Block {
                size: remainder,
                ..block
            };
            self.put(address + size, rest);
            block.size = size;
        }
        block.is_free = false;
        self.put(address, block);
        Some(address)
    }

    /// `address` is that of an allocated block. It merges with its free neighbours.
    pub fn free(&mut self, mut address: u64) {
        let mut block = self.take(address);
        let segment = block.segment;
        let merges = |other: &Block| other.is_free && other.segment == segment;
        if self.blocks.get(&(address + block.size)).is_some_and(merges) {
            block.size += self.take(address + block.size).size;
        }
        if let Some((&before, other)) = self.blocks.range(..address).next_back()
            && merges(other)
        {
            block.size += self.take(before).size;
            address = before;
        }
        block.is_free = true;
        self.put(address, block);
    }

    /// Gives back every segment that holds no allocated block.
    pub fn empty_cache(&mut self) {
        let is_whole = |cached: &&Cached| self.segments.get(&cached.address) == Some(&cached.size);
        let unused: Vec<Cached> = self.cache.iter().filter(is_whole).copied().collect();
        for Cached { address, size, .. } in unused {
            self.take(address);
            self.segments.remove(&address);
            self.reserved -= size;
        }
    }

    fn best_fit(&self, pool: Pool, size: u64) -> Option<u64> {
        let least = Cached {
            pool,
            size,
            address: 0,
        };
        let found = self.cache.range(least..).next()?;
        (found.pool == pool).then_some(found.address)
    }

    /// Adds a segment for a block of `block_size`, and returns its address.
    fn reserve(&mut self, pool: Pool, block_size: u64) -> Option<u64> {
        let size = Rules::default().reservation_for(block_size, false);
        if size > self.capacity - self.reserved {
            self.empty_cache();
        }
        if size > self.capacity - self.reserved {
            return None;
        }
        let segment = self.highest_room(size)?;
        self.segments.insert(segment, size);
        self.reserved += size;
        self.reserved_peak = self.reserved_peak.max(self.reserved);
        let whole = Block {
            size,
            segment,
            pool,
            is_free: true,
        };
        self.put(segment, whole);
        Some(segment)
    }

    /// Where Linux, and so the driver, would put a segment. It matters, since ties are broken by address.
    fn highest_room(&self, size: u64) -> Option<u64> {
        let mut end = TOP;
        for (&address, &taken) in self.segments.iter().rev() {
            if end - (address + taken) >= size {
                break;
            }
            end = address;
        }
        end.checked_sub(size)
    }

    fn put(&mut self, address: u64, block: Block) {
        if block.is_free {
            self.cache.insert(block.cached_at(address));
        }
        self.blocks.insert(address, block);
    }

    fn take(&mut self, address: u64) -> Block {
        let block = self.blocks.remove(&address).expect("a block starts here");
        self.cache.remove(&block.cached_at(address));
        block
    }
}

impl Block {
    fn cached_at(self, address: u64) -> Cached {
        Cached {
            pool: self.pool,
            size: self.size,
            address,
        }
    }
}

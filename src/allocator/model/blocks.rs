//! The blocks that tile the model's segments, and the pools in which the free ones wait.

use std::collections::BTreeMap;
use std::ops::Index;

use crate::model::Map;

/// Moving this many entries of a cache takes about as long as any other step.
const MOVES_PER_STEP: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub struct BlockId(u32);

#[derive(Clone, Copy)]
pub struct PoolId(u32);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Allocated,
    Cached,
    /// Addresses of an expandable segment that have no memory behind them.
    Unmapped,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub size: u64,
    pub state: State,
    pub pool: PoolId,
    /// Its neighbours in its segment. Only allocated blocks have a neighbour in their own state.
    pub before: Option<BlockId>,
    pub after: Option<BlockId>,
}

#[derive(Clone, Copy)]
pub struct Cached {
    pub size: u64,
    address: u64,
    pub block: BlockId,
}

/// Blocks are reused only on their own stream, and small ones only for small requests.
#[derive(Default)]
struct Pool {
    is_small: bool,
    /// By size and address. Real caches are short, so a list is faster than a tree.
    cache: Vec<Cached>,
    /// By address.
    unmapped: BTreeMap<u64, BlockId>,
}

impl Pool {
    fn place_of(&self, size: u64, address: u64) -> usize {
        self.cache
            .partition_point(|cached| (cached.size, cached.address) < (size, address))
    }
}

#[derive(Default)]
pub struct Blocks {
    blocks: Vec<Block>,
    /// Places in `blocks` that may be used again.
    vacant: Vec<BlockId>,
    pools: Vec<Pool>,
    /// By stream, and whether it is for small blocks.
    pool_ids: Map<(i64, bool), PoolId>,
    pub effort: usize,
}

impl Index<BlockId> for Blocks {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }
}

impl Blocks {
    pub fn pool_for(&mut self, stream: i64, is_small: bool) -> PoolId {
        *self.pool_ids.entry((stream, is_small)).or_insert_with(|| {
            self.pools.push(Pool {
                is_small,
                ..Pool::default()
            });
            PoolId(self.pools.len() as u32 - 1)
        })
    }

    pub fn is_small(&self, pool: PoolId) -> bool {
        self.pools[pool.0 as usize].is_small
    }

    /// The pool's cached blocks of `size` bytes or more, smallest first.
    pub fn cached_from(&self, pool: PoolId, size: u64) -> &[Cached] {
        let pool = &self.pools[pool.0 as usize];
        &pool.cache[pool.place_of(size, 0)..]
    }

    pub fn all_cached(&mut self) -> Vec<BlockId> {
        let cached = self.pools.iter().flat_map(|pool| &pool.cache);
        let all: Vec<BlockId> = cached.map(|cached| cached.block).collect();
        self.effort += self.pools.len() + all.len();
        all
    }

    /// By address.
    pub fn unmapped(&self, pool: PoolId) -> impl Iterator<Item = BlockId> {
        self.pools[pool.0 as usize].unmapped.values().copied()
    }

    /// A segment of one block.
    pub fn add_segment(&mut self, pool: PoolId, address: u64, size: u64, state: State) -> BlockId {
        let id = self.store(Block {
            address,
            size,
            state,
            pool,
            before: None,
            after: None,
        });
        self.list(id);
        id
    }

    /// `id` is the segment's only block.
    pub fn remove_segment(&mut self, id: BlockId) {
        self.unlist(id);
        self.vacant.push(id);
    }

    /// Puts a block in another state. It keeps its id, and takes in the neighbours that are in that state.
    pub fn change(&mut self, id: BlockId, state: State) {
        self.change_front(id, self[id].size, state);
    }

    /// The same for its first `size` bytes. The rest becomes a block of its own, in the old state.
    pub fn change_front(&mut self, id: BlockId, size: u64, state: State) -> BlockId {
        self.unlist(id);
        if size < self[id].size {
            let rest = self.cut(id, size);
            self.list(rest);
        }
        self.edit(id).state = state;
        if state != State::Allocated {
            self.merge_neighbours(id);
        }
        self.list(id);
        id
    }

    /// Cuts a block after `size` bytes, and returns the second part. The caller must then change that part's state.
    pub fn split(&mut self, id: BlockId, size: u64) -> BlockId {
        self.unlist(id);
        let rest = self.cut(id, size);
        self.list(id);
        self.list(rest);
        rest
    }

    /// Neither part is listed.
    fn cut(&mut self, id: BlockId, size: u64) -> BlockId {
        let whole = self[id];
        let rest = self.store(Block {
            address: whole.address + size,
            size: whole.size - size,
            before: Some(id),
            ..whole
        });
        self.edit(id).size = size;
        self.link(Some(id), Some(rest));
        self.link(Some(rest), whole.after);
        rest
    }

    fn merge_neighbours(&mut self, id: BlockId) {
        let block = self[id];
        if let Some(before) = block.before
            && self[before].state == block.state
        {
            self.edit(id).address = self[before].address;
            self.link(self[before].before, Some(id));
            self.absorb(id, before);
        }
        if let Some(after) = block.after
            && self[after].state == block.state
        {
            self.link(Some(id), self[after].after);
            self.absorb(id, after);
        }
    }

    fn absorb(&mut self, id: BlockId, neighbour: BlockId) {
        self.edit(id).size += self[neighbour].size;
        self.unlist(neighbour);
        self.vacant.push(neighbour);
    }

    fn link(&mut self, first: Option<BlockId>, second: Option<BlockId>) {
        if let Some(first) = first {
            self.edit(first).after = second;
        }
        if let Some(second) = second {
            self.edit(second).before = first;
        }
    }

    /// Enters a block in its pool, unless it is allocated.
    fn list(&mut self, id: BlockId) {
        let Block { address, size, .. } = self[id];
        let (state, pool) = (self[id].state, self[id].pool);
        let pool = &mut self.pools[pool.0 as usize];
        match state {
            State::Allocated => {}
            State::Cached => {
                let cached = Cached {
                    size,
                    address,
                    block: id,
                };
                pool.cache.insert(pool.place_of(size, address), cached);
                self.effort += pool.cache.len() / MOVES_PER_STEP;
            }
            State::Unmapped => {
                pool.unmapped.insert(address, id);
            }
        }
    }

    fn unlist(&mut self, id: BlockId) {
        let block = self[id];
        let pool = &mut self.pools[block.pool.0 as usize];
        match block.state {
            State::Allocated => {}
            State::Cached => {
                pool.cache.remove(pool.place_of(block.size, block.address));
            }
            State::Unmapped => {
                pool.unmapped.remove(&block.address);
            }
        }
    }

    fn store(&mut self, block: Block) -> BlockId {
        if let Some(id) = self.vacant.pop() {
            *self.edit(id) = block;
            return id;
        }
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    fn edit(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.0 as usize]
    }
}

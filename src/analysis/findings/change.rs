//! What a cure would do to the blocks of a trace.

use crate::model::Moment;
use crate::replay::{Allocation, History};

/// A list of edits, as a search makes them. Blocks are named by their index in the history.
///
/// A cure only ever shrinks a block or ends it sooner, and whatever it holds for longer is an added block. So any two
/// changes can be made together.
#[derive(Default)]
pub struct Change {
    edits: Vec<Edit>,
    added: Vec<Added>,
}

/// A finished [`Change`]: it has one edit for each block, in the history's order.
#[derive(Debug, Default, PartialEq)]
pub struct Effect {
    edits: Vec<Edit>,
    added: Vec<Added>,
    shrinks_any: bool,
}

/// Upper bounds on one block.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Edit {
    block: u32,
    end: Moment,
    size: u64,
}

/// A block that only the cured program has. It is a copy of `like`, and shrinks if that does.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Added {
    like: u32,
    born: Moment,
    end: Moment,
}

/// Bytes that are allocated from one moment up to, but not including, another.
#[derive(Clone, Copy)]
pub struct Holding {
    /// The block that has them, or that they are a copy of.
    pub block: usize,
    pub from: Moment,
    pub until: Moment,
    pub bytes: u64,
}

impl Holding {
    fn is_empty(&self) -> bool {
        self.bytes == 0 || self.from >= self.until
    }
}

impl Edit {
    const ANY_SIZE: u64 = u64::MAX;

    fn applied_to(self, block: &Allocation) -> Allocation {
        let end = self.end.max(block.born);
        Allocation {
            size: block.size.min(self.size),
            requested: block.requested.min(self.size),
            released: block.released.min(end),
            completed: block.completed.min(end),
            ..*block
        }
    }
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn remove(&mut self, index: usize) {
        self.shrink(index, 0);
    }

    pub fn shrink(&mut self, index: usize, size: u64) {
        self.edits.push(Edit {
            block: index as u32,
            end: Moment::NEVER,
            size,
        });
    }

    /// `end` is the first moment without the block.
    pub fn end_at(&mut self, index: usize, end: Moment) {
        self.edits.push(Edit {
            block: index as u32,
            end,
            size: Edit::ANY_SIZE,
        });
    }

    /// Adds a copy of the block `like`, which lives from `born` until `end`.
    pub fn add_copy(&mut self, like: usize, born: Moment, end: Moment) {
        if born < end {
            let like = like as u32;
            self.added.push(Added { like, born, end });
        }
    }

    /// Makes `other` as well.
    pub fn join(&mut self, other: &Effect) {
        self.edits.extend(&other.edits);
        self.added.extend(&other.added);
    }

    pub fn finish(self) -> Effect {
        let Self { mut edits, added } = self;
        // Searches go through the trace in order, and this sort is quick on what is nearly sorted.
        edits.sort_by_key(|edit| edit.block);
        edits.dedup_by(|later, kept| {
            let is_same_block = later.block == kept.block;
            if is_same_block {
                kept.end = kept.end.min(later.end);
                kept.size = kept.size.min(later.size);
            }
            is_same_block
        });
        Effect {
            shrinks_any: edits.iter().any(|edit| edit.size != Edit::ANY_SIZE),
            edits,
            added,
        }
    }
}

impl Effect {
    /// Whether it leaves every block as it is. The peak then cannot fall.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    fn edited(&self, history: &History, index: u32) -> Allocation {
        let block = &history.allocations[index as usize];
        match self.edits.binary_search_by_key(&index, |edit| edit.block) {
            Ok(found) => self.edits[found].applied_to(block),
            Err(_) => *block,
        }
    }

    #[inline]
    fn added_block(&self, history: &History, added: &Added) -> Allocation {
        // The copy takes only its size from an edit, so most changes need no search.
        let like = if self.shrinks_any {
            self.edited(history, added.like)
        } else {
            history.allocations[added.like as usize]
        };
        Allocation {
            born: added.born,
            released: added.end,
            completed: added.end,
            ..like
        }
    }

    /// Every block of the cured program, in no order. An added block repeats the address of the one that it copies.
    pub fn blocks(&self, history: &History) -> impl Iterator<Item = Allocation> {
        let indices = 0..history.allocations.len() as u32;
        let edited = indices.map(|index| self.edited(history, index));
        let added = self.added.iter();
        edited
            .chain(added.map(|added| self.added_block(history, added)))
            .filter(|block| block.size > 0 && block.born < block.completed)
    }

    /// What the cured program no longer holds. A block that both shrinks and ends sooner gives two holdings:
    ///
    /// ```text
    /// block    [=====================]
    /// cured    [======]
    /// freed    [-rest-][----whole----]
    /// ```
    #[inline(always)]
    pub fn each_freed(&self, history: &History, mut visit: impl FnMut(Holding)) {
        for edit in &self.edits {
            let index = edit.block as usize;
            let block = &history.allocations[index];
            let cured = edit.applied_to(block);
            let rest = Holding {
                block: index,
                from: block.born,
                until: cured.released,
                bytes: block.size - cured.size,
            };
            let whole = Holding {
                block: index,
                from: cured.released,
                until: block.released,
                bytes: block.size,
            };
            if !rest.is_empty() {
                visit(rest);
            }
            if !whole.is_empty() {
                visit(whole);
            }
        }
    }

    /// What only the cured program holds.
    pub fn added(&self, history: &History) -> impl Iterator<Item = Holding> {
        self.added.iter().map(|added| Holding {
            block: added.like as usize,
            from: added.born,
            until: added.end,
            bytes: self.added_block(history, added).size,
        })
    }
}

//! What a cure would do to the blocks of a trace, and the peak that follows.
//!
//! A saving is never a subtraction, since the peak may move. Without block `a`, this trace's peak falls by 1, not by 4:
//!
//! ```text
//! a, 4 bytes   [=====]
//! b, 2 bytes     [=========]
//! c, 3 bytes             [===]
//! level        4 6   6 2 5 5 3
//! without a    0 2   2 2 5 5 3
//! ```

use crate::model::{IndexMap, Metric, Moment};
use crate::replay::{Allocation, History};

/// Blocks are named by their index in the history. A cure only ever shrinks one or ends it sooner, and whatever it
/// holds for longer is an added block. So any two changes can be made together.
#[derive(Clone, Default)]
pub struct Change {
    edits: IndexMap<usize, Edit>,
    added: Vec<Added>,
}

/// Upper bounds on one block.
#[derive(Clone, Copy)]
struct Edit {
    size: u64,
    end: Moment,
}

/// A block that only the cured program has. It is a copy of `like`, and shrinks if that does.
#[derive(Clone, Copy)]
struct Added {
    like: usize,
    born: Moment,
    end: Moment,
}

impl Edit {
    const NONE: Self = Self {
        size: u64::MAX,
        end: Moment::NEVER,
    };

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
        let edit = self.edits.entry(index).or_insert(Edit::NONE);
        edit.size = edit.size.min(size);
    }

    /// `end` is the first moment without the block.
    pub fn end_at(&mut self, index: usize, end: Moment) {
        let edit = self.edits.entry(index).or_insert(Edit::NONE);
        edit.end = edit.end.min(end);
    }

    /// Adds a copy of the block `like`, which lives from `born` until `end`.
    pub fn add_copy(&mut self, like: usize, born: Moment, end: Moment) {
        if born < end {
            self.added.push(Added { like, born, end });
        }
    }

    /// Makes `other` as well.
    pub fn join(&mut self, other: &Self) {
        for (&index, edit) in &other.edits {
            self.shrink(index, edit.size);
            self.end_at(index, edit.end);
        }
        self.added.extend(&other.added);
    }

    fn edited(&self, history: &History, index: usize) -> Allocation {
        let edit = self.edits.get(&index).unwrap_or(&Edit::NONE);
        edit.applied_to(&history.allocations[index])
    }

    fn added_blocks(&self, history: &History) -> impl Iterator<Item = Allocation> {
        self.added.iter().map(|added| Allocation {
            born: added.born,
            released: added.end,
            completed: added.end,
            ..self.edited(history, added.like)
        })
    }

    /// Every block of the cured program, in no order. An added block repeats the address of the one that it copies.
    pub fn blocks(&self, history: &History) -> impl Iterator<Item = Allocation> {
        let edited = (0..history.allocations.len()).map(|index| self.edited(history, index));
        edited
            .chain(self.added_blocks(history))
            .filter(|block| block.size > 0 && block.born < block.completed)
    }

    /// The cured program's peak of allocated bytes.
    pub fn peak(&self, history: &History) -> u64 {
        if self.is_empty() {
            return history.peaks.allocated;
        }
        let levels = history.levels(Metric::Allocated);
        // The spare entry takes the ends of whatever outlives the trace.
        let mut steps = vec![0i64; levels.len() + 1];
        let mut hold = |block: &Allocation, sign: i64| {
            steps[block.born.index().min(levels.len())] += sign * block.size as i64;
            steps[block.released.index().min(levels.len())] -= sign * block.size as i64;
        };
        for (&index, edit) in &self.edits {
            let block = &history.allocations[index];
            hold(block, -1);
            hold(&edit.applied_to(block), 1);
        }
        for block in self.added_blocks(history) {
            hold(&block, 1);
        }
        let (mut difference, mut peak) = (0, 0);
        for (&level, step) in levels.iter().zip(steps) {
            difference += step;
            peak = peak.max(level.saturating_add_signed(difference));
        }
        peak
    }
}

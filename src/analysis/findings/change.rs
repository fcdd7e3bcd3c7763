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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    edits: IndexMap<usize, Edit>,
    added: Vec<Added>,
}

/// Upper bounds on one block.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Edit {
    size: u64,
    end: Moment,
}

/// A block that only the cured program has. It is a copy of `like`, and shrinks if that does.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Added {
    like: usize,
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

    /// Every block of the cured program, in no order. An added block repeats the address of the one that it copies.
    pub fn blocks(&self, history: &History) -> impl Iterator<Item = Allocation> {
        let edited = (0..history.allocations.len()).map(|index| self.edited(history, index));
        let added = self.added.iter().map(|added| Allocation {
            born: added.born,
            released: added.end,
            completed: added.end,
            ..self.edited(history, added.like)
        });
        edited
            .chain(added)
            .filter(|block| block.size > 0 && block.born < block.completed)
    }

    /// What the cured program no longer holds. A block that both shrinks and ends sooner gives two holdings:
    ///
    /// ```text
    /// block    [=====================]
    /// cured    [======]
    /// freed    [-rest-][----whole----]
    /// ```
    pub fn freed(&self, history: &History) -> impl Iterator<Item = Holding> {
        let parts = self.edits.iter().flat_map(|(&index, edit)| {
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
            [rest, whole]
        });
        parts.filter(|holding| !holding.is_empty())
    }

    /// What only the cured program holds.
    pub fn added(&self, history: &History) -> impl Iterator<Item = Holding> {
        self.added.iter().map(|added| Holding {
            block: added.like,
            from: added.born,
            until: added.end,
            bytes: self.edited(history, added.like).size,
        })
    }

    /// The cured program's peak of allocated bytes.
    pub fn peak(&self, history: &History) -> u64 {
        if self.is_empty() {
            return history.peaks.allocated;
        }
        let levels = history.levels(Metric::Allocated);
        // The spare entry takes the ends of whatever outlives the trace.
        let mut steps = vec![0i64; levels.len() + 1];
        let mut hold = |holding: Holding, sign: i64| {
            steps[holding.from.index().min(levels.len())] += sign * holding.bytes as i64;
            steps[holding.until.index().min(levels.len())] -= sign * holding.bytes as i64;
        };
        self.freed(history).for_each(|holding| hold(holding, -1));
        self.added(history).for_each(|holding| hold(holding, 1));
        let (mut difference, mut peak) = (0, 0);
        for (&level, step) in levels.iter().zip(steps) {
            difference += step;
            peak = peak.max(level.saturating_add_signed(difference));
        }
        peak
    }
}

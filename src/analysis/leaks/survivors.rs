//! The blocks that are live at a step's mark, by call path.
//!
//! ```text
//! marks   0         1         2         3
//! block        [===========================]      live at marks 1..4
//! block                  [========]               live at marks 2..3
//! block               [====]                      like most, live at no mark, and so no survivor
//! block                                    [==]   4..4: it is listed, since the trace ends before its step does
//! ```

use std::cmp::Reverse;

use super::Growing;
use super::growth::Ledger;
use crate::attribute::{Attribution, PathId};
use crate::model::{IndexMap, Moment};
use crate::replay::History;

#[derive(Clone, Copy)]
pub struct Survivor {
    /// In the history.
    pub index: usize,
    /// The first mark that is not before its birth.
    pub first_live: usize,
    /// The first mark that is not before its free.
    pub first_dead: usize,
}

impl Survivor {
    /// At how many marks it is live.
    pub fn age(&self) -> usize {
        self.first_dead - self.first_live
    }
}

pub struct Survivors<'a> {
    pub marks: &'a [Moment],
    /// Each path's come in order of birth.
    pub by_path: IndexMap<PathId, Vec<Survivor>>,
}

impl<'a> Survivors<'a> {
    pub fn new(attribution: &mut Attribution, marks: &'a [Moment]) -> Self {
        let history = attribution.clues.history.clone();
        let mut by_path: IndexMap<PathId, Vec<Survivor>> = IndexMap::default();
        // Allocations come in order of birth, so this only moves forward.
        let mut first_live = 0;
        for (index, allocation) in history.traced().iter().enumerate() {
            while marks
                .get(first_live)
                .is_some_and(|&mark| mark < allocation.born)
            {
                first_live += 1;
            }
            let is_live_at = |step: usize| {
                marks
                    .get(step)
                    .is_some_and(|&mark| mark < allocation.released)
            };
            if first_live == marks.len() {
                // A path that no mark has seen cannot be growing, so its last blocks are of no use.
                if let Some(survivors) = by_path.get_mut(&attribution.path(index)) {
                    survivors.push(Survivor {
                        index,
                        first_live,
                        first_dead: first_live,
                    });
                }
            } else if is_live_at(first_live) {
                // Few blocks outlast two marks, so the search is seldom needed.
                let first_dead = if is_live_at(first_live + 1) {
                    marks.partition_point(|&mark| mark < allocation.released)
                } else {
                    first_live + 1
                };
                let survivors = by_path.entry(attribution.path(index)).or_default();
                survivors.push(Survivor {
                    index,
                    first_live,
                    first_dead,
                });
            }
        }
        Self { marks, by_path }
    }

    /// One less than the number of marks.
    pub fn intervals(&self) -> usize {
        self.marks.len() - 1
    }

    /// Fastest first.
    pub(super) fn growing(&self, history: &History) -> Vec<Growing> {
        let mut growing = Vec::new();
        for (&path, survivors) in &self.by_path {
            // The first step is left out: with stacks of Python alone, a workspace shares its path with a line's output.
            let mut after_warm_up = survivors.iter().filter(|block| block.first_live > 0);
            let is_remade = after_warm_up.all(|block| block.age() <= 1);

            let mut ledger = Ledger::default();
            for block in survivors.iter().filter(|block| block.age() > 0) {
                let allocation = &history.allocations[block.index];
                // A block may be a MiB larger than its request, which would hide that one tensor grows evenly.
                let bytes = if is_remade {
                    allocation.requested
                } else {
                    allocation.size
                };
                ledger.add_block(bytes, block.first_live..block.first_dead);
            }
            if let Some(per_step) = ledger.growth_per_step(self.intervals()) {
                growing.push(Growing {
                    path,
                    per_step,
                    is_remade,
                });
            }
        }
        growing.sort_by_key(|leak| Reverse(leak.per_step.bytes));
        growing
    }

    /// Their indices in the history.
    pub fn blocks_of(&self, path: PathId) -> impl Iterator<Item = usize> {
        self.by_path[&path].iter().map(|block| block.index)
    }

    /// Those of `path` that the step before `mark` made and kept.
    pub fn made_before(&self, path: PathId, mark: usize) -> impl Iterator<Item = &Survivor> {
        let survivors = self.by_path[&path].iter();
        survivors.filter(move |block| block.first_live == mark)
    }
}

//! Tensors in a cycle of references, which pile up until Python's collector frees many steps' worth at once.
//!
//! ```text
//! marks     0    1    2    3    4    5    6    7
//!         [================]  [===================]
//!              [===========]       [==============]
//!                   [======]            [=========]
//!                          ^ a collection         ^ another
//! ```
//!
//! A list that the program empties now and then draws the same teeth. It frees its newest item first, and always at
//! the same line, whereas the collector starts with the oldest, and mostly runs wherever Python makes an object.

use std::cmp::Reverse;

use super::survivors::{Survivor, Survivors};
use super::{Growth, Reason, sites};
use crate::attribute::{Attribution, Clues, PathId};
use crate::model::{Map, Moment, Set, StackId};

/// The native functions, by prefix, under which only the collector frees. The last three make an object or run what is
/// due, and are all that shows of it in a Python that is stripped of its symbols.
const COLLECTING: [&str; 9] = [
    "gc_collect",
    "_PyGC_Collect",
    "PyGC_Collect",
    "_Py_RunGC",
    "delete_garbage",
    "collect_generations",
    "_PyObject_GC_",
    "PyType_GenericAlloc",
    "_Py_HandlePending",
];
/// What the symbolizer calls a function that has no symbol.
const UNNAMED: &str = "??";
/// A block that is live at fewer marks has only waited for the next step to replace it.
const MIN_AGE: usize = 2;

pub struct Cycle {
    pub paths: Set<PathId>,
    /// By index in the history.
    pub blocks: Vec<usize>,
    pub growth: Growth,
}

/// What the stack of a free shows.
#[derive(Clone, Copy, PartialEq)]
enum Freer {
    Collector,
    /// The interpreter's functions have no names, so `gc.collect()` looks like any other call.
    Unnamed,
    Unknown,
}

/// One path's blocks of several steps, which one step frees.
struct Tooth {
    /// In order of their frees.
    blocks: Vec<Survivor>,
    /// The stack of the first free.
    stack: StackId,
}

/// A path whose blocks wait, with its longest tooth.
struct Pile {
    path: PathId,
    tooth: Tooth,
    bytes_per_step: u64,
}

pub(super) fn find(attribution: &mut Attribution, survivors: &Survivors) -> Option<Cycle> {
    let history = attribution.clues.history.clone();
    if history.frees_repeat_allocations {
        return None;
    }
    let mut freers = Map::default();
    let mut piles = Vec::new();
    for (&path, of_path) in &survivors.by_path {
        let teeth = teeth(&attribution.clues, of_path, survivors.marks.len());
        if is_collected(attribution, &teeth, &mut freers)
            && let Some(tooth) = teeth.into_iter().max_by_key(Tooth::age)
        {
            let bytes_per_step = tooth.bytes_per_step(&attribution.clues);
            piles.push(Pile {
                path,
                tooth,
                bytes_per_step,
            });
        }
    }
    let fastest = piles
        .iter()
        .min_by_key(|pile| Reverse(pile.bytes_per_step))?;
    let steps_at_once = fastest.tooth.steps(&attribution.clues, survivors.marks);
    let labels = attribution.labels();
    Some(Cycle {
        growth: Growth {
            reason: Reason::Cycle { steps_at_once },
            site: labels.get(sites::site(labels, fastest.path)).text(),
            bytes_per_step: piles.iter().map(|pile| pile.bytes_per_step).sum(),
        },
        paths: piles.iter().map(|pile| pile.path).collect(),
        blocks: piles
            .iter()
            .flat_map(|pile| survivors.blocks_of(pile.path))
            .collect(),
    })
}

/// Frees after the last mark are left out, since a program that ends lets go of its leaks too.
fn teeth(clues: &Clues, survivors: &[Survivor], marks: usize) -> Vec<Tooth> {
    let has_waited = |block: &Survivor| block.age() >= MIN_AGE && block.first_dead < marks;
    let mut waited: Vec<Survivor> = survivors.iter().copied().filter(has_waited).collect();
    waited.sort_by_key(|block| clues.allocation(block.index).released);
    let mut teeth = Vec::new();
    for blocks in waited.chunk_by(|a, b| a.first_dead == b.first_dead) {
        let is_of_several_steps = blocks.iter().any(|block| block.age() != blocks[0].age());
        if is_of_several_steps && let Some(stack) = clues.allocation(blocks[0].index).free_stack() {
            let blocks = blocks.to_vec();
            teeth.push(Tooth { blocks, stack });
        }
    }
    teeth
}

fn is_collected(
    attribution: &mut Attribution,
    teeth: &[Tooth],
    freers: &mut Map<StackId, Freer>,
) -> bool {
    let mut lines = Set::default();
    for tooth in teeth {
        let clues = &attribution.clues;
        let freer = *freers
            .entry(tooth.stack)
            .or_insert_with(|| freer(clues, tooth.stack));
        if freer == Freer::Collector {
            return true;
        }
        if tooth.is_newest_first() || !tooth.is_freed_at_once(clues) || tooth.is_replaced(clues) {
            continue;
        }
        lines.insert(attribution.path_of_stack(tooth.stack, StackId::EMPTY));
        if freer == Freer::Unnamed || lines.len() > 1 {
            return true;
        }
    }
    false
}

fn freer(clues: &Clues, stack: StackId) -> Freer {
    let tables = clues.frames.tables();
    let mut freer = Freer::Unknown;
    for &frame in tables.stack(stack) {
        let frame = tables.frame(frame);
        let (name, file) = (tables.str(frame.name), tables.str(frame.file));
        // Whatever lies outside the innermost line of Python only led to that line.
        if file.ends_with(".py") {
            break;
        }
        if COLLECTING.iter().any(|prefix| name.starts_with(prefix)) {
            return Freer::Collector;
        }
        let file_name = file.rsplit('/').next().unwrap_or_default();
        if name == UNNAMED && file_name.trim_start_matches("lib").starts_with("python") {
            freer = Freer::Unnamed;
        }
    }
    freer
}

impl Tooth {
    /// That of its oldest block.
    fn age(&self) -> usize {
        self.blocks.iter().map(Survivor::age).max().unwrap_or(0)
    }

    /// Whether the line that made its blocks frees them, as `y = model(x)` frees the last graph with all its layers.
    fn is_replaced(&self, clues: &Clues) -> bool {
        let made_by = clues.code(clues.allocation(self.blocks[0].index).stack);
        made_by.starts_with(clues.code(self.stack))
    }

    /// How many steps' worth the collection frees. The step in which it runs counts if its own block goes too.
    fn steps(&self, clues: &Clues, marks: &[Moment]) -> usize {
        let (history, first) = (&clues.history, clues.allocation(self.blocks[0].index));
        let made = history.born_between(marks[self.blocks[0].first_dead - 1], first.released);
        let made_since = &history.traced()[made.clone()];
        // The collection is among the frees between two allocations.
        let start = made_since.last().map_or(first.released, |block| block.born);
        let next = history.traced().get(made.end);
        let collection = start..next.map_or(Moment::NEVER, |block| block.born);
        let frees_own = made_since
            .iter()
            .any(|block| block.stack == first.stack && collection.contains(&block.released));
        self.age() + usize::from(frees_own)
    }

    /// The mean over the steps that made its blocks.
    fn bytes_per_step(&self, clues: &Clues) -> u64 {
        let ages: Set<usize> = self.blocks.iter().map(Survivor::age).collect();
        let size = |block: &Survivor| clues.allocation(block.index).size;
        self.blocks.iter().map(size).sum::<u64>() / ages.len() as u64
    }

    fn is_newest_first(&self) -> bool {
        self.blocks.is_sorted_by_key(Survivor::age)
    }

    /// Whether nothing is allocated between its first free and its last.
    fn is_freed_at_once(&self, clues: &Clues) -> bool {
        let released = |block: &Survivor| clues.allocation(block.index).released;
        let last = &self.blocks[self.blocks.len() - 1];
        let history = &clues.history;
        history
            .born_between(released(&self.blocks[0]), released(last))
            .is_empty()
    }
}

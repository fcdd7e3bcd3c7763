//! Finds the sizes of one step's gradients, which are those of the trained weights.

use super::pool::Counts;
use crate::attribute::stages::{Pass, Stage};
use crate::attribute::{Category, Clues};
use crate::model::Moment;

/// Backward passes are read until they come to this many allocations. Of several that accumulate, only the first
/// makes gradients, and this reaches it from anywhere in a step of a few dozen batches.
const ALLOCATIONS_READ: usize = 50_000;
/// Smaller blocks, such as counters and losses, come in any number.
const SMALLEST_TELLING: u64 = 1024;
/// A pass that leaves less than one part in this of the model's size has left metrics or the like, and no gradients.
const NEXT_TO_NOTHING: u64 = 4;
/// Adapters and their state hold less than one part in this of the older memory.
const ADAPTER_SHARE: u64 = 20;
/// The weights, their gradients, two moments, and a moving average or a third moment.
pub const MAX_COPIES: u64 = 5;

pub struct Gradients {
    /// Empty if the trace does not show them.
    pub sizes: Counts,
    /// Backward adds to gradients that are older than the trace, so those are among the blocks that are never freed.
    pub are_kept: bool,
}

impl Gradients {
    /// `kept` are the older blocks that are never freed.
    pub fn find(clues: &Clues, kept: &Counts) -> Self {
        let passes = &clues.stages().passes;
        let mut whole = cleared_after(clues, Moment::START);
        let mut partial = Counts::default();
        let mut last_whole_pass = None;
        let mut read = 0;
        for (position, pass) in passes.iter().enumerate() {
            if pass.stage != Stage::Backward {
                continue;
            }
            let left = left_by(clues, pass);
            if ran_out(clues, pass, passes.get(position + 1)) {
                keep_larger(&mut partial, left);
            } else if position > 0 {
                last_whole_pass = Some(pass);
                keep_larger(&mut whole, left);
            } else if clues.is_cleared(pass) {
                // The trace opens inside this pass. What it made earlier shows when that is cleared.
                let earlier = cleared_after(clues, pass.first);
                keep_larger(&mut whole, left.iter().chain(earlier.iter()).collect());
            }
            read += pass.blocks(&clues.history).len();
            if read > ALLOCATIONS_READ && last_whole_pass.is_some() {
                break;
            }
        }

        let in_place = last_whole_pass.and_then(|pass| added_in_place(clues, pass, kept));
        let is_beyond_whole = |sizes: &Counts| whole.bytes() < sizes.bytes() / NEXT_TO_NOTHING;
        let (sizes, are_kept) = match in_place {
            Some(sizes) if is_beyond_whole(&sizes) => (sizes, true),
            _ if is_beyond_whole(&partial) => (completed(partial, kept), false),
            _ => (whole, false),
        };
        Self { sizes, are_kept }
    }
}

/// How many blocks `older` has for each of `gradients`, if nearly all gradients have one.
///
/// Frozen layers and buffers add to some sizes, so the lowest whole ratio counts:
///
/// ```text
/// size        9 MiB   4 MiB   2 KiB
/// gradients       2       4       5
/// older          16      12      17
/// ratio           8       3       -      3 copies
/// ```
pub fn copies_in(older: &Counts, gradients: &Counts) -> Option<u64> {
    if !gradients.mostly(|size, count| older.of(size) >= count) {
        return None;
    }
    let matched = gradients.only(|size, count| older.of(size) >= count);
    let telling = matched.only(|size, _| size >= SMALLEST_TELLING);
    let exact = telling.only(|size, count| older.of(size).is_multiple_of(count));
    [exact, telling, matched].iter().find_map(|sizes| {
        let ratios = sizes.iter().map(|(size, count)| older.of(size) / count);
        ratios.min()
    })
}

fn keep_larger(best: &mut Counts, other: Counts) {
    if other.bytes() > best.bytes() {
        *best = other;
    }
}

/// Whether an out-of-memory cut `pass` short.
fn ran_out(clues: &Clues, pass: &Pass, next: Option<&Pass>) -> bool {
    let ooms = &clues.history.ooms;
    let later = ooms.get(ooms.partition_point(|&oom| Moment::after(oom) < pass.last));
    later.is_some_and(|&oom| next.is_none_or(|next| Moment::after(oom) < next.first))
}

fn made_by<'a>(clues: &'a Clues, pass: &Pass) -> impl Iterator<Item = usize> + use<'a> {
    let stages = &clues.stages().of_traced;
    pass.blocks(&clues.history)
        .filter(|&index| stages[index] == Stage::Backward)
}

/// The gradients that outlive `pass`.
fn left_by(clues: &Clues, pass: &Pass) -> Counts {
    made_by(clues, pass)
        .filter(|&index| clues.allocation(index).released > pass.last)
        .filter(|&index| clues.infer_category(index) == Category::GRADIENT)
        .map(|index| (clues.allocation(index).requested, 1))
        .collect()
}

/// The older blocks that `zero_grad` frees after `moment`.
fn cleared_after(clues: &Clues, moment: Moment) -> Counts {
    let is_cleared =
        |index| clues.allocation(index).released > moment && clues.is_freed_by_zero_grad(index);
    clues.pool(is_cleared).counts()
}

/// Where gradients are kept from step to step, backward makes each one, adds it to the old one and frees it. The older
/// blocks then hold several copies of the model, and the pass makes at least one block for each weight:
///
/// ```text
/// size      9 MiB   4 MiB   2 KiB
/// made         36     150      25      activations' gradients have 4 MiB too
/// kept         72      96      50      2 copies, of 36, 48 and 25 blocks
/// ```
fn added_in_place(clues: &Clues, pass: &Pass, kept: &Counts) -> Option<Counts> {
    let made: Counts = made_by(clues, pass)
        .map(|index| (clues.allocation(index).requested, 1))
        .collect();
    let repeated = kept.only(|size, count| count > 1 && size >= SMALLEST_TELLING);
    (2..=MAX_COPIES).rev().find_map(|copies| {
        let fits =
            |size, count: u64| count.is_multiple_of(copies) && count / copies <= made.of(size);
        let exact = repeated.only(|size, count| count == copies * made.of(size));
        // One size among many could agree by chance.
        let is_beyond_chance =
            exact.distinct() > 1 || repeated.mostly(|size, _| exact.of(size) > 0);
        if !is_beyond_chance || !repeated.mostly(fits) {
            return None;
        }
        Some(kept.only(fits).one_of(copies))
    })
}

/// A pass that is cut short shows only the last layers. They tell the number of copies, which then holds for all.
/// Adapters beside frozen layers tell nothing of those layers, and are known by holding little of the older memory.
fn completed(partial: Counts, kept: &Counts) -> Counts {
    let reached = kept.only(|size, _| partial.of(size) > 0);
    let is_typical = reached.bytes() >= kept.bytes() / ADAPTER_SHARE;
    match copies_in(kept, &partial) {
        Some(copies @ 2..=MAX_COPIES) if is_typical => kept.one_of(copies),
        // The pass reached only some of the layers that have each size.
        Some(copies) if copies > MAX_COPIES => Counts::default(),
        _ => partial,
    }
}

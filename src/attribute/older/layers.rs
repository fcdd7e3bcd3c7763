//! Finds weights that have no gradients: those of a model that only infers, or of frozen layers.
//!
//! Layers repeat, so their weights are many blocks of a few sizes. But a preallocated cache and a dataset in parts
//! look like that too. What sets weights apart is that their sizes follow from the model's widths, as those of the
//! forward pass's tensors do:
//!
//! ```text
//! older, never freed                  made in forward, for 512 tokens
//! 128 × 25 MiB    2560 × 2560         5 MiB       a fifth of the size
//!  96 × 100 MiB   2560 × 10240        20 MiB      a fifth
//!   2 × 97.7 MiB  2560 × 10000        19.5 MiB    a fifth
//!  64 × 60 MiB    a cache             nothing of 12 MiB
//! ```

use std::cmp::Reverse;

use super::pool::Counts;
use crate::allocator::MIB;
use crate::attribute::Clues;
use crate::attribute::marks::Marks;
use crate::attribute::stages::Stage;
use crate::model::Map;

/// This many allocations hold a whole forward pass of the largest models.
const ALLOCATIONS_READ: usize = 20_000;
/// The commonest sizes of forward that are tried, and the largest groups of older blocks. A model has a few of each.
const FORWARD_SIZES_TRIED: usize = 64;
const GROUPS_TRIED: usize = 12;
/// Parts of a model may see different numbers of tokens: an encoder, a decoder and a vision tower.
const MODEL_PARTS: usize = 3;
/// A matrix of 128 × 128 floats. Smaller blocks are taken for vectors: biases and the weights of norms.
const SMALLEST_MATRIX: u64 = MIB / 16;
/// A model has its embedding and its head once or twice, so only more blocks than that are layers.
const REPEATED: u64 = 3;
/// With nothing but their number to go by, fewer blocks of one size may be the parts of a dataset.
const PLAINLY_REPEATED: u64 = 6;
/// A group below one part in this of the weights goes with them, as scales and masks do.
const MINOR_SHARE: u64 = 20;
/// Such groups together stay below one part in this. More of them are something else, such as samples of many lengths.
const MINOR_TOTAL_SHARE: u64 = 4;
/// A network is convolutional if convolutions make one in this many of forward's allocations. A transformer that
/// has one for its patches stays below that.
const CONVOLUTION_SHARE: u64 = 20;
/// Its widths double, so each kernel is at most about four times the next smaller one.
const LADDER_STEP: u64 = 5;

/// What the first forward passes made.
#[derive(Default)]
struct Forward {
    /// By size, how many blocks.
    made: Map<u64, u64>,
    allocations: u64,
    convolutions: u64,
    embeds: bool,
}

/// Those of the `kept` blocks that are weights. If the model `has_weights` already, their number alone is too little.
pub fn weights(clues: &Clues, kept: &Counts, has_weights: bool) -> Counts {
    let kept = &kept.one_of(copies_held(kept));
    let matrices = kept.only(|size, _| size >= SMALLEST_MATRIX);
    if matrices.distinct() == 0 {
        return Counts::default();
    }
    let forward = Forward::read(clues);
    // Each weight is used for at least one result.
    let matrices = matrices.only(|_, count| count <= forward.allocations);
    let mut found = if forward.convolutions > forward.allocations / CONVOLUTION_SHARE {
        ladder(&matrices)
    } else {
        Counts::default()
    };
    if found.distinct() == 0 {
        found = fitting_widths(kept, &matrices, &forward);
    }
    // A job that runs backward holds gradients too, which have the weights' sizes.
    let trains = || {
        clues
            .stages()
            .passes
            .iter()
            .any(|pass| pass.stage == Stage::Backward)
    };
    if found.distinct() == 0 && !has_weights && !trains() {
        found = plainly_repeated(&matrices);
    }
    if forward.embeds
        && let Some(size) = embedding(kept, &found)
    {
        found.add(size, kept.of(size));
    }
    with_minor_groups(kept, found)
}

impl Forward {
    fn read(clues: &Clues) -> Self {
        let mut forward = Self::default();
        let stages = clues.stages();
        let Some(first) = stages
            .passes
            .iter()
            .find(|pass| pass.stage == Stage::Forward)
        else {
            return forward;
        };
        let indices = first.blocks(&clues.history).start..clues.history.traced;
        for index in indices.take(ALLOCATIONS_READ) {
            if stages.of_traced[index] != Stage::Forward {
                continue;
            }
            let allocation = clues.allocation(index);
            let marks = clues.stack_facts(allocation.stack).marks;
            *forward.made.entry(allocation.requested).or_default() += 1;
            forward.allocations += 1;
            forward.convolutions += u64::from(marks.has(Marks::CONVOLVES));
            forward.embeds |= marks.has(Marks::EMBEDS);
        }
        forward
    }

    /// How often it made a block of `size` times `ratio`.
    fn times_made(&self, size: u64, ratio: Ratio) -> u64 {
        let scaled = u128::from(size) * u128::from(ratio.result);
        if !scaled.is_multiple_of(u128::from(ratio.weight)) {
            return 0;
        }
        let made = u64::try_from(scaled / u128::from(ratio.weight)).ok();
        made.and_then(|size| self.made.get(&size))
            .map_or(0, |&times| times)
    }

    /// The ratio by which most of the `groups` have a result, if two do. Among equals, that of the commonest results.
    fn best_ratio(&self, groups: &[(u64, u64)]) -> Option<Ratio> {
        let mut results: Vec<(u64, u64)> = self
            .made
            .iter()
            .map(|(&size, &times)| (size, times))
            .collect();
        results.sort_unstable_by_key(|&(size, times)| Reverse((times, size)));
        results.truncate(FORWARD_SIZES_TRIED);
        let (mut best, mut best_score) = (None, (1, u64::MAX));
        for &(weight, _) in groups {
            for &(result, _) in &results {
                let ratio = Ratio { result, weight };
                let (mut fitting, mut times) = (0, 0);
                for &(size, count) in groups {
                    if self.has_results(size, count, ratio) {
                        fitting += 1;
                        times += self.times_made(size, ratio);
                    }
                }
                if (fitting, times) > best_score {
                    (best, best_score) = (Some(ratio), (fitting, times));
                }
            }
        }
        best
    }

    /// A layer that narrows has its wide tensor as input, and shares it with the one before. So half will do.
    fn has_results(&self, size: u64, count: u64, ratio: Ratio) -> bool {
        self.times_made(size, ratio) >= count.div_ceil(2)
    }
}

/// The size of a layer's result against that of its weight.
#[derive(Clone, Copy)]
struct Ratio {
    result: u64,
    /// Never 0.
    weight: u64,
}

/// The `matrices` whose sizes follow from the model's widths, as forward's results or the older vectors show them.
fn fitting_widths(kept: &Counts, matrices: &Counts, forward: &Forward) -> Counts {
    let vectors = largest_groups(&kept.only(|size, _| size < SMALLEST_MATRIX));
    let mut found = matrices.only(|size, _| is_product(size, &vectors));
    let mut open = matrices.clone();
    for _ in 0..MODEL_PARTS {
        let Some(ratio) = forward.best_ratio(&largest_groups(&open)) else {
            break;
        };
        let fitting = open.only(|size, count| forward.has_results(size, count, ratio));
        // Single blocks agree by chance too easily.
        if fitting.iter().all(|(_, count)| count < REPEATED) {
            break;
        }
        open = open.only(|size, _| fitting.of(size) == 0);
        found = matrices.only(|size, _| found.of(size) > 0 || fitting.of(size) > 0);
    }
    found
}

/// For a model with too few sizes to show a ratio. Like layers that follow each other are square, so if some of the
/// repeated blocks can be, the others are something else.
fn plainly_repeated(matrices: &Counts) -> Counts {
    let is_square = |elements: u64| elements.isqrt().pow(2) == elements;
    let repeated = matrices.only(|_, count| count >= PLAINLY_REPEATED);
    let square = repeated.only(|size, _| is_square(size / 2) || is_square(size / 4));
    if square.distinct() > 0 {
        square
    } else {
        repeated
    }
}

/// Sizes with their counts, most bytes first.
fn largest_groups(blocks: &Counts) -> Vec<(u64, u64)> {
    let mut groups: Vec<(u64, u64)> = blocks.iter().collect();
    groups.sort_by_key(|&(size, count)| Reverse(size.saturating_mul(count)));
    groups.truncate(GROUPS_TRIED);
    groups
}

/// Whether `size` is that of a matrix whose sides are as long as two of the `vectors`, in 16 or 32 bits.
fn is_product(size: u64, vectors: &[(u64, u64)]) -> bool {
    let doubled = size.saturating_mul(2);
    vectors.iter().any(|&(rows, _)| {
        let mut products = vectors.iter().map(|&(columns, _)| rows * columns);
        products.any(|product| product == doubled || product == doubled.saturating_mul(2))
    })
}

/// A convolutional network's results shrink as its kernels grow, so no one ratio holds. But its kernels have many
/// sizes that lie close together, and something else stands out above them.
fn ladder(matrices: &Counts) -> Counts {
    let mut found = Counts::default();
    let mut last = SMALLEST_MATRIX;
    for (size, count) in matrices.iter() {
        if size > last.saturating_mul(LADDER_STEP) {
            break;
        }
        found.add(size, count);
        last = size;
    }
    if found.only(|_, count| count >= REPEATED).distinct() < 2 {
        return Counts::default();
    }
    found
}

/// The size of a table of embeddings that no logits point to: the one large single block that is made of rows as
/// long as the commonest vector, and is smaller than the layers.
fn embedding(kept: &Counts, found: &Counts) -> Option<u64> {
    let layers = found.bytes();
    let is_large_single = |size, count| count < REPEATED && size > layers / MINOR_SHARE;
    if found
        .iter()
        .any(|(size, count)| is_large_single(size, count))
    {
        return None;
    }
    let vectors = kept.only(|size, _| size < SMALLEST_MATRIX);
    let &(row, _) = largest_groups(&vectors)
        .iter()
        .max_by_key(|&&(_, count)| count)?;
    let tables = kept.only(|size, count| {
        is_large_single(size, count) && size <= layers && size.is_multiple_of(row)
    });
    let (size, _) = tables.iter().next()?;
    (tables.distinct() == 1).then_some(size)
}

/// Adds vectors, scales and buffers, unless they are so many that they would matter.
fn with_minor_groups(kept: &Counts, found: Counts) -> Counts {
    let weights = found.bytes();
    let minor = kept.only(|size, count| {
        found.of(size) == 0 && size.saturating_mul(count) <= weights / MINOR_SHARE
    });
    if minor.bytes() > weights / MINOR_TOTAL_SHARE {
        return found;
    }
    found.iter().chain(minor.iter()).collect()
}

/// A trace of forward alone may be of a job that also holds Adam's moments, and perhaps gradients. Every size then
/// comes three or four times as often, even that of the embedding, which is far rarer than those of the layers.
/// A stack of six like layers also has only multiples of three, but its counts lie closer together.
fn copies_held(kept: &Counts) -> u64 {
    /// Attention's four projections against one matrix of another size.
    const SPREAD_WITHIN_LAYER: u64 = 4;
    /// Buffers are not copied, but hold less than one part in this.
    const BUFFER_SHARE: u64 = 100;
    // A single block, such as a dataset, is no part of any copy.
    let several = kept.only(|_, count| count > 1);
    let floor = several.bytes() / BUFFER_SHARE;
    let large = several.only(|size, count| size.saturating_mul(count) > floor);
    let counts = || large.iter().map(|(_, count)| count);
    let (fewest, most) = (counts().min().unwrap_or(0), counts().max().unwrap_or(0));
    let is_held = |copies: &u64| {
        counts().all(|count| count.is_multiple_of(*copies))
            && fewest <= 2 * copies
            && most > SPREAD_WITHIN_LAYER * fewest
    };
    [4, 3].into_iter().find(is_held).unwrap_or(1)
}

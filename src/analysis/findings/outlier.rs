//! One step that is far larger than the others, as with one very long batch.
//!
//! The cure makes that step like the next largest. Their blocks are paired by stack and order, and the larger shrinks:
//!
//! ```text
//! next largest   a 2   b 8   b 8   c 5
//! outlier        a 8   b 32  b 32  c 5   d 40
//! cured          a 2   b 8   b 8   c 5   d 40
//! ```
//!
//! `d` has no partner and stays. So an evaluation among training steps, or the optimizer's first state, saves nothing.

use std::cmp::Reverse;
use std::ops::Range;

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use crate::analysis::Leaks;
use crate::analysis::leaks::{Steps, sites};
use crate::attribute::{Attribution, Clues, LabelId, Stage};
use crate::model::{IndexMap, Map, Moment, StackId};

/// The outlier's forward pass makes at least this many times the bytes of the next largest. That is little, since it
/// may hold copies of weights, or other micro-batches. It only spares a steady run the pairing.
const MORE_WORK: f64 = 1.1;
/// The blocks that differ are this many times as large in all. Batches that are padded to their longest row differ by
/// less from one another, and one of twice the length must count even with some fixed overhead.
const FAR_LARGER: f64 = 1.75;
/// A call may make one block in this more in the outlier, since kernels are chosen by size. With more, it is called
/// more often, and its blocks cannot be paired.
const EXTRA_BLOCKS_SHARE: usize = 4;

/// The blocks that are born between two marks.
struct Step {
    /// From 1. Whatever precedes the first step has 0.
    number: usize,
    blocks: Range<usize>,
    /// The bytes that the model requests going forward, or else the loop's own lines.
    work: u64,
}

/// A block of the outlier, and the size of its smaller partner.
struct Pair {
    index: usize,
    usual_size: u64,
}

pub fn step(attribution: &mut Attribution, leaks: &Leaks) -> Option<Proposal> {
    let found = leaks.evidence.steps.as_ref()?;
    let clues = &attribution.clues;
    let steps = steps(clues, found);
    let (outlier, usual) = outlier_and_next(&steps)?;
    if !does_the_same(clues, outlier, usual) {
        return None;
    }
    let pairs = larger_blocks(clues, outlier, usual);
    let size_of = |pair: &Pair| clues.allocation(pair.index).size;
    let bytes: u64 = pairs.iter().map(size_of).sum();
    let usual_bytes: u64 = pairs.iter().map(|pair| pair.usual_size).sum();
    let factor = ratio(bytes, usual_bytes);
    if factor < FAR_LARGER {
        return None;
    }
    let mut change = Change::default();
    for pair in &pairs {
        change.shrink(pair.index, pair.usual_size);
    }
    let site = line_that_grew_most(attribution, &pairs)?;
    Some(Proposal {
        waste: Waste::OutlierStep {
            step: outlier.number,
            factor,
        },
        site: Some(attribution.labels().get(site).text()),
        change,
        is_exact: false,
        cost: Cost::TradeOff,
    })
}

fn ratio(bytes: u64, other: u64) -> f64 {
    bytes as f64 / other.max(1) as f64
}

/// The last runs from the last mark to the end of the trace, which may cut it short.
fn steps(clues: &Clues, found: &Steps) -> Vec<Step> {
    let (traced, stages) = (clues.history.traced(), &clues.stages().of_traced);
    let mut steps = Vec::with_capacity(found.marks.len() + 1);
    let runs_model = clues
        .stages()
        .passes
        .iter()
        .any(|pass| pass.stage == Stage::Forward);
    let working = if runs_model {
        Stage::Forward
    } else {
        Stage::Other
    };
    let mut next = 0;
    for (mark, &end) in found.marks.iter().chain([&Moment::NEVER]).enumerate() {
        let (first, mut work) = (next, 0);
        while next < traced.len() && traced[next].born <= end {
            if stages[next] == working {
                work += traced[next].requested;
            }
            next += 1;
        }
        steps.push(Step {
            number: found.number_before(mark),
            blocks: first..next,
            work,
        });
    }
    steps
}

/// The first step warms up, so it is neither of them. If it is about as large, though, the outlier is not alone.
fn outlier_and_next(steps: &[Step]) -> Option<(&Step, &Step)> {
    let (first, later) = steps.split_at(steps.partition_point(|step| step.number <= 1));
    let outlier = later.iter().max_by_key(|step| step.work)?;
    let whole = &later[..later.len() - 1];
    let mut others: Vec<&Step> = whole
        .iter()
        .filter(|step| step.number != outlier.number)
        .collect();
    others.sort_by_key(|step| Reverse(step.work));
    let (next, median) = (*others.first()?, others[others.len() / 2]);
    // Where each batch is twice the one before, the last stands out no more than the others did.
    let stands_out = ratio(outlier.work, next.work) >= MORE_WORK * ratio(next.work, median.work);
    let is_alone = first
        .iter()
        .all(|step| step.work < next.work.midpoint(outlier.work));
    if stands_out && is_alone {
        Some((outlier, next))
    } else {
        None
    }
}

/// An evaluation may call the model from the same line as training does, but has no backward pass. A step that ran out
/// of memory may not have come that far.
fn does_the_same(clues: &Clues, outlier: &Step, usual: &Step) -> bool {
    let trains =
        |step: &Step| clues.stages().of_traced[step.blocks.clone()].contains(&Stage::Backward);
    let history = &clues.history;
    let failed = outlier.blocks.end == history.traced && !history.ooms.is_empty();
    trains(outlier) == trains(usual) || failed
}

fn larger_blocks(clues: &Clues, outlier: &Step, usual: &Step) -> Vec<Pair> {
    let mut usual_blocks: Map<StackId, Vec<usize>> = Map::default();
    for index in usual.blocks.clone() {
        let stack = clues.allocation(index).stack;
        usual_blocks.entry(stack).or_default().push(index);
    }
    let mut own_blocks: IndexMap<StackId, Vec<usize>> = IndexMap::default();
    for index in outlier.blocks.clone() {
        let stack = clues.allocation(index).stack;
        own_blocks.entry(stack).or_default().push(index);
    }
    let mut pairs = Vec::new();
    for (stack, own) in &own_blocks {
        let partners = usual_blocks.get(stack).map_or(&[][..], Vec::as_slice);
        if own.len() > partners.len() + partners.len() / EXTRA_BLOCKS_SHARE {
            continue;
        }
        for (&index, &partner) in own.iter().zip(partners) {
            let partner = clues.allocation(partner);
            if clues.allocation(index).requested > partner.requested {
                pairs.push(Pair {
                    index,
                    usual_size: partner.size,
                });
            }
        }
    }
    pairs
}

/// `None` if the step is a prompt, which is bound to be larger than the tokens that are generated from it.
fn line_that_grew_most(attribution: &mut Attribution, pairs: &[Pair]) -> Option<LabelId> {
    let mut growth: IndexMap<LabelId, u64> = IndexMap::default();
    let mut paths = IndexMap::default();
    for pair in pairs {
        if attribution.clues.stages().of_traced[pair.index] != Stage::Backward {
            let size = attribution.clues.allocation(pair.index).size;
            *paths.entry(attribution.path(pair.index)).or_insert(0) +=
                size.saturating_sub(pair.usual_size);
        }
    }
    let labels = attribution.labels();
    for (path, bytes) in paths {
        if sites::is_generating(labels, path) {
            return None;
        }
        *growth.entry(sites::site(labels, path)).or_default() += bytes;
    }
    let (line, _) = growth
        .into_iter()
        .min_by_key(|&(_, bytes)| Reverse(bytes))?;
    Some(line)
}

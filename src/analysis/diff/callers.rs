//! Gives a call path of the run before the callers that it has in the run after, matching from the site outwards.
//!
//! ```text
//! before   train.py:9               › forward:20 › attention:7 › aten::mm
//! after    bench.py:4 › run_once:31 › forward:20 › attention:7 › aten::mm      one path, shown as it is after
//! ```
//!
//! One site often serves many callers, such as a `Linear` of the user's own. So two paths are one only if neither has
//! an exact counterpart, their callers differ by a function and not just by lines, and either they leave the paths
//! that both runs have at the same step or they hold the same bytes.

use std::cmp::Reverse;

use super::matching::{Matching, StepId};
use crate::analysis::Amount;
use crate::attribute::site_depth;
use crate::model::{Map, Role, Set};

/// Paths with the same inner steps are sorted side by side. This many on either hand are looked at, which keeps the
/// time linear when a site has thousands of callers.
const NEIGHBOURS: usize = 16;

pub struct Path {
    /// Outermost first.
    pub steps: Vec<StepId>,
    pub amount: Amount,
}

/// A path that the other run does not have.
struct Stray<'p> {
    /// Its position among the paths of its run.
    position: usize,
    steps: &'p [StepId],
    bytes: u64,
    /// How many of its outer steps the other run has too.
    stem: usize,
    /// The position of its site among its steps.
    site: usize,
    /// What a counterpart must share: the site, all inside it, and the steps outside it that are not code.
    core: Vec<StepId>,
}

impl Stray<'_> {
    fn inside_out(&self) -> impl Iterator<Item = &StepId> {
        self.steps.iter().rev()
    }

    fn order(&self, other: &Self) -> std::cmp::Ordering {
        let by_callers = || self.inside_out().cmp(other.inside_out());
        self.core.cmp(&other.core).then_with(by_callers)
    }

    fn shared_inner_steps(&self, other: &Self) -> usize {
        let pairs = self.inside_out().zip(other.inside_out());
        pairs.take_while(|(own, others)| own == others).count()
    }
}

/// Rewrites the steps of those of `before` whose callers were replaced.
pub fn follow(before: &mut [Path], after: &[Path], matching: &Matching) {
    let mut old_strays = strays(before, after, matching);
    let mut new_strays = strays(after, before, matching);
    old_strays.sort_by_key(|stray| Reverse(stray.bytes));
    new_strays.sort_by(Stray::order);

    let mut moves: Vec<(usize, Vec<StepId>)> = Vec::new();
    let mut replaced: Map<&[StepId], &[StepId]> = Map::default();
    let (mut taken, mut unpaired) = (Set::default(), Vec::new());
    for old in &old_strays {
        let Some(new) = counterpart(old, &new_strays, &taken, matching) else {
            unpaired.push(old);
            continue;
        };
        taken.insert(new.position);
        moves.push((old.position, new.steps.to_vec()));
        // If a caller was only put in between, its new callee tells which of the old paths go through it.
        let outside_stem = old.steps.len().saturating_sub(old.stem + 1);
        let shared = old.shared_inner_steps(new).min(outside_stem);
        replaced
            .entry(&old.steps[..old.steps.len() - shared])
            .or_insert(&new.steps[..new.steps.len() - shared]);
    }
    // What is gone stays beside the paths that shared its callers.
    for old in unpaired {
        for length in (1..=old.site).rev() {
            if let Some(callers) = replaced.get(&old.steps[..length]) {
                moves.push((old.position, [callers, &old.steps[length..]].concat()));
                break;
            }
        }
    }
    for (position, steps) in moves {
        before[position].steps = steps;
    }
}

fn strays<'p>(paths: &'p [Path], others: &[Path], matching: &Matching) -> Vec<Stray<'p>> {
    let mut others: Vec<&[StepId]> = others.iter().map(|path| &path.steps[..]).collect();
    others.sort_unstable();
    let role = |&id: &StepId| matching.step(id).label.role;
    let is_code = |id: &StepId| matches!(role(id), Role::User | Role::Library | Role::Module);
    let mut strays = Vec::new();
    for (position, Path { steps, amount }) in paths.iter().enumerate() {
        let Err(at) = others.binary_search(&&steps[..]) else {
            continue;
        };
        if steps.is_empty() {
            continue;
        }
        // Of sorted paths, a neighbour shares the longest start.
        let neighbours = &others[at.saturating_sub(1)..others.len().min(at + 1)];
        let shared_start = |other: &&[StepId]| {
            let pairs = steps.iter().zip(*other);
            pairs
                .take_while(|&(own, others)| own == others && !matching.step(*own).has_moved)
                .count()
        };
        let (callers, inner) = steps.split_at(site_depth(steps, |&id| matching.step(id).label));
        let headings = callers.iter().filter(|id| !is_code(id));
        strays.push(Stray {
            position,
            steps,
            bytes: amount.bytes,
            stem: neighbours.iter().map(shared_start).max().unwrap_or(0),
            site: callers.len(),
            core: headings.chain(inner).copied().collect(),
        });
    }
    strays
}

/// The one of `candidates`, which are sorted, that shares most with `old` from the site outwards.
fn counterpart<'s, 'p>(
    old: &Stray,
    candidates: &'s [Stray<'p>],
    taken: &Set<usize>,
    matching: &Matching,
) -> Option<&'s Stray<'p>> {
    let functions = |stray: &Stray| -> Set<_> {
        let steps = stray.steps.iter();
        steps.map(|&id| matching.step(id).function).collect()
    };
    let old_functions = functions(old);
    // A line that moved to another function may have been split there, into a site and a caller.
    let lacks_moved_line = |new: &Stray| {
        let mut moved = old.steps.iter().filter(|&&id| matching.step(id).has_moved);
        moved.any(|id| !new.steps.contains(id))
    };
    let at = candidates.partition_point(|new| new.order(old).is_lt());
    candidates[at.saturating_sub(NEIGHBOURS)..candidates.len().min(at + NEIGHBOURS)]
        .iter()
        .filter(|new| new.core == old.core)
        .filter(|new| new.steps[..new.stem] == old.steps[..old.stem] || new.bytes == old.bytes)
        .filter(|new| functions(new) != old_functions || lacks_moved_line(new))
        .min_by_key(|new| {
            (
                Reverse(old.shared_inner_steps(new)),
                taken.contains(&new.position),
                new.bytes.abs_diff(old.bytes),
            )
        })
}

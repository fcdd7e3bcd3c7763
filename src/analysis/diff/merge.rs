//! Sums two runs into one tree and one list of sites.

use std::cmp::Reverse;
use std::convert::Infallible;
use std::sync::Arc;

use super::callers::{self, Path};
use super::lines::Lines;
use super::matching::{Matching, Side, StepId};
use crate::analysis::tree::Builder;
use crate::analysis::{Amount, Breakdown, CACHED_ROW, NodeId, Tree};
use crate::model::{IndexMap, Map, Text};

/// One tree with the bytes of two runs of one program, such as two ranks.
pub fn compare(before: &Tree, after: &Tree) -> Tree {
    let matching = Matching::new(&Lines::of_tree(before), &Lines::of_tree(after));
    let old = paths(before, Side::Before, &matching);
    fold(&old, &paths(after, Side::After, &matching), &matching)
}

/// One tree with both sides' bytes. A path in both has its later names and callers.
pub fn tree(before: Option<&Breakdown>, after: Option<&Breakdown>, matching: &Matching) -> Tree {
    let paths_of = |breakdown: Option<&Breakdown>, side| {
        breakdown.map_or(Vec::new(), |shown| paths(&shown.tree, side, matching))
    };
    let (mut old, mut new) = (paths_of(before, Side::Before), paths_of(after, Side::After));
    let is_inverted = after.is_some_and(|breakdown| breakdown.tree.is_inverted);
    let turn = |old: &mut [Path], new: &mut [Path]| {
        if is_inverted {
            for path in old.iter_mut().chain(new) {
                path.steps.reverse();
            }
        }
    };
    turn(&mut old, &mut new);
    callers::follow(&mut old, &new, matching);
    turn(&mut old, &mut new);
    let mut tree = fold(&old, &new, matching);
    tree.is_inverted = is_inverted;
    tree
}

/// Largest change first.
pub fn sites(
    before: Option<&Breakdown>,
    after: Option<&Breakdown>,
    matching: &Matching,
) -> Vec<(Text, Amount)> {
    let mut sums: IndexMap<StepId, Amount> = IndexMap::default();
    for group in before.iter().flat_map(|breakdown| &breakdown.groups) {
        let site = matching.id(Side::Before, &group.shown_site);
        sums.entry(site).or_default().before += group.amount.bytes;
    }
    for group in after.iter().flat_map(|breakdown| &breakdown.groups) {
        let site = matching.id(Side::After, &group.shown_site);
        *sums.entry(site).or_default() += group.amount;
    }
    let mut sites = Vec::new();
    for (site, sum) in sums {
        let amount = Amount::change(sum.before, sum.bytes, sum.blocks);
        sites.push((matching.step(site).label.text(), amount));
    }
    let [old_cache, new_cache] = [before, after].map(|side| side.map_or(0, |side| side.cached));
    if old_cache > 0 || new_cache > 0 {
        let amount = Amount::change(old_cache, new_cache, 0);
        sites.push((Text::name(CACHED_ROW), amount));
    }
    sites.sort_by_cached_key(|(name, amount)| {
        (Reverse((amount.weight, amount.bytes)), name.clone())
    });
    sites
}

/// The path to each node that holds something itself.
fn paths(tree: &Tree, side: Side, matching: &Matching) -> Vec<Path> {
    let steps: Vec<StepId> = tree
        .ids()
        .map(|id| matching.id(side, &tree.node(id).label))
        .collect();
    let mut paths = Vec::new();
    let Ok(()) = tree.walk(|ancestors, id| {
        let amount = tree.node(id).own;
        if !amount.is_nothing() {
            let below_root = ancestors.iter().chain([&id]).skip(1);
            paths.push(Path {
                steps: below_root.map(|node| steps[node.index()]).collect(),
                amount,
            });
        }
        Ok::<(), Infallible>(())
    });
    paths
}

fn fold(before: &[Path], after: &[Path], matching: &Matching) -> Tree {
    let mut builder = Builder::new("all");
    let mut children: Map<(NodeId, StepId), NodeId> = Map::default();
    let mut names = Map::default();
    for (paths, side) in [(after, Side::After), (before, Side::Before)] {
        for Path { steps, amount } in paths {
            let mut node = Tree::root();
            for &step in steps {
                node = *children.entry((node, step)).or_insert_with(|| {
                    let (label, name) = names.entry(step).or_insert_with(|| {
                        let label = matching.step(step).label;
                        (Arc::new(label.clone()), label.text())
                    });
                    builder.add(node, label.clone(), name.clone())
                });
            }
            let own = builder.own(node);
            *own = match side {
                Side::After => Amount::change(0, amount.bytes, amount.blocks),
                Side::Before => Amount::change(own.before + amount.bytes, own.bytes, own.blocks),
            };
        }
    }
    builder.finish(|node| format!("blocks of {}", node.label.name))
}

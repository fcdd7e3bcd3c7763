//! Pairs the nodes of two trees of one program at two revisions.
//!
//! Siblings are first grouped by function and file name. Within a group, lines mean little, since edits
//! shift them; but calls keep their order, and mostly their size and what they call.

use std::hash::BuildHasher;

use super::{NodeId, Tree};
use crate::attribute::stable_identity;
use crate::model::IndexMap;

/// Aligning a group takes the product of its two sizes. Past this, lines are matched as they stand.
const MAX_ALIGNMENT: usize = 1 << 20;

/// A node before and after; `None` where it was added or removed.
pub type Pair = (Option<NodeId>, Option<NodeId>);

pub struct Side<'a> {
    pub tree: &'a Tree,
    /// By node: a hash of everything below it but the lines.
    contents: Vec<u64>,
    /// By node: a hash of its children's functions.
    callees: Vec<u64>,
}

impl<'a> Side<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        let hasher = foldhash::quality::FixedState::default();
        let count = tree.graph().node_count();
        let mut side = Self {
            tree,
            contents: vec![0; count],
            callees: vec![0; count],
        };
        // Children have higher ids than their parents. Sums make the hashes independent of order.
        for id in tree.graph().node_indices().rev() {
            let identity = |id| stable_identity(&tree.node(id).label);
            let below = tree
                .children(id)
                .map(|child| side.contents[child.index()])
                .fold(0, u64::wrapping_add);
            side.contents[id.index()] =
                hasher.hash_one((identity(id), tree.node(id).own.bytes, below));
            side.callees[id.index()] = tree
                .children(id)
                .map(|child| hasher.hash_one(identity(child)))
                .fold(0, u64::wrapping_add);
        }
        side
    }

    fn place(&self, id: NodeId) -> (&str, u32) {
        let label = &self.tree.node(id).label;
        (&label.file, label.line)
    }
}

/// Pairs up the children of `parents`.
pub fn children(before: &Side, after: &Side, parents: Pair) -> Vec<Pair> {
    let mut groups: IndexMap<(&str, &str), [Vec<NodeId>; 2]> = IndexMap::default();
    for (which, (side, parent)) in [(before, parents.0), (after, parents.1)]
        .into_iter()
        .enumerate()
    {
        for child in parent
            .into_iter()
            .flat_map(|parent| side.tree.children(parent))
        {
            groups
                .entry(stable_identity(&side.tree.node(child).label))
                .or_default()[which]
                .push(child);
        }
    }
    groups
        .into_values()
        .flat_map(|[old, new]| group(before, after, old, new))
        .collect()
}

fn group(before: &Side, after: &Side, mut old: Vec<NodeId>, mut new: Vec<NodeId>) -> Vec<Pair> {
    let zipped = |old: &[NodeId], new: &[NodeId]| {
        old.iter()
            .zip(new)
            .map(|(&old, &new)| (Some(old), Some(new)))
            .collect()
    };
    old.sort_by_key(|&id| before.place(id));
    new.sort_by_key(|&id| after.place(id));
    if old
        .iter()
        .map(|&id| before.place(id))
        .eq(new.iter().map(|&id| after.place(id)))
    {
        return zipped(&old, &new);
    }
    // Unchanged but for lines and file names, whatever order those now put them in.
    let by_contents = |side: &Side, ids: &[NodeId]| {
        let mut ids = ids.to_vec();
        ids.sort_by_key(|id| side.contents[id.index()]);
        ids
    };
    let (old_sorted, new_sorted) = (by_contents(before, &old), by_contents(after, &new));
    if old_sorted
        .iter()
        .map(|id| before.contents[id.index()])
        .eq(new_sorted.iter().map(|id| after.contents[id.index()]))
    {
        return zipped(&old_sorted, &new_sorted);
    }
    if old.len() * new.len() <= MAX_ALIGNMENT {
        return align(before, after, &old, &new);
    }
    let mut unmatched: IndexMap<_, Vec<NodeId>> = IndexMap::default();
    old.iter()
        .for_each(|&id| unmatched.entry(before.place(id)).or_default().push(id));
    let mut pairs: Vec<Pair> = new
        .iter()
        .map(|&id| {
            (
                unmatched.get_mut(&after.place(id)).and_then(Vec::pop),
                Some(id),
            )
        })
        .collect();
    pairs.extend(unmatched.into_values().flatten().map(|id| (Some(id), None)));
    pairs
}

/// The pairing that keeps both orders and scores highest.
fn align(before: &Side, after: &Side, old: &[NodeId], new: &[NodeId]) -> Vec<Pair> {
    let score = |old: NodeId, new: NodeId| {
        let (old_bytes, new_bytes) = (
            before.tree.node(old).total.bytes,
            after.tree.node(new).total.bytes,
        );
        let closeness = (old_bytes.min(new_bytes) as f64 / old_bytes.max(new_bytes).max(1) as f64
            * 10.0) as u32;
        let when = |holds: bool, points: u32| u32::from(holds) * points;
        20 + closeness
            + when(
                before.callees[old.index()] == after.callees[new.index()],
                30,
            )
            + when(old_bytes == new_bytes, 20)
            + when(before.place(old) == after.place(new), 15)
    };
    // `best[i][j]` is the highest score for `old[i..]` and `new[j..]`.
    let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            best[i][j] = (best[i + 1][j + 1] + score(old[i], new[j]))
                .max(best[i + 1][j])
                .max(best[i][j + 1]);
        }
    }
    let (mut i, mut j, mut pairs) = (0, 0, Vec::new());
    while i < old.len() || j < new.len() {
        let pair = match (old.get(i).copied(), new.get(j).copied()) {
            (Some(old), Some(new)) if best[i][j] == best[i + 1][j + 1] + score(old, new) => {
                (Some(old), Some(new))
            }
            (Some(old), Some(_)) if best[i][j] == best[i + 1][j] => (Some(old), None),
            (old, None) => (old, None),
            (_, new) => (None, new),
        };
        i += usize::from(pair.0.is_some());
        j += usize::from(pair.1.is_some());
        pairs.push(pair);
    }
    pairs
}

//! Pairs the nodes of two trees of one program at two revisions.
//!
//! Siblings are first grouped by function and file name. Within a group, lines mean little, since edits
//! shift them; but calls keep their order, and mostly their size and what they call.
//!
//! ```text
//! before   forward:10 (conv)                      forward:11 (relu)
//! after    forward:12 (conv)   forward:13 (norm)  forward:14 (relu)      line 13 is the one that was added
//! ```

use std::hash::BuildHasher;

use crate::analysis::{NodeId, Tree};
use crate::attribute::stable_identity;
use crate::model::IndexMap;

/// Aligning a group takes the product of its two sizes. Past this, lines are matched as they stand.
const MAX_ALIGNMENT: usize = 1 << 20;

/// The points that a pair scores in an alignment. Any pair beats a removal and an addition.
const FOR_ANY_PAIR: u32 = 20;
/// The best sign, since it outlasts both edits and changes of size.
const FOR_SAME_CALLEES: u32 = 30;
const FOR_SAME_BYTES: u32 = 20;
/// After an edit, a line's number may well be its neighbour's.
const FOR_SAME_LINE: u32 = 15;
/// At most. It breaks ties.
const FOR_CLOSE_BYTES: f64 = 10.0;

/// A node of the tree before, of the tree after, or of both.
#[derive(Clone, Copy)]
pub enum Pair {
    Both(NodeId, NodeId),
    Removed(NodeId),
    Added(NodeId),
}

impl Pair {
    pub fn before(self) -> Option<NodeId> {
        match self {
            Self::Both(id, _) | Self::Removed(id) => Some(id),
            Self::Added(_) => None,
        }
    }

    pub fn after(self) -> Option<NodeId> {
        match self {
            Self::Both(_, id) | Self::Added(id) => Some(id),
            Self::Removed(_) => None,
        }
    }
}

struct Side<'a> {
    tree: &'a Tree,
    /// By node: a hash of everything below it but the lines.
    contents: Vec<u64>,
    /// By node: a hash of its children's functions.
    callees: Vec<u64>,
}

impl<'a> Side<'a> {
    fn new(tree: &'a Tree) -> Self {
        let hasher = foldhash::quality::FixedState::default();
        let count = tree.ids().len();
        let mut side = Self {
            tree,
            contents: vec![0; count],
            callees: vec![0; count],
        };
        // Children first. Sums make the hashes independent of order.
        for id in tree.ids().rev() {
            let (mut below, mut callees) = (0u64, 0u64);
            for child in tree.children(id) {
                below = below.wrapping_add(side.contents(child));
                callees = callees.wrapping_add(hasher.hash_one(side.identity(child)));
            }
            side.contents[id.index()] =
                hasher.hash_one((side.identity(id), tree.node(id).own.bytes, below));
            side.callees[id.index()] = callees;
        }
        side
    }

    fn identity(&self, id: NodeId) -> (&'a str, &'a str) {
        stable_identity(&self.tree.node(id).label)
    }

    fn contents(&self, id: NodeId) -> u64 {
        self.contents[id.index()]
    }

    /// Its file and line.
    fn place(&self, id: NodeId) -> (&'a str, u32) {
        let label = &self.tree.node(id).label;
        (&label.file, label.line)
    }
}

/// The siblings of one function and file.
#[derive(Clone, Default)]
struct Group {
    old: Vec<NodeId>,
    new: Vec<NodeId>,
}

pub struct Matcher<'a> {
    before: Side<'a>,
    after: Side<'a>,
}

impl<'a> Matcher<'a> {
    pub fn new(before: &'a Tree, after: &'a Tree) -> Self {
        Self {
            before: Side::new(before),
            after: Side::new(after),
        }
    }

    /// Pairs up the children of `parents`.
    pub fn children(&self, parents: Pair) -> Vec<Pair> {
        let mut groups: IndexMap<(&str, &str), Group> = IndexMap::default();
        for child in parents
            .before()
            .into_iter()
            .flat_map(|parent| self.before.tree.children(parent))
        {
            groups
                .entry(self.before.identity(child))
                .or_default()
                .old
                .push(child);
        }
        for child in parents
            .after()
            .into_iter()
            .flat_map(|parent| self.after.tree.children(parent))
        {
            groups
                .entry(self.after.identity(child))
                .or_default()
                .new
                .push(child);
        }
        groups
            .into_values()
            .flat_map(|group| self.pair_up(group))
            .collect()
    }

    fn pair_up(&self, mut group: Group) -> Vec<Pair> {
        if let Some(pairs) = self.one_to_one(&mut group, Side::place) {
            return pairs;
        }
        // Unchanged but for lines and file names, whatever order those now put them in.
        if let Some(pairs) = self.one_to_one(&mut group.clone(), Side::contents) {
            return pairs;
        }
        if group.old.len() * group.new.len() <= MAX_ALIGNMENT {
            self.align(&group)
        } else {
            self.by_place(&group)
        }
    }

    /// Sorts both sides of `group` by `key`, and pairs them if they then have the same keys.
    fn one_to_one<K: Ord>(
        &self,
        group: &mut Group,
        key: fn(&Side<'a>, NodeId) -> K,
    ) -> Option<Vec<Pair>> {
        group.old.sort_by_key(|&id| key(&self.before, id));
        group.new.sort_by_key(|&id| key(&self.after, id));
        let old_keys = group.old.iter().map(|&id| key(&self.before, id));
        if !old_keys.eq(group.new.iter().map(|&id| key(&self.after, id))) {
            return None;
        }
        Some(
            group
                .old
                .iter()
                .zip(&group.new)
                .map(|(&old, &new)| Pair::Both(old, new))
                .collect(),
        )
    }

    fn by_place(&self, group: &Group) -> Vec<Pair> {
        let mut unmatched: IndexMap<(&str, u32), Vec<NodeId>> = IndexMap::default();
        for &old in &group.old {
            unmatched
                .entry(self.before.place(old))
                .or_default()
                .push(old);
        }
        let mut pairs = Vec::new();
        for &new in &group.new {
            pairs.push(
                match unmatched.get_mut(&self.after.place(new)).and_then(Vec::pop) {
                    Some(old) => Pair::Both(old, new),
                    None => Pair::Added(new),
                },
            );
        }
        pairs.extend(unmatched.into_values().flatten().map(Pair::Removed));
        pairs
    }

    /// The pairing that keeps the order of both sides and scores highest.
    fn align(&self, Group { old, new }: &Group) -> Vec<Pair> {
        // `best[i][j]` is the highest score for `old[i..]` and `new[j..]`.
        let mut best = vec![vec![0; new.len() + 1]; old.len() + 1];
        for i in (0..old.len()).rev() {
            for j in (0..new.len()).rev() {
                let if_paired = best[i + 1][j + 1] + self.score(old[i], new[j]);
                best[i][j] = if_paired.max(best[i + 1][j]).max(best[i][j + 1]);
            }
        }
        let (mut i, mut j, mut pairs) = (0, 0, Vec::new());
        while i < old.len() && j < new.len() {
            if best[i][j] == best[i + 1][j + 1] + self.score(old[i], new[j]) {
                pairs.push(Pair::Both(old[i], new[j]));
                i += 1;
                j += 1;
            } else if best[i][j] == best[i + 1][j] {
                pairs.push(Pair::Removed(old[i]));
                i += 1;
            } else {
                pairs.push(Pair::Added(new[j]));
                j += 1;
            }
        }
        pairs.extend(old[i..].iter().copied().map(Pair::Removed));
        pairs.extend(new[j..].iter().copied().map(Pair::Added));
        pairs
    }

    fn score(&self, old: NodeId, new: NodeId) -> u32 {
        let old_bytes = self.before.tree.node(old).total.bytes;
        let new_bytes = self.after.tree.node(new).total.bytes;
        let closeness = old_bytes.min(new_bytes) as f64 / old_bytes.max(new_bytes).max(1) as f64;
        let mut score = FOR_ANY_PAIR + (closeness * FOR_CLOSE_BYTES) as u32;
        if self.before.callees[old.index()] == self.after.callees[new.index()] {
            score += FOR_SAME_CALLEES;
        }
        if old_bytes == new_bytes {
            score += FOR_SAME_BYTES;
        }
        if self.before.place(old) == self.after.place(new) {
            score += FOR_SAME_LINE;
        }
        score
    }
}

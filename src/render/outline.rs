//! Trims a tree to a number of rows.
//!
//! A chain that does not branch becomes one row, and rows open largest first until they run out. What is
//! left of a row's children becomes one more row, so the children shown always add up to their parent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::analysis::{Amount, Node, NodeId, Tree};
use crate::model::Role;
use crate::model::units::{grouped, share, signed_size, size};

/// A chain runs on past branches that together hold less than one part in this of the whole. They are counted
/// in the closing row of its level.
const NEGLIGIBLE: u64 = 200;
/// Rows below one part in this are not worth a line unless asked for.
const SMALLEST: u64 = 400;
const JOINER: &str = " › ";

/// The figures beside each row.
#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Size,
    Change,
    Growth,
}

impl Columns {
    pub fn headings(self) -> &'static [&'static str] {
        match self {
            Self::Size => &["size", "share", "blocks"],
            Self::Change => &["before", "after", "change"],
            Self::Growth => &["per step", "share", "blocks"],
        }
    }

    pub fn cells(self, amount: Amount, whole: Amount) -> [String; 3] {
        let or_dash = |bytes| if bytes == 0 { "-".into() } else { size(bytes) };
        match self {
            Self::Change => [
                or_dash(amount.before),
                or_dash(amount.bytes),
                signed_size(amount.delta()),
            ],
            _ => [
                size(amount.bytes),
                share(amount.bytes, whole.bytes),
                grouped(amount.blocks),
            ],
        }
    }
}

pub struct Limits {
    pub rows: usize,
    pub depth: usize,
    /// Leave out rows too small to matter, even if there is room.
    pub skips_small: bool,
}

pub struct Row<'a> {
    /// The tree lines before the name.
    pub guide: String,
    pub amount: Amount,
    /// The chain, outermost first. Empty for a closing row.
    pub nodes: Vec<&'a Node>,
    /// A closing row's name, or a mark after the chain.
    pub suffix: String,
}

struct Entry {
    chain: Vec<NodeId>,
    depth: usize,
    /// Branches passed over along the chain.
    passed: usize,
    /// The children of the chain's last node that are not shown yet, the next one last.
    hidden: Vec<NodeId>,
    shown: Vec<usize>,
    /// Branches that the shown children's chains passed over.
    passed_below: usize,
}

struct Outline<'a> {
    tree: &'a Tree,
    entries: Vec<Entry>,
    slack: u64,
}

/// `None` shows every node.
pub fn rows<'a>(tree: &'a Tree, limits: Option<&Limits>) -> Vec<Row<'a>> {
    let weight = tree.total().weight;
    let mut outline = Outline {
        tree,
        entries: Vec::new(),
        slack: limits.map_or(0, |_| weight / NEGLIGIBLE),
    };
    let root = outline.entry(vec![Tree::root()], 0, 0);
    outline.entries.push(root);
    let smallest = limits.map_or(0, |limits| {
        if limits.skips_small {
            (weight / SMALLEST).max(1)
        } else {
            1
        }
    });

    let mut used = usize::from(outline.has_rest(0));
    let mut queue =
        BinaryHeap::from_iter(outline.next_weight(0).map(|weight| (weight, Reverse(0))));
    while let Some((weight, Reverse(parent))) = queue.pop() {
        // The last child may as well take the row that would count it.
        let is_last =
            outline.entries[parent].hidden.len() == 1 && !outline.entries[parent].shown.is_empty();
        if weight < smallest && !(is_last && weight > 0)
            || limits.is_some_and(|limits| outline.entries[parent].depth >= limits.depth)
        {
            continue;
        }
        let had_rest = outline.has_rest(parent);
        let child = outline.show_next(parent);
        let cost = 1 + usize::from(outline.has_rest(parent)) - usize::from(had_rest);
        if limits.is_some_and(|limits| used + cost > limits.rows) {
            outline.hide_last(parent);
            continue;
        }
        used += cost;
        queue.extend(
            [parent, child]
                .into_iter()
                .filter_map(|entry| Some((outline.next_weight(entry)?, Reverse(entry)))),
        );
    }
    let mut rows = Vec::with_capacity(used);
    outline.list_children(0, "", &mut rows);
    rows
}

impl<'a> Outline<'a> {
    fn entry(&self, chain: Vec<NodeId>, depth: usize, passed: usize) -> Entry {
        let mut hidden: Vec<NodeId> = self.tree.children(chain[chain.len() - 1]).collect();
        // Siblings are sorted by net change, but a diff's rows open by how much goes on inside them.
        hidden.sort_by_key(|&id| Reverse(self.tree.node(id).total.weight));
        hidden.reverse();
        Entry {
            chain,
            depth,
            passed,
            hidden,
            shown: Vec::new(),
            passed_below: 0,
        }
    }

    fn last(&self, entry: usize) -> &'a Node {
        let chain = &self.entries[entry].chain;
        self.tree.node(chain[chain.len() - 1])
    }

    fn next_weight(&self, entry: usize) -> Option<u64> {
        self.entries[entry]
            .hidden
            .last()
            .map(|&id| self.tree.node(id).total.weight)
    }

    fn has_rest(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let has_more = !entry.hidden.is_empty()
            || entry.passed_below > 0
            || self.last(index).own != Amount::default();
        has_more && (index == 0 || !entry.shown.is_empty())
    }

    fn show_next(&mut self, parent: usize) -> usize {
        let mut chain = Vec::from_iter(self.entries[parent].hidden.pop());
        let (head, mut passed) = (self.tree.node(chain[0]).total, 0);
        loop {
            let tail = self.tree.node(chain[chain.len() - 1]);
            let children = self.tree.children(chain[chain.len() - 1]);
            let Some(next) = children
                .clone()
                .max_by_key(|&id| self.tree.node(id).total.weight)
            else {
                break;
            };
            let total = self.tree.node(next).total;
            let lost = head.weight - total.weight;
            // A group's figure is a finding in itself, and a diff's unchanged bytes must stay under their row.
            let may_pass = self.slack > 0
                && tail.label.role != Role::Group
                && head.before == 0
                && lost <= self.slack.min(head.weight / 20);
            if total != tail.total && !may_pass {
                break;
            }
            passed += children.count() - 1 + usize::from(tail.own != Amount::default());
            chain.push(next);
        }
        let (child, index) = (
            self.entry(chain, self.entries[parent].depth + 1, passed),
            self.entries.len(),
        );
        self.entries.push(child);
        self.entries[parent].shown.push(index);
        self.entries[parent].passed_below += passed;
        index
    }

    fn hide_last(&mut self, parent: usize) {
        let Some(child) = self.entries.pop() else {
            return;
        };
        let parent = &mut self.entries[parent];
        parent.shown.pop();
        parent.hidden.push(child.chain[0]);
        parent.passed_below -= child.passed;
    }

    fn list_children(&self, parent: usize, indent: &str, rows: &mut Vec<Row<'a>>) {
        let (entry, has_rest) = (&self.entries[parent], self.has_rest(parent));
        let guides = |is_last: bool| match parent {
            0 => (String::new(), String::new()),
            _ if is_last => (format!("{indent}└─ "), format!("{indent}   ")),
            _ => (format!("{indent}├─ "), format!("{indent}│  ")),
        };
        let mut shown = entry.shown.clone();
        shown.sort_by_key(|&child| Reverse(self.last(child).total.delta().unsigned_abs()));
        let mut rest = self.last(parent).total;
        for (position, &child) in shown.iter().enumerate() {
            let (guide, below) = guides(position + 1 == shown.len() && !has_rest);
            let Entry {
                chain,
                hidden,
                shown,
                ..
            } = &self.entries[child];
            let hides_code = || {
                hidden
                    .iter()
                    .any(|&id| self.tree.node(id).label.role == Role::User)
            };
            let suffix = if shown.is_empty() && hides_code() {
                format!("{JOINER}…")
            } else {
                String::new()
            };
            let amount = self.last(child).total;
            rest = rest - amount;
            rows.push(Row {
                guide,
                amount,
                nodes: chain.iter().map(|&id| self.tree.node(id)).collect(),
                suffix,
            });
            self.list_children(child, &below, rows);
        }
        if has_rest {
            let has_own = self.last(parent).own != Amount::default();
            let own = if self.last(parent).label.role == Role::User {
                "[this line]"
            } else {
                "[own]"
            };
            let suffix = match entry.hidden.len() + entry.passed_below {
                0 => own.into(),
                more if rest.weight == 0 => format!("{} unchanged", grouped(more as u64)),
                more if has_own => format!("{own} and {} more", grouped(more as u64)),
                more => format!("{} more", grouped(more as u64)),
            };
            rows.push(Row {
                guide: guides(true).0,
                amount: rest,
                nodes: Vec::new(),
                suffix,
            });
        }
    }
}

impl Row<'_> {
    /// The row's name in at most `width` columns, in pieces that each carry the role of their node. A chain
    /// that is too long keeps its site, its start (which tells it from its siblings) and its end, then the
    /// callers nearest to the site.
    pub fn pieces(&self, width: usize) -> Vec<(String, Option<Role>)> {
        let Some(last) = self.nodes.len().checked_sub(1) else {
            return vec![(shorten(&self.suffix, width), None)];
        };
        let is = |role| move |index: &usize| self.nodes[*index].label.role == role;
        let site = (0..=last).rfind(is(Role::User)).unwrap_or(last);
        let groups = (0..=last).filter(is(Role::Group)).take(2);
        let by_importance = groups
            .chain([site])
            .chain((!self.guide.is_empty()).then_some(0))
            .chain([last])
            .chain((0..=last).rev().filter(is(Role::User)))
            .chain((0..=last).rev());

        let spell = |kept: &[bool]| {
            let mut pieces: Vec<(String, Option<Role>)> = Vec::new();
            for index in (0..=last).filter(|&index| kept[index] || index == 0 || kept[index - 1]) {
                let node = self.nodes[index];
                pieces.extend((index > 0).then(|| (JOINER.to_owned(), None)));
                pieces.push(if kept[index] {
                    (node.name.clone(), Some(node.label.role))
                } else {
                    ("…".into(), None)
                });
            }
            pieces.extend(
                (kept[last] && !self.suffix.is_empty()).then(|| (self.suffix.clone(), None)),
            );
            pieces
        };
        let fits = |kept: &[bool]| {
            spell(kept)
                .iter()
                .map(|(text, _)| text.width())
                .sum::<usize>()
                <= width
        };
        let mut kept = vec![true; last + 1];
        if !fits(&kept) {
            kept.fill(false);
            for index in by_importance.take(24) {
                let was_kept = std::mem::replace(&mut kept[index], true);
                kept[index] = was_kept || fits(&kept);
            }
        }
        if kept[site] {
            spell(&kept)
        } else {
            vec![(
                shorten(&self.nodes[site].name, width),
                Some(self.nodes[site].label.role),
            )]
        }
    }
}

/// Cuts the middle out of `text`, which keeps both a function's name and its line.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let (head, used) = text.unicode_truncate(width / 2);
    format!(
        "{head}…{}",
        text.unicode_truncate_start(width.saturating_sub(used + 1))
            .0
    )
}

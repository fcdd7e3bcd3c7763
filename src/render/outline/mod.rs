//! Trims a tree to a number of rows.
//!
//! A chain of nodes that does not branch becomes one row. Rows open largest first until they run out. What is left
//! of a row's children becomes a closing row, so the rows below a row always add up to it.
//!
//! ```text
//! the tree                     in four rows
//! main 100                     100  main › step
//!   step 100                    60  ├─ forward
//!     forward 60                30  ├─ loss
//!     loss 30                   10  └─ 2 more
//!     log 6
//!     save 4
//! ```
//!
//! `chain` finds how far one row runs, `scale` lets the trace's own blocks open beside far more older memory, this file
//! chooses the rows, and `name` fits a row into its width.

mod chain;
mod name;
mod scale;

pub use name::shorten;
pub use scale::{DWARFED_SHARE, is_background};

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::analysis::{Amount, Node, NodeId, Tree};
use crate::model::Role;
use crate::model::units::grouped;
use chain::Chain;
use scale::Scale;

/// A chain runs on past branches that together hold less than one part in this of the whole: half a percent is
/// not worth a level of indentation.
const NEGLIGIBLE_SHARE: u64 = 200;
/// A row below one part in this of the whole is not worth a line, unless a number of rows is asked for.
const SMALLEST_SHARE: u64 = 400;

/// The sizes of stackless blocks tell little beyond the first few, and would crowd out lines of code.
const SIZE_ROWS: usize = 3;

/// How much of a tree to show. Weights are those of [`Amount`]: bytes, or in a diff the bytes that changed.
pub struct Limits {
    rows: usize,
    depth: usize,
    /// The least weight that gets a row.
    smallest: u64,
    /// The most weight that a chain may run past.
    negligible: u64,
    /// How many rows below one row may be blocks of one size.
    sizes: usize,
    scale: Scale,
}

impl Limits {
    /// Shows every node.
    pub const NONE: Self = Self {
        rows: usize::MAX,
        depth: usize::MAX,
        smallest: 0,
        negligible: 0,
        sizes: usize::MAX,
        scale: Scale::EVEN,
    };

    /// `asked` rows if there are as many, or else up to `room` that are worth a line.
    pub fn new(tree: &Tree, asked: Option<usize>, room: usize, depth: usize) -> Self {
        let whole = tree.total().weight;
        let smallest = if asked.is_some() {
            1
        } else {
            (whole / SMALLEST_SHARE).max(1)
        };
        Self {
            rows: asked.unwrap_or(room).max(1),
            depth,
            smallest,
            negligible: whole / NEGLIGIBLE_SHARE,
            sizes: asked.unwrap_or(SIZE_ROWS),
            scale: Scale::of(tree),
        }
    }
}

pub struct Row<'a> {
    /// The tree lines before the name.
    pub guide: String,
    pub amount: Amount,
    content: Content<'a>,
}

enum Content<'a> {
    Chain {
        /// From the top of the tree down; never empty.
        nodes: Vec<&'a Node>,
        is_inverted: bool,
    },
    Closing(String),
}

pub fn rows<'a>(tree: &'a Tree, limits: &Limits) -> Vec<Row<'a>> {
    let mut outline = Outline {
        tree,
        entries: Vec::new(),
    };
    outline.add_entry(Chain::root(), 0, false);
    outline.open_largest_first(limits);
    let mut rows = Vec::new();
    outline.list_below(ROOT, "", &mut rows);
    rows
}

/// A chain that has a row.
struct Entry {
    chain: Chain,
    depth: usize,
    /// It is memory from before the recording or out of focus, or lies below that.
    is_background: bool,
    /// The children of the chain's last node that have no row yet, heaviest first.
    waiting: VecDeque<NodeId>,
    /// The entries of those that have one.
    shown: Vec<usize>,
    /// Branches that the chains of `shown` ran past. The closing row counts them.
    passed_below: usize,
}

/// The position of the root's entry, which alone has no row of its own.
const ROOT: usize = 0;

struct Outline<'a> {
    tree: &'a Tree,
    entries: Vec<Entry>,
}

/// An entry that could show one more child. The greatest is the heaviest child, and among equals the earliest entry.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    weight: u64,
    parent: Reverse<usize>,
}

impl<'a> Outline<'a> {
    fn add_entry(&mut self, chain: Chain, depth: usize, is_below_background: bool) -> usize {
        let mut waiting: Vec<NodeId> = self.tree.children(chain.last()).collect();
        // Siblings are sorted by net change, but a diff's rows open by how much goes on inside them.
        waiting.sort_by_key(|&id| Reverse(self.tree.node(id).total.weight));
        let is_background = is_below_background
            || chain
                .nodes
                .iter()
                .any(|&id| scale::is_background(self.tree, id));
        self.entries.push(Entry {
            chain,
            depth,
            is_background,
            waiting: waiting.into(),
            shown: Vec::new(),
            passed_below: 0,
        });
        self.entries.len() - 1
    }

    fn open_largest_first(&mut self, limits: &Limits) {
        let mut used_rows = usize::from(self.has_closing_row(ROOT));
        let mut candidates = BinaryHeap::from_iter(self.candidate(ROOT, limits));
        while let Some(Candidate {
            weight,
            parent: Reverse(parent),
        }) = candidates.pop()
        {
            if !self.is_worth_a_row(parent, weight, limits) {
                continue;
            }
            let chain = Chain::starting_at(
                self.tree,
                self.entries[parent].waiting[0],
                limits.negligible / self.magnification(parent, limits),
            );
            let cost = self.rows_to_show(parent, &chain);
            if used_rows + cost > limits.rows {
                continue;
            }
            used_rows += cost;
            let child = self.show(parent, chain);
            candidates.extend(self.candidate(parent, limits));
            candidates.extend(self.candidate(child, limits));
        }
    }

    fn candidate(&self, parent: usize, limits: &Limits) -> Option<Candidate> {
        let &next = self.entries[parent].waiting.front()?;
        let weight = self.tree.node(next).total.weight;
        Some(Candidate {
            weight: weight.saturating_mul(self.magnification(parent, limits)),
            parent: Reverse(parent),
        })
    }

    /// How many times larger the children of `parent` count than they are.
    fn magnification(&self, parent: usize, limits: &Limits) -> u64 {
        if self.entries[parent].is_background {
            1
        } else {
            limits.scale.recorded
        }
    }

    /// For the next child of `parent`, which has this `weight`.
    fn is_worth_a_row(&self, parent: usize, weight: u64, limits: &Limits) -> bool {
        let entry = &self.entries[parent];
        // However small it is, the last child gets a row, which mostly takes the place of one that says "1 more".
        let is_last_child = entry.waiting.len() == 1 && !entry.shown.is_empty() && weight > 0;
        let is_size = self.tree.node(entry.waiting[0]).label.role == Role::Size;
        if is_size && entry.shown.len() >= limits.sizes && !is_last_child {
            return false;
        }
        entry.depth < limits.depth && (weight >= limits.smallest || is_last_child)
    }

    /// How many rows it adds to show `chain` as the next child of `parent`: its own, and a closing row may come or go.
    fn rows_to_show(&self, parent: usize, chain: &Chain) -> usize {
        let entry = &self.entries[parent];
        let closes_after = entry.waiting.len() > 1
            || entry.passed_below + chain.passed > 0
            || self.has_own(parent);
        match (self.has_closing_row(parent), closes_after) {
            (false, true) => 2,
            (true, false) => 0,
            _ => 1,
        }
    }

    /// Returns the new entry.
    fn show(&mut self, parent: usize, chain: Chain) -> usize {
        let passed = chain.passed;
        let Entry {
            depth,
            is_background,
            ..
        } = self.entries[parent];
        let child = self.add_entry(chain, depth + 1, is_background);
        let parent = &mut self.entries[parent];
        parent.waiting.pop_front();
        parent.shown.push(child);
        parent.passed_below += passed;
        child
    }

    /// The node whose figures the entry's row shows.
    fn node(&self, entry: usize) -> &'a Node {
        self.tree.node(self.entries[entry].chain.last())
    }

    /// Whether that node holds memory itself, and not through its children.
    fn has_own(&self, entry: usize) -> bool {
        !self.node(entry).own.is_nothing()
    }

    /// A row with no rows below it stands for all that it holds, and needs none.
    fn has_closing_row(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let is_open = index == ROOT || !entry.shown.is_empty();
        is_open && (!entry.waiting.is_empty() || entry.passed_below > 0 || self.has_own(index))
    }

    fn list_below(&self, parent: usize, indent: &str, rows: &mut Vec<Row<'a>>) {
        let mut children = self.entries[parent].shown.clone();
        children.sort_by_key(|&child| Reverse(self.node(child).total.delta().unsigned_abs()));
        let row_count = children.len() + usize::from(self.has_closing_row(parent));
        let guide = |position: usize| Guide::new(indent, parent == ROOT, position + 1 == row_count);

        let mut rest = self.node(parent).total;
        for (position, &child) in children.iter().enumerate() {
            let Guide { own, below } = guide(position);
            let amount = self.node(child).total;
            rows.push(Row {
                guide: own,
                amount,
                content: self.content(&self.entries[child].chain.nodes),
            });
            self.list_below(child, &below, rows);
            rest = rest - amount;
        }
        if self.has_closing_row(parent) {
            let content = match self.only_one_left(parent) {
                Some(nodes) if rest.weight > 0 => self.content(&nodes),
                _ => Content::Closing(self.closing_name(parent, rest)),
            };
            rows.push(Row {
                guide: guide(children.len()).own,
                amount: rest,
                content,
            });
        }
    }

    fn content(&self, nodes: &[NodeId]) -> Content<'a> {
        Content::Chain {
            nodes: nodes.iter().map(|&id| self.tree.node(id)).collect(),
            is_inverted: self.tree.is_inverted,
        }
    }

    /// Its nodes, if the closing row of `parent` stands for a single branch. Its name takes no more room than `1 more`.
    fn only_one_left(&self, parent: usize) -> Option<Vec<NodeId>> {
        let entry = &self.entries[parent];
        if entry.waiting.len() + entry.passed_below != 1 || self.has_own(parent) {
            return None;
        }
        if let Some(&child) = entry.waiting.front() {
            return Some(Chain::starting_at(self.tree, child, 0).nodes);
        }
        let mut chains = entry.shown.iter().map(|&shown| &self.entries[shown].chain);
        chains.find_map(|chain| chain.to_first_passed(self.tree))
    }

    /// `rest` is what the closing row holds.
    fn closing_name(&self, parent: usize, rest: Amount) -> String {
        let own = if self.node(parent).label.role == Role::User {
            "[this line]"
        } else {
            "[own]"
        };
        let left_out =
            (self.entries[parent].waiting.len() + self.entries[parent].passed_below) as u64;
        if left_out == 0 {
            own.into()
        } else if rest.weight == 0 {
            format!("{} unchanged", grouped(left_out))
        } else if self.has_own(parent) {
            format!("{own} and {} more", grouped(left_out))
        } else {
            format!("{} more", grouped(left_out))
        }
    }
}

/// The tree lines before one row, and before the rows below it.
struct Guide {
    own: String,
    below: String,
}

impl Guide {
    fn new(indent: &str, is_top_level: bool, is_last: bool) -> Self {
        if is_top_level {
            Self {
                own: String::new(),
                below: String::new(),
            }
        } else if is_last {
            Self {
                own: format!("{indent}└─ "),
                below: format!("{indent}   "),
            }
        } else {
            Self {
                own: format!("{indent}├─ "),
                below: format!("{indent}│  "),
            }
        }
    }
}

//! Where each box lies. A box is a chain of calls, so that no row only repeats the one above it. What branches off
//! a chain becomes a box beside it, and so each row still adds up:
//!
//! ```text
//! main 100
//!   step 96            [ main › step 96                  ][ main › log 4 ]
//!     forward 60       [ forward 60        ][ loss 36    ]
//!     loss 36
//!   log 4
//! ```
//!
//! A box is as wide as its weight: its bytes, or in a diff the sum of the changes in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::marks::{FINDING, Marks};
use crate::analysis::{Amount, Node, NodeId, Tree};
use crate::model::Role;
use crate::render::outline::{DWARFED_SHARE, is_background};
use crate::render::wording::picture::Picture;

/// A chain runs on while it loses at most one part in this. Two boxes that differ less look like one repeated.
const MAY_LOSE_SHARE: u64 = 10;
/// Siblings narrower than this share of the graph are one box. Zooming makes wider ones readable.
const NARROWEST: f64 = 1.0 / 2000.0;
/// Once there are this many boxes, no more are opened. The widest come first, so what is left out is too small to see.
const ENOUGH_BARS: usize = 1500;
/// Memory with no stacks that dwarfs the rest is drawn this wide beside the rest, which leaves room for its name.
const SQUEEZED_TO: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// The chain's last node, with everything below.
    Calls,
    /// What the chain's last node holds beside its children.
    Own,
    /// This many boxes that are too narrow. It has no chain.
    More(usize),
}

pub struct Bar {
    pub content: Content,
    /// Outermost first.
    nodes: Vec<NodeId>,
    /// How many of the first nodes are only here to say whose branch it is.
    borrowed: usize,
    pub amount: Amount,
    pub row: usize,
    /// The left edge, as a share of the graph's width.
    pub left: f64,
    /// As a share of the graph's width.
    pub width: f64,
    /// The position of the box above it. The root has none.
    pub parent: Option<usize>,
    /// The signs that tie it to the header.
    pub signs: Vec<char>,
    /// Those, and the signs of the boxes above it. A sign is not repeated below.
    signs_so_far: Vec<char>,
}

impl Bar {
    fn new(content: Content, nodes: Vec<NodeId>, borrowed: usize, amount: Amount) -> Self {
        Self {
            content,
            nodes,
            borrowed,
            amount,
            row: 0,
            left: 0.0,
            width: 1.0,
            parent: None,
            signs: Vec::new(),
            signs_so_far: Vec::new(),
        }
    }

    pub fn chain<'a>(&self, tree: &'a Tree) -> Vec<&'a Node> {
        self.nodes.iter().map(|&id| tree.node(id)).collect()
    }

    fn last(&self) -> NodeId {
        self.nodes[self.nodes.len() - 1]
    }
}

pub struct Layout {
    /// Each after its parent. Empty if there is nothing to draw.
    pub bars: Vec<Bar>,
    /// The node that is drawn narrower than it is, since it would hide the rest.
    pub squeezed: Option<NodeId>,
}

impl Layout {
    pub fn new(picture: &Picture, marks: &Marks) -> Self {
        let tree = picture.tree;
        let mut layout = Self {
            bars: Vec::new(),
            squeezed: dwarfing_node(picture),
        };
        if tree.total().weight == 0 {
            return layout;
        }
        let mut root = root_bar(tree);
        add_signs(&mut root, picture, marks);
        layout.bars.push(root);
        let mut unopened = BinaryHeap::from([(0, Reverse(0))]);
        while let Some((_, Reverse(position))) = unopened.pop()
            && layout.bars.len() < ENOUGH_BARS
        {
            for mut bar in layout.row_below(position, tree, marks) {
                add_signs(&mut bar, picture, marks);
                if bar.content == Content::Calls {
                    // Positive floats are in the order of their bits.
                    unopened.push((bar.width.to_bits(), Reverse(layout.bars.len())));
                }
                layout.bars.push(bar);
            }
        }
        layout
    }

    fn row_below(&self, position: usize, tree: &Tree, marks: &Marks) -> Vec<Bar> {
        let parent = &self.bars[position];
        let squeezed = self.squeezed.filter(|_| parent.parent.is_none());
        let width_per_byte = match squeezed {
            Some(id) => {
                (1.0 - SQUEEZED_TO) / (parent.amount.weight - tree.node(id).total.weight) as f64
            }
            None => parent.width / parent.amount.weight as f64,
        };
        let row = Row {
            tree,
            marks,
            lightest: (NARROWEST / width_per_byte) as u64,
            bars: Vec::new(),
            narrow: Amount::default(),
            narrow_count: 0,
        };
        let mut bars = row.below(parent.last());
        let mut left = parent.left;
        for bar in &mut bars {
            bar.width = if squeezed.is_some() && bar.nodes.first() == squeezed.as_ref() {
                SQUEEZED_TO
            } else {
                bar.amount.weight as f64 * width_per_byte
            };
            bar.left = left;
            bar.row = parent.row + 1;
            bar.parent = Some(position);
            bar.signs_so_far = parent.signs_so_far.clone();
            left += bar.width;
        }
        bars
    }
}

/// The root, with the calls that hold exactly as much.
fn root_bar(tree: &Tree) -> Bar {
    let mut bar = Bar::new(Content::Calls, vec![Tree::root()], 0, tree.total());
    while let Some(next) = tree.children(bar.last()).next()
        && tree.node(next).total == tree.total()
    {
        bar.nodes.push(next);
    }
    bar
}

fn dwarfing_node(picture: &Picture) -> Option<NodeId> {
    let tree = picture.tree;
    let id = tree.children(Tree::root()).next()?;
    let (node, whole) = (tree.node(id), tree.total().weight);
    let rest = whole - node.total.weight;
    if is_background(tree, id) && !picture.is_diff() && rest > 0 && rest <= whole / DWARFED_SHARE {
        Some(id)
    } else {
        None
    }
}

fn add_signs(bar: &mut Bar, picture: &Picture, marks: &Marks) {
    let mut signs = Vec::new();
    match bar.content {
        Content::Calls => signs.extend(marks.of_total(bar.last())),
        Content::Own => signs.extend(marks.of_own(bar.last())),
        Content::More(_) => {}
    }
    if let Some(site) = picture.advice.as_ref().and_then(|advice| advice.site)
        && bar.nodes[bar.borrowed..]
            .iter()
            .any(|&id| picture.tree.node(id).name == *site)
    {
        signs.push(FINDING);
    }
    signs.retain(|sign| !bar.signs_so_far.contains(sign));
    bar.signs_so_far.extend(&signs);
    bar.signs = signs;
}

/// Gathers the boxes that lie right below one box.
struct Row<'a> {
    tree: &'a Tree,
    marks: &'a Marks<'a>,
    /// What weighs less is too narrow for a box of its own.
    lightest: u64,
    bars: Vec<Bar>,
    narrow: Amount,
    narrow_count: usize,
}

impl Row<'_> {
    /// Widest first.
    fn below(mut self, parent: NodeId) -> Vec<Bar> {
        let node = self.tree.node(parent);
        if node.own.weight == node.total.weight {
            return Vec::new();
        }
        for child in self.tree.children(parent) {
            self.add_chain(&[], child);
        }
        self.add_own(&[parent]);
        self.bars.sort_by_key(|bar| Reverse(bar.amount.weight));
        if self.narrow_count > 0 {
            let more = Content::More(self.narrow_count);
            self.bars.push(Bar::new(more, Vec::new(), 0, self.narrow));
        }
        self.bars
    }

    /// Whether `amount` gets a box. If it is too narrow, it goes to the box that all such share.
    fn admit(&mut self, amount: Amount) -> bool {
        if amount.weight == 0 {
            return false;
        }
        if amount.weight < self.lightest {
            self.narrow += amount;
            self.narrow_count += 1;
            return false;
        }
        true
    }

    fn add_own(&mut self, nodes: &[NodeId]) {
        let own = self.tree.node(nodes[nodes.len() - 1]).own;
        if self.admit(own) {
            self.bars
                .push(Bar::new(Content::Own, nodes.to_vec(), nodes.len(), own));
        }
    }

    /// Adds the chain that starts at `first`, and whatever branches off it.
    fn add_chain(&mut self, callers: &[NodeId], first: NodeId) {
        let start = self.tree.node(first).total;
        if !self.admit(start) {
            return;
        }
        let mut nodes = [callers, &[first]].concat();
        let mut last = first;
        while let Some(next) = self.next_in_chain(last, start.weight) {
            for branch in self.tree.children(last).filter(|&child| child != next) {
                self.add_chain(&nodes, branch);
            }
            self.add_own(&nodes);
            nodes.push(next);
            last = next;
        }
        let amount = self.tree.node(last).total;
        self.bars
            .push(Bar::new(Content::Calls, nodes, callers.len(), amount));
    }

    fn next_in_chain(&self, last: NodeId, start: u64) -> Option<NodeId> {
        let weight = |id| self.tree.node(id).total.weight;
        let next = self.tree.children(last).max_by_key(|&id| weight(id))?;
        // The figure of a group or of a listed site is one that the reader looks for.
        let must_be_exact =
            self.tree.node(last).label.role == Role::Group || self.marks.of_total(last).is_some();
        let least = if must_be_exact {
            weight(last)
        } else {
            start - start / MAY_LOSE_SHARE
        };
        Some(next).filter(|&next| weight(next) >= least)
    }
}

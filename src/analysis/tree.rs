//! The call tree that every format draws. At each node, own bytes plus the children's equal the total.

use std::cmp::Reverse;
use std::ops::{AddAssign, Sub};
use std::sync::Arc;

use crate::attribute::{Label, LabelId, Labels};
use crate::model::units::grouped;
use crate::model::{Map, Role, Text};

/// Names a node of one [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// Counts the nodes from 0. A child's is higher than its parent's.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amount {
    /// In a diff, the bytes after.
    pub bytes: u64,
    /// The number of blocks.
    pub blocks: u64,
    /// In a diff, the bytes before; otherwise 0.
    pub before: u64,
    /// How much there is to see here: the sum of all changes below, with gains and losses not cancelling.
    /// Outside a diff it equals `bytes`.
    pub(crate) weight: u64,
}

impl Amount {
    pub(crate) fn new(bytes: u64, blocks: u64) -> Self {
        Self {
            bytes,
            blocks,
            before: 0,
            weight: bytes,
        }
    }

    pub(super) fn change(before: u64, after: u64, blocks_after: u64) -> Self {
        Self {
            bytes: after,
            blocks: blocks_after,
            before,
            weight: before.abs_diff(after),
        }
    }

    /// In a diff, after less before.
    pub fn delta(&self) -> i64 {
        self.bytes as i64 - self.before as i64
    }

    pub(crate) fn is_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.blocks += other.blocks;
        self.before += other.before;
        self.weight += other.weight;
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            bytes: self.bytes - other.bytes,
            blocks: self.blocks - other.blocks,
            before: self.before - other.before,
            weight: self.weight - other.weight,
        }
    }
}

/// A frame or group of the tree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// What every format calls it. No two siblings of a breakdown share a name.
    pub name: Text,
    /// The parts of the name.
    pub label: Arc<Label>,
    /// With everything below.
    pub total: Amount,
    /// Without the children.
    pub own: Amount,
}

/// A call tree. Children come largest first, then by name. Paths are bounded in depth, so walks may recurse.
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    /// Every node but the root, by parent.
    children: Vec<NodeId>,
    /// The children of node `i` lie in `children` from entry `i` of this to entry `i + 1`.
    first_child: Vec<u32>,
    /// Sites are at the top, and a node's children are its callers.
    pub(crate) is_inverted: bool,
}

impl Tree {
    /// Sums amounts along their paths.
    pub(super) fn fold<P: AsRef<[LabelId]>>(
        root: &str,
        labels: &Labels,
        paths: impl IntoIterator<Item = (P, Amount)>,
    ) -> Self {
        let mut builder = Builder::new(root);
        let mut children: Map<(NodeId, LabelId), NodeId> = Map::default();
        let mut names: Map<LabelId, Text> = Map::default();
        for (path, amount) in paths {
            let mut node = Self::root();
            for &id in path.as_ref() {
                node = *children.entry((node, id)).or_insert_with(|| {
                    let label = labels.get(id);
                    let name = names.entry(id).or_insert_with(|| label.text());
                    builder.add(node, label.clone(), name.clone())
                });
            }
            *builder.own(node) += amount;
        }
        builder.finish(|node| format!("{} × {}", grouped(node.total.blocks), node.label.name))
    }

    pub(crate) fn empty(root: &str) -> Self {
        Builder::new(root).finish(|node| node.name.to_string())
    }

    /// The node that holds everything.
    pub fn root() -> NodeId {
        NodeId(0)
    }

    /// The node with this id.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    /// Every node, each before its children.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// What the root holds.
    pub fn total(&self) -> Amount {
        self.node(Self::root()).total
    }

    /// Largest first.
    pub fn children(
        &self,
        id: NodeId,
    ) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + Clone {
        let (first, end) = (
            self.first_child[id.index()],
            self.first_child[id.index() + 1],
        );
        self.children[first as usize..end as usize].iter().copied()
    }

    /// Calls `visit` on each node, depth first, with the nodes that lead to it from the root.
    pub(crate) fn walk<E>(
        &self,
        mut visit: impl FnMut(&[NodeId], NodeId) -> Result<(), E>,
    ) -> Result<(), E> {
        self.walk_from(Self::root(), &mut Vec::new(), &mut visit)
    }

    fn walk_from<E>(
        &self,
        id: NodeId,
        ancestors: &mut Vec<NodeId>,
        visit: &mut impl FnMut(&[NodeId], NodeId) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(ancestors, id)?;
        ancestors.push(id);
        for child in self.children(id) {
            self.walk_from(child, ancestors, visit)?;
        }
        ancestors.pop();
        Ok(())
    }
}

/// A tree whose nodes have only their own amounts so far.
pub struct Builder {
    nodes: Vec<Node>,
    /// By node. The root is its own.
    parents: Vec<NodeId>,
}

impl Builder {
    pub fn new(root: &str) -> Self {
        let mut builder = Self {
            nodes: Vec::new(),
            parents: Vec::new(),
        };
        let name = Text::name(root);
        builder.add(
            Tree::root(),
            Arc::new(Label::plain(Role::Group, name.clone())),
            name,
        );
        builder
    }

    pub fn add(&mut self, parent: NodeId, label: Arc<Label>, name: Text) -> NodeId {
        self.nodes.push(Node {
            name,
            label,
            total: Amount::default(),
            own: Amount::default(),
        });
        self.parents.push(parent);
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub fn own(&mut self, node: NodeId) -> &mut Amount {
        &mut self.nodes[node.index()].own
    }

    /// `name_of_size` names the nodes that stand for all blocks of one size, once their totals are known.
    pub fn finish(self, name_of_size: impl Fn(&Node) -> String) -> Tree {
        let Self { mut nodes, parents } = self;
        // Backwards, so that each node's total is complete before it is added to its parent's.
        for (index, parent) in parents.iter().enumerate().rev() {
            let node = &mut nodes[index];
            node.total += node.own;
            if node.label.role == Role::Size {
                node.name = Text::verbatim(&name_of_size(node));
            }
            let total = node.total;
            if index != Tree::root().index() {
                nodes[parent.index()].total += total;
            }
        }

        let mut children: Vec<NodeId> = (1..nodes.len() as u32).map(NodeId).collect();
        children.sort_by_key(|child| parents[child.index()]);
        let mut first_child = Vec::with_capacity(nodes.len() + 1);
        let mut placed = 0;
        for siblings in children.chunk_by_mut(|a, b| parents[a.index()] == parents[b.index()]) {
            siblings.sort_by_key(|child| {
                let Node { total, name, .. } = &nodes[child.index()];
                (
                    Reverse((total.delta().unsigned_abs(), total.weight, total.bytes)),
                    name,
                )
            });
            first_child.resize(parents[siblings[0].index()].index() + 1, placed);
            placed += siblings.len() as u32;
        }
        first_child.resize(nodes.len() + 1, placed);
        Tree {
            nodes,
            children,
            first_child,
            is_inverted: false,
        }
    }
}

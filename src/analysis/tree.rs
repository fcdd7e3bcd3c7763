//! The call tree that every format draws. At each node, own bytes plus the children's equal the total.

use std::cmp::Reverse;
use std::ops::{AddAssign, Sub};

use petgraph::graph::{DiGraph, NodeIndex};

use crate::attribute::{Label, LabelId, Labels};
use crate::model::{Map, Role};

/// Names a node of one [`Tree`].
pub type NodeId = NodeIndex;

/// What a node holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// In a diff, after less before.
    pub fn delta(&self) -> i64 {
        self.bytes as i64 - self.before as i64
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
pub struct Node {
    /// What every format calls it. No two siblings of a breakdown share a name.
    pub name: String,
    /// The parts of the name.
    pub label: Label,
    /// With everything below.
    pub total: Amount,
    /// Without the children.
    pub own: Amount,
}

/// A call tree. Children come largest first, then by name. Paths are bounded in depth, so walks may recurse.
pub struct Tree {
    graph: DiGraph<Node, ()>,
}

impl Tree {
    /// Sums amounts along their paths.
    pub(crate) fn fold<P: AsRef<[LabelId]>>(
        root: &str,
        labels: &Labels,
        paths: impl Iterator<Item = (P, Amount)>,
    ) -> Self {
        let mut builder = Builder::new(root);
        let mut children: Map<(NodeId, LabelId), NodeId> = Map::default();
        for (path, amount) in paths {
            let mut node = Self::root();
            for &label in path.as_ref() {
                node = *children
                    .entry((node, label))
                    .or_insert_with(|| builder.add(node, labels.get(label).clone()));
            }
            *builder.own(node) += amount;
        }
        builder.finish(|node| match node.label.role {
            Role::Size => format!(
                "{} × {}",
                crate::model::units::grouped(node.total.blocks),
                node.label.name
            ),
            _ => node.label.to_string(),
        })
    }

    pub(crate) fn empty(root: &str) -> Self {
        Builder::new(root).finish(|node| node.label.to_string())
    }

    /// The node that holds everything.
    pub fn root() -> NodeId {
        NodeId::new(0)
    }

    /// The node with this id.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.graph[id]
    }

    /// What the root holds.
    pub fn total(&self) -> Amount {
        self.node(Self::root()).total
    }

    /// Largest first.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone {
        self.graph.neighbors(id)
    }

    pub(crate) fn graph(&self) -> &DiGraph<Node, ()> {
        &self.graph
    }

    /// Calls `visit` on each node, parents first, with the path from the root down to it.
    pub(crate) fn walk<E>(
        &self,
        mut visit: impl FnMut(&[NodeId]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut path = vec![Self::root()];
        let mut unvisited = vec![self.children(Self::root())];
        visit(&path)?;
        while let Some(siblings) = unvisited.last_mut() {
            if let Some(node) = siblings.next() {
                path.push(node);
                unvisited.push(self.children(node));
                visit(&path)?;
            } else {
                path.pop();
                unvisited.pop();
            }
        }
        Ok(())
    }
}

/// A tree whose nodes have only their own amounts so far.
pub(super) struct Builder {
    graph: DiGraph<Node, ()>,
    /// Child and parent. A parent is always made before its children.
    edges: Vec<(NodeId, NodeId)>,
}

impl Builder {
    pub fn new(root: &str) -> Self {
        let mut builder = Self {
            graph: DiGraph::new(),
            edges: Vec::new(),
        };
        builder.node(Label::plain(Role::Group, root));
        builder
    }

    fn node(&mut self, label: Label) -> NodeId {
        self.graph.add_node(Node {
            name: String::new(),
            label,
            total: Amount::default(),
            own: Amount::default(),
        })
    }

    pub fn add(&mut self, parent: NodeId, label: Label) -> NodeId {
        let child = self.node(label);
        self.edges.push((child, parent));
        child
    }

    pub fn own(&mut self, node: NodeId) -> &mut Amount {
        &mut self.graph[node].own
    }

    pub fn finish(self, name: impl Fn(&Node) -> String) -> Tree {
        let Self {
            mut graph,
            mut edges,
        } = self;
        graph
            .node_weights_mut()
            .for_each(|node| node.total = node.own);
        for &(child, parent) in edges.iter().rev() {
            let total = graph[child].total;
            graph[parent].total += total;
        }
        graph
            .node_weights_mut()
            .for_each(|node| node.name = name(node));
        let order = |&(child, parent): &(NodeId, NodeId)| {
            let Node { total, name, .. } = &graph[child];
            (
                parent,
                Reverse((total.delta().unsigned_abs(), total.weight, total.bytes)),
                name,
            )
        };
        edges.sort_by(|a, b| order(a).cmp(&order(b)));
        // petgraph lists a node's neighbours latest first.
        for &(child, parent) in edges.iter().rev() {
            graph.add_edge(parent, child, ());
        }
        Tree { graph }
    }
}

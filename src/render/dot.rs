//! The whole tree for Graphviz.

use std::io::{self, Write};

use petgraph::dot::{Config, Dot};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::analysis::Tree;
use crate::model::units::size;

pub fn write(tree: &Tree, predicted_for: Option<&str>, out: &mut impl Write) -> io::Result<()> {
    let mut graph = DiGraph::<String, &str>::new();
    for node in tree.ids().map(|id| tree.node(id)) {
        // petgraph escapes quotes and backslashes; Graphviz would also expand entities.
        let name = node.name.replace('&', "&amp;");
        let (total, own) = (node.total.bytes, node.own.bytes);
        graph.add_node(format!(
            "{name}\n{} ({total} bytes, {own} own)\n",
            size(total)
        ));
    }
    for parent in tree.ids().rev() {
        for child in tree.children(parent).rev() {
            graph.add_edge(
                NodeIndex::new(parent.index()),
                NodeIndex::new(child.index()),
                "",
            );
        }
    }
    if let Some(gpu) = predicted_for {
        graph.add_node(format!(
            "These bytes are predicted for {}.\n",
            gpu.replace('&', "&amp;")
        ));
    }
    let body = Dot::with_config(&graph, &[Config::EdgeNoLabel, Config::GraphContentOnly]);
    writeln!(
        out,
        "digraph {{\n    rankdir = LR\n    node [ shape = box, fontname = \"sans-serif\" ]\n{body}}}"
    )
}

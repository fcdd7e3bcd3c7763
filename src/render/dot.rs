//! The whole tree for Graphviz.

use std::io::{self, Write};

use petgraph::dot::{Config, Dot};

use crate::analysis::Tree;
use crate::model::units::size;

pub fn write(tree: &Tree, out: &mut impl Write) -> io::Result<()> {
    // petgraph escapes quotes and backslashes; Graphviz would also expand entities.
    let labelled = tree.graph().map(
        |_, node| {
            let (total, own) = (node.total.bytes, node.own.bytes);
            format!(
                "{}\n{} ({total} bytes, {own} own)\n",
                node.name.replace('&', "&amp;"),
                size(total)
            )
        },
        |_, ()| "",
    );
    let body = Dot::with_config(&labelled, &[Config::EdgeNoLabel, Config::GraphContentOnly]);
    writeln!(
        out,
        "digraph {{\n    rankdir = LR\n    node [ shape = box, fontname = \"sans-serif\" ]\n{body}}}"
    )
}

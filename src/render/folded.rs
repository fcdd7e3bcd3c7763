//! Folded stacks: a line per node that has bytes of its own.

use std::io::{self, Write};

use crate::analysis::Tree;

pub fn write(tree: &Tree, out: &mut impl Write) -> io::Result<()> {
    let names: Vec<String> = tree
        .graph()
        .node_weights()
        .map(|node| frame(&node.name))
        .collect();
    tree.walk(|path| match tree.node(path[path.len() - 1]).own.bytes {
        0 => Ok(()),
        bytes => {
            writeln!(
                out,
                "{} {bytes}",
                path[1..]
                    .iter()
                    .map(|id| &*names[id.index()])
                    .collect::<Vec<_>>()
                    .join(";")
            )
        }
    })
}

/// The format has no escapes: `;` splits, `# ` starts a comment, and a closing number is a second count.
fn frame(name: &str) -> String {
    let name = name.trim().replace(';', ",").replace("# ", "#_");
    match name.rsplit_once(' ') {
        Some((head, tail)) if tail.parse::<f64>().is_ok() => format!("{head}_{tail}"),
        _ if name.is_empty() => "?".into(),
        _ => name,
    }
}

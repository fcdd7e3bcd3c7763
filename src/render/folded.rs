//! Folded stacks: a line per node that has bytes of its own.

use std::io::{self, Write};

use crate::analysis::Tree;

pub fn write(tree: &Tree, predicted_for: Option<&str>, out: &mut impl Write) -> io::Result<()> {
    if let Some(gpu) = predicted_for {
        writeln!(out, "# These bytes are predicted for {gpu}.")?;
    }
    let names: Vec<String> = tree.ids().map(|id| frame(&tree.node(id).name)).collect();
    tree.walk(|ancestors, id| {
        let bytes = tree.node(id).own.bytes;
        if bytes == 0 {
            return Ok(());
        }
        // The root is in every path, and in no line.
        for ancestor in ancestors.iter().skip(1) {
            write!(out, "{};", names[ancestor.index()])?;
        }
        writeln!(out, "{} {bytes}", names[id.index()])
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

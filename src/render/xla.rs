//! The live buffers and the stack trace breakdown, in the form that XLA prints them.

use std::io::{self, Write};

use crate::analysis::{Breakdown, CACHED_ROW, NodeId, Position, Tree};
use crate::model::Text;
use crate::model::units::{grouped_by, share};

pub fn write(breakdown: Option<&Breakdown>, tree: &Tree, out: &mut impl Write) -> io::Result<()> {
    let time = breakdown.and_then(|breakdown| breakdown.event).unwrap_or(0);
    let is_peak = breakdown.is_some_and(|breakdown| breakdown.position == Position::Peak);
    let (mark, usage) = if is_peak {
        (" (peak)", "peak usage")
    } else {
        ("", "usage")
    };
    if let Some(gpu) = breakdown.and_then(|breakdown| breakdown.predicted_for.as_ref()) {
        writeln!(out, "  These bytes are predicted for {gpu}.")?;
    }
    writeln!(out, "  Live ranges at {time}{mark}:")?;
    if let Some(breakdown) = breakdown {
        write_buffers(breakdown, out)?;
    }
    writeln!(
        out,
        "  Stack trace breakdown for {usage}: {} bytes",
        spaced(tree.total().bytes)
    )?;
    let mut writer = TreeWriter {
        tree,
        remaining: tree.total().bytes,
        out,
    };
    for top in tree.children(Tree::root()) {
        writer.write(top, "    ", "      ")?;
    }
    Ok(())
}

fn spaced(bytes: u64) -> String {
    grouped_by(bytes, ' ')
}

fn write_buffers(breakdown: &Breakdown, out: &mut impl Write) -> io::Result<()> {
    let names: Vec<Text> = breakdown
        .groups
        .iter()
        .map(|group| group.offender())
        .collect();
    let mut sum = 0;
    for live in &breakdown.live {
        write!(out, "    {}", names[live.group as usize])?;
        if let Some(address) = live.address() {
            write!(out, " at {address:#x}")?;
        }
        sum += live.bytes;
        writeln!(out, ": {} bytes (cumulative: {sum} bytes)", live.bytes)?;
    }
    if breakdown.cached > 0 {
        writeln!(
            out,
            "    {CACHED_ROW}: {} bytes (cumulative: {} bytes)",
            breakdown.cached,
            breakdown.bytes()
        )?;
    }
    Ok(())
}

struct TreeWriter<'a, W> {
    tree: &'a Tree,
    /// The own bytes of the nodes that are still to be written.
    remaining: u64,
    out: &'a mut W,
}

impl<W: Write> TreeWriter<'_, W> {
    /// `guide` starts the node's own line, and `indent` those below it.
    fn write(&mut self, id: NodeId, guide: &str, indent: &str) -> io::Result<()> {
        let node = self.tree.node(id);
        self.remaining -= node.own.bytes;
        writeln!(
            self.out,
            "{guide}{} ({}, total: {} bytes, current: {} bytes, remaining: {} bytes)",
            node.name,
            share(node.total.bytes, self.tree.total().bytes),
            spaced(node.total.bytes),
            spaced(node.own.bytes),
            spaced(self.remaining)
        )?;
        let mut children = self.tree.children(id);
        while let Some(child) = children.next() {
            let (branch, below) = if children.len() == 0 {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            self.write(
                child,
                &format!("{indent}{branch}"),
                &format!("{indent}{below}"),
            )?;
        }
        Ok(())
    }
}

//! The live buffers and the stack trace breakdown, in the form that XLA prints them.

use std::io::{self, Write};

use crate::analysis::{Breakdown, Position, Tree};
use crate::attribute::scrub;
use crate::model::units::{grouped_by, share};

pub fn write(breakdown: Option<&Breakdown>, tree: &Tree, out: &mut impl Write) -> io::Result<()> {
    let time = breakdown.and_then(|breakdown| breakdown.event).unwrap_or(0);
    let is_peak = breakdown.is_some_and(|breakdown| breakdown.position == Position::Peak);
    let (mark, usage) = if is_peak {
        (" (peak)", "peak usage")
    } else {
        ("", "usage")
    };
    writeln!(out, "  Live ranges at {time}{mark}:")?;
    if let Some(breakdown) = breakdown {
        write_buffers(breakdown, out)?;
    }
    let spaced = |bytes| grouped_by(bytes, ' ');
    let total = tree.total().bytes;
    writeln!(
        out,
        "  Stack trace breakdown for {usage}: {} bytes",
        spaced(total)
    )?;
    let mut remaining = total;
    // Per level: the siblings still to come.
    let mut to_come: Vec<usize> = Vec::new();
    tree.walk(|path| {
        let (id, depth) = (path[path.len() - 1], path.len() - 1);
        to_come.truncate(depth);
        to_come.last_mut().into_iter().for_each(|count| *count -= 1);
        if depth > 0 {
            let mut guide = String::from(if depth == 1 { "    " } else { "      " });
            for (level, &count) in to_come.iter().enumerate().skip(1) {
                guide += [["    ", "│   "], ["└── ", "├── "]][usize::from(level + 1 == depth)][usize::from(count > 0)];
            }
            let node = tree.node(id);
            remaining -= node.own.bytes;
            let [all, own, rest] = [node.total.bytes, node.own.bytes, remaining].map(spaced);
            let percent = share(node.total.bytes, total);
            writeln!(
                out,
                "{guide}{} ({percent}, total: {all} bytes, current: {own} bytes, remaining: {rest} bytes)",
                node.name
            )?;
        }
        to_come.push(tree.children(id).count());
        Ok(())
    })
}

fn write_buffers(breakdown: &Breakdown, out: &mut impl Write) -> io::Result<()> {
    let labels = breakdown.attribution.labels();
    let mut sum = 0;
    for live in &breakdown.live {
        let allocation = breakdown.allocation(live);
        match breakdown
            .attribution
            .tensor(allocation)
            .and_then(|tensor| tensor.name.as_deref())
        {
            Some(name) => write!(out, "    {}", scrub(name))?,
            None => write!(out, "    {}", labels.get(labels.site(live.path)))?,
        }
        allocation
            .known_address()
            .map(|address| write!(out, " at {address:#x}"))
            .transpose()?;
        sum += live.bytes;
        writeln!(out, ": {} bytes (cumulative: {sum} bytes)", live.bytes)?;
    }
    match breakdown.cached() {
        0 => Ok(()),
        cached => writeln!(
            out,
            "    [cached]: {cached} bytes (cumulative: {} bytes)",
            sum + cached
        ),
    }
}

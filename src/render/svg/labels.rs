//! The words of a box. Each of its two lines has several spellings, longest first, and shows the first that fits.
//! A zoom chooses among the same spellings. None of them cuts a number:
//!
//! ```text
//! step train.py:62 › forward train.py:24 › Softmax › aten::softmax
//! … › forward train.py:24 › Softmax › aten::softmax
//! forward train.py:24 › … › aten::softmax
//! train.py:24 › … › aten::softmax
//! forward train.py:24
//! train.py:24
//! tra…:24
//! ```

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Font, INNER_WIDTH};
use super::layout::{Bar, Content};
use crate::analysis::{Amount, Node};
use crate::attribute::{Label, site_depth};
use crate::model::Role;
use crate::model::units::{count, grouped, share, signed_size, size};
use crate::render::wording::picture::Picture;

const JOINER: &str = " › ";
const LEFT_OUT: &str = "…";
/// Fewer characters of a name say nothing.
const SHORTEST_CUT: usize = 3;
/// The columns that a name is cut to for a zoom, where its box may have any width.
const CUTS: [usize; 4] = [100, 40, 20, 12];
/// A tooltip drops outer callers beyond this many bytes, which bounds the file. Real chains are seldom half as long.
const LONGEST_TOOLTIP: usize = 1000;

/// The position of the node that a chain is named for.
pub fn site_among(nodes: &[&Node]) -> usize {
    site_depth(nodes, |&node| &*node.label)
}

/// In a diff, the lesser of what grew and what shrank.
pub fn contrary_change(amount: Amount) -> u64 {
    amount.weight.saturating_sub(amount.delta().unsigned_abs()) / 2
}

/// The first of `spellings` that fits, or else nothing.
pub fn fitting(spellings: &[String], columns: usize) -> &str {
    let found = spellings.iter().find(|text| text.width() <= columns);
    found.map_or("", String::as_str)
}

/// The size, or in a diff the change.
pub fn figure(picture: &Picture, amount: Amount) -> String {
    if picture.is_diff() {
        signed_size(amount.delta())
    } else {
        size(amount.bytes)
    }
}

/// What stands beside the figure: its share, or in a diff both sides.
pub fn detail(picture: &Picture, amount: Amount) -> String {
    if picture.is_diff() {
        format!("{} → {}", size(amount.before), size(amount.bytes))
    } else {
        share(amount.bytes, picture.tree.total().bytes)
    }
}

/// The spellings of a box's first line.
pub fn figures(picture: &Picture, amount: Amount) -> Vec<String> {
    let figure = figure(picture, amount);
    vec![format!("{figure} · {}", detail(picture, amount)), figure]
}

/// The spellings of a box's second line. One of them is cut to `columns`, if that can be done.
pub fn names(picture: &Picture, bar: &Bar, columns: usize) -> Vec<String> {
    if let Content::More(number) = bar.content {
        return vec![more(number)];
    }
    let nodes = bar.chain(picture.tree);
    let steps = steps(bar, &nodes);
    // Under `--by site` a chain runs outwards, so its first node is the one that matters.
    let site = if picture.tree.is_inverted && bar.parent.is_some() {
        0
    } else {
        site_among(&nodes)
    };
    let widest = Font::IN_BOX.columns(INNER_WIDTH);
    // Each step takes a joiner at least, so no more than this fit.
    let first_to_try = site.saturating_sub(widest / JOINER.width());
    let mut spellings: Vec<String> = (first_to_try..=site)
        .map(|first| joined_from(&steps, first))
        .collect();
    let ending = match &steps[site + 1..] {
        [] => String::new(),
        [last] => format!("{JOINER}{last}"),
        [.., last] => format!("{JOINER}{LEFT_OUT}{JOINER}{last}"),
    };
    spellings.push(format!("{}{ending}", steps[site]));
    if let Some(place) = place(&nodes[site].label) {
        spellings.push(format!("{place}{ending}"));
    }
    spellings.extend(names_of_node(nodes[site], columns));

    // A spelling that is no shorter than an earlier one would never be chosen.
    let mut shortest = widest + 1;
    spellings.retain(|text| {
        let is_shorter = text.width() < shortest;
        shortest = shortest.min(text.width());
        is_shorter
    });
    spellings
}

/// The spellings of one node. One of them is cut to `columns`, if that can be done.
pub fn names_of_node(node: &Node, columns: usize) -> Vec<String> {
    let mut spellings = vec![node.name.to_string()];
    spellings.extend(place(&node.label));
    let mut widths = [&CUTS[..], &[columns]].concat();
    widths.sort_unstable();
    spellings.extend(widths.iter().rev().filter_map(|&width| cut(node, width)));
    spellings
}

/// `train.py:24`. A group such as `freed later in step train.py:24` has none, since it would read as an allocation.
fn place(label: &Label) -> Option<String> {
    if label.file.is_empty() || label.line == 0 || label.role == Role::Group {
        return None;
    }
    Some(format!("{}:{}", label.file, label.line))
}

/// The start of a node's file and all of its line, or else the start of its name. `None` if it needs no cut, or if
/// too little would be left.
fn cut(node: &Node, columns: usize) -> Option<String> {
    let label = &node.label;
    if label.role == Role::Size {
        return None;
    }
    let (text, ending) = match place(label) {
        Some(_) => (&label.file, format!(":{}", label.line)),
        None => (&node.name, String::new()),
    };
    if text.width() + ending.width() <= columns {
        return None;
    }
    let room = columns.checked_sub(ending.width() + LEFT_OUT.width())?;
    let (start, _) = text.unicode_truncate(room);
    let start = start.trim_end_matches(|c: char| c.is_ascii_digit() || " .,:".contains(c));
    if start.width() < SHORTEST_CUT {
        return None;
    }
    Some(format!("{start}{LEFT_OUT}{ending}"))
}

fn more(number: usize) -> String {
    format!("{} more", grouped(number as u64))
}

fn steps<'a>(bar: &Bar, nodes: &[&'a Node]) -> Vec<&'a str> {
    let mut steps: Vec<&str> = nodes.iter().map(|node| node.name.as_str()).collect();
    if bar.content == Content::Own {
        let has_line = nodes
            .last()
            .is_some_and(|node| place(&node.label).is_some());
        steps.push(if has_line { "[this line]" } else { "[own]" });
    }
    steps
}

/// The steps from `first` on.
fn joined_from(steps: &[&str], first: usize) -> String {
    let joined = steps[first..].join(JOINER);
    if first == 0 {
        joined
    } else {
        format!("{LEFT_OUT}{JOINER}{joined}")
    }
}

/// All calls of a box, as its tooltip has them and a search reads them.
pub fn full_name(picture: &Picture, bar: &Bar) -> String {
    if let Content::More(number) = bar.content {
        return more(number);
    }
    let steps = steps(bar, &bar.chain(picture.tree));
    let mut first = steps.len() - 1;
    let mut length = steps[first].len();
    while first > 0 && length + steps[first - 1].len() < LONGEST_TOOLTIP {
        first -= 1;
        length += steps[first].len() + JOINER.len();
    }
    joined_from(&steps, first)
}

/// `+3.00 KiB step a.py:7 (3,072 bytes more: before 1.00 KiB, after 4.00 KiB)`.
pub fn tooltip(picture: &Picture, amount: Amount, name: &str) -> String {
    let figure = figure(picture, amount);
    if !picture.is_diff() {
        let (bytes, share) = (grouped(amount.bytes), detail(picture, amount));
        let blocks = count(amount.blocks as usize, "block");
        return format!("{figure} {name} ({bytes} bytes, {share}, {blocks})");
    }
    let (change, contrary) = (amount.delta().unsigned_abs(), contrary_change(amount));
    let (direction, grew, shrank) = if amount.delta() < 0 {
        ("less", contrary, contrary + change)
    } else {
        ("more", contrary + change, contrary)
    };
    let mut details = format!(
        "{} bytes {direction}: before {}, after {}",
        grouped(change),
        size(amount.before),
        size(amount.bytes)
    );
    if contrary > 0 {
        details += &format!(
            "; parts grew by {} and shrank by {}",
            size(grew),
            size(shrank)
        );
    }
    format!("{figure} {name} ({details})")
}

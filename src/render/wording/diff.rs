//! What changed between two runs.

use super::{Caption, capitalized, gate, prediction, unreadable};
use crate::analysis::{Amount, Diff, DiffSide, Note};
use crate::model::Text;
use crate::model::units::{grouped, share, signed_size, size};
use crate::render::columns::Columns;
use crate::render::document::{Document, Fact, Section, Table};
use crate::render::{Style, text};

/// The most rows of the tables of sites and of categories. They give way until the tree has its share of one screen.
const MAX_TABLE_ROWS: usize = 7;
/// The two largest changes, and the rest.
const MIN_TABLE_ROWS: usize = 3;
const TREE_ROWS_BESIDE_TABLES: usize = 12;

pub fn document<'a>(diff: &'a Diff, style: &Style) -> Document<'a> {
    let mut rows = MAX_TABLE_ROWS;
    loop {
        let document = with_table_rows(diff, if style.full { usize::MAX } else { rows });
        let can_shrink = !style.full && rows > MIN_TABLE_ROWS;
        if !can_shrink || text::tree_room(&document, style) >= TREE_ROWS_BESIDE_TABLES {
            return document;
        }
        rows -= 1;
    }
}

fn with_table_rows(diff: &Diff, rows: usize) -> Document<'_> {
    let mut sections = Vec::from_iter(unreadable(&diff.unreadable));
    sections.push(Section::Facts(facts(diff)));
    sections.extend(diff.gate.as_ref().map(gate::section));
    sections.extend(changes(&diff.sites, "site", rows));
    sections.extend(changes(&diff.categories, "category", rows));
    if diff.tree.total().weight == 0 {
        sections.push(Section::Paragraph("No call path changed.".into()));
    } else {
        sections.push(Section::Tree(&diff.tree, Columns::Change));
    }
    sections.push(Section::Notes(notes(diff)));
    Document {
        title: caption(diff).title,
        sections,
    }
}

pub fn caption(diff: &Diff) -> Caption {
    let total = diff.tree.total();
    let what = if diff.is_of_peaks {
        format!("Peak {}", diff.metric)
    } else {
        capitalized(diff.metric)
    };
    Caption {
        title: format!(
            "{what}: {} → {} ({})",
            size(total.before),
            size(total.bytes),
            signed_size(total.delta())
        ),
        subtitle: format!("{} → {}", name(&diff.before), name(&diff.after)),
    }
}

fn facts(diff: &Diff) -> Vec<Fact> {
    let total = diff.tree.total();
    vec![
        Fact::new("Before", size(total.before), source(&diff.before)),
        Fact::new("After", size(total.bytes), source(&diff.after)),
        Fact::new("Change", signed_size(total.delta()), exact_change(total)),
    ]
}

/// The largest of `parts`, which are sorted, in at most `limit` rows that add up to the change. `None` if none changed.
fn changes(
    parts: &[(Text, Amount)],
    heading: &'static str,
    limit: usize,
) -> Option<Section<'static>> {
    let changed = &parts[..parts.partition_point(|(_, amount)| amount.delta() != 0)];
    if changed.is_empty() {
        return None;
    }
    let mut table = Table::new(&Columns::Change.headings(), &[heading]);
    let mut add_row = |amount: Amount, name: String| {
        let mut row = Columns::Change.cells(amount, amount).to_vec();
        row.push(name);
        table.rows.push(row);
    };
    let listed = if changed.len() > limit {
        limit - 1
    } else {
        changed.len()
    };
    let (listed, rest) = changed.split_at(listed);
    for (name, amount) in listed {
        add_row(*amount, name.to_string());
    }
    if !rest.is_empty() {
        let mut sum = Amount::default();
        for (_, amount) in rest {
            sum += *amount;
        }
        add_row(
            sum,
            format!("{} smaller changes", grouped(rest.len() as u64)),
        );
    }
    Some(Section::Table(table))
}

fn name(side: &DiffSide) -> String {
    format!(
        "{}{}",
        side.path,
        prediction::mark(side.predicted_for.as_ref())
    )
}

fn source(side: &DiffSide) -> String {
    let mut source = name(side);
    if let Some(device) = &side.device {
        source += &format!(", device {device}");
    }
    if let Some(event) = side.event {
        source += &format!(", event {}", grouped(event as u64));
    }
    source
}

fn exact_change(total: Amount) -> String {
    let sign = if total.delta() < 0 { "-" } else { "+" };
    let bytes = total.delta().unsigned_abs();
    let mut change = format!("{sign}{} bytes", grouped(bytes));
    if total.before > 0 {
        change += &format!(", {sign}{}", share(bytes, total.before));
    }
    change
}

/// What may move bytes between rows without any real change.
pub fn notes(diff: &Diff) -> Vec<String> {
    let mut notes = Vec::new();
    if diff.changes_phase() {
        notes.push(format!(
            "The two peaks fall in different phases ({}, then {}), which moves bytes between rows.",
            diff.before.phase.join(" › "),
            diff.after.phase.join(" › ")
        ));
    }
    // Notes whose figures differ by a few bytes read the same, so it is their words that are compared.
    let mut in_both = worded(&diff.before.notes);
    let in_after = worded(&diff.after.notes);
    in_both.retain(|note| in_after.contains(note));
    notes.extend(in_both.iter().map(|note| format!("In both files: {note}")));

    let mut older = Vec::new();
    for (name, side) in [("before", &diff.before), ("after", &diff.after)] {
        if side.device.is_none() {
            notes.push(format!("The file {name} holds no device memory."));
        }
        for note in worded(&side.notes)
            .iter()
            .filter(|note| !in_both.contains(note))
        {
            notes.push(format!("In the file {name}: {note}"));
        }
        if side.ran_out {
            notes.push(format!(
                "The run {name} ran out of memory, so its peak is only what fitted."
            ));
        }
        if side.older_bytes > 0 {
            older.push(format!("{} {name}", size(side.older_bytes)));
        }
    }
    if !older.is_empty() {
        notes.push(format!(
            "Memory that predates the trace ({}) has no stacks: if recording began at another point, bytes move \
             between [before recording] and other rows.",
            older.join(", ")
        ));
    }
    notes.extend(worded(&diff.notes));
    notes
}

fn worded(notes: &[Note]) -> Vec<String> {
    // A diff marks no category as inferred, so it has no mark to explain.
    let shown = notes
        .iter()
        .filter(|note| !matches!(note, Note::Inferred(_)));
    shown.map(Note::to_string).collect()
}

//! Source lines for `--source-root`.

use serde::Serialize;

use super::Style;
use super::document::{Document, Section, Table};
use crate::analysis::Breakdown;
use crate::attribute::{Label, SourceFiles};
use crate::model::units::size;
use crate::model::{Role, Text};

/// More than a page shows of one line.
const MAX_LINE_CHARS: usize = 200;
/// With more, the tree would have too little of one screen.
const SITES_IN_TEXT: usize = 5;

#[derive(Serialize)]
pub struct SourceLines {
    /// The number of the first line.
    pub first: u32,
    pub lines: Vec<Text>,
}

pub struct Sources(SourceFiles);

impl Sources {
    pub fn new(style: &Style) -> Self {
        Self(SourceFiles::new(style.source_root.as_deref()))
    }

    /// The largest sites whose source is there. `None` if there is none.
    fn table(&mut self, breakdown: &Breakdown, style: &Style) -> Option<Table> {
        let mut table = Table::new(&["size"], &["line", "source"]);
        for site in breakdown.sites() {
            let label = site.path.site();
            if let Some(source) = self.around(label, 0) {
                let place = format!("{}:{}", label.file, label.line);
                table
                    .rows
                    .push(vec![size(site.bytes), place, source.lines[0].trim().into()]);
            }
        }
        table.rows.truncate(style.row_limit(SITES_IN_TEXT));
        Some(table).filter(|table| !table.rows.is_empty())
    }

    /// The label's line with `margin` lines on either side.
    pub fn around(&mut self, label: &Label, margin: u32) -> Option<SourceLines> {
        if !matches!(label.role, Role::User | Role::Library) {
            return None;
        }
        let lines = &self.0.get(label.source.as_ref()?)?.lines;
        if !(1..=lines.len()).contains(&(label.line as usize)) {
            return None;
        }
        let first = label.line.saturating_sub(margin).max(1);
        let last = lines.len().min((label.line + margin) as usize);
        Some(SourceLines {
            first,
            lines: lines[first as usize - 1..last]
                .iter()
                .map(|line| tidy(line))
                .collect(),
        })
    }
}

/// Puts the source of the largest sites below the tree.
pub fn add_lines(document: &mut Document, breakdown: Option<&Breakdown>, style: &Style) {
    let is_tree = |section: &Section| matches!(section, Section::Tree(..));
    if style.source_root.is_some()
        && let Some(breakdown) = breakdown
        && let Some(tree) = document.sections.iter().position(is_tree)
        && let Some(table) = Sources::new(style).table(breakdown, style)
    {
        document.sections.insert(tree + 1, Section::Table(table));
    }
}

fn tidy(line: &str) -> Text {
    let shown: String = line
        .replace('\t', "    ")
        .chars()
        .take(MAX_LINE_CHARS)
        .collect();
    Text::verbatim(&shown)
}

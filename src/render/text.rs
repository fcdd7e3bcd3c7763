//! A document as text for a terminal or a bug report.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style as Ink};
use comfy_table::{CellAlignment, presets};
use unicode_width::UnicodeWidthStr;

use super::Style;
use super::document::{Document, Fact, Section, Table};
use super::outline::{self, Columns, Limits, shorten};
use crate::analysis::Tree;
use crate::model::Role;

/// One screen.
const SCREEN_LINES: usize = 50;
const MIN_TREE_ROWS: usize = 6;
/// Columns that a row keeps for its name, however deep it lies.
const MIN_NAME_WIDTH: usize = 36;

const PLAIN: Ink = Ink::new();
const BOLD: Ink = Ink::new().bold();
const DIM: Ink = Ink::new().dimmed();
const ALERT: Ink = AnsiColor::Red.on_default().bold();

pub fn write(document: &Document, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let (printer, room) = (
        Printer::new(style),
        tree_room(document, style).max(MIN_TREE_ROWS),
    );
    let section = |section: &Section| match section {
        Section::Tree(tree, columns) => printer.tree(tree, *columns, room),
        other => printer.section(other),
    };
    let sections = document
        .sections
        .iter()
        .map(section)
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"));
    let title = printer.paint(&shorten(&document.title, printer.width), BOLD);
    writeln!(
        out,
        "{}",
        std::iter::once(title)
            .chain(sections)
            .collect::<Vec<_>>()
            .join("\n\n")
    )
}

/// The rows that one screen has left for the tree.
pub fn tree_room(document: &Document, style: &Style) -> usize {
    let lengths = document
        .sections
        .iter()
        .map(|section| Printer::new(style).section(section).len());
    // Each section has a blank line before it. The title, the tree's blank line and its heading take three more.
    SCREEN_LINES.saturating_sub(
        lengths
            .filter(|&lines| lines > 0)
            .map(|lines| lines + 1)
            .sum::<usize>()
            + 3,
    )
}

pub struct Printer<'a> {
    style: &'a Style,
    width: usize,
}

impl<'a> Printer<'a> {
    pub fn new(style: &'a Style) -> Self {
        Self {
            style,
            width: if style.full {
                usize::MAX / 2
            } else {
                style.width.max(50)
            },
        }
    }

    fn paint(&self, text: &str, ink: Ink) -> String {
        if self.style.color && !text.is_empty() {
            format!("{ink}{text}{ink:#}")
        } else {
            text.into()
        }
    }

    fn wrap(&self, text: &str, indent: &str, ink: Ink) -> Vec<String> {
        let options = textwrap::Options::new(self.style.width.max(50))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options.subsequent_indent(indent))
            .iter()
            .map(|line| self.paint(line, ink))
            .collect()
    }

    /// Every section but a tree.
    fn section(&self, section: &Section) -> Vec<String> {
        match section {
            Section::Facts(facts) => self.facts(facts),
            Section::Alert(paragraphs) => {
                let inks = std::iter::once(ALERT).chain(std::iter::repeat(PLAIN));
                paragraphs
                    .iter()
                    .zip(inks)
                    .flat_map(|(text, ink)| self.wrap(text, "", ink))
                    .collect()
            }
            Section::Paragraph(text) => self.wrap(text, "", PLAIN),
            Section::Table(table) => self.table(table),
            Section::Notes(notes) => notes
                .iter()
                .flat_map(|note| self.wrap(&format!("* {note}"), "  ", DIM))
                .collect(),
            Section::Tree(..) | Section::Figure(_) => Vec::new(),
        }
    }

    fn facts(&self, facts: &[Fact]) -> Vec<String> {
        let label_width = facts
            .iter()
            .map(|fact| fact.label.width())
            .max()
            .unwrap_or(0);
        let figure_width = facts
            .iter()
            .map(|fact| fact.figure.width())
            .max()
            .unwrap_or(0);
        let line = |fact: &Fact| {
            let figure = if fact.figure.is_empty() {
                String::new()
            } else {
                format!("{:>figure_width$}", fact.figure)
            };
            let gap = if figure.is_empty() || fact.detail.is_empty() {
                ""
            } else {
                "  "
            };
            let detail = shorten(
                &fact.detail,
                self.width
                    .saturating_sub(label_width + 2 + figure.width() + gap.len()),
            );
            format!(
                "{:label_width$}  {}{gap}{detail}",
                fact.label,
                self.paint(&figure, BOLD)
            )
        };
        facts.iter().map(line).collect()
    }

    fn table(&self, table: &Table) -> Vec<String> {
        let widest = |column: usize| {
            table
                .rows
                .iter()
                .map(|row| row[column].width())
                .fold(table.headings[column].len(), usize::max)
        };
        let last = table.headings.len() - 1;
        let room = self
            .width
            .saturating_sub((0..last).map(|column| widest(column) + 2).sum())
            .max(12);
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING)
            .set_header(&table.headings);
        for row in &table.rows {
            grid.add_row(
                row[..last]
                    .iter()
                    .cloned()
                    .chain([shorten(&row[last], room)]),
            );
        }
        for (index, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            column.set_cell_alignment(if index < table.figures {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        let inks = std::iter::once(DIM).chain(std::iter::repeat(PLAIN));
        let body = grid
            .lines()
            .zip(inks)
            .map(|(line, ink)| self.paint(line.trim_end(), ink));
        let around = |text: &str, ink| {
            if text.is_empty() {
                Vec::new()
            } else {
                self.wrap(text, "", ink)
            }
        };
        around(&table.caption, PLAIN)
            .into_iter()
            .chain(body)
            .chain(around(&table.footer, DIM))
            .collect()
    }

    /// A heading and at most `room` rows, unless the style asks for another number.
    pub fn tree(&self, tree: &Tree, columns: Columns, room: usize) -> Vec<String> {
        let blocks_width = columns.cells(tree.total(), tree.total())[2].len().max(6);
        let widths = if columns == Columns::Change {
            [8, 8, 9]
        } else {
            [8, 6, blocks_width]
        };
        let figures = |cells: &[&str]| {
            cells
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell:>width$}"))
                .collect::<Vec<_>>()
        };
        let name_width = self.width - widths.iter().map(|width| width + 2).sum::<usize>();
        let limits = Limits {
            rows: self.style.rows.unwrap_or(room).max(1),
            depth: name_width.saturating_sub(MIN_NAME_WIDTH) / 3 + 2,
            skips_small: self.style.rows.is_none(),
        };
        let rows = outline::rows(tree, (!self.style.full).then_some(&limits));
        let lines = rows.iter().map(|row| {
            let cells = columns.cells(row.amount, tree.total());
            let mut cells = figures(&cells.each_ref().map(String::as_str));
            let (column, ink) = match (columns, row.amount.delta()) {
                (Columns::Change, 1..) => (2, AnsiColor::Red.on_default()),
                (Columns::Change, ..0) => (2, AnsiColor::Blue.on_default()),
                (Columns::Change, 0) => (2, DIM),
                _ => (0, BOLD),
            };
            cells[column] = self.paint(&cells[column], ink);
            let pieces = row.pieces(name_width - row.guide.width());
            let name: String = pieces
                .iter()
                .map(|(text, role)| self.paint(text, role_ink(*role)))
                .collect();
            format!(
                "{}  {}{name}",
                cells.join("  "),
                self.paint(&row.guide, DIM)
            )
        });
        let heading =
            (!rows.is_empty()).then(|| self.paint(&figures(columns.headings()).join("  "), DIM));
        heading.into_iter().chain(lines).collect()
    }
}

fn role_ink(role: Option<Role>) -> Ink {
    match role {
        Some(Role::User | Role::Size) => PLAIN,
        Some(Role::Module | Role::Operator) => AnsiColor::Cyan.on_default(),
        Some(Role::Group | Role::Annotation) => AnsiColor::Yellow.on_default(),
        Some(Role::Library | Role::Native) | None => DIM,
    }
}

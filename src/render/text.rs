//! A document as text for a terminal or a bug report.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style as Ink};
use comfy_table::{CellAlignment, presets};
use unicode_width::UnicodeWidthStr;

use super::Style;
use super::columns::Columns;
use super::document::{Document, Fact, LIST_JOINER, Section, Table};
use super::outline::{self, Limits, Row, shorten};
use crate::analysis::{Amount, Tree};
use crate::model::Role;

/// One screen.
const SCREEN_LINES: usize = 50;
/// The title, the blank line above the tree, and the tree's heading.
const LINES_AROUND_TREE: usize = 3;
/// A tree of fewer rows says nothing, so it gets these even if the screen is full.
const MIN_TREE_ROWS: usize = 6;
/// In a narrower terminal, lines wrap sooner than lose their names.
const MIN_WIDTH: usize = 50;
/// Columns that a row of the tree keeps for its name, beyond the two levels that any width gets.
const MIN_NAME_WIDTH: usize = 36;
const MIN_TREE_DEPTH: usize = 2;
/// Columns that each level of the tree takes: `├─ `.
const LEVEL_WIDTH: usize = 3;
/// Columns that a table keeps for its last cell, however wide its others are.
const MIN_CELL_WIDTH: usize = 12;
/// More changes than this are not made at once.
const MAX_ADVICE_ROWS: usize = 4;
/// Advice gives way until the tree has this many rows.
const TREE_ROWS_BESIDE_ADVICE: usize = 8;
/// Between columns.
const GAP: &str = "  ";

const PLAIN: Ink = Ink::new();
const BOLD: Ink = Ink::new().bold();
const DIM: Ink = Ink::new().dimmed();
const ALERT: Ink = AnsiColor::Red.on_default().bold();

pub fn write(document: &Document, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let printer = Printer::for_screen(document, style);
    let room = printer.tree_room(document).max(MIN_TREE_ROWS);
    writeln!(
        out,
        "{}",
        printer.paint(&shorten(&document.title, printer.width), BOLD)
    )?;
    for section in &document.sections {
        let lines = match section {
            Section::Tree(tree, columns) => printer.tree(tree, *columns, room),
            other => printer.section(other),
        };
        if !lines.is_empty() {
            writeln!(out, "\n{}", lines.join("\n"))?;
        }
    }
    Ok(())
}

/// The rows that one screen has left for the tree.
pub fn tree_room(document: &Document, style: &Style) -> usize {
    Printer::for_screen(document, style).tree_room(document)
}

pub struct Printer<'a> {
    style: &'a Style,
    /// Where names are cut. Paragraphs wrap at the style's own width, even if nothing is cut.
    width: usize,
    advice_rows: usize,
}

impl<'a> Printer<'a> {
    pub fn new(style: &'a Style) -> Self {
        Self {
            style,
            width: if style.full {
                usize::MAX
            } else {
                style.width.max(MIN_WIDTH)
            },
            advice_rows: if style.full {
                usize::MAX
            } else {
                MAX_ADVICE_ROWS
            },
        }
    }

    /// One that shows only as much advice as leaves the tree a share of the screen.
    fn for_screen(document: &Document, style: &'a Style) -> Self {
        let mut printer = Self::new(style);
        while !style.full
            && printer.advice_rows > 1
            && printer.tree_room(document) < TREE_ROWS_BESIDE_ADVICE
        {
            printer.advice_rows -= 1;
        }
        printer
    }

    fn tree_room(&self, document: &Document) -> usize {
        let mut used = LINES_AROUND_TREE;
        for section in &document.sections {
            let lines = self.section(section).len();
            if lines > 0 {
                // With the blank line before it.
                used += lines + 1;
            }
        }
        SCREEN_LINES.saturating_sub(used)
    }

    fn paint(&self, text: &str, ink: Ink) -> String {
        if self.style.color && !text.is_empty() {
            format!("{ink}{text}{ink:#}")
        } else {
            text.into()
        }
    }

    /// No lines for an empty text. `indent` starts each line but the first.
    fn wrap(&self, text: &str, indent: &str, ink: Ink) -> Vec<String> {
        if text.is_empty() {
            return Vec::new();
        }
        textwrap::wrap(text, wrapping(self.style.width.max(MIN_WIDTH), indent))
            .iter()
            .map(|line| self.paint(line, ink))
            .collect()
    }

    /// Every section but a tree.
    fn section(&self, section: &Section) -> Vec<String> {
        match section {
            Section::Facts(facts) => self.facts(facts),
            Section::Alert(paragraphs) => self.alert(paragraphs),
            Section::Paragraph(text) => self.wrap(text, "", PLAIN),
            Section::Command(command) => vec![format!("{GAP}{}", self.paint(command, BOLD))],
            Section::Table(table) => self.table(table),
            Section::Advice(table) => self.advice(table),
            Section::Notes(notes) => notes
                .iter()
                .flat_map(|note| self.wrap(&format!("* {note}"), "  ", DIM))
                .collect(),
            Section::Tree(..) | Section::Figure(_) => Vec::new(),
        }
    }

    fn alert(&self, paragraphs: &[String]) -> Vec<String> {
        let mut lines = Vec::new();
        for (position, text) in paragraphs.iter().enumerate() {
            lines.extend(self.wrap(text, "", if position == 0 { ALERT } else { PLAIN }));
        }
        lines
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
        let mut lines = Vec::new();
        for fact in facts {
            let mut cells = vec![format!("{:label_width$}", fact.label)];
            let mut used = label_width + GAP.len();
            if !fact.figure.is_empty() {
                cells.push(self.paint(&format!("{:>figure_width$}", fact.figure), BOLD));
                used += figure_width + GAP.len();
            }
            let room = self.width.saturating_sub(used);
            let mut details = if fact.is_list {
                list_lines(&fact.detail, room)
            } else {
                vec![shorten(&fact.detail, room)]
            };
            cells.push(details.remove(0));
            lines.push(cells.join(GAP).trim_end().into());
            lines.extend(details.iter().map(|line| format!("{:used$}{line}", "")));
        }
        lines
    }

    fn table(&self, table: &Table) -> Vec<String> {
        let last = table.headings.len() - 1;
        let used: usize = (0..last)
            .map(|column| column_width(table, column) + GAP.len())
            .sum();
        let room = self.width.saturating_sub(used).max(MIN_CELL_WIDTH);

        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING)
            .set_header(&table.headings);
        for row in &table.rows {
            let mut row = row.clone();
            row[last] = shorten(&row[last], room);
            grid.add_row(row);
        }
        for (index, column) in grid.column_iter_mut().enumerate() {
            column.set_padding((0, GAP.len() as u16));
            column.set_cell_alignment(if index < table.figures {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }

        let mut lines = self.wrap(&table.caption, "", PLAIN);
        for (position, line) in grid.lines().enumerate() {
            lines.push(self.paint(line.trim_end(), if position == 0 { DIM } else { PLAIN }));
        }
        lines.extend(self.wrap(&table.footer, "", DIM));
        lines
    }

    /// The sentences come first, under the caption, and the figures stand beside the first line of each.
    fn advice(&self, table: &Table) -> Vec<String> {
        let limit = self.advice_rows;
        let widths: Vec<usize> = (0..table.figures)
            .map(|column| column_width(table, column))
            .collect();
        let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
        let room = self.style.width.saturating_sub(used).max(MIN_NAME_WIDTH);
        let beside = |text: &str, figures: &[&str]| {
            let mut line = format!("{text}{}", " ".repeat(room.saturating_sub(text.width())));
            for (figure, width) in figures.iter().zip(&widths) {
                line += &format!("{GAP}{figure:>width$}");
            }
            line.trim_end().to_owned()
        };

        let mut lines = vec![self.paint(&beside(&table.caption, &table.headings), BOLD)];
        for row in table.rows.iter().take(limit) {
            let mut figures: Vec<&str> = row.iter().map(String::as_str).collect();
            for text in textwrap::wrap(&row[table.figures], wrapping(room, GAP)) {
                lines.push(beside(&text, &figures));
                figures.clear();
            }
        }
        if table.rows.len() > limit {
            let more = table.rows.len() - limit;
            lines.push(self.paint(&format!("--full shows {more} more."), DIM));
        }
        lines.extend(self.wrap(&table.footer, "", PLAIN));
        lines
    }

    /// A heading and at most `room` rows, unless the style asks for another number.
    pub fn tree(&self, tree: &Tree, columns: Columns, room: usize) -> Vec<String> {
        let widths = figure_widths(columns, tree.total());
        let name_width = self.width - widths.iter().map(|width| width + GAP.len()).sum::<usize>();
        let depth = MIN_TREE_DEPTH + name_width.saturating_sub(MIN_NAME_WIDTH) / LEVEL_WIDTH;
        let limits = if self.style.full {
            Limits::NONE
        } else {
            Limits::new(tree, self.style.rows, room, depth)
        };
        let rows = outline::rows(tree, &limits);
        if rows.is_empty() {
            return Vec::new();
        }

        let mut lines = vec![self.paint(&aligned(columns.headings(), widths).join(GAP), DIM)];
        for row in rows {
            let mut cells = aligned(columns.cells(row.amount, tree.total()), widths);
            let (main, ink) = main_figure(columns, row.amount);
            cells[main] = self.paint(&cells[main], ink);
            cells.push(self.row_name(&row, name_width));
            lines.push(cells.join(GAP));
        }
        lines
    }

    fn row_name(&self, row: &Row, width: usize) -> String {
        let mut name = self.paint(&row.guide, DIM);
        for piece in row.pieces(width - row.guide.width()) {
            name += &self.paint(&piece.text, role_ink(piece.role));
        }
        name
    }
}

/// At least one line. They break only between the list's items.
fn list_lines(list: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in list.split_inclusive(LIST_JOINER) {
        match lines.last_mut() {
            Some(line) if line.width() + item.trim_end().width() <= width => *line += item,
            _ => lines.push(item.into()),
        }
    }
    lines.resize(lines.len().max(1), String::new());
    lines
        .iter()
        .map(|line| shorten(line.trim_end(), width))
        .collect()
}

/// `indent` starts each line but the first.
fn wrapping(width: usize, indent: &str) -> textwrap::Options<'_> {
    textwrap::Options::new(width)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .subsequent_indent(indent)
}

fn column_width(table: &Table, column: usize) -> usize {
    table
        .rows
        .iter()
        .map(|row| row[column].width())
        .fold(table.headings[column].len(), usize::max)
}

fn figure_widths(columns: Columns, whole: Amount) -> [usize; 3] {
    let (size, signed_size, share) = ("78.3 GiB".len(), "+78.3 GiB".len(), "100.0%".len());
    if columns == Columns::Change {
        return [size, size, signed_size];
    }
    let ([.., most_blocks], [.., heading]) = (columns.cells(whole, whole), columns.headings());
    [size, share, most_blocks.len().max(heading.len())]
}

fn aligned(cells: [impl AsRef<str>; 3], widths: [usize; 3]) -> Vec<String> {
    cells
        .iter()
        .zip(widths)
        .map(|(cell, width)| format!("{:>width$}", cell.as_ref()))
        .collect()
}

/// The position of the figure that stands out in a row, and its ink.
fn main_figure(columns: Columns, amount: Amount) -> (usize, Ink) {
    match (columns, amount.delta()) {
        (Columns::Change, 1..) => (2, AnsiColor::Red.on_default()),
        (Columns::Change, ..0) => (2, AnsiColor::Blue.on_default()),
        (Columns::Change, 0) => (2, DIM),
        (Columns::Size | Columns::Growth, _) => (0, BOLD),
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

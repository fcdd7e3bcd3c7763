//! A document as a self-contained page with no script.

use std::io::{self, Write};

use html_escape::{encode_double_quoted_attribute as attribute, encode_text as text};

use super::columns::Columns;
use super::document::{Document, Section, Table};
use super::outline::{self, Limits};
use super::{Style, prose, wording};
use crate::analysis::Tree;
use crate::model::Role;

/// Colours and type, shared with the interactive report.
pub const THEME: &str = include_str!("theme.css");
/// A page scrolls, so it takes more rows than a screen.
const TREE_ROWS: usize = 60;
/// The characters that the page's column holds, and a depth that leaves a third of them for a row's name.
const NAME_WIDTH: usize = 110;
const TREE_DEPTH: usize = 24;

pub fn write(document: &Document, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let (title, way_back) = (text(&document.title), way_back(style));
    writeln!(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>{THEME}</style>\n<main class=\"document\">\n{way_back}<h1>{title}</h1>"
    )?;
    for section in &document.sections {
        match section {
            Section::Facts(facts) => {
                write!(out, "<dl class=\"facts\">")?;
                for fact in facts {
                    write!(
                        out,
                        "<dt>{}</dt><dd><b>{}</b> {}</dd>",
                        text(&fact.label),
                        text(&fact.figure),
                        text(&fact.detail)
                    )?;
                }
                writeln!(out, "</dl>")?;
            }
            Section::Alert(paragraphs) => {
                writeln!(out, "<div class=\"alert\">{}</div>", each("p", paragraphs))?
            }
            Section::Paragraph(paragraph) => writeln!(out, "<p>{}</p>", sentence(paragraph))?,
            Section::Command(command) => writeln!(out, "<pre>{}</pre>", text(command))?,
            Section::Table(table) | Section::Advice(table) => write_table(table, out)?,
            Section::Tree(tree, columns) => write_tree(tree, *columns, style, out)?,
            Section::Notes(notes) => {
                writeln!(out, "<ul class=\"notes\">{}</ul>", each("li", notes))?
            }
            Section::Figure(markup) => writeln!(out, "{markup}")?,
        }
    }
    writeln!(out, "</main>\n</html>")
}

/// A link to the job's index, or nothing if there is none.
pub fn way_back(style: &Style) -> String {
    if !style.is_below_index {
        return String::new();
    }
    format!(
        "<nav class=\"back\"><a href=\"../index.html\">{}</a></nav>\n",
        wording::report::BACK_TO_INDEX
    )
}

fn sentence(words: &str) -> String {
    let mut markup = String::new();
    for span in prose::spans(words) {
        if span.is_code {
            markup += &format!("<code>{}</code>", text(&span.text));
        } else {
            markup += &text(&span.text);
        }
    }
    markup
}

fn each(tag: &str, items: &[String]) -> String {
    items
        .iter()
        .map(|item| format!("<{tag}>{}</{tag}>", sentence(item)))
        .collect()
}

fn write_table(table: &Table, out: &mut impl Write) -> io::Result<()> {
    let class = |column| {
        if column < table.figures {
            " class=\"figure\""
        } else {
            ""
        }
    };
    if !table.caption.is_empty() {
        writeln!(out, "<h2>{}</h2>", text(&table.caption))?;
    }
    write!(out, "<table><tr>")?;
    for (column, heading) in table.headings.iter().enumerate() {
        write!(out, "<th{}>{heading}</th>", class(column))?;
    }
    for (index, row) in table.rows.iter().enumerate() {
        let mark = if table.marked == Some(index) {
            " class=\"marked\""
        } else {
            ""
        };
        write!(out, "</tr>\n<tr{mark}>")?;
        for (column, cell) in row.iter().enumerate() {
            match table.links.get(index).filter(|_| column + 1 == row.len()) {
                Some(link) => write!(
                    out,
                    "<td><a href=\"{}\">{}</a></td>",
                    attribute(link),
                    text(cell)
                )?,
                None => write!(out, "<td{}>{}</td>", class(column), text(cell))?,
            }
        }
    }
    writeln!(
        out,
        "</tr></table>\n<p class=\"muted\">{}</p>",
        sentence(&table.footer)
    )
}

fn write_tree(
    tree: &Tree,
    columns: Columns,
    style: &Style,
    out: &mut impl Write,
) -> io::Result<()> {
    let limits = if style.full {
        Limits::NONE
    } else {
        Limits::new(tree, style.rows, TREE_ROWS, TREE_DEPTH)
    };
    let headings: String = columns
        .headings()
        .iter()
        .map(|heading| format!("<th class=\"figure\">{heading}</th>"))
        .collect();
    writeln!(
        out,
        "<h2>Call tree</h2>\n<table class=\"outline\"><tr>{headings}<th></th></tr>"
    )?;
    for row in outline::rows(tree, &limits) {
        write!(out, "<tr>")?;
        for cell in columns.cells(row.amount, tree.total()) {
            write!(out, "<td class=\"figure\">{cell}</td>")?;
        }
        write!(out, "<td><span class=\"muted\">{}</span>", row.guide)?;
        let width = if style.full {
            usize::MAX
        } else {
            NAME_WIDTH - row.guide.chars().count()
        };
        for piece in row.pieces(width) {
            write!(
                out,
                "<span class=\"{}\">{}</span>",
                piece.role.map_or("muted", Role::name),
                text(&piece.text)
            )?;
        }
        writeln!(out, "</td></tr>")?;
    }
    writeln!(out, "</table>")
}

//! GitHub-flavoured Markdown that fits a comment.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::document::{Document, Section, Table};
use super::outline::shorten;
use super::source::Sources;
use super::text::Printer;
use super::{Style, tables, wording};
use crate::analysis::{Breakdown, Offender, Report};
use crate::model::units::size;

/// GitHub refuses a comment of more than 65,536 characters. Bytes are counted, with room for a signature.
const MAX_BYTES: usize = 64_000;
const TREE_ROWS: usize = 40;
const TOP_SITES: usize = 10;

pub fn write_report(report: &Report, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let make = |style: &Style| {
        let mut document = wording::report(report, style);
        let notes = document.sections.pop();
        document.sections.extend(
            report
                .breakdown
                .as_ref()
                .map(|breakdown| Section::Table(tables::offenders(breakdown, TOP_SITES))),
        );
        document.sections.extend(notes);
        spell(&document, style)
    };
    let mut text = within_limit(style, make);
    if let Some(breakdown) = &report.breakdown {
        let mut sources = Sources::new(style);
        for offender in breakdown.offenders().iter().take(TOP_SITES) {
            let details = call_stack(breakdown, offender, &mut sources);
            text += if text.len() + details.len() <= MAX_BYTES {
                &details
            } else {
                ""
            };
        }
    }
    out.write_all(text.as_bytes())
}

pub fn document(document: &Document, style: &Style) -> String {
    within_limit(style, |style| spell(document, style))
}

/// Tries ever fewer rows, whatever the style asks for: a comment that is refused shows nothing.
fn within_limit(style: &Style, make: impl Fn(&Style) -> String) -> String {
    let mut text = make(style);
    for rows in [400, 200, 100, 40, 10] {
        if text.len() > MAX_BYTES {
            text = make(&Style {
                full: false,
                rows: Some(rows.min(style.rows.unwrap_or(rows))),
                ..style.clone()
            });
        }
    }
    text
}

pub fn spell(document: &Document, style: &Style) -> String {
    let plain = Style {
        color: false,
        width: 110,
        ..style.clone()
    };
    let mut blocks = vec![format!("### {}", escape(&document.title))];
    blocks.extend(document.sections.iter().map(|section| {
        match section {
            Section::Facts(facts) => {
                let lines = facts.iter().map(|fact| {
                    let figure = if fact.figure.is_empty() {
                        String::new()
                    } else {
                        format!(" **{}**", fact.figure)
                    };
                    format!("- {}:{figure} {}", fact.label, escape(&fact.detail))
                        .trim_end()
                        .to_owned()
                });
                lines.collect::<Vec<_>>().join("\n")
            }
            Section::Alert(paragraphs) => {
                let lines = paragraphs
                    .iter()
                    .enumerate()
                    .map(|(index, text)| match index {
                        0 => format!("> **{}**", escape(text)),
                        _ => format!("> {}", escape(text)),
                    });
                lines.collect::<Vec<_>>().join("\n>\n")
            }
            Section::Paragraph(text) => escape(text),
            Section::Table(table) => self::table(table),
            Section::Tree(tree, columns) => {
                fenced(&Printer::new(&plain).tree(tree, *columns, TREE_ROWS))
            }
            Section::Notes(notes) => notes
                .iter()
                .map(|note| format!("- {}", escape(note)))
                .collect::<Vec<_>>()
                .join("\n"),
            Section::Figure(_) => String::new(),
        }
    }));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = if table.caption.is_empty() {
        String::new()
    } else {
        format!("**{}**\n\n", escape(&table.caption))
    };
    text += &line(
        table
            .headings
            .iter()
            .map(|&heading| heading.into())
            .collect(),
    );
    text += &line(
        (0..table.headings.len())
            .map(|column| if column < table.figures { "--:" } else { ":--" }.into())
            .collect(),
    );
    for (index, row) in table.rows.iter().enumerate() {
        let mut cells: Vec<_> = row.iter().map(|cell| escape(cell)).collect();
        if let (Some(link), Some(last)) = (table.links.get(index), cells.last_mut()) {
            *last = format!("[{last}]({link})");
        }
        text += &line(cells);
    }
    format!("{text}\n{}", escape(&table.footer))
        .trim_end()
        .into()
}

fn call_stack(breakdown: &Breakdown, offender: &Offender, sources: &mut Sources) -> String {
    let tables = &breakdown.attribution.recording.tables;
    let mut lines = Vec::new();
    for label in breakdown.attribution.labels().steps(offender.largest.path) {
        lines.push(label.to_string());
        lines.extend(
            sources
                .around(tables, label, 0)
                .map(|excerpt| format!("    {}", excerpt.lines.concat().trim())),
        );
    }
    let summary = format!("{} {}", size(offender.bytes), shorten(&offender.name, 100));
    // Markdown is not parsed inside the summary, but mentions are found anywhere outside code.
    format!(
        "\n<details><summary><code>{}</code></summary>\n\n{}\n\n</details>\n",
        html_escape::encode_text(&summary),
        fenced(&lines)
    )
}

/// The fence is longer than any run of backticks inside it.
fn fenced(lines: &[String]) -> String {
    let longest = lines
        .iter()
        .flat_map(|line| line.split(|c| c != '`'))
        .map(str::len)
        .max();
    longest.map_or(String::new(), |longest| {
        let fence = "`".repeat((longest + 1).max(3));
        format!("{fence}text\n{}\n{fence}", lines.join("\n"))
    })
}

/// Keeps text from becoming markup, a link, a mention or a reference to an issue.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let rest = &text[at..];
        let links = c == '@'
            || c == '#' && rest[1..].starts_with(|c: char| c.is_ascii_digit())
            || rest.starts_with("://");
        let links = links || c == '.' && text[..at].ends_with("www");
        let _ = match c {
            '<' => write!(escaped, "&lt;"),
            '>' => write!(escaped, "&gt;"),
            '&' => write!(escaped, "&amp;"),
            // GitHub looks for these after unescaping, so only an invisible word joiner stops it.
            _ if links => write!(escaped, "{c}&#8288;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => write!(escaped, "\\{c}"),
            _ => write!(escaped, "{c}"),
        };
    }
    escaped
}

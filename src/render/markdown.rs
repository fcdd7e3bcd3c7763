//! GitHub-flavoured Markdown that fits a comment.

use std::io::{self, Write};

use super::document::{Document, Fact, Section, Table};
use super::outline::shorten;
use super::source::Sources;
use super::text::Printer;
use super::{Style, prose, tables, wording};
use crate::analysis::{Diff, Offender, Report};
use crate::model::units::size;

/// GitHub refuses a comment of more than 65,536 characters. Bytes are counted, with room for a signature.
const MAX_BYTES: usize = 64_000;
/// What is tried in turn for a text that is too long.
const FEWER_ROWS: [usize; 5] = [400, 200, 100, 40, 10];
/// A comment's column shows this much of a code block without scrolling.
const TREE_WIDTH: usize = 110;
const TREE_ROWS: usize = 40;
/// A diff is posted on every pull request, so it is kept to a screen, as long as that leaves its tree these rows.
const DIFF_LINES: usize = 50;
const MIN_DIFF_TREE_ROWS: usize = 6;
const TOP_SITES: usize = 10;
const SUMMARY_WIDTH: usize = 100;

pub fn write_report(report: &Report, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let mut text = within_limit(style, |style| {
        let mut document = wording::report::document(report, style);
        if let Some(breakdown) = &report.breakdown {
            let is_notes = |section: &Section| matches!(section, Section::Notes(_));
            let before_notes = document.sections.iter().position(is_notes).unwrap_or(0);
            document.sections.insert(
                before_notes,
                Section::Table(tables::offenders(breakdown, TOP_SITES)),
            );
        }
        spell(&document, style)
    });
    if let Some(breakdown) = &report.breakdown {
        let mut sources = Sources::new(style);
        for offender in breakdown.offenders().iter().take(TOP_SITES) {
            let details = call_stack(offender, &mut sources);
            if text.len() + details.len() <= MAX_BYTES {
                text += &details;
            }
        }
    }
    out.write_all(text.as_bytes())
}

pub fn write_diff(diff: &Diff, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let spell_diff = |style: &Style| spell(&wording::diff::document(diff, style), style);
    let mut text = within_limit(style, spell_diff);
    if !style.full && style.rows.is_none() {
        for rows in (MIN_DIFF_TREE_ROWS..TREE_ROWS).rev() {
            if text.lines().count() > DIFF_LINES {
                text = spell_diff(&Style {
                    rows: Some(rows),
                    ..style.clone()
                });
            }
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
    for rows in FEWER_ROWS {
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
    let tree_style = Style {
        color: false,
        width: TREE_WIDTH,
        ..style.clone()
    };
    let mut blocks = vec![format!("### {}", escape(&document.title))];
    if style.is_below_index {
        blocks.push(format!("[{}](../index.md)", wording::report::BACK_TO_INDEX));
    }
    for section in &document.sections {
        blocks.push(match section {
            Section::Facts(facts) => list(facts.iter().map(fact)),
            Section::Alert(paragraphs) => quote(paragraphs),
            Section::Paragraph(text) => sentence(text),
            Section::Command(command) => fenced(std::slice::from_ref(command)),
            Section::Table(rows) | Section::Advice(rows) => table(rows),
            Section::Tree(tree, columns) => {
                fenced(&Printer::new(&tree_style).tree(tree, *columns, TREE_ROWS))
            }
            Section::Notes(notes) => list(notes.iter().map(|note| sentence(note))),
            Section::Figure(_) => String::new(),
        });
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn sentence(words: &str) -> String {
    let mut markdown = String::new();
    for span in prose::spans(words) {
        if span.is_code {
            markdown += &format!("`{}`", span.text);
        } else {
            markdown += &escape(&span.text);
        }
    }
    markdown
}

fn list(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = items.map(|item| format!("- {item}")).collect();
    lines.join("\n")
}

fn fact(fact: &Fact) -> String {
    let figure = if fact.figure.is_empty() {
        String::new()
    } else {
        format!(" **{}**", fact.figure)
    };
    format!("{}:{figure} {}", fact.label, escape(&fact.detail))
        .trim_end()
        .into()
}

/// The first paragraph is bold.
fn quote(paragraphs: &[String]) -> String {
    let mut lines = Vec::new();
    for text in paragraphs {
        let emphasis = if lines.is_empty() { "**" } else { "" };
        lines.push(format!("> {emphasis}{}{emphasis}", sentence(text)));
    }
    lines.join("\n>\n")
}

fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let mut text = String::new();
    if !table.caption.is_empty() {
        text += &format!("**{}**\n\n", escape(&table.caption));
    }
    let mut alignments = vec!["--:"; table.figures];
    alignments.resize(table.headings.len(), ":--");
    text += &format!(
        "| {} |\n| {} |\n",
        table.headings.join(" | "),
        alignments.join(" | ")
    );
    for (index, row) in table.rows.iter().enumerate() {
        let mut cells: Vec<String> = row.iter().map(|cell| escape(cell)).collect();
        if let (Some(link), Some(last)) = (table.links.get(index), cells.last_mut()) {
            *last = format!("[{last}]({link})");
        }
        text += &format!("| {} |\n", cells.join(" | "));
    }
    format!("{text}\n{}", sentence(&table.footer))
        .trim_end()
        .into()
}

fn call_stack(offender: &Offender, sources: &mut Sources) -> String {
    let mut lines = Vec::new();
    for label in offender.path.steps() {
        lines.push(label.to_string());
        if let Some(source) = sources.around(label, 0) {
            lines.push(format!("    {}", source.lines.concat().trim()));
        }
    }
    let summary = format!(
        "{} {}",
        size(offender.bytes),
        shorten(&offender.name, SUMMARY_WIDTH)
    );
    // Markdown is not parsed inside the summary, but mentions are found anywhere outside code.
    format!(
        "\n<details><summary><code>{}</code></summary>\n\n{}\n\n</details>\n",
        html_escape::encode_text(&summary),
        fenced(&lines)
    )
}

/// The fence is longer than any run of backticks inside it.
fn fenced(lines: &[String]) -> String {
    let runs = lines
        .iter()
        .flat_map(|line| line.split(|character| character != '`'));
    let Some(longest) = runs.map(str::len).max() else {
        return String::new();
    };
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}text\n{}\n{fence}", lines.join("\n"))
}

/// Keeps text from becoming markup, a link, a mention or a reference to an issue.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // GitHub looks for links after unescaping, so only an invisible word joiner stops it.
            _ if makes_a_link(&text[..at], &text[at..]) => {
                escaped += &format!("{character}&#8288;")
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Whether the first character of `rest` does: `@name`, `#12`, `https://` or `www.`.
fn makes_a_link(before: &str, rest: &str) -> bool {
    let is_issue = rest
        .strip_prefix('#')
        .is_some_and(|number| number.starts_with(|digit: char| digit.is_ascii_digit()));
    rest.starts_with('@')
        || is_issue
        || rest.starts_with("://")
        || rest.starts_with('.') && before.ends_with("www")
}

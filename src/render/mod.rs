//! One module per format. Reports for reading (text, Markdown, the preview) are three spellings of one
//! [`document::Document`]; the others draw the tree or list the allocations.

mod columns;
mod csv;
mod document;
mod dot;
mod folded;
mod html;
mod json;
mod markdown;
mod outline;
mod page;
mod preview;
mod prose;
mod rank_tables;
mod saved;
mod source;
mod svg;
mod tables;
mod text;
mod wording;
mod xla;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use page::{PagePart, own_part as own_page_part, parts as page_parts, write as write_page};
pub use saved::stored_oom;
pub use wording::fit::progress as trial_progress;

use crate::analysis::fit::Fit;
use crate::analysis::{Diff, Leaks, LogReport, Rank, Report, Tree};
use document::Document;
use wording::picture::Picture;

/// An output format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A call tree that fits one screen.
    #[default]
    Text,
    /// XLA's stack trace breakdown.
    Xla,
    /// For a pull request comment or a job summary.
    Markdown,
    /// Everything, never trimmed.
    Json,
    /// A row per live allocation.
    Csv,
    /// Folded stacks, for other flamegraph tools.
    Folded,
    /// The tree for Graphviz.
    Dot,
    /// A flamegraph.
    Svg,
    /// The interactive report.
    Html,
    /// A page with no script, for experiment trackers.
    Preview,
    /// The state at that moment as a small snapshot.
    Pickle,
}

impl Format {
    /// Every format, in the order of declaration.
    pub const ALL: [Self; 11] = [
        Self::Text,
        Self::Xla,
        Self::Markdown,
        Self::Json,
        Self::Csv,
        Self::Folded,
        Self::Dot,
        Self::Svg,
        Self::Html,
        Self::Preview,
        Self::Pickle,
    ];

    /// The formats in which a [`Diff`] or [`Leaks`] can be written. Their `html` is a page with no script.
    pub const FOR_ANY_ANSWER: [Self; 6] = [
        Self::Text,
        Self::Markdown,
        Self::Json,
        Self::Svg,
        Self::Html,
        Self::Preview,
    ];

    /// As `--format` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Xla => "xla",
            Self::Markdown => "markdown",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Folded => "folded",
            Self::Dot => "dot",
            Self::Svg => "svg",
            Self::Html => "html",
            Self::Preview => "preview",
            Self::Pickle => "pickle",
        }
    }

    /// The format that a file's extension names.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        Some(match name.rsplit_once('.')?.1 {
            "txt" | "text" => Self::Text,
            "xla" => Self::Xla,
            "md" | "markdown" => Self::Markdown,
            "json" => Self::Json,
            "csv" => Self::Csv,
            "folded" => Self::Folded,
            "dot" | "gv" => Self::Dot,
            "svg" => Self::Svg,
            "html" if name.ends_with(".preview.html") => Self::Preview,
            "html" | "htm" => Self::Html,
            "preview" => Self::Preview,
            "pickle" | "pkl" => Self::Pickle,
            _ => return None,
        })
    }
}

/// How much to show, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Style {
    /// Columns of text.
    pub width: usize,
    /// Colour text with ANSI escapes.
    pub color: bool,
    /// Rows of a tree or table. By default, as many as keep the text within 50 lines.
    pub rows: Option<usize>,
    /// Trim nothing.
    pub full: bool,
    /// Show source lines in Markdown and on the page, reading only files below this directory.
    pub source_root: Option<PathBuf>,
    /// The file that `--tensors` named, which the page repeats among its flags.
    pub(crate) tensor_index: Option<PathBuf>,
    /// The report lies one folder below the index of its job, and links back to it.
    pub(crate) is_below_index: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            width: 100,
            color: false,
            rows: None,
            full: false,
            source_root: None,
            tensor_index: None,
            is_below_index: false,
        }
    }
}

impl Style {
    /// The rows of a table that by itself would have `default`.
    fn row_limit(&self, default: usize) -> usize {
        if self.full {
            usize::MAX
        } else {
            self.rows.unwrap_or(default)
        }
    }
}

impl Report {
    /// Writes the report. `out` is not buffered here.
    pub fn write(&self, format: Format, style: &Style, out: &mut impl Write) -> io::Result<()> {
        let empty = Tree::empty("all");
        let breakdown = self.breakdown.as_ref();
        let tree = breakdown.map_or(&empty, |breakdown| &breakdown.tree);
        let predicted_for = self.prediction().map(|prediction| prediction.gpu.as_str());
        match format {
            Format::Text => {
                let mut document = wording::report::document(self, style);
                source::add_lines(&mut document, breakdown, style);
                text::write(&document, style, out)
            }
            Format::Markdown => markdown::write_report(self, style, out),
            Format::Preview => preview::write(self, style, out),
            Format::Html => page::write(self, &page::parts(self, style)?, style, out),
            Format::Json => json::write_report(self, out),
            Format::Svg => svg::write(&Picture::of_report(self, tree), out),
            Format::Xla => xla::write(breakdown, tree, out),
            Format::Folded => folded::write(tree, predicted_for, out),
            Format::Dot => dot::write(tree, predicted_for, out),
            Format::Csv => csv::write(self, out),
            Format::Pickle => saved::write(self, out),
        }
    }

    /// Writes a list of the job's devices as Markdown or else HTML, linking each to its `link`.
    pub(crate) fn write_index(
        &self,
        format: Format,
        link: &dyn Fn(Rank) -> String,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (index, style) = (wording::report::index(self, link), Style::default());
        match format {
            Format::Markdown => out.write_all(markdown::spell(&index, &style).as_bytes()),
            _ => html::write(&index, &style, out),
        }
    }
}

impl Diff {
    /// Writes the diff in one of [`Format::FOR_ANY_ANSWER`].
    pub fn write(&self, format: Format, style: &Style, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Json => json::write_diff(self, out),
            Format::Svg => svg::write(&Picture::of_diff(self), out),
            Format::Markdown => markdown::write_diff(self, style, out),
            _ => write_document(&wording::diff::document(self, style), format, style, out),
        }
    }
}

impl Leaks {
    /// Writes the findings in one of [`Format::FOR_ANY_ANSWER`].
    pub fn write(&self, format: Format, style: &Style, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Json => json::write_leaks(self, out),
            Format::Svg => svg::write(&Picture::of_leaks(self), out),
            _ => write_document(&wording::leaks::document(self), format, style, out),
        }
    }
}

impl Fit {
    /// The formats that hold the answer of a search. The others show a recording.
    pub const FORMATS: [Format; 3] = [Format::Text, Format::Markdown, Format::Json];

    pub fn write(&self, format: Format, style: &Style, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Json => json::write_fit(self, out),
            _ => write_document(&wording::fit::document(self), format, style, out),
        }
    }
}

impl LogReport {
    /// The formats that need no tree. Their `html` is a page with no script.
    pub const FORMATS: [Format; 5] = [
        Format::Text,
        Format::Markdown,
        Format::Json,
        Format::Html,
        Format::Preview,
    ];

    pub fn write(&self, format: Format, style: &Style, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Json => json::write_log_report(self, out),
            _ => write_document(&wording::message::document(self, style), format, style, out),
        }
    }
}

fn write_document(
    document: &Document,
    format: Format,
    style: &Style,
    out: &mut impl Write,
) -> io::Result<()> {
    match format {
        Format::Text => text::write(document, style, out),
        Format::Markdown => out.write_all(markdown::document(document, style).as_bytes()),
        Format::Html | Format::Preview => html::write(document, style, out),
        _ => Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "only the main report has this format",
        )),
    }
}

//! A report as sections of plain text, before any format has spelled or escaped it.

use serde::Serialize;

use super::columns::Columns;
use crate::analysis::Tree;

/// Between the items of a list.
pub const LIST_JOINER: &str = ", ";

pub struct Document<'a> {
    pub title: String,
    pub sections: Vec<Section<'a>>,
}

pub enum Section<'a> {
    Facts(Vec<Fact>),
    /// Paragraphs; the first one leads.
    Alert(Vec<String>),
    Paragraph(String),
    /// To be copied into a shell, so it is never wrapped.
    Command(String),
    Table(Table),
    /// A table whose last cell is a sentence, so it is wrapped and never cut. A screen shows only its first rows.
    Advice(Table),
    Tree(&'a Tree, Columns),
    Notes(Vec<String>),
    /// Markup of our own, for pages only.
    Figure(String),
}

/// One line of the header: `Peak allocated  78.3 GiB  84,063,358,976 bytes in 111 blocks`.
#[derive(Serialize)]
pub struct Fact {
    pub label: String,
    /// Empty if the detail says it all.
    pub figure: String,
    pub detail: String,
    /// The detail is a list, which goes on in further lines where any other would be cut.
    #[serde(skip)]
    pub is_list: bool,
}

impl Fact {
    pub fn new(
        label: impl Into<String>,
        figure: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            label: label.into(),
            figure: figure.into(),
            detail: detail.into(),
            is_list: false,
        }
    }

    /// One with no figure.
    pub fn words(label: &str, detail: &str) -> Self {
        Self::new(label, "", detail)
    }

    pub fn list(label: &str, items: &[String]) -> Self {
        Self {
            is_list: true,
            ..Self::words(label, &items.join(LIST_JOINER))
        }
    }
}

#[derive(Default, Serialize)]
pub struct Table {
    /// Said above the table, if not empty.
    pub caption: String,
    pub headings: Vec<&'static str>,
    /// Columns before this hold figures and align right; the rest hold names.
    pub figures: usize,
    pub rows: Vec<Vec<String>>,
    /// Per row, where its last cell links to. Empty if none does.
    #[serde(skip)]
    pub links: Vec<String>,
    /// The row that stands out on a page.
    #[serde(skip)]
    pub marked: Option<usize>,
    /// What the rows leave out.
    pub footer: String,
}

impl Table {
    /// With no rows yet. The two lists are the headings of its columns.
    pub fn new(figures: &[&'static str], names: &[&'static str]) -> Self {
        Self {
            headings: [figures, names].concat(),
            figures: figures.len(),
            ..Self::default()
        }
    }
}

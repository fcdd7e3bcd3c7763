//! Source lines for `--source-root`. A path from a snapshot is only ever looked up below that directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::Style;
use crate::attribute::Label;
use crate::model::{Map, Role, Text};

/// A larger file is generated, and no one's to read.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// More than a page shows of one line.
const MAX_LINE_CHARS: usize = 200;
/// Deeper than any checkout. Each ending of a path costs a look at the disk.
const MAX_DEPTH: usize = 32;

#[derive(Serialize)]
pub struct SourceLines {
    /// The number of the first line.
    pub first: u32,
    pub lines: Vec<Text>,
}

pub struct Sources {
    root: Option<PathBuf>,
    /// The lines of each file, by its recorded path. One that cannot be read has none.
    files: Map<Arc<str>, Vec<String>>,
}

impl Sources {
    pub fn new(style: &Style) -> Self {
        Self {
            root: style
                .source_root
                .as_ref()
                .and_then(|root| root.canonicalize().ok()),
            files: Map::default(),
        }
    }

    /// The label's line with `margin` lines on either side.
    pub fn around(&mut self, label: &Label, margin: u32) -> Option<SourceLines> {
        let (root, path) = (self.root.as_ref()?, label.source.as_ref()?);
        if !matches!(label.role, Role::User | Role::Library) {
            return None;
        }
        let lines = self
            .files
            .entry(path.clone())
            .or_insert_with(|| read(root, path).unwrap_or_default());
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

fn tidy(line: &str) -> Text {
    let shown: String = line
        .replace('\t', "    ")
        .chars()
        .take(MAX_LINE_CHARS)
        .collect();
    Text::verbatim(&shown)
}

fn read(root: &Path, path: &str) -> Option<Vec<String>> {
    // Only Python: a snapshot from a stranger must not be able to quote the secrets of a checkout.
    if !path.ends_with(".py") {
        return None;
    }
    let bytes = std::fs::read(find(root, path)?).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(
        text.trim_start_matches('\u{feff}')
            .lines()
            .map(String::from)
            .collect(),
    )
}

/// The run was recorded elsewhere, so the longest ending of `path` that exists below `root` is the file.
fn find(root: &Path, path: &str) -> Option<PathBuf> {
    let parts: Vec<&str> = path
        .split(['/', '\\'])
        .filter(|part| !part.is_empty())
        .collect();
    // An installed package's `model.py` is not the checkout's, so its whole path in the package must match.
    let shortest = match parts.iter().rposition(|part| part.ends_with("-packages")) {
        Some(packages) => parts.len() - packages - 1,
        None => 1,
    };
    (shortest..=parts.len().min(MAX_DEPTH))
        .rev()
        .find_map(|length| {
            let ending: PathBuf = parts[parts.len() - length..].iter().collect();
            let file = root.join(ending).canonicalize().ok()?;
            let metadata = file.metadata().ok()?;
            (file.starts_with(root) && metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)
                .then_some(file)
        })
}

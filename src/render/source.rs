//! Source lines for `--source-root`. A path from a snapshot is only ever looked up below that directory.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Style;
use crate::attribute::{Label, clean};
use crate::model::{Map, Role, StrId, Tables};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_LINE_CHARS: usize = 200;
const MAX_DEPTH: usize = 32;

#[derive(Serialize)]
pub struct Excerpt {
    /// The number of the first line.
    pub first: u32,
    pub lines: Vec<String>,
}

pub struct Sources {
    root: Option<PathBuf>,
    files: Map<StrId, Vec<String>>,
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
    pub fn around(&mut self, tables: &Tables, label: &Label, margin: u32) -> Option<Excerpt> {
        let root = self
            .root
            .as_ref()
            .filter(|_| matches!(label.role, Role::User | Role::Library))?;
        let lines = self
            .files
            .entry(label.source)
            .or_insert_with(|| read(root, tables.str(label.source)).unwrap_or_default());
        lines.get(label.line.checked_sub(1)? as usize)?;
        let first = label.line.saturating_sub(margin).max(1);
        let shown = lines
            .iter()
            .take((label.line + margin) as usize)
            .skip(first as usize - 1);
        let tidy = |line: &String| {
            clean(&line.replace('\t', "    "))
                .chars()
                .take(MAX_LINE_CHARS)
                .collect()
        };
        Some(Excerpt {
            first,
            lines: shown.map(tidy).collect(),
        })
    }
}

/// The run was recorded elsewhere, so the longest ending of `path` that exists below `root` is the file.
fn read(root: &Path, path: &str) -> Option<Vec<String>> {
    // Only Python: a snapshot from a stranger must not be able to quote the secrets of a checkout.
    path.ends_with(".py").then_some(())?;
    let parts: Vec<&str> = path
        .split(['/', '\\'])
        .filter(|part| !part.is_empty())
        .collect();
    // An installed package's `model.py` is not the checkout's.
    let shortest = parts
        .iter()
        .rposition(|part| part.ends_with("-packages"))
        .map_or(1, |at| parts.len() - at - 1);
    let file = (shortest..=parts.len().min(MAX_DEPTH))
        .rev()
        .find_map(|length| {
            let file = root
                .join(parts[parts.len() - length..].iter().collect::<PathBuf>())
                .canonicalize()
                .ok()?;
            let metadata = file.metadata().ok()?;
            (file.starts_with(root) && metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)
                .then_some(file)
        })?;
    Some(
        String::from_utf8_lossy(&std::fs::read(file).ok()?)
            .trim_start_matches('\u{feff}')
            .lines()
            .map(String::from)
            .collect(),
    )
}

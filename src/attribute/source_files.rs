//! The program's source, for `--source-root`. A path from a snapshot is only ever looked up below that directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::Map;

/// A larger file is generated, and no one's to read.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// Deeper than any checkout. Each ending of a path costs a look at the disk.
const MAX_DEPTH: usize = 32;

pub struct SourceFiles {
    root: Option<PathBuf>,
    /// By recorded path. One that cannot be read is empty.
    files: Map<Arc<str>, SourceFile>,
}

#[derive(Default)]
pub struct SourceFile {
    pub lines: Vec<String>,
    /// By line, the innermost definition that it lies in.
    scopes: Vec<Option<usize>>,
    definitions: Vec<Definition>,
}

/// A `class` or a `def`.
struct Definition {
    name: String,
    is_class: bool,
    indent: usize,
    parent: Option<usize>,
}

impl SourceFiles {
    pub fn new(root: Option<&Path>) -> Self {
        Self {
            root: root.and_then(|root| root.canonicalize().ok()),
            files: Map::default(),
        }
    }

    /// `None` without a root.
    pub fn get(&mut self, path: &Arc<str>) -> Option<&SourceFile> {
        let root = self.root.as_ref()?;
        let file = self.files.entry(path.clone());
        Some(file.or_insert_with(|| SourceFile::new(read(root, path).unwrap_or_default())))
    }
}

impl SourceFile {
    /// Indentation tells what lies in what. It is trusted only where a line starts a statement.
    fn new(lines: Vec<String>) -> Self {
        let mut file = Self::default();
        let mut scope: Option<usize> = None;
        let mut open = Open::default();
        for line in &lines {
            let code = line.trim_start();
            if open.is_between_statements() && !code.is_empty() && !code.starts_with('#') {
                let indent = line.len() - code.len();
                while let Some(ended) = scope.filter(|&id| file.definitions[id].indent >= indent) {
                    scope = file.definitions[ended].parent;
                }
                if let Some(definition) = Definition::parse(code, indent, scope) {
                    scope = Some(file.definitions.len());
                    file.definitions.push(definition);
                }
            }
            open.read(line);
            file.scopes.push(scope);
        }
        Self { lines, ..file }
    }

    /// `None` also if that line is not in `function`, as when the file has changed since the run.
    pub fn class_of(&self, function: &str, line: u32) -> Option<&str> {
        let scope = (*self.scopes.get((line as usize).checked_sub(1)?)?)?;
        let method = Some(&self.definitions[scope]).filter(|found| found.name == function)?;
        let class = Some(&self.definitions[method.parent?]).filter(|found| found.is_class)?;
        Some(&class.name)
    }
}

impl Definition {
    fn parse(code: &str, indent: usize, parent: Option<usize>) -> Option<Self> {
        let (keyword, rest) = code.trim_start_matches("async ").split_once(' ')?;
        if !matches!(keyword, "class" | "def") {
            return None;
        }
        Some(Self {
            name: rest.split(['(', ':', '[']).next()?.trim().into(),
            is_class: keyword == "class",
            indent,
            parent,
        })
    }
}

/// What is still open at the end of a line of Python.
#[derive(Default)]
struct Open {
    brackets: usize,
    /// The quotes that will close a string.
    quotes: Option<&'static str>,
    is_continued: bool,
}

impl Open {
    const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

    fn is_between_statements(&self) -> bool {
        self.brackets == 0 && self.quotes.is_none() && !self.is_continued
    }

    fn read(&mut self, line: &str) {
        let mut rest = line.as_bytes();
        self.is_continued = false;
        while let [first, after @ ..] = rest {
            let starts = |quotes: &&str| rest.starts_with(quotes.as_bytes());
            let mut length = 1;
            if *first == b'\\' {
                self.is_continued = after.is_empty();
                length += after.len().min(1);
            } else if let Some(quotes) = self.quotes {
                length = self.quotes.take_if(|_| starts(&quotes)).map_or(1, str::len);
            } else if let Some(quotes) = Self::QUOTES.into_iter().find(starts) {
                self.quotes = Some(quotes);
                length = quotes.len();
            } else if *first == b'#' {
                break;
            } else if b"([{".contains(first) {
                self.brackets += 1;
            } else if b")]}".contains(first) {
                self.brackets = self.brackets.saturating_sub(1);
            }
            rest = &rest[length..];
        }
    }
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

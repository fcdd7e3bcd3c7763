//! Labels, the steps of a readable call path, and the table that holds each label and path once.

use std::fmt;

use super::text::clean_name;
use crate::model::{BACKWARD, IndexSet, Role, StrId};

/// One step of a call path. Its text is safe to print.
#[derive(Clone, Debug)]
pub struct Label {
    /// What kind of step it is.
    pub role: Role,
    /// A function, module type, operator or group.
    pub name: String,
    /// The short file name; empty if there is none.
    pub file: String,
    /// 0 if there is none.
    pub line: u32,
    /// The file's whole path, for finding source lines. Not part of the label's identity.
    pub(crate) source: StrId,
}

impl Label {
    pub(crate) fn plain(role: Role, name: &str) -> Self {
        Self {
            role,
            name: clean_name(name),
            file: String::new(),
            line: 0,
            source: StrId::EMPTY,
        }
    }

    /// Without the role, so that no two labels read the same.
    fn identity(&self) -> (&str, &str, u32) {
        (&self.name, &self.file, self.line)
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Label {}

impl std::hash::Hash for Label {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => f.write_str(&self.name),
            (file, 0) => write!(f, "{} {file}", self.name),
            (file, line) => write!(f, "{} {file}:{line}", self.name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathId(pub u32);

#[derive(Default)]
pub struct Labels {
    labels: IndexSet<Label>,
    /// Outermost step first. No call path is empty.
    paths: IndexSet<Vec<LabelId>>,
}

impl Labels {
    pub fn add(&mut self, label: Label) -> LabelId {
        LabelId(self.labels.insert_full(label).0 as u32)
    }

    pub fn group(&mut self, name: &str) -> LabelId {
        self.add(Label::plain(Role::Group, name))
    }

    pub fn add_path(&mut self, path: Vec<LabelId>) -> PathId {
        PathId(self.paths.insert_full(path).0 as u32)
    }

    pub fn get(&self, id: LabelId) -> &Label {
        &self.labels[id.0 as usize]
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = &Label> {
        self.labels.iter()
    }

    pub fn path(&self, id: PathId) -> &[LabelId] {
        &self.paths[id.0 as usize]
    }

    pub fn steps(&self, id: PathId) -> impl DoubleEndedIterator<Item = &Label> {
        self.path(id).iter().map(|&label| self.get(label))
    }

    /// Each step as text, outermost first.
    pub fn spelled(&self, id: PathId) -> Vec<String> {
        self.steps(id).map(ToString::to_string).collect()
    }

    /// Where in `path` its site lies: the innermost frame of the user's code, or else the best that there is.
    pub fn site_depth(&self, path: &[LabelId]) -> usize {
        let last = |role| path.iter().rposition(|&label| self.get(label).role == role);
        let below_backward = usize::from(path.len() > 1 && self.get(path[0]).name == BACKWARD);
        let first_operator = || {
            path.iter()
                .position(|&label| self.get(label).role == Role::Operator)
        };
        last(Role::User)
            .or(last(Role::Module))
            .or(last(Role::Library))
            .or_else(first_operator)
            .unwrap_or(below_backward)
    }

    pub fn site(&self, path: PathId) -> LabelId {
        let path = self.path(path);
        path[self.site_depth(path)]
    }

    /// The site and the last step: `forward model.py:41 › aten::relu`.
    pub fn brief(&self, path: PathId) -> String {
        let (site, last) = (self.site(path), self.path(path)[self.path(path).len() - 1]);
        if site == last {
            self.get(site).to_string()
        } else {
            format!("{} › {}", self.get(site), self.get(last))
        }
    }
}

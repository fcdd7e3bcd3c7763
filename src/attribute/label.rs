//! Labels, which are the steps of a readable call path, and the table that holds each label and path once.

use std::fmt;
use std::sync::Arc;

use super::places;
use crate::model::{BACKWARD, IndexSet, Map, Role, Text};

/// One step of a call path.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Label {
    /// What kind of step it is.
    pub role: Role,
    /// A function, module type, operator or group.
    pub name: Text,
    /// The short file name; empty if there is none.
    pub file: Text,
    /// 0 if there is none.
    pub line: u32,
    /// The file's path as it was recorded, for finding source lines. It must not be shown.
    pub(crate) source: Option<Arc<str>>,
}

impl Label {
    pub(crate) fn plain(role: Role, name: Text) -> Self {
        Self {
            role,
            name,
            file: Text::default(),
            line: 0,
            source: None,
        }
    }

    /// As reports show it: `forward model.py:41`.
    pub fn text(&self) -> Text {
        Text::verbatim(&self.to_string())
    }

    /// Whether it is a line that the user wrote, and not one of an installed model.
    pub(crate) fn is_users_own(&self) -> bool {
        self.role == Role::User && !self.source.as_deref().is_some_and(places::is_in_package)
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

/// The calls that led to an allocation, as reports show them. It is never empty.
#[derive(Clone, Debug)]
pub struct CallPath {
    steps: Arc<[Arc<Label>]>,
    site: usize,
}

impl CallPath {
    /// Outermost first.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Label> + Clone {
        self.steps.iter().map(Arc::as_ref)
    }

    /// The innermost frame of the user's code, or else the best that there is.
    pub fn site(&self) -> &Label {
        &self.steps[self.site]
    }

    /// Each step as text, outermost first.
    pub(crate) fn spelled(&self) -> Vec<Text> {
        self.steps().map(Label::text).collect()
    }

    /// The site and the last step: `forward model.py:41 › aten::relu`.
    pub(crate) fn brief(&self) -> Text {
        let (site, last) = (self.site(), &*self.steps[self.steps.len() - 1]);
        if site == last {
            site.text()
        } else {
            Text::verbatim(&format!("{site} › {last}"))
        }
    }
}

/// Outermost first: `main train.py:9 › forward model.py:41 › aten::relu`.
impl fmt::Display for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.steps().enumerate() {
            write!(f, "{}{step}", if depth == 0 { "" } else { " › " })?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PathId(u32);

/// Ids follow the order in which things were asked for, so no output may depend on their values.
#[derive(Default)]
pub struct Labels {
    labels: IndexSet<Arc<Label>>,
    /// Outermost step first. No call path is empty.
    paths: IndexSet<Vec<LabelId>>,
    /// The groups among the labels, which are asked for by name again and again.
    groups: Map<String, LabelId>,
}

impl Labels {
    pub(super) fn add(&mut self, label: Label) -> LabelId {
        let known = self.labels.get_index_of(&label);
        LabelId(known.unwrap_or_else(|| self.labels.insert_full(Arc::new(label)).0) as u32)
    }

    pub(super) fn group(&mut self, name: &str) -> LabelId {
        if let Some(&id) = self.groups.get(name) {
            return id;
        }
        let id = self.add(Label::plain(Role::Group, Text::name(name)));
        self.groups.insert(name.to_owned(), id);
        id
    }

    pub(super) fn add_path(&mut self, path: Vec<LabelId>) -> PathId {
        PathId(self.paths.insert_full(path).0 as u32)
    }

    pub fn get(&self, id: LabelId) -> &Arc<Label> {
        &self.labels[id.0 as usize]
    }

    pub fn path(&self, id: PathId) -> &[LabelId] {
        &self.paths[id.0 as usize]
    }

    /// The path, with no tie to this table.
    pub fn call_path(&self, id: PathId) -> CallPath {
        let path = self.path(id);
        CallPath {
            steps: path.iter().map(|&label| self.get(label).clone()).collect(),
            site: self.site_depth(path),
        }
    }

    /// See [`site_depth`].
    pub fn site_depth(&self, path: &[LabelId]) -> usize {
        site_depth(path, |&label| self.get(label))
    }

    pub fn site(&self, path: PathId) -> LabelId {
        let path = self.path(path);
        path[self.site_depth(path)]
    }
}

/// Where in `path` its site lies: the innermost frame of the user's code, or else the best that there is.
pub fn site_depth<'a, T>(path: &[T], label: impl Fn(&T) -> &'a Label) -> usize {
    for role in [Role::User, Role::Module, Role::Library] {
        if let Some(depth) = path.iter().rposition(|step| label(step).role == role) {
            return depth;
        }
    }
    if let Some(depth) = path
        .iter()
        .position(|step| label(step).role == Role::Operator)
    {
        return depth;
    }
    // All of backward would be one site, so the step below it says more.
    if path.len() > 1 && label(&path[0]).name == BACKWARD {
        1
    } else {
        0
    }
}

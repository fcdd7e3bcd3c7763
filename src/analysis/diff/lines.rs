//! What one run tells of each of its lines, whoever calls it.

use std::collections::BTreeSet;

use crate::analysis::{Breakdown, Tree};
use crate::attribute::{Label, stable_identity};
use crate::model::{IndexMap, Role};

/// A function and its file, as they stay when lines shift, the checkout moves and generated files are named anew.
pub type Function<'a> = (&'a str, &'a str);

/// A step of some call paths. Operators, modules and groups count as lines of a file with no name.
pub struct Line<'a> {
    pub label: &'a Label,
    pub function: Function<'a>,
    pub callees: BTreeSet<Function<'a>>,
    /// Of all paths through it.
    pub bytes: u64,
    /// Of the paths whose site it is.
    pub site_bytes: u64,
    /// What it calls on those paths.
    pub site_callees: BTreeSet<Function<'a>>,
    /// It is the outermost line of the user's code on some path.
    pub is_entry: bool,
}

impl<'a> Line<'a> {
    /// Its file without the folder, or what stands for all generated files of its kind.
    pub fn stable_file(&self) -> &'a str {
        self.function.1
    }

    /// It lies in a notebook cell or a generated file, which are numbered anew in each run.
    pub fn is_generated(&self) -> bool {
        !self.label.file.ends_with(self.stable_file())
    }

    /// All but its place.
    pub fn contents(&self) -> (Function<'a>, &BTreeSet<Function<'a>>, u64) {
        (self.function, &self.callees, self.bytes)
    }

    pub fn place(&self) -> (&'a str, u32, Function<'a>) {
        (&self.label.file, self.label.line, self.function)
    }
}

#[derive(Default)]
pub struct Lines<'a>(pub IndexMap<&'a Label, Line<'a>>);

impl<'a> Lines<'a> {
    /// From whole call paths, so that `--by`, `--focus` and `--hide` do not change what is paired.
    pub fn of_breakdown(breakdown: &'a Breakdown) -> Self {
        let mut lines = Self::default();
        for group in &breakdown.groups {
            let (path, bytes) = (&group.path, group.amount.bytes);
            for step in path.steps() {
                let line = lines.line(step);
                // A recursive call counts its bytes many times over.
                line.bytes = line.bytes.saturating_add(bytes);
            }
            for (caller, callee) in path.steps().zip(path.steps().skip(1)) {
                let (line, callee) = (lines.line(caller), stable_identity(callee));
                line.callees.insert(callee);
                if caller == path.site() {
                    line.site_callees.insert(callee);
                }
            }
            if let Some(entry) = path.steps().find(|step| step.role == Role::User) {
                lines.line(entry).is_entry = true;
            }
            lines.line(path.site()).site_bytes += bytes;
            lines.line(&group.shown_site);
        }
        // The headings of the tree are on no call path.
        for id in breakdown.tree.ids() {
            lines.line(&breakdown.tree.node(id).label);
        }
        lines
    }

    pub fn of_tree(tree: &'a Tree) -> Self {
        let mut lines = Self::default();
        for id in tree.ids() {
            let node = tree.node(id);
            let line = lines.line(&node.label);
            line.bytes = line.bytes.saturating_add(node.total.bytes);
            let callees = tree.children(id).map(|child| &tree.node(child).label);
            line.callees
                .extend(callees.map(|label| stable_identity(label)));
        }
        lines
    }

    fn line(&mut self, label: &'a Label) -> &mut Line<'a> {
        self.0.entry(label).or_insert_with(|| Line {
            label,
            function: stable_identity(label),
            callees: BTreeSet::new(),
            bytes: 0,
            site_bytes: 0,
            site_callees: BTreeSet::new(),
            is_entry: false,
        })
    }
}

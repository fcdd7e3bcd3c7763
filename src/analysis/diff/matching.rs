//! Decides which line before is which line after. Callers play no part, so a site is itself under any entry script.
//!
//! The lines of each file are aligned first. Of those that are left, some have moved within their file, and some are
//! sites of an entry script that another one has replaced.

use std::hash::Hash;

use super::alignment::{Pair, align, by_key};
use super::lines::{Function, Line, Lines};
use crate::attribute::Label;
use crate::model::{IndexMap, Map, Set};

/// Names a line of either run or of both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(usize);

pub struct Step<'a> {
    /// A line of both runs has its later label.
    pub label: &'a Label,
    pub function: Function<'a>,
    /// It stood in another function before.
    pub has_moved: bool,
}

#[derive(Clone, Copy)]
pub enum Side {
    Before,
    After,
}

/// The lines of both runs, with each pair as one step.
pub struct Matching<'a> {
    steps: Vec<Step<'a>>,
    before: Map<&'a Label, StepId>,
    after: Map<&'a Label, StepId>,
}

impl<'a> Matching<'a> {
    pub fn new(before: &Lines<'a>, after: &Lines<'a>) -> Self {
        let mut matching = Self {
            steps: Vec::new(),
            before: Map::default(),
            after: Map::default(),
        };
        for line in after.0.values() {
            let id = matching.add(line);
            matching.after.insert(line.label, id);
        }
        let mut files: IndexMap<&str, Candidates> = IndexMap::default();
        for line in in_order(before) {
            files.entry(line.stable_file()).or_default().old.push(line);
        }
        for line in in_order(after) {
            files.entry(line.stable_file()).or_default().new.push(line);
        }
        let mut left = Candidates::default();
        for (name, mut file) in files {
            if name.is_empty() {
                matching.pair_by(&mut file, |line| Some(&line.label.name));
            } else {
                matching.pair_within_file(&mut file);
                left.old.extend(file.old);
                left.new.extend(file.new);
            }
        }
        matching.pair_moved_sites(left, before, after);
        for line in before.0.values() {
            if !matching.before.contains_key(line.label) {
                let id = matching.add(line);
                matching.before.insert(line.label, id);
            }
        }
        matching
    }

    /// `label` is among the lines of that side.
    pub fn id(&self, side: Side, label: &Label) -> StepId {
        match side {
            Side::Before => self.before[label],
            Side::After => self.after[label],
        }
    }

    pub fn step(&self, id: StepId) -> &Step<'a> {
        &self.steps[id.0]
    }

    fn add(&mut self, line: &Line<'a>) -> StepId {
        self.steps.push(Step {
            label: line.label,
            function: line.function,
            has_moved: false,
        });
        StepId(self.steps.len() - 1)
    }

    /// Leaves the lines with no pair in `file`.
    fn pair_within_file(&mut self, file: &mut Candidates<'_, 'a>) {
        self.pair_renumbered(file);
        let pairs = align(&file.old, &file.new);
        let (mut is_edited, mut aligned) = (pairs.is_empty(), Set::default());
        for pair in &pairs {
            let (old, new) = (file.old[pair.old], file.new[pair.new]);
            is_edited |= old.place() != new.place();
            aligned.insert(old.function);
        }
        self.accept(file, &pairs);
        // In a file with no sign of an edit, two numbers are two lines however alike they look.
        self.pair_by(file, |line| {
            Some(line.contents()).filter(|_| is_edited || line.is_generated())
        });
        // A function that moved as a whole breaks the order, so none of its lines is aligned.
        let is_adrift = |line: &Line| !aligned.contains(&line.function) || line.is_generated();
        self.pair_by(file, |line| {
            Some((line.function, &line.callees)).filter(|_| is_adrift(line))
        });
        self.pair_by(file, |line| Some(line.function).filter(|_| is_adrift(line)));
    }

    /// The order of generated files and notebook cells means nothing, so what is unchanged in them is paired first.
    fn pair_renumbered(&mut self, file: &mut Candidates<'_, 'a>) {
        let sides = [&file.old, &file.new];
        if !sides.into_iter().flatten().any(|line| line.is_generated()) {
            return;
        }
        let [old_places, new_places] =
            sides.map(|lines| Set::from_iter(lines.iter().map(|line| line.place())));
        let [old_contents, new_contents] =
            sides.map(|lines| Set::from_iter(lines.iter().map(|line| line.contents())));
        let is_only_renumbered = old_contents == new_contents && old_places != new_places;
        self.pair_by(file, |line| {
            let has_stayed =
                old_places.contains(&line.place()) && new_places.contains(&line.place());
            Some(line.contents()).filter(|_| is_only_renumbered || !has_stayed)
        });
    }

    /// `model.cuda()` and `optimizer.step()` are sites of the entry script itself. They are known by what they call.
    fn pair_moved_sites(&mut self, mut left: Candidates<'_, 'a>, before: &Lines, after: &Lines) {
        left.old.retain(|line| line.site_bytes > 0);
        left.new.retain(|line| line.site_bytes > 0);
        let scripts = replaced_scripts(before, after);
        let is_replaced = |line: &Line| scripts.contains(line.stable_file());
        self.pair_by(&mut left, |line| {
            Some((&line.site_callees, line.site_bytes)).filter(|_| is_replaced(line))
        });
        self.pair_by(&mut left, |line| {
            Some((line.function.0, &line.site_callees)).filter(|_| is_replaced(line))
        });
        self.pair_by(&mut left, |line| {
            Some(&line.site_callees).filter(|callees| is_replaced(line) && !callees.is_empty())
        });
        // Code that went into another function, such as a new `main`, must not have changed at all.
        let [old_functions, new_functions] =
            [before, after].map(|lines| Set::from_iter(lines.0.values().map(|line| line.function)));
        let is_in_both = |line: &Line| {
            old_functions.contains(&line.function) && new_functions.contains(&line.function)
        };
        let has_new_function = left
            .old
            .iter()
            .chain(&left.new)
            .any(|line| !is_in_both(line));
        self.pair_by(&mut left, |line| {
            let may_move = !is_in_both(line) || line.is_entry && has_new_function;
            Some((&line.site_callees, line.site_bytes))
                .filter(|_| may_move && !line.site_callees.is_empty())
        });
    }

    /// Pairs the candidates that have the same key, in their order.
    fn pair_by<'l, K: Hash + Eq>(
        &mut self,
        candidates: &mut Candidates<'l, 'a>,
        key: impl Fn(&'l Line<'a>) -> Option<K>,
    ) {
        let pairs = by_key(&candidates.old, &candidates.new, key);
        self.accept(candidates, &pairs);
    }

    /// Records `pairs`, and takes their lines out of `candidates`.
    fn accept(&mut self, candidates: &mut Candidates<'_, 'a>, pairs: &[Pair]) {
        let mut taken = Set::default();
        for pair in pairs {
            let (old, new) = (candidates.old[pair.old], candidates.new[pair.new]);
            let id = self.after[new.label];
            self.before.insert(old.label, id);
            self.steps[id.0].has_moved = old.function != new.function;
            taken.insert(new.label);
        }
        candidates
            .old
            .retain(|line| !self.before.contains_key(line.label));
        candidates.new.retain(|line| !taken.contains(line.label));
    }
}

/// Lines that have no pair yet.
#[derive(Default)]
struct Candidates<'l, 'a> {
    old: Vec<&'l Line<'a>>,
    new: Vec<&'l Line<'a>>,
}

fn in_order<'l, 'a>(lines: &'l Lines<'a>) -> Vec<&'l Line<'a>> {
    let mut lines: Vec<_> = lines.0.values().collect();
    lines.sort_by_key(|line| line.place());
    lines
}

/// The files in which one run's call paths start, and which the other run does not have.
fn replaced_scripts<'a>(before: &Lines<'a>, after: &Lines<'a>) -> Set<&'a str> {
    let mut scripts = Set::default();
    for (lines, other) in [(before, after), (after, before)] {
        let other_files: Set<&str> = other.0.values().map(Line::stable_file).collect();
        let entries = lines.0.values().filter(|line| line.is_entry);
        scripts.extend(
            entries
                .map(Line::stable_file)
                .filter(|file| !other_files.contains(file)),
        );
    }
    scripts
}

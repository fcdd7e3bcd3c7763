//! What changed at the peak between two runs.

mod alignment;
mod callers;
mod lines;
mod matching;
mod merge;

pub use merge::compare;

use std::cmp::Reverse;

use super::{Amount, Breakdown, Gate, Note, Position, Tree};
use crate::attribute::BEFORE_RECORDING;
use crate::model::{DeviceId, IndexMap, Metric, Phase, Text, annotation_kind};
use lines::Lines;
use matching::Matching;

/// One of the two runs of a diff.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffSide {
    /// The input's name.
    pub path: Text,
    /// `None` if the file has no device.
    pub device: Option<DeviceId>,
    /// The GPU that the stand-in played, if its figures are predictions.
    pub predicted_for: Option<Text>,
    /// The event that its state follows.
    pub event: Option<usize>,
    /// Its stage and open annotations, outermost first, without the numbers of steps.
    pub phase: Vec<Text>,
    /// What its file cannot settle.
    pub notes: Vec<Note>,
    /// The run ran out of memory, so its peak is only what fitted.
    pub ran_out: bool,
    /// Live bytes that predate its trace, and have no stacks.
    pub older_bytes: u64,
}

impl DiffSide {
    fn new(path: &str, breakdown: Option<&Breakdown>) -> Self {
        let path = Text::verbatim(path);
        let Some(breakdown) = breakdown else {
            return Self {
                path,
                ..Self::default()
            };
        };
        Self {
            path,
            device: Some(breakdown.device.clone()),
            predicted_for: breakdown.predicted_for.clone(),
            event: breakdown.event,
            phase: comparable_phase(&breakdown.phase),
            notes: breakdown.notes.clone(),
            ran_out: breakdown.ran_out,
            older_bytes: breakdown.bytes_under(BEFORE_RECORDING),
        }
    }
}

fn comparable_phase(phase: &Phase) -> Vec<Text> {
    let annotations = phase
        .annotations
        .iter()
        .map(|name| Text::verbatim(annotation_kind(name)));
    phase.stage.iter().cloned().chain(annotations).collect()
}

/// What changed between two breakdowns.
#[derive(Clone)]
#[non_exhaustive]
pub struct Diff {
    /// The counter that is compared.
    pub metric: Metric,
    /// The baseline.
    pub before: DiffSide,
    /// The run that is compared with it.
    pub after: DiffSide,
    /// Every node has its bytes before and after; the largest change comes first.
    pub tree: Tree,
    /// Each site with its bytes before and after, whoever calls it; largest change first. They add up to the tree's
    /// total, and a site of both runs has its later name.
    pub sites: Vec<(Text, Amount)>,
    /// Each category with its bytes before and after, largest change first.
    pub categories: Vec<(Text, Amount)>,
    /// On the comparison as a whole. Each side has notes of its own.
    pub notes: Vec<Note>,
    /// The verdict of [`Gate::increase`], to be shown with the diff.
    pub gate: Option<Gate>,
    /// The names of inputs that could not be read.
    pub(crate) unreadable: Vec<Text>,
    /// Both sides are peaks.
    pub(crate) is_of_peaks: bool,
}

impl Diff {
    /// Compares two breakdowns of one metric, each given with its file's name. A file with no device has none.
    pub fn new(before: (&str, Option<&Breakdown>), after: (&str, Option<&Breakdown>)) -> Self {
        let ((old_name, old), (new_name, new)) = (before, after);
        let [old_lines, new_lines] =
            [old, new].map(|side| side.map(Lines::of_breakdown).unwrap_or_default());
        let matching = Matching::new(&old_lines, &new_lines);
        let is_peak =
            |side: &Breakdown| matches!(side.position, Position::Peak | Position::PeakWithin(_));
        Self {
            metric: old
                .or(new)
                .map(|breakdown| breakdown.metric)
                .unwrap_or_default(),
            before: DiffSide::new(old_name, old),
            after: DiffSide::new(new_name, new),
            tree: merge::tree(old, new, &matching),
            sites: merge::sites(old, new, &matching),
            categories: compare_categories(old, new),
            notes: Vec::new(),
            gate: None,
            unreadable: Vec::new(),
            is_of_peaks: old.is_none_or(is_peak) && new.is_none_or(is_peak),
        }
    }

    /// Whether the two moments are known to fall in different phases, which moves bytes between rows.
    pub fn changes_phase(&self) -> bool {
        let (before, after) = (&self.before.phase, &self.after.phase);
        !before.is_empty() && !after.is_empty() && before != after
    }
}

fn compare_categories(
    before: Option<&Breakdown>,
    after: Option<&Breakdown>,
) -> Vec<(Text, Amount)> {
    let mut categories: IndexMap<Text, Amount> = IndexMap::default();
    for (name, bytes) in before.iter().flat_map(|breakdown| &breakdown.categories) {
        categories.insert(name.clone(), Amount::change(*bytes, 0, 0));
    }
    for (name, bytes) in after.iter().flat_map(|breakdown| &breakdown.categories) {
        let amount = categories.entry(name.clone()).or_default();
        *amount = Amount::change(amount.before, *bytes, 0);
    }
    categories.sort_by_key(|_, amount| Reverse((amount.weight, amount.bytes)));
    categories.into_iter().collect()
}

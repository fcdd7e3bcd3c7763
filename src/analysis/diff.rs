//! What changed at the peak between two runs.

use super::matching::{self, Pair, Side};
use super::tree::Builder;
use super::{Amount, Breakdown, Gate, NodeId, Position, Tree};
use crate::attribute::{BEFORE_RECORDING, clean};
use crate::model::units::size;
use crate::model::{DeviceId, IndexMap, Metric, Role, annotation_kind};

/// One side of a diff, with no hold on its recording.
#[derive(serde::Serialize)]
pub struct Source {
    pub path: String,
    pub device: Option<DeviceId>,
    pub event: Option<usize>,
}

/// What changed between two breakdowns.
pub struct Diff {
    /// The counter that is compared.
    pub metric: Metric,
    /// Every node has its bytes before and after; the largest change comes first.
    pub tree: Tree,
    /// Each category with its bytes before and after, largest change first.
    pub categories: Vec<(String, Amount)>,
    /// What may move bytes between rows without any real change.
    pub notes: Vec<String>,
    /// The verdict of [`Gate::increase`], to be shown with the diff.
    pub gate: Option<Gate>,
    pub(crate) sides: [Source; 2],
    /// The names of inputs that could not be read.
    pub(crate) failures: Vec<String>,
    /// Both sides are peaks.
    pub(crate) of_peaks: bool,
}

impl Diff {
    /// Compares two breakdowns of one metric, each given with its file's name. A file with no device has none.
    pub fn new(before: (&str, Option<&Breakdown>), after: (&str, Option<&Breakdown>)) -> Self {
        let sides = [before.1, after.1];
        let empty = Tree::empty("all");
        let [old, new] = sides.map(|side| side.map_or(&empty, |breakdown| &breakdown.tree));

        let mut categories: IndexMap<&str, [u64; 2]> = IndexMap::default();
        for (which, side) in sides.iter().enumerate() {
            for (name, bytes) in side.iter().flat_map(|breakdown| &breakdown.categories) {
                categories.entry(name).or_default()[which] = *bytes;
            }
        }
        let mut categories: Vec<_> = categories
            .into_iter()
            .map(|(name, [old, new])| (name.to_owned(), change(old, new, 0)))
            .collect();
        categories.sort_by_key(|(_, amount)| std::cmp::Reverse((amount.weight, amount.bytes)));

        let source = |(path, side): (&str, Option<&Breakdown>)| Source {
            path: clean(path).into(),
            device: side.map(|breakdown| breakdown.device.clone()),
            event: side.and_then(|breakdown| breakdown.event),
        };
        Self {
            metric: sides
                .iter()
                .flatten()
                .map(|breakdown| breakdown.metric)
                .next()
                .unwrap_or_default(),
            tree: compare(old, new),
            categories,
            notes: notes(sides),
            gate: None,
            failures: Vec::new(),
            sides: [source(before), source(after)],
            of_peaks: sides
                .iter()
                .flatten()
                .all(|side| matches!(side.position, Position::Peak | Position::PeakWithin(_))),
        }
    }
}

fn change(before: u64, after: u64, blocks: u64) -> Amount {
    Amount {
        bytes: after,
        blocks,
        before,
        weight: before.abs_diff(after),
    }
}

/// One tree with both sides' bytes. A node in both has its later name.
pub fn compare(before: &Tree, after: &Tree) -> Tree {
    let sides = (Side::new(before), Side::new(after));
    let mut builder = Builder::new("all");
    let mut unvisited: Vec<(Pair, NodeId)> =
        vec![((Some(Tree::root()), Some(Tree::root())), Tree::root())];
    while let Some((pair, node)) = unvisited.pop() {
        let own =
            |tree: &Tree, id: Option<NodeId>| id.map_or(Amount::default(), |id| tree.node(id).own);
        let (old, new) = (own(before, pair.0), own(after, pair.1));
        *builder.own(node) = change(old.bytes, new.bytes, new.blocks);
        for pair in matching::children(&sides.0, &sides.1, pair) {
            let shown = pair
                .1
                .map(|id| after.node(id))
                .or(pair.0.map(|id| before.node(id)));
            unvisited.extend(shown.map(|shown| (pair, builder.add(node, shown.label.clone()))));
        }
    }
    builder.finish(|node| match node.label.role {
        Role::Size => format!("blocks of {}", node.label.name),
        _ => node.label.to_string(),
    })
}

fn notes(sides: [Option<&Breakdown>; 2]) -> Vec<String> {
    let mut notes = Vec::new();
    let phase = |side: &Breakdown| {
        let annotations = side
            .phase
            .annotations
            .iter()
            .map(|name| annotation_kind(name));
        side.phase
            .stage
            .as_deref()
            .into_iter()
            .chain(annotations)
            .collect::<Vec<_>>()
            .join(" › ")
    };
    if let [Some(before), Some(after)] =
        sides.map(|side| side.map(phase).filter(|phase| !phase.is_empty()))
        && before != after
    {
        notes.push(format!(
            "The two peaks fall in different phases ({before}, then {after}), which moves bytes between rows."
        ));
    }
    let mut older = Vec::new();
    let own_notes = sides.map(|side| side.map(super::notes::of).unwrap_or_default());
    let in_both = |note: &String| own_notes.iter().all(|notes| notes.contains(note));
    notes.extend(
        own_notes[0]
            .iter()
            .filter(|note| in_both(note))
            .map(|note| format!("In both files: {note}")),
    );
    for ((name, side), own) in ["before", "after"].into_iter().zip(sides).zip(&own_notes) {
        let Some(side) = side else {
            notes.push(format!("The file {name} holds no device memory."));
            continue;
        };
        notes.extend(
            own.iter()
                .filter(|note| !in_both(note))
                .map(|note| format!("In the file {name}: {note}")),
        );
        let ran_out_when_saved = side
            .analysis
            .recording
            .saved()
            .is_some_and(|saved| saved.oom.is_some());
        if ran_out_when_saved || !side.attribution.history.ooms.is_empty() {
            notes.push(format!(
                "The run {name} ran out of memory, so its peak is only what fitted."
            ));
        }
        let bytes = side.bytes_under(BEFORE_RECORDING);
        older.extend((bytes > 0).then(|| format!("{} {name}", size(bytes))));
    }
    if !older.is_empty() {
        notes.push(format!(
            "Memory that predates the trace ({}) has no stacks: if recording began at another point, bytes move \
             between [before recording] and other rows.",
            older.join(", ")
        ));
    }
    notes
}

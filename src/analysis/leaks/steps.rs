//! Finds a trace's steps, and gives each a mark: a moment at which the program is at the same point of its main loop.

use super::{MIN_STEPS, repetition};
use crate::attribute::{Clues, Stage};
use crate::model::{IndexMap, Moment, Text};

/// A user's annotation is taken for a step if its name ends in one of these words.
const STEP_WORDS: [&str; 4] = ["step", "iter", "iteration", "batch"];

/// What a trace's steps were found from. `Display` gives the words that reports show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StepSource {
    /// The ends of the annotation with this name.
    Annotation(Text),
    /// The optimizer's steps, as stacks show them.
    OptimizerSteps,
    /// Backward passes, as stacks show them.
    BackwardPasses,
    /// A call that recurs evenly.
    Repetition,
    /// A call that recurs evenly in an evaluation that sets the peak of a training run.
    Evaluation,
}

impl StepSource {
    /// Whether nothing but a recurring call shows the steps.
    pub(super) fn is_repetition(&self) -> bool {
        matches!(self, Self::Repetition | Self::Evaluation)
    }
}

#[derive(Clone)]
pub struct Steps {
    /// One per step, increasing. Never empty.
    pub marks: Vec<Moment>,
    pub source: StepSource,
}

pub struct Found {
    /// From the best source that shows [`MIN_STEPS`] or more.
    pub enough: Option<Steps>,
    /// From the best source that shows fewer, if its steps are longer than those of `enough`.
    pub too_few: Option<Steps>,
}

pub fn find(clues: &Clues) -> Found {
    let best_first: [fn(&Clues) -> Option<Steps>; 4] = [
        by_annotations,
        |clues| by_passes(clues, Stage::Optimizer, StepSource::OptimizerSteps),
        |clues| by_passes(clues, Stage::Backward, StepSource::BackwardPasses),
        |clues| Steps::new(repetition::marks(clues), StepSource::Repetition),
    ];
    let mut too_few: Vec<Steps> = Vec::new();
    let mut enough = None;
    for steps in best_first.iter().filter_map(|source| source(clues)) {
        if steps.marks.len() >= MIN_STEPS {
            enough = Some(steps);
            break;
        }
        too_few.push(steps);
    }
    if let Some(enough) = &enough {
        too_few.retain(|steps| !is_stray(clues, steps, &enough.marks));
    }
    Found {
        enough,
        too_few: too_few.into_iter().next(),
    }
}

/// A user's annotation may only sound like a step, as a lone `load_batch` does. It is a longer step than those of
/// `marks` only if it encloses several of them.
fn is_stray(clues: &Clues, steps: &Steps, marks: &[Moment]) -> bool {
    let StepSource::Annotation(name) = &steps.source else {
        return false;
    };
    let marks_up_to = |moment: Moment| marks.partition_point(|&mark| mark <= moment);
    let mut occurrences = clues
        .annotations()
        .iter()
        .filter(|annotation| steps.marks.contains(&annotation.last));
    let encloses_several = occurrences
        .any(|annotation| marks_up_to(annotation.last) > marks_up_to(annotation.first) + 1);
    Marker::of(name) == Some(Marker::UsersOwn) && !encloses_several
}

impl Steps {
    /// The number, from 1, of the step that runs up to mark `mark`. A call that recurs marks the start of a step, and
    /// anything else its end.
    pub fn number_before(&self, mark: usize) -> usize {
        if self.source.is_repetition() {
            mark
        } else {
            mark + 1
        }
    }

    fn new(marks: Vec<Moment>, source: StepSource) -> Option<Self> {
        if marks.is_empty() {
            None
        } else {
            Some(Self { marks, source })
        }
    }
}

fn by_passes(clues: &Clues, stage: Stage, source: StepSource) -> Option<Steps> {
    let passes = clues
        .stages()
        .passes
        .iter()
        .filter(|pass| pass.stage == stage);
    Steps::new(passes.map(|pass| pass.last).collect(), source)
}

/// The annotations that mark steps, most trusted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Marker {
    ProfilerStep,
    OptimizerStep,
    UsersOwn,
}

impl Marker {
    fn of(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let last_word = name.rsplit([' ', '_', '-']).next().unwrap_or_default();
        if name == "profilerstep" {
            Some(Self::ProfilerStep)
        } else if name.starts_with("optimizer.step") {
            Some(Self::OptimizerStep)
        } else if STEP_WORDS.contains(&last_word) {
            Some(Self::UsersOwn)
        } else {
            None
        }
    }
}

struct Candidate<'a> {
    name: &'a str,
    marker: Marker,
    marks: Vec<Moment>,
}

/// From the most trusted annotation that occurs often enough, or else from the most trusted of all.
fn by_annotations(clues: &Clues) -> Option<Steps> {
    let mut candidates = Vec::new();
    for (name, mut marks) in ends_by_name(clues) {
        if let Some(marker) = Marker::of(name) {
            marks.sort();
            marks.dedup();
            candidates.push(Candidate {
                name,
                marker,
                marks,
            });
        }
    }
    let best = candidates.into_iter().min_by_key(|candidate| {
        let has_too_few = candidate.marks.len() < MIN_STEPS;
        (has_too_few, candidate.marker, candidate.name)
    })?;
    Steps::new(
        best.marks,
        StepSource::Annotation(Text::redacted(best.name)),
    )
}

/// The moments at which annotations end, by their names less any number: `step 11` and `step 12` are both `step`.
fn ends_by_name(clues: &Clues) -> IndexMap<&str, Vec<Moment>> {
    let mut ends: IndexMap<&str, Vec<Moment>> = IndexMap::default();
    for (name, annotations) in clues.annotations_by_kind() {
        let name = name.trim_end_matches(|character: char| {
            character.is_ascii_digit() || " _#:-".contains(character)
        });
        // PyTorch keeps annotations apart from events, so some may have ended before the first event that it kept.
        let in_trace = annotations
            .iter()
            .map(|annotation| annotation.last)
            .filter(|&last| last > Moment::START);
        ends.entry(name).or_default().extend(in_trace);
    }
    ends
}

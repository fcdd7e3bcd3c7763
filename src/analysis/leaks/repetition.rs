//! Finds steps where nothing marks them, as in inference, from a call that is made once a step: the *anchor*.
//!
//! With a letter for the call that makes each allocation:
//!
//! ```text
//! e a b a b a b h   e a b a b a b h   e a b a b a b h        three requests to a model of three layers
//! ```
//!
//! Every letter recurs, and `e` and `h` do so most rarely. The first of them is the anchor.
//!
//! One request alone, `e a b a b a b h`, must not be taken for three steps with the anchor `a`. It is told apart
//! by `e`, which comes before `a` and never again. Such a call is a *prologue*.

use std::ops::Range;

use super::MIN_STEPS;
use crate::attribute::{Clues, Stage};
use crate::model::{Map, Moment, Set, StackId};
use crate::replay::Allocation;

/// A run is training if more than one allocation in this many is made in backward or by the optimizer. Fewer are
/// stray calls, such as one gradient that an evaluation takes.
const TRAINING_SHARE: usize = 20;
/// Steps differ in length, but a call whose shortest gap is below one part in this of its mean comes in bursts.
const SHORTEST_GAP_SHARE: usize = 4;
/// An anchor's steps cover at least one part in this of the trace. A loop that covers less is not the main one.
const COVERED_SHARE: usize = 2;

/// What tells one call from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Call {
    Stack(StackId),
    /// Without a stack, the requested size has to do.
    Size(u64),
}

impl Call {
    fn of(allocation: &Allocation) -> Self {
        if allocation.stack == StackId::EMPTY {
            Self::Size(allocation.requested)
        } else {
            Self::Stack(allocation.stack)
        }
    }
}

/// Where one call is made. Places and gaps are counted in the trace's allocations.
struct Recurrence {
    /// That of its first allocation.
    stage: Stage,
    count: usize,
    first: usize,
    last: usize,
    shortest_gap: usize,
}

/// One mark per step, just before the anchor's allocation. Empty if there is no anchor.
pub fn marks(clues: &Clues) -> Vec<Moment> {
    // In training, the passes are the steps. If they are too few, whatever recurs more often is not a step.
    if is_training(&clues.stages().of_traced) {
        return Vec::new();
    }
    marks_among(clues, 0..clues.history.traced)
}

/// The same for the allocations with these indices alone.
pub fn marks_among(clues: &Clues, places: Range<usize>) -> Vec<Moment> {
    let calls = Calls::new(clues, places);
    let Some(anchor) = calls.anchor() else {
        return Vec::new();
    };
    let traced = clues.history.traced();
    // Identical layers have one stack, but the recorder tells them apart.
    let identity = |place: usize| (Call::of(&traced[place]), clues.module_of(place));
    let is_like_anchor = |&place: &usize| {
        traced[place].stack == traced[anchor.first].stack
            && identity(place) == identity(anchor.first)
    };
    (anchor.first..=anchor.last)
        .filter(is_like_anchor)
        .map(|place| traced[place].born.previous())
        .collect()
}

fn is_training(stages: &[Stage]) -> bool {
    let in_training = stages
        .iter()
        .filter(|stage| matches!(stage, Stage::Backward | Stage::Optimizer));
    in_training.count() * TRAINING_SHARE > stages.len()
}

/// The calls that allocate in the model (in some `forward`) or around it.
struct Calls<'a> {
    clues: &'a Clues,
    recurrences: Map<Call, Recurrence>,
    /// The one that makes the model's first allocation.
    first_in_model: Option<Call>,
    allocations_after_setup: usize,
}

impl<'a> Calls<'a> {
    fn new(clues: &'a Clues, places: Range<usize>) -> Self {
        let mut calls = Self {
            clues,
            recurrences: Map::default(),
            first_in_model: None,
            allocations_after_setup: 0,
        };
        let (traced, stages) = (clues.history.traced(), &clues.stages().of_traced);
        for place in places {
            let (allocation, stage) = (&traced[place], stages[place]);
            if stage != Stage::Setup {
                calls.allocations_after_setup += 1;
            }
            if stage == Stage::Forward {
                calls.first_in_model.get_or_insert(Call::of(allocation));
            }
            if matches!(stage, Stage::Forward | Stage::Other) {
                calls.add(Call::of(allocation), stage, place);
            }
        }
        calls
    }

    fn add(&mut self, call: Call, stage: Stage, place: usize) {
        self.recurrences
            .entry(call)
            .and_modify(|recurrence| {
                recurrence.count += 1;
                recurrence.shortest_gap = recurrence.shortest_gap.min(place - recurrence.last);
                recurrence.last = place;
            })
            .or_insert(Recurrence {
                stage,
                count: 1,
                first: place,
                last: place,
                shortest_gap: usize::MAX,
            });
    }

    /// The first of these that there is:
    ///
    /// 1. The rarest even call in the model, if the model runs often and that call has no prologue.
    /// 2. The rarest even call around the model, such as the one that loads a request.
    /// 3. The model's first call, if it is made once or twice. The report can then say that the steps are too few.
    fn anchor(&self) -> Option<&Recurrence> {
        let first_model_call = self.first_in_model.map(|call| &self.recurrences[&call]);
        let model_runs_often = first_model_call.is_some_and(|call| call.count >= MIN_STEPS);
        if model_runs_often
            && let Some(in_model) = self.rarest_even(Stage::Forward)
            && !self.has_prologue(in_model)
        {
            return Some(in_model);
        }
        if let Some(around_model) = self.rarest_even(Stage::Other) {
            return Some(around_model);
        }
        if model_runs_often {
            None
        } else {
            first_model_call
        }
    }

    fn rarest_even(&self, stage: Stage) -> Option<&Recurrence> {
        let candidates = self
            .recurrences
            .values()
            .filter(|call| call.stage == stage && self.recurs_evenly(call));
        candidates.min_by_key(|call| (call.count, call.first))
    }

    fn recurs_evenly(&self, call: &Recurrence) -> bool {
        if call.count < MIN_STEPS {
            return false;
        }
        let mean_gap = (call.last - call.first) / (call.count - 1);
        let covered = mean_gap * call.count;
        call.shortest_gap >= mean_gap / SHORTEST_GAP_SHARE
            && covered * COVERED_SHARE >= self.allocations_after_setup
    }

    /// Whether some line of the model's own `forward` allocates before `anchor` first does, and never after. Lines
    /// are compared, and not whole stacks, since a first step also makes caches that later ones reuse.
    fn has_prologue(&self, anchor: &Recurrence) -> bool {
        let (mut lines_before, mut lines_after) = (Set::default(), Set::default());
        for (call, recurrence) in &self.recurrences {
            if recurrence.stage != Stage::Forward {
                continue;
            }
            let line = match *call {
                Call::Stack(stack) => self.clues.frames.outermost_forward(stack),
                Call::Size(_) => None,
            };
            if recurrence.first < anchor.first {
                lines_before.insert(line);
            }
            if recurrence.last > anchor.first {
                lines_after.insert(line);
            }
        }
        !lines_before.is_subset(&lines_after)
    }
}

//! Which stage of training made each allocation, and where the stages lie in the trace.

use std::cell::Cell;
use std::ops::Range;

use super::frames::FrameKinds;
use super::marks::{Class, Marks};
use crate::model::{Map, Moment, StackId, Stacks};
use crate::replay::{Allocation, Annotation, History, Stretch, merged};

/// Enough allocations that the share of them with native frames is beyond doubt.
const NATIVE_SAMPLE: usize = 4096;
/// The marks by which a frame decides the stage.
const DECIDING: Marks = Marks::FORWARD
    .with(Marks::STEP_BODY)
    .with(Marks::OPTIMIZER)
    .with(Marks::BACKWARD);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    /// Building or loading the model.
    Setup,
    Forward,
    Backward,
    Optimizer,
    Other,
}

/// What one stack shows.
#[derive(Clone, Copy)]
pub struct StackFacts {
    pub stage: Stage,
    /// Those of all its frames.
    pub(super) marks: Marks,
}

/// One forward pass, backward pass or optimizer step: from its first allocation to its last.
#[derive(Clone, Copy)]
pub struct Pass {
    pub stage: Stage,
    pub first: Moment,
    pub last: Moment,
}

impl Pass {
    /// The indices of the allocations from its first to its last.
    pub fn blocks(&self, history: &History) -> Range<usize> {
        history.born_between(self.first.previous(), self.last)
    }
}

/// The passes on either side of a moment.
pub struct PassesAround<'a> {
    /// The last to begin by then. It may be over.
    pub current: Option<&'a Pass>,
    pub next: Option<&'a Pass>,
}

pub struct Stages {
    /// For each allocation born in the trace.
    pub of_traced: Vec<Stage>,
    /// In order; neighbours differ in stage.
    pub passes: Vec<Pass>,
    /// Stacks were recorded, but only Python's. An event without any is then on an autograd thread.
    pub python_only: bool,
    /// By stack id, filled on demand.
    facts: Vec<Cell<Option<StackFacts>>>,
    hints: Hints,
}

impl Stages {
    pub fn new(frames: &FrameKinds, history: &History, annotations: &[Annotation]) -> Self {
        let mut stages = Self {
            of_traced: Vec::with_capacity(history.traced),
            passes: Vec::new(),
            python_only: is_python_only(frames, history),
            facts: vec![Cell::new(None); frames.tables().stack_count()],
            hints: Hints::new(frames, annotations),
        };
        for allocation in history.traced() {
            let stage = stages.stage_of(frames, history, allocation);
            stages.of_traced.push(stage);
            if !matches!(stage, Stage::Setup | Stage::Other) {
                stages.extend_passes(stage, allocation.born);
            }
        }
        stages
    }

    #[inline]
    fn stage_of(&self, frames: &FrameKinds, history: &History, allocation: &Allocation) -> Stage {
        let StackFacts { stage, marks } = self.facts(frames, allocation.stack);
        if stage != Stage::Other || marks.has(Marks::INPUT) {
            return stage;
        }
        if let Some(hinted) = self.hints.stage_at(allocation.born) {
            return hinted;
        }
        if marks.has(Marks::FEEDS) {
            return Stage::Other;
        }
        // Backward frees what was saved for it, so that was made going forward.
        match self.free_facts(frames, history, allocation) {
            Some(free) if free.stage == Stage::Backward => Stage::Forward,
            _ => Stage::Other,
        }
    }

    fn extend_passes(&mut self, stage: Stage, moment: Moment) {
        match self.passes.last_mut() {
            Some(pass) if pass.stage == stage => pass.last = moment,
            _ => self.passes.push(Pass {
                stage,
                first: moment,
                last: moment,
            }),
        }
    }

    #[inline]
    pub(super) fn facts(&self, frames: &FrameKinds, stack: StackId) -> StackFacts {
        let known = &self.facts[stack.0 as usize];
        known.get().unwrap_or_else(|| {
            let facts = self.read_stack(frames, stack);
            known.set(Some(facts));
            facts
        })
    }

    /// The innermost frame that shows a stage decides, since an optimizer may call the model through a closure.
    /// Innermost first:
    ///
    /// ```text
    /// aten::addmm   aten::linear   forward     closure   LBFGS.step   main
    ///               `operator`     `deciding`            adds to `marks`, and does not decide
    /// ```
    fn read_stack(&self, frames: &FrameKinds, stack: StackId) -> StackFacts {
        let stack = frames.tables().stack(stack);
        let (mut marks, mut deciding, mut operator) = (Marks::NONE, Marks::NONE, Marks::NONE);
        let (mut has_reached_python, mut has_passed_caller) = (false, false);
        for &frame in stack {
            let (class, mut own) = (frames.class(frame), frames.marks(frame));
            if has_passed_caller {
                own = own.without(Marks::KV_CACHE);
            }
            has_passed_caller |= matches!(class, Class::User | Class::TorchModule);
            has_reached_python |= class.is_python();
            if !class.is_operator() {
                marks = marks.with(own);
                if !deciding.has_any(DECIDING) {
                    deciding = own;
                }
            } else if !has_reached_python {
                // Only the operator that the program called counts, and not those that serve it.
                operator = own;
            }
        }
        let marks = marks.with(operator);
        let may_be_in_engine = marks.has_any(Marks::ENGINE.with(Marks::ENTERS_BACKWARD));
        let in_engine = may_be_in_engine && frames.engine_depth(stack).is_some();
        let on_autograd_thread = stack.is_empty() && self.python_only;
        let stage = if deciding.has(Marks::OPTIMIZER) && !in_engine {
            Stage::Optimizer
        } else if in_engine || on_autograd_thread || deciding.has(Marks::BACKWARD) {
            Stage::Backward
        } else if deciding.has_any(DECIDING) {
            Stage::Forward
        } else if marks.has_any(Marks::CONSTRUCTS.with(Marks::LOADS)) {
            Stage::Setup
        } else {
            Stage::Other
        };
        StackFacts { stage, marks }
    }

    /// What the stack of the allocation's free shows, if the trace has one of its own.
    #[inline]
    pub(super) fn free_facts(
        &self,
        frames: &FrameKinds,
        history: &History,
        allocation: &Allocation,
    ) -> Option<StackFacts> {
        let stack = allocation.free_stack()?;
        let says_nothing =
            history.frees_repeat_allocations || stack == StackId::EMPTY && !self.python_only;
        if says_nothing {
            None
        } else {
            Some(self.facts(frames, stack))
        }
    }

    /// What annotations add to the marks of an allocation born at `moment`.
    pub(super) fn annotated_marks(&self, moment: Moment) -> Marks {
        let mut marks = Marks::NONE;
        if is_inside(&self.hints.communicating, moment) {
            marks = marks.with(Marks::COMMUNICATES);
        }
        if is_inside(&self.hints.loading, moment) {
            marks = marks.with(Marks::INPUT);
        }
        marks
    }

    pub fn passes_around(&self, moment: Moment) -> PassesAround<'_> {
        let (begun, later) = self
            .passes
            .split_at(self.passes.partition_point(|pass| pass.first <= moment));
        PassesAround {
            current: begun.last(),
            next: later.first(),
        }
    }
}

/// A stack with native frames starts with one. Most stacks decide, so that an odd one, as of TorchScript, does not.
fn is_python_only(frames: &FrameKinds, history: &History) -> bool {
    if frames.recording.capabilities.stacks != Stacks::Unwound {
        return false;
    }
    let (mut python, mut native) = (0, 0);
    for allocation in history
        .traced()
        .iter()
        .step_by(history.traced / NATIVE_SAMPLE + 1)
    {
        match frames.tables().stack(allocation.stack).first() {
            Some(&innermost) if frames.class(innermost).is_native() => native += 1,
            Some(_) => python += 1,
            None => {}
        }
    }
    python > native
}

/// The stretches of the trace, by start, that annotations name for something.
struct Hints {
    backward: Vec<Stretch>,
    forward: Vec<Stretch>,
    optimizer: Vec<Stretch>,
    communicating: Vec<Stretch>,
    loading: Vec<Stretch>,
}

impl Hints {
    fn new(frames: &FrameKinds, annotations: &[Annotation]) -> Self {
        // `test` gets a name in lower case.
        let named = |test: fn(&str) -> bool| {
            let mut verdicts = Map::default();
            merged(annotations.iter().filter(|annotation| {
                let judge = || test(&frames.tables().str(annotation.name).to_ascii_lowercase());
                *verdicts.entry(annotation.name).or_insert_with(judge)
            }))
        };
        Self {
            backward: named(|name| direction(name) == Some(Stage::Backward)),
            forward: named(|name| direction(name) == Some(Stage::Forward)),
            optimizer: named(|name| name.starts_with("optimizer.step#")),
            communicating: named(|name| name.starts_with("nccl:") || name.starts_with("gloo:")),
            loading: named(|name| name.starts_with("enumerate(dataloader)")),
        }
    }

    fn stage_at(&self, moment: Moment) -> Option<Stage> {
        if is_inside(&self.backward, moment) {
            Some(Stage::Backward)
        } else if is_inside(&self.forward, moment) {
            Some(Stage::Forward)
        } else if is_inside(&self.optimizer, moment) {
            Some(Stage::Optimizer)
        } else {
            None
        }
    }
}

/// The one pass that an annotation's name speaks of.
fn direction(name: &str) -> Option<Stage> {
    // FSDP's annotations carry these words too, but mark its hooks and not the passes.
    if name.starts_with("fsdp") {
        return None;
    }
    let says_forward = name.contains("forward") || name.contains("fwd");
    let says_backward = name.contains("backward") || name.contains("bwd");
    match (says_forward, says_backward) {
        (true, false) => Some(Stage::Forward),
        (false, true) => Some(Stage::Backward),
        _ => None,
    }
}

/// Whether the event that led to `moment` lies in one of `stretches`.
fn is_inside(stretches: &[Stretch], moment: Moment) -> bool {
    let begun = &stretches[..stretches.partition_point(|stretch| stretch.first < moment)];
    begun.last().is_some_and(|stretch| moment <= stretch.last)
}

//! Which stage of training made each allocation, and where the stages lie in the trace.

use std::cell::Cell;

use super::frames::{Class, Marks};
use super::paths::Labeller;
use crate::model::{Event, Moment, Role, StackId};
use crate::replay::{Allocation, Annotation, History, merged};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    /// Building or loading the model.
    Setup,
    Forward,
    Backward,
    Optimizer,
    Other,
}

#[derive(Clone, Copy)]
pub struct Facts {
    pub stage: Stage,
    /// Those of all the stack's frames.
    pub marks: Marks,
}

/// One forward pass, backward pass or optimizer step: from its first allocation to its last.
#[derive(Clone, Copy)]
pub struct Pass {
    pub stage: Stage,
    pub first: Moment,
    pub last: Moment,
}

pub struct Stages {
    /// By stack id, filled on demand.
    facts: Vec<Cell<Option<Facts>>>,
    /// For each allocation born in the trace.
    pub of_traced: Vec<Stage>,
    /// In order; neighbours differ in stage.
    pub passes: Vec<Pass>,
    /// Stretches, by start, under annotations of collectives and of data loading.
    communicating: Vec<(Moment, Moment)>,
    loading: Vec<(Moment, Moment)>,
    /// Stacks were recorded, but only Python's. An event without any is then on an autograd thread.
    pub python_only: bool,
}

/// The stack under which the program freed `allocation`, if the trace has that event.
pub fn free_stack(events: &[Event], allocation: &Allocation) -> Option<StackId> {
    Some(events.get(allocation.released.event()?)?.stack)
}

impl Stages {
    pub fn new(
        labeller: &Labeller,
        events: &[Event],
        history: &History,
        annotations: &[Annotation],
        is_snapshot: bool,
    ) -> Self {
        let annotated = |test: fn(&str) -> bool| {
            let mut verdicts = crate::model::Map::default();
            let name = |id| labeller.tables.str(id).to_ascii_lowercase();
            merged(annotations.iter().filter(|a| {
                *verdicts
                    .entry(a.name)
                    .or_insert_with(|| test(&name(a.name)))
            }))
        };
        let mut stages = Self {
            facts: vec![Cell::new(None); labeller.tables.stack_count()],
            of_traced: Vec::with_capacity(history.traced),
            passes: Vec::new(),
            communicating: annotated(|name| name.starts_with("nccl:") || name.starts_with("gloo:")),
            loading: annotated(|name| name.starts_with("enumerate(dataloader)")),
            python_only: is_snapshot && is_python_only(labeller, history),
        };
        let hints = [
            (
                Stage::Backward,
                annotated(|name| is_about(name, ["backward", "bwd"], ["forward", "fwd"])),
            ),
            (
                Stage::Forward,
                annotated(|name| is_about(name, ["forward", "fwd"], ["backward", "bwd"])),
            ),
            (
                Stage::Optimizer,
                annotated(|name| name.starts_with("optimizer.step#")),
            ),
        ];
        for allocation in history.traced() {
            let Facts { mut stage, marks } = stages.facts(labeller, allocation.stack);
            if stage == Stage::Other && !marks.has(Marks::INPUT) {
                let hinted = hints
                    .iter()
                    .find(|(_, stretches)| is_inside(stretches, allocation.born));
                // Backward frees what it was saved for, so that was made going forward.
                let is_saved = || {
                    !marks.has(Marks::FEEDS)
                        && stages.freed_in(labeller, events, history, allocation)
                            == Some(Stage::Backward)
                };
                stage = hinted
                    .map(|&(stage, _)| stage)
                    .or_else(|| is_saved().then_some(Stage::Forward))
                    .unwrap_or(stage);
            }
            stages.of_traced.push(stage);
            match stages.passes.last_mut() {
                _ if matches!(stage, Stage::Setup | Stage::Other) => {}
                Some(pass) if pass.stage == stage => pass.last = allocation.born,
                _ => stages.passes.push(Pass {
                    stage,
                    first: allocation.born,
                    last: allocation.born,
                }),
            }
        }
        stages
    }

    #[inline]
    pub fn facts(&self, labeller: &Labeller, stack: StackId) -> Facts {
        let known = &self.facts[stack.0 as usize];
        known.get().unwrap_or_else(|| {
            let facts = self.read(labeller, stack);
            known.set(Some(facts));
            facts
        })
    }

    /// The innermost frame that shows a stage decides: an optimizer may call the model through a closure.
    fn read(&self, labeller: &Labeller, stack: StackId) -> Facts {
        let frames = labeller.tables.stack(stack);
        let deciding = Marks::FORWARD
            .with(Marks::STEP_BODY)
            .with(Marks::OPTIMIZER)
            .with(Marks::BACKWARD);
        let (mut marks, mut innermost, mut operator) = (Marks::NONE, Marks::NONE, Marks::NONE);
        let mut inside_python = true;
        for &frame in frames {
            let (class, own) = (labeller.class(frame), labeller.marks(frame));
            inside_python &= !class.is_python();
            if matches!(class, Class::Operator | Class::Stated(Role::Operator)) {
                // Only the operator that the program called counts, not those that serve it.
                operator = if inside_python { own } else { operator };
            } else {
                marks = marks.with(own);
                innermost = if innermost.has(deciding) {
                    innermost
                } else {
                    own
                };
            }
        }
        let marks = marks.with(operator);
        let in_engine = marks.has(Marks::ENGINE.with(Marks::ENTERS_BACKWARD))
            && labeller.engine_depth(frames).is_some();
        let stage = match () {
            _ if innermost.has(Marks::OPTIMIZER) && !in_engine => Stage::Optimizer,
            _ if in_engine
                || innermost.has(Marks::BACKWARD)
                || frames.is_empty() && self.python_only =>
            {
                Stage::Backward
            }
            _ if innermost.has(deciding) => Stage::Forward,
            _ if marks.has(Marks::CONSTRUCTS.with(Marks::LOADS)) => Stage::Setup,
            _ => Stage::Other,
        };
        Facts { stage, marks }
    }

    /// What the stack of the allocation's free shows, if the trace has one of its own.
    pub fn free_facts(
        &self,
        labeller: &Labeller,
        events: &[Event],
        history: &History,
        allocation: &Allocation,
    ) -> Option<Facts> {
        let stack = free_stack(events, allocation).filter(|_| !history.frees_repeat_allocations)?;
        (stack != StackId::EMPTY || self.python_only).then(|| self.facts(labeller, stack))
    }

    fn freed_in(
        &self,
        labeller: &Labeller,
        events: &[Event],
        history: &History,
        allocation: &Allocation,
    ) -> Option<Stage> {
        self.free_facts(labeller, events, history, allocation)
            .map(|facts| facts.stage)
    }

    /// What annotations add to the marks of an allocation born at `moment`.
    pub fn annotated(&self, moment: Moment) -> Marks {
        let mark = |stretches, marks| {
            if is_inside(stretches, moment) {
                marks
            } else {
                Marks::NONE
            }
        };
        mark(&self.communicating, Marks::COMMUNICATES).with(mark(&self.loading, Marks::INPUT))
    }

    /// The last pass to begin by `moment`, and the one after it.
    pub fn passes_around(&self, moment: Moment) -> (Option<&Pass>, Option<&Pass>) {
        let next = self.passes.partition_point(|pass| pass.first <= moment);
        (
            next.checked_sub(1).map(|current| &self.passes[current]),
            self.passes.get(next),
        )
    }
}

/// A stack with native frames starts with one. Most stacks decide, so that an odd one, as of TorchScript, does not.
fn is_python_only(labeller: &Labeller, history: &History) -> bool {
    /// Enough that the share is beyond doubt.
    const SAMPLE: usize = 4096;
    let sample = history.traced().iter().step_by(history.traced / SAMPLE + 1);
    let (mut python, mut native) = (0, 0);
    for &innermost in
        sample.filter_map(|allocation| labeller.tables.stack(allocation.stack).first())
    {
        match labeller.class(innermost) {
            Class::Operator | Class::Node | Class::Native => native += 1,
            _ => python += 1,
        }
    }
    python > native
}

/// FSDP's annotations carry these words too, but mark its hooks and not the passes.
fn is_about(name: &str, words: [&str; 2], not: [&str; 2]) -> bool {
    let has = |words: [&str; 2]| words.iter().any(|word| name.contains(word));
    has(words) && !has(not) && !name.starts_with("fsdp")
}

fn is_inside(stretches: &[(Moment, Moment)], moment: Moment) -> bool {
    let after = stretches.partition_point(|&(first, _)| first < moment);
    after > 0 && moment <= stretches[after - 1].1
}

//! One device's trace, with the questions that every kind of finding asks of it.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use super::proposal::Cost;
use crate::attribute::{Attribution, Category, Clues, FrameNames, Signs, Stage};
use crate::model::{FrameId, Metric, Moment, Text};
use crate::replay::Allocation;

pub struct Scene<'a> {
    pub clues: &'a Clues,
    /// The blocks that were born in the trace, in order. A place among them is also an index in the history.
    pub blocks: &'a [Allocation],
    /// The indices of all that is allocated at the peak.
    pub at_peak: Vec<usize>,
    /// By index, filled on demand. Every search asks about the blocks at the peak.
    categories: Vec<Cell<Option<Category>>>,
    names: FrameNames<'a>,
    calls: OnceCell<Vec<Call<'a>>>,
}

/// One call of a model or a loss, or several in a row from one line.
pub struct Call<'a> {
    /// What it allocates.
    pub blocks: Range<usize>,
    /// The code that leads to it, outermost first.
    pub caller: &'a [FrameId],
}

impl<'a> Scene<'a> {
    pub fn new(attribution: &'a mut Attribution) -> Self {
        let (clues, names) = attribution.with_frame_names();
        let history = &clues.history;
        let peak = history.peak_moment(Metric::Allocated);
        let is_live = |&index: &usize| history.allocations[index].is_live(Metric::Allocated, peak);
        Self {
            clues,
            blocks: history.traced(),
            at_peak: (0..history.allocations.len()).filter(is_live).collect(),
            categories: vec![Cell::new(None); history.allocations.len()],
            names,
            calls: OnceCell::new(),
        }
    }

    /// Whether a cure of the blocks that pass `test` could be worth its `cost`. It cannot save more than they hold
    /// at the peak, and this spares most searches of the whole trace.
    pub fn could_save(&self, cost: Cost, test: impl Fn(usize) -> bool) -> bool {
        self.bytes_at_peak(test) >= cost.least_saving(self.clues.history.peaks.allocated)
    }

    pub fn bytes_at_peak(&self, test: impl Fn(usize) -> bool) -> u64 {
        let passing = self.at_peak.iter().filter(|&&index| test(index));
        passing.map(|&index| self.block(index).size).sum()
    }

    pub fn block(&self, index: usize) -> &'a Allocation {
        self.clues.allocation(index)
    }

    /// That of a block which is older than the trace is not known, and counts as [`Stage::Other`].
    pub fn stage(&self, index: usize) -> Stage {
        let stages = &self.clues.stages().of_traced;
        stages.get(index).copied().unwrap_or(Stage::Other)
    }

    pub fn is(&self, index: usize, category: Category) -> bool {
        self.category(index) == category
    }

    /// Whether it is none of the kinds of memory that are meant to last, such as weights, workspaces and caches.
    pub fn is_intermediate(&self, index: usize) -> bool {
        [Category::ACTIVATION, Category::TEMPORARY, Category::UNKNOWN]
            .contains(&self.category(index))
    }

    fn category(&self, index: usize) -> Category {
        let known = &self.categories[index];
        let category = known
            .get()
            .unwrap_or_else(|| self.clues.infer_category(index));
        known.set(Some(category));
        category
    }

    pub fn shows(&self, index: usize, signs: Signs) -> bool {
        self.clues.signs(self.block(index).stack).has(signs)
    }

    pub fn code(&self, index: usize) -> &'a [FrameId] {
        self.clues.code(self.block(index).stack)
    }

    /// The innermost line of the user's in `code`, or else the innermost of all.
    pub fn site(&self, code: &[FrameId]) -> Option<Text> {
        let users = code.iter().rfind(|&&frame| self.clues.is_users(frame));
        Some(self.names.label(*users.or(code.last())?))
    }

    /// The function that the frame is in. For a `forward` it is the module's class, if that is known.
    pub fn callee_name(&self, frame: FrameId) -> Option<Text> {
        if self.clues.is_forward(frame) {
            return self.names.class(frame);
        }
        let tables = self.clues.frames.tables();
        Some(Text::redacted(tables.str(tables.frame(frame).name)))
    }

    pub fn has_operators(&self) -> bool {
        !self.clues.stages().python_only
    }

    /// Whether two frames are lines of one function, as far as their names tell.
    pub fn in_one_function(&self, one: FrameId, other: FrameId) -> bool {
        let tables = self.clues.frames.tables();
        let (one, other) = (tables.frame(one), tables.frame(other));
        (one.file, one.name) == (other.file, other.name)
    }

    pub fn line(&self, frame: FrameId) -> u32 {
        self.clues.frames.tables().frame(frame).line
    }

    /// How many blocks were born up to `moment`, which is also the index of the next one.
    pub fn born_by(&self, moment: Moment) -> usize {
        self.clues.history.born_by(moment)
    }

    /// The end of a block that lives just until the one at `index` has been made.
    pub fn just_after(&self, index: usize) -> Moment {
        Moment::after(self.blocks[index].born.index())
    }

    /// The stage of the last pass to have begun by `moment`, and when that was.
    pub fn pass_at(&self, moment: Moment) -> Option<(Stage, Moment)> {
        let pass = self.clues.stages().passes_around(moment).current?;
        Some((pass.stage, pass.first))
    }

    /// When the first pass of `stage` after `moment` begins, or [`Moment::NEVER`].
    pub fn next_pass(&self, stage: Stage, moment: Moment) -> Moment {
        /// A step has three passes, or a few more with several models. This keeps the search short.
        const WITHIN: usize = 8;
        let passes = &self.clues.stages().passes;
        let later = &passes[passes.partition_point(|pass| pass.first <= moment)..];
        let next = later.iter().take(WITHIN).find(|pass| pass.stage == stage);
        next.map_or(Moment::NEVER, |pass| pass.first)
    }

    pub fn is_freed_by_backward(&self, index: usize) -> bool {
        let block = self.block(index);
        match self.clues.free_of(block) {
            Some((_, stage)) => stage == Stage::Backward,
            None if block.released == Moment::NEVER => false,
            None => matches!(self.pass_at(block.released), Some((Stage::Backward, _))),
        }
    }

    /// Whether a backward pass frees anything that the call made.
    pub fn is_trained(&self, call: &Call) -> bool {
        call.blocks
            .clone()
            .any(|index| self.is_freed_by_backward(index))
    }

    /// The first out-of-memory after `moment`, or [`Moment::NEVER`].
    pub fn next_oom(&self, moment: Moment) -> Moment {
        let ooms = &self.clues.history.ooms;
        let later = ooms.get(ooms.partition_point(|&oom| Moment::after(oom) < moment));
        later.map_or(Moment::NEVER, |&oom| Moment::after(oom))
    }

    /// The blocks from the first to the last of each forward pass. A pass may call several models.
    pub fn forward_passes(&self) -> impl Iterator<Item = Range<usize>> {
        let passes = self.clues.stages().passes.iter();
        passes
            .filter(|pass| pass.stage == Stage::Forward)
            .map(|pass| pass.blocks(&self.clues.history))
    }

    /// In order.
    pub fn calls(&self) -> &[Call<'a>] {
        self.calls.get_or_init(|| {
            let mut calls: Vec<Call> = Vec::new();
            for index in 0..self.blocks.len() {
                if self.stage(index) != Stage::Forward {
                    continue;
                }
                let caller = self.caller(index);
                match calls.last_mut() {
                    Some(call) if call.blocks.end == index && call.caller == caller => {
                        call.blocks.end += 1;
                    }
                    _ => calls.push(Call {
                        blocks: index..index + 1,
                        caller,
                    }),
                }
            }
            calls
        })
    }

    /// The block's code, up to the line that calls the outermost module.
    pub fn caller(&self, index: usize) -> &'a [FrameId] {
        self.clues.caller(self.block(index).stack)
    }
}

//! What kind of memory an allocation is. `docs/categories.md` gives these rules in order, and where they fail.

use std::cell::OnceCell;
use std::str::FromStr;

use super::frames::Marks;
use super::stages::{Facts, Pass, Stage};
use super::text::{clean_name, scrub};
use super::{Attribution, PathId, Pattern};
use crate::model::{IndexSet, Map, Moment, StackId, StrId};
use crate::replay::{Allocation, MIB};

/// An index into an attribution's category names: the built-in ones, then the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Category(pub u32);

impl Category {
    pub const PARAMETER: Self = Self(0);
    pub const GRADIENT: Self = Self(1);
    pub const OPTIMIZER: Self = Self(2);
    pub const ACTIVATION: Self = Self(3);
    pub const TEMPORARY: Self = Self(4);
    pub const INPUT: Self = Self(5);
    pub const COMMUNICATION: Self = Self(6);
    pub const WORKSPACE: Self = Self(7);
    pub const UNKNOWN: Self = Self(8);

    pub const BUILT_IN: [&str; 9] = [
        "parameter",
        "gradient",
        "optimizer",
        "activation",
        "temporary",
        "input",
        "communication",
        "workspace",
        "unknown",
    ];
}

/// cuBLAS's default workspace before Hopper: 2 × 4096 KiB + 8 × 16 KiB. No tensor is likely to match it.
const CUBLAS_WORKSPACE: u64 = 8_519_680;
/// Its default from Hopper on, which tensors often match.
const HOPPER_WORKSPACE: u64 = 32 * MIB;

/// A rule of the user's own, written `NAME=PATTERN`.
#[derive(Clone, Debug)]
pub struct CategoryRule {
    name: String,
    pub(crate) pattern: Pattern,
}

impl FromStr for CategoryRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, pattern) = text
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or("expected NAME=REGEX")?;
        Ok(Self {
            name: clean_name(name),
            pattern: pattern.parse()?,
        })
    }
}

pub struct Categories {
    names: IndexSet<String>,
    rules: Vec<(CategoryRule, Category)>,
    ruled: Map<(PathId, StackId), Option<Category>>,
    stated: Map<StrId, Category>,
    hopper_workspaces: OnceCell<Vec<Moment>>,
}

impl Categories {
    pub fn new(rules: &[CategoryRule]) -> Self {
        let mut names: IndexSet<String> =
            Category::BUILT_IN.into_iter().map(String::from).collect();
        let rules = rules.iter().map(|rule| {
            (
                rule.clone(),
                Category(names.insert_full(rule.name.clone()).0 as u32),
            )
        });
        Self {
            rules: rules.collect(),
            names,
            ruled: Map::default(),
            stated: Map::default(),
            hopper_workspaces: OnceCell::new(),
        }
    }
}

impl Attribution<'_> {
    pub fn category_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.categories.names.iter().map(String::as_str)
    }

    pub fn category_name(&self, category: Category) -> &str {
        &self.categories.names[category.0 as usize]
    }

    /// `index` is the allocation's place in the history.
    pub fn category(&mut self, index: usize) -> Category {
        let allocation = &self.history.allocations[index];
        self.by_user_rule(allocation)
            .or_else(|| self.by_file(allocation))
            .unwrap_or_else(|| self.inferred(index))
    }

    fn by_user_rule(&mut self, allocation: &Allocation) -> Option<Category> {
        self.categories.rules.first()?;
        let path = self.path(allocation);
        let (labeller, Categories { rules, ruled, .. }) = (&self.labeller, &mut self.categories);
        let applies = |(rule, _): &&(CategoryRule, Category)| {
            labeller.matches(&rule.pattern, path, allocation.stack)
        };
        *ruled
            .entry((path, allocation.stack))
            .or_insert_with(|| rules.iter().find(applies).map(|&(_, category)| category))
    }

    fn by_file(&mut self, allocation: &Allocation) -> Option<Category> {
        let stated =
            Some(self.context(allocation).category).filter(|&name| name != StrId::EMPTY)?;
        let is_ours = self.recording.saved().is_some();
        let Categories {
            names,
            stated: known,
            ..
        } = &mut self.categories;
        Some(*known.entry(stated).or_insert_with(|| {
            let name = scrub(self.recording.tables.str(stated));
            match name.to_ascii_lowercase().as_str() {
                _ if is_ours => Category(names.insert_full(name).0 as u32),
                // The words of PyTorch's memory profiler.
                "optimizer_state" => Category::OPTIMIZER,
                "autograd_detail" => Category::TEMPORARY,
                name => Category(names.insert_full(name.into()).0 as u32),
            }
        }))
    }

    pub(super) fn inferred(&self, index: usize) -> Category {
        let allocation = &self.history.allocations[index];
        let Facts { stage, marks } = self.stages.facts(&self.labeller, allocation.stack);
        let stage = self.stages.of_traced.get(index).copied().unwrap_or(stage);
        let marks = marks.with(self.stages.annotated(allocation.born));
        if let Some(category) = self.by_tensor(allocation) {
            return category;
        }
        if marks.has(Marks::WORKSPACE) || self.is_workspace_by_size(allocation) {
            return Category::WORKSPACE;
        }
        if index >= self.history.traced && allocation.stack == StackId::EMPTY {
            return self.by_free(allocation);
        }
        match stage {
            Stage::Optimizer if self.is_replaced_weight(index) => Category::PARAMETER,
            Stage::Optimizer => self.in_optimizer(allocation, marks),
            _ if marks.has(Marks::GATHERS) => Category::PARAMETER,
            Stage::Backward => self.in_backward(allocation, marks),
            _ if marks.has(Marks::COMMUNICATES) => Category::COMMUNICATION,
            _ if marks.has(Marks::INPUT) => Category::INPUT,
            Stage::Setup => self.in_setup(allocation, marks),
            Stage::Forward if marks.has(Marks::LOADS) => Category::PARAMETER,
            Stage::Forward => self.in_forward(index),
            Stage::Other => self.elsewhere(index, marks),
        }
    }

    fn by_tensor(&self, allocation: &Allocation) -> Option<Category> {
        let tensor = self.tensor(allocation)?;
        let name = tensor.name.as_deref().unwrap_or_default();
        match () {
            _ if name.ends_with(".grad") => Some(Category::GRADIENT),
            _ if ["exp_avg", "momentum_buffer"]
                .iter()
                .any(|state| name.contains(state)) =>
            {
                Some(Category::OPTIMIZER)
            }
            _ if tensor.trainable || name.ends_with(".weight") || name.ends_with(".bias") => {
                Some(Category::PARAMETER)
            }
            _ => None,
        }
    }

    /// For stacks that lack the native frames which would name it.
    fn is_workspace_by_size(&self, allocation: &Allocation) -> bool {
        if allocation.released != Moment::NEVER {
            return false;
        }
        // Each thread makes one at its first matrix product and keeps it, while the rest of that pass goes.
        let hopper = || {
            let candidates = self.history.traced().iter().zip(&self.stages.of_traced);
            let kept = candidates
                .filter(|(a, _)| a.requested == HOPPER_WORKSPACE && a.released == Moment::NEVER);
            let only_one_in = |stage| {
                let passes: Vec<_> = self
                    .stages
                    .passes
                    .iter()
                    .filter(|pass| pass.stage == stage)
                    .take(2)
                    .collect();
                let [_, second] = passes[..] else { return None };
                let mut early = kept
                    .clone()
                    .filter(|(a, made_in)| **made_in == stage && a.born < second.first);
                early
                    .next()
                    .filter(|_| early.next().is_none())
                    .map(|(a, _)| a.born)
            };
            [Stage::Forward, Stage::Backward]
                .into_iter()
                .filter_map(only_one_in)
                .collect()
        };
        allocation.requested == CUBLAS_WORKSPACE
            || allocation.requested == HOPPER_WORKSPACE
                && self.stages.python_only
                && self
                    .categories
                    .hopper_workspaces
                    .get_or_init(hopper)
                    .contains(&allocation.born)
    }

    pub(super) fn free_facts(&self, allocation: &Allocation) -> Option<Facts> {
        self.stages
            .free_facts(&self.labeller, self.events(), self.history, allocation)
    }

    /// Whether the allocation outlives the pass that made it; `None` if the trace cannot tell.
    fn outlives_pass(&self, allocation: &Allocation, stage: Stage) -> Option<bool> {
        let (pass, next) = match self.stages.passes_around(allocation.born) {
            // Made before the trace, by a pass that is over unless the trace opens inside it.
            (None, Some(first)) if first.stage == stage => (first, self.stages.passes.get(1)),
            (None, _) => return Some(true),
            (Some(pass), next) => (pass, next),
        };
        let next_start = next.map_or(Moment::NEVER, |next| next.first);
        let ooms = &self.history.ooms;
        let oom = ooms
            .get(ooms.partition_point(|&oom| Moment::after(oom) < pass.last))
            .map(|&oom| Moment::after(oom));
        match () {
            _ if allocation.released <= pass.last => Some(false),
            _ if oom.is_some_and(|oom| oom < next_start && oom < allocation.released) => None,
            _ if allocation.released >= next_start => Some(true),
            _ => self
                .free_facts(allocation)
                .map(|free| free.stage != stage || free.marks.has(Marks::ZERO_GRAD)),
        }
    }

    fn in_optimizer(&self, allocation: &Allocation, marks: Marks) -> Category {
        match self.outlives_pass(allocation, Stage::Optimizer) {
            Some(true) if !marks.has(Marks::STATE) && self.weights_mix_with_state() => {
                Category::UNKNOWN
            }
            Some(true) => Category::OPTIMIZER,
            Some(false) if allocation.is_older() => Category::OPTIMIZER,
            Some(false) => Category::TEMPORARY,
            None if marks.has(Marks::STATE) => Category::OPTIMIZER,
            None => Category::UNKNOWN,
        }
    }

    fn in_backward(&self, allocation: &Allocation, marks: Marks) -> Category {
        let fits_parameter = || self.fits_a_parameter(allocation);
        match self.outlives_pass(allocation, Stage::Backward) {
            // The seed that backward() makes on the calling thread.
            _ if marks.has(Marks::BACKWARD) && !marks.has(Marks::ENGINE) => Category::TEMPORARY,
            // Recomputed from a checkpoint.
            _ if marks.has(Marks::FORWARD) && !marks.has(Marks::BACKWARD) => Category::ACTIVATION,
            Some(true) if self.is_nested_in_forward(allocation) && !fits_parameter() => {
                Category::UNKNOWN
            }
            Some(true) => Category::GRADIENT,
            _ if marks.has(Marks::COMMUNICATES) => Category::COMMUNICATION,
            Some(false) => Category::TEMPORARY,
            None if fits_parameter() => Category::GRADIENT,
            None => Category::UNKNOWN,
        }
    }

    /// `autograd.grad(create_graph=True)` inside a model makes more graph, not gradients of parameters. Then
    /// forward goes on, and holds more than it did before.
    fn is_nested_in_forward(&self, allocation: &Allocation) -> bool {
        let (
            Some(pass),
            Some(
                next @ Pass {
                    stage: Stage::Forward,
                    ..
                },
            ),
        ) = self.stages.passes_around(allocation.born)
        else {
            return false;
        };
        let first = self
            .history
            .traced()
            .partition_point(|earlier| earlier.born < pass.first);
        let recent = self.history.traced()[..first].iter().rev().take(64);
        let live = recent.filter(|earlier| earlier.released > pass.first);
        let (kept, gone): (Vec<&Allocation>, Vec<&Allocation>) =
            live.partition(|earlier| earlier.released > next.first);
        kept.len() > 8 && gone.is_empty()
    }

    fn in_setup(&self, allocation: &Allocation, marks: Marks) -> Category {
        let freed_in_setup = self
            .free_facts(allocation)
            .is_some_and(|free| free.marks.has(Marks::CONSTRUCTS));
        if freed_in_setup && !marks.has(Marks::LOADS) {
            Category::TEMPORARY
        } else {
            Category::PARAMETER
        }
    }

    fn in_forward(&self, index: usize) -> Category {
        let allocation = &self.history.allocations[index];
        let is_kept = match self.stages.passes_around(allocation.born) {
            (
                _,
                Some(Pass {
                    stage: Stage::Backward,
                    first,
                    ..
                }),
            ) => allocation.released > *first,
            _ => !self.is_fleeting(index),
        };
        if is_kept || allocation.is_older() {
            Category::ACTIVATION
        } else {
            Category::TEMPORARY
        }
    }

    /// Outside every stage: the training loop itself, losses and metrics.
    fn elsewhere(&self, index: usize, marks: Marks) -> Category {
        let allocation = &self.history.allocations[index];
        let (pass, next) = self.stages.passes_around(allocation.born);
        let reaches = |stage| {
            next.is_some_and(|next| next.stage == stage && allocation.released > next.first)
        };
        match () {
            _ if self.is_fleeting(index) => Category::TEMPORARY,
            _ if marks.has(Marks::FEEDS) && reaches(Stage::Forward) => Category::INPUT,
            _ if pass.is_some_and(|pass| pass.stage == Stage::Forward)
                && reaches(Stage::Backward) =>
            {
                Category::ACTIVATION
            }
            _ if next.is_some_and(|next| allocation.released < next.first) => Category::TEMPORARY,
            _ => Category::UNKNOWN,
        }
    }

    /// Freed before anything else is allocated.
    fn is_fleeting(&self, index: usize) -> bool {
        let traced = self.history.traced();
        traced
            .get(index + 1)
            .is_some_and(|next| traced[index].released < next.born)
    }

    /// For a block with no stack: only its free, and its size, can tell.
    fn by_free(&self, allocation: &Allocation) -> Category {
        let opens_trace = |stage| {
            self.stages
                .passes
                .first()
                .is_some_and(|pass| pass.stage == stage)
        };
        match self.free_facts(allocation) {
            Some(free) if free.marks.has(Marks::ZERO_GRAD) => Category::GRADIENT,
            Some(Facts {
                stage: Stage::Optimizer,
                ..
            }) if self.weights_mix_with_state() => Category::UNKNOWN,
            Some(Facts {
                stage: Stage::Optimizer,
                ..
            }) if !opens_trace(Stage::Optimizer) => Category::OPTIMIZER,
            Some(Facts {
                stage: Stage::Backward,
                ..
            }) if !opens_trace(Stage::Backward) => Category::ACTIVATION,
            _ if allocation.released != Moment::NEVER || allocation.known_address().is_none() => {
                Category::UNKNOWN
            }
            _ if self.is_older_weight(allocation) => Category::PARAMETER,
            _ => Category::UNKNOWN,
        }
    }
}

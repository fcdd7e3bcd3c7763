//! Finds a trace's steps: moments at which the program is at the same point of its main loop.

use crate::attribute::{Attribution, Stage, scrub};
use crate::model::{IndexMap, Map, Moment, Set, StackId};

/// Two intervals between steps are the least that can show something growing and going on growing.
pub const MIN_STEPS: usize = 3;

pub struct Steps {
    /// One per step, increasing.
    pub marks: Vec<Moment>,
    /// What they were found from, in words.
    pub source: String,
    /// The count and source of longer steps, if there are some but too few.
    pub coarser: Option<(usize, String)>,
}

/// Marks, and what they were found from.
type Found = (Vec<Moment>, String);

/// From the first source that shows enough steps; failing all, the first that shows any.
pub fn find(attribution: &Attribution) -> Steps {
    let sources: [&dyn Fn() -> Found; 4] = [
        &|| by_annotations(attribution),
        &|| by_passes(attribution, Stage::Optimizer, "optimizer steps"),
        &|| by_passes(attribution, Stage::Backward, "backward passes"),
        &|| (by_repetition(attribution), "the trace's repetition".into()),
    ];
    let mut coarser = None;
    for (marks, source) in sources.iter().map(|source| source()) {
        if marks.len() >= MIN_STEPS {
            return Steps {
                marks,
                source,
                coarser,
            };
        }
        coarser = coarser.or((!marks.is_empty()).then_some((marks.len(), source)));
    }
    Steps {
        marks: Vec::new(),
        source: String::new(),
        coarser,
    }
}

fn by_annotations(attribution: &Attribution) -> Found {
    let mut kinds: IndexMap<&str, Vec<Moment>> = IndexMap::default();
    for (name, annotations) in attribution.annotations_by_kind() {
        // `step 12` and `iteration_12` count as one kind.
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || " _#:-".contains(c));
        // The annotations' own ring can reach back further than the trace's.
        kinds.entry(name).or_default().extend(
            annotations
                .iter()
                .map(|annotation| annotation.last)
                .filter(|&last| last > Moment::START),
        );
    }
    let rank = |name: &str| {
        let name = name.to_ascii_lowercase();
        let is_own_step = ["step", "iter", "iteration", "batch"]
            .iter()
            .any(|word| name.rsplit([' ', '_', '-']).next() == Some(word));
        [
            name == "profilerstep",
            name.starts_with("optimizer.step"),
            is_own_step,
        ]
        .iter()
        .position(|&is| is)
    };
    let candidates = kinds.into_iter().filter_map(|(name, mut marks)| {
        marks.sort();
        marks.dedup();
        Some((marks.len() < MIN_STEPS, rank(name)?, name, marks))
    });
    let (_, _, name, marks) = candidates.min().unwrap_or_default();
    (marks, format!("the annotation {}", scrub(name)))
}

fn by_passes(attribution: &Attribution, stage: Stage, source: &str) -> Found {
    let passes = attribution
        .stages
        .passes
        .iter()
        .filter(|pass| pass.stage == stage);
    (passes.map(|pass| pass.last).collect(), source.into())
}

/// Where one call (or, without stacks, one size) recurs, counted in allocations.
#[derive(Clone, Copy)]
struct Recurrence {
    count: usize,
    first: usize,
    last: usize,
    min_gap: usize,
}

/// The rarest call that recurs evenly through much of the trace runs once a step. Layers recur evenly too, but
/// then the model's first call, or some line of its `forward` before the loop, does not.
fn by_repetition(attribution: &Attribution) -> Vec<Moment> {
    let (traced, stages) = (attribution.history.traced(), &attribution.stages.of_traced);
    // In training, the passes are the steps. If they are too few, whatever recurs more often is not a step.
    if stages
        .iter()
        .filter(|&&stage| matches!(stage, Stage::Backward | Stage::Optimizer))
        .count()
        * 20
        > stages.len()
    {
        return Vec::new();
    }
    let key = |index: usize| {
        (
            traced[index].stack,
            if traced[index].stack == StackId::EMPTY {
                traced[index].requested
            } else {
                0
            },
        )
    };
    let mut seen: Map<(StackId, u64), Recurrence> = Map::default();
    for index in
        (0..traced.len()).filter(|&index| matches!(stages[index], Stage::Forward | Stage::Other))
    {
        let new = Recurrence {
            count: 1,
            first: index,
            last: index,
            min_gap: usize::MAX,
        };
        let extend = |r: &mut Recurrence| {
            *r = Recurrence {
                count: r.count + 1,
                last: index,
                min_gap: r.min_gap.min(index - r.last),
                ..*r
            }
        };
        seen.entry(key(index)).and_modify(extend).or_insert(new);
    }
    let in_loops = stages
        .iter()
        .filter(|&&stage| stage != Stage::Setup)
        .count();
    let is_even = |r: &&Recurrence| {
        let mean_gap = (r.last - r.first) / (r.count - 1).max(1);
        r.count >= MIN_STEPS && r.min_gap >= mean_gap / 4 && mean_gap * r.count * 2 >= in_loops
    };
    let rarest = |stage| {
        seen.values()
            .filter(is_even)
            .filter(|r| stages[r.first] == stage)
            .min_by_key(|r| (r.count, r.first))
    };
    let model_calls = stages
        .iter()
        .position(|&stage| stage == Stage::Forward)
        .map(|first| &seen[&key(first)]);
    let has_prologue = |anchor: &Recurrence| {
        let in_forward = || {
            seen.iter()
                .filter(|(_, r)| stages[r.first] == Stage::Forward)
        };
        let line = |stack| attribution.labeller.outermost_forward(stack);
        let recurring: Set<_> = in_forward()
            .filter(|(_, r)| r.last > anchor.first)
            .map(|(key, _)| line(key.0))
            .collect();
        in_forward().any(|(key, r)| r.first < anchor.first && !recurring.contains(&line(key.0)))
    };
    let in_model = model_calls
        .filter(|calls| calls.count >= MIN_STEPS)
        .and_then(|_| rarest(Stage::Forward))
        .filter(|anchor| !has_prologue(anchor));
    let anchor = in_model
        .or_else(|| rarest(Stage::Other))
        .or(model_calls.filter(|calls| calls.count < MIN_STEPS));
    let Some(anchor) = anchor else {
        return Vec::new();
    };
    let occurrences = (anchor.first..=anchor.last).filter(|&index| key(index) == key(anchor.first));
    occurrences
        .map(|index| Moment(traced[index].born.0 - 1))
        .collect()
}

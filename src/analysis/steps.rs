//! Finds a trace's steps: moments at which the program is at the same point of its main loop.

use crate::attribute::{Attribution, Stage};
use crate::model::{IndexMap, Map, Moment, Set, StackId, annotation_kind};

/// Two intervals between steps are the least that can show something growing and going on growing.
pub const MIN_STEPS: usize = 3;

pub struct Steps {
    /// One per step, increasing.
    pub marks: Vec<Moment>,
    /// What they were found from, in words.
    pub source: String,
}

/// From the first source that shows enough steps; failing all, the one that shows most.
pub fn find(attribution: &Attribution) -> Steps {
    let sources: [&dyn Fn() -> Steps; 4] = [
        &|| by_annotations(attribution),
        &|| by_passes(attribution, Stage::Optimizer, "optimizer steps"),
        &|| by_passes(attribution, Stage::Backward, "backward passes"),
        &|| Steps { marks: by_repetition(attribution), source: "the trace's repetition".into() },
    ];
    let mut best = sources[0]();
    for source in &sources[1..] {
        if best.marks.len() < MIN_STEPS {
            best = std::cmp::max_by_key(source(), best, |steps| steps.marks.len());
        }
    }
    best
}

fn by_annotations(attribution: &Attribution) -> Steps {
    let (history, tables) = (attribution.history, &attribution.recording.tables);
    let mut kinds: IndexMap<&str, Vec<Moment>> = IndexMap::default();
    // The annotations' own ring can reach back further than the trace's.
    for annotation in history.annotations.iter().filter(|annotation| annotation.last > Moment::START) {
        let name = annotation_kind(tables.str(annotation.name));
        // `step 12` and `iteration_12` count as one kind.
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || " _#:-".contains(c));
        kinds.entry(name).or_default().push(annotation.last);
    }
    let rank = |name: &str| {
        let name = name.to_ascii_lowercase();
        let is_own_step =
            ["step", "iter", "iteration", "batch"].iter().any(|word| name.rsplit([' ', '_', '-']).next() == Some(word));
        [name == "profilerstep", name.starts_with("optimizer.step"), is_own_step].iter().position(|&is| is)
    };
    let candidates = kinds.into_iter().filter_map(|(name, mut marks)| {
        marks.sort();
        marks.dedup();
        Some((marks.len() < MIN_STEPS, rank(name)?, name, marks))
    });
    let (_, _, name, marks) = candidates.min().unwrap_or_default();
    Steps { marks, source: format!("the annotation {}", crate::attribute::scrub(name)) }
}

fn by_passes(attribution: &Attribution, stage: Stage, source: &str) -> Steps {
    let passes = attribution.stages.passes.iter().filter(|pass| pass.stage == stage);
    Steps { marks: passes.map(|pass| pass.last).collect(), source: source.into() }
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
    if stages.iter().filter(|&&stage| matches!(stage, Stage::Backward | Stage::Optimizer)).count() * 20 > stages.len() {
        return Vec::new();
    }
    let key = |index: usize| {
        (traced[index].stack, if traced[index].stack == StackId::EMPTY { traced[index].requested } else { 0 })
    };
    let mut seen: Map<(StackId, u64), Recurrence> = Map::default();
    for index in (0..traced.len()).filter(|&index| matches!(stages[index], Stage::Forward | Stage::Other)) {
        let new = Recurrence { count: 1, first: index, last: index, min_gap: usize::MAX };
        let extend = |r: &mut Recurrence| {
            *r = Recurrence { count: r.count + 1, last: index, min_gap: r.min_gap.min(index - r.last), ..*r }
        };
        seen.entry(key(index)).and_modify(extend).or_insert(new);
    }
    let in_loops = stages.iter().filter(|&&stage| stage != Stage::Setup).count();
    let is_even = |r: &&Recurrence| {
        let mean_gap = (r.last - r.first) / (r.count - 1).max(1);
        r.count >= MIN_STEPS && r.min_gap >= mean_gap / 4 && mean_gap * r.count * 2 >= in_loops
    };
    let rarest =
        |stage| seen.values().filter(is_even).filter(|r| stages[r.first] == stage).min_by_key(|r| (r.count, r.first));
    let model_calls = stages.iter().position(|&stage| stage == Stage::Forward).map(|first| &seen[&key(first)]);
    let has_prologue = |anchor: &Recurrence| {
        let in_forward = || seen.iter().filter(|(_, r)| stages[r.first] == Stage::Forward);
        let line = |stack| attribution.labeller.outermost_forward(stack);
        let recurring: Set<_> =
            in_forward().filter(|(_, r)| r.last > anchor.first).map(|(key, _)| line(key.0)).collect();
        in_forward().any(|(key, r)| r.first < anchor.first && !recurring.contains(&line(key.0)))
    };
    let in_model = model_calls
        .filter(|calls| calls.count >= MIN_STEPS)
        .and_then(|_| rarest(Stage::Forward))
        .filter(|anchor| !has_prologue(anchor));
    let anchor = in_model.or_else(|| rarest(Stage::Other)).or(model_calls.filter(|calls| calls.count < MIN_STEPS));
    let Some(anchor) = anchor else { return Vec::new() };
    let occurrences = (anchor.first..=anchor.last).filter(|&index| key(index) == key(anchor.first));
    occurrences.map(|index| Moment(traced[index].born.0 - 1)).collect()
}

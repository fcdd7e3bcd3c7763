//! The reasons for which a call path grows steadily and does not leak.

use super::survivors::{Survivor, Survivors};
use super::{Growing, Growth, Reason, Steps, sites};
use crate::attribute::{Attribution, Clues, Label, Labels, Stage};
use crate::model::{IndexMap, Map, Moment, StackId};

/// A model that runs makes at least this many blocks. With one, the loop may as well be the model's layers.
const MODEL_BLOCKS: usize = 2;
/// A turn that calls no module is still a step if it makes this many blocks. Making or loading a tensor takes fewer.
const WORK_BLOCKS: usize = 8;
/// It is also one if it keeps less than one part in this of what it makes. Quantizing floats to four bits keeps a ninth.
const KEPT_SHARE: u64 = 10;
/// Growth is a replacement if at most one part in this is left of it once the older blocks' frees are taken off.
/// Padding or scales add less than that to converted weights.
const NET_SHARE: u64 = 4;
/// Floats that become four bits shrink by this factor. Older blocks that go still faster are being used up, as a queue
/// of batches is, and a leak beside them will outlast them.
const MOST_SHRINKING: u64 = 8;
/// A tensor that follows the batch grows by at most this factor more than the model's own tensors do. One that
/// gathers outputs doubles in the second step already.
const BATCH_SLACK: f64 = 1.25;
/// Fewer calls that grow may be the gathering of outputs and of labels.
const SEVERAL_CALLS: usize = 3;
/// What grows beside a key-value cache at less than one part in this of its rate is the tokens or their mask.
const TOKENS_SHARE: u64 = 10;
/// What `generate` returns is only tokens if it is less than one part in this of the peak. Scores and caches are more.
const RESULTS_SHARE: u64 = 1000;
/// One of these is in the name of a function, class or file on the way to a key-value cache.
const CACHE_WORDS: [&str; 6] = ["cache", "attention", "attn", "kv", "generate", "decode"];

/// Takes out of `growing` whatever has a reason. What is left leaks.
pub(super) fn take_explained(
    attribution: &Attribution,
    steps: &Steps,
    survivors: &Survivors,
    growing: &mut Vec<Growing>,
) -> Vec<Growth> {
    let (clues, labels) = (&attribution.clues, attribution.labels());
    let mut explained = Vec::new();

    if growing.iter().any(|growing| growing.is_remade)
        && let Some(factor) = batch_growth(clues, survivors.marks)
    {
        let longer = take(growing, |growing| {
            growing.is_remade && own_growth(clues, survivors, growing) <= factor * BATCH_SLACK
        });
        explained.extend(summed(Reason::LongerBatches, &longer, labels));
    }

    let cache = take_cache(attribution, survivors, growing);
    // What else a generation gathers, such as its tokens and scores, is its result.
    let cache_per_step = bytes_per_step(&cache);
    growing.retain(|growing| {
        let ends_with_call = growing.is_remade || !cache.is_empty();
        let is_generated = ends_with_call && sites::is_generating(labels, growing.path);
        let is_tokens = growing.per_step.bytes < cache_per_step / TOKENS_SHARE;
        !is_generated && !is_tokens
    });
    explained.extend(summed(Reason::KeyValueCache, &cache, labels));

    let least_leak = clues.history.peaks.allocated / RESULTS_SHARE;
    let results = take(growing, |growing| {
        let mut blocks = survivors.blocks_of(growing.path);
        growing.per_step.bytes < least_leak
            && sites::is_generating(labels, growing.path)
            && blocks.all(|index| clues.stages().of_traced[index] != Stage::Forward)
    });
    explained.extend(summed(Reason::GeneratedTokens, &results, labels));

    if let Some(reason) = reason_for_all(clues, steps, survivors, growing) {
        explained.extend(summed(reason, growing, labels));
        growing.clear();
    }
    explained
}

fn take(growing: &mut Vec<Growing>, is_taken: impl Fn(&Growing) -> bool) -> Vec<Growing> {
    growing
        .extract_if(.., |growing| is_taken(growing))
        .collect()
}

fn bytes_per_step(growing: &[Growing]) -> u64 {
    growing.iter().map(|growing| growing.per_step.bytes).sum()
}

/// `None` if `growing`, which comes fastest first, is empty.
fn summed(reason: Reason, growing: &[Growing], labels: &Labels) -> Option<Growth> {
    Some(Growth {
        reason,
        site: labels
            .get(sites::site(labels, growing.first()?.path))
            .text(),
        bytes_per_step: bytes_per_step(growing),
    })
}

/// The largest factor by which a call of the model has grown from the first interval to the last. `None` unless the
/// batch has grown. Then half of the calls have, or else several from the very first on, as when only a prompt is longer.
fn batch_growth(clues: &Clues, marks: &[Moment]) -> Option<f64> {
    let bytes_by_call = |interval: &[Moment], stage: Stage| {
        let mut bytes: IndexMap<StackId, u64> = IndexMap::default();
        for index in clues.history.born_between(interval[0], interval[1]) {
            if clues.stages().of_traced[index] == stage {
                let allocation = clues.allocation(index);
                *bytes.entry(allocation.stack).or_default() += allocation.requested;
            }
        }
        bytes
    };
    let runs_model = !bytes_by_call(marks, Stage::Forward).is_empty();
    let stage = if runs_model {
        Stage::Forward
    } else {
        Stage::Other
    };
    let first = bytes_by_call(marks, stage);
    let last = bytes_by_call(&marks[marks.len() - 2..], stage);
    let factors: Vec<f64> = last
        .iter()
        .filter_map(|(call, &bytes)| Some(bytes as f64 / (*first.get(call)?).max(1) as f64))
        .collect();
    let grown = factors.iter().filter(|&&factor| factor > 1.0).count();
    let is_most_of_model = runs_model && grown > 0 && grown * 2 >= factors.len();
    let is_from_the_start = grown >= SEVERAL_CALLS && factors[0] > 1.0;
    if is_most_of_model || is_from_the_start {
        factors.into_iter().reduce(f64::max)
    } else {
        None
    }
}

/// The factor by which what the path keeps of a step has grown from the first interval to the last.
fn own_growth(clues: &Clues, survivors: &Survivors, growing: &Growing) -> f64 {
    let bytes_at = |mark| -> u64 {
        let blocks = survivors.made_before(growing.path, mark);
        blocks
            .map(|block| clues.allocation(block.index).requested)
            .sum()
    };
    bytes_at(survivors.intervals()) as f64 / bytes_at(1).max(1) as f64
}

/// A key-value cache is made anew inside the model at each token, and nothing is trained meanwhile. Either a name on
/// its path gives it away, or it comes as a pair of paths that grow alike: the keys and the values.
fn take_cache(
    attribution: &Attribution,
    survivors: &Survivors,
    growing: &mut Vec<Growing>,
) -> Vec<Growing> {
    let (clues, labels) = (&attribution.clues, attribution.labels());
    let stages = clues.stages();
    let last_step =
        survivors.marks[survivors.intervals() - 1]..survivors.marks[survivors.intervals()];
    let mut passes = stages.passes.iter();
    if passes.any(|pass| pass.stage != Stage::Forward && last_step.contains(&pass.first)) {
        return Vec::new();
    }
    let is_in_model = |growing: &Growing| {
        let mut blocks = survivors.blocks_of(growing.path);
        growing.is_remade && blocks.all(|index| stages.of_traced[index] == Stage::Forward)
    };
    let mut paths_by_rate: Map<u64, usize> = Map::default();
    for growing in growing.iter().filter(|growing| is_in_model(growing)) {
        *paths_by_rate.entry(growing.per_step.bytes).or_default() += 1;
    }
    take(growing, |growing| {
        let mut path = labels.path(growing.path).iter();
        if is_in_model(growing) {
            paths_by_rate[&growing.per_step.bytes].is_multiple_of(2)
                || path.any(|&label| mentions(labels.get(label), &CACHE_WORDS))
        } else {
            // A beam search copies the cache after each token, outside the model.
            growing.is_remade
                && sites::is_generating(labels, growing.path)
                && path.any(|&label| mentions(labels.get(label), &["cache"]))
        }
    })
}

fn mentions(label: &Label, words: &[&str]) -> bool {
    let text = label.to_string().to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}

fn reason_for_all(
    clues: &Clues,
    steps: &Steps,
    survivors: &Survivors,
    growing: &[Growing],
) -> Option<Reason> {
    if growing.is_empty() {
        return None;
    }
    let (gained, freed_per_step) = (bytes_per_step(growing), drain(clues, survivors));
    let replaces_them =
        freed_per_step >= gained - gained / NET_SHARE && freed_per_step / MOST_SHRINKING <= gained;
    if replaces_them {
        Some(Reason::Replacement { freed_per_step })
    } else if steps.source.is_repetition() && only_fills(clues, &steps.marks, gained) {
        Some(Reason::Filling)
    } else {
        None
    }
}

/// The bytes that a typical step frees of what is no longer being made. The median leaves out a single large free, and
/// the first interval is left out since it frees what the first step happened to hold.
fn drain(clues: &Clues, survivors: &Survivors) -> u64 {
    let (history, marks) = (&clues.history, survivors.marks);
    let is_finished = |blocks: &&Vec<Survivor>| blocks.iter().all(|block| block.first_live == 0);
    let finished = survivors.by_path.values().filter(is_finished).flatten();
    let older = history.traced..history.allocations.len();

    let mut freed = vec![0; marks.len() + 1];
    for index in finished.map(|block| block.index).chain(older) {
        let block = &history.allocations[index];
        freed[marks.partition_point(|&mark| mark < block.released)] += block.size;
    }
    let by_interval = &mut freed[2..marks.len()];
    by_interval.sort_unstable();
    by_interval[(by_interval.len() - 1) / 2]
}

/// Whether the loop does little but make what it keeps, as `[torch.randn(size) * 2 for _ in range(32)]` does, or
/// prepares a model that runs only later.
fn only_fills(clues: &Clues, marks: &[Moment], kept_per_step: u64) -> bool {
    let intervals = marks.len() - 1;
    let made = clues.history.born_between(marks[0], marks[intervals]);
    let stages = &clues.stages().of_traced;
    let runs_model = stages[made.clone()].contains(&Stage::Forward);
    if !runs_model && stages[made.end..].contains(&Stage::Forward) {
        return true;
    }
    let blocks_of_work = if runs_model {
        MODEL_BLOCKS
    } else {
        WORK_BLOCKS
    };
    let made_bytes: u64 = made.clone().map(|index| clues.allocation(index).size).sum();
    made.len() < blocks_of_work * intervals
        && kept_per_step >= made_bytes / intervals as u64 / KEPT_SHARE
}

//! The lines that are named for a leak.

use std::cmp::Reverse;

use super::{Culprit, Growing, Keeper, Leak};
use crate::attribute::{Attribution, Label, LabelId, Labels, PathId, Stage};
use crate::model::{IndexMap, Moment, Role, Set};

/// A line stands for those around it if all but one part in this of their leaked bytes were made through it.
const STRAY_SHARE: u64 = 10;
/// The function in which the Trainer of transformers joins the outputs of an evaluation.
const TRAINER_GATHERS: &str = "nested_concat";

/// The innermost line of the user's own files, or else the path's usual site.
pub fn site(labels: &Labels, path: PathId) -> LabelId {
    let own = |&label: &LabelId| labels.get(label).is_users_own();
    trainers_gathering(labels, path)
        .or_else(|| labels.path(path).iter().copied().rfind(own))
        .unwrap_or_else(|| labels.site(path))
}

fn trainers_gathering(labels: &Labels, path: PathId) -> Option<LabelId> {
    let mut steps = labels.path(path).iter().copied();
    steps.rfind(|&label| function(labels.get(label)) == TRAINER_GATHERS)
}

/// Whether the path leads through a model's `generate`.
pub fn is_generating(labels: &Labels, path: PathId) -> bool {
    let mut steps = labels.path(path).iter().map(|&label| labels.get(label));
    steps.any(|label| function(label) == "generate")
}

/// Its name without its class.
fn function(label: &Label) -> &str {
    label.name.rsplit('.').next().unwrap_or_default()
}

/// `growing` comes fastest first, and so does the result.
pub(super) fn by_site(growing: &[Growing], labels: &Labels) -> Vec<Leak> {
    let mut sites: IndexMap<LabelId, Leak> = IndexMap::default();
    for &Growing { path, per_step, .. } in growing {
        let site = site(labels, path);
        let leak = sites.entry(site).or_insert_with(|| Leak {
            site: labels.get(site).text(),
            bytes_per_step: 0,
            stack: labels.call_path(path).spelled(),
        });
        leak.bytes_per_step += per_step.bytes;
    }
    let mut leaks: Vec<Leak> = sites.into_values().collect();
    leaks.sort_by(|a, b| {
        b.bytes_per_step
            .cmp(&a.bytes_per_step)
            .then_with(|| a.site.cmp(&b.site))
    });
    leaks
}

/// `growing` comes fastest first. `None` if it is empty.
pub(super) fn culprit(
    attribution: &mut Attribution,
    marks: &[Moment],
    growing: &[Growing],
) -> Option<Culprit> {
    let fastest = growing.first()?;
    let around_loop = lines_around_loop(attribution, marks);
    let labels = attribution.labels();
    let gathering = trainers_gathering(labels, fastest.path);
    let keeper = match gathering {
        Some(_) => Keeper::Trainer,
        None if fastest.is_remade => Keeper::GrowingTensor,
        None => Keeper::Reference,
    };
    let line = gathering
        .or_else(|| shared_line(labels, growing, around_loop))
        .unwrap_or_else(|| site(labels, fastest.path));
    Some(Culprit {
        site: labels.get(line).text(),
        keeper,
    })
}

/// How many lines, from the outermost on, the whole of the last step runs through. Backward has its own thread.
fn lines_around_loop(attribution: &mut Attribution, marks: &[Moment]) -> usize {
    let last = marks.len() - 1;
    let history = attribution.clues.history.clone();
    let mut paths = Set::default();
    for index in history.born_between(marks[last - 1], marks[last]) {
        if attribution.clues.stages().of_traced[index] != Stage::Backward {
            paths.insert(attribution.path(index));
        }
    }
    let mut paths = paths.iter().map(|&path| attribution.labels().path(path));
    let one = paths.next().unwrap_or_default();
    let in_common = |other: &[LabelId]| one.iter().zip(other).take_while(|(a, b)| a == b).count();
    paths.map(in_common).min().unwrap_or(one.len())
}

/// The innermost of the user's own lines that the leaked stacks share. Here that is `train.py:20`:
///
/// ```text
/// 100%  <module> train.py:40                around the loop, so it says nothing: its largest branch is taken
///  80%  ├─ main train.py:20                 loss = model(batch).loss
///  30%  │  ├─ forward model.py:61           the stacks part here, inside the model
///  50%  │  └─ …
///  20%  └─ main train.py:19                 batch = next(batches).cuda()
/// ```
fn shared_line(labels: &Labels, growing: &[Growing], around_loop: usize) -> Option<LabelId> {
    let mut through: Vec<&Growing> = growing.iter().collect();
    let mut shared = None;
    for depth in 0.. {
        let line_of = |growing: &Growing| labels.path(growing.path).get(depth).copied();
        let mut branches: IndexMap<Option<LabelId>, u64> = IndexMap::default();
        for growing in &through {
            *branches.entry(line_of(growing)).or_default() += growing.per_step.bytes;
        }
        let largest = branches.iter().min_by_key(|&(_, &bytes)| Reverse(bytes));
        let Some((&Some(line), &bytes)) = largest else {
            break;
        };
        let (label, all) = (labels.get(line), branches.values().sum::<u64>());
        let is_in_model = label.role == Role::Module || function(label) == "forward";
        let stands_for_all = if is_in_model {
            branches.len() == 1
        } else {
            depth <= around_loop || bytes >= all - all / STRAY_SHARE
        };
        if !stands_for_all {
            break;
        }
        if label.is_users_own() {
            shared = Some(line);
        }
        through.retain(|growing| line_of(growing) == Some(line));
    }
    shared
}

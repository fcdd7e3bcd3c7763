//! A leak, cured by keeping nothing of a step on the device.

use super::change::Change;
use super::finding::Waste;
use super::proposal::{Cost, Proposal};
use crate::analysis::Leaks;
use crate::attribute::{Attribution, Category};
use crate::model::{FrameId, Metric, Moment, Set};

pub fn leak(attribution: &mut Attribution, leaks: &Leaks) -> Option<Proposal> {
    let (culprit, evidence) = (leaks.culprit.as_ref()?, &leaks.evidence);
    let marks = &evidence.steps.as_ref()?.marks;
    let mut change = until_replaced(attribution, marks, &evidence.kept);
    for &index in &evidence.remade {
        change.remove(index);
    }
    for index in leaked_earlier(attribution, *marks.last()?, &evidence.kept) {
        change.remove(index);
    }
    Some(Proposal {
        waste: Waste::Leak {
            bytes_per_step: leaks.tree.total().bytes,
            keeper: culprit.keeper,
        },
        site: Some(culprit.site.clone()),
        change,
        is_exact: false,
        cost: Cost::OneLine,
    })
}

/// What the same lines leaked before the trace began: the older blocks that have the Python stack of a `kept` one,
/// and are still there at `last_mark`.
fn leaked_earlier(attribution: &mut Attribution, last_mark: Moment, kept: &[usize]) -> Vec<usize> {
    let clues = &attribution.clues;
    let code = |index: usize| clues.code(clues.allocation(index).stack);
    let mut leaking: Set<&[FrameId]> = kept.iter().map(|&index| code(index)).collect();
    // Blocks without a stack have nothing in common.
    leaking.retain(|code| !code.is_empty());
    let mut earlier = Vec::new();
    for index in clues.history.traced..clues.history.allocations.len() {
        let block = clues.allocation(index);
        let has_lasted = block.is_older() && block.is_live(Metric::Allocated, last_mark);
        if has_lasted && leaking.contains(code(index)) {
            earlier.push(index);
        }
    }
    earlier.retain(|&index| !is_made_once(attribution, index));
    earlier
}

/// Ends each of `blocks` once the next step has made its own. That is when a loop's variable lets go of them, if
/// nothing else holds them. A function's variable lets go sooner, so the saving errs on the low side.
///
/// ```text
/// marks                  0           1           2
/// before     [=====================================
///                [=================================
///                           [======================
///                               [==================
/// after      [==================]
///                [==============]
///                           [======================
///                               [==================
/// ```
pub fn until_replaced(attribution: &mut Attribution, marks: &[Moment], blocks: &[usize]) -> Change {
    let history = attribution.clues.history.clone();
    let step_of =
        |index: usize| marks.partition_point(|&mark| mark < history.allocations[index].born);
    let mut last_births = vec![None; marks.len() + 2];
    for &index in blocks {
        let last = &mut last_births[step_of(index)];
        *last = Some(history.allocations[index].born).max(*last);
    }
    let mut change = Change::default();
    for &index in blocks {
        let step = step_of(index);
        if step <= 1 && is_made_once(attribution, index) {
            continue;
        }
        let replaced = last_births[step + 1].or(marks.get(step + 1).copied());
        if let Some(moment) = replaced {
            change.end_at(index, Moment::after(moment.index()));
        }
    }
    change
}

/// What the first step makes for good may have the same stack as what leaks.
fn is_made_once(attribution: &mut Attribution, index: usize) -> bool {
    attribution.origin(index).category == Category::WORKSPACE
}

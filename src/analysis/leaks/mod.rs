//! Call paths whose live bytes keep growing from step to step. Surviving is not leaking: what is made once,
//! or stops growing, is not reported.
//!
//! `steps` finds one mark per step. Each call path then gets a ledger of how its live memory changes from mark to
//! mark, and `growth` judges the ledgers.

mod growth;
mod repetition;
mod steps;

pub use steps::StepSource;

use std::cmp::Reverse;

use super::{Amount, Analysis, Query, QueryError, Tree};
use crate::attribute::{Attribution, LabelId, Labels, PathId};
use crate::model::{DeviceId, IndexMap, Moment, Text};
use growth::Ledger;

/// Two intervals between steps are the least that can show something growing and going on growing.
const MIN_STEPS: usize = 3;
const ROOT: &str = "per step";

/// One site that keeps growing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Leak {
    /// The innermost frame of the user's code.
    pub site: Text,
    /// Its mean growth, leaving out the first step in which it grew.
    pub bytes_per_step: u64,
    /// Its fastest-growing call path, outermost first.
    pub stack: Vec<Text>,
}

/// The result of looking for leaks on one device.
#[derive(Clone)]
#[non_exhaustive]
pub struct Leaks {
    /// The input's name.
    pub path: Text,
    /// `None` if the file has no device.
    pub device: Option<DeviceId>,
    /// The GPU that the stand-in played, if the figures are predictions.
    pub predicted_for: Option<Text>,
    /// How many steps were found.
    pub steps: usize,
    /// What the steps were found from, if there are any.
    pub steps_from: Option<StepSource>,
    /// Fastest first.
    pub leaks: Vec<Leak>,
    /// Growth per step, by call path.
    pub tree: Tree,
    /// How many files were looked at, of which this is the worst.
    pub(crate) files: usize,
}

impl Leaks {
    pub(crate) const MIN_STEPS: usize = MIN_STEPS;

    /// Whether the trace has enough steps to tell a leak from warm-up.
    pub fn can_tell(&self) -> bool {
        self.steps >= MIN_STEPS
    }
}

/// A call path that leaks.
struct Growing {
    path: PathId,
    per_step: Amount,
}

impl Analysis {
    /// Looks for leaks on the device that `query` chooses.
    pub fn leaks(&self, query: &Query) -> Result<Leaks, QueryError> {
        Ok(match self.choose_device(query)? {
            Some(device) => self.leaks_of(device, query),
            None => Leaks {
                path: self.name.clone(),
                device: None,
                predicted_for: self.predicted_for(),
                steps: 0,
                steps_from: None,
                leaks: Vec::new(),
                tree: Tree::empty(ROOT),
                files: 1,
            },
        })
    }

    pub(super) fn leaks_of(&self, device: usize, query: &Query) -> Leaks {
        self.with_attribution(device, &query.naming, |attribution| {
            let found = steps::find(&attribution.clues);
            let growing = match &found.enough {
                Some(steps) => growing_paths(attribution, &steps.marks),
                None => Vec::new(),
            };
            // Finding nothing between micro-batches says nothing of what each optimizer step leaves behind. So
            // without a leak, the answer is that the longer steps are too few.
            let steps = if growing.is_empty() {
                found.too_few.or(found.enough)
            } else {
                found.enough
            };

            let labels = attribution.labels();
            Leaks {
                path: self.name.clone(),
                device: Some(attribution.clues.device().id.clone()),
                predicted_for: self.predicted_for(),
                steps: steps.as_ref().map_or(0, |steps| steps.marks.len()),
                steps_from: steps.map(|steps| steps.source),
                leaks: by_site(&growing, labels),
                tree: Tree::fold(
                    ROOT,
                    labels,
                    growing
                        .iter()
                        .map(|leak| (labels.path(leak.path), leak.per_step)),
                ),
                files: 1,
            }
        })
    }
}

/// Fastest first.
fn growing_paths(attribution: &mut Attribution, marks: &[Moment]) -> Vec<Growing> {
    let mut growing = Vec::new();
    for (path, ledger) in ledgers(attribution, marks) {
        if let Some(per_step) = ledger.growth_per_step(marks.len() - 1) {
            growing.push(Growing { path, per_step });
        }
    }
    growing.sort_by_key(|leak| Reverse(leak.per_step.bytes));
    growing
}

/// A block is entered at the first mark at which it is live, and taken out at the first at which it is not.
///
/// ```text
/// marks   0         1         2         3
/// block        [===========================]      +1 at mark 1, and -1 at mark 4, which is past the end
/// block                  [========]               +1 at mark 2, and -1 at mark 3
/// block               [====]                      like most, live at no mark, and so in no ledger
/// ```
fn ledgers(attribution: &mut Attribution, marks: &[Moment]) -> IndexMap<PathId, Ledger> {
    let history = attribution.clues.history.clone();
    let mut ledgers: IndexMap<PathId, Ledger> = IndexMap::default();
    // Allocations come in order of birth, so this only moves forward.
    let mut first_live = 0;
    for (index, allocation) in history.traced().iter().enumerate() {
        while marks
            .get(first_live)
            .is_some_and(|&mark| mark < allocation.born)
        {
            first_live += 1;
        }
        let is_live_at = |step: usize| {
            marks
                .get(step)
                .is_some_and(|&mark| mark < allocation.released)
        };
        if !is_live_at(first_live) {
            continue;
        }
        // Few blocks outlast two marks, so the search is seldom needed.
        let first_dead = if is_live_at(first_live + 1) {
            marks.partition_point(|&mark| mark < allocation.released)
        } else {
            first_live + 1
        };
        let ledger = ledgers.entry(attribution.path(index)).or_default();
        ledger.add_block(allocation.size, first_live..first_dead);
    }
    ledgers
}

/// `growing` comes fastest first, and so does the result.
fn by_site(growing: &[Growing], labels: &Labels) -> Vec<Leak> {
    let mut sites: IndexMap<LabelId, Leak> = IndexMap::default();
    for &Growing { path, per_step } in growing {
        let site = labels.site(path);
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

//! Call paths whose live bytes keep growing from step to step. Surviving is not leaking: what is made once,
//! or stops growing, is not reported.

use serde::Serialize;

use super::steps::{self, MIN_STEPS};
use super::{Amount, Analysis, Query, QueryError, Tree};
use crate::attribute::{Attribution, LabelId, PathId};
use crate::model::{DeviceId, IndexMap};

const MIN_UNEVEN_RISES: usize = 7;

/// One site that keeps growing.
#[derive(Clone, Debug, Serialize)]
pub struct Leak {
    /// The innermost frame of the user's code.
    pub site: String,
    /// Its mean growth, leaving out the first step in which it grew.
    pub bytes_per_step: u64,
    /// Its fastest-growing call path, outermost first.
    pub stack: Vec<String>,
}

/// The result of looking for leaks on one device.
pub struct Leaks {
    /// The input's name.
    pub path: String,
    /// `None` if the file has no device.
    pub device: Option<DeviceId>,
    /// How many steps were found.
    pub steps: usize,
    /// What the steps were found from, in words.
    pub steps_from: String,
    /// Fastest first.
    pub leaks: Vec<Leak>,
    /// Growth per step, by call path.
    pub tree: Tree,
    /// How many files were looked at, of which this is the worst.
    pub(crate) files: usize,
}

impl Leaks {
    /// Whether the trace has enough steps to tell a leak from warm-up.
    pub fn can_tell(&self) -> bool {
        self.steps >= MIN_STEPS
    }

    pub(crate) const MIN_STEPS: usize = MIN_STEPS;

    pub(super) fn find(path: &str, attribution: &mut Attribution) -> Self {
        let steps = steps::find(attribution);
        let intervals = steps.marks.len().saturating_sub(1);
        let mut changes: IndexMap<PathId, Vec<Change>> = IndexMap::default();
        if steps.marks.len() >= MIN_STEPS {
            let mut born = 0;
            for allocation in attribution.history.traced() {
                while steps
                    .marks
                    .get(born)
                    .is_some_and(|&mark| mark < allocation.born)
                {
                    born += 1;
                }
                let outlasts = |step: usize| {
                    steps
                        .marks
                        .get(step)
                        .is_some_and(|&mark| mark < allocation.released)
                };
                if outlasts(born) {
                    let freed = if outlasts(born + 1) {
                        steps
                            .marks
                            .partition_point(|&mark| mark < allocation.released)
                    } else {
                        born + 1
                    };
                    let changes = changes.entry(attribution.path(allocation)).or_default();
                    add(changes, born, allocation.size as i64, 1);
                    add(changes, freed, -(allocation.size as i64), -1);
                }
            }
        }
        let growing = changes
            .into_iter()
            .filter_map(|(path, changes)| Some((path, growth_per_step(changes, intervals)?)));
        let mut growing: Vec<_> = growing.collect();
        growing.sort_by_key(|&(_, amount)| std::cmp::Reverse(amount.bytes));

        let labels = attribution.labels();
        let mut sites: IndexMap<LabelId, Leak> = IndexMap::default();
        for &(path, amount) in &growing {
            let site = labels.site(path);
            let leak = sites.entry(site).or_insert_with(|| Leak {
                site: labels.get(site).to_string(),
                bytes_per_step: 0,
                stack: labels.spelled(path),
            });
            leak.bytes_per_step += amount.bytes;
        }
        let mut leaks: Vec<_> = sites.into_values().collect();
        leaks.sort_by(|a, b| (b.bytes_per_step, &a.site).cmp(&(a.bytes_per_step, &b.site)));
        // Finding nothing between micro-batches says nothing of what each optimizer step leaves behind.
        let steps = steps
            .coarser
            .filter(|_| leaks.is_empty())
            .unwrap_or((steps.marks.len(), steps.source));
        Self {
            path: path.into(),
            device: Some(attribution.device.id.clone()),
            steps: steps.0,
            steps_from: steps.1,
            leaks,
            files: 1,
            tree: Tree::fold(
                "per step",
                labels,
                growing
                    .iter()
                    .map(|&(path, amount)| (labels.path(path), amount)),
            ),
        }
    }
}

impl Analysis {
    /// Looks for leaks on the device that `query` chooses.
    pub fn leaks(&self, query: &Query) -> Result<Leaks, QueryError> {
        Ok(match self.choose_device(query)? {
            Some(device) => Leaks::find(&self.name, &mut self.attribution(device, &query.naming)),
            None => Leaks {
                path: self.name.clone(),
                device: None,
                steps: 0,
                steps_from: String::new(),
                leaks: Vec::new(),
                files: 1,
                tree: Tree::empty("per step"),
            },
        })
    }
}

/// A step, and the net change in one path's bytes and blocks from the step before.
type Change = (usize, i64, i64);

/// A path's blocks mostly come and go at the same few steps, so merging with the last entries keeps lists short.
fn add(changes: &mut Vec<Change>, step: usize, bytes: i64, blocks: i64) {
    match changes
        .iter_mut()
        .rev()
        .take(2)
        .find(|change| change.0 == step)
    {
        Some(change) => *change = (step, change.1 + bytes, change.2 + blocks),
        None => changes.push((step, bytes, blocks)),
    }
}

/// `None` unless the changes, at steps `1..=intervals`, show steady growth up to the end.
fn growth_per_step(mut changes: Vec<Change>, intervals: usize) -> Option<Amount> {
    changes.retain(|(step, ..)| (1..=intervals).contains(step));
    changes.sort_unstable();
    let mut net = Vec::new();
    changes
        .into_iter()
        .for_each(|(step, bytes, blocks)| add(&mut net, step, bytes, blocks));

    let (first, last) = match steady_rise(&net, |change| change.2, intervals) {
        Some(rise) => rise,
        // One block that is made anew, ever larger. Batches of varying size often rise for a few steps, but not evenly.
        None => steady_rise(&net, |change| change.1, intervals).filter(|_| {
            let rises = || net.iter().map(|change| change.1).filter(|&bytes| bytes > 0);
            let is_even = rises().max() <= rises().min().map(|least| least + least / 2);
            rises().count() + 1 >= intervals
                && rises().count() >= if is_even { 3 } else { MIN_UNEVEN_RISES }
        })?,
    };
    let later = net.iter().filter(|&&(step, ..)| step > first);
    let (bytes, blocks) = later.fold((0, 0), |(bytes, blocks), change| {
        (bytes + change.1, blocks + change.2)
    });
    let span = (last - first) as u64;
    (bytes > 0).then(|| Amount::new(bytes as u64 / span, (blocks.max(0) as u64).div_ceil(span)))
}

/// The first and last steps at which `amount` rises, if it does so often, seldom falls, and has not stopped.
fn steady_rise(
    net: &[Change],
    amount: fn(&Change) -> i64,
    intervals: usize,
) -> Option<(usize, usize)> {
    let rises: Vec<&Change> = net.iter().filter(|change| amount(change) > 0).collect();
    let [&(first, ..), .., &(last, ..)] = rises[..] else {
        return None;
    };
    let (gained, overall) = (
        rises.iter().copied().map(amount).sum::<i64>(),
        net.iter().map(amount).sum::<i64>(),
    );
    let period = (last - first).div_ceil(rises.len() - 1);
    let goes_on = last + period + usize::from(intervals >= 12) > intervals;
    (goes_on && rises.len() >= intervals.min(3) && overall >= gained - gained / 4)
        .then_some((first, last))
}

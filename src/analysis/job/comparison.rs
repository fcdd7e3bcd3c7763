//! Compares two jobs: judges every rank, and chooses the one pair of files that the diff shows.

use super::{Job, Recordings};
use crate::analysis::{Allowance, Diff, Excess, Gate, Measured, Note, Query};
use crate::model::{DeviceId, Metric};

/// What the later job must stay within.
#[derive(Clone, Copy)]
pub struct Limits {
    pub increase: Option<Allowance>,
    /// In bytes.
    pub budget: Option<u64>,
}

/// The file of each job that a diff shows.
pub struct Shown {
    pub before: usize,
    pub after: usize,
    /// Set if one device is to blame, and both files have it.
    device: Option<DeviceId>,
}

/// The figures that the diff is about, by file.
struct Figures {
    metric: Metric,
    before: Vec<Measured>,
    after: Vec<Measured>,
}

pub fn compare_jobs<R: Recordings>(
    before: &R,
    after: &R,
    query: &Query,
    limits: Limits,
) -> Result<(Diff, Shown), R::Error> {
    let (old_job, new_job) = (before.job(), after.job());
    // A baseline saved for one metric is compared on that metric.
    let metric = old_job.metric(query);
    let figures = Figures {
        metric,
        before: measure(before, metric, query)?,
        after: measure(after, metric, query)?,
    };
    let unreadable = [&old_job.unreadable[..], &new_job.unreadable[..]].concat();
    let gate = strictest_gate(&figures, new_job, query, limits)
        .map(|gate| gate.with_unreadable(&unreadable));

    let shown = match culprit(&figures, gate.as_ref(), query) {
        Some(culprit) => show_culprit(&culprit, &figures, old_job, new_job, query),
        None => Shown {
            before: old_job.worst(query),
            after: new_job.worst(query),
            device: None,
        },
    };
    let query = Query {
        metric: Some(metric),
        device: shown.device.clone().or(query.device.clone()),
        ..query.clone()
    };
    let old = before
        .open(shown.before)?
        .breakdown(&query)
        .map_err(|error| old_job.refusal(shown.before, error))?;
    let new = after
        .open(shown.after)?
        .breakdown(&query)
        .map_err(|error| new_job.refusal(shown.after, error))?;

    let (old_name, new_name) = (
        &old_job.files[shown.before].path,
        &new_job.files[shown.after].path,
    );
    let mut diff = Diff {
        gate,
        unreadable,
        ..Diff::new((old_name, old.as_ref()), (new_name, new.as_ref()))
    };
    if new_job.files.len() < old_job.files.len() {
        diff.notes.push(Note::FewerFiles {
            before: old_job.files.len(),
            after: new_job.files.len(),
        });
    }
    diff.notes.extend(old_job.passed_over_note());
    diff.notes.extend(new_job.passed_over_note());
    Ok((diff, shown))
}

/// Summaries hold the peaks. Any other moment takes a second look at every file.
fn measure<R: Recordings>(
    recordings: &R,
    metric: Metric,
    query: &Query,
) -> Result<Vec<Measured>, R::Error> {
    let files = &recordings.job().files;
    if query.is_of_peaks() {
        return Ok(files
            .iter()
            .map(|file| file.measure_shown_peaks(metric, query))
            .collect());
    }
    recordings.visit_all(|file, analysis| analysis.measure_moment(&files[file], metric, query))
}

/// A gate that is exceeded, else one that could not be checked, else one that is passed.
fn strictest_gate(figures: &Figures, after: &Job, query: &Query, limits: Limits) -> Option<Gate> {
    let mut gates = Vec::new();
    if let Some(allowance) = limits.increase {
        gates.push(Gate::increase(
            &figures.before,
            &figures.after,
            figures.metric,
            allowance,
        ));
    }
    if let Some(budget) = limits.budget {
        gates.push(Gate::budget(
            &after.measure_peaks(figures.metric, query),
            figures.metric,
            budget,
        ));
    }
    gates
        .into_iter()
        .min_by_key(|gate| (gate.exceeded.is_empty(), gate.is_passed()))
}

/// The device that fails the gate by most, or else, among several files, the one that grew most.
fn culprit(figures: &Figures, gate: Option<&Gate>, query: &Query) -> Option<Excess> {
    if query.device.is_some() {
        return None;
    }
    if let Some(excess) = gate.and_then(|gate| gate.exceeded.first()) {
        // A budget also judges the saved states that were passed over, which come last and cannot be shown.
        return if excess.file < figures.after.len() {
            Some(excess.clone())
        } else {
            None
        };
    }
    if figures.after.len() == 1 {
        return None;
    }
    let growth = Gate::increase(
        &figures.before,
        &figures.after,
        figures.metric,
        Allowance::Bytes(0),
    );
    growth.exceeded.into_iter().next()
}

fn show_culprit(
    culprit: &Excess,
    figures: &Figures,
    old_job: &Job,
    new_job: &Job,
    query: &Query,
) -> Shown {
    let counterpart = Gate::counterpart(&figures.before, &figures.after, culprit.file);
    let (before, after) = (
        counterpart.unwrap_or_else(|| old_job.worst(query)),
        culprit.file,
    );
    let files = [&old_job.files[before], &new_job.files[after]];
    let is_in_both = files.iter().all(|file| {
        file.devices
            .iter()
            .any(|held| held.device == culprit.device)
    });
    Shown {
        before,
        after,
        device: if is_in_both {
            Some(culprit.device.clone())
        } else {
            None
        },
    }
}

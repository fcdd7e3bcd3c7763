//! The report on a whole job, and those on each of its files.

use super::ranks::Surplus;
use super::{Job, Ranks, Recordings, Refusal};
use crate::analysis::{Analysis, At, Gate, Query, Report};
use crate::model::Metric;

/// The worst file's report, widened to all of them. `budget` is a limit in bytes on every peak.
pub fn report_on_job<R: Recordings>(
    recordings: &R,
    query: &Query,
    budget: Option<u64>,
) -> Result<Report, R::Error> {
    let job = recordings.job();
    let (worst, metric) = (job.worst(query), job.metric(query));
    let analysis = recordings.open(worst)?;
    let mut report = analysis
        .report_with(job.files[worst].clone(), query)
        .map_err(|error| job.refusal(worst, error))?;
    report.files = job.files.clone();
    report.shown = worst;
    report.unreadable = job.unreadable.clone();
    report.notes.extend(job.passed_over_note());
    if let Some(budget) = budget {
        let gate = Gate::budget(&job.measure_peaks(metric, query), metric, budget);
        report.gate = Some(gate.with_unreadable(&job.unreadable));
    }
    if job.is_many() {
        report.ranks = Ranks::new(&job.files, metric, query);
    }
    if let (Some(ranks), Some(breakdown)) = (&mut report.ranks, &report.breakdown)
        && ranks.median != ranks.worst
    {
        let median = if ranks.median.file == worst {
            analysis
        } else {
            recordings.open(ranks.median.file)?
        };
        // What was asked of the worst rank, such as its out-of-memory, may not exist on the median one.
        if let Ok(typical) = median.breakdown_of(
            ranks.median.device,
            &Query {
                at: At::Peak,
                ..query.clone()
            },
        ) {
            ranks.surplus = Some(Surplus::new(&typical.tree, &breakdown.tree));
        }
    }
    Ok(report)
}

/// Makes the report of each file of a job.
pub struct FileReports<'a> {
    job: &'a Job,
    query: &'a Query,
    /// A limit in bytes on every peak of `metric`.
    budget: Option<u64>,
    metric: Metric,
}

impl Job {
    pub fn file_reports<'a>(&'a self, query: &'a Query, budget: Option<u64>) -> FileReports<'a> {
        FileReports {
            job: self,
            query,
            budget,
            metric: self.metric(query),
        }
    }
}

impl FileReports<'_> {
    /// `analysis` is that of `file`. If it lacks what the query asks for, the report is on its own peak.
    pub fn report(&self, file: usize, analysis: &Analysis) -> Result<Report, Refusal> {
        let summary = &self.job.files[file];
        let mut report = analysis
            .report_with(summary.clone(), self.query)
            .or_else(|_| analysis.report_with(summary.clone(), &self.query.of_peak(None, None)))
            .map_err(|error| self.job.refusal(file, error))?;
        if let Some(budget) = self.budget {
            report.gate = Some(Gate::budget(
                &[summary.measure_peaks(self.metric, self.query)],
                self.metric,
                budget,
            ));
        }
        Ok(report)
    }
}

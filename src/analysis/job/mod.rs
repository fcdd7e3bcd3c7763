//! A job is the recordings of one run, usually one per rank. This chooses among them: the worst, the median, and
//! the two that a diff shows.
//!
//! All recordings together may not fit in memory, so choices are made on summaries, and whoever has read the files
//! hands over the few that are needed whole.

mod comparison;
mod ranks;
mod reports;

pub use comparison::{Limits, compare_jobs};
pub use ranks::{Rank, Ranks, Severity};
pub use reports::report_on_job;

use std::cmp::Reverse;

use super::{Analysis, FileSummary, Leaks, Measured, Note, Query, QueryError};
use crate::model::{Metric, Text};

#[derive(Default)]
pub struct Job {
    /// In the order of the inputs; never empty. A file is a position among them.
    pub files: Vec<FileSummary>,
    /// Saved states that lay among the recordings. They are not ranks.
    pub passed_over: Vec<FileSummary>,
    /// The names of inputs that are, or may be, recordings and could not be read.
    pub unreadable: Vec<Text>,
    /// One of those certainly is a recording.
    pub has_damaged_file: bool,
}

/// The whole recordings behind a job.
pub trait Recordings: Sync {
    type Error: From<Refusal>;

    fn job(&self) -> &Job;

    fn open(&self, file: usize) -> Result<Analysis, Self::Error>;

    /// Calls `each` on every file, and returns the answers in order.
    fn visit_all<T: Send>(
        &self,
        each: impl Fn(usize, &Analysis) -> T + Sync,
    ) -> Result<Vec<T>, Self::Error>;
}

/// A file of a job cannot answer the query.
pub struct Refusal {
    pub name: Text,
    pub error: QueryError,
}

impl Job {
    /// Whether it has several recordings, counting the damaged ones.
    pub fn is_many(&self) -> bool {
        self.files.len() > 1 || self.has_damaged_file
    }

    /// The file with the device that ran out of memory, else with the highest peak. The first wins a tie.
    pub fn worst(&self, query: &Query) -> usize {
        let severity = |&file: &usize| (self.files[file].severity(query), Reverse(file));
        (0..self.files.len()).max_by_key(severity).unwrap_or(0)
    }

    /// The counter on which files are compared: the query's, or else the one that the worst file was saved for.
    fn metric(&self, query: &Query) -> Metric {
        self.files[self.worst(query)].metric(query)
    }

    /// The `limit` worst files, worst first.
    pub fn worst_files(&self, query: &Query, limit: usize) -> Vec<usize> {
        let worst = self.worst(query);
        let query = Query {
            metric: Some(self.metric(query)),
            ..query.clone()
        };
        let mut files: Vec<usize> = (0..self.files.len()).collect();
        files.sort_by_key(|&file| (file != worst, Reverse(self.files[file].severity(&query))));
        files.truncate(limit);
        files
    }

    /// The fastest leak of any file; with none, the fastest other growth, or else the first file that has enough steps.
    /// `answers` are by file.
    pub fn worst_leaks(
        &self,
        mut answers: Vec<Result<Leaks, QueryError>>,
    ) -> Result<Leaks, Refusal> {
        let urgency = |&file: &usize| {
            let found = answers[file].as_ref().ok().map(|leaks| {
                let other = leaks
                    .other_growth
                    .first()
                    .map(|growth| growth.bytes_per_step);
                (leaks.tree.total().bytes, other, leaks.can_tell())
            });
            (found, Reverse(file))
        };
        let worst = (0..answers.len()).max_by_key(urgency).unwrap_or(0);
        let leaks = answers
            .swap_remove(worst)
            .map_err(|error| self.refusal(worst, error))?;
        Ok(Leaks {
            path: self.files[worst].path.clone(),
            files: self.files.len(),
            ..leaks
        })
    }

    /// Of every file, and then of the saved states that were passed over: one may be all that is left of a rank.
    fn measure_peaks(&self, metric: Metric, query: &Query) -> Vec<Measured> {
        self.files
            .iter()
            .chain(&self.passed_over)
            .map(|file| file.measure_peaks(metric, query))
            .collect()
    }

    fn passed_over_note(&self) -> Option<Note> {
        let (first, others) = self.passed_over.split_first()?;
        Some(Note::SavedStatesPassedOver {
            first: first.path.clone(),
            more: others.len(),
        })
    }

    fn refusal(&self, file: usize, error: QueryError) -> Refusal {
        Refusal {
            name: self.files[file].path.clone(),
            error,
        }
    }
}

//! Reads many inputs in parallel. Of each, only a summary is kept, so memory follows the number of workers.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;

use super::inputs::{self, Input};
use super::{Exit, Failure};
use crate::analysis::{Analysis, FileSummary, Query, Severity};

/// Each worker holds a whole trace, and a disk seldom feeds more.
const MAX_WORKERS: usize = 8;

/// Gets a file's position among the inputs, its analysis, and how bad its worst device is.
type Visitor<'a> = &'a (dyn Fn(usize, &Analysis, Option<Severity>) -> Result<(), Failure> + Sync);

#[derive(Default)]
pub struct Survey {
    /// Those that were read, each with its position among the inputs, in order.
    pub files: Vec<(usize, FileSummary)>,
    /// The worst file's analysis, and those of pipes, which cannot be read again.
    kept: Vec<(usize, Analysis)>,
    worst: Option<(Option<Severity>, Reverse<usize>)>,
    /// By position among the inputs.
    pub failures: Vec<(usize, Failure)>,
}

impl Survey {
    /// Calls `each` on every file that can be read, on the worker's thread. At least one can, or this fails.
    pub fn run(inputs: &[Input], tensors: Option<&Path>, query: &Query, each: Visitor) -> Result<Self, Failure> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = cores.min(MAX_WORKERS).min(inputs.len());
        let (next, survey, progress) = (AtomicUsize::new(0), Mutex::new(Self::default()), inputs::progress_bar(inputs));
        let lock = || survey.lock().unwrap_or_else(PoisonError::into_inner);
        let visit = |position: usize, input: &Input| {
            let Some(analysis) = input.load(tensors, workers < cores, &progress)? else { return Ok(()) };
            let summary = analysis.summary(&query.naming);
            let chosen = summary
                .devices
                .iter()
                .filter(|device| query.device.as_ref().is_none_or(|only| device.device.answers_to(only)));
            let severity = chosen.map(|device| device.severity(analysis.metric(query))).max();
            let outcome = each(position, &analysis, severity);
            let dropped = lock().add(inputs, position, summary, severity, analysis);
            drop(dropped);
            outcome
        };
        let work = || loop {
            let position = next.fetch_add(1, Relaxed);
            let Some(input) = inputs.get(position) else { break };
            if let Err(failure) = visit(position, input) {
                lock().failures.push((position, failure));
            }
        };
        std::thread::scope(|scope| {
            (1..workers).for_each(|_| drop(scope.spawn(work)));
            work();
        });
        progress.finish_and_clear();

        let mut survey = survey.into_inner().unwrap_or_else(PoisonError::into_inner);
        survey.files.sort_by_key(|&(position, _)| position);
        survey.failures.sort_by_key(|&(position, _)| position);
        if survey.files.is_empty() {
            let last = survey.failures.pop().map(|(_, failure)| failure);
            survey.print_failures();
            let message =
                "no snapshot or profiler trace was found. Write one with torch.cuda.memory._dump_snapshot()".into();
            return Err(last.unwrap_or(Failure { exit: Exit::InvalidInput, message }));
        }
        Ok(survey)
    }

    /// Returns the analyses that are no longer needed, to be freed outside the lock.
    fn add(
        &mut self,
        inputs: &[Input],
        position: usize,
        summary: FileSummary,
        severity: Option<Severity>,
        analysis: Analysis,
    ) -> Vec<(usize, Analysis)> {
        self.files.push((position, summary));
        self.kept.push((position, analysis));
        self.worst = self.worst.max(Some((severity, Reverse(position))));
        let worst = self.worst_position();
        self.kept.extract_if(.., |(position, _)| *position != worst && inputs[*position].path.is_file()).collect()
    }

    fn worst_position(&self) -> usize {
        self.worst.map_or(0, |(_, Reverse(position))| position)
    }

    fn kept(&self, position: usize) -> Option<&Analysis> {
        self.kept.iter().find(|(kept, _)| *kept == position).map(|(_, analysis)| analysis)
    }

    /// The file with the device that ran out of memory, else with the highest peak.
    pub fn worst(&self) -> &Analysis {
        self.kept(self.worst_position()).expect("a survey has a file, and keeps the worst")
    }

    /// The worst file's place in [`Self::files`].
    pub fn worst_file(&self) -> usize {
        self.files.partition_point(|&(position, _)| position < self.worst_position())
    }

    /// Reads `files[file]` again unless it is at hand, so that [`Self::analysis`] has it.
    pub fn recall(&mut self, file: usize, inputs: &[Input], tensors: Option<&Path>) -> Result<(), Failure> {
        let position = self.files[file].0;
        if self.kept(position).is_none() {
            self.kept.extend(
                inputs[position].load(tensors, true, &ProgressBar::hidden())?.map(|analysis| (position, analysis)),
            );
        }
        Ok(())
    }

    /// The analysis of `files[file]` if it was kept or recalled, and otherwise the worst file's.
    pub fn analysis(&self, file: usize) -> &Analysis {
        self.kept(self.files[file].0).unwrap_or_else(|| self.worst())
    }

    pub fn summaries(&self) -> Vec<FileSummary> {
        self.files.iter().map(|(_, summary)| summary.clone()).collect()
    }

    /// Prints each failure, and returns the exit code that they call for.
    pub fn print_failures(&self) -> Exit {
        self.failures.iter().map(|(_, failure)| failure.print()).max().unwrap_or(Exit::Done)
    }
}

//! Reads a command's inputs as one job. Of most files only a summary is kept, so memory follows the number of
//! workers, and a file that is wanted whole is read again.

mod gather;
mod revisit;
mod stormlog;

use std::path::PathBuf;

use super::args::Common;
use super::inputs::Input;
use super::messages::{self, Logs};
use super::places::{self, Place, file_name};
use super::{Exit, Failure};
use crate::analysis::{Analysis, FileSummary, Job, Query};
use crate::model::{Set, Text};
use gather::Gathered;
use stormlog::TensorIndexes;

/// What to read.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub inputs: &'a [Input],
    pub common: &'a Common,
    pub query: &'a Query,
    /// Every file will be wanted whole, so as many as memory allows are kept.
    pub will_revisit: bool,
}

pub(crate) struct Survey<'a> {
    job: Job,
    /// One per file of the job.
    sources: Vec<Source>,
    /// Why each of the job's unreadable inputs is so.
    failures: Vec<Failure>,
    inputs: &'a [Input],
    tensor_indexes: TensorIndexes,
}

/// One recording, as the first reading found it.
pub struct Found<T> {
    pub summary: FileSummary,
    pub answer: T,
    pub place: Place,
    pub events: usize,
    pub kept: Option<Analysis>,
}

/// Where a file of the job can be had whole.
struct Source {
    place: Place,
    /// Shows whether a second reading found the same recording.
    events: usize,
    kept: Option<Analysis>,
}

/// What a command's inputs turn out to be.
pub enum Surveyed<'a> {
    Recordings(Box<Survey<'a>>),
    Logs(Logs),
}

impl<'a> Survey<'a> {
    /// Like [`Self::run`], but where there is no recording, error messages will do.
    pub fn run_or_read_logs(plan: Plan<'a>) -> Result<Surveyed<'a>, Failure> {
        let tensor_indexes = TensorIndexes::new(plan.common.tensors.as_deref())?;
        let gathered = gather::read_all(plan, &|_| ());
        if gathered.found.is_empty() && !gathered.logs.is_empty() {
            let Gathered {
                logs,
                failures,
                plain_texts,
                ..
            } = gathered;
            return Ok(Surveyed::Logs(Logs {
                logs,
                failures,
                plain_texts,
            }));
        }
        let (survey, _) = Self::of(gathered, tensor_indexes, plan)?;
        Ok(Surveyed::Recordings(Box::new(survey)))
    }

    /// Fails unless at least one recording can be read.
    pub fn run(plan: Plan<'a>) -> Result<Self, Failure> {
        Self::run_and_ask(plan, |_| ()).map(|(survey, _)| survey)
    }

    /// Also puts a question to each recording while it is in memory, and returns the answers by file.
    pub fn run_and_ask<T: Send>(
        plan: Plan<'a>,
        ask: impl Fn(&Analysis) -> T + Sync,
    ) -> Result<(Self, Vec<T>), Failure> {
        let tensor_indexes = TensorIndexes::new(plan.common.tensors.as_deref())?;
        Self::of(gather::read_all(plan, &ask), tensor_indexes, plan)
    }

    fn of<T>(
        gathered: Gathered<T>,
        mut tensor_indexes: TensorIndexes,
        plan: Plan<'a>,
    ) -> Result<(Self, Vec<T>), Failure> {
        let Gathered {
            mut found,
            mut failures,
            packed_indexes,
            logs,
            ..
        } = gathered;
        for (place, _) in logs {
            let failure = messages::misplaced(&place.path(plan.inputs));
            failures.push((place, failure));
        }
        if found.is_empty() {
            return Err(nothing_read(failures));
        }
        tensor_indexes.learn(
            packed_indexes,
            found.iter().map(|file| file.place.path(plan.inputs)),
        );
        stormlog::drop_copies(&mut found, plan.inputs);

        let mut survey = Self {
            job: Job::default(),
            sources: Vec::new(),
            failures: Vec::new(),
            inputs: plan.inputs,
            tensor_indexes,
        };
        survey.pass_over_stray_states(&mut found);
        let answers = survey.enrol(found, failures, plan.common.full_paths);
        Ok((survey, answers))
    }

    /// A state that was saved into a job's directory is no rank of that job.
    fn pass_over_stray_states<T>(&mut self, found: &mut Vec<Found<T>>) {
        let argument = |file: &Found<T>| self.inputs[file.place.input].argument;
        let recordings = found.iter().filter(|file| !file.summary.is_saved_state());
        let arguments_with_recordings: Set<usize> = recordings.map(argument).collect();
        let is_stray = |file: &mut Found<T>| {
            file.summary.is_saved_state()
                && file.place.is_found(self.inputs)
                && arguments_with_recordings.contains(&argument(file))
        };
        for mut stray in found.extract_if(.., is_stray) {
            let name = file_name(&stray.place.path(self.inputs));
            stray.summary.rename(Text::verbatim(&name), String::new());
            self.job.passed_over.push(stray.summary);
        }
    }

    /// Names what was and was not read, and enters it into the job. Returns the answers.
    fn enrol<T>(
        &mut self,
        found: Vec<Found<T>>,
        failures: Vec<(Place, Failure)>,
        full_paths: bool,
    ) -> Vec<T> {
        let failed_places = failures.iter().map(|(place, _)| place);
        let all: Vec<&Place> = found
            .iter()
            .map(|file| &file.place)
            .chain(failed_places)
            .collect();
        let mut names = places::names(&all, self.inputs, full_paths).into_iter();

        let mut answers = Vec::new();
        for (
            Found {
                mut summary,
                answer,
                place,
                events,
                kept,
            },
            name,
        ) in found.into_iter().zip(&mut names)
        {
            summary.rename(name.shown, name.key);
            let kept = kept.map(|analysis| self.completed(analysis, &summary, &place));
            self.job.files.push(summary);
            self.sources.push(Source {
                place,
                events,
                kept,
            });
            answers.push(answer);
        }
        for ((_, failure), name) in failures.into_iter().zip(names) {
            self.job.unreadable.push(name.shown);
            self.job.has_damaged_file |= failure.exit == Exit::InvalidInput;
            self.failures.push(failure);
        }
        answers
    }

    /// With its name and its tensor index.
    fn completed(&self, mut analysis: Analysis, summary: &FileSummary, place: &Place) -> Analysis {
        analysis.rename(summary.path.clone());
        match self
            .tensor_indexes
            .find(place, self.inputs, summary.is_saved_state())
        {
            Some(Ok(index)) => analysis.set_tensor_index(index),
            Some(Err(why)) => analysis.note_unread_tensor_index(&why),
            None => {}
        }
        analysis
    }

    /// As if archives were directories.
    pub fn path(&self, file: usize) -> PathBuf {
        self.sources[file].place.path(self.inputs)
    }

    /// The inputs that gave a recording.
    pub fn used_inputs(&self) -> impl Iterator<Item = &Input> {
        self.sources
            .iter()
            .map(|source| &self.inputs[source.place.input])
    }

    /// Prints why each file was left out, and returns the exit code that they call for.
    pub fn print_failures(&self) -> Exit {
        self.failures
            .iter()
            .map(Failure::print)
            .max()
            .unwrap_or(Exit::Done)
    }
}

/// Prints all failures but the one that it returns.
fn nothing_read(mut failures: Vec<(Place, Failure)>) -> Failure {
    let last = failures.pop_if(|(_, failure)| failure.exit == Exit::InvalidInput);
    for (_, failure) in &failures {
        failure.print();
    }
    match last {
        Some((_, failure)) => failure,
        None => Failure {
            exit: Exit::InvalidInput,
            message: "no snapshot or profiler trace was found. Write one with torch.cuda.memory._dump_snapshot()".into(),
        },
    }
}

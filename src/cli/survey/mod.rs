//! Reads a command's inputs as one job. Of most files only a summary is kept, so memory follows the number of
//! workers, and a file that is wanted whole is read again.

mod gather;
mod stormlog;

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::args::Common;
use super::inputs::Input;
use super::places::{self, Place, file_name};
use super::{Exit, Failure, workers};
use crate::analysis::{Analysis, Content, FileSummary, Job, Loader, Piece, Query, Recordings};
use crate::model::{Map, Set, Text};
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

impl<'a> Survey<'a> {
    /// Fails unless at least one recording can be read.
    pub fn run(plan: Plan<'a>) -> Result<Self, Failure> {
        Self::run_and_ask(plan, |_| ()).map(|(survey, _)| survey)
    }

    /// Also puts a question to each recording while it is in memory, and returns the answers by file.
    pub fn run_and_ask<T: Send>(
        plan: Plan<'a>,
        ask: impl Fn(&Analysis) -> T + Sync,
    ) -> Result<(Self, Vec<T>), Failure> {
        let mut tensor_indexes = TensorIndexes::new(plan.common.tensors.as_deref())?;
        let Gathered {
            mut found,
            failures,
            packed_indexes,
        } = gather::read_all(plan, &ask);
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

    /// Calls `each` on `files`, which all lie in one input, in the order in which that holds them.
    fn read_again(
        &self,
        files: &[usize],
        use_threads: bool,
        mut each: impl FnMut(usize, Analysis) + Send,
    ) -> Result<(), Failure> {
        let input = self.sources[files[0]].place.input;
        let mut awaited: Map<&Place, usize> = files
            .iter()
            .map(|&file| (&self.sources[file].place, file))
            .collect();
        // An archive inside an archive must be entered to reach its members.
        let members: Set<&Path> = awaited
            .keys()
            .flat_map(|place| Path::new(&place.member).ancestors())
            .collect();
        let wanted = |member: &str| members.contains(Path::new(member));
        let mut deliver = |piece: Piece| {
            let place = Place {
                input,
                member: piece.member,
                ordinal: piece.ordinal,
            };
            if let Content::Recording(analysis) = piece.content
                && let Some(&file) = awaited.get(&place)
                && analysis.stored_events() == self.sources[file].events
            {
                awaited.remove(&self.sources[file].place);
                each(
                    file,
                    self.completed(analysis, &self.job.files[file], &place),
                );
            }
        };
        if let Ok(source) = self.inputs[input].open(&ProgressBar::hidden()) {
            Loader {
                use_threads,
                wanted: &wanted,
                deliver: &mut deliver,
            }
            .load(source);
        }
        if awaited.is_empty() {
            return Ok(());
        }
        Err(Failure::new(
            Exit::InvalidInput,
            self.inputs[input].path.display(),
            "it changed while it was being read",
        ))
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

impl Recordings for Survey<'_> {
    type Error = Failure;

    fn job(&self) -> &Job {
        &self.job
    }

    fn open(&self, file: usize) -> Result<Analysis, Failure> {
        let mut opened = self.sources[file].kept.clone();
        if opened.is_none() {
            self.read_again(&[file], true, |_, analysis| opened = Some(analysis))?;
        }
        Ok(opened.expect("reading again fails unless it finds the file"))
    }

    fn visit_all<T: Send>(
        &self,
        each: impl Fn(usize, &Analysis) -> T + Sync,
    ) -> Result<Vec<T>, Failure> {
        // Files of one archive that must be read again make one task, so that it is unpacked once.
        let files: Vec<usize> = (0..self.sources.len()).collect();
        let are_read_together = |&a: &usize, &b: &usize| {
            let (a, b) = (&self.sources[a], &self.sources[b]);
            a.kept.is_none() && b.kept.is_none() && a.place.input == b.place.input
        };
        let tasks: Vec<&[usize]> = files.chunk_by(are_read_together).collect();
        let run = |task: usize| -> Result<Vec<(usize, T)>, Failure> {
            let (files, mut answers) = (tasks[task], Vec::new());
            match &self.sources[files[0]].kept {
                Some(analysis) => answers.push((files[0], each(files[0], analysis))),
                None => self.read_again(files, false, |file, analysis| {
                    answers.push((file, each(file, &analysis)))
                })?,
            }
            Ok(answers)
        };
        let mut answers = Vec::new();
        for outcome in workers::each(tasks.len(), run) {
            answers.extend(outcome?);
        }
        answers.sort_by_key(|&(file, _)| file);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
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

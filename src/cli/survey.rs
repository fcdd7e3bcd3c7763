//! Reads many inputs in parallel. Of most, only a summary is kept, so memory follows the number of workers.

use std::cmp::Reverse;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;

use super::args::Common;
use super::inputs::{self, Input};
use super::left_out::{self, LeftOut};
use super::places::{self, Place, file_name, is_named_pickle};
use super::{Exit, Failure};
use crate::analysis::{Analysis, Content, FileSummary, Loader, Piece, Query, Severity};
use crate::attribute::{clean, scrub};
use crate::model::{Map, Set, TensorIndex};
use crate::read::{self, ReadError, TENSOR_INDEX_NAME, Unread};

/// Each worker holds a whole trace, and a disk seldom feeds more.
const MAX_WORKERS: usize = 8;
/// A smaller file is read in a moment, and needs no core of its own.
const LARGE_FILE_BYTES: u64 = 256 << 10;
/// For a second look at every file, analyses are kept up to this many events: about 300 MB. The rest are read again.
const KEPT_EVENTS: usize = 4_000_000;
/// Stormlog's dump folder also holds this snapshot as a page.
const STORMLOG_SNAPSHOT: &str = "cuda_allocator_snapshot.pickle";

/// What to read, and what to work out for each recording.
pub struct Plan<'a, T> {
    pub inputs: &'a [Input],
    pub common: &'a Common,
    pub query: &'a Query,
    pub examine: &'a (dyn Fn(&Analysis) -> T + Sync),
    /// [`Survey::revisit`] will be called.
    pub will_revisit: bool,
}

/// One recording.
pub struct Surveyed<T> {
    pub summary: FileSummary,
    pub answer: T,
    place: Place,
    severity: Option<Severity>,
    is_saved: bool,
    analysis: Option<Box<Analysis>>,
}

pub struct Survey<'a, T> {
    /// In the order of the inputs; never empty.
    pub files: Vec<Surveyed<T>>,
    pub left_out: Vec<LeftOut>,
    /// Saved states that lay among recordings.
    pub passed_over: Vec<FileSummary>,
    inputs: &'a [Input],
    /// From `--tensors`.
    given_index: Option<TensorIndex>,
    /// Those inside archives, by path.
    packed_indexes: Map<PathBuf, Result<TensorIndex, String>>,
    /// Directories that hold a Stormlog snapshot.
    stormlog_folders: Set<PathBuf>,
}

/// What the workers gather.
struct Gathered<T> {
    files: Vec<Surveyed<T>>,
    failures: Vec<(Place, Failure)>,
    packed_indexes: Map<PathBuf, Result<TensorIndex, String>>,
    /// The position in `files` of the worst so far.
    worst: usize,
    kept_events: usize,
}

impl<'a, T: Send + Sync> Survey<'a, T> {
    /// Fails unless at least one recording can be read.
    pub fn run(plan: &Plan<'a, T>) -> Result<Self, Failure> {
        let given_index = plan.common.tensors.as_deref().map(|path| {
            read_index(path)
                .map_err(|error| Failure::new(Exit::InvalidInput, path.display(), error))
        });
        let given_index = given_index.transpose()?;
        let Gathered {
            mut files,
            mut failures,
            packed_indexes,
            ..
        } = gather(plan);
        files.sort_by(|a, b| a.place.compare(&b.place));
        failures.sort_by(|a, b| a.0.compare(&b.0));
        if files.is_empty() {
            return Err(nothing_read(failures));
        }
        let mut survey = Self {
            files,
            left_out: Vec::new(),
            passed_over: Vec::new(),
            inputs: plan.inputs,
            given_index,
            packed_indexes,
            stormlog_folders: Set::default(),
        };
        survey.drop_stormlog_copies();
        survey.drop_saved_states_among_recordings();
        survey.name_all(failures, plan.common.full_paths);
        for file in 0..survey.files.len() {
            if let Some(mut analysis) = survey.files[file].analysis.take() {
                survey.complete(file, &mut analysis);
                survey.files[file].analysis = Some(analysis);
            }
        }
        Ok(survey)
    }

    /// A file of Stormlog's own beside its snapshot is a copy, unless it shows more.
    fn drop_stormlog_copies(&mut self) {
        let highest = |file: &Surveyed<T>| {
            file.summary
                .devices
                .iter()
                .map(|device| device.peaks.allocated)
                .max()
        };
        let mut snapshots = Map::default();
        for file in &self.files {
            let path = file.place.path(self.inputs);
            if path.ends_with(STORMLOG_SNAPSHOT) {
                self.stormlog_folders.insert(path.with_file_name(""));
                snapshots.insert(path, highest(file));
            }
        }
        self.files.retain(|file| {
            let path = file.place.path(self.inputs);
            let is_stormlogs =
                file_name(&path).starts_with("cuda_allocator_") && !is_named_pickle(&path);
            let original = snapshots.get(&path.with_file_name(STORMLOG_SNAPSHOT));
            !(is_stormlogs
                && file.place.is_found(self.inputs)
                && original.is_some_and(|&peak| highest(file) <= peak))
        });
    }

    /// A state that was saved into a job's directory is no rank of that job.
    fn drop_saved_states_among_recordings(&mut self) {
        let argument = |file: &Surveyed<T>| self.inputs[file.place.input].argument;
        let with_recordings: Set<usize> = self
            .files
            .iter()
            .filter(|file| !file.is_saved)
            .map(argument)
            .collect();
        let is_stray = |file: &mut Surveyed<T>| {
            file.is_saved
                && file.place.is_found(self.inputs)
                && with_recordings.contains(&argument(file))
        };
        for mut stray in self.files.extract_if(.., is_stray) {
            let name = clean(&file_name(&stray.place.path(self.inputs))).into_owned();
            stray.summary.rename(name, String::new());
            self.passed_over.push(stray.summary);
        }
    }

    fn name_all(&mut self, failures: Vec<(Place, Failure)>, full_paths: bool) {
        let read = self.files.iter().map(|file| &file.place);
        let all: Vec<&Place> = read
            .chain(failures.iter().map(|(place, _)| place))
            .collect();
        let mut names = places::names(&all, self.inputs, full_paths).into_iter();
        for (file, name) in self.files.iter_mut().zip(&mut names) {
            file.summary.rename(name.shown, name.key);
        }
        let left_out = failures
            .into_iter()
            .zip(names)
            .map(|((_, failure), name)| LeftOut {
                name: name.shown,
                failure,
            });
        self.left_out = left_out.collect();
    }

    /// Gives an analysis of `files[file]` its name and its tensor index.
    fn complete(&self, file: usize, analysis: &mut Analysis) {
        analysis.rename(&self.files[file].summary.path);
        match self.tensor_index(&self.files[file]) {
            Some(Ok(index)) => analysis.recording.tensors = index,
            Some(Err(why)) => {
                analysis.recording.notes.push(format!(
                    "Tensor names are left out. {TENSOR_INDEX_NAME}: {}.",
                    scrub(&why)
                ));
            }
            None => {}
        }
    }

    /// The one given, or else the one beside the file, unless that belongs to another snapshot there.
    fn tensor_index(&self, file: &Surveyed<T>) -> Option<Result<TensorIndex, String>> {
        if let Some(index) = &self.given_index {
            return Some(Ok(index.clone()));
        }
        let path = file.place.path(self.inputs);
        let has_stormlog_snapshot = self.stormlog_folders.contains(&path.with_file_name(""))
            || path.with_file_name(STORMLOG_SNAPSHOT).exists();
        if file.is_saved || has_stormlog_snapshot && !file_name(&path).starts_with("cuda_") {
            return None;
        }
        let beside = path.with_file_name(TENSOR_INDEX_NAME);
        if !file.place.member.is_empty() {
            return self.packed_indexes.get(&beside).cloned();
        }
        let is_there = !self.inputs[file.place.input].is_stdin() && beside.is_file();
        is_there.then(|| read_index(&beside).map_err(|error| error.to_string()))
    }

    /// The position of the file with the device that ran out of memory, else with the highest peak.
    pub fn worst(&self) -> usize {
        (0..self.files.len())
            .max_by_key(|&file| (self.files[file].severity, Reverse(file)))
            .unwrap_or(0)
    }

    /// Reads `files[file]` again unless it is at hand, so that [`Self::analysis`] has it.
    pub fn recall(&mut self, file: usize) -> Result<(), Failure> {
        if self.files[file].analysis.is_none() {
            let mut recalled = None;
            self.read_again(&[file], true, &mut |_, analysis| recalled = Some(analysis))?;
            self.files[file].analysis = recalled;
        }
        Ok(())
    }

    pub fn analysis(&self, file: usize) -> &Analysis {
        self.files[file]
            .analysis
            .as_deref()
            .expect("the file has been recalled")
    }

    /// Calls `each` on every file, in parallel, and returns the answers in order.
    pub fn revisit<R: Send>(
        &self,
        each: impl Fn(usize, &Analysis) -> R + Sync,
    ) -> Result<Vec<R>, Failure> {
        let all: Vec<usize> = (0..self.files.len()).collect();
        let is_kept = |file: usize| self.files[file].analysis.is_some();
        let input = |file: usize| self.files[file].place.input;
        let jobs: Vec<&[usize]> = all
            .chunk_by(|&a, &b| !is_kept(a) && !is_kept(b) && input(a) == input(b))
            .collect();
        let outcomes = in_parallel(jobs.len(), |job| {
            let mut answers = Vec::new();
            match jobs[job] {
                &[file] if is_kept(file) => answers.push((file, each(file, self.analysis(file)))),
                files => self.read_again(files, false, &mut |file, analysis| {
                    answers.push((file, each(file, &analysis)))
                })?,
            }
            Ok(answers)
        });
        let mut answers = Vec::new();
        for outcome in outcomes {
            answers.extend(outcome?);
        }
        answers.sort_by_key(|&(file, _)| file);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }

    /// `files` all lie in one input.
    fn read_again(
        &self,
        files: &[usize],
        use_threads: bool,
        each: &mut (dyn FnMut(usize, Box<Analysis>) + Send),
    ) -> Result<(), Failure> {
        let input = self.files[files[0]].place.input;
        let mut awaited: Map<&Place, usize> = files
            .iter()
            .map(|&file| (&self.files[file].place, file))
            .collect();
        // An archive inside an archive must be entered to reach its members.
        let members: Set<&Path> = awaited
            .keys()
            .flat_map(|place| Path::new(&place.member).ancestors())
            .collect();
        let mut deliver = |piece: Piece| {
            let place = Place {
                input,
                member: piece.member,
                ordinal: piece.ordinal,
            };
            if let Content::Recording(mut analysis) = piece.content
                && let Some(&file) = awaited.get(&place)
                && analysis.recording.events.len() == self.files[file].summary.event_total
            {
                awaited.remove(&self.files[file].place);
                self.complete(file, &mut analysis);
                each(file, analysis);
            }
        };
        let wanted = |member: &str| members.contains(Path::new(member));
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

    pub fn summaries(&self) -> Vec<FileSummary> {
        self.files.iter().map(|file| file.summary.clone()).collect()
    }

    /// As if archives were directories.
    pub fn path(&self, file: usize) -> PathBuf {
        self.files[file].place.path(self.inputs)
    }

    /// The inputs that gave a recording.
    pub fn used_inputs(&self) -> impl Iterator<Item = &Input> {
        self.files.iter().map(|file| &self.inputs[file.place.input])
    }

    /// Whether it is a job of several recordings, counting the damaged ones.
    pub fn is_many(&self) -> bool {
        self.files.len() > 1
            || self
                .left_out
                .iter()
                .any(|left| left.failure.exit == Exit::InvalidInput)
    }

    pub fn left_out_names(&self) -> Vec<String> {
        self.left_out.iter().map(|left| left.name.clone()).collect()
    }

    /// Prints why each file was left out, and returns the exit code that they call for.
    pub fn print_failures(&self) -> Exit {
        self.left_out
            .iter()
            .map(|left| left.failure.print())
            .max()
            .unwrap_or(Exit::Done)
    }
}

fn gather<T: Send>(plan: &Plan<T>) -> Gathered<T> {
    let gathered = Mutex::new(Gathered {
        files: Vec::new(),
        failures: Vec::new(),
        packed_indexes: Map::default(),
        worst: 0,
        kept_events: 0,
    });
    let large_inputs = plan
        .inputs
        .iter()
        .filter(|input| input.size().is_none_or(|size| size >= LARGE_FILE_BYTES));
    let use_threads = large_inputs.count() < cores().max(2);
    let wanted = |member: &str| !inputs::is_passed_over(&file_name(Path::new(member)));
    let progress = inputs::progress_bar(plan.inputs);
    in_parallel(plan.inputs.len(), |input| {
        let mut has_outcome = false;
        let mut deliver = |piece: Piece| has_outcome |= accept(plan, &gathered, input, piece);
        let whole_file = |unread| Piece {
            member: String::new(),
            ordinal: 0,
            content: Content::Unread(unread),
        };
        match plan.inputs[input].open(&progress) {
            Ok(source) => Loader {
                use_threads,
                wanted: &wanted,
                deliver: &mut deliver,
            }
            .load(source),
            Err(error) => deliver(whole_file(Unread::from_io(error))),
        }
        if !has_outcome {
            accept(
                plan,
                &gathered,
                input,
                whole_file(Unread::archive_of_others()),
            );
        }
    });
    progress.finish_and_clear();
    gathered
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
}

/// Returns whether the piece is a recording, or may be one.
fn accept<T>(plan: &Plan<T>, gathered: &Mutex<Gathered<T>>, input: usize, piece: Piece) -> bool {
    let place = Place {
        input,
        member: piece.member,
        ordinal: piece.ordinal,
    };
    let (path, is_found) = (place.path(plan.inputs), place.is_found(plan.inputs));
    match piece.content {
        Content::Recording(analysis) if is_found && analysis.recording.is_bare_and_empty => false,
        Content::Recording(analysis) => {
            let summary = analysis.summary(&plan.query.naming);
            let file = Surveyed {
                severity: summary.severity(analysis.metric(plan.query), plan.query.device.as_ref()),
                summary,
                answer: (plan.examine)(&analysis),
                place,
                is_saved: analysis.recording.saved().is_some(),
                analysis: Some(analysis),
            };
            let spare = lock(gathered).add(file, plan);
            // Freed outside the lock.
            drop(spare);
            true
        }
        Content::TensorIndex(index) => {
            lock(gathered)
                .packed_indexes
                .insert(path, index.map_err(|error| error.to_string()));
            false
        }
        Content::Unread(unread) => {
            let Some(failure) = left_out::judge(&unread, &path, is_found) else {
                return false;
            };
            lock(gathered).failures.push((place, failure));
            true
        }
    }
}

impl<T> Gathered<T> {
    /// Returns an analysis that need not be kept: the new file's, or that of the file which was worst so far.
    fn add(&mut self, file: Surveyed<T>, plan: &Plan<T>) -> Option<Box<Analysis>> {
        self.kept_events += file.summary.event_total;
        self.files.push(file);
        let mut spare = self.files.len() - 1;
        let (new, worst) = (&self.files[spare], &self.files[self.worst]);
        if new
            .severity
            .cmp(&worst.severity)
            .then_with(|| worst.place.compare(&new.place))
            .is_gt()
        {
            std::mem::swap(&mut spare, &mut self.worst);
        }
        let is_pipe = plan.inputs[self.files[spare].place.input].size().is_none();
        if spare == self.worst || is_pipe || plan.will_revisit && self.kept_events <= KEPT_EVENTS {
            return None;
        }
        self.files[spare].analysis.take()
    }
}

/// Prints all failures but the one that it returns.
fn nothing_read(mut failures: Vec<(Place, Failure)>) -> Failure {
    let last = failures.pop_if(|(_, failure)| failure.exit == Exit::InvalidInput);
    for (_, failure) in &failures {
        failure.print();
    }
    let message = "no snapshot or profiler trace was found. Write one with torch.cuda.memory._dump_snapshot()".into();
    last.map_or(
        Failure {
            exit: Exit::InvalidInput,
            message,
        },
        |(_, failure)| failure,
    )
}

fn read_index(path: &Path) -> Result<TensorIndex, ReadError> {
    read::read_tensor_index(File::open(path).map_err(ReadError::Io)?)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs jobs `0..count`, and returns their outcomes in order.
fn in_parallel<R: Send>(count: usize, job: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || loop {
        let index = next.fetch_add(1, Relaxed);
        if index >= count {
            break;
        }
        let outcome = job(index);
        lock(&outcomes).push((index, outcome));
    };
    std::thread::scope(|scope| {
        for _ in 1..cores().min(MAX_WORKERS).min(count) {
            scope.spawn(work);
        }
        work();
    });
    let mut outcomes = outcomes
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    outcomes.sort_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

//! The first reading of every input, in parallel.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::ProgressBar;

use super::stormlog::PackedIndexes;
use super::{Found, Plan};
use crate::analysis::{Analysis, Content, Loader, Piece};
use crate::cli::places::{Place, file_name};
use crate::cli::{Exit, Failure, inputs, left_out, workers};
use crate::model::Log;
use crate::read::{ReadError, Unread};

/// A smaller file is read in a moment, and needs no core of its own.
const LARGE_FILE_BYTES: u64 = 256 << 10;
/// For a second look at every file, analyses are kept up to this many events: about 300 MB. The rest are read again.
const KEPT_EVENTS: usize = 4_000_000;

/// The lists are in the order of their places.
pub struct Gathered<T> {
    pub found: Vec<Found<T>>,
    pub failures: Vec<(Place, Failure)>,
    pub packed_indexes: PackedIndexes,
    /// The named inputs that hold error messages and no recording.
    pub logs: Vec<(Place, Log)>,
    /// The named inputs that are text with neither. They are among the failures too.
    pub plain_texts: Vec<usize>,
}

pub fn read_all<T: Send>(plan: Plan, ask: &(dyn Fn(&Analysis) -> T + Sync)) -> Gathered<T> {
    let gathered = Gathered {
        found: Vec::new(),
        failures: Vec::new(),
        packed_indexes: PackedIndexes::default(),
        logs: Vec::new(),
        plain_texts: Vec::new(),
    };
    let large_inputs = plan
        .inputs
        .iter()
        .filter(|input| input.size().is_none_or(|size| size >= LARGE_FILE_BYTES));
    let reader = Reader {
        plan,
        ask,
        // With a large file for every core, threads within a file would only get in each other's way.
        use_threads: large_inputs.count() < workers::cores().max(2),
        progress: inputs::progress_bar(plan.inputs),
        store: Mutex::new(Store {
            gathered,
            worst: 0,
            events: 0,
        }),
    };
    workers::each(plan.inputs.len(), |input| reader.read(input));
    reader.progress.finish_and_clear();

    let mut gathered = reader
        .store
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .gathered;
    let Gathered {
        found,
        failures,
        logs,
        ..
    } = &mut gathered;
    logs.retain(|(log, _)| !found.iter().any(|file| file.place.input == log.input));
    logs.sort_by(|(a, _), (b, _)| a.compare(b));
    // A log that starts with a bracket has failed as JSON.
    failures.retain(|(place, _)| !logs.iter().any(|(log, _)| log.input == place.input));
    gathered.found.sort_by(|a, b| a.place.compare(&b.place));
    gathered.failures.sort_by(|(a, _), (b, _)| a.compare(b));
    gathered
}

struct Reader<'a, T> {
    plan: Plan<'a>,
    ask: &'a (dyn Fn(&Analysis) -> T + Sync),
    use_threads: bool,
    progress: ProgressBar,
    store: Mutex<Store<T>>,
}

impl<T: Send> Reader<'_, T> {
    fn read(&self, input: usize) {
        let whole_file = |unread| Piece {
            member: String::new(),
            ordinal: 0,
            content: Content::Unread(unread),
        };
        let wanted = |member: &str| !inputs::is_passed_over(&file_name(Path::new(member)));
        let mut has_outcome = false;
        let mut deliver = |piece: Piece| has_outcome |= self.accept(input, piece);
        match self.plan.inputs[input].open(&self.progress) {
            Ok(source) => Loader {
                use_threads: self.use_threads,
                // A job's folder is full of logs, which are none of its ranks.
                reads_logs: !self.plan.inputs[input].is_found,
                wanted: &wanted,
                deliver: &mut deliver,
            }
            .load(source),
            Err(error) => deliver(whole_file(Unread::from_io(error))),
        }
        if !has_outcome {
            self.accept(input, whole_file(Unread::archive_of_others()));
        }
    }

    /// Returns whether the piece is a recording, or may be one.
    fn accept(&self, input: usize, piece: Piece) -> bool {
        let place = Place {
            input,
            member: piece.member,
            ordinal: piece.ordinal,
        };
        let (path, is_found) = (
            place.path(self.plan.inputs),
            place.is_found(self.plan.inputs),
        );
        match piece.content {
            Content::Recording(analysis) if is_found && analysis.is_bare_and_empty() => false,
            Content::Recording(analysis) => {
                let file = Found {
                    summary: analysis.summary(&self.plan.query.naming),
                    answer: (self.ask)(&analysis),
                    place,
                    events: analysis.stored_events(),
                    kept: Some(analysis),
                };
                let spare = self.store().add(file, self.plan);
                // Freeing takes a while, so it waits until the lock is given up.
                drop(spare);
                true
            }
            Content::TensorIndex(index) => {
                self.store()
                    .gathered
                    .packed_indexes
                    .insert(path, index.map_err(|error| error.to_string()));
                false
            }
            Content::Log(log) => {
                self.store().gathered.logs.push((place, log));
                true
            }
            Content::Unread(Unread {
                error: ReadError::Unknown,
                ..
            }) if !is_found => {
                let failure =
                    Failure::new(Exit::InvalidInput, path.display(), ReadError::NoMessage);
                let gathered = &mut self.store().gathered;
                gathered.plain_texts.push(input);
                gathered.failures.push((place, failure));
                true
            }
            Content::Unread(unread) => match left_out::judge(&unread, &path, is_found) {
                Some(failure) => {
                    self.store().gathered.failures.push((place, failure));
                    true
                }
                None => false,
            },
        }
    }

    fn store(&self) -> MutexGuard<'_, Store<T>> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the workers have gathered so far. The worst file is kept whole, since a report will be on it.
struct Store<T> {
    gathered: Gathered<T>,
    /// A position among those found.
    worst: usize,
    /// Of all those found.
    events: usize,
}

impl<T> Store<T> {
    /// Returns an analysis that need not be kept: the new file's, or that of the file which was worst so far.
    fn add(&mut self, file: Found<T>, plan: Plan) -> Option<Analysis> {
        let found = &mut self.gathered.found;
        self.events += file.events;
        found.push(file);
        let (newest, worst_so_far) = (found.len() - 1, self.worst);
        if is_worse(&found[newest], &found[worst_so_far], plan) {
            self.worst = newest;
        }
        let other = if self.worst == newest {
            worst_so_far
        } else {
            newest
        };

        let cannot_be_read_again = plan.inputs[found[other].place.input].size().is_none();
        let is_worth_keeping = plan.will_revisit && self.events <= KEPT_EVENTS;
        if other == self.worst || cannot_be_read_again || is_worth_keeping {
            None
        } else {
            found[other].kept.take()
        }
    }
}

/// Of two that are equally bad, the one that comes first is.
fn is_worse<T>(file: &Found<T>, other: &Found<T>, plan: Plan) -> bool {
    let by_severity = file
        .summary
        .severity(plan.query)
        .cmp(&other.summary.severity(plan.query));
    by_severity
        .then_with(|| other.place.compare(&file.place))
        .is_gt()
}

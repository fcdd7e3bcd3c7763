//! Answers: the call tree at a moment, out-of-memory verdicts, phases, leaks, diffs and ranks.

mod breakdown;
mod diff;
mod gate;
mod grouping;
mod leaks;
mod load;
mod matching;
mod measure;
mod modules;
mod notes;
mod oom;
mod phases;
mod query;
mod ranks;
mod report;
mod reserved;
mod steps;
mod summary;
mod tree;

pub use breakdown::{Breakdown, CACHED, Live, Offender, Position};
pub use diff::Diff;
pub use gate::{Allowance, Excess, Gate, Unjudged};
pub use grouping::Filter;
pub use leaks::{Leak, Leaks};
pub use load::{Content, Loader, Piece};
pub use measure::{Gap, Measured};
pub use modules::ModuleRow;
pub use notes::NO_GPU_MEMORY;
pub use oom::{Cause, Oom};
pub use phases::{PhaseRow, table as phase_table};
pub use query::{At, By, Query, QueryError};
pub use ranks::{Rank, Ranks, Severity};
pub use report::Report;
pub use reserved::Reserved;
pub use summary::{DeviceSummary, FileSummary};
pub use tree::{Amount, Node, NodeId, Tree};

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::attribute::{Attribution, Naming, clean};
use crate::model::Recording;
use crate::read::{self, Likeness, ReadError, Source, Unread};
use crate::replay::History;

/// One recording, with every device replayed.
pub struct Analysis {
    name: String,
    pub(crate) recording: Recording,
    /// One per device of the recording.
    pub(crate) histories: Vec<History>,
}

impl Analysis {
    /// Reads and replays a file that holds one recording. Reports call it by its file name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        only(Self::open_all(path)?)
    }

    /// Reads and replays every recording of a file: an archive, a list of ranks, or dumps that were appended.
    /// Fails if any part of it may be a recording and cannot be read.
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, ReadError> {
        let name = path
            .as_ref()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let file = File::open(&path).map_err(ReadError::Io)?;
        let metadata = file.metadata().map_err(ReadError::Io)?;
        let source = if metadata.is_file() {
            Source::File {
                bytes: Box::new(file),
                size: metadata.len(),
            }
        } else {
            Source::Pipe(Box::new(file))
        };
        Self::load_all(&name, source)
    }

    /// Reads and replays one snapshot (pickle, JSON or `trace_plot` page) or profiler trace, plain or compressed.
    /// Reports call it `name`.
    pub fn read(name: &str, bytes: impl Read) -> Result<Self, ReadError> {
        only(Self::load_all(name, Source::Pipe(Box::new(bytes)))?)
    }

    fn load_all(name: &str, source: Source) -> Result<Vec<Self>, ReadError> {
        let (mut analyses, mut errors) = (Vec::new(), Vec::new());
        let mut deliver = |piece: Piece| match piece.content {
            Content::Recording(analysis)
                if piece.member.is_empty() || !analysis.recording.is_bare_and_empty =>
            {
                analyses.push(*analysis);
            }
            Content::Unread(unread) => {
                let is_unrelated = matches!(unread.likeness, Likeness::Other | Likeness::Blank);
                if piece.member.is_empty() || !is_unrelated {
                    errors.push(unread.error);
                }
            }
            _ => {}
        };
        Loader {
            use_threads: true,
            wanted: &|_| true,
            deliver: &mut deliver,
        }
        .load(source);
        if let Some(error) = errors.into_iter().next() {
            return Err(error);
        }
        let is_alone = analyses.len() == 1;
        for (position, analysis) in analyses.iter_mut().enumerate() {
            analysis.rename(&if is_alone {
                name.to_owned()
            } else {
                format!("{name}[{position}]")
            });
        }
        Ok(analyses)
    }

    pub(crate) fn rename(&mut self, name: &str) {
        self.name = clean(name).into();
    }

    /// Adds tensor names, shapes and dtypes from Stormlog's `cuda_tensor_attribution.json`.
    pub fn read_tensor_index(&mut self, bytes: impl Read) -> Result<(), ReadError> {
        self.recording.tensors = read::read_tensor_index(bytes)?;
        Ok(())
    }

    /// What reports call this input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `device` is a position among the recording's devices.
    pub(crate) fn attribution(&self, device: usize, naming: &Naming) -> Attribution<'_> {
        Attribution::new(
            &self.recording,
            &self.recording.devices[device],
            &self.histories[device],
            naming,
        )
    }
}

fn only(mut analyses: Vec<Analysis>) -> Result<Analysis, ReadError> {
    match analyses.len() {
        0 => Err(Unread::archive_of_others().error),
        1 => Ok(analyses.remove(0)),
        count => Err(ReadError::Several(count)),
    }
}

//! Answers: the call tree at a moment, out-of-memory verdicts, phases, leaks, diffs and ranks.

mod breakdown;
mod diff;
mod gate;
mod grouping;
mod leaks;
mod matching;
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
pub use gate::{Allowance, Excess, Gate};
pub use grouping::Filter;
pub use leaks::{Leak, Leaks};
pub use modules::ModuleRow;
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
use std::sync::{Arc, Mutex, PoisonError};

use crate::attribute::{Attribution, Naming, clean};
use crate::model::{Device, Recording};
use crate::read::{self, Follower, ReadError};
use crate::replay::{History, Pairer};

/// Devices are replayed side by side once they have this many events between them.
const PARALLEL_EVENTS: usize = 100_000;

/// One input, with every device replayed.
pub struct Analysis {
    name: String,
    pub(crate) recording: Recording,
    /// One per device of the recording.
    pub(crate) histories: Vec<History>,
}

impl Analysis {
    /// Reads and replays a file. Reports call it by its file name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
        Self::read(&name, File::open(&path).map_err(ReadError::Io)?)
    }

    /// Reads and replays a snapshot (pickle, JSON or `trace_plot` page) or a profiler trace, plain or compressed
    /// with gzip or zstd. Reports call it `name`.
    pub fn read(name: &str, bytes: impl Read + Send + 'static) -> Result<Self, ReadError> {
        Self::read_on(name, Box::new(bytes), true)
    }

    /// Without `use_threads`, everything happens on the calling thread.
    pub(crate) fn read_on(name: &str, bytes: Box<dyn Read + Send>, use_threads: bool) -> Result<Self, ReadError> {
        // Most files hold one trace, so pairing starts on that assumption while the rest is decoded.
        let early = Arc::new(Mutex::new(Pairer::default()));
        let shared = early.clone();
        let follower: Follower =
            Box::new(move |events| shared.lock().unwrap_or_else(PoisonError::into_inner).follow(events));
        let recording = Recording::read(bytes, use_threads.then_some(follower))?;
        let mut early = Some(std::mem::take(&mut *early.lock().unwrap_or_else(PoisonError::into_inner)));

        let is_whole = |device: &Device| device.events.len() == recording.events.len();
        let pairers: Vec<_> =
            recording.devices.iter().map(|device| (device, early.take_if(|_| is_whole(device)))).collect();
        drop(early);
        let replay =
            |(device, pairer): (&Device, Option<Pairer>)| History::new(&recording, device, pairer.unwrap_or_default());
        let histories = if use_threads && pairers.len() > 1 && recording.events.len() >= PARALLEL_EVENTS {
            let mut first = pairers;
            let second = first.split_off(first.len() / 2);
            std::thread::scope(|scope| {
                let second = scope.spawn(|| second.into_iter().map(replay).collect::<Vec<_>>());
                let first: Vec<_> = first.into_iter().map(replay).collect();
                first
                    .into_iter()
                    .chain(second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect()
            })
        } else {
            pairers.into_iter().map(replay).collect()
        };
        Ok(Self { name: clean(name).into(), recording, histories })
    }

    /// Adds tensor names, shapes and dtypes from Stormlog's `cuda_tensor_attribution.json`.
    pub fn read_tensor_index(&mut self, bytes: impl Read + Send) -> Result<(), ReadError> {
        self.recording.tensors = read::read_tensor_index(bytes)?;
        Ok(())
    }

    /// What reports call this input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `device` is a position among the recording's devices.
    pub(crate) fn attribution(&self, device: usize, naming: &Naming) -> Attribution<'_> {
        Attribution::new(&self.recording, &self.recording.devices[device], &self.histories[device], naming)
    }
}

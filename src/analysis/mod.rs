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
pub use modules::{ModuleRow, module_paths};
pub use oom::{Cause, Oom};
pub use phases::{PhaseRow, table as phase_table};
pub use query::{At, By, Query, QueryError};
pub use ranks::{Rank, Ranks, Severity};
pub use report::Report;
pub use reserved::Reserved;
pub use summary::{DeviceSummary, FileSummary};
pub use tree::{Amount, Node, NodeId, Tree};

use crate::attribute::{Attribution, Naming, clean};
use crate::model::Recording;
use crate::replay::History;

/// A recording with every device replayed.
pub struct Analysis {
    name: String,
    pub(crate) recording: Recording,
    /// One per device of the recording.
    pub(crate) histories: Vec<History>,
}

impl Analysis {
    /// Replays `recording`. Reports call it `name`.
    pub fn new(name: &str, recording: Recording) -> Self {
        let histories = recording.devices.iter().map(|device| History::new(&recording, device)).collect();
        Self { name: clean(name).into(), recording, histories }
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

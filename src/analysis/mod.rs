//! Answers: the call tree at a moment, out-of-memory verdicts, phases, leaks, diffs and ranks.
//!
//! An answer is owned data in which everything is decided and named. How it is worded is left to `render`.

mod breakdown;
mod caveats;
mod census;
mod diff;
mod explorer;
mod findings;
pub mod fit;
mod gate;
mod grouping;
mod highest;
mod job;
mod leaks;
mod listing;
mod load;
mod log_report;
mod measure;
mod modules;
mod moments;
mod note;
mod oom;
mod open;
mod phases;
mod prediction;
mod query;
mod report;
mod reserved;
mod state;
mod summary;
pub(crate) mod threads;
mod timeline;
mod tree;

pub use breakdown::{Breakdown, CACHED, Group, Inferred, Live, Offender, Position};
pub use diff::{Diff, DiffSide};
pub use explorer::{Explorer, Names, NoModule, NumberedRow, OtherEvent};
pub use findings::{AttentionCode, Finding, Gain, Holding, ModelLibrary, Waste};
pub use gate::{Allowance, Excess, Gate, Rule, Unjudged};
pub use grouping::{CACHED_ROW, NOT_IN_FOCUS};
pub use job::{Job, Limits, Rank, Ranks, Recordings, Refusal, compare_jobs, report_on_job};
pub use leaks::{Culprit, Growth, Keeper, Leak, Leaks, Reason, StepSource};
pub use load::{Content, Loader, Piece};
pub use log_report::{LogFile, LogReport, LoggedOom};
pub use measure::{Gap, Measured};
pub use modules::{Instances, ModuleRow, Place};
pub use note::Note;
pub use oom::{Account, Advice, Lack, Oom, Proviso, StillToCome, Verdict};
pub use phases::PhaseRow;
pub use query::{At, By, Query, QueryError};
pub use report::Report;
pub use reserved::{Cache, Reserved};
pub use state::{BlockNames, State};
pub use summary::{DeviceSummary, FileSummary};
pub use timeline::Timeline;
pub use tree::{Amount, Node, NodeId, Tree};

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::attribute::{Attribution, Clues, Naming, Tensors};
use crate::model::{DevicePeaks, Excerpt, Metric, Moment, Recording, TensorIndex, Text};
use crate::replay::History;

/// One recording, with every device replayed. A clone shares all of that, and costs next to nothing.
#[derive(Clone)]
pub struct Analysis {
    name: Text,
    recording: Arc<Recording>,
    /// One per device of the recording. Inside `analysis`, a device is a position among them.
    histories: Arc<[Arc<History>]>,
    /// The histories' peaks with their certainty, which is costly to work out.
    replayed_peaks: OnceLock<Arc<[DevicePeaks]>>,
    tensor_index: Arc<TensorIndex>,
    /// Why the tensor index that belongs to the recording could not be read.
    tensor_index_problem: Option<Text>,
    /// The one that was used last. The parts of one answer all ask for the same.
    attribution: Arc<Mutex<Option<Attribution>>>,
}

impl Analysis {
    fn new(mut recording: Recording, histories: Vec<History>) -> Self {
        Self {
            name: Text::default(),
            tensor_index: Arc::new(std::mem::take(&mut recording.tensors)),
            recording: Arc::new(recording),
            histories: histories.into_iter().map(Arc::new).collect(),
            replayed_peaks: OnceLock::new(),
            tensor_index_problem: None,
            attribution: Arc::default(),
        }
    }

    /// What reports call this input.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn rename(&mut self, name: Text) {
        self.name = name;
    }

    pub(crate) fn set_tensor_index(&mut self, index: TensorIndex) {
        self.tensor_index = Arc::new(index);
        self.attribution = Arc::default();
    }

    pub(crate) fn note_unread_tensor_index(&mut self, why: &str) {
        self.tensor_index_problem = Some(Text::redacted(why));
    }

    /// It is only an empty list, which a file of any kind may be.
    pub(crate) fn is_bare_and_empty(&self) -> bool {
        self.recording.is_bare_and_empty
    }

    /// Of all devices. An analysis takes memory in proportion to them.
    pub(crate) fn stored_events(&self) -> usize {
        self.recording.events.len()
    }

    pub(crate) fn is_saved_state(&self) -> bool {
        self.excerpt().is_some()
    }

    pub(crate) fn is_from_recorder(&self) -> bool {
        self.recording.run.is_some()
    }

    fn excerpt(&self) -> Option<&Excerpt> {
        self.recording.excerpt.as_deref()
    }

    /// A counter's value at a moment.
    fn level(&self, device: usize, metric: Metric, moment: Moment) -> u64 {
        let level_of = |metric| self.histories[device].levels_at(metric, vec![moment])[0];
        if metric == Metric::Reserved
            && !self.recording.capabilities.has_segments
            && let Some(excerpt) = self.excerpt()
        {
            return level_of(Metric::Active).saturating_add(excerpt.cached.unwrap_or(0));
        }
        level_of(metric)
    }

    /// Runs `work` with the names of one device's allocations. Ids from one call mean nothing in another.
    fn with_attribution<T>(
        &self,
        device: usize,
        naming: &Naming,
        work: impl FnOnce(&mut Attribution) -> T,
    ) -> T {
        // It is taken out, so that other threads need not wait for `work`.
        let last_used = self.last_attribution().take();
        let mut attribution = match last_used.filter(|last| last.clues.device_index == device) {
            Some(last) if last.naming() == naming => last,
            Some(last) => Attribution::new(last.clues, naming),
            None => Attribution::new(self.clues(device), naming),
        };
        let outcome = work(&mut attribution);
        *self.last_attribution() = Some(attribution);
        outcome
    }

    fn last_attribution(&self) -> MutexGuard<'_, Option<Attribution>> {
        self.attribution
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn clues(&self, device: usize) -> Clues {
        let history = self.histories[device].clone();
        let tensors = Tensors::new(
            &self.tensor_index,
            &self.recording.names,
            &self.recording.devices[device].id,
            &history,
        );
        Clues::new(self.recording.clone(), device, history, tensors)
    }
}

//! Everything that the main command says, ready for any format.

use super::{
    Analysis, Breakdown, DeviceSummary, FileSummary, Gate, Leaks, Oom, PhaseRow, Query, QueryError,
    Ranks, notes, phases,
};

/// The answer to a [`Query`].
pub struct Report<'a> {
    /// Every input; the breakdown is of one of them.
    pub files: Vec<FileSummary>,
    /// `None` for a file with no device.
    pub breakdown: Option<Breakdown<'a>>,
    /// On the breakdown's device.
    pub leaks: Option<Leaks>,
    /// What the file cannot settle.
    pub notes: Vec<String>,
    /// The verdict of [`Gate::budget`], to be shown with the report.
    pub gate: Option<Gate>,
    /// The position in `files` of the breakdown's file.
    pub(crate) shown: usize,
    pub(crate) query: Query,
    pub(crate) phases: Option<Vec<PhaseRow>>,
    pub(crate) ranks: Option<Ranks>,
    /// The names of inputs that could not be read.
    pub(crate) failures: Vec<String>,
}

impl Analysis {
    /// Answers `query` for this one input.
    pub fn report(&self, query: &Query) -> Result<Report<'_>, QueryError> {
        self.report_on(
            self.choose_device(query)?,
            self.summary(&query.naming),
            query,
        )
    }

    /// `device` is a position among the recording's devices.
    pub(crate) fn report_on(
        &self,
        device: Option<usize>,
        summary: FileSummary,
        query: &Query,
    ) -> Result<Report<'_>, QueryError> {
        let mut breakdown = device
            .map(|device| self.breakdown_of(device, query))
            .transpose()?;
        Ok(Report {
            files: vec![summary],
            query: query.clone(),
            leaks: breakdown
                .as_mut()
                .map(|breakdown| Leaks::find(&self.name, &mut breakdown.attribution)),
            notes: breakdown
                .as_ref()
                .map_or_else(|| notes::of_empty(&self.recording), notes::of),
            phases: breakdown
                .as_ref()
                .filter(|_| query.phases)
                .map(|breakdown| phases::table(&breakdown.attribution, breakdown.metric)),
            breakdown,
            gate: None,
            shown: 0,
            ranks: None,
            failures: Vec::new(),
        })
    }
}

impl Report<'_> {
    pub(crate) fn file(&self) -> &FileSummary {
        &self.files[self.shown]
    }

    /// The out-of-memory at the breakdown's moment, or else its device's last.
    pub(crate) fn oom(&self) -> Option<&Oom> {
        let (ooms, event) = (&self.device()?.ooms, self.breakdown.as_ref()?.event);
        ooms.iter()
            .find(|oom| Some(oom.event) == event)
            .or(ooms.last())
    }

    /// The summary of the breakdown's device.
    pub(crate) fn device(&self) -> Option<&DeviceSummary> {
        self.breakdown
            .as_ref()
            .map(|breakdown| &self.file().devices[breakdown.device_index])
    }
}

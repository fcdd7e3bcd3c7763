//! Everything that the main command says, ready for any format.

use std::cmp::Reverse;

use super::{
    Analysis, Breakdown, DeviceSummary, FileSummary, Finding, Gain, Gate, Leaks, Note, Oom,
    PhaseRow, Query, QueryError, Rank, Ranks, caveats, oom, phases,
};
use crate::model::Text;

/// The answer to a [`Query`].
///
/// It keeps a share of its [`Analysis`], from which the formats that show a whole trace ask for more.
#[derive(Clone)]
#[non_exhaustive]
pub struct Report {
    /// Every input; the breakdown is of one of them.
    pub files: Vec<FileSummary>,
    /// `None` for a file with no device.
    pub breakdown: Option<Breakdown>,
    /// On the breakdown's device.
    pub leaks: Option<Leaks>,
    /// What would lower the peaks of the breakdown's device, the largest saving first.
    pub findings: Vec<Finding>,
    /// What all those that change tensors would do at once, if that is more than the best does alone.
    pub findings_together: Option<Gain>,
    /// What the files cannot settle.
    pub notes: Vec<Note>,
    /// The verdict of [`Gate::budget`], to be shown with the report.
    pub gate: Option<Gate>,
    /// If the query asks for them.
    pub(crate) phases: Option<Vec<PhaseRow>>,
    /// For a job of several files.
    pub(crate) ranks: Option<Ranks>,
    /// The names of inputs that could not be read.
    pub(crate) unreadable: Vec<Text>,
    /// The position in `files` of the breakdown's file.
    pub(super) shown: usize,
    pub(crate) query: Query,
    pub(super) analysis: Analysis,
}

impl Analysis {
    /// Answers `query` for this one input.
    pub fn report(&self, query: &Query) -> Result<Report, QueryError> {
        self.report_with(self.summary(&query.naming), query)
    }

    /// `summary` is this file's.
    pub(super) fn report_with(
        &self,
        summary: FileSummary,
        query: &Query,
    ) -> Result<Report, QueryError> {
        self.report_on(self.choose_device(query)?, summary, query)
    }

    fn report_on(
        &self,
        device: Option<usize>,
        summary: FileSummary,
        query: &Query,
    ) -> Result<Report, QueryError> {
        let mut report = Report {
            files: vec![summary],
            breakdown: None,
            leaks: None,
            findings: Vec::new(),
            findings_together: None,
            notes: Vec::new(),
            gate: None,
            phases: None,
            ranks: None,
            unreadable: Vec::new(),
            shown: 0,
            query: query.clone(),
            analysis: self.clone(),
        };
        let Some(device) = device else {
            report.notes = caveats::of_empty(self);
            return Ok(report);
        };
        let breakdown = self.breakdown_of(device, query)?;
        if query.phases {
            let table = self.with_attribution(device, &query.naming, |attribution| {
                phases::table(&attribution.clues, breakdown.metric)
            });
            report.phases = Some(table);
        }
        let leaks = self.leaks_of(device, query);
        let findings = self.findings_of(device, &report.files[0].devices[device], query, &leaks);
        report.findings = findings.each;
        report.findings_together = findings.together;
        report.leaks = Some(leaks);
        report.notes = breakdown.notes.clone();
        report.breakdown = Some(breakdown);
        Ok(report)
    }
}

impl Report {
    /// The summary of the breakdown's file.
    pub(crate) fn file(&self) -> &FileSummary {
        &self.files[self.shown]
    }

    /// Whether the query leaves sites out of the tree.
    pub(crate) fn is_filtered(&self) -> bool {
        self.query.focus.is_some() || self.query.hide.is_some()
    }

    /// The summary of the breakdown's device.
    pub(crate) fn device(&self) -> Option<&DeviceSummary> {
        Some(&self.file().devices[self.breakdown.as_ref()?.device_index])
    }

    pub(crate) fn rank(&self, rank: Rank) -> (&FileSummary, &DeviceSummary) {
        let file = &self.files[rank.file];
        (file, &file.devices[rank.device])
    }

    /// The out-of-memory at the breakdown's moment, or else its device's last.
    pub(crate) fn oom(&self) -> Option<&Oom> {
        let (ooms, event) = (&self.device()?.ooms, self.breakdown.as_ref()?.event);
        ooms.iter()
            .find(|oom| Some(oom.event) == event)
            .or(ooms.last())
    }

    /// Whether an out-of-memory ended the trace of the breakdown's device, so that it never reached its real peak.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.breakdown.as_ref().is_some_and(|breakdown| {
            oom::fatal_event(&self.analysis.histories[breakdown.device_index]).is_some()
        })
    }

    /// The positions, in order, of the breakdown's device and of the worst others of its file, `limit` in all.
    pub(crate) fn worst_devices(&self, limit: usize) -> Vec<usize> {
        let Some(shown) = &self.breakdown else {
            return Vec::new();
        };
        let summaries = &self.file().devices;
        let mut devices: Vec<usize> = (0..summaries.len()).collect();
        devices.sort_by_key(|&device| {
            (
                device != shown.device_index,
                Reverse(summaries[device].severity(shown.metric)),
            )
        });
        devices.truncate(limit);
        devices.sort_unstable();
        devices
    }

    /// The same report on another device of its file; `None` for the device that it is on already. The moment that
    /// was asked for belongs to that one, so the others show their peaks.
    pub(crate) fn of_other_device(&self, device: usize) -> Result<Option<Self>, QueryError> {
        if self
            .breakdown
            .as_ref()
            .is_some_and(|shown| shown.device_index == device)
        {
            return Ok(None);
        }
        let summary = &self.file().devices[device];
        let metric = self
            .query
            .metric
            .filter(|&metric| summary.peaks.get(metric).is_some());
        let query = self.query.of_peak(Some(summary.device.clone()), metric);
        self.analysis
            .report_on(Some(device), self.file().clone(), &query)
            .map(Some)
    }
}

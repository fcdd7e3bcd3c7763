//! Many inputs side by side: which is worst, and what it holds that a typical one does not.

use super::{Breakdown, DeviceSummary, FileSummary, Report, Tree, diff};
use crate::model::{DeviceId, Metric};

/// One device of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    /// Position among the inputs.
    pub file: usize,
    /// Position among that input's devices.
    pub device: usize,
}

/// A comparison of every device of several inputs.
pub struct Ranks {
    /// The counter whose peaks are compared.
    pub metric: Metric,
    /// In the order of the inputs.
    pub rows: Vec<Rank>,
    /// The one that ran out of memory, else the one with the highest peak.
    pub worst: Rank,
    /// The lower of the two middle ones, if their number is even.
    pub median: Rank,
    /// The median's tree against the worst's.
    pub(crate) excess: Option<Tree>,
}

/// Orders devices by how much they matter; the greatest is the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Severity(bool, bool, Option<u64>);

impl Severity {
    pub fn new(ran_out: bool, device: &DeviceId, peak: Option<u64>) -> Self {
        Self(ran_out, *device != DeviceId::Cpu, peak)
    }
}

impl DeviceSummary {
    pub(crate) fn severity(&self, metric: Metric) -> Severity {
        Severity::new(!self.ooms.is_empty(), &self.device, self.peaks.get(metric))
    }
}

impl FileSummary {
    /// That of its worst device, among those named `only`.
    pub(crate) fn severity(&self, metric: Metric, only: Option<&DeviceId>) -> Option<Severity> {
        let chosen = self
            .devices
            .iter()
            .filter(|device| only.is_none_or(|only| device.device.answers_to(only)));
        chosen.map(|device| device.severity(metric)).max()
    }
}

impl Ranks {
    /// Compares the devices of `files`, or only those named `only`. `None` if that leaves none.
    pub fn new(files: &[FileSummary], metric: Metric, only: Option<&DeviceId>) -> Option<Self> {
        let all = files.iter().enumerate().flat_map(|(file, summary)| {
            (0..summary.devices.len()).map(move |device| Rank { file, device })
        });
        let summary = |rank: &Rank| &files[rank.file].devices[rank.device];
        let rows: Vec<Rank> = all
            .filter(|rank| only.is_none_or(|only| summary(rank).device.answers_to(only)))
            .collect();
        // Reversed, so that the first wins a tie.
        let worst = *rows
            .iter()
            .rev()
            .max_by_key(|rank| summary(rank).severity(metric))?;
        // Host memory is no peer of an accelerator's.
        let is_peer = |rank: &&Rank| {
            (summary(rank).device == DeviceId::Cpu) == (summary(&worst).device == DeviceId::Cpu)
        };
        let mut peers: Vec<Rank> = rows.iter().filter(is_peer).copied().collect();
        peers.sort_by_key(|rank| (summary(rank).peaks.get(metric), *rank == worst));
        Some(Self {
            metric,
            rows,
            worst,
            median: peers[(peers.len() - 1) / 2],
            excess: None,
        })
    }
}

impl Report<'_> {
    /// Widens the report on `files[shown]`, the worst, to all of them. `median` is the median rank's breakdown.
    pub(crate) fn among(
        &mut self,
        files: Vec<FileSummary>,
        shown: usize,
        ranks: Option<Ranks>,
        median: Option<&Breakdown>,
    ) {
        let excess = median
            .zip(self.breakdown.as_ref())
            .map(|(median, worst)| diff::compare(&median.tree, &worst.tree));
        (self.files, self.shown, self.ranks) =
            (files, shown, ranks.map(|ranks| Ranks { excess, ..ranks }));
    }

    pub(crate) fn rank(&self, rank: Rank) -> (&FileSummary, &DeviceSummary) {
        (
            &self.files[rank.file],
            &self.files[rank.file].devices[rank.device],
        )
    }
}

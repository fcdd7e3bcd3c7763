//! What is kept of a file once its trace is dropped: peaks and out-of-memory verdicts.

use super::{Analysis, Oom, Query, oom};
use crate::attribute::Naming;
use crate::model::{DeviceId, DevicePeaks, Metric, Moment, Peaks, Prediction, Text};

/// Each outlook reads its device's stacks anew. This is twice the accelerators of a usual machine.
const MAX_OUTLOOKS: usize = 16;

/// The headline figures of one input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileSummary {
    /// The input's name in reports.
    pub path: Text,
    /// Those with any memory or event, in order.
    pub devices: Vec<DeviceSummary>,
    /// Set if it was made on the stand-in for a GPU.
    pub prediction: Option<Prediction>,
    /// Pairs it with a file of another run. Never shown.
    pub(super) key: String,
    /// If it holds one moment of a run, the counter that chose the moment.
    saved_for: Option<Metric>,
    pub(super) evidence: Evidence,
}

/// The headline figures of one device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceSummary {
    /// Which device it is.
    pub device: DeviceId,
    /// Entries in its trace.
    pub events: usize,
    /// Without a history, `peaks` is the state at the dump.
    pub has_history: bool,
    /// The highest value of each counter.
    pub peaks: Peaks,
    /// In order.
    pub ooms: Vec<Oom>,
}

/// What is kept of a file for gates, whichever metric they turn out to be on.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// Every device of the run. A saved state's own comes first.
    pub devices: Vec<DevicePeaks>,
    pub lacks_gpu_memory: bool,
    /// For a saved state, the counters at its moment, by metric.
    pub saved_levels: Option<[u64; Metric::ALL.len()]>,
}

impl FileSummary {
    pub(crate) fn rename(&mut self, path: Text, key: String) {
        self.path = path;
        self.key = key;
    }

    pub(crate) fn is_saved_state(&self) -> bool {
        self.saved_for.is_some()
    }

    /// The counter on which this file answers `query`.
    pub(super) fn metric(&self, query: &Query) -> Metric {
        query.metric.or(self.saved_for).unwrap_or_default()
    }
}

impl Analysis {
    /// The peaks of every device, and a verdict on every out-of-memory.
    pub fn summary(&self, naming: &Naming) -> FileSummary {
        let mut devices = Vec::new();
        for ((device, history), ooms) in self
            .recording
            .devices
            .iter()
            .zip(&*self.histories)
            .zip(self.ooms(naming))
        {
            let mut summary = DeviceSummary {
                device: device.id.clone(),
                events: device.events.len(),
                has_history: history.has_history(),
                peaks: history.peaks,
                ooms,
            };
            if let Some(excerpt) = self.excerpt() {
                summary.events = excerpt.events;
                summary.has_history = excerpt.has_history;
                let saved = excerpt.oom.iter();
                summary
                    .ooms
                    .extend(saved.map(|oom| Oom::as_saved(oom, excerpt.had_no_limit())));
            }
            summary.ooms.splice(..0, self.oom_of_first_run(&device.id));
            devices.push(summary);
        }
        if self.excerpt().is_none() {
            let failed = devices.iter_mut().enumerate();
            let failed =
                failed.filter_map(|(device, summary)| Some((device, summary.ooms.last_mut()?)));
            for (device, oom) in failed.take(MAX_OUTLOOKS) {
                self.add_outlook(device, naming, oom);
            }
        }
        FileSummary {
            path: self.name.clone(),
            prediction: self.prediction(&devices, naming),
            devices,
            key: self.name.to_string(),
            saved_for: self.excerpt().map(|excerpt| excerpt.metric),
            evidence: self.evidence(),
        }
    }

    fn evidence(&self) -> Evidence {
        let mut saved_levels = None;
        if self.excerpt().is_some() && !self.histories.is_empty() {
            saved_levels = Some(Metric::ALL.map(|metric| self.level(0, metric, Moment::START)));
        }
        Evidence {
            devices: self.run_devices().to_vec(),
            lacks_gpu_memory: self.recording.capabilities.lacks_gpu_memory,
            saved_levels,
        }
    }

    /// By device.
    fn ooms(&self, naming: &Naming) -> Vec<Vec<Oom>> {
        let Some(first) = self
            .histories
            .iter()
            .position(|history| !history.ooms.is_empty())
        else {
            return vec![Vec::new(); self.histories.len()];
        };
        let peaks = self.histories.iter().map(|history| history.peaks.reserved);
        let most_reserved = peaks.flatten().max().unwrap_or(0);
        // A stack reads the same on every device, so one attribution names the requests of all.
        self.with_attribution(first, naming, |attribution| {
            let devices = self.recording.devices.iter().zip(&*self.histories);
            devices
                .map(|(device, history)| {
                    oom::diagnose(&self.recording, device, history, most_reserved, attribution)
                })
                .collect()
        })
    }
}

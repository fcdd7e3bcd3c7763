//! What is kept of a file once its trace is dropped: peaks and out-of-memory verdicts.

use serde::{Deserialize, Serialize};

use super::measure::Evidence;
use super::{Analysis, Oom, oom};
use crate::attribute::{Labeller, Naming};
use crate::model::{DeviceId, Peaks};

/// The headline figures of one input.
#[derive(Clone, Debug, Serialize)]
pub struct FileSummary {
    /// The input's name in reports.
    pub path: String,
    /// Those with any memory or event, in order.
    pub devices: Vec<DeviceSummary>,
    /// Pairs it with a file of another run. Never shown.
    #[serde(skip)]
    pub(crate) key: String,
    /// The events that the recording stores, of all devices.
    #[serde(skip)]
    pub(crate) event_total: usize,
    #[serde(skip)]
    pub(crate) evidence: Evidence,
}

/// The headline figures of one device.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceSummary {
    #[allow(missing_docs)]
    pub device: DeviceId,
    /// Entries in its trace.
    pub events: usize,
    /// Without a history, `peaks` is the state at the dump.
    pub has_history: bool,
    #[allow(missing_docs)]
    pub peaks: Peaks,
    /// In order.
    pub ooms: Vec<Oom>,
}

impl FileSummary {
    pub(crate) fn rename(&mut self, path: String, key: String) {
        (self.path, self.key) = (path, key);
    }
}

impl Analysis {
    /// The peaks of every device, and a verdict on every out-of-memory.
    pub fn summary(&self, naming: &Naming) -> FileSummary {
        let (recording, saved) = (&self.recording, self.recording.saved());
        let mut labeller = None;
        let devices = recording
            .devices
            .iter()
            .zip(&self.histories)
            .map(|(device, history)| DeviceSummary {
                device: device.id.clone(),
                events: saved.map_or(device.events.len(), |saved| saved.events),
                has_history: saved.map_or(history.has_history(), |saved| saved.has_history),
                peaks: history.peaks,
                ooms: match history.ooms.is_empty() {
                    true => Vec::from_iter(
                        saved
                            .and_then(|saved| Oom::deserialize(saved.oom.as_ref()?).ok())
                            .map(Oom::cleaned),
                    ),
                    false => oom::diagnose(
                        recording,
                        device,
                        history,
                        labeller.get_or_insert_with(|| Labeller::new(recording, naming)),
                    ),
                },
            });
        FileSummary {
            path: self.name.clone(),
            devices: devices.collect(),
            key: self.name.clone(),
            event_total: recording.events.len(),
            evidence: self.evidence(),
        }
    }
}

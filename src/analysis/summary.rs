//! What is kept of a file once its trace is dropped: peaks and out-of-memory verdicts.

use serde::Serialize;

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

impl Analysis {
    /// The peaks of every device, and a verdict on every out-of-memory.
    pub fn summary(&self, naming: &Naming) -> FileSummary {
        let (recording, saved) = (&self.recording, self.recording.saved());
        let mut labeller = None;
        let devices = recording.devices.iter().zip(&self.histories).map(|(device, history)| DeviceSummary {
            device: device.id.clone(),
            events: saved.map_or(device.events.len(), |saved| saved.events),
            has_history: saved.map_or(history.has_history(), |saved| saved.has_history),
            peaks: history.peaks,
            ooms: match history.ooms.is_empty() {
                true => Vec::new(),
                false => oom::diagnose(
                    recording,
                    device,
                    history,
                    labeller.get_or_insert_with(|| Labeller::new(recording, naming)),
                ),
            },
        });
        FileSummary { path: self.name.clone(), devices: devices.collect() }
    }
}

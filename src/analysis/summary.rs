//! What is kept of a file once its trace is dropped: peaks and out-of-memory verdicts.

use serde::{Deserialize, Serialize};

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
    /// For a saved state, the devices of its run that it does not hold.
    #[serde(skip)]
    pub(crate) other_peaks: Vec<(DeviceId, Peaks)>,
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
    /// Of every device that the run had.
    pub(crate) fn peaks(&self) -> impl Iterator<Item = (&DeviceId, &Peaks)> {
        let held = self.devices.iter().map(|summary| (&summary.device, &summary.peaks));
        held.chain(self.other_peaks.iter().map(|(device, peaks)| (device, peaks)))
    }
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
                true => {
                    Vec::from_iter(saved.and_then(|saved| Oom::deserialize(saved.oom.as_ref()?).ok()).map(Oom::cleaned))
                }
                false => oom::diagnose(
                    recording,
                    device,
                    history,
                    labeller.get_or_insert_with(|| Labeller::new(recording, naming)),
                ),
            },
        });
        let others = saved.iter().flat_map(|saved| &saved.other_peaks);
        let other_peaks = others.filter_map(|(device, peaks)| Some((device.parse().ok()?, *peaks))).collect();
        FileSummary { path: self.name.clone(), devices: devices.collect(), other_peaks }
    }
}

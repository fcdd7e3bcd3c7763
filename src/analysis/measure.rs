//! The figures of one input that a gate judges, and what is missing from them.

use std::sync::Arc;

use super::{Analysis, FileSummary, Query};
use crate::model::{Certainty, DeviceId, DevicePeaks, Event, Metric, Peaks, Text};
use crate::replay::History;

/// Why a figure is no evidence for a gate. `Display` gives the rest of a sentence that starts with the file or device.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Gap {
    /// The file may be a recording, and could not be read.
    Unreadable,
    /// The file has no device.
    NoDevice,
    /// Kernels ran on a GPU whose memory was not recorded.
    NoGpuMemory,
    /// Only the state at the dump is known.
    NoHistory,
    /// The file does not record this counter.
    NoMetric(Metric),
    /// The file leaves the size of some blocks open.
    OpenSizes {
        /// The peak if they are all as large as they can be.
        at_most: u64,
    },
    /// The file does not have the moment that was asked for. The text says why.
    NoMoment(Text),
    /// A saved state shows another moment than the peak.
    SavedElsewhere,
    /// The baseline has no device of this kind.
    NoBaseline,
}

impl Gap {
    pub(super) fn leaves_the_peak_known(&self) -> bool {
        *self == Self::SavedElsewhere
    }
}

/// One device's figure.
#[derive(Clone, Debug)]
pub struct Measure {
    pub device: DeviceId,
    /// With a gap, the figure is at least this.
    pub bytes: u64,
    /// Above `bytes` if the file leaves the size of some blocks open.
    pub at_most: u64,
    pub gap: Option<Gap>,
}

impl Measure {
    fn exact(device: &DeviceId, bytes: u64) -> Self {
        Self {
            device: device.clone(),
            bytes,
            at_most: bytes,
            gap: None,
        }
    }

    fn at_least(device: &DeviceId, bytes: u64, gap: Gap) -> Self {
        Self {
            gap: Some(gap),
            ..Self::exact(device, bytes)
        }
    }

    fn of_peak(
        DevicePeaks {
            device,
            peaks,
            certainty,
        }: &DevicePeaks,
        metric: Metric,
    ) -> Self {
        let Some(bytes) = peaks.get(metric) else {
            // Active and reserved bytes are never below allocated ones.
            let known = if metric == Metric::Requested {
                0
            } else {
                peaks.allocated
            };
            return Self::at_least(device, known, Gap::NoMetric(metric));
        };
        match (*certainty, metric) {
            (Certainty::NoHistory, _) => Self::at_least(device, bytes, Gap::NoHistory),
            (Certainty::UpTo(excess), Metric::Allocated | Metric::Active) => Self {
                at_most: bytes.saturating_add(excess),
                ..Self::exact(device, bytes)
            },
            _ => Self::exact(device, bytes),
        }
    }
}

/// What a gate needs of one input.
#[derive(Clone, Debug)]
pub struct Measured {
    pub(super) path: Text,
    /// Pairs it with a file of another run. Never shown.
    pub(super) key: String,
    pub(super) devices: Vec<Measure>,
    /// Concerns the whole file.
    pub(super) gap: Option<Gap>,
}

impl FileSummary {
    /// The peak of `metric` on every device of the run. Of `query`, it only matters whether it names the CPU.
    pub fn measure_peaks(&self, metric: Metric, query: &Query) -> Measured {
        let mut devices: Vec<Measure> = self
            .evidence
            .devices
            .iter()
            .map(|device| Measure::of_peak(device, metric))
            .collect();
        // The host has no reserved bytes, which is no gap as long as some accelerator is judged.
        if devices
            .iter()
            .any(|measure| measure.device != DeviceId::Cpu)
        {
            devices.retain(|measure| measure.device != DeviceId::Cpu || measure.gap.is_none());
        }
        let gap = if self.evidence.lacks_gpu_memory && query.device != Some(DeviceId::Cpu) {
            Some(Gap::NoGpuMemory)
        } else if devices.is_empty() {
            Some(Gap::NoDevice)
        } else {
            None
        };
        Measured {
            path: self.path.clone(),
            key: self.key.clone(),
            devices,
            gap,
        }
    }

    /// The peaks, for a diff of peaks. A saved state that would show another figure there has a gap.
    pub(super) fn measure_shown_peaks(&self, metric: Metric, query: &Query) -> Measured {
        let mut measured = self.measure_peaks(metric, query);
        if let (Some(levels), Some(held)) = (self.evidence.saved_levels, self.devices.first())
            && let Some(measure) = measured
                .devices
                .iter_mut()
                .find(|measure| measure.device == held.device)
            && measure.bytes != levels[metric as usize]
        {
            measure.gap.get_or_insert(Gap::SavedElsewhere);
        }
        measured
    }
}

impl Analysis {
    /// The level of every device at the moment that `query` asks for. `summary` is this file's.
    pub(super) fn measure_moment(
        &self,
        summary: &FileSummary,
        metric: Metric,
        query: &Query,
    ) -> Measured {
        let mut measured = summary.measure_peaks(metric, query);
        // Each device has moments of its own, so one that was chosen is judged alone.
        measured
            .devices
            .retain(|measure| query.allows(&measure.device));
        let query = Query {
            metric: Some(metric),
            ..query.clone()
        };
        for measure in measured
            .devices
            .iter_mut()
            .filter(|measure| measure.gap.is_none())
        {
            *measure = match self.level_at_moment(&measure.device, &query) {
                Ok(bytes) => Measure::exact(&measure.device, bytes),
                Err(why) => {
                    Measure::at_least(&measure.device, 0, Gap::NoMoment(Text::verbatim(&why)))
                }
            };
        }
        measured
    }

    fn level_at_moment(&self, device: &DeviceId, query: &Query) -> Result<u64, String> {
        let Some(device) = self
            .recording
            .devices
            .iter()
            .position(|held| held.id == *device)
        else {
            return Err(
                "the saved state holds another device. Choose that one with --device".into(),
            );
        };
        let moment = self.with_attribution(device, &query.naming, |attribution| {
            self.choose_moment(&attribution.clues, query)
        });
        Ok(self.level(
            device,
            self.metric(query),
            moment.map_err(|error| error.to_string())?,
        ))
    }

    /// Every device of the run, with those that a saved state does not hold.
    pub(super) fn run_devices(&self) -> &[DevicePeaks] {
        match self.excerpt() {
            Some(excerpt) => &excerpt.devices,
            None => self.replayed_peaks.get_or_init(|| self.judge_peaks()),
        }
    }

    /// The trace of a long run may have lost its peaks. The recorder then still has PyTorch's own.
    fn highest_known(&self, device: &DeviceId, in_trace: Peaks) -> Peaks {
        let mut counted = self.recording.run.iter().flat_map(|run| &run.peaks);
        let Some((_, own)) = counted.find(|(id, _)| id == device) else {
            return in_trace;
        };
        Peaks {
            allocated: in_trace.allocated.max(own.allocated),
            active: in_trace.active.max(own.active),
            requested: in_trace.requested.max(own.requested),
            reserved: in_trace.reserved.max(own.reserved),
        }
    }

    fn judge_peaks(&self) -> Arc<[DevicePeaks]> {
        let devices = self.recording.devices.iter().zip(&*self.histories);
        // Releases that stamp their events record every device, so one with no events stayed as it was.
        let records_every_device = devices.clone().any(|(device, history)| {
            history.has_history() && self.recording.events_of(device).time(0) != Event::NO_TIME
        });
        devices
            .map(|(device, history)| DevicePeaks {
                device: device.id.clone(),
                peaks: self.highest_known(&device.id, history.peaks),
                certainty: certainty(history, records_every_device),
            })
            .collect()
    }
}

fn certainty(history: &History, records_every_device: bool) -> Certainty {
    let stayed_as_it_was = records_every_device && history.skipped.is_none();
    if !history.has_history() && !stayed_as_it_was {
        return Certainty::NoHistory;
    }
    match history.possible_excess() {
        0 => Certainty::Exact,
        excess => Certainty::UpTo(excess),
    }
}

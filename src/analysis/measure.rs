//! The figures of one input that a gate judges, and what is missing from them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Analysis, FileSummary, Query};
use crate::model::units::size;
use crate::model::{Certainty, DeviceId, Event, Metric, Moment, Peaks};

/// Why a figure is no evidence for a gate.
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
    NoMoment(String),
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

/// The rest of a sentence that starts with the file or device.
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable => f.write_str("could not be read"),
            Self::NoDevice => f.write_str("holds no device memory"),
            Self::NoGpuMemory => f.write_str("did not record the GPU's memory. To check the CPU's, add --device cpu"),
            Self::NoHistory => f.write_str("has no history, so its peak is not known"),
            Self::NoMetric(metric) => write!(f, "does not record {metric} bytes"),
            Self::OpenSizes { at_most } => {
                write!(f, "peaks at up to {} if max_split_size_mb was set, which it does not say", size(*at_most))
            }
            Self::NoMoment(why) => write!(f, "lacks that moment: {why}"),
            Self::SavedElsewhere => f.write_str(
                "was saved at another moment than its peak. Save it with this --metric, and without --at or --within",
            ),
            Self::NoBaseline => f.write_str("has nothing of its kind in the baseline to be compared with"),
        }
    }
}

impl Serialize for Gap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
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

/// What a gate needs of one input.
#[derive(Clone, Debug)]
pub struct Measured {
    pub(crate) path: String,
    /// Pairs it with a file of another run. Never shown.
    pub(crate) key: String,
    pub(crate) devices: Vec<Measure>,
    /// Concerns the whole file.
    pub(crate) gap: Option<Gap>,
}

/// What is kept of a file for gates, whichever metric they turn out to be on.
#[derive(Clone, Debug)]
pub struct Evidence {
    devices: Vec<(DeviceId, Peaks, Certainty)>,
    lacks_gpu_memory: bool,
    /// For a saved state, its device and the counters at its moment, by metric.
    saved_levels: Option<(DeviceId, [u64; 4])>,
}

impl FileSummary {
    /// The peak of `metric` on every device of the run. Of `query`, it only matters whether it names the CPU.
    pub fn measure_peaks(&self, metric: Metric, query: &Query) -> Measured {
        let mut devices = Vec::new();
        for (device, peaks, certainty) in &self.evidence.devices {
            devices.push(peak_measure(device.clone(), peaks, *certainty, metric));
        }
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
    pub(crate) fn measure_shown_peaks(&self, metric: Metric, query: &Query) -> Measured {
        let mut measured = self.measure_peaks(metric, query);
        if let Some((device, levels)) = &self.evidence.saved_levels {
            for measure in measured
                .devices
                .iter_mut()
                .filter(|measure| measure.device == *device)
            {
                if measure.gap.is_none() && levels[metric as usize] != measure.bytes {
                    measure.gap = Some(Gap::SavedElsewhere);
                }
            }
        }
        measured
    }
}

impl Analysis {
    pub(super) fn evidence(&self) -> Evidence {
        let held = self
            .recording
            .devices
            .first()
            .filter(|_| self.recording.saved().is_some());
        let levels = || {
            [
                Metric::Allocated,
                Metric::Active,
                Metric::Requested,
                Metric::Reserved,
            ]
            .map(|metric| self.level(0, metric, Moment::START))
        };
        Evidence {
            devices: self.run_devices(),
            lacks_gpu_memory: self.recording.lacks_gpu_memory,
            saved_levels: held.map(|device| (device.id.clone(), levels())),
        }
    }

    /// The level of every device at the moment that `query` asks for. `summary` is this file's.
    pub(crate) fn measure_moment(
        &self,
        summary: &FileSummary,
        metric: Metric,
        query: &Query,
    ) -> Measured {
        let mut measured = summary.measure_peaks(metric, query);
        // Each device has moments of its own, so one that was chosen is judged alone.
        if let Some(only) = &query.device {
            measured
                .devices
                .retain(|measure| measure.device.answers_to(only));
        }
        let query = Query {
            metric: Some(metric),
            ..query.clone()
        };
        for measure in measured
            .devices
            .iter_mut()
            .filter(|measure| measure.gap.is_none())
        {
            match self.level_at_moment(&measure.device, &query) {
                Ok(bytes) => (measure.bytes, measure.at_most) = (bytes, bytes),
                Err(why) => (measure.bytes, measure.gap) = (0, Some(Gap::NoMoment(why))),
            }
        }
        measured
    }

    fn level_at_moment(&self, device: &DeviceId, query: &Query) -> Result<u64, String> {
        let position = self
            .recording
            .devices
            .iter()
            .position(|held| held.id == *device);
        let position = position
            .ok_or("the saved state holds another device. Choose that one with --device")?;
        let attribution = self.attribution(position, &query.naming);
        let moment = self
            .choose_moment(&attribution, query)
            .map_err(|error| error.0)?;
        Ok(self.level(position, self.metric(query), moment))
    }

    /// The counter's value at a moment. `device` is a position among the recording's devices.
    pub(crate) fn level(&self, device: usize, metric: Metric, moment: Moment) -> u64 {
        let history = &self.histories[device];
        match self.recording.saved() {
            Some(saved) if metric == Metric::Reserved && !saved.has_segments => {
                history.levels_at(Metric::Active, vec![moment])[0] + saved.cached
            }
            _ => history.levels_at(metric, vec![moment])[0],
        }
    }

    /// Every device of the run, with those that a saved state does not hold.
    pub(crate) fn run_devices(&self) -> Vec<(DeviceId, Peaks, Certainty)> {
        let held = self.recording.devices.iter().zip(&self.histories);
        let Some(saved) = self.recording.saved() else {
            // Releases that stamp their events record every device, so one with no events stayed as it was.
            let covers_all = held.clone().any(|(device, history)| {
                history.has_history() && self.recording.events_of(device)[0].time != Event::NO_TIME
            });
            let certainty = |history: &crate::replay::History| match history.possible_excess() {
                _ if !history.has_history() && (history.skipped.is_some() || !covers_all) => {
                    Certainty::NoHistory
                }
                0 => Certainty::Exact,
                excess => Certainty::UpTo(excess),
            };
            return held
                .map(|(device, history)| (device.id.clone(), history.peaks, certainty(history)))
                .collect();
        };
        let held = held.map(|(device, history)| (device.id.clone(), history.peaks));
        let others = saved
            .other_peaks
            .iter()
            .filter_map(|(device, peaks)| Some((device.parse().ok()?, *peaks)));
        let stored: crate::model::Map<&str, Certainty> = saved
            .certainty
            .iter()
            .map(|(device, certainty)| (device.as_str(), *certainty))
            .collect();
        let in_version_1 = if saved.has_history {
            Certainty::Exact
        } else {
            Certainty::NoHistory
        };
        let with_certainty = |(device, peaks): (DeviceId, Peaks)| {
            let certainty = stored
                .get(device.to_string().as_str())
                .copied()
                .unwrap_or(in_version_1);
            (device, peaks, certainty)
        };
        held.chain(others).map(with_certainty).collect()
    }
}

fn peak_measure(device: DeviceId, peaks: &Peaks, certainty: Certainty, metric: Metric) -> Measure {
    let Some(bytes) = peaks.get(metric) else {
        // Active and reserved bytes are never below allocated ones.
        let bytes = if metric == Metric::Requested {
            0
        } else {
            peaks.allocated
        };
        return Measure {
            device,
            bytes,
            at_most: bytes,
            gap: Some(Gap::NoMetric(metric)),
        };
    };
    let mut measure = Measure {
        device,
        bytes,
        at_most: bytes,
        gap: None,
    };
    match (certainty, metric) {
        (Certainty::NoHistory, _) => measure.gap = Some(Gap::NoHistory),
        (Certainty::UpTo(excess), Metric::Allocated | Metric::Active) => {
            measure.at_most = bytes.saturating_add(excess)
        }
        _ => {}
    }
    measure
}

//! Budgets: limits on a peak, or on its growth, that a run must stay within. A gate passes only on evidence, so
//! whatever could not be read or measured keeps it from passing.

use std::cmp::Reverse;
use std::fmt;

use serde::Serialize;

use super::measure::{Gap, Measure, Measured};
use crate::model::units::{grouped, size};
use crate::model::{DeviceId, Metric};

/// How much a peak may grow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    #[allow(missing_docs)]
    Bytes(u64),
    /// Of the peak before.
    Percent(f64),
}

impl Allowance {
    fn on(self, before: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (before as f64 * percent / 100.0) as u64,
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => f.write_str(&size(*bytes)),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// A device whose peak is above its limit.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Excess {
    /// Its position among the files.
    #[serde(skip)]
    pub(crate) file: usize,
    pub path: String,
    pub device: DeviceId,
    pub peak: u64,
    /// The highest peak that would have passed.
    pub limit: u64,
    pub over: u64,
}

/// A file or device that a gate had no figure for.
#[derive(Clone, Debug, Serialize)]
pub struct Unjudged {
    /// The input's name.
    pub path: String,
    /// `None` if it concerns the whole file.
    pub device: Option<DeviceId>,
    /// What is missing.
    pub reason: Gap,
}

/// The verdict of a budget on every device of every input.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    /// The rule in words.
    pub rule: String,
    /// Largest first.
    pub exceeded: Vec<Excess>,
    /// In the order of the inputs.
    pub unjudged: Vec<Unjudged>,
}

impl Gate {
    /// No figure of `files` may be above `budget` bytes.
    pub fn budget(files: &[Measured], metric: Metric, budget: u64) -> Self {
        let mut gate = Self::new(format!("a budget of {} {metric}", size(budget)));
        for (position, file) in files.iter().enumerate() {
            gate.note_gap(file, None, file.gap.clone());
            for measure in &file.devices {
                if !gate.judge(position, file, measure, budget) && measure.at_most > budget {
                    gate.note_gap(
                        file,
                        Some(&measure.device),
                        Some(Gap::OpenSizes {
                            at_most: measure.at_most,
                        }),
                    );
                }
            }
        }
        gate.sorted()
    }

    /// No device of `after` may be more than `allowance` above the same device in its counterpart: the file of the
    /// same name in `before`, or else in the same place if they are equally many. One with no counterpart is held
    /// against the highest figure of its kind.
    pub fn increase(
        before: &[Measured],
        after: &[Measured],
        metric: Metric,
        allowance: Allowance,
    ) -> Self {
        let mut gate = Self::new(format!("an allowed increase of {allowance} {metric}"));
        for (position, file) in after.iter().enumerate() {
            gate.note_gap(file, None, file.gap.clone());
            let peers = Self::counterpart(before, after, position)
                .map_or(before, |index| &before[index..=index]);
            for peer in peers {
                gate.note_gap(peer, None, peer.gap.clone());
            }
            for measure in &file.devices {
                gate.judge_growth(position, file, measure, peers, allowance);
            }
        }
        gate.sorted()
    }

    /// The position in `before` of the file that `after[file]` is held against.
    pub(crate) fn counterpart(
        before: &[Measured],
        after: &[Measured],
        file: usize,
    ) -> Option<usize> {
        let by_place = if before.len() == after.len() {
            Some(file)
        } else {
            None
        };
        before
            .iter()
            .position(|other| other.key == after[file].key)
            .or(by_place)
    }

    /// Whether everything was measured, and is within its limit.
    pub fn is_passed(&self) -> bool {
        self.exceeded.is_empty() && self.unjudged.is_empty()
    }

    /// Adds inputs that may be recordings, and could not be read.
    pub(crate) fn with_unreadable(mut self, names: &[String]) -> Self {
        let unjudged = |name: &String| Unjudged {
            path: name.clone(),
            device: None,
            reason: Gap::Unreadable,
        };
        self.unjudged.splice(0..0, names.iter().map(unjudged));
        self
    }

    fn new(rule: String) -> Self {
        Self {
            rule,
            exceeded: Vec::new(),
            unjudged: Vec::new(),
        }
    }

    fn sorted(mut self) -> Self {
        self.exceeded.sort_by_key(|excess| Reverse(excess.over));
        let mut seen = crate::model::Set::default();
        self.unjudged
            .retain(|unjudged| seen.insert((unjudged.path.clone(), unjudged.device.clone())));
        self
    }

    fn note_gap(&mut self, file: &Measured, device: Option<&DeviceId>, gap: Option<Gap>) {
        if let Some(reason) = gap {
            self.unjudged.push(Unjudged {
                path: file.path.clone(),
                device: device.cloned(),
                reason,
            });
        }
    }

    /// Returns whether the device fails. What is known may exceed the limit even where the full figure is missing.
    fn judge(&mut self, position: usize, file: &Measured, measure: &Measure, limit: u64) -> bool {
        if measure.bytes > limit {
            let (path, device, peak) = (file.path.clone(), measure.device.clone(), measure.bytes);
            self.exceeded.push(Excess {
                file: position,
                path,
                device,
                peak,
                limit,
                over: peak - limit,
            });
            return true;
        }
        self.note_gap(file, Some(&measure.device), measure.gap.clone());
        measure.gap.is_some()
    }

    fn judge_growth(
        &mut self,
        position: usize,
        file: &Measured,
        measure: &Measure,
        peers: &[Measured],
        allowance: Allowance,
    ) {
        let Some((peer, baseline)) = baseline_for(&measure.device, peers) else {
            // A baseline of an accelerator alone says nothing of the host, which matters only if it is all there is.
            if measure.device != DeviceId::Cpu || file.devices.len() == 1 {
                self.note_gap(file, Some(&measure.device), Some(Gap::NoBaseline));
            }
            return;
        };
        // A baseline that is only a lower bound cannot show that anything grew.
        if baseline.gap.as_ref().is_none_or(Gap::leaves_the_peak_known) {
            let limit = baseline.bytes.saturating_add(allowance.on(baseline.bytes));
            self.judge(position, file, measure, limit);
        }
        self.note_gap(peer, Some(&baseline.device), baseline.gap.clone());
    }
}

/// The same device of the one peer, or else the highest of its kind among all.
fn baseline_for<'a>(
    device: &DeviceId,
    peers: &'a [Measured],
) -> Option<(&'a Measured, &'a Measure)> {
    if let [peer] = peers
        && let Some(same) = peer
            .devices
            .iter()
            .find(|measure| measure.device == *device)
    {
        return Some((peer, same));
    }
    let all = peers
        .iter()
        .flat_map(|peer| peer.devices.iter().map(move |measure| (peer, measure)));
    let alike =
        all.filter(|(_, measure)| (measure.device == DeviceId::Cpu) == (*device == DeviceId::Cpu));
    alike.max_by_key(|(_, measure)| measure.bytes)
}

/// Whether it was passed, and if not, by how much and where.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 3;
        if let Some(worst) = self.exceeded.first() {
            let (over, exact, peak) = (size(worst.over), grouped(worst.over), size(worst.peak));
            let (rule, path, device) = (&self.rule, &worst.path, &worst.device);
            write!(
                f,
                "Over {rule} by {over} ({exact} bytes): {path} device {device} peaks at {peak}"
            )?;
            for excess in self.exceeded.iter().take(LISTED).skip(1) {
                write!(
                    f,
                    "; {} device {} is over by {}",
                    excess.path,
                    excess.device,
                    size(excess.over)
                )?;
            }
            return match self.exceeded.len().saturating_sub(LISTED) {
                0 => f.write_str("."),
                more => write!(f, "; {more} more are over."),
            };
        }
        let Some(first) = self.unjudged.first() else {
            return write!(f, "Within {}.", self.rule);
        };
        let device = first
            .device
            .as_ref()
            .map_or(String::new(), |device| format!(" device {device}"));
        write!(
            f,
            "Cannot check {}: {}{device} {}.",
            self.rule, first.path, first.reason
        )?;
        match self.unjudged.len() - 1 {
            0 => Ok(()),
            more => write!(f, " {more} more cannot be checked either."),
        }
    }
}

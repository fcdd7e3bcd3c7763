//! Budgets: limits on a peak, or on its growth, that a run must stay within. A gate passes only on evidence, so
//! whatever could not be read or measured keeps it from passing.

use std::cmp::Reverse;

use super::measure::{Gap, Measure, Measured};
use crate::model::{DeviceId, Metric, Set, Text};

/// How much a peak may grow.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Allowance {
    /// A fixed size.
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

/// What a gate holds a run to. `Display` gives the words that reports show.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rule {
    /// No peak of this counter may be above this many bytes.
    Budget(Metric, u64),
    /// No peak of this counter may grow by more than this.
    Increase(Metric, Allowance),
}

/// A device whose peak is above its limit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Excess {
    /// Its position among the files.
    pub(super) file: usize,
    /// The input's name.
    pub path: Text,
    /// Which of its devices.
    pub device: DeviceId,
    /// In bytes, as are the others.
    pub peak: u64,
    /// The highest peak that would have passed.
    pub limit: u64,
    /// The peak less the limit.
    pub over: u64,
}

/// A file or device that a gate had no figure for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unjudged {
    /// The input's name.
    pub path: Text,
    /// `None` if it concerns the whole file.
    pub device: Option<DeviceId>,
    /// What is missing.
    pub reason: Gap,
}

/// The verdict of a budget on every device of every input. `Display` gives the sentence that reports show.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gate {
    /// What was checked.
    pub rule: Rule,
    /// Largest first.
    pub exceeded: Vec<Excess>,
    /// In the order of the inputs.
    pub unjudged: Vec<Unjudged>,
}

impl Gate {
    /// No figure of `files` may be above `budget` bytes.
    pub fn budget(files: &[Measured], metric: Metric, budget: u64) -> Self {
        let mut gate = Self::new(Rule::Budget(metric, budget));
        for (position, file) in files.iter().enumerate() {
            gate.note_gap(file, None, file.gap.clone());
            for measure in &file.devices {
                let fails = gate.judge(position, file, measure, budget);
                if !fails && measure.at_most > budget {
                    let gap = Gap::OpenSizes {
                        at_most: measure.at_most,
                    };
                    gate.note_gap(file, Some(&measure.device), Some(gap));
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
        let mut gate = Self::new(Rule::Increase(metric, allowance));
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
    pub(super) fn counterpart(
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
    pub(super) fn with_unreadable(mut self, names: &[Text]) -> Self {
        let unjudged = |name: &Text| Unjudged {
            path: name.clone(),
            device: None,
            reason: Gap::Unreadable,
        };
        self.unjudged.splice(0..0, names.iter().map(unjudged));
        self
    }

    fn new(rule: Rule) -> Self {
        Self {
            rule,
            exceeded: Vec::new(),
            unjudged: Vec::new(),
        }
    }

    fn sorted(mut self) -> Self {
        self.exceeded.sort_by_key(|excess| Reverse(excess.over));
        let mut seen = Set::default();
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

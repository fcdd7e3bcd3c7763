//! Budgets: limits on a peak, or on its growth, that a run must stay within.

use std::fmt;

use serde::Serialize;

use super::FileSummary;
use crate::model::units::size;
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

/// The verdict of a budget on every device of every input.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    /// The rule in words.
    pub rule: String,
    /// Largest first; empty if the gate is passed.
    pub exceeded: Vec<Excess>,
}

impl Gate {
    /// No peak of `metric` may be above `budget` bytes.
    pub fn budget(files: &[FileSummary], metric: Metric, budget: u64) -> Self {
        Self::new(format!("a budget of {} {metric}", size(budget)), files, metric, |_, _| budget)
    }

    /// No device of `after` may peak more than `allowance` above the same device in its counterpart: the file of
    /// the same name in `before`, or else in the same place if they are equally many. One with no counterpart is
    /// held against the highest peak of its kind.
    pub fn increase(before: &[FileSummary], after: &[FileSummary], metric: Metric, allowance: Allowance) -> Self {
        let limit = |file: usize, device: &DeviceId| {
            let peer = Self::counterpart(before, after, file).map_or(before, |index| &before[index..=index]);
            let peaks = || peer.iter().flat_map(FileSummary::peaks);
            let same = peaks().find(|(other, _)| peer.len() == 1 && *other == device);
            let alike = peaks().filter(|(other, _)| (**other == DeviceId::Cpu) == (*device == DeviceId::Cpu));
            match same
                .or_else(|| alike.max_by_key(|(_, peaks)| peaks.get(metric)))
                .and_then(|(_, peaks)| peaks.get(metric))
            {
                // A baseline of an accelerator alone says nothing of the host.
                None if *device == DeviceId::Cpu && peaks().next().is_some() => u64::MAX,
                peak => peak.unwrap_or(0).saturating_add(allowance.on(peak.unwrap_or(0))),
            }
        };
        Self::new(format!("an allowed increase of {allowance} {metric}"), after, metric, limit)
    }

    /// The position in `before` of the file that `after[file]` is held against.
    pub(crate) fn counterpart(before: &[FileSummary], after: &[FileSummary], file: usize) -> Option<usize> {
        before.iter().position(|other| other.path == after[file].path).or((before.len() == after.len()).then_some(file))
    }

    fn new(rule: String, files: &[FileSummary], metric: Metric, limit: impl Fn(usize, &DeviceId) -> u64) -> Self {
        let mut exceeded = Vec::new();
        for (file, summary) in files.iter().enumerate() {
            for (device, peaks) in summary.peaks() {
                let (peak, limit) = (peaks.get(metric).unwrap_or(0), limit(file, device));
                let (path, device) = (summary.path.clone(), device.clone());
                exceeded.extend((peak > limit).then(|| Excess { file, path, device, peak, limit, over: peak - limit }));
            }
        }
        exceeded.sort_by_key(|excess| std::cmp::Reverse(excess.over));
        Self { rule, exceeded }
    }
}

/// One sentence: by how much and where.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 3;
        let Some(worst) = self.exceeded.first() else { return write!(f, "Within {}.", self.rule) };
        let exact = crate::model::units::grouped(worst.over);
        write!(
            f,
            "Over {} by {} ({exact} bytes): {} device {} peaks at {}",
            self.rule,
            size(worst.over),
            worst.path,
            worst.device,
            size(worst.peak)
        )?;
        for excess in self.exceeded.iter().take(LISTED).skip(1) {
            write!(f, "; {} device {} is over by {}", excess.path, excess.device, size(excess.over))?;
        }
        match self.exceeded.len().saturating_sub(LISTED) {
            0 => f.write_str("."),
            more => write!(f, "; {more} more are over."),
        }
    }
}

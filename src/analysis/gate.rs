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

    /// No device of `after` may peak more than `allowance` above the same device in the only file of `before`, or
    /// in the one of the same name. One with no counterpart is held against the highest peak of its kind there.
    pub fn increase(before: &[FileSummary], after: &[FileSummary], metric: Metric, allowance: Allowance) -> Self {
        let devices = || before.iter().flat_map(|file| &file.devices);
        let limit = |path: &str, device: &DeviceId| {
            let counterpart = before.iter().find(|file| before.len() == 1 || file.path == path);
            let same = counterpart.and_then(|file| file.devices.iter().find(|other| other.device == *device));
            let alike = devices().filter(|other| (other.device == DeviceId::Cpu) == (*device == DeviceId::Cpu));
            let peak = same
                .or_else(|| alike.max_by_key(|other| other.peaks.get(metric)))
                .and_then(|other| other.peaks.get(metric));
            match peak {
                // A baseline of an accelerator alone says nothing of the host.
                None if *device == DeviceId::Cpu && devices().next().is_some() => u64::MAX,
                peak => peak.unwrap_or(0).saturating_add(allowance.on(peak.unwrap_or(0))),
            }
        };
        Self::new(format!("an allowed increase of {allowance} {metric}"), after, metric, limit)
    }

    fn new(rule: String, files: &[FileSummary], metric: Metric, limit: impl Fn(&str, &DeviceId) -> u64) -> Self {
        let mut exceeded = Vec::new();
        for (file, summary) in files.iter().flat_map(|file| file.devices.iter().map(move |device| (file, device))) {
            let (peak, limit) = (summary.peaks.get(metric).unwrap_or(0), limit(&file.path, &summary.device));
            if peak > limit {
                exceeded.push(Excess {
                    path: file.path.clone(),
                    device: summary.device.clone(),
                    peak,
                    limit,
                    over: peak - limit,
                });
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

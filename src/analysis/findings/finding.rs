//! What a finding says, as plain data.

use crate::analysis::Keeper;
use crate::model::{DeviceId, Metric, Text};

/// One change that would lower a peak. `Display` gives the advice that reports show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What takes the memory.
    pub waste: Waste,
    /// The counter that `gain` is of.
    pub metric: Metric,
    /// The line to look at, if there is one.
    pub site: Option<Text>,
    /// For this change alone. `None` where no figure can be given.
    pub gain: Option<Gain>,
}

/// What a change does to a peak.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gain {
    /// By how many bytes the peak falls. That is less than the change frees if the peak moves elsewhere.
    pub saves: u64,
    /// The new peak, in bytes.
    pub peak_after: u64,
    /// The trace settles the figures. Otherwise they are estimates.
    pub is_exact: bool,
    /// Whether a job that did not fit its GPU then does. `None` for any other job, or if that cannot be told.
    pub fits: Option<bool>,
}

/// What takes memory that the job could do without. All sizes are bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Waste {
    /// Each step leaves `bytes_per_step` behind, in the way that `keeper` says.
    Leak { bytes_per_step: u64, keeper: Keeper },
    /// Each step leaves `bytes_per_step` to the cycle collector, which frees up to `steps_at_once` steps' worth.
    Cycle {
        bytes_per_step: u64,
        steps_at_once: usize,
    },
    /// The tensors of one `step`, counted from 1, are `factor` times as large as in the next largest step.
    OutlierStep { step: usize, factor: f64 },
    /// This device holds far more than the `next` fullest, which peaks at `next_peak`.
    UnevenDevices {
        next: DeviceId,
        next_peak: u64,
        uses_data_parallel: bool,
    },
}

impl Waste {
    /// As the JSON spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Leak { .. } => "leak",
            Self::Cycle { .. } => "cycle",
            Self::OutlierStep { .. } => "outlier_step",
            Self::UnevenDevices { .. } => "uneven_devices",
        }
    }
}

impl Finding {
    /// One about allocated bytes, with no figure.
    pub(super) fn without_figure(waste: Waste, site: Option<Text>) -> Self {
        Self {
            waste,
            metric: Metric::Allocated,
            site,
            gain: None,
        }
    }
}

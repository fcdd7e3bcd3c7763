//! A cure as it is found, before a replay has shown what it is worth.

use std::sync::Arc;

use super::change::Change;
use super::finding::{Finding, Gain, Waste};
use crate::allocator::MIB;
use crate::model::{Metric, Text};

/// Less than this is within what a GPU's context varies by, and nobody edits a program for it.
const MIN_SAVING: u64 = 8 * MIB;

pub struct Proposal {
    pub waste: Waste,
    pub site: Option<Text>,
    pub change: Change,
    /// The trace settles what the cure does to each block.
    pub is_exact: bool,
    pub cost: Cost,
}

/// What a cure asks of the user.
#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    /// A line, and nothing is lost.
    OneLine,
    /// A rewrite, another library, time or precision.
    TradeOff,
}

impl Cost {
    /// The part of the peak, in percent, from which such a cure is worth making.
    fn worthwhile_percent(self) -> u64 {
        match self {
            Self::OneLine => 2,
            Self::TradeOff => 8,
        }
    }

    /// The least that such a cure must take off `peak`.
    pub fn least_saving(self, peak: u64) -> u64 {
        (peak / 100 * self.worthwhile_percent()).max(MIN_SAVING)
    }
}

impl Proposal {
    pub fn into_finding(self, gain: Gain) -> Finding {
        Finding {
            waste: self.waste,
            metric: Metric::Allocated,
            site: self.site,
            gain: Some(gain),
            change: Some(Arc::new(self.change)),
        }
    }
}

//! A cure as it is found, before a replay has shown what it is worth.

use super::change::Change;
use super::finding::Waste;
use crate::allocator::MIB;
use crate::model::Text;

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

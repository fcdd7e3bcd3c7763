//! The largest value of a program's argument at which it fits a GPU. Running the trials is left to the caller.

mod curve;
mod estimate;
mod growth;
mod rehearsal;
mod search;
#[cfg(test)]
mod tests;
mod usage;

pub use growth::Growth;
pub use rehearsal::Requests;
pub use search::{Next, Search};
pub use usage::Usage;

use crate::model::{Remarks, Text};

/// What the program did at one value.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub value: u64,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug)]
pub enum Finding {
    Fits(Usage),
    TooLarge(Usage),
    /// It did not finish, for another reason than memory.
    Fails,
}

impl Trial {
    /// `None` if it failed for another reason than memory.
    pub fn fits(&self) -> Option<bool> {
        match self.finding {
            Finding::Fits(_) => Some(true),
            Finding::TooLarge(_) => Some(false),
            Finding::Fails => None,
        }
    }

    pub fn usage(&self) -> Option<&Usage> {
        match &self.finding {
            Finding::Fits(usage) | Finding::TooLarge(usage) => Some(usage),
            Finding::Fails => None,
        }
    }
}

/// How a search ended. Each value in it has had its trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    /// `best` fits, and `next`, the next value that the program takes, does not.
    Largest { best: u64, next: u64 },
    /// `best` fits, and at `next` the program fails for another reason than memory.
    FailsAbove { best: u64, next: u64 },
    /// `best`, the largest value tried, fits, and the peak had stopped growing before it.
    LevelsOff { best: u64 },
    /// `smallest`, the smallest value that the program takes, does not fit.
    NoneFits { smallest: u64 },
    /// Every value up to `largest` fits, with the same peak.
    NoDifference { largest: u64 },
}

impl Conclusion {
    pub fn best(self) -> Option<u64> {
        match self {
            Self::Largest { best, .. }
            | Self::FailsAbove { best, .. }
            | Self::LevelsOff { best } => Some(best),
            Self::NoneFits { .. } | Self::NoDifference { .. } => None,
        }
    }

    /// The value whose recording says most about the answer.
    pub fn telling_value(self) -> u64 {
        match self {
            Self::Largest { best, .. }
            | Self::FailsAbove { best, .. }
            | Self::LevelsOff { best } => best,
            Self::NoneFits { smallest } => smallest,
            Self::NoDifference { largest } => largest,
        }
    }
}

/// The answer of a search.
pub struct Fit {
    pub gpu: Text,
    pub capacity: u64,
    pub conclusion: Conclusion,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
    /// `None` if the trials show none.
    pub growth: Option<Growth>,
    /// Those of the trial at the conclusion's telling value.
    pub remarks: Remarks,
}

impl Fit {
    pub fn new(gpu: &str, search: Search, conclusion: Conclusion, remarks: Remarks) -> Self {
        let growth = match conclusion {
            Conclusion::LevelsOff { .. } | Conclusion::NoDifference { .. } => None,
            _ => Growth::around(conclusion.telling_value(), &search.trials),
        };
        Self {
            gpu: Text::name(gpu),
            capacity: search.capacity,
            conclusion,
            trials: search.trials,
            growth,
            remarks,
        }
    }

    pub fn usage_at(&self, value: u64) -> Option<&Usage> {
        let trial = self.trials.iter().find(|trial| trial.value == value)?;
        trial.usage()
    }
}

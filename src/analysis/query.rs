//! What a report is asked for.

use std::str::FromStr;

use crate::attribute::{Expression, Naming, Pattern};
use crate::model::units::ungrouped;
use crate::model::{DeviceId, Metric};

/// What to report on. The default is the allocated peak of the device that matters most, by call stack.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// By default the device that ran out of memory, else the one with the highest peak.
    pub device: Option<DeviceId>,
    /// By default allocated bytes, or the metric that a saved state was written for.
    pub metric: Option<Metric>,
    /// The moment to break down.
    pub at: At,
    /// Look for the peak only inside annotations that hold this text or match it as a regular expression.
    pub within: Option<String>,
    /// What the top of the tree groups by.
    pub by: By,
    /// Keep only stacks that match; the rest become one row.
    pub focus: Option<Pattern>,
    /// Drop frames that match.
    pub hide: Option<Expression>,
    /// Add a row per annotation.
    pub phases: bool,
    /// Frames, paths and category rules.
    pub naming: Naming,
}

impl Query {
    /// Whether it asks for the peak of a whole run.
    pub(crate) fn is_of_peaks(&self) -> bool {
        self.at == At::Peak && self.within.is_none()
    }

    /// The same view of the peak of a whole run, which every device has.
    pub(super) fn of_peak(&self, device: Option<DeviceId>, metric: Option<Metric>) -> Self {
        Self {
            device,
            metric,
            at: At::Peak,
            within: None,
            ..self.clone()
        }
    }

    /// Whether it names `device`, or names none.
    pub(crate) fn allows(&self, device: &DeviceId) -> bool {
        self.device
            .as_ref()
            .is_none_or(|wanted| device.answers_to(wanted))
    }
}

/// A moment of a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// The first event that reaches the peak.
    #[default]
    Peak,
    /// The last out-of-memory.
    Oom,
    /// Before the first event.
    Start,
    /// After the last event.
    End,
    /// After the event with this number, counted from 0.
    Event(usize),
}

impl FromStr for At {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "peak" => Self::Peak,
            "oom" => Self::Oom,
            "start" => Self::Start,
            "end" => Self::End,
            // Reports print event numbers with commas, and people paste them back.
            _ => {
                let number = ungrouped(text).and_then(|digits| digits.parse().ok());
                Self::Event(number.ok_or("expected peak, oom, start, end or an event number")?)
            }
        })
    }
}

/// What the top of the tree groups by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum By {
    /// The call stack, outermost frame first.
    #[default]
    Stack,
    /// The innermost frame of the user's code, with its callers below.
    Site,
    /// Parameter, gradient, activation and so on.
    Category,
    /// The type of the innermost module.
    Module,
    /// Tensor name, shape and dtype.
    Tensor,
}

impl By {
    /// Every grouping, in the order of declaration.
    pub const ALL: [Self; 5] = [
        Self::Stack,
        Self::Site,
        Self::Category,
        Self::Module,
        Self::Tensor,
    ];

    /// As `--by` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stack => "stack",
            Self::Site => "site",
            Self::Category => "category",
            Self::Module => "module",
            Self::Tensor => "tensor",
        }
    }
}

/// The file cannot answer the query. The message says what it does have.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct QueryError(String);

impl QueryError {
    pub(super) fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}

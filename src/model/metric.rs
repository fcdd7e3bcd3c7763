//! The allocator's four counters.

use std::fmt;

/// One of the allocator's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metric {
    /// Blocks that tensors hold, as `max_memory_allocated()` counts them.
    #[default]
    Allocated,
    /// Allocated blocks, and freed ones that another stream still uses.
    Active,
    /// Active memory before rounding.
    Requested,
    /// All that PyTorch holds, cache included, as `max_memory_reserved()` counts it.
    Reserved,
}

impl Metric {
    /// Every metric, in the order of declaration.
    pub const ALL: [Self; 4] = [
        Self::Allocated,
        Self::Active,
        Self::Requested,
        Self::Reserved,
    ];

    /// As `--metric`, the JSON and saved states spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allocated => "allocated",
            Self::Active => "active",
            Self::Requested => "requested",
            Self::Reserved => "reserved",
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The highest value of each counter, in bytes. A profiler trace lacks some of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Peaks {
    pub allocated: u64,
    pub active: Option<u64>,
    pub requested: Option<u64>,
    pub reserved: Option<u64>,
}

impl Peaks {
    /// The peak of one counter, if the file has it.
    pub fn get(&self, metric: Metric) -> Option<u64> {
        match metric {
            Metric::Allocated => Some(self.allocated),
            Metric::Active => self.active,
            Metric::Requested => self.requested,
            Metric::Reserved => self.reserved,
        }
    }
}

/// How far a device's peaks can be relied on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    Exact,
    /// The file leaves the size of some blocks open. Allocated and active bytes may peak this much higher.
    UpTo(u64),
    /// They are the state at the dump. The true peaks are at least as high.
    NoHistory,
}

//! The four counters, and what our own pickles store beside PyTorch's keys.

use serde::{Deserialize, Serialize};

use super::Tensor;

/// One of the allocator's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// Blocks that tensors hold, as max_memory_allocated() counts them
    #[default]
    Allocated,
    /// Allocated blocks, and freed ones that another stream still uses
    Active,
    /// Active memory before rounding
    Requested,
    /// All that PyTorch holds, cache included, as max_memory_reserved() counts it
    Reserved,
}

impl std::fmt::Display for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["allocated", "active", "requested", "reserved"][*self as usize])
    }
}

/// The highest value of each counter, in bytes. A profiler trace lacks some of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
        [
            Some(self.allocated),
            self.active,
            self.requested,
            self.reserved,
        ][metric as usize]
    }
}

/// How far a device's peaks can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    Exact,
    /// The file leaves the size of some blocks open. Allocated and active bytes may peak this much higher.
    UpTo(u64),
    /// They are the state at the dump. The true peaks are at least as high.
    NoHistory,
}

/// What the program was doing at a moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    /// `setup`, `forward`, `backward` or `optimizer`, if the latest allocation's stack shows it.
    pub stage: Option<String>,
    /// Those that are open, outermost first.
    pub annotations: Vec<String>,
    /// The compiled region that was running.
    pub compile_context: Option<String>,
    /// What the program had set as the allocator's metadata.
    pub user_metadata: Option<String>,
}

/// The format of [`Saved`] and of the frames beside it. Every version ever written must stay readable.
pub const SAVED_VERSION: u64 = 2;

/// The options with which a saved state's call paths were made.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedNaming {
    /// The value of `--frames`.
    pub frames: String,
    pub full_paths: bool,
}

/// What a saved state knows of the run that it was cut from.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    /// `None` if the run had no device.
    pub device: Option<String>,
    /// The counter that chose the moment.
    pub metric: Metric,
    /// The event that the state follows, numbered as in the original trace.
    pub event: Option<usize>,
    /// The moment is the peak of `metric`.
    pub at_peak: bool,
    /// Events in the original trace.
    pub events: usize,
    pub has_history: bool,
    /// The original had segments and requested sizes, so those stored here are real.
    pub has_segments: bool,
    /// Without segments: reserved bytes that no block holds. Version 1 has them only if `metric` is reserved.
    pub cached: u64,
    /// The peaks of the whole original trace.
    pub peaks: Peaks,
    /// Those of the run's other devices, for gates.
    pub other_peaks: Vec<(String, Peaks)>,
    /// The verdict on the device's last out-of-memory, or on the one at this moment, as the JSON report gives it.
    pub oom: Option<serde_json::Value>,
    pub phase: Phase,
    pub tensors: Vec<(u64, Tensor)>,
    /// Absent in version 1, whose blocks also lack their input shapes.
    #[serde(default)]
    pub naming: Option<SavedNaming>,
    /// By device. In version 1, `has_history` stands for all of them.
    #[serde(default)]
    pub certainty: Vec<(String, Certainty)>,
    #[serde(default)]
    pub lacks_gpu_memory: bool,
}

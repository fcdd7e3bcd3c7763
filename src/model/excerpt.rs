//! What a recording of one moment knows of the run that it was cut from.

use super::{Certainty, DeviceId, Evidence, Map, Metric, Peaks, Prediction, Text};

pub struct Excerpt {
    /// The counter that chose the moment.
    pub metric: Metric,
    /// The event that the moment follows, numbered as in the run's trace.
    pub event: Option<usize>,
    /// The moment is the peak of `metric`.
    pub at_peak: bool,
    /// The length of the device's trace.
    pub events: usize,
    pub has_history: bool,
    /// For a recording without segments, the reserved bytes that no block holds. `None` if they were not kept.
    pub cached: Option<u64>,
    /// Every device of the run. The one that the recording holds comes first.
    pub devices: Vec<DevicePeaks>,
    /// The out-of-memory at this moment, or else the device's last.
    pub oom: Option<JudgedOom>,
    pub phase: Phase,
    /// By the address of a block, what its category was inferred from.
    pub inferred: Map<u64, Evidence>,
    pub prediction: Option<Prediction>,
}

impl Excerpt {
    /// Whether the run went on without the GPU's limit. Its `oom` is then that of an earlier run.
    pub fn had_no_limit(&self) -> bool {
        self.prediction
            .as_ref()
            .is_some_and(|prediction| prediction.overflow.is_some())
    }
}

/// The peaks of one device over a whole run.
#[derive(Clone, Debug)]
pub struct DevicePeaks {
    pub device: DeviceId,
    pub peaks: Peaks,
    pub certainty: Certainty,
}

/// What the program was doing at a moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Phase {
    /// `setup`, `forward`, `backward` or `optimizer`, if the latest allocation's stack shows it.
    pub stage: Option<Text>,
    /// Those that are open, outermost first.
    pub annotations: Vec<Text>,
    /// The compiled region that was running.
    pub compile_context: Option<Text>,
    /// What the program had set as the allocator's metadata.
    pub user_metadata: Option<Text>,
}

impl Phase {
    /// More annotations than this are open at once only when ends are missing.
    pub(crate) const MAX_ANNOTATIONS: usize = 16;
}

/// The memory of a device as a request failed, in bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shortage {
    /// The request, rounded.
    pub size: u64,
    /// What the driver reported free. A profiler trace does not say.
    pub device_free: Option<u64>,
    /// What tensors held.
    pub allocated: u64,
    /// All that PyTorch held, if the file says.
    pub reserved: Option<u64>,
    /// Freed, but still in use by another stream.
    pub pending_free: u64,
    /// Reserved and free, private pools included.
    pub cached: u64,
    /// The part of `cached` in private pools other than the request's own.
    pub private_pools: u64,
    /// The largest free range in the request's stream and pool.
    pub largest_gap: Option<u64>,
}

impl Shortage {
    /// All that PyTorch could have had: what it held, and what was free.
    pub(crate) fn reach(&self) -> Option<u64> {
        Some(self.reserved?.saturating_add(self.device_free?))
    }
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Free and cached memory together were too little.
    Capacity,
    /// There was enough, but not in one piece.
    Fragmentation,
    /// Memory that other streams still used would have been enough.
    PendingFrees,
    /// The free memory of private pools would have been enough.
    PrivatePools,
    /// The device had room.
    Limit,
    /// Other processes held most of the device. Only an error message shows this.
    OtherProcesses,
    /// Most of the device was held outside PyTorch's allocator.
    OutsidePytorch,
    /// The file does not show it.
    Unknown,
}

impl Cause {
    pub(crate) const ALL: [Self; 8] = [
        Self::Capacity,
        Self::Fragmentation,
        Self::PendingFrees,
        Self::PrivatePools,
        Self::Limit,
        Self::OtherProcesses,
        Self::OutsidePytorch,
        Self::Unknown,
    ];

    /// As the JSON and saved states spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Capacity => "capacity",
            Self::Fragmentation => "fragmentation",
            Self::PendingFrees => "pending_frees",
            Self::PrivatePools => "private_pools",
            Self::Limit => "limit",
            Self::OtherProcesses => "other_processes",
            Self::OutsidePytorch => "outside_pytorch",
            Self::Unknown => "unknown",
        }
    }
}

/// An out-of-memory as it was judged and worded while the whole trace was at hand.
#[derive(Clone)]
pub struct JudgedOom {
    pub event: usize,
    pub shortage: Shortage,
    pub cause: Cause,
    pub verdict: Text,
    pub advice: Text,
    pub site: Text,
    pub stack: Vec<Text>,
}

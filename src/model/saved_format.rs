//! The JSON that a saved state keeps under its key `stormlog_peak`.
//!
//! Users have stored this, so these types serve nothing else. Any change but a new field that may be absent needs a
//! new [`VERSION`], and every version ever written must stay readable. Text in them is as the file has it, and is
//! cleaned when it is read.

use serde::{Deserialize, Serialize};

/// Of [`State`] and of the blocks beside it.
pub const VERSION: u64 = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// `None` if the run had no device.
    pub device: Option<String>,
    /// The counter that chose the moment.
    pub metric: String,
    /// The event that the state follows, numbered as in the original trace.
    pub event: Option<usize>,
    /// The moment is the peak of `metric`.
    pub at_peak: bool,
    /// Events in the original trace.
    pub events: usize,
    pub has_history: bool,
    /// The original had segments and requested sizes, so those stored here are real.
    pub has_segments: bool,
    /// Reserved bytes that no block holds. Version 1 has them only if `metric` is `reserved`.
    pub cached: u64,
    /// The peaks of the whole original trace.
    pub peaks: Peaks,
    /// Those of the run's other devices, by name.
    pub other_peaks: Vec<(String, Peaks)>,
    pub oom: Option<Oom>,
    pub phase: Phase,
    /// By the address of a block.
    pub tensors: Vec<(u64, Tensor)>,
    /// Absent in version 1, whose blocks also lack their input shapes.
    #[serde(default)]
    pub naming: Option<Naming>,
    /// By the name of a device. In version 1, `has_history` stands for all of them.
    #[serde(default)]
    pub certainty: Vec<(String, Certainty)>,
    #[serde(default)]
    pub lacks_gpu_memory: bool,
    /// By the name of a kind of evidence, the addresses of the blocks whose category was inferred from it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<(String, Vec<u64>)>,
    /// Only for a run on the stand-in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prediction: Option<Prediction>,
}

#[derive(Serialize, Deserialize)]
pub struct Prediction {
    pub gpu: String,
    pub capacity: u64,
    pub fits: Option<bool>,
    pub needs: u64,
    // Earlier releases wrote none of these.
    pub overflow: Option<Overflow>,
    pub cluster: Option<Cluster>,
    pub stuck_at: Option<String>,
    pub last_guess: Option<String>,
    #[serde(default)]
    pub guessed_shapes: Vec<String>,
    #[serde(default)]
    pub left_out: Vec<String>,
}

/// With this, the state's `oom` is that of an earlier run, which had the limit.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Overflow {
    pub allocated: u64,
    pub failed_step: Option<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cluster {
    pub world_size: u32,
    pub rank: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Peaks {
    pub allocated: u64,
    pub active: Option<u64>,
    pub requested: Option<u64>,
    pub reserved: Option<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    Exact,
    UpTo(u64),
    NoHistory,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Oom {
    pub advice: String,
    pub allocated: u64,
    pub cached: u64,
    pub cause: String,
    pub device_free: Option<u64>,
    pub event: usize,
    pub largest_gap: Option<u64>,
    pub pending_free: u64,
    pub private_pools: u64,
    pub reserved: Option<u64>,
    pub site: String,
    pub size: u64,
    pub stack: Vec<String>,
    pub verdict: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Phase {
    pub stage: Option<String>,
    pub annotations: Vec<String>,
    pub compile_context: Option<String>,
    pub user_metadata: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Tensor {
    pub name: Option<String>,
    pub shape: Vec<i64>,
    pub dtype: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_recorder: bool,
}

/// The options with which the call paths were made.
#[derive(Serialize, Deserialize)]
pub struct Naming {
    /// The value of `--frames`.
    pub frames: String,
    pub full_paths: bool,
}

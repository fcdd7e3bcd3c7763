//! The JSON that the recorder adds to a snapshot, under its key `stormlog_peak_recording`.
//!
//! Users have stored this. A change to it needs a new [`VERSION`], here and in the recorder, and every version ever
//! written must stay readable.

use serde::{Deserialize, Serialize};

use super::saved_format::{Cluster, Oom};

pub const VERSION: u64 = 2;

/// The package of the recorder's own code. Its frames are not the program's, and are left out of stacks.
pub const RECORDER_FOLDER: &str = "_stormlog_peak_recorder";

/// All that every version has.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: u64,
}

#[derive(Deserialize)]
pub struct Run {
    pub ended: Ending,
    pub steps: u64,
    pub peaks: Vec<Peaks>,
    pub prediction: Option<Target>,
    // The rest is new in version 2.
    pub stuck_at: Option<Stack>,
    pub last_guess: Option<Stack>,
    pub guessed_shapes: Option<Vec<Stack>>,
    pub left_out: Option<Vec<String>>,
    pub cluster: Option<Cluster>,
}

/// Innermost frame first.
pub type Stack = Vec<Frame>;

#[derive(Deserialize)]
pub struct Frame {
    pub filename: String,
    /// Python has no line for some instructions.
    pub line: Option<i64>,
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exit,
    Steps,
    Exception,
    OutOfMemory,
    Signal,
    Running,
    /// It made no progress, and the recorder ended it. Since version 2.
    Stuck,
}

#[derive(Deserialize)]
pub struct Peaks {
    pub device: u32,
    pub allocated: u64,
    pub active: u64,
    pub requested: u64,
    pub reserved: u64,
}

/// The GPU that the stand-in played. The launcher writes it, and the recorder only passes it on.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub gpu: String,
    pub capacity: u64,
    /// Set for a second run, without the limit. Since version 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_run: Option<FirstRun>,
}

/// How the program ran out of memory while the GPU had its limit.
#[derive(Clone, Serialize, Deserialize)]
pub struct FirstRun {
    pub steps: u64,
    pub device: u32,
    pub oom: Oom,
}

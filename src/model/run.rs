//! What the recorder knows of a process, beyond its snapshot.

use super::{DeviceId, Peaks, Text};

pub struct Run {
    pub ending: Ending,
    /// The optimizer steps that finished.
    pub steps: u64,
    /// PyTorch's own, over the whole process. The trace may have lost them.
    pub peaks: Vec<(DeviceId, Peaks)>,
    /// Set if it ran on the stand-in.
    pub target: Option<Target>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It came to its end, or did the steps that were asked for.
    Finished,
    OutOfMemory,
    /// It failed otherwise, was interrupted, or was still running.
    Unfinished,
}

/// The GPU that the stand-in played.
pub struct Target {
    pub gpu: Text,
    pub capacity: u64,
}

/// Whether a job fits the GPU that the stand-in played for it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// As `--gpu` spells it.
    pub gpu: Text,
    /// The bytes that PyTorch can reserve on it.
    pub capacity: u64,
    /// `None` if the program did not finish, for another reason than memory.
    pub fits: Option<bool>,
    /// Reserved bytes: at the peak if it fits, and else what it took to get as far as it did.
    pub needs: u64,
}

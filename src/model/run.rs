//! What the recorder knows of a process, beyond its snapshot.

use super::{Cluster, DeviceId, JudgedOom, LeftOut, Peaks, StackId, Text};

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
    /// It failed otherwise, was interrupted, was stuck, or was still running.
    Unfinished,
}

/// The GPU that the stand-in played, and how that went. [`super::Remarks`] explains the stacks.
pub struct Target {
    pub gpu: Text,
    pub capacity: u64,
    pub cluster: Option<Cluster>,
    pub stuck_at: Option<StackId>,
    pub last_guess: Option<StackId>,
    pub guessed_shapes: Vec<StackId>,
    pub left_out: Vec<LeftOut>,
    /// Set if this is a second run, without the limit.
    pub first_run: Option<FirstRun>,
}

/// How the program ran out of memory while the GPU had its limit.
pub struct FirstRun {
    /// The optimizer steps that finished.
    pub steps: u64,
    pub device: DeviceId,
    /// The last. Its event is one of that run's trace, which is gone.
    pub oom: JudgedOom,
}

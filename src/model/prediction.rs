//! The verdict on a run on the stand-in, and what that verdict is worth.

use std::fmt;

use super::{Text, gpus};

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
    /// Reserved bytes at the peak. If the program ended at an out-of-memory, it is what it took to get that far.
    pub needs: u64,
    /// Set if it does not fit, and ran to its end without the limit.
    pub overflow: Option<Overflow>,
    /// What the figures rest on.
    pub remarks: Remarks,
}

/// What a run without the limit showed of a job that does not fit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Overflow {
    /// The peak of allocated bytes.
    pub allocated: u64,
    /// The optimizer step in which it ran out while it had the limit, counted from 1.
    pub failed_step: Option<u64>,
}

/// What a reader must know to trust a prediction. Each place is the innermost frame of the user's code.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Remarks {
    /// Set if one rank of a job ran alone.
    pub cluster: Option<Cluster>,
    /// Where the program was when it was ended for making no progress.
    pub stuck_at: Option<Text>,
    /// Where a program that failed or was stuck last read a value that the stand-in had to guess.
    pub last_guess: Option<Text>,
    /// Where a guessed value decided the shape of a tensor.
    pub guessed_shapes: Vec<Text>,
    /// What the run used, and the figures leave out or only estimate.
    pub left_out: Vec<LeftOut>,
}

/// One rank of a job.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// How many ranks the job has.
    pub world_size: u32,
    /// Counted from 0.
    pub rank: u32,
}

/// Memory that a prediction leaves out or only estimates. `Display` gives the word that files and the JSON hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LeftOut {
    /// The scratch memory of cuDNN's kernels.
    CudnnWorkspaces,
    /// What cuDNN keeps for a recurrent layer's backward pass is an estimate.
    CudnnRecurrent,
    /// cuSOLVER's workspaces, for `torch.linalg`.
    CusolverWorkspaces,
    /// cuFFT's workspaces, for `torch.fft`.
    CufftWorkspaces,
    /// Memory that the driver moves between the GPU and the host, as for paged optimizers.
    ManagedMemory,
    /// They lie outside PyTorch's allocator, and shrink the capacity.
    NcclBuffers,
    /// This version of PyTorch is too old for values to be followed, so all read as 0.
    Values,
    /// This build of PyTorch has no kernels for the GPU, and one that has may choose other kernels.
    Kernels,
    /// The stand-in refused a call of this function.
    Uncovered(Text),
    /// A word of a later release.
    Other(Text),
}

impl Prediction {
    /// The other GPUs of `--gpu` that have what the job needs, smallest first. `None` without an overflow, since
    /// then the job fits or its need is not known.
    pub fn would_fit(&self) -> Option<Vec<&'static str>> {
        self.overflow?;
        let others = gpus::others_with_room(&self.gpu, self.needs);
        Some(others.iter().map(|gpu| gpu.name).collect())
    }

    /// The GPUs that have less than that, but enough for the job's tensors. Short of memory, PyTorch gives its cache
    /// back, so only a run on each can tell.
    pub fn may_fit(&self) -> Option<Vec<&'static str>> {
        let others = gpus::others_with_room(&self.gpu, self.overflow?.allocated);
        // It has failed with the target's capacity.
        let open = others
            .iter()
            .filter(|gpu| gpu.capacity() > self.capacity && gpu.capacity() < self.needs);
        Some(open.map(|gpu| gpu.name).collect())
    }

    /// The bytes by which a job with an overflow exceeds the capacity.
    pub fn over(&self) -> Option<u64> {
        self.overflow?;
        Some(self.needs.saturating_sub(self.capacity))
    }

    /// Whether the job does not fit although its tensors would.
    pub fn is_fragmented(&self) -> bool {
        self.overflow
            .is_some_and(|overflow| overflow.allocated <= self.capacity)
    }
}

impl Remarks {
    /// Whether nothing was guessed, estimated or left out of what PyTorch's allocator would hold.
    pub fn is_exact(&self) -> bool {
        self.guessed_shapes.is_empty()
            && self
                .left_out
                .iter()
                .all(|part| matches!(part, LeftOut::NcclBuffers | LeftOut::ManagedMemory))
    }

    /// Whether the stand-in refused a call, so that the program may have skipped some of its work.
    pub fn has_uncovered_call(&self) -> bool {
        self.left_out
            .iter()
            .any(|part| matches!(part, LeftOut::Uncovered(_)))
    }
}

impl LeftOut {
    const UNCOVERED: &str = "uncovered:";

    pub(crate) fn named(word: &str) -> Self {
        if let Some(function) = word.strip_prefix(Self::UNCOVERED) {
            return Self::Uncovered(Text::redacted(function));
        }
        [
            Self::CudnnWorkspaces,
            Self::CudnnRecurrent,
            Self::CusolverWorkspaces,
            Self::CufftWorkspaces,
            Self::ManagedMemory,
            Self::NcclBuffers,
            Self::Values,
            Self::Kernels,
        ]
        .into_iter()
        .find(|known| known.to_string() == word)
        .unwrap_or_else(|| Self::Other(Text::redacted(word)))
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CudnnWorkspaces => f.write_str("cudnn_workspaces"),
            Self::CudnnRecurrent => f.write_str("cudnn_recurrent"),
            Self::CusolverWorkspaces => f.write_str("cusolver_workspaces"),
            Self::CufftWorkspaces => f.write_str("cufft_workspaces"),
            Self::ManagedMemory => f.write_str("managed_memory"),
            Self::NcclBuffers => f.write_str("nccl_buffers"),
            Self::Values => f.write_str("values"),
            Self::Kernels => f.write_str("kernels"),
            Self::Uncovered(function) => write!(f, "{}{function}", Self::UNCOVERED),
            Self::Other(word) => f.write_str(word),
        }
    }
}

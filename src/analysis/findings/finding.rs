//! What a finding says, as plain data.

use std::sync::Arc;

use super::change::Effect;
use crate::analysis::Keeper;
use crate::model::{DeviceId, Metric, Text};

/// One change that would lower a peak. `Display` gives the advice that reports show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What takes the memory.
    pub waste: Waste,
    /// The counter that `gain` is of.
    pub metric: Metric,
    /// The line to look at, if there is one.
    pub site: Option<Text>,
    /// For this change alone. `None` where no figure can be given.
    pub gain: Option<Gain>,
    /// What the cure does to the blocks of the trace. `None` for one that leaves them as they are.
    pub(in crate::analysis) effect: Option<Arc<Effect>>,
}

/// What a change does to a peak.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gain {
    /// By how many bytes the peak falls. That is less than the change frees if the peak moves elsewhere.
    pub saves: u64,
    /// The new peak, in bytes.
    pub peak_after: u64,
    /// The trace settles the figures. Otherwise they are estimates.
    pub is_exact: bool,
    /// Whether a job that did not fit its GPU then does. `None` for any other job, or if that cannot be told.
    pub fits: Option<bool>,
}

/// What takes memory that the job could do without. All sizes are bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Waste {
    /// A forward pass keeps a graph that no backward pass uses.
    UnusedGraph,
    /// One step's outputs, and perhaps its graph, are held during the next. The site is the line that frees them if
    /// `is_free_known`, and else the one that made them.
    OldOutputs {
        has_graph: bool,
        is_training: bool,
        is_free_known: bool,
    },
    /// One step's gradients are held during the next forward pass. If they `are_zeroed`, they are never freed.
    OldGradients { are_zeroed: bool },
    /// Autocast's cache holds a copy of every weight.
    AutocastCache,
    /// The optimizer makes a temporary for every weight at once. It `can_fuse` if it takes `fused=True`.
    OptimizerTemporaries { can_fuse: bool },
    /// The optimizer's state could be kept in 8 bits. Unless `is_precision_known`, it is taken to have 32.
    OptimizerState { is_precision_known: bool },
    /// Attention's scores are tensors.
    Attention(AttentionCode),
    /// The logits and their copies could be made in this many `chunks`.
    Logits { chunks: u64, is_transformers: bool },
    /// The activations of a module or function that the model `calls` repeatedly could be computed again in backward.
    /// `module` is its name, if that is known. One of PyTorch's own classes has the `paths` of its first and last instance.
    Checkpointing {
        module: Option<Text>,
        calls: usize,
        paths: Option<[Text; 2]>,
        library: Option<ModelLibrary>,
    },
    /// Each step leaves `bytes_per_step` behind, in the way that `keeper` says.
    Leak { bytes_per_step: u64, keeper: Keeper },
    /// Each step leaves `bytes_per_step` to the cycle collector, which frees up to `steps_at_once` steps' worth.
    Cycle {
        bytes_per_step: u64,
        steps_at_once: usize,
    },
    /// The tensors of one `step`, counted from 1, are `factor` times as large as in the next largest step.
    OutlierStep { step: usize, factor: f64 },
    /// Plain segments leave gaps that expandable ones would not. `options` are the allocator's, as the user set them.
    PlainSegments { options: Text },
    /// Sizes differ a little each time, so freed blocks are of no use. Rounding to `steps` per power of two would help.
    CreepingSizes { steps: u64, options: Text },
    /// Small requests cut up large blocks, which `max_split_size_mb` of `limit_mib` would keep whole.
    SplitBlocks { limit_mib: u64, options: Text },
    /// This device holds far more than the `next` fullest, which peaks at `next_peak`.
    UnevenDevices {
        next: DeviceId,
        next_peak: u64,
        uses_data_parallel: bool,
    },
}

/// A library whose models have a switch for checkpointing.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ModelLibrary {
    /// Hugging Face's transformers.
    Transformers,
    /// PyTorch Image Models.
    Timm,
}

/// Whose code makes attention's scores, which decides how to get a fused kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum AttentionCode {
    /// The program's own.
    Own,
    /// A model of the transformers library, with its eager attention.
    Transformers,
    /// `nn.MultiheadAttention`, which was asked for its weights.
    MultiheadAttention,
    /// `F.scaled_dot_product_attention`, which had no fused kernel for its arguments.
    Fallback,
}

impl Waste {
    /// As the JSON spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::UnusedGraph => "no_grad",
            Self::OldOutputs { .. } | Self::OldGradients { .. } => "left_over",
            Self::AutocastCache => "autocast_cache",
            Self::OptimizerTemporaries { .. } => "optimizer_temporaries",
            Self::OptimizerState { .. } => "optimizer_state",
            Self::Attention(_) => "attention",
            Self::Logits { .. } => "logits",
            Self::Checkpointing { .. } => "checkpointing",
            Self::Leak { .. } => "leak",
            Self::Cycle { .. } => "cycle",
            Self::OutlierStep { .. } => "outlier_step",
            Self::PlainSegments { .. } => "expandable_segments",
            Self::CreepingSizes { .. } => "roundup_power2_divisions",
            Self::SplitBlocks { .. } => "max_split_size",
            Self::UnevenDevices { .. } => "uneven_devices",
        }
    }
}

impl Finding {
    /// One about allocated bytes, with no figure.
    pub(super) fn without_figure(waste: Waste, site: Option<Text>) -> Self {
        Self {
            waste,
            metric: Metric::Allocated,
            site,
            gain: None,
            effect: None,
        }
    }
}

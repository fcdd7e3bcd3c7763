//! The sentence of each finding: the change to make, and then why.

use std::fmt;

use super::{leaks, settings};
use crate::analysis::{AttentionCode, Finding, ModelLibrary, Waste};
use crate::model::units::size;

/// `train.py:20` for `main train.py:20`.
fn place(site: &str) -> &str {
    site.split_once(' ')
        .map_or(site, |(_function, place)| place)
}

fn old_outputs(has_graph: bool, is_training: bool, is_free_known: bool, at: &str) -> String {
    let what = if has_graph {
        "outputs and graph"
    } else {
        "outputs"
    };
    let unless = if is_training {
        ""
    } else {
        ", unless the next step reads them"
    };
    let why = if is_free_known {
        format!("they are left over until the next step frees them{at}")
    } else {
        format!("those made{at} are left over in the next step")
    };
    format!("Delete each step's {what} at its end{unless}: {why}.")
}

fn fused_kernel(code: AttentionCode) -> &'static str {
    match code {
        AttentionCode::Own => "Use F.scaled_dot_product_attention",
        AttentionCode::Transformers => "Load the model with attn_implementation=\"sdpa\"",
        AttentionCode::MultiheadAttention => "Pass need_weights=False to MultiheadAttention",
        AttentionCode::Fallback => {
            "Let scaled_dot_product_attention use a fused kernel (check dtype, head size and mask)"
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = self.site.as_deref().unwrap_or_default();
        let at = if site.is_empty() {
            String::new()
        } else {
            format!(" at {}", place(site))
        };
        match &self.waste {
            Waste::UnusedGraph => write!(
                f,
                "Put the call{at} under torch.no_grad(): it keeps a graph, and no backward follows."
            ),
            Waste::OldOutputs {
                has_graph,
                is_training,
                is_free_known,
            } => f.write_str(&old_outputs(*has_graph, *is_training, *is_free_known, &at)),
            Waste::OldGradients { are_zeroed: false } if site.is_empty() => f.write_str(
                "Call zero_grad() right after the optimizer's step: the next forward pass still has the old gradients.",
            ),
            Waste::OldGradients { are_zeroed: false } => write!(
                f,
                "Move zero_grad(){at} to right after the optimizer's step: the forward pass still has the old gradients."
            ),
            Waste::OldGradients { are_zeroed: true } => f.write_str(
                "Call zero_grad(set_to_none=True) right after the optimizer's step: the gradients are never freed.",
            ),
            Waste::AutocastCache => write!(
                f,
                "Pass cache_enabled=False to autocast{at}: it keeps a copy of every weight, whatever the batch size."
            ),
            Waste::OptimizerTemporaries { can_fuse } => {
                let option = if *can_fuse { "fused=True" } else { "foreach=False" };
                write!(f, "Pass {option} to the optimizer: its step{at} makes a temporary for every weight at once.")
            }
            Waste::OptimizerState { is_precision_known } => {
                let assumed = if *is_precision_known { "" } else { " in place of 32" };
                write!(f, "Keep the optimizer's state in 8 bits{assumed}, as bitsandbytes' AdamW8bit does.")
            }
            Waste::Attention(code) => {
                write!(f, "{}: attention's scores are stored{at}.", fused_kernel(*code))
            }
            Waste::Logits {
                chunks,
                is_transformers: true,
            } => write!(
                f,
                "Use Liger Kernel (use_liger_kernel=True in Trainer), or take the logits and the loss in {chunks} checkpointed chunks."
            ),
            Waste::Logits { chunks, .. } => write!(
                f,
                "Compute the logits and the loss{at} in {chunks} checkpointed chunks, or fuse the two."
            ),
            Waste::Checkpointing {
                module,
                calls,
                paths,
                library,
            } => {
                let module = module.as_deref().unwrap_or("the repeated module");
                let which = paths.as_ref().map_or(String::new(), |[first, last]| {
                    format!(", the submodules {first} to {last}")
                });
                let means = match library {
                    Some(ModelLibrary::Transformers) => "model.gradient_checkpointing_enable()",
                    Some(ModelLibrary::Timm) => "model.set_grad_checkpointing()",
                    None => "torch.utils.checkpoint",
                };
                write!(f, "Checkpoint {module} ({calls} calls{at}{which}) with {means}.")
            }
            Waste::Leak {
                bytes_per_step,
                keeper,
            } => {
                let (cure, rate) = (leaks::cure(*keeper, site), size(*bytes_per_step));
                write!(f, "{cure}: memory grows by {rate} a step.")
            }
            Waste::Cycle {
                bytes_per_step,
                steps_at_once,
            } => write!(
                f,
                "Break the reference cycle that holds {} a step from {site}: Python's collector frees {steps_at_once} steps' worth at once.",
                size(*bytes_per_step)
            ),
            Waste::OutlierStep { step, factor } => write!(
                f,
                "Cap or split the batch of step {step}: its tensors are about {factor:.0} times those of any other step, most at {site}."
            ),
            Waste::PlainSegments { options } => {
                f.write_str(&settings::add(settings::EXPANDABLE_SEGMENTS, options))
            }
            Waste::CreepingSizes { steps, options } => {
                let setting = format!("roundup_power2_divisions:{steps}");
                f.write_str(&settings::add(&setting, options))
            }
            Waste::SplitBlocks { limit_mib, options } => {
                let setting = format!("max_split_size_mb:{limit_mib}");
                f.write_str(&settings::add(&setting, options))
            }
            Waste::UnevenDevices {
                next,
                next_peak,
                uses_data_parallel,
            } => {
                let cure = if *uses_data_parallel {
                    "Use DistributedDataParallel in place of DataParallel, and give each rank an equal share"
                } else {
                    "Move layers or data from this device to the others"
                };
                write!(
                    f,
                    "{cure}: the next fullest device, {next}, peaks at only {}.",
                    size(*next_peak)
                )
            }
        }
    }
}

//! What would help, and by how much.

use std::fmt;

use super::leaks;
use super::settings;
use crate::analysis::{AttentionCode, Finding, Gain, Report, Waste};
use crate::model::Metric;
use crate::model::units::size;
use crate::render::document::Table;

/// One row for each finding: its saving, the new peak and the advice. `None` if there is none.
pub fn table(report: &Report) -> Option<Table> {
    if report.findings.is_empty() {
        return None;
    }
    let mut table = Table::new(&["saves", "new peak"], &["change"]);
    table.caption = "What would help".into();
    for finding in &report.findings {
        let [saves, peak] = match finding.gain {
            Some(gain) => figures(gain, finding.metric),
            None => Default::default(),
        };
        table.rows.push(vec![saves, peak, advice(finding)]);
    }
    Some(table)
}

/// The report's alert has said how fast a leak grows.
fn advice(finding: &Finding) -> String {
    match (&finding.waste, &finding.site) {
        (Waste::Leak { keeper, .. }, Some(site)) => format!("{}.", leaks::cure(*keeper, site)),
        _ => finding.to_string(),
    }
}

/// `about 21.0 GiB` and `24.2 GiB, fits`.
fn figures(gain: Gain, metric: Metric) -> [String; 2] {
    let about = if gain.is_exact { "" } else { "about " };
    let mut peak = size(gain.peak_after);
    if metric != Metric::Allocated {
        peak += &format!(" {}", metric.name());
    }
    if gain.fits == Some(true) {
        peak += if gain.is_exact {
            ", fits"
        } else {
            ", should fit"
        };
    }
    [format!("{about}{}", size(gain.saves)), peak]
}

/// `train.py:20` for `main train.py:20`.
fn place(site: &str) -> &str {
    site.split_once(' ')
        .map_or(site, |(_function, place)| place)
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
        let at = self
            .site
            .as_ref()
            .map_or(String::new(), |site| format!(" at {}", place(site)));
        match &self.waste {
            Waste::UnusedGraph => write!(
                f,
                "Put the call{at} under torch.no_grad(): it keeps a graph, and no backward follows."
            ),
            Waste::OldOutputs {
                has_graph,
                is_training,
                is_free_known,
            } => {
                let what = if *has_graph { "outputs and graph" } else { "outputs" };
                let held = if *is_free_known {
                    format!("they are held until the next step lets go of them{at}")
                } else {
                    format!("those made{at} are still held in the next step")
                };
                let unless = if *is_training { "" } else { ", unless the next reads them" };
                write!(f, "Delete each step's {what} at its end{unless}: {held}.")
            }
            Waste::OldGradients { are_zeroed: false } => write!(
                f,
                "Call zero_grad() right after the optimizer's step: old gradients are held through the next forward pass{}.",
                at.replace(" at ", ", until ")
            ),
            Waste::OldGradients { are_zeroed: true } => f.write_str(
                "Call zero_grad(set_to_none=True) right after the optimizer's step: the gradients are never freed."
            ),
            Waste::AutocastCache => write!(
                f,
                "Pass cache_enabled=False to autocast{at}: it keeps a copy of every weight, whatever the batch size."
            ),
            Waste::OptimizerTemporaries { can_fuse } => write!(
                f,
                "Pass {} to the optimizer: its step{at} makes a temporary for every weight at once.",
                if *can_fuse { "fused=True" } else { "foreach=False" }
            ),
            Waste::OptimizerState { is_precision_known } => write!(
                f,
                "Keep the optimizer's state in 8 bits{}, as bitsandbytes' AdamW8bit does.",
                if *is_precision_known { "" } else { " in place of 32" }
            ),
            Waste::Attention(code) => write!(f, "{}: attention's scores are stored{at}.", fused_kernel(*code)),
            Waste::Logits {
                chunks,
                is_transformers,
            } => write!(
                f,
                "Compute the logits and the loss{at} in {chunks} checkpointed chunks, or {}.",
                if *is_transformers { "use Liger Kernel" } else { "with a fused linear cross-entropy" }
            ),
            Waste::Checkpointing {
                module,
                calls,
                is_transformers,
            } => write!(
                f,
                "Checkpoint {} ({calls} calls{at}) with {}.",
                module.as_deref().unwrap_or("the repeated module"),
                if *is_transformers { "model.gradient_checkpointing_enable()" } else { "torch.utils.checkpoint" }
            ),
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

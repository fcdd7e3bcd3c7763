//! What would help, and by how much.

use std::fmt;

use super::leaks;
use crate::analysis::{Finding, Gain, Report, Waste};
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

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = self.site.as_deref().unwrap_or_default();
        match &self.waste {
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
                "Cap or split the batch of step {step}: its tensors are {factor:.1} times those of any other step, most at {site}."
            ),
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

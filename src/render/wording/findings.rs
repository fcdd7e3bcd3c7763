//! What would help, and by how much.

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
        table.rows.push(row(report, finding).into());
    }
    table.footer = footer(report);
    Some(table)
}

/// The saving, the new peak and the advice.
pub fn row(report: &Report, finding: &Finding) -> [String; 3] {
    let [saves, peak] = match finding.gain {
        Some(gain) => figures(gain, finding.metric, report.is_cut_short()),
        None => Default::default(),
    };
    [saves, peak, advice(finding)]
}

/// The report's alert has said how fast a leak grows.
fn advice(finding: &Finding) -> String {
    match (&finding.waste, &finding.site) {
        (Waste::Leak { keeper, .. }, Some(site)) => format!("{}.", leaks::cure(*keeper, site)),
        _ => finding.to_string(),
    }
}

/// `about 21.0 GiB` and `24.2 GiB, fits`.
fn figures(gain: Gain, metric: Metric, is_cut_short: bool) -> [String; 2] {
    let about = if gain.is_exact { "" } else { "about " };
    let mut peak = size(gain.peak_after);
    if metric != Metric::Allocated {
        peak += &format!(" {}", metric.name());
    }
    if is_cut_short {
        peak += " or more";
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

/// What the changes come to, and what the figures leave out.
pub fn footer(report: &Report) -> String {
    let mut sentences = Vec::new();
    if let Some(together) = report.findings_together {
        let about = if together.is_exact { "" } else { "about " };
        let verdict = match together.fits {
            Some(true) => ", which should fit",
            Some(false) => ", which does not fit",
            None if report.is_cut_short() => " or more",
            None => "",
        };
        let peak = size(together.peak_after);
        sentences.push(format!(
            "Together these changes leave a peak of {about}{peak}{verdict}."
        ));
    }
    let gains = report.findings.iter().filter_map(|finding| finding.gain);
    let verdicts: Vec<bool> = gains
        .chain(report.findings_together)
        .filter_map(|gain| gain.fits)
        .collect();
    if !verdicts.is_empty() && !verdicts.contains(&true) {
        sentences.push(
            "The batch must shrink too: `stormlog-peak fit` finds the largest that fits.".into(),
        );
    }
    if report.is_cut_short() {
        sentences.push("The trace lacks what would have followed the failure.".into());
    }
    sentences.join(" ")
}

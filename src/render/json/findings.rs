//! The changes that would help.

use serde::Serialize;

use crate::analysis;

#[derive(Serialize)]
pub struct Finding<'a> {
    kind: &'static str,
    metric: &'static str,
    saves: Option<u64>,
    peak_after: Option<u64>,
    exact: bool,
    fits: Option<bool>,
    site: Option<&'a str>,
    advice: String,
}

impl<'a> Finding<'a> {
    pub fn new(finding: &'a analysis::Finding) -> Self {
        let gain = finding.gain;
        Self {
            kind: finding.waste.kind(),
            metric: finding.metric.name(),
            saves: gain.map(|gain| gain.saves),
            peak_after: gain.map(|gain| gain.peak_after),
            exact: gain.is_some_and(|gain| gain.is_exact),
            fits: gain.and_then(|gain| gain.fits),
            site: finding.site.as_deref(),
            advice: finding.to_string(),
        }
    }
}

//! The changes that would help.

use serde::Serialize;

use crate::analysis;

#[derive(Serialize)]
pub struct Finding<'a> {
    kind: &'static str,
    metric: &'static str,
    #[serde(flatten)]
    gain: Gain,
    site: Option<&'a str>,
    advice: String,
}

/// The default is that of a finding with no figure.
#[derive(Default, Serialize)]
pub struct Gain {
    saves: Option<u64>,
    peak_after: Option<u64>,
    exact: bool,
    fits: Option<bool>,
}

impl<'a> Finding<'a> {
    pub fn new(finding: &'a analysis::Finding) -> Self {
        Self {
            kind: finding.waste.kind(),
            metric: finding.metric.name(),
            gain: finding.gain.map(Gain::new).unwrap_or_default(),
            site: finding.site.as_deref(),
            advice: finding.to_string(),
        }
    }
}

impl Gain {
    pub fn new(gain: analysis::Gain) -> Self {
        Self {
            saves: Some(gain.saves),
            peak_after: Some(gain.peak_after),
            exact: gain.is_exact,
            fits: gain.fits,
        }
    }
}

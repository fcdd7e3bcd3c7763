//! What the page says of a device before any click, as JSON. `script/schema.js` documents each field.

use serde::Serialize;

use super::header::Subject;
use crate::analysis::{Finding, Note, Report};
use crate::render::document::Fact;
use crate::render::prose::{self, Span};
use crate::render::wording;

const FILTERED: &str =
    "The tree follows `--focus` and `--hide`. The totals and the timeline count all memory.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Opening {
    notices: Vec<Notice>,
    facts: Vec<Fact>,
    largest_lines: Vec<Fact>,
    findings: Vec<FindingRow>,
    findings_footer: Vec<Span>,
    notes: Vec<Vec<Span>>,
}

/// A box of paragraphs, of which the first leads.
#[derive(Serialize)]
pub struct Notice {
    tone: Tone,
    paragraphs: Vec<Vec<Span>>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// The job failed, or is predicted to.
    Alert,
    /// The figures may not be what they seem.
    Warning,
    Good,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingRow {
    saves: String,
    new_peak: String,
    advice: Vec<Span>,
    metric: &'static str,
    peak_after: Option<u64>,
}

impl Notice {
    pub fn new(tone: Tone, paragraphs: &[String]) -> Self {
        Self {
            tone,
            paragraphs: paragraphs.iter().map(|line| prose::spans(line)).collect(),
        }
    }
}

impl Opening {
    pub fn new(subject: &Subject) -> Self {
        let (report, breakdown) = (subject.report, subject.breakdown);
        let findings = report.findings.iter();
        Self {
            notices: notices(subject),
            facts: wording::facts::of_moment(report, breakdown, subject.device),
            largest_lines: wording::facts::largest_lines(report, breakdown),
            findings: findings.map(|each| finding_row(report, each)).collect(),
            findings_footer: prose::spans(&wording::findings::footer(report)),
            notes: footnotes(report),
        }
    }
}

fn finding_row(report: &Report, finding: &Finding) -> FindingRow {
    let [saves, new_peak, advice] = wording::findings::row(report, finding);
    FindingRow {
        saves,
        new_peak,
        advice: prose::spans(&advice),
        metric: finding.metric.name(),
        peak_after: finding.gain.map(|gain| gain.peak_after),
    }
}

/// There is always a verdict, unless the file has no history to judge.
fn notices(subject: &Subject) -> Vec<Notice> {
    let report = subject.report;
    let mut notices = Vec::new();
    if let Some(prediction) = report.prediction() {
        notices.push(match wording::prediction::alert(prediction) {
            Some(paragraphs) => Notice::new(Tone::Alert, &paragraphs),
            None => Notice::new(Tone::Good, &[prediction.to_string()]),
        });
    }
    let alerts = wording::report::alerts(report);
    notices.extend(alerts.iter().map(|alert| Notice::new(Tone::Alert, alert)));
    let device = subject.device;
    if report.prediction().is_none() && device.has_history && device.ooms.is_empty() {
        notices.push(Notice::new(Tone::Good, &[wording::oom::NONE.into()]));
    }
    for note in report.notes.iter().filter(|note| is_warning(note)) {
        notices.push(Notice::new(Tone::Warning, &[note.to_string()]));
    }
    notices
}

/// Whether it casts doubt on the figures, or says that they are no peak.
fn is_warning(note: &Note) -> bool {
    matches!(
        note,
        Note::Inconsistent { .. }
            | Note::TotalsDisagree { .. }
            | Note::AllocationsSkipped
            | Note::FreesSkipped
            | Note::SegmentsSkipped
            | Note::NoHistory
            | Note::OpenSizes { .. }
            | Note::SavedForOtherMetric { .. }
    )
}

fn footnotes(report: &Report) -> Vec<Vec<Span>> {
    let notes = report.notes.iter().filter(|note| is_footnote(note));
    let mut footnotes: Vec<_> = notes.map(|note| prose::spans(&note.to_string())).collect();
    if report.is_filtered() {
        footnotes.insert(0, prose::spans(FILTERED));
    }
    footnotes
}

fn is_footnote(note: &Note) -> bool {
    let is_of_whole_job = matches!(note, Note::SavedStatesPassedOver { .. });
    !is_of_whole_job && !is_warning(note) && !wording::report::is_alert(note)
}

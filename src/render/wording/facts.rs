//! The lines at the head of a report.

use super::{capitalized, categories};
use crate::analysis::{Breakdown, DeviceSummary, Live, Note, Position, Report};
use crate::model::units::{count, grouped, size};
use crate::model::{Metric, Phase};
use crate::render::document::Fact;

/// The allocation that reaches a peak explains it only if it is one part in this of it. A smaller one is the last straw.
const TELLING_SHARE: u64 = 10;

/// What a breakdown's figure is, and when: `Peak allocated`, `at event 420`.
pub struct Headline {
    pub what: String,
    pub when: String,
}

impl Headline {
    pub fn of(breakdown: &Breakdown) -> Self {
        let mut what = capitalized(breakdown.metric);
        let mut when = match breakdown.event {
            Some(event) => format!("at event {}", grouped(event as u64)),
            None => "at the start of the trace".into(),
        };
        match &breakdown.position {
            Position::Peak if breakdown.notes.contains(&Note::NoGpuMemory) => {
                what = "CPU peak".into()
            }
            Position::Peak => what = format!("Peak {}", breakdown.metric),
            Position::PeakWithin(name) => when += &format!(", the peak within {name}"),
            Position::Oom => when += ", out of memory",
            Position::Dump => when = "at the dump (not a peak)".into(),
            Position::Chosen => {}
        }
        Self { what, when }
    }
}

pub fn facts(report: &Report, breakdown: &Breakdown, device: &DeviceSummary) -> Vec<Fact> {
    let mut facts = of_moment(report, breakdown, device);
    facts.extend(largest_lines(report, breakdown));
    facts
}

/// The peaks, and what was going on at the breakdown's moment. The first is the headline.
pub fn of_moment(report: &Report, breakdown: &Breakdown, device: &DeviceSummary) -> Vec<Fact> {
    let Headline { what, when } = Headline::of(breakdown);
    let exact = format!(
        "{} bytes in {}, {when}",
        grouped(breakdown.bytes()),
        count(breakdown.live.len(), "block")
    );
    let mut facts = vec![Fact::new(what, size(breakdown.bytes()), exact)];
    for metric in [Metric::Allocated, Metric::Active, Metric::Reserved] {
        facts.extend(other_peak(report, breakdown, device, metric));
    }
    let explains = |live: &Live| {
        breakdown.position == Position::Chosen || live.bytes >= breakdown.bytes() / TELLING_SHARE
    };
    if let Some(live) = &breakdown.set_by.filter(explains) {
        let group = breakdown.group(live);
        let label = if breakdown.position == Position::Chosen {
            "Just allocated"
        } else {
            "Peak set by"
        };
        facts.push(Fact::new(
            label,
            size(live.bytes),
            format!("for {}", group.path.brief()),
        ));
        if let Some(tensor) = group.description() {
            facts.push(Fact::words("That tensor", &tensor));
        }
    }
    if let Some(phase) = phase(&breakdown.phase) {
        facts.push(Fact::words("Phase", &phase));
    }
    if let Some(metadata) = &breakdown.phase.user_metadata {
        facts.push(Fact::words("Metadata", metadata));
    }
    if !breakdown.categories.is_empty() {
        facts.push(Fact::list("Categories", &categories::parts(breakdown)));
    }
    facts
}

/// In a tree of callers, the bytes of one line may be spread over many rows, or lie below a row that stays shut.
pub fn largest_lines(report: &Report, breakdown: &Breakdown) -> Vec<Fact> {
    if report.is_filtered() {
        return Vec::new();
    }
    let sites = breakdown.sites();
    let lines = sites.iter().filter(|site| site.path.site().line > 0);
    let labels = ["Largest line", "Next largest"];
    let facts = labels.into_iter().zip(lines);
    facts
        .map(|(label, site)| Fact::new(label, size(site.bytes), site.name.as_str()))
        .collect()
}

/// The device's peak of `metric`, unless that is no news.
fn other_peak(
    report: &Report,
    breakdown: &Breakdown,
    device: &DeviceSummary,
    metric: Metric,
) -> Option<Fact> {
    let peak = device.peaks.get(metric)?;
    let is_the_headline =
        metric == breakdown.metric && matches!(breakdown.position, Position::Peak | Position::Dump);
    // Active bytes are only news when pending frees raise them.
    if is_the_headline || metric == Metric::Active && peak == device.peaks.allocated {
        return None;
    }
    let label = if device.has_history {
        format!("Peak {metric}")
    } else {
        capitalized(metric)
    };
    let detail = match &report.file().prediction {
        Some(prediction) if metric == Metric::Reserved && peak > prediction.capacity => {
            format!(
                "{} more than this GPU can give",
                size(peak - prediction.capacity)
            )
        }
        _ => String::new(),
    };
    Some(Fact::new(label, size(peak), detail))
}

/// Such as `backward, in ProfilerStep#3 › train_step`.
fn phase(phase: &Phase) -> Option<String> {
    let open: Vec<_> = phase
        .annotations
        .iter()
        .chain(&phase.compile_context)
        .cloned()
        .collect();
    let stage = phase.stage.as_ref().filter(|stage| !open.contains(stage));
    match (stage, open.is_empty()) {
        (Some(stage), false) => Some(format!("{stage}, in {}", open.join(" › "))),
        (Some(stage), true) => Some(stage.to_string()),
        (None, false) => Some(open.join(" › ")),
        (None, true) => None,
    }
}

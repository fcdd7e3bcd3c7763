//! The main report, and the index of a job's reports.

use super::facts::{Headline, facts};
use super::{Caption, findings, gate, oom, prediction, unreadable};
use crate::analysis::{Breakdown, DeviceSummary, Growth, Note, Rank, Ranks, Reason, Report};
use crate::model::Metric;
use crate::model::units::{count, size};
use crate::render::columns::Columns;
use crate::render::document::{Document, Section, Table};
use crate::render::outline::shorten;
use crate::render::{Style, rank_tables, tables, text};

/// The table of ranks gets as many of these rows as leave the tree its share of one screen.
const MAX_RANK_ROWS: usize = 16;
const TREE_ROWS_BESIDE_RANKS: usize = 9;
/// A title has room to name this many devices.
const DEVICES_IN_TITLE: usize = 8;
/// Twice the accelerators of a usual machine.
const DEVICES_IN_ALERT: usize = 16;
/// What keeps the alert of a leak on one line.
const LEAK_SITE_WIDTH: usize = 40;

pub fn document<'a>(report: &'a Report, style: &Style) -> Document<'a> {
    let are_identical = report.ranks.as_ref().is_some_and(Ranks::are_identical);
    let mut rank_rows = if are_identical {
        rank_tables::MIN_ROWS
    } else {
        MAX_RANK_ROWS
    };
    loop {
        let document = with_rank_rows(report, style, rank_rows);
        let can_shrink = report.ranks.is_some() && !style.full && rank_rows > rank_tables::MIN_ROWS;
        if !can_shrink || text::tree_room(&document, style) >= TREE_ROWS_BESIDE_RANKS {
            return document;
        }
        rank_rows -= 1;
    }
}

fn with_rank_rows<'a>(report: &'a Report, style: &Style, rank_rows: usize) -> Document<'a> {
    let mut document = Document {
        title: device_title(report),
        sections: Vec::new(),
    };
    document.sections.extend(unreadable(&report.unreadable));
    if let Some(ranks) = &report.ranks {
        document.sections.push(Section::Table(rank_tables::ranks(
            report,
            ranks,
            style.row_limit(rank_rows),
        )));
        let which = if ranks.are_identical() {
            "The ranks are identical. The first"
        } else {
            "Worst"
        };
        let introduction = format!("{which}: {}", document.title);
        document.sections.push(Section::Paragraph(introduction));
        document.title = job_title(report);
    }
    let mut notes = report.notes.clone();
    if let (Some(breakdown), Some(device)) = (&report.breakdown, report.device()) {
        document
            .sections
            .extend(breakdown_sections(report, breakdown, device, style));
        notes.retain(|note| !is_alert(note));
    } else {
        document
            .sections
            .extend(report.gate.as_ref().map(gate::section));
    }
    let mut notes: Vec<String> = notes.iter().map(Note::to_string).collect();
    let cache = report
        .leaks
        .as_ref()
        .and_then(|leaks| leaks.growth_by(Reason::KeyValueCache));
    notes.extend(cache.map(Growth::to_string));
    document.sections.push(Section::Notes(notes));
    document
        .sections
        .extend(findings::table(report).map(Section::Advice));
    document
}

fn breakdown_sections<'a>(
    report: &Report,
    breakdown: &'a Breakdown,
    device: &DeviceSummary,
    style: &Style,
) -> Vec<Section<'a>> {
    let mut sections = vec![Section::Facts(facts(report, breakdown, device))];
    sections.extend(report.prediction().map(prediction::section));
    sections.extend(alerts(report).into_iter().map(Section::Alert));
    sections.extend(other_failures(report, device));
    sections.extend(report.gate.as_ref().map(gate::section));
    if let Some(reserved) = &breakdown.reserved {
        sections.push(Section::Table(tables::reserved(reserved)));
    }
    match report.phases.as_deref() {
        Some([]) => sections.push(Section::Paragraph(
            "There are no annotations. Mark phases with torch.profiler.record_function.".into(),
        )),
        Some(phases) => sections.push(Section::Table(tables::phases(phases, style))),
        None => {}
    }
    if !breakdown.modules.is_empty() {
        sections.push(Section::Table(tables::modules(&breakdown.modules, style)));
    }
    sections.push(Section::Tree(&breakdown.tree, Columns::Size));
    if let Some(ranks) = &report.ranks {
        sections.extend(rank_tables::surplus(report, ranks));
    }
    sections
}

/// The words of a report's link to the index.
pub const BACK_TO_INDEX: &str = "← All ranks";

/// `link` gives the address of the report on a rank.
pub fn index(report: &Report, link: &dyn Fn(Rank) -> String) -> Document<'static> {
    let mut sections = Vec::from_iter(unreadable(&report.unreadable));
    sections.extend(report.gate.as_ref().map(gate::section));
    if let Some(ranks) = &report.ranks {
        let mut table = rank_tables::ranks(report, ranks, usize::MAX);
        table.links = ranks.rows.iter().map(|&rank| link(rank)).collect();
        if ranks.are_identical() {
            sections.push(Section::Paragraph("The ranks are identical.".into()));
        } else {
            sections.push(Section::Paragraph(worst_rank(report, ranks)));
            let worst = ranks.rows.iter().position(|&rank| rank == ranks.worst);
            mark_worst(&mut table, worst);
        }
        sections.push(Section::Table(table));
    }
    Document {
        title: job_title(report),
        sections,
    }
}

fn worst_rank(report: &Report, ranks: &Ranks) -> String {
    let (file, device) = report.rank(ranks.worst);
    let reason = if device.ooms.is_empty() {
        format!("has the highest {} peak", ranks.metric)
    } else {
        "ran out of memory".into()
    };
    format!(
        "Worst: {}, device {}, which {reason}.",
        file.path, device.device
    )
}

/// Adds a column before the last, which holds the links.
fn mark_worst(table: &mut Table, worst: Option<usize>) {
    let column = table.headings.len() - 1;
    table.headings.insert(column, "");
    for (position, row) in table.rows.iter_mut().enumerate() {
        let mark = if Some(position) == worst { "worst" } else { "" };
        row.insert(column, mark.into());
    }
    table.marked = worst;
}

pub fn caption(report: &Report) -> Caption {
    let mut subtitle = device_title(report);
    let Some(breakdown) = &report.breakdown else {
        return Caption {
            title: "No device memory".into(),
            subtitle,
        };
    };
    if let Some(failure) = report.oom() {
        subtitle += &format!(" · out of memory ({})", oom::cause(failure.cause));
    }
    let Headline { what, when } = Headline::of(breakdown);
    Caption {
        title: format!("{what} {} {when}", size(breakdown.bytes())),
        subtitle,
    }
}

fn job_title(report: &Report) -> String {
    let devices = report.files.iter().flat_map(|file| &file.devices);
    let mut title = format!(
        "{} · {}",
        count(report.files.len(), "file"),
        count(devices.clone().count(), "device")
    );
    let failed = devices.filter(|device| !device.ooms.is_empty()).count();
    if failed > 0 {
        title += &format!(" · {failed} out of memory");
    }
    title + &prediction_mark(report)
}

pub fn prediction_mark(report: &Report) -> String {
    prediction::mark(report.prediction().map(|prediction| &prediction.gpu))
}

fn device_title(report: &Report) -> String {
    let file = report.file();
    let Some(device) = report.device() else {
        return format!("{}{}", file.path, prediction_mark(report));
    };
    let among = match file.devices.len() {
        1 => String::new(),
        2..=DEVICES_IN_TITLE => format!(" (of {})", device_names(file.devices.iter())),
        many => format!(" (of {many})"),
    };
    let events = if device.has_history {
        count(device.events, "event")
    } else {
        "no history".into()
    };
    format!(
        "{}{} · device {}{among} · {events}",
        file.path,
        prediction_mark(report),
        device.device
    )
}

fn device_names<'a>(devices: impl Iterator<Item = &'a DeviceSummary>) -> String {
    let names: Vec<String> = devices.map(|device| device.device.to_string()).collect();
    names.join(", ")
}

/// These change what the headline means, so they stand below it.
pub fn is_alert(note: &Note) -> bool {
    matches!(
        note,
        Note::NoGpuMemory
            | Note::PeakOutsideTrace { .. }
            | Note::Stuck(_)
            | Note::LastGuess(_)
            | Note::GuessedShapes(_)
    )
}

/// The devices of the file that ran out of memory, apart from the one `shown`.
fn other_failures(report: &Report, shown: &DeviceSummary) -> Option<Section<'static>> {
    let devices = report.file().devices.iter();
    let failed = devices.filter(|other| other.device != shown.device && !other.ooms.is_empty());
    let names = device_names(failed.take(DEVICES_IN_ALERT));
    if names.is_empty() {
        return None;
    }
    Some(Section::Alert(vec![format!(
        "Device {names} ran out of memory; see it with --device."
    )]))
}

/// What a reader must not miss about the breakdown's device, each as paragraphs.
pub fn alerts(report: &Report) -> Vec<Vec<String>> {
    let (Some(breakdown), Some(device)) = (&report.breakdown, report.device()) else {
        return Vec::new();
    };
    let mut alerts = Vec::new();
    for note in report.notes.iter().filter(|note| is_alert(note)) {
        alerts.push(vec![note.to_string()]);
    }
    let mut findings = report.findings.iter();
    let has_findings = findings.any(|finding| finding.metric == Metric::Allocated);
    match (report.oom(), &report.file().prediction) {
        (Some(failure), Some(prediction)) if failure.is_of_first_run => {
            alerts.push(oom::of_first_run(failure, prediction, has_findings));
        }
        (Some(failure), _) => {
            let is_shown = breakdown.event == Some(failure.event);
            alerts.push(oom::paragraphs(
                failure,
                &device.ooms,
                is_shown,
                has_findings,
            ));
        }
        (None, _) => {}
    }
    if let Some(leaks) = &report.leaks
        && let Some(culprit) = &leaks.culprit
        && leaks.is_serious(device.peaks.allocated)
    {
        let (growth, site) = (
            size(leaks.tree.total().bytes),
            shorten(&culprit.site, LEAK_SITE_WIDTH),
        );
        alerts.push(vec![format!(
            "Leaking {growth} a step, most at {site}. See `stormlog-peak leaks`."
        )]);
    }
    alerts
}

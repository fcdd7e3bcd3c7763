//! What each report says, in the words that all readable formats share.

use super::Style;
use super::document::{Document, Fact, Section};
use super::outline::{Columns, shorten};
use super::{tables, text};
use crate::analysis::{
    Breakdown, Cause, DeviceSummary, Diff, Gate, Leaks, NO_GPU_MEMORY, Oom, Position, Report,
};
use crate::model::units::{count, grouped, share, signed_size, size};
use crate::model::{IndexMap, Metric};

/// A picture's title and subtitle.
pub type Caption = [String; 2];

/// The table of ranks gets as many rows as leave the tree enough of one screen.
pub fn report<'a>(report: &'a Report, style: &Style) -> Document<'a> {
    const TREE_ROWS: usize = 9;
    let is_cramped = |rows| text::tree_room(&report_with(report, style, rows), style) < TREE_ROWS;
    let rows = report
        .ranks
        .as_ref()
        .and_then(|_| (4..=16).rev().find(|&rows| style.full || !is_cramped(rows)));
    report_with(report, style, rows.unwrap_or(3))
}

fn report_with<'a>(report: &'a Report, style: &Style, rank_rows: usize) -> Document<'a> {
    let mut sections = Vec::new();
    let mut title = device_title(report);
    sections.extend(failures(&report.failures));
    if let Some(ranks) = &report.ranks {
        sections.push(Section::Table(tables::ranks(
            report, ranks, style, rank_rows,
        )));
        sections.push(Section::Paragraph(format!("Worst: {title}")));
        title = ranks_title(report);
    }
    if let (Some(breakdown), Some(device)) = (&report.breakdown, report.device()) {
        sections.push(Section::Facts(facts(breakdown, device)));
        sections.extend(alerts(report).into_iter().map(Section::Alert));
        sections.extend(report.gate.as_ref().map(gate));
        sections.extend(
            breakdown
                .reserved
                .as_ref()
                .map(|reserved| Section::Table(tables::reserved(reserved))),
        );
        sections.extend(report.phases.as_ref().map(|phases| match phases.is_empty() {
            true => {
                Section::Paragraph("There are no annotations. Mark phases with torch.profiler.record_function.".into())
            }
            false => Section::Table(tables::phases(phases, style)),
        }));
        sections.extend(
            (!breakdown.modules.is_empty())
                .then(|| Section::Table(tables::modules(&breakdown.modules, style))),
        );
        sections.push(Section::Tree(&breakdown.tree, Columns::Size));
        sections.extend(
            report
                .ranks
                .as_ref()
                .and_then(|ranks| tables::excess(report, ranks)),
        );
    }
    if report.breakdown.is_none() {
        sections.extend(report.gate.as_ref().map(gate));
    }
    // That note is an alert already.
    let is_news = |note: &&String| report.breakdown.is_none() || *note != NO_GPU_MEMORY;
    sections.push(Section::Notes(
        report.notes.iter().filter(is_news).cloned().collect(),
    ));
    Document { title, sections }
}

pub fn index<'a>(report: &'a Report, link: &dyn Fn(usize) -> String) -> Document<'a> {
    let table = report.ranks.as_ref().map(|ranks| {
        let links = ranks.rows.iter().map(|rank| link(rank.file)).collect();
        Section::Table(super::document::Table {
            links,
            ..tables::ranks(report, ranks, &Style::default(), usize::MAX)
        })
    });
    let sections = failures(&report.failures)
        .into_iter()
        .chain(report.gate.as_ref().map(gate))
        .chain(table);
    Document {
        title: ranks_title(report),
        sections: sections.collect(),
    }
}

fn ranks_title(report: &Report) -> String {
    let devices = || report.files.iter().flat_map(|file| &file.devices);
    let failed = devices().filter(|device| !device.ooms.is_empty()).count();
    let failed = if failed > 0 {
        format!(" · {failed} out of memory")
    } else {
        String::new()
    };
    format!(
        "{} · {}{failed}",
        count(report.files.len(), "file"),
        count(devices().count(), "device")
    )
}

fn failures(failures: &[String]) -> Option<Section<'static>> {
    const LISTED: usize = 3;
    let more = if failures.len() > LISTED {
        format!(" and {} more", failures.len() - LISTED)
    } else {
        String::new()
    };
    let names = failures[..failures.len().min(LISTED)].join(", ");
    (!failures.is_empty()).then(|| {
        Section::Alert(vec![format!(
            "Could not be read, and left out: {names}{more}."
        )])
    })
}

fn gate(gate: &Gate) -> Section<'static> {
    if gate.is_passed() {
        Section::Paragraph(gate.to_string())
    } else {
        Section::Alert(vec![gate.to_string()])
    }
}

fn device_title(report: &Report) -> String {
    let (file, Some(device)) = (report.file(), report.device()) else {
        return report.file().path.clone();
    };
    let others = match file.devices.len() {
        1 => String::new(),
        2..=8 => format!(
            " (of {})",
            file.devices
                .iter()
                .map(|device| device.device.to_string())
                .collect::<Vec<_>>()
                .join(", ")
        ),
        many => format!(" (of {many})"),
    };
    let events = if device.has_history {
        count(device.events, "event")
    } else {
        "no history".into()
    };
    format!(
        "{} · device {}{others} · {events}",
        file.path, device.device
    )
}

/// What the breakdown's figure is, and when: `Peak allocated`, `at event 420`.
fn headline(breakdown: &Breakdown) -> (String, String) {
    let when = breakdown
        .event
        .map_or("at the start of the trace".into(), |event| {
            format!("at event {}", grouped(event as u64))
        });
    let (mut peak, plain) = (
        format!("Peak {}", breakdown.metric),
        capitalized(breakdown.metric),
    );
    if breakdown.analysis.recording.lacks_gpu_memory {
        peak = "CPU peak".into();
    }
    match &breakdown.position {
        Position::Peak => (peak, when),
        Position::PeakWithin(name) => (
            plain,
            format!("{when}, the peak within {}", crate::attribute::clean(name)),
        ),
        Position::Oom => (plain, format!("{when}, out of memory")),
        Position::Dump => (plain, "at the dump (not a peak)".into()),
        Position::Chosen => (plain, when),
    }
}

fn capitalized(metric: Metric) -> String {
    let name = metric.to_string();
    name[..1].to_uppercase() + &name[1..]
}

pub fn facts(breakdown: &Breakdown, device: &DeviceSummary) -> Vec<Fact> {
    let (label, when) = headline(breakdown);
    let exact = format!(
        "{} bytes in {}, {when}",
        grouped(breakdown.bytes()),
        count(breakdown.live.len(), "block")
    );
    let mut facts = vec![Fact::new(label, size(breakdown.bytes()), exact)];
    for metric in [Metric::Allocated, Metric::Active, Metric::Reserved] {
        let is_said = metric == breakdown.metric
            && matches!(breakdown.position, Position::Peak | Position::Dump);
        // Active bytes are only news when pending frees raise them.
        let is_dull =
            metric == Metric::Active && device.peaks.active == Some(device.peaks.allocated);
        let label = if device.has_history {
            format!("Peak {metric}")
        } else {
            capitalized(metric)
        };
        facts.extend(
            device
                .peaks
                .get(metric)
                .filter(|_| !is_said && !is_dull)
                .map(|peak| Fact::new(label, size(peak), "")),
        );
    }
    if let Some(live) = &breakdown.set_by {
        let label = if breakdown.position == Position::Chosen {
            "Just allocated"
        } else {
            "Peak set by"
        };
        facts.push(Fact::new(
            label,
            size(live.bytes),
            format!("for {}", breakdown.attribution.labels().brief(live.path)),
        ));
        facts.extend(
            breakdown
                .attribution
                .describe(breakdown.allocation(live))
                .map(|tensor| Fact::new("That tensor", "", tensor)),
        );
    }
    let phase = &breakdown.phase;
    let open: Vec<&str> = phase
        .annotations
        .iter()
        .chain(&phase.compile_context)
        .map(String::as_str)
        .collect();
    let stage = phase
        .stage
        .clone()
        .filter(|stage| !open.contains(&stage.as_str()));
    let said: Vec<_> = stage
        .into_iter()
        .chain((!open.is_empty()).then(|| open.join(" › ")))
        .collect();
    facts.extend((!said.is_empty()).then(|| Fact::new("Phase", "", said.join(", in "))));
    facts.extend(
        phase
            .user_metadata
            .as_ref()
            .map(|metadata| Fact::new("Metadata", "", metadata)),
    );
    let parts: Vec<_> = breakdown
        .categories
        .iter()
        .map(|(name, bytes)| (name.as_str(), *bytes as i64))
        .collect();
    facts.extend(
        split(&parts, |bytes| size(bytes as u64)).map(|split| Fact::new("Categories", "", split)),
    );
    facts
}

/// As many parts as one line holds, then the sum of the rest.
fn split(parts: &[(&str, i64)], spell: impl Fn(i64) -> String) -> Option<String> {
    const WIDTH: usize = 84;
    let with = |listed: usize| {
        let rest = (listed < parts.len())
            .then(|| ("rest", parts[listed..].iter().map(|part| part.1).sum()));
        let parts = parts[..listed]
            .iter()
            .copied()
            .chain(rest)
            .map(|(name, bytes)| format!("{name} {}", spell(bytes)));
        parts.collect::<Vec<_>>().join(", ")
    };
    (1..=parts.len().min(8))
        .rev()
        .map(|listed| (listed, with(listed)))
        .find(|(listed, line)| line.len() <= WIDTH || *listed == 1)
        .map(|(_, line)| line)
}

/// Each alert as paragraphs: the out-of-memory, then any leak.
pub fn alerts(report: &Report) -> Vec<Vec<String>> {
    let Some(device) = report.device() else {
        return Vec::new();
    };
    let mut alerts = Vec::new();
    if report.notes.iter().any(|note| note == NO_GPU_MEMORY) {
        alerts.push(vec![NO_GPU_MEMORY.to_owned()]);
    }
    let is_there = |oom: &Oom| {
        report
            .breakdown
            .as_ref()
            .is_some_and(|breakdown| breakdown.event == Some(oom.event))
    };
    alerts.extend(
        report
            .oom()
            .map(|oom| out_of_memory(oom, &device.ooms, is_there(oom))),
    );
    let elsewhere = report
        .file()
        .devices
        .iter()
        .filter(|other| other.device != device.device && !other.ooms.is_empty());
    let elsewhere: Vec<_> = elsewhere
        .map(|other| other.device.to_string())
        .take(16)
        .collect();
    alerts.extend((!elsewhere.is_empty()).then(|| {
        vec![format!(
            "Device {} ran out of memory; see it with --device.",
            elsewhere.join(", ")
        )]
    }));
    if let Some((leaks, worst)) = report
        .leaks
        .as_ref()
        .and_then(|leaks| Some((leaks, leaks.leaks.first()?)))
    {
        let (growth, site) = (size(leaks.tree.total().bytes), shorten(&worst.site, 36));
        alerts.push(vec![format!(
            "Leaking {growth} a step, most at {site}. See `stormlog-peak leaks`."
        )]);
    }
    alerts
}

/// `with_stack` adds the request's whole call path.
fn out_of_memory(oom: &Oom, all: &[Oom], with_stack: bool) -> Vec<String> {
    let mut lines = vec![format!(
        "Out of memory at event {}: {} asked for by {}",
        grouped(oom.event as u64),
        size(oom.size),
        oom.site
    )];
    lines[0] = shorten(&lines[0], 200);
    lines.extend(with_stack.then(|| shorten(&format!("In {}", oom.stack.join(" › ")), 280)));
    lines.extend(oom.largest_gap.map(|gap| {
        let [allocated, pending, gap] = [oom.allocated, oom.pending_free, gap].map(size);
        format!("{allocated} was allocated and {pending} pending free; the largest gap that it could use was {gap}.")
    }));
    lines.extend([oom.verdict.clone(), format!("Next: {}", oom.advice)]);
    if all.len() > 1 {
        let mut causes: IndexMap<Cause, usize> = IndexMap::default();
        all.iter()
            .for_each(|oom| *causes.entry(oom.cause).or_default() += 1);
        causes.sort_by(|_, a, _, b| b.cmp(a));
        let causes: Vec<_> = causes
            .iter()
            .map(|(cause, times)| format!("{} {}", grouped(*times as u64), cause.words()))
            .collect();
        let sizes = || all.iter().map(|oom| oom.size);
        let (least, most) = (
            size(sizes().min().unwrap_or(0)),
            size(sizes().max().unwrap_or(0)),
        );
        let asked = if least == most {
            least
        } else {
            format!("{least} to {most}")
        };
        let first = grouped(all[0].event as u64);
        lines.push(format!(
            "It ran out {} from event {first} on, asking for {asked}: {}.",
            count(all.len(), "time"),
            causes.join(", ")
        ));
    }
    lines
}

pub fn report_caption(report: &Report) -> Caption {
    let Some(breakdown) = &report.breakdown else {
        return ["No device memory".into(), device_title(report)];
    };
    let (label, when) = headline(breakdown);
    let oom = report.oom().map_or(String::new(), |oom| {
        format!(" · out of memory ({})", oom.cause.words())
    });
    [
        format!("{label} {} {when}", size(breakdown.bytes())),
        device_title(report) + &oom,
    ]
}

pub fn diff(diff: &Diff) -> Document<'_> {
    let total = diff.tree.total();
    let side = |label, bytes, which: usize| {
        let source = &diff.sides[which];
        let device = source
            .device
            .as_ref()
            .map_or(String::new(), |device| format!(", device {device}"));
        let event = source.event.map_or(String::new(), |event| {
            format!(", event {}", grouped(event as u64))
        });
        Fact::new(
            label,
            size(bytes),
            format!("{}{device}{event}", source.path),
        )
    };
    let sign = if total.delta() < 0 { "-" } else { "+" };
    let relative = if total.before > 0 {
        format!(
            ", {sign}{}",
            share(total.delta().unsigned_abs(), total.before)
        )
    } else {
        String::new()
    };
    let exact = format!(
        "{sign}{} bytes{relative}",
        grouped(total.delta().unsigned_abs())
    );
    let mut facts = vec![
        side("Before", total.before, 0),
        side("After", total.bytes, 1),
        Fact::new("Change", signed_size(total.delta()), exact),
    ];
    let changed = diff
        .categories
        .iter()
        .filter(|(_, amount)| amount.delta() != 0);
    let changed: Vec<_> = changed
        .map(|(name, amount)| (name.as_str(), amount.delta()))
        .collect();
    facts.extend(split(&changed, signed_size).map(|split| Fact::new("Categories", "", split)));

    let mut sections = Vec::from_iter(failures(&diff.failures));
    sections.push(Section::Facts(facts));
    sections.extend(diff.gate.as_ref().map(gate));
    sections.push(match total.weight {
        0 => Section::Paragraph("No call path changed.".into()),
        _ => Section::Tree(&diff.tree, Columns::Change),
    });
    sections.push(Section::Notes(diff.notes.clone()));
    Document {
        title: diff_caption(diff)[0].clone(),
        sections,
    }
}

pub fn diff_caption(diff: &Diff) -> Caption {
    let total = diff.tree.total();
    let what = if diff.of_peaks {
        format!("Peak {}", diff.metric)
    } else {
        capitalized(diff.metric)
    };
    [
        format!(
            "{what}: {} → {} ({})",
            size(total.before),
            size(total.bytes),
            signed_size(total.delta())
        ),
        format!(
            "{} → {} · red grew, blue shrank",
            diff.sides[0].path, diff.sides[1].path
        ),
    ]
}

pub fn leaks(leaks: &Leaks) -> Document<'_> {
    let [verdict, title] = leaks_caption(leaks);
    let sections = match leaks.leaks.first() {
        Some(worst) => vec![
            Section::Alert(vec![verdict, format!("The fastest is {}, at {} a step.", worst.site, size(worst.bytes_per_step))]),
            Section::Tree(&leaks.tree, Columns::Growth),
            Section::Notes(vec![
                "These lines made the memory; something else keeps it. Look for tensors stored without .detach() or .item().".into(),
            ]),
        ],
        None if leaks.can_tell() => vec![Section::Paragraph(verdict)],
        None => vec![Section::Paragraph(format!("{verdict} Record at least {} steps, and more if you can.", Leaks::MIN_STEPS))],
    };
    Document { title, sections }
}

pub fn leaks_caption(leaks: &Leaks) -> Caption {
    let growth = leaks.tree.total().bytes;
    let verdict = match leaks.leaks.len() {
        _ if !leaks.can_tell() => {
            "Cannot tell: too few steps in the trace to know a leak from warm-up.".into()
        }
        0 if leaks.files > 1 => {
            format!(
                "No leak: in none of {} files does a site keep growing from step to step.",
                leaks.files
            )
        }
        0 => "No leak: no site keeps growing from step to step.".into(),
        sites => format!(
            "Leaking {} a step ({} bytes) at {}.",
            size(growth),
            grouped(growth),
            count(sites, "site")
        ),
    };
    let device = leaks
        .device
        .as_ref()
        .map_or(String::new(), |device| format!(" · device {device}"));
    let source = if leaks.steps > 0 {
        format!(", from {}", leaks.steps_from)
    } else {
        String::new()
    };
    [
        verdict,
        format!(
            "{}{device} · {}{source}",
            leaks.path,
            count(leaks.steps, "step")
        ),
    ]
}

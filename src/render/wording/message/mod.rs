//! The report on an error message.

mod next_run;
mod verdict;

pub use next_run::command;
pub use verdict::verdict;

use super::oom::cause;
use super::unreadable;
use crate::analysis::{Account, LogFile, LogReport, LoggedOom, Verdict};
use crate::model::units::{count, grouped, share, size};
use crate::model::{Cause, DeviceId, MessageKind};
use crate::render::Style;
use crate::render::document::{Document, Section, Table};

/// Rows of the table of failures.
const LISTED_FAILURES: usize = 8;
/// The innermost steps of a call path, which fill about three lines.
const LISTED_STEPS: usize = 8;

pub fn document(report: &LogReport, style: &Style) -> Document<'static> {
    let Some((file, oom)) = report.shown() else {
        return Document {
            title: String::new(),
            sections: Vec::new(),
        };
    };
    let mut sections = vec![Section::Alert(vec![
        request(oom),
        verdict(oom),
        format!("Next: {}", oom.advice),
    ])];
    if let Some(account) = &oom.account {
        sections.push(Section::Table(holders(account)));
    }
    if let Some(path) = oom.path.as_ref().filter(|path| path.steps().count() > 1) {
        let steps = path.spelled();
        let first = steps.len().saturating_sub(style.row_limit(LISTED_STEPS));
        let omitted = if first > 0 { "… › " } else { "" };
        sections.push(Section::Paragraph(format!(
            "In {omitted}{}",
            steps[first..].join(" › ")
        )));
    }
    if report.failures().nth(1).is_some() {
        sections.push(Section::Table(failures(report, style)));
    }
    sections.extend(unreadable(&report.unreadable));
    sections.push(Section::Notes(notes(report)));
    if let Some(command) = command(oom) {
        sections.push(Section::Paragraph(next_run::invitation(oom)));
        sections.push(Section::Command(command));
    }
    Document {
        title: title(file, oom),
        sections,
    }
}

fn title(file: &LogFile, oom: &LoggedOom) -> String {
    let mut parts = vec![file.path.to_string()];
    parts.extend(place(oom));
    parts.join(" · ")
}

fn place(oom: &LoggedOom) -> Vec<String> {
    let rank = oom.rank.map(|rank| format!("rank {rank}"));
    let device = oom.device.as_ref().map(|device| match device {
        DeviceId::Index(index) => format!("device {index}"),
        named => named.to_string(),
    });
    rank.into_iter().chain(device).collect()
}

fn request(oom: &LoggedOom) -> String {
    match (asked_for(oom), oom.path.as_ref().map(|path| path.site())) {
        (Some(asked), Some(site)) => format!("Out of memory: {asked} asked for by {site}"),
        (Some(asked), None) => format!("Out of memory: a request for {asked} failed"),
        (None, Some(site)) => format!("Out of memory in {site}"),
        (None, None) => "Out of memory".into(),
    }
}

fn asked_for(oom: &LoggedOom) -> Option<String> {
    if oom.message.kind == MessageKind::Exabyte {
        return Some("over 1 EiB".into());
    }
    oom.message.request.map(|request| size(request.bytes))
}

fn holders(account: &Account) -> Table {
    let mut rows = vec![
        (account.tensors, "This process's tensors"),
        (account.cache, "Its cache, reserved by PyTorch but unused"),
    ];
    if account.private_pools > 0 {
        rows.push((
            account.private_pools,
            "Its private pools' unused memory, such as that of CUDA graphs",
        ));
    }
    if let Some(outside) = account.outside {
        let (others, rest) = match outside.this_process {
            Some(bytes) => {
                rows.push((bytes, "Its memory outside PyTorch: the GPU's context, kernels, NCCL and other libraries"));
                (
                    "Other processes",
                    "The driver, or processes that the message does not list",
                )
            }
            None => (
                "Other processes, at least",
                "Its memory outside PyTorch, or other processes: the message does not say which",
            ),
        };
        let listed = outside
            .other_processes
            .filter(|&bytes| bytes > 0 || outside.unattributed == 0);
        rows.extend(listed.map(|bytes| (bytes, others)));
        if outside.unattributed > 0 {
            rows.push((outside.unattributed, rest));
        }
    }
    rows.push((account.free, "Free"));

    let mut table = Table::new(&["Size", "Share"], &["Held by"]);
    table.caption = format!("The device's {} at that moment", size(account.total));
    for (bytes, holder) in rows {
        table.rows.push(vec![
            size(bytes),
            share(bytes, account.total),
            holder.into(),
        ]);
    }
    table
}

fn failures(report: &LogReport, style: &Style) -> Table {
    let all: Vec<_> = report.failures().collect();
    let first = all.len().saturating_sub(style.row_limit(LISTED_FAILURES));
    let mut table = Table::new(&["Request", "Times"], &["Cause", "Where"]);
    table.caption = format!(
        "{} different messages, in the order of the log",
        grouped(all.len() as u64)
    );
    for (file, oom) in &all[first..] {
        let mut places = place(oom);
        if report.files.len() > 1 {
            places.insert(0, file.path.to_string());
        }
        places.extend(oom.path.as_ref().map(|path| path.site().to_string()));
        let asked = asked_for(oom).unwrap_or_default();
        table.rows.push(vec![
            asked,
            grouped(oom.times),
            cause(oom.cause).into(),
            places.join(", "),
        ]);
    }
    if first > 0 {
        table.footer = format!(
            "--full also lists the {} before these.",
            grouped(first as u64)
        );
    }
    table
}

pub fn notes(report: &LogReport) -> Vec<String> {
    let mut notes = report.shown().map_or(Vec::new(), |(_, oom)| notes_on(oom));
    for file in &report.files {
        if file.dropped > 0 {
            notes.push(format!(
                "{} has {} that are left out.",
                file.path,
                count(file.dropped as usize, "earlier message")
            ));
        }
        if file.is_cut_short {
            notes.push(format!(
                "{} is cut short, so it may lack later messages.",
                file.path
            ));
        }
    }
    if report.without_message > 0 {
        notes.push(format!(
            "No out-of-memory message was found in {}.",
            count(report.without_message, "other file")
        ));
    }
    notes
}

fn notes_on(oom: &LoggedOom) -> Vec<String> {
    let mut notes = Vec::new();
    if oom.cause == Cause::Fragmentation {
        notes.push(
            "A message does not show the gaps in the cache, the allocator's settings, or freed blocks that another \
             stream still uses. A recording does.",
        );
    }
    match oom.account.map(|account| account.outside) {
        Some(None) => notes.push(
            "The figures add up to more than the device has, so they say nothing of other processes. That happens where \
             the driver moves memory to the host, as on Windows, or where a pool is unmapped, as in vLLM's sleep mode.",
        ),
        Some(Some(outside)) if outside.is_inferred => notes.push(
            "The message does not say which of its processes is this one, as happens in a container. Only one is large \
             enough to hold what PyTorch had reserved.",
        ),
        _ => {}
    }
    if oom.message.kind == MessageKind::MallocAsync {
        notes.push("This message is from the cudaMallocAsync backend, which does not say how much it has cached.");
    } else if oom.verdict == Verdict::FiguresMissing && oom.message.total.is_some() {
        notes.push("The message is cut short. If the log has the rest of it, give all of it.");
    } else if oom.verdict == Verdict::FiguresMissing {
        notes.push("PyTorch 2.3 cuts its message off after \"GPU\" on device 0. Otherwise, give the whole message.");
    }
    if oom.message.kind == MessageKind::Driver && oom.path.is_some() {
        notes.push("The driver may report an error at a later call than the one that caused it.");
    }
    notes.into_iter().map(String::from).collect()
}

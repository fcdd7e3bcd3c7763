//! JSON, never trimmed. The structs here and in `parts` are schema 1, which `docs/json.md` describes key by key.
//! Answers themselves do not serialize, so they may change while the schema stays.

mod findings;
mod fit;
mod message;
mod parts;
mod prediction;
mod values;

pub use fit::write as write_fit;
pub use message::write as write_log_report;
pub use parts::{Oom, Tensor};
pub use values::Address;

use std::io::{self, Write};

use serde::Serialize;

use super::wording;
use crate::analysis::{self, Note};
use crate::attribute::Category;
use crate::model::Text;
use findings::{Finding, Gain};
use parts::{
    Allocation, Budget, Change, File, Growth, Leak, Module, Phase, PhaseRow, Ranks, Reserved,
    SetBy, Side,
};
use prediction::Prediction;
use values::{Branch, Device, Entries, Items};

const SCHEMA: u32 = 1;

#[derive(Serialize)]
struct Report<'a, F, B> {
    schema: u32,
    files: Vec<F>,
    breakdown: Option<B>,
    phases: Option<Vec<PhaseRow<'a>>>,
    leaks: Option<Vec<Leak<'a>>>,
    findings: Vec<Finding<'a>>,
    findings_together: Option<Gain>,
    ranks: Option<Ranks<'a>>,
    budget: Option<Budget<'a>>,
    unreadable: &'a [Text],
    notes: Vec<String>,
    prediction: Option<Prediction<'a>>,
}

#[derive(Serialize)]
struct Breakdown<'a, Allocations> {
    path: &'a str,
    device: Device<'a>,
    metric: &'static str,
    event: Option<usize>,
    bytes: u64,
    blocks: usize,
    set_by: Option<SetBy>,
    phase: Phase<'a>,
    reserved: Option<Reserved>,
    modules: Option<Vec<Module<'a>>>,
    categories: Entries<'a, u64>,
    inferred: Vec<parts::Inferred<'a>>,
    tree: Branch<'a>,
    allocations: Allocations,
}

#[derive(Serialize)]
struct Diff<'a> {
    schema: u32,
    before: u64,
    after: u64,
    delta: i64,
    metric: &'static str,
    sides: [Side<'a>; 2],
    sites: Vec<SiteChange<'a>>,
    categories: Entries<'a, Change>,
    tree: Branch<'a>,
    budget: Option<Budget<'a>>,
    unreadable: &'a [Text],
    notes: Vec<String>,
}

#[derive(Serialize)]
struct SiteChange<'a> {
    site: &'a str,
    #[serde(flatten)]
    change: Change,
}

#[derive(Serialize)]
struct Leaks<'a> {
    schema: u32,
    path: &'a str,
    device: Option<Device<'a>>,
    steps: usize,
    can_tell: bool,
    verdict: String,
    leaks: Vec<Leak<'a>>,
    shared_site: Option<&'a str>,
    other_growth: Vec<Growth<'a>>,
    predicted_for: Option<&'a str>,
}

pub fn write_report(report: &analysis::Report, out: &mut impl Write) -> io::Result<()> {
    let json = Report {
        schema: SCHEMA,
        files: report.files.iter().map(File::new).collect(),
        breakdown: report
            .breakdown
            .as_ref()
            .map(|found| breakdown(&report.file().path, found)),
        phases: report
            .phases
            .as_ref()
            .map(|rows| rows.iter().map(PhaseRow::new).collect()),
        leaks: report
            .leaks
            .as_ref()
            .map(|found| found.leaks.iter().map(Leak::new).collect()),
        findings: report.findings.iter().map(Finding::new).collect(),
        findings_together: report.findings_together.map(Gain::new),
        ranks: report.ranks.as_ref().map(|ranks| Ranks::new(report, ranks)),
        budget: report.gate.as_ref().map(Budget::new),
        unreadable: &report.unreadable,
        notes: report.notes.iter().map(Note::to_string).collect(),
        prediction: report.prediction().map(Prediction::new),
    };
    write_line(&json, out)
}

fn breakdown<'a>(path: &'a str, breakdown: &'a analysis::Breakdown) -> impl Serialize {
    let mut categories: Vec<(&str, u64)> = breakdown
        .categories
        .iter()
        .map(|(name, bytes)| (name.as_str(), *bytes))
        .collect();
    for name in Category::BUILT_IN {
        if breakdown.categories.iter().all(|(held, _)| *held != name) {
            categories.push((name, 0));
        }
    }
    let modules: Vec<Module> = breakdown.modules.iter().map(Module::new).collect();
    Breakdown {
        path,
        device: Device(&breakdown.device),
        metric: breakdown.metric.name(),
        event: breakdown.event,
        bytes: breakdown.bytes(),
        blocks: breakdown.live.len(),
        set_by: breakdown.set_by.map(|live| SetBy {
            bytes: live.bytes,
            stack: breakdown.group(&live).path.spelled(),
        }),
        phase: Phase::new(&breakdown.phase),
        reserved: breakdown.reserved.as_ref().map(Reserved::new),
        modules: if modules.is_empty() {
            None
        } else {
            Some(modules)
        },
        categories: Entries(categories),
        inferred: breakdown
            .inferred
            .iter()
            .map(parts::Inferred::new)
            .collect(),
        tree: Branch::of_breakdown(&breakdown.tree),
        allocations: Items(
            breakdown
                .live
                .iter()
                .map(|live| Allocation::new(live, breakdown.group(live))),
        ),
    }
}

pub fn write_diff(diff: &analysis::Diff, out: &mut impl Write) -> io::Result<()> {
    let total = diff.tree.total();
    let json = Diff {
        schema: SCHEMA,
        before: total.before,
        after: total.bytes,
        delta: total.delta(),
        metric: diff.metric.name(),
        sides: [&diff.before, &diff.after].map(Side::new),
        sites: diff
            .sites
            .iter()
            .map(|(site, amount)| SiteChange {
                site,
                change: Change::new(amount),
            })
            .collect(),
        categories: Entries(
            diff.categories
                .iter()
                .map(|(name, amount)| (name.as_str(), Change::new(amount)))
                .collect(),
        ),
        tree: Branch::of_diff(&diff.tree),
        budget: diff.gate.as_ref().map(Budget::new),
        unreadable: &diff.unreadable,
        notes: wording::diff::notes(diff),
    };
    write_line(&json, out)
}

pub fn write_leaks(leaks: &analysis::Leaks, out: &mut impl Write) -> io::Result<()> {
    let json = Leaks {
        schema: SCHEMA,
        path: &leaks.path,
        device: leaks.device.as_ref().map(Device),
        steps: leaks.steps,
        can_tell: leaks.can_tell(),
        verdict: wording::leaks::verdict(leaks),
        leaks: leaks.leaks.iter().map(Leak::new).collect(),
        shared_site: leaks.culprit.as_ref().map(|culprit| culprit.site.as_str()),
        other_growth: leaks.other_growth.iter().map(Growth::new).collect(),
        predicted_for: leaks.predicted_for.as_deref(),
    };
    write_line(&json, out)
}

fn write_line(json: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, json)?;
    writeln!(out)
}

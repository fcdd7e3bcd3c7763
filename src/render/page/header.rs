//! The short lists and the words of one device, as JSON. `script/device.js` documents each field.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::columns::Keys;
use super::flags::Flags;
use super::gaps::Gaps;
use super::opening::Opening;
use crate::analysis::{Breakdown, DeviceSummary, Explorer, Oom, Report};
use crate::attribute::Label;
use crate::model::{Action, Evidence, Metric, Text};
use crate::render::document::Table;
use crate::render::source::{SourceLines, Sources};
use crate::render::{Style, json, tables};

/// Lines on either side of a frame's own.
const SOURCE_MARGIN: u32 = 3;
/// A loop that retries may fail without end. The page details the last this many, and marks the rest.
const MAX_OOM_DETAILS: usize = 1000;
/// A page scrolls, but not through one row for each of many thousand numbered annotations.
const PHASE_ROWS: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header<'a> {
    events: usize,
    end: u32,
    has_segments: bool,
    saved_event: Option<usize>,
    is_peak_known: bool,
    metric: &'static str,
    moment: u32,
    by: &'static str,
    peaks: serde_json::Map<String, Value>,
    predicted_for: Option<&'a str>,
    exceeded_capacity: Option<u64>,
    opening: Opening,
    tables: Vec<Table>,
    ooms: Vec<Failure<'a>>,
    settings: Vec<[&'a str; 2]>,
    annotation_names: &'a [Text],
    owners: Vec<Owner>,
    address_bases: Vec<String>,
    actions: Vec<&'static str>,
    tensors: Vec<(usize, json::Tensor<'a>)>,
    labels: Vec<Entry>,
    frames: Vec<Entry>,
    remarks: Vec<[&'a str; 3]>,
    modules: Vec<Module>,
    instance_modules: &'a [usize],
    categories: &'a [Text],
    category_labels: &'a [usize],
    reasons: [String; Evidence::ALL.len()],
    cached_label: usize,
    cache_labels: &'a [usize],
    flags: Flags,
    gaps: Gaps,
}

/// An out-of-memory, with the segments in which its largest gap lies.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Failure<'a> {
    #[serde(flatten)]
    oom: json::Oom<'a>,
    /// An index into `owners`. `None` if the request's pool and stream are unknown, or never have a segment.
    owner: Option<usize>,
    is_small: bool,
}

impl<'a> Failure<'a> {
    fn new(oom: &'a Oom, keys: &Keys) -> Self {
        let owner = oom.eligible.map(|found| (found.pool, found.stream));
        Self {
            oom: json::Oom::new(oom),
            owner: owner.and_then(|owner| keys.owners.get_index_of(&owner)),
            is_small: oom.eligible.is_some_and(|found| found.is_small),
        }
    }
}

#[derive(Serialize)]
struct Owner {
    pool: String,
    stream: String,
}

#[derive(Serialize)]
struct Module {
    label: usize,
    instances: Option<usize>,
    wall: Option<u64>,
    places: String,
}

/// A label's text and role, and then its line and the source around it.
#[derive(Serialize)]
#[serde(untagged)]
enum Entry {
    Plain(String, &'static str),
    WithSource(String, &'static str, u32, SourceLines),
}

/// All that is known of one device.
pub struct Subject<'a> {
    pub report: &'a Report,
    pub breakdown: &'a Breakdown,
    pub device: &'a DeviceSummary,
    pub explorer: &'a Explorer<'a>,
}

impl<'a> Header<'a> {
    pub fn new(subject: &Subject<'a>, keys: &Keys, style: &Style) -> Self {
        let Subject {
            report,
            breakdown,
            device,
            explorer,
        } = *subject;
        let names = &explorer.names;
        let last_ooms = &device.ooms[device.ooms.len().saturating_sub(MAX_OOM_DETAILS)..];
        // The page leads from each to its moment, which one of another run does not have.
        let detailed_ooms = last_ooms.iter().filter(|oom| !oom.is_of_first_run);
        let mut sources = Sources::new(style);
        let owners = keys.owners.iter().map(|(pool, stream)| Owner {
            pool: pool.to_string(),
            stream: stream.to_string(),
        });
        let remarks = names.remarks.iter().map(|remark| {
            let parts = [
                &remark.input_shapes,
                &remark.compile_context,
                &remark.user_metadata,
            ];
            parts.map(|part| part.as_deref().unwrap_or_default())
        });
        let modules = names.modules.iter().map(|module| Module {
            label: module.label,
            instances: module.instances,
            wall: module.wall_us,
            places: tables::places(&module.places),
        });
        Self {
            events: device.events,
            end: explorer.end().0,
            has_segments: explorer.has_segments(),
            saved_event: explorer.saved_event,
            is_peak_known: device.has_history,
            metric: breakdown.metric.name(),
            moment: breakdown.moment.0,
            by: explorer.by.name(),
            peaks: peaks(explorer),
            predicted_for: breakdown.predicted_for.as_deref(),
            exceeded_capacity: report
                .prediction()
                .filter(|prediction| prediction.overflow.is_some())
                .map(|prediction| prediction.capacity),
            opening: Opening::new(subject),
            tables: summary_tables(explorer),
            ooms: detailed_ooms.map(|oom| Failure::new(oom, keys)).collect(),
            settings: explorer
                .settings
                .iter()
                .map(|setting| [setting.name.as_str(), &setting.value])
                .collect(),
            annotation_names: &explorer.annotation_names,
            owners: owners.collect(),
            address_bases: keys
                .address_bases
                .iter()
                .map(|base| format!("{base:#x}"))
                .collect(),
            actions: Action::ALL.iter().map(|&(_, name)| name).collect(),
            tensors: explorer
                .tensors
                .iter()
                .map(|(block, tensor)| (*block, json::Tensor::new(tensor)))
                .collect(),
            labels: entries(&names.labels, &mut sources),
            frames: entries(&names.frames, &mut sources),
            remarks: remarks.collect(),
            modules: modules.collect(),
            instance_modules: &names.instance_modules,
            categories: &names.categories,
            category_labels: &names.category_labels,
            reasons: Evidence::ALL.map(|evidence| evidence.to_string()),
            cached_label: names.cached_label,
            cache_labels: &names.cache_labels,
            flags: Flags::new(report, device, style),
            gaps: Gaps::new(explorer),
        }
    }
}

fn peaks(explorer: &Explorer) -> serde_json::Map<String, Value> {
    let mut peaks = serde_json::Map::new();
    for (metric, peak) in Metric::ALL.iter().zip(&explorer.peaks) {
        let value = peak
            .as_ref()
            .map(|peak| json!({"bytes": peak.bytes, "moment": peak.moment.0}));
        peaks.insert(metric.name().into(), value.into());
    }
    peaks
}

fn summary_tables(explorer: &Explorer) -> Vec<Table> {
    let mut found = Vec::new();
    if let Some(reserved) = &explorer.reserved_at_peak {
        let has_history = explorer.end().event().is_some();
        let caption = if has_history {
            "Reserved memory at its peak"
        } else {
            "Reserved memory"
        };
        found.push(Table {
            caption: caption.into(),
            ..tables::reserved(reserved)
        });
    }
    if !explorer.phases.is_empty() {
        let style = Style {
            rows: Some(PHASE_ROWS),
            ..Style::default()
        };
        found.push(Table {
            caption: "Annotations".into(),
            ..tables::phases(&explorer.phases, &style)
        });
    }
    found
}

fn entries(labels: &[Arc<Label>], sources: &mut Sources) -> Vec<Entry> {
    let entry = |label: &Arc<Label>| match sources.around(label, SOURCE_MARGIN) {
        Some(lines) => Entry::WithSource(label.to_string(), label.role.name(), label.line, lines),
        None => Entry::Plain(label.to_string(), label.role.name()),
    };
    labels.iter().map(entry).collect()
}

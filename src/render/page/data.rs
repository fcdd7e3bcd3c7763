//! What the page knows of one device. Everything is named and categorised here; the script only sums.
//! `script/device.js` documents each field.

use std::io;

use serde_json::{Value, json};

use super::columns::Columns;
use crate::analysis::{Breakdown, Filter, Report, Reserved, phase_table};
use crate::attribute::{
    Attribution, Category, Frames, Labeller, Labels, Modules, Naming, PathId, scrub, scrub_remark,
    scrub_tensor,
};
use crate::model::{Action, ContextId, Event, IndexSet, Metric, Moment, StackId, StrId};
use crate::render::document::Table;
use crate::render::source::Sources;
use crate::render::{Style, tables, wording};
use crate::replay::{Allocation, History};

const SOURCE_MARGIN: u32 = 3;
const MAX_OOM_DETAILS: usize = 1000;

/// What many allocations have in common.
#[derive(PartialEq, Eq, Hash)]
struct Origin {
    path: PathId,
    category: Category,
    stack: StackId,
    context: ContextId,
}

pub fn pack(report: &Report, style: &Style) -> io::Result<Vec<u8>> {
    let (Some(breakdown), Some(device)) = (&report.breakdown, report.device()) else {
        return Ok(Vec::new());
    };
    let mut attribution = breakdown
        .analysis
        .attribution(breakdown.device_index, &report.query.naming);
    let (recording, history) = (attribution.recording, attribution.history);
    let text = |id: StrId| scrub(recording.tables.str(id));

    let mut columns = Columns::default();
    let addresses = Addresses::new(history, attribution.events());
    let (origins, tensors) = add_allocations(&mut columns, &mut attribution, &addresses);
    add_segments(&mut columns, history, &addresses);
    add_events(&mut columns, attribution.events(), history, &addresses);
    let mut names: IndexSet<StrId> = IndexSet::default();
    let annotations = || attribution.annotations.iter();
    columns.add(
        "annotationName",
        annotations().map(|annotation| names.insert_full(annotation.name).0 as u64),
    );
    columns.add_rising(
        "annotationFirst",
        annotations().map(|annotation| annotation.first.0.into()),
    );
    columns.add(
        "annotationLength",
        annotations().map(|annotation| (annotation.last.0 - annotation.first.0).into()),
    );

    let ooms = device.ooms.iter().rev().take(MAX_OOM_DETAILS).rev();
    let streams: IndexSet<_> = history
        .segments
        .iter()
        .map(|span| (span.pool, span.stream))
        .collect();
    columns.add(
        "segmentOwner",
        history
            .segments
            .iter()
            .map(|span| streams.get_index_of(&(span.pool, span.stream)).unwrap_or(0) as u64),
    );
    let peak = |metric| {
        device
            .peaks
            .get(metric)
            .map(|bytes| json!({"bytes": bytes, "moment": history.peak_moment(metric).0}))
    };
    let mut header = json!({
        "events": device.events,
        "end": history.end.0,
        "hasSegments": history.has_segments,
        "savedEvent": recording.saved().and_then(|saved| saved.event),
        "isPeakKnown": device.has_history,
        "metric": breakdown.metric,
        "moment": breakdown.moment.0,
        "by": format!("{:?}", report.query.by).to_lowercase(),
        "peaks": {
            "allocated": peak(Metric::Allocated), "active": peak(Metric::Active),
            "requested": peak(Metric::Requested), "reserved": peak(Metric::Reserved),
        },
        "facts": wording::facts(breakdown, device),
        "alerts": wording::alerts(report),
        "notes": report.notes,
        "tables": summary_tables(breakdown),
        "ooms": ooms.collect::<Vec<_>>(),
        "settings": recording.settings.listed.iter().map(|(name, value)| [scrub(name), scrub(value)]).collect::<Vec<_>>(),
        "annotationNames": names.into_iter().map(text).collect::<Vec<_>>(),
        "owners": streams.iter().map(|(pool, stream)| json!({"pool": pool.to_string(), "stream": stream.to_string()})).collect::<Vec<_>>(),
        "addressBases": addresses.bases.iter().map(|base| format!("{:#x}", base << Addresses::LOW_BITS)).collect::<Vec<_>>(),
        "tensors": tensors,
    });
    add_origins(
        &mut columns,
        &mut header,
        &mut attribution,
        &origins,
        report,
        style,
    );
    columns.pack(header)
}

fn summary_tables(breakdown: &Breakdown) -> Vec<Table> {
    let (attribution, history) = (&breakdown.attribution, breakdown.attribution.history);
    let page_size = attribution.recording.settings.large_segment();
    let reserved = history.has_segments.then(|| Table {
        caption: if history.has_history() {
            "Reserved memory at its peak"
        } else {
            "Reserved memory"
        }
        .into(),
        ..tables::reserved(&Reserved::at(
            history,
            history.peak_moment(Metric::Reserved),
            page_size,
        ))
    });
    let phases = (!attribution.annotations.is_empty()).then(|| Table {
        caption: "Annotations".into(),
        ..tables::phases(
            &phase_table(attribution, breakdown.metric),
            &Style {
                rows: Some(200),
                ..Style::default()
            },
        )
    });
    reserved.into_iter().chain(phases).collect()
}

/// Addresses as numbers that JavaScript holds exactly: the top 16 bits become an index into `bases`.
struct Addresses {
    bases: Vec<u64>,
}

impl Addresses {
    const LOW_BITS: u32 = 48;

    fn new(history: &History, events: &[Event]) -> Self {
        let segment_events = events
            .iter()
            .filter(|event| is_segment_event(event))
            .map(|event| event.address);
        let all = history
            .allocations
            .iter()
            .map(|a| a.address)
            .chain(history.segments.iter().map(|s| s.address))
            .chain(segment_events);
        let mut is_used = vec![false; 1 << (64 - Self::LOW_BITS)];
        all.for_each(|address| is_used[(address >> Self::LOW_BITS) as usize] = true);
        Self {
            bases: (0..)
                .zip(is_used)
                .filter(|&(_, is_used)| is_used)
                .map(|(base, _)| base)
                .collect(),
        }
    }

    fn compact(&self, address: u64) -> u64 {
        let base = self
            .bases
            .partition_point(|&base| base < address >> Self::LOW_BITS) as u64;
        base << Self::LOW_BITS | address & ((1 << Self::LOW_BITS) - 1)
    }
}

fn is_segment_event(event: &Event) -> bool {
    matches!(
        event.action(),
        Action::SegmentAlloc | Action::SegmentFree | Action::SegmentMap | Action::SegmentUnmap
    )
}

/// 0 for never, and otherwise one more than the distance.
fn until(from: Moment, end: Moment) -> u64 {
    if end == Moment::NEVER {
        0
    } else {
        u64::from(end.0 - from.0) + 1
    }
}

/// In order of birth. Returns the origins that the allocations refer to, and their tensors by position.
fn add_allocations(
    columns: &mut Columns,
    attribution: &mut Attribution,
    addresses: &Addresses,
) -> (IndexSet<Origin>, Vec<Value>) {
    let history = attribution.history;
    let mut order: Vec<u32> = (history.traced as u32..history.allocations.len() as u32)
        .chain(0..history.traced as u32)
        .collect();
    order.sort_by_key(|&index| history.allocations[index as usize].born);
    let allocations = || {
        order
            .iter()
            .map(|&index| &history.allocations[index as usize])
    };

    let mut origins = IndexSet::default();
    let origin = |&index: &u32| {
        let allocation = &history.allocations[index as usize];
        let (path, category) = (
            attribution.path(allocation),
            attribution.category(index as usize),
        );
        origins
            .insert_full(Origin {
                path,
                category,
                stack: allocation.stack,
                context: allocation.context,
            })
            .0 as u64
    };
    columns.add("origin", order.iter().map(origin));
    columns.add_rising("born", allocations().map(|a| a.born.0.into()));
    columns.add("released", allocations().map(|a| until(a.born, a.released)));
    columns.add(
        "completed",
        allocations().map(|a| until(a.released.min(a.completed), a.completed)),
    );

    let mut sizes: IndexSet<(u64, u64)> = IndexSet::default();
    columns.add(
        "sizeClass",
        allocations().map(|a| sizes.insert_full((a.size, a.requested)).0 as u64),
    );
    columns.add("sizes", sizes.iter().map(|size| size.0));
    columns.add("requests", sizes.iter().map(|size| size.1));

    // Places are numbered by address, so the script can lay blocks out without sorting them.
    // Untracked memory sorts last, and has no entry in `addresses`.
    let mut distinct: IndexSet<u64> = IndexSet::default();
    let ids: Vec<u32> = allocations()
        .map(|a| distinct.insert_full(a.address).0 as u32)
        .collect();
    let mut by_address: Vec<(u64, u32)> = distinct.into_iter().zip(0..).collect();
    by_address.sort_unstable_by_key(|&(address, _)| address);
    let mut places = vec![0; by_address.len()];
    by_address
        .iter()
        .zip(0u32..)
        .for_each(|(&(_, id), place)| places[id as usize] = place);
    columns.add("place", ids.iter().map(|&id| places[id as usize].into()));
    let known = by_address
        .iter()
        .filter(|&&(address, _)| address != Allocation::UNTRACKED);
    columns.add_rising(
        "addresses",
        known.map(|&(address, _)| addresses.compact(address)),
    );

    let tensors = allocations()
        .enumerate()
        .filter_map(|(position, a)| Some(json!([position, scrub_tensor(attribution.tensor(a)?)])));
    (origins, tensors.collect())
}

fn add_segments(columns: &mut Columns, history: &History, addresses: &Addresses) {
    let spans = || history.segments.iter();
    columns.add(
        "segmentAddress",
        spans().map(|span| addresses.compact(span.address)),
    );
    columns.add("segmentSize", spans().map(|span| span.size));
    columns.add("segmentBorn", spans().map(|span| span.born.0.into()));
    columns.add(
        "segmentFreed",
        spans().map(|span| until(span.born, span.freed)),
    );
    columns.add(
        "segmentFlags",
        spans().map(|span| u64::from(span.small) | u64::from(span.expandable) << 1),
    );
    if history.segments.is_empty() && history.peaks.reserved.is_some() {
        columns.add("reserved", history.levels(Metric::Reserved).iter().copied());
    }
}

fn add_events(columns: &mut Columns, events: &[Event], history: &History, addresses: &Addresses) {
    let events = &events[..history.end.index()];
    if let Some(first) = events.first().filter(|first| first.time != Event::NO_TIME) {
        columns.add_rising(
            "time",
            events
                .iter()
                .map(|event| event.time.saturating_sub(first.time).max(0) as u64 / 1000),
        );
    }
    // Events of blocks follow from the lifetimes.
    let is_other =
        |(_, event): &(usize, &Event)| is_segment_event(event) || !event.action().changes_state();
    let others: Vec<_> = events.iter().enumerate().filter(is_other).collect();
    columns.add_rising(
        "otherMoment",
        others.iter().map(|&(number, _)| number as u64 + 1),
    );
    columns.add(
        "otherAction",
        others.iter().map(|(_, event)| event.action() as u64),
    );
    columns.add("otherSize", others.iter().map(|(_, event)| event.size));
    columns.add(
        "otherAddress",
        others.iter().map(|(_, event)| {
            if is_segment_event(event) {
                addresses.compact(event.address)
            } else {
                0
            }
        }),
    );
}

fn add_origins(
    columns: &mut Columns,
    header: &mut Value,
    attribution: &mut Attribution,
    origins: &IndexSet<Origin>,
    report: &Report,
    style: &Style,
) {
    let (recording, query) = (attribution.recording, &report.query);
    let tables = &recording.tables;
    // Origins that differ only in their category or context share a call.
    let mut calls = IndexSet::default();
    let call = |origin: &Origin| {
        calls
            .insert_full((
                origin.path,
                origin.stack,
                tables.context(origin.context).forward,
            ))
            .0 as u64
    };
    columns.add("call", origins.iter().map(call));
    columns.add(
        "category",
        origins.iter().map(|origin| origin.category.0.into()),
    );

    let labeller = &mut attribution.labeller;
    let mut filter = Filter::new(query);
    let paths: Vec<_> = calls
        .iter()
        .map(|&(path, stack, _)| filter.apply(labeller, path, stack))
        .collect();
    columns.add_lists(
        "paths",
        paths
            .iter()
            .map(|path| path.iter().map(|label| label.0.into())),
    );
    columns.add(
        "siteDepth",
        paths
            .iter()
            .map(|path| labeller.labels.site_depth(path) as u64),
    );

    let modules = Modules::new(labeller);
    let enclosing: Vec<_> = calls
        .iter()
        .map(|&(_, stack, forward)| modules.around(labeller, (stack, forward)))
        .collect();
    columns.add_lists(
        "modules",
        enclosing
            .iter()
            .map(|path| path.iter().map(|module| module.kind.0.into())),
    );
    columns.add_lists(
        "instances",
        enclosing
            .iter()
            .map(|path| path.iter().map(|module| module.instance.0.into())),
    );

    let mut whole = Labeller::new(
        recording,
        &Naming {
            frames: Frames::All,
            categories: Vec::new(),
            ..query.naming
        },
    );
    let stacks: Vec<PathId> = calls
        .iter()
        .map(|&(_, stack, _)| whole.path(stack, StackId::EMPTY))
        .collect();
    columns.add_lists(
        "stacks",
        stacks
            .iter()
            .map(|&stack| whole.labels.path(stack).iter().map(|label| label.0.into())),
    );

    let mut remarks: IndexSet<[StrId; 3]> = IndexSet::default();
    let remark = |origin: &Origin| {
        let context = tables.context(origin.context);
        remarks
            .insert_full([
                context.input_shapes,
                context.compile_context,
                context.user_metadata,
            ])
            .0 as u64
    };
    columns.add("remark", origins.iter().map(remark));

    let mut sources = Sources::new(style);
    let mut list = |labels: &Labels| -> Value {
        let entry =
            |label: &crate::attribute::Label| match sources.around(tables, label, SOURCE_MARGIN) {
                Some(excerpt) => json!([label.to_string(), label.role, label.line, excerpt]),
                None => json!([label.to_string(), label.role]),
            };
        labels.all().map(entry).collect()
    };
    header["labels"] = list(&labeller.labels);
    header["frames"] = list(&whole.labels);
    let said = |id: StrId| scrub_remark(tables.str(id)).unwrap_or_default();
    header["remarks"] = remarks
        .iter()
        .map(|remark| json!(remark.map(said)))
        .collect();
    header["categories"] = attribution.category_names().collect();
    let calls = recording.module_calls.iter().map(|(name, calls)| {
        (
            scrub(name),
            json!([calls.instances.len(), calls.wall / 1000]),
        )
    });
    header["moduleCalls"] = Value::Object(calls.collect());
    header["actions"] = Action::ALL.iter().map(|&(_, name)| name).collect();
}

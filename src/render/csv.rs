//! A row per live allocation.

use std::io::{self, Write};

use super::json::Address;
use crate::analysis::{Breakdown, CACHED, Live};
use crate::attribute::{PathId, scrub};
use crate::model::{Map, Moment};
use crate::replay::Layout;

const HEADINGS: [&str; 14] = [
    "address",
    "bytes",
    "requested",
    "category",
    "tensor",
    "shape",
    "dtype",
    "input_shapes",
    "stream",
    "pool",
    "alloc_event",
    "free_event",
    "site",
    "stack",
];

pub fn write(breakdown: Option<&Breakdown>, out: &mut impl Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(HEADINGS).map_err(into_io)?;
    if let Some(breakdown) = breakdown {
        write_rows(breakdown, &mut csv).map_err(into_io)?;
    }
    csv.flush()
}

fn write_rows(breakdown: &Breakdown, csv: &mut csv::Writer<impl Write>) -> csv::Result<()> {
    let attribution = &breakdown.attribution;
    let (labels, has_segments) = (attribution.labels(), attribution.history.has_segments);
    let layout = Layout::segments_only(attribution.history, breakdown.moment);
    let categories: Vec<_> = attribution
        .category_names()
        .map(|name| inert(name.into()))
        .collect();
    let mut pools = Map::default();
    let mut paths: Map<PathId, [String; 2]> = Map::default();
    // In size order the allocations lie all over the history. Copying a batch lets those reads overlap.
    let fetch = |batch: &[Live]| {
        batch
            .iter()
            .map(|live| (*live, *breakdown.allocation(live)))
            .collect::<Vec<_>>()
    };
    for (live, ref allocation) in breakdown.live.chunks(256).flat_map(fetch) {
        let tensor = attribution.tensor(allocation);
        let segment = layout
            .segment_at(allocation.address)
            .filter(|_| has_segments);
        let [site, stack] = paths.entry(live.path).or_insert_with(|| {
            [
                inert(labels.get(labels.site(live.path)).to_string()),
                inert(labels.spelled(live.path).join(" › ")),
            ]
        });
        let event = |moment: Moment| moment.event().filter(|_| moment != Moment::NEVER);
        let text = |text: Option<&str>| {
            text.filter(|text| !text.is_empty())
                .map(|text| inert(scrub(text)))
        };
        csv.serialize((
            allocation.known_address().map(Address),
            live.bytes,
            has_segments.then_some(allocation.requested),
            &categories[live.category.0 as usize],
            text(tensor.and_then(|tensor| tensor.name.as_deref())),
            tensor.map(|tensor| format!("{:?}", tensor.shape)),
            text(tensor.map(|tensor| &*tensor.dtype)),
            text(Some(
                attribution
                    .recording
                    .tables
                    .str(attribution.context(allocation).input_shapes),
            )),
            segment.map(|segment| segment.stream as u64),
            segment.map(|segment| {
                &*pools
                    .entry(segment.pool)
                    .or_insert_with(|| segment.pool.to_string())
            }),
            event(allocation.born),
            event(allocation.released),
            &*site,
            &*stack,
        ))?;
    }
    // Under `--metric reserved`, so that the rows still add up.
    if breakdown.cached() > 0 {
        let mut row = HEADINGS.map(|_| String::new());
        (row[1], row[3]) = (breakdown.cached().to_string(), CACHED.into());
        csv.write_record(row)?;
    }
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula. Where it splits on `;`, any part may start a cell.
fn inert(text: String) -> String {
    let is_formula = |part: &str| {
        part.trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@'])
    };
    if !text.split(';').any(is_formula) {
        return text;
    }
    text.split(';')
        .map(|part| {
            if is_formula(part) {
                format!("'{part}")
            } else {
                part.into()
            }
        })
        .collect::<Vec<_>>()
        .join(";")
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

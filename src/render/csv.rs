//! A row per live allocation.

use std::io::{self, Write};

use serde::Serialize;

use super::json::Address;
use crate::analysis::{Breakdown, CACHED, Group, Report};
use crate::model::Map;

/// The fields of [`Row`]. A file with no rows has them too.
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

#[derive(Default, Serialize)]
struct Row<'a> {
    address: Option<Address>,
    bytes: u64,
    requested: Option<u64>,
    category: &'a str,
    tensor: &'a str,
    shape: &'a str,
    dtype: &'a str,
    input_shapes: &'a str,
    stream: Option<u64>,
    pool: &'a str,
    alloc_event: Option<usize>,
    free_event: Option<usize>,
    site: &'a str,
    stack: &'a str,
    /// Only a prediction has this column.
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted_for: Option<&'a str>,
}

/// The cells that the allocations of one group share.
struct Names {
    category: String,
    tensor: String,
    shape: String,
    dtype: String,
    input_shapes: String,
    site: String,
    stack: String,
}

impl Names {
    fn of(group: &Group) -> Self {
        let tensor = group.tensor.as_ref();
        Self {
            category: inert(&group.category),
            tensor: group
                .tensor_name()
                .map(|name| inert(name))
                .unwrap_or_default(),
            shape: tensor
                .map(|tensor| format!("{:?}", tensor.shape))
                .unwrap_or_default(),
            dtype: tensor
                .map(|tensor| inert(&tensor.dtype))
                .unwrap_or_default(),
            input_shapes: group.input_shapes.as_deref().map(inert).unwrap_or_default(),
            site: inert(&group.path.site().to_string()),
            stack: inert(&group.path.to_string()),
        }
    }
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new()
        .has_headers(false)
        .from_writer(out);
    let last_heading = report.prediction().map(|_| "predicted_for");
    csv.write_record(HEADINGS.into_iter().chain(last_heading))
        .map_err(into_io)?;
    if let Some(breakdown) = &report.breakdown {
        write_rows(report, breakdown, &mut csv).map_err(into_io)?;
    }
    csv.flush()
}

fn write_rows(
    report: &Report,
    breakdown: &Breakdown,
    csv: &mut csv::Writer<impl Write>,
) -> csv::Result<()> {
    let groups: Vec<Names> = breakdown.groups.iter().map(Names::of).collect();
    let predicted_for = report.prediction().map(|prediction| inert(&prediction.gpu));
    let predicted_for = predicted_for.as_deref();
    let mut pools = Map::default();
    report.list_live(|block| {
        let names = &groups[block.live.group as usize];
        csv.serialize(Row {
            address: block.live.address().map(Address),
            bytes: block.live.bytes,
            requested: block.requested,
            category: &names.category,
            tensor: &names.tensor,
            shape: &names.shape,
            dtype: &names.dtype,
            input_shapes: &names.input_shapes,
            stream: block.stream.map(|stream| stream as u64),
            pool: block.pool.map_or("", |pool| {
                pools.entry(pool).or_insert_with(|| pool.to_string())
            }),
            alloc_event: block.alloc_event,
            free_event: block.free_event,
            site: &names.site,
            stack: &names.stack,
            predicted_for,
        })
    })?;
    // Under `--metric reserved`, so that the rows still add up.
    if breakdown.cached > 0 {
        csv.serialize(Row {
            bytes: breakdown.cached,
            category: CACHED,
            predicted_for,
            ..Row::default()
        })?;
    }
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula. Where it splits on `;`, any part may start a cell.
fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for part in text.split_inclusive(';') {
        if part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@'])
        {
            inert.push('\'');
        }
        inert += part;
    }
    inert
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

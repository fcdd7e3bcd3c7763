//! The allocator's state at one moment, as a small PyTorch snapshot that we read back to the same report.
//!
//! Each block's frames are its finished call path, so the file holds only short names and needs no trace.
//! This is stored data: a change to it needs a new [`VERSION`], and every old one must stay readable.

mod description;
mod segments;

pub use description::oom as stored_oom;

use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::Report;
use crate::model::saved_format::{self, VERSION};
use segments::{Segment, Stacks};

/// Our own reader refuses a device with a higher index.
const MAX_DEVICE_INDEX: u32 = 4095;

#[derive(Serialize)]
struct Snapshot<'a> {
    stormlog_peak_version: u64,
    /// A [`saved_format::State`], as JSON.
    stormlog_peak: String,
    segments: Vec<Segment<'a>>,
    device_traces: Vec<Vec<()>>,
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (Some(breakdown), Some(device), Some(state)) =
        (&report.breakdown, report.device(), report.state())
    else {
        return dump(&description::of_nothing(), Vec::new(), 0, out);
    };
    // For PyTorch's readers; we go by the name in the description.
    let index = breakdown
        .device
        .index()
        .filter(|&index| index <= MAX_DEVICE_INDEX)
        .unwrap_or(0);
    let stacks: Vec<Stacks> = state.names.iter().map(Stacks::of).collect();
    let segments = segments::tile(&state, &stacks, index);
    dump(
        &description::of(report, breakdown, device, &state),
        segments,
        index as usize + 1,
        out,
    )
}

fn dump(
    state: &saved_format::State,
    segments: Vec<Segment>,
    devices: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let snapshot = Snapshot {
        stormlog_peak_version: VERSION,
        stormlog_peak: serde_json::to_string(state)?,
        segments,
        device_traces: vec![Vec::new(); devices],
    };
    serde_pickle::to_writer(out, &snapshot, serde_pickle::SerOptions::new()).map_err(|error| {
        match error {
            serde_pickle::Error::Io(error) => error,
            other => io::Error::other(other),
        }
    })
}

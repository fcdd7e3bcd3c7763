//! Words that every snapshot or trace spells out. Bytes that we cannot decode hold none if they lack all of these.

use memchr::memmem;

use super::error::Result;
use super::input::Input;

/// A key of a snapshot, one of a segment, one of a trace, and the name of a trace's memory events.
const MARKERS: [&[u8]; 4] = [
    b"device_traces",
    b"segment_type",
    b"traceEvents",
    b"\"[memory]\"",
];
/// Longer than any marker, so that none is missed where one window ends and the next begins.
const OVERLAP: usize = 16;

pub fn holds_marker(bytes: &[u8]) -> bool {
    MARKERS
        .iter()
        .any(|marker| memmem::find(bytes, marker).is_some())
}

/// Stricter, for text that may mention a marker without being a dump.
pub fn holds_snapshot_keys(bytes: &[u8]) -> bool {
    let keys: [&[u8]; 3] = [b"segment_type", b"total_size", b"blocks"];
    keys.iter().all(|key| memmem::find(bytes, key).is_some())
}

/// Reads on until a marker or the end.
pub fn rest_holds_marker(input: &mut Input) -> Result<bool> {
    loop {
        let window = input.fill(2 * OVERLAP)?;
        if holds_marker(window) {
            return Ok(true);
        }
        if window.len() < 2 * OVERLAP {
            return Ok(false);
        }
        let passed = window.len() - OVERLAP;
        input.advance(passed);
    }
}

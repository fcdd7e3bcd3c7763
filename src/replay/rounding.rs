//! How the allocator rounds a request, and which of the known ways a file follows.

use super::{Allocation, MIB};
use crate::model::{Device, Event, Recording, StrId};

const MIN_BLOCK: u64 = 512;
/// What Ascend NPUs add to each request.
const NPU_PADDING: u64 = 32;

#[derive(Clone, Copy)]
pub struct Rounding {
    padding: u64,
    divisions: [u64; 16],
    /// Blocks are as large as their requests, as in the profiler converter's files.
    pub exact: bool,
}

impl Rounding {
    #[inline]
    pub fn round(&self, request: u64) -> u64 {
        let request = request + self.padding;
        if self.exact {
            return request;
        }
        let octave = request.max(1).ilog2();
        let divisions = self.divisions[octave.clamp(20, 35) as usize - 20];
        if divisions > 1 && request > MIN_BLOCK.saturating_mul(divisions) {
            return request.next_multiple_of((1 << octave) / divisions);
        }
        request.max(1).next_multiple_of(MIN_BLOCK)
    }

    /// The stored settings, unless another known way explains more of the file. No file names its backend,
    /// and old ones store no settings.
    pub fn of(recording: &Recording, device: &Device, events: &[Event], traced: &[Allocation]) -> Self {
        let stated = Self { padding: 0, divisions: recording.settings.divisions, exact: false };
        let exact = Self { exact: true, ..stated };
        let mut candidates = vec![stated, Self { padding: NPU_PADDING, ..stated }, exact];
        if recording.settings.listed.is_empty() {
            candidates.extend([2, 4, 8, 16, 32].map(|divisions| Self { divisions: [divisions; 16], ..stated }));
        }
        let is_converted = events.iter().take(16).any(|event| {
            event.time == Event::NO_TIME && recording.tables.context(event.context()).category != StrId::EMPTY
        });
        if is_converted && device.segments.iter().all(|segment| segment.small.is_none()) {
            return exact;
        }

        // Pairs of request and block size: the final blocks, and small blocks made back to back.
        const SAMPLE: usize = 4096;
        let blocks = device.segments.iter().flat_map(|segment| &segment.blocks);
        let mut evidence: Vec<_> = blocks.map(|block| (block.requested, block.size)).take(SAMPLE).collect();
        if evidence.iter().all(|(requested, size)| requested == size && size % MIN_BLOCK != 0) && !evidence.is_empty() {
            return exact;
        }
        if evidence.len() < 16 && recording.settings.listed.is_empty() {
            let neighbours = traced
                .windows(2)
                .take(SAMPLE)
                .filter(|pair| pair[0].requested < MIB && pair[0].completed > pair[1].born);
            evidence.extend(neighbours.map(|pair| (pair[0].requested, pair[1].address.wrapping_sub(pair[0].address))));
        }
        let explained =
            |rounding: &Self| evidence.iter().filter(|&&(request, size)| rounding.round(request) == size).count();
        // Reversed, so that the earlier candidate wins a tie.
        candidates.into_iter().rev().max_by_key(explained).unwrap_or(stated)
    }
}

//! How the allocator rounds a request, and which of the known ways a file follows.

use super::{Allocation, MIB};
use crate::model::{Block, Device, Origin, Recording, Segment};

const MIN_BLOCK: u64 = 512;
/// What Ascend NPUs add to each request.
const NPU_PADDING: u64 = 32;
/// Blocks enough to tell the roundings apart.
const SAMPLE: usize = 4096;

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

    /// The stored settings, unless the file contradicts them and another known way fits better. No file names its
    /// backend, and old ones store no settings.
    pub fn of(recording: &Recording, device: &Device, traced: &[Allocation]) -> Self {
        let stated = Self {
            padding: 0,
            divisions: recording.settings.divisions,
            exact: false,
        };
        let (padded, exact) = (
            Self {
                padding: NPU_PADDING,
                ..stated
            },
            Self {
                exact: true,
                ..stated
            },
        );
        if matches!(recording.origin, Origin::Converted) {
            return exact;
        }
        let mut candidates = vec![stated, padded, exact];
        if recording.settings.listed.is_empty() {
            candidates.extend([2, 4, 8, 16, 32].map(|divisions| Self {
                divisions: [divisions; 16],
                ..stated
            }));
            if shows_padding(traced, &stated, &padded) {
                candidates.swap(0, 1);
            }
        }
        // Reversed, so that the earlier candidate wins a tie.
        candidates
            .into_iter()
            .rev()
            .max_by_key(|rounding| rounding.blocks_explained(device))
            .unwrap_or(stated)
    }

    /// How many of a sample of the final blocks have a size that this rounding can give.
    fn blocks_explained(&self, device: &Device) -> usize {
        let blocks = device
            .segments
            .iter()
            .flat_map(|segment| segment.blocks.iter().map(move |block| (segment, block)));
        let is_explained = |(segment, block): &(&Segment, &Block)| {
            let rounded = self.round(block.requested);
            let remainder = if rounded > MIB && !segment.expandable && !self.exact {
                MIB
            } else {
                0
            };
            (rounded..=rounded + remainder).contains(&block.size)
        };
        blocks.take(SAMPLE).filter(is_explained).count()
    }
}

/// For a dump with too few blocks left to tell: small blocks made back to back often lie a padded size apart,
/// and never less.
fn shows_padding(traced: &[Allocation], plain: &Rounding, padded: &Rounding) -> bool {
    let neighbours = traced
        .windows(2)
        .take(SAMPLE)
        .filter(|pair| pair[0].requested < MIB && pair[0].completed > pair[1].born);
    let apart = |like: &Rounding, unlike: &Rounding| {
        let distances = neighbours.clone().map(|pair| {
            (
                pair[0].requested,
                pair[1].address.wrapping_sub(pair[0].address),
            )
        });
        distances
            .filter(|&(request, distance)| {
                like.round(request) == distance && unlike.round(request) != distance
            })
            .count()
    };
    apart(plain, padded) == 0 && apart(padded, plain) >= 4
}

//! Works out which of the allocator's ways of rounding a file follows. No file names its backend, and old ones store
//! no settings.

use super::Allocation;
use crate::allocator::{KEPT_REMAINDER, Rounding, SMALL_BLOCK, is_small};
use crate::model::{Block, Device, EventSizes, Recording, Segment};

/// Blocks enough to tell the roundings apart.
const SAMPLE: usize = 4096;
/// The values of `roundup_power2_divisions` that are tried on a file without settings.
const LIKELY_DIVISIONS: [u64; 5] = [2, 4, 8, 16, 32];
/// A pair of blocks may lie a padded size apart by chance, with a small hole between them. This many pairs do not.
const PADDED_PAIRS: usize = 4;

/// The rounding of the stored settings, unless the final blocks contradict it and another fits them better.
pub fn guess(recording: &Recording, device: &Device, traced: &[Allocation]) -> Rounding {
    if recording.capabilities.event_sizes == EventSizes::Blocks {
        return Rounding::EXACT;
    }
    let stated = Rounding::new(recording.settings.divisions);
    let padded = stated.padded();
    let stores_settings = !recording.settings.listed.is_empty();

    // The likeliest comes first, and wins a tie.
    let mut candidates = if !stores_settings && shows_padding(traced, &stated, &padded) {
        vec![padded, stated, Rounding::EXACT]
    } else {
        vec![stated, padded, Rounding::EXACT]
    };
    if !stores_settings {
        candidates.extend(LIKELY_DIVISIONS.map(Rounding::with_divisions));
    }
    candidates
        .into_iter()
        .min_by_key(|rounding| blocks_unexplained(rounding, device))
        .unwrap_or(stated)
}

/// How many of a sample of the final blocks have a size that `rounding` cannot give.
fn blocks_unexplained(rounding: &Rounding, device: &Device) -> usize {
    let mut sample_left = SAMPLE;
    let mut unexplained = 0;
    for segment in &device.segments {
        for block in segment.blocks.iter().take(sample_left) {
            sample_left -= 1;
            if !explains(rounding, segment, block) {
                unexplained += 1;
            }
        }
    }
    unexplained
}

fn explains(rounding: &Rounding, segment: &Segment, block: &Block) -> bool {
    let rounded = rounding.round(block.requested);
    if is_small(rounded) || segment.expandable || rounding.is_exact() {
        block.size == rounded
    } else {
        (rounded..=rounded + KEPT_REMAINDER).contains(&block.size)
    }
}

/// For a dump with too few blocks left to tell. Small blocks made back to back often touch: requests of 512 bytes
/// then lie 1,024 bytes apart with padding, and 512 without.
fn shows_padding(traced: &[Allocation], plain: &Rounding, padded: &Rounding) -> bool {
    let mut padded_pairs = 0;
    for pair in traced.windows(2).take(SAMPLE) {
        let (block, next) = (&pair[0], &pair[1]);
        let plain_size = plain.round(block.requested);
        let padded_size = padded.round(block.requested);
        let live_together = block.completed > next.born;
        if block.requested >= SMALL_BLOCK || !live_together || plain_size == padded_size {
            continue;
        }
        let distance = next.address.wrapping_sub(block.address);
        if distance == plain_size {
            return false;
        }
        if distance == padded_size {
            padded_pairs += 1;
        }
    }
    padded_pairs >= PADDED_PAIRS
}

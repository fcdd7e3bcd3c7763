//! Finds final blocks that were made after the trace was copied.
//!
//! Another thread can allocate between the copy of the trace and that of the segments. Such a block is in no event,
//! like one that is older than the trace. But an older block would have held its place throughout, so a block is
//! late if the trace shows any of its addresses in other use.

use std::ops::Range;

use super::Allocation;
use crate::model::Block;

/// A prime, since addresses are aligned. A step seldom has more blocks.
const RECENT_SLOTS: usize = 8191;

/// Takes out of `blocks` those that some allocation overlaps, and returns how many. The rest are left by address.
///
/// An allocation may overlap very many blocks, so only the ends of each overlap are noted. Overlaps of the blocks
/// `0..2` and `3..4` give the reaches `2, 0, 0, 4, 0`, and one pass over those keeps the blocks 2 and 4.
pub fn remove<'a>(
    blocks: &mut Vec<&Block>,
    allocations: impl Iterator<Item = &'a Allocation>,
) -> usize {
    if blocks.is_empty() {
        return 0;
    }
    blocks.sort_by_key(|block| block.address);
    let starts: Vec<u64> = blocks.iter().map(|block| block.address).collect();
    let mut reaches = vec![0; blocks.len()];
    // A loop takes the same addresses again and again, and those that were looked up already add nothing.
    let mut recent = vec![0..0; RECENT_SLOTS];
    for allocation in allocations {
        let addresses = allocation.addresses();
        let seen = &mut recent[(addresses.start % RECENT_SLOTS as u64) as usize];
        if seen.start == addresses.start && seen.end >= addresses.end {
            continue;
        }
        *seen = addresses.clone();
        if let Some(overlap) = overlapped(blocks, &starts, addresses) {
            reaches[overlap.start] = reaches[overlap.start].max(overlap.end);
        }
    }

    let mut late_until = 0;
    for (index, block) in std::mem::take(blocks).into_iter().enumerate() {
        late_until = late_until.max(reaches[index]);
        if index >= late_until {
            blocks.push(block);
        }
    }
    starts.len() - blocks.len()
}

/// The places of the blocks that have some of `addresses`. `starts` are their addresses, packed for searching.
#[inline]
fn overlapped(blocks: &[&Block], starts: &[u64], addresses: Range<u64>) -> Option<Range<usize>> {
    let mut first = starts.partition_point(|&start| start <= addresses.start);
    if first > 0 && starts[first - 1].saturating_add(blocks[first - 1].size) > addresses.start {
        first -= 1;
    }
    if *starts.get(first)? >= addresses.end {
        return None;
    }
    Some(first..starts.partition_point(|&start| start < addresses.end))
}

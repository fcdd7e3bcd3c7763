//! Works out what `max_split_size_mb` did in a file that does not store the allocator's settings.
//!
//! A block at or above that limit is never split, so a request of 200 MiB that lands in a cached segment of 218 MiB
//! takes either 200 MiB or all 218. The file often shows which:
//!
//! - Some segment of 218 MiB or more was split. The limit is then above that size, or there is none.
//! - A block that survives to the dump has its segment's size, where its request would have left a remainder.
//! - The segment lay idle while a smaller one was made for the same stream. Only a limit forbids using it.

use super::lifetimes::Survivor;
use super::{Allocation, SegmentSpan};
use crate::allocator::DEFAULT_LARGE_SEGMENT;
use crate::model::{Map, Moment};

/// PyTorch accepts no lower limit. By default, an unsplit block is also less than this above its request.
const LOWEST_LIMIT: u64 = DEFAULT_LARGE_SEGMENT;
/// New segments to look at in each idle stretch, which keeps the search linear.
const SEGMENTS_SEARCHED: usize = 16;

/// A block that is as large as its whole segment if the limit is low enough.
struct Candidate {
    /// Its place in the history.
    index: usize,
    segment: usize,
    /// The block that held the segment before.
    previous: Option<usize>,
}

#[derive(Default)]
pub struct SplitLimit {
    /// The limit is above this size, if there is one.
    largest_split_segment: u64,
    candidates: Vec<Candidate>,
    /// The block that last held each segment alone.
    occupants: Map<usize, usize>,
}

/// A block whose size the file leaves open.
pub struct OpenBlock {
    pub index: usize,
    /// How much larger it is if it was not split.
    pub extra: u64,
}

impl SplitLimit {
    /// Notes that a large block, sized as if there were no limit, lies in `spans[segment]`.
    #[inline]
    pub fn observe(
        &mut self,
        index: usize,
        block: &Allocation,
        segment: usize,
        span: &SegmentSpan,
    ) {
        if span.size <= self.largest_split_segment.max(LOWEST_LIMIT) {
            return;
        }
        let remainder = span.size.saturating_sub(block.size);
        let may_be_whole =
            block.address == span.address && block.size >= LOWEST_LIMIT && remainder < LOWEST_LIMIT;
        if !may_be_whole {
            self.largest_split_segment = span.size;
            return;
        }
        let previous = self.occupants.insert(segment, index);
        if remainder > 0 {
            self.candidates.push(Candidate {
                index,
                segment,
                previous,
            });
        }
    }

    /// Grows the blocks that cannot have been split, and returns those that may have been.
    pub fn settle(
        mut self,
        blocks: &mut [Allocation],
        spans: &[SegmentSpan],
        survivors: &[Survivor],
    ) -> Vec<OpenBlock> {
        self.candidates
            .retain(|candidate| spans[candidate.segment].size > self.largest_split_segment);
        if self.candidates.is_empty() {
            return Vec::new();
        }
        let final_sizes: Map<usize, u64> = survivors
            .iter()
            .map(|survivor| (survivor.index, survivor.size))
            .collect();
        let mut smallest_unsplit_segment = u64::MAX;
        for candidate in &self.candidates {
            let span = &spans[candidate.segment];
            let final_size = final_sizes.get(&candidate.index);
            if final_size.is_some_and(|&size| size < span.size) {
                self.largest_split_segment = self.largest_split_segment.max(span.size);
            } else if final_size.is_some() || was_passed_over(candidate, blocks, spans) {
                smallest_unsplit_segment = smallest_unsplit_segment.min(span.size);
            }
        }
        let mut open = Vec::new();
        for Candidate { index, segment, .. } in self.candidates {
            let whole = spans[segment].size;
            if whole <= self.largest_split_segment {
                continue;
            }
            if whole >= smallest_unsplit_segment {
                blocks[index].size = whole;
            } else if !final_sizes.contains_key(&index) {
                open.push(OpenBlock {
                    index,
                    extra: whole - blocks[index].size,
                });
            }
        }
        open
    }
}

/// Whether a new segment was made for a request that the candidate's idle segment could have served. `spans` are in
/// order of birth.
fn was_passed_over(candidate: &Candidate, blocks: &[Allocation], spans: &[SegmentSpan]) -> bool {
    let idle = &spans[candidate.segment];
    let idle_from = candidate
        .previous
        .map_or(idle.born, |previous| blocks[previous].completed);
    let idle_until = blocks[candidate.index].born;
    let later = &spans[spans.partition_point(|span| span.born <= idle_from)..];
    let mut made_meanwhile = later
        .iter()
        .take_while(|span| span.born < idle_until)
        .take(SEGMENTS_SEARCHED);
    // Old files name the pool only of the segments that are left at the dump.
    let is_rival = |span: &SegmentSpan| {
        span.freed == Moment::NEVER && (span.stream, span.pool) == (idle.stream, idle.pool)
    };
    is_rival(idle)
        && made_meanwhile.any(|span| is_rival(span) && !span.small && span.size <= idle.size)
}

//! Derives each block's true size. Events give only the request.
//!
//! A request takes the front of a free block, which reaches to the next active block or the segment's end. A large
//! request keeps a remainder that is too small to split off. That needs no best-fit search, since the event says
//! where the block went. In a segment of 20 MiB:
//!
//! ```text
//! 12 MiB at 0        8 MiB are left and split off, so the block has 12 MiB
//! 7.5 MiB at 12      0.5 MiB are left and kept, so the block has 8 MiB
//! ```

use super::lifetimes::{Pairing, Survivor};
use super::segments::Segments;
use super::split_limit::SplitLimit;
use super::{Allocation, History, rounding};
use crate::allocator::{KEPT_REMAINDER, Rounding, Rules, SMALL_BLOCK, is_small};
use crate::model::{Device, Events, Map, Moment, Recording, Segment};

/// Sets the size of every allocation in `history`, and its segments.
pub fn derive(
    recording: &Recording,
    device: &Device,
    events: Events,
    pairing: &Pairing,
    history: &mut History,
) {
    let rounding = rounding::guess(recording, device, history.traced());
    let segments = Segments::rewind(recording, device, events, &pairing.other_events);
    let mut sizer = Sizer::new(recording, device, rounding, segments);
    sizer.size_older(&mut history.allocations, history.traced);
    sizer.size_traced(&mut history.allocations, history.traced);
    sizer.segments.advance(history.end);

    history.mismatches.segments = sizer.segments.mismatches;
    history.segments = sizer.segments.spans;
    history.homeless = sizer.homeless;
    history.uncertain = sizer.unsettled.into_values().map(|i| i as u32).collect();
    if let Some(limit) = sizer.split_limit {
        history.maybe_unsplit = limit.settle(
            &mut history.allocations,
            &history.segments,
            &pairing.survivors,
        );
    }
    adopt_final_sizes(&pairing.survivors, history);
}

/// The dump states the size of each block that is left, which also tests the sizes that were derived.
fn adopt_final_sizes(survivors: &[Survivor], history: &mut History) {
    for survivor in survivors {
        let allocation = &mut history.allocations[survivor.index];
        if allocation.size != survivor.size && !allocation.is_older() {
            history.mismatches.sizes += 1;
        }
        allocation.size = survivor.size;
    }
}

/// Whether a plain large segment has a free range behind a block that is too small to have been split off.
fn has_sliver(segment: &Segment) -> bool {
    if segment.expandable || segment.small != Some(false) {
        return false;
    }
    let segment_end = segment.address.wrapping_add(segment.size);
    for (index, block) in segment.blocks.iter().enumerate() {
        let next = segment.blocks.get(index + 1);
        let boundary = next.map_or(segment_end, |next| next.address);
        let gap = boundary.wrapping_sub(block.address.wrapping_add(block.size));
        if (1..=KEPT_REMAINDER).contains(&gap) {
            return true;
        }
    }
    false
}

/// A stretch of addresses as long as the largest small block, so that no two large blocks start in one.
fn bucket(address: u64) -> u64 {
    address / SMALL_BLOCK
}

// A block that starts within a kept remainder of an address is looked for in only two buckets.
const _: () = assert!(KEPT_REMAINDER <= SMALL_BLOCK);

/// What is known of a block's size, once its remainder has been looked for.
#[derive(PartialEq)]
enum Size {
    Certain,
    /// Free space follows the rounded request. That settles a new block. But an older one may have kept a
    /// remainder before its neighbour was freed.
    BeforeFreeSpace,
}

struct Occupant {
    address: u64,
    completed: Moment,
}

/// Follows the segments and the active large blocks through the trace.
struct Sizer {
    rounding: Rounding,
    rules: Rules,
    expandable_by_default: bool,
    /// Older releases split every block once expandable segments are on, even in a plain segment.
    splits_every_block: bool,
    segments: Segments,
    /// Only for a file that stores no settings.
    split_limit: Option<SplitLimit>,
    /// How many large blocks lie in no segment.
    homeless: usize,
    /// The last large block to start in each bucket. It may be gone, since taking it out would double the work.
    large: Map<u64, Occupant>,
    /// The indices of older blocks whose size is in doubt, by the bucket in which their rounded request ends.
    unsettled: Map<u64, usize>,
}

impl Sizer {
    fn new(recording: &Recording, device: &Device, rounding: Rounding, segments: Segments) -> Self {
        let settings = &recording.settings;
        let split_limit = if settings.listed.is_empty() {
            Some(SplitLimit::default())
        } else {
            None
        };
        Self {
            rounding,
            rules: Rules::new(settings),
            expandable_by_default: settings.expandable_segments,
            splits_every_block: settings.expandable_segments
                && device.segments.iter().any(has_sliver),
            segments,
            split_limit,
            homeless: 0,
            large: Map::default(),
            unsettled: Map::default(),
        }
    }

    /// Sizes the allocations after the first `traced`, which are all there at the start.
    fn size_older(&mut self, allocations: &mut [Allocation], traced: usize) {
        for block in &mut allocations[traced..] {
            self.place(block);
        }
        for (index, block) in allocations.iter_mut().enumerate().skip(traced) {
            let size = self.add_remainder(index, block);
            // The dump gives the size of a block that is never freed.
            if size == Size::BeforeFreeSpace && block.completed != Moment::NEVER {
                self.unsettled.insert(bucket(block.addresses().end), index);
            }
        }
    }

    /// Sizes the first `traced` allocations, each in the state that it was born into.
    fn size_traced(&mut self, allocations: &mut [Allocation], traced: usize) {
        for index in 0..traced {
            let born = allocations[index].born;
            let block = &mut allocations[index];
            self.place(block);
            if !is_small(block.size) {
                self.segments.advance(born);
                self.add_remainder(index, block);
                self.settle_older(block.address, born, allocations);
            }
        }
    }

    /// Rounds the request and notes the block as active.
    #[inline]
    fn place(&mut self, block: &mut Allocation) {
        block.size = self.rounding.round(block.requested);
        if !is_small(block.size) {
            let Allocation {
                address, completed, ..
            } = *block;
            self.large
                .insert(bucket(address), Occupant { address, completed });
        }
    }

    /// Grows a placed block by the remainder that the allocator would not split off.
    #[inline]
    fn add_remainder(&mut self, index: usize, block: &mut Allocation) -> Size {
        if is_small(block.size) || self.rounding.is_exact() {
            return Size::Certain;
        }
        let home = self.segments.containing(block.address);
        let span = home.map(|home| &self.segments.spans[home]);
        if span.is_none() {
            self.homeless += 1;
        }
        // A `MemPool` may have plain segments whatever the setting says.
        let is_expandable = span.map_or(self.expandable_by_default, |span| span.expandable);
        if is_expandable || self.splits_every_block {
            return Size::Certain;
        }

        let boundary = self.boundary_near(block, span.map(|span| span.end()));
        if let Some(boundary) = boundary {
            block.size = boundary - block.address;
        }
        if let (Some(limit), Some(home)) = (&mut self.split_limit, home) {
            limit.observe(index, block, home, &self.segments.spans[home]);
        }
        match boundary {
            Some(_) => Size::Certain,
            None => Size::BeforeFreeSpace,
        }
    }

    /// The start of the next active block or else the segment's end, if it is so near that `block` reaches to it.
    #[inline]
    fn boundary_near(&self, block: &Allocation, segment_end: Option<u64>) -> Option<u64> {
        let end = block.addresses().end;
        let reach = end..=end.saturating_add(self.rules.largest_remainder(block.size));
        for bucket in [bucket(end), bucket(end) + 1] {
            if let Some(next) = self.large.get(&bucket)
                && reach.contains(&next.address)
                && (next.completed > block.born || block.is_older())
            {
                return Some(next.address);
            }
        }
        segment_end.filter(|segment_end| reach.contains(segment_end))
    }

    /// A block that is `born` at `address`, right behind an older one, shows where the older one ends.
    #[inline]
    fn settle_older(&mut self, address: u64, born: Moment, allocations: &mut [Allocation]) {
        if self.unsettled.is_empty() {
            return;
        }
        for bucket in bucket(address).saturating_sub(1)..=bucket(address) {
            let Some(&index) = self.unsettled.get(&bucket) else {
                continue;
            };
            let older = &mut allocations[index];
            if let Some(gap) = address.checked_sub(older.addresses().end)
                && gap <= KEPT_REMAINDER
                && born < older.completed
            {
                older.size += gap;
                self.unsettled.remove(&bucket);
            }
        }
    }
}

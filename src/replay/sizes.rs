//! Derives each block's true size. Events give only the request.
//!
//! A request takes the front of a free block, which reaches to the next active block or the segment's end.
//! A large request keeps a remainder that is too small to split off. That needs no best-fit search: the
//! event says where the block went.

use super::lifetimes::Pairing;
use super::rounding::Rounding;
use super::segments::Segments;
use super::split_limit::SplitLimit;
use super::{Allocation, History, MIB};
use crate::model::{Block, Device, Event, Map, Moment, Recording, Settings};

pub fn derive(
    recording: &Recording,
    device: &Device,
    events: &[Event],
    pairing: &Pairing,
    history: &mut History,
) {
    let others = pairing
        .other_events
        .iter()
        .map(|&number| (number, &events[number]));
    let mut sizer = Sizer {
        rounding: Rounding::of(recording, device, history.traced()),
        settings: &recording.settings,
        plain_segments_split: recording.settings.expandable_segments && has_sliver(device),
        segments: Segments::rewind(recording, device, others),
        large: Map::default(),
        unsettled: Map::default(),
        split_limit: recording
            .settings
            .listed
            .is_empty()
            .then(SplitLimit::default),
        homeless: 0,
    };
    let (traced, older) = history.allocations.split_at_mut(history.traced);

    older
        .iter_mut()
        .for_each(|allocation| sizer.place(allocation));
    for (index, allocation) in older.iter_mut().enumerate() {
        if !sizer.grow(traced.len() + index, allocation) && allocation.completed != Moment::NEVER {
            sizer.unsettled.insert(
                bucket(allocation.address.saturating_add(allocation.size)),
                index,
            );
        }
    }
    let mut completions = pairing
        .completions
        .iter()
        .map(|&index| index as usize)
        .peekable();
    for index in 0..traced.len() {
        let born = traced[index].born;
        while let Some(&next) = completions.peek() {
            let done = traced
                .get(next)
                .unwrap_or_else(|| &older[next - traced.len()]);
            if done.completed > born {
                break;
            }
            if done.size > MIB {
                sizer.large.remove(&bucket(done.address));
            }
            completions.next();
        }
        let allocation = &mut traced[index];
        sizer.place(allocation);
        if allocation.size > MIB {
            sizer.segments.advance(born);
            sizer.grow(index, allocation);
            sizer.settle(allocation, older);
        }
    }
    sizer.segments.advance(history.end);
    if let Some(limit) = sizer.split_limit {
        history.maybe_unsplit = limit.settle(
            &mut history.allocations,
            &sizer.segments.spans,
            &pairing.survivors,
        );
    }

    for &(index, size) in &pairing.survivors {
        let allocation = &mut history.allocations[index as usize];
        history.mismatches.sizes += usize::from(allocation.size != size && !allocation.is_older());
        allocation.size = size;
    }
    history.uncertain = sizer
        .unsettled
        .values()
        .map(|&index| (history.traced + index) as u32)
        .collect();
    history.mismatches.segments = sizer.segments.mismatches;
    history.homeless = sizer.homeless;
    history.segments = sizer.segments.spans;
}

/// Whether a plain large segment has 1 MiB or less free behind a block. That shows an allocator which splits every
/// block once expandable segments are on, as older releases do.
fn has_sliver(device: &Device) -> bool {
    let mut plain = device
        .segments
        .iter()
        .filter(|segment| !segment.expandable && segment.small == Some(false));
    plain.any(|segment| {
        let next_starts = segment.blocks.iter().skip(1).map(|block| block.address);
        let boundaries = next_starts.chain([segment.address.wrapping_add(segment.size)]);
        let gap = |(block, boundary): (&Block, u64)| {
            boundary
                .wrapping_sub(block.address)
                .wrapping_sub(block.size)
        };
        segment
            .blocks
            .iter()
            .zip(boundaries)
            .map(gap)
            .any(|gap| (1..=MIB).contains(&gap))
    })
}

struct Sizer<'a> {
    rounding: Rounding,
    settings: &'a Settings,
    plain_segments_split: bool,
    segments: Segments,
    /// Only for a file that stores no settings.
    split_limit: Option<SplitLimit>,
    homeless: usize,
    /// Addresses of the active large blocks. Each is longer than 1 MiB, so no two start in one bucket.
    large: Map<u64, u64>,
    /// Older blocks whose size is in doubt, by the bucket in which their rounded request ends.
    unsettled: Map<u64, usize>,
}

fn bucket(address: u64) -> u64 {
    address / MIB
}

impl Sizer<'_> {
    /// Rounds the request and notes the block as active.
    #[inline]
    fn place(&mut self, allocation: &mut Allocation) {
        allocation.size = self.rounding.round(allocation.requested);
        if allocation.size > MIB {
            self.large
                .insert(bucket(allocation.address), allocation.address);
        }
    }

    /// Adds the remainder that the allocator would not split off. Returns whether the size is then certain
    /// even if the block is older than the trace, when the free space behind it may have grown since.
    #[inline]
    fn grow(&mut self, index: usize, allocation: &mut Allocation) -> bool {
        if allocation.size <= MIB || self.rounding.exact {
            return true;
        }
        let place = self.segments.containing(allocation.address);
        let segment = place.map(|place| &self.segments.spans[place]);
        self.homeless += usize::from(segment.is_none());
        // A `MemPool` may have plain segments whatever the setting says.
        let always_splits = segment.map_or(self.settings.expandable_segments, |segment| {
            segment.expandable
        });
        if always_splits || self.plain_segments_split {
            return true;
        }
        let is_oversize = self
            .settings
            .max_split_size
            .is_some_and(|limit| allocation.size >= limit);
        let slack = if is_oversize {
            self.settings
                .oversize_slack
                .unwrap_or(self.settings.large_segment())
        } else {
            MIB
        };
        let end = allocation.address.saturating_add(allocation.size);
        let reach = end..=end.saturating_add(slack);
        let next_block =
            (bucket(end)..=bucket(end) + 1).filter_map(|bucket| self.large.get(&bucket).copied());
        let boundary = next_block
            .chain(segment.map(|segment| segment.end()))
            .find(|address| reach.contains(address));
        if let Some(boundary) = boundary {
            allocation.size = boundary - allocation.address;
        }
        if let (Some(limit), Some(place), Some(segment)) = (&mut self.split_limit, place, segment) {
            limit.observe(index, allocation, place, segment);
        }
        boundary.is_some()
    }

    /// A new block right behind an older one shows where the older one ends.
    #[inline]
    fn settle(&mut self, new: &Allocation, older: &mut [Allocation]) {
        if self.unsettled.is_empty() {
            return;
        }
        for bucket in bucket(new.address).saturating_sub(1)..=bucket(new.address) {
            let Some(old) = self.unsettled.get(&bucket).map(|&index| &mut older[index]) else {
                continue;
            };
            let gap = new
                .address
                .checked_sub(old.address.saturating_add(old.size));
            if let Some(gap) = gap.filter(|&gap| gap <= MIB && new.born < old.completed) {
                old.size += gap;
                self.unsettled.remove(&bucket);
            }
        }
    }
}

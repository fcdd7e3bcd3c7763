//! What a search needs to know of one run's memory.

use std::collections::BTreeMap;

use crate::analysis::Analysis;
use crate::model::{Action, Ending, Events, Set};

/// All sizes are bytes. The peaks are those of the device that has the highest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub allocated: u64,
    /// Nothing in it is rounded, so it follows the value most smoothly.
    pub requested: u64,
    pub reserved: u64,
    /// The peak of the segments that hold a block. PyTorch gives the others back before it fails, so this is the
    /// figure that meets the capacity.
    pub pinned: u64,
    /// The sum of all requests. It grows with the value even where the optimizer's peak hides that.
    pub traffic: u64,
    /// The sum of the distinct sizes of requests. It stays the same if no tensor's size depends on the value.
    pub distinct_sizes: u64,
    /// The optimizer steps that finished.
    pub steps: u64,
    /// A request failed, even if the program went on.
    pub ran_out: bool,
    /// The program finished with no such failure, so that these are its real peaks.
    pub is_whole: bool,
}

impl Usage {
    /// For a job of two processes, each on a GPU of its own.
    pub fn beside(self, other: Self) -> Self {
        let larger = if other.pinned > self.pinned {
            other
        } else {
            self
        };
        Self {
            allocated: self.allocated.max(other.allocated),
            requested: self.requested.max(other.requested),
            reserved: self.reserved.max(other.reserved),
            steps: self.steps.max(other.steps),
            ran_out: self.ran_out || other.ran_out,
            is_whole: self.is_whole && other.is_whole,
            ..larger
        }
    }

    /// What a run without the limit settles about a GPU of this capacity. `None` if that takes a run with it:
    /// under pressure PyTorch empties its cache, and places the later blocks differently.
    pub fn exceeds(&self, capacity: u64) -> Option<bool> {
        if self.ran_out || self.requested > capacity {
            Some(true)
        } else if self.reserved <= capacity {
            Some(false)
        } else {
            None
        }
    }
}

impl Analysis {
    pub(crate) fn usage(&self) -> Usage {
        let mut usage = Usage {
            steps: self.finished_steps(),
            ran_out: self.ran_out(),
            ..Usage::default()
        };
        let ending = self.recording.run.as_ref().map(|run| run.ending);
        usage.is_whole = ending == Some(Ending::Finished) && !usage.ran_out;
        for device in self.run_devices() {
            let peaks = &device.peaks;
            usage.allocated = usage.allocated.max(peaks.allocated);
            usage.requested = usage
                .requested
                .max(peaks.requested.unwrap_or(peaks.allocated));
            usage.reserved = usage.reserved.max(peaks.reserved.unwrap_or(0));
        }
        // The trace shows less if it has lost its start, or if the segments are expandable.
        usage.pinned = usage.allocated;
        let mut sizes = Set::default();
        for device in &self.recording.devices {
            let events = self.recording.events_of(device);
            usage.pinned = usage.pinned.max(pinned_peak(events));
            for event in events.iter().filter(|e| e.action() == Action::Alloc) {
                usage.traffic = usage.traffic.saturating_add(event.size);
                if sizes.insert(event.size) {
                    usage.distinct_sizes = usage.distinct_sizes.saturating_add(event.size);
                }
            }
        }
        usage
    }
}

struct Segment {
    size: u64,
    blocks: usize,
}

fn pinned_peak(events: Events) -> u64 {
    let mut segments: BTreeMap<u64, Segment> = BTreeMap::new();
    let (mut pinned, mut peak) = (0_u64, 0);
    for event in events.iter() {
        match event.action() {
            Action::SegmentAlloc => {
                let size = event.size;
                segments.insert(event.address, Segment { size, blocks: 0 });
            }
            Action::SegmentFree => {
                segments.remove(&event.address);
            }
            Action::Alloc => {
                if let Some(segment) = segment_at(&mut segments, event.address) {
                    if segment.blocks == 0 {
                        pinned = pinned.saturating_add(segment.size);
                        peak = peak.max(pinned);
                    }
                    segment.blocks += 1;
                }
            }
            Action::Free | Action::FreeCompleted => {
                if let Some(segment) = segment_at(&mut segments, event.address) {
                    if segment.blocks == 1 {
                        pinned = pinned.saturating_sub(segment.size);
                    }
                    segment.blocks = segment.blocks.saturating_sub(1);
                }
            }
            _ => {}
        }
    }
    peak
}

fn segment_at(segments: &mut BTreeMap<u64, Segment>, address: u64) -> Option<&mut Segment> {
    let (start, segment) = segments.range_mut(..=address).next_back()?;
    (address - start < segment.size).then_some(segment)
}

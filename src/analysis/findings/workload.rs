//! What a job asks of the allocator, in order, for the model to serve under any settings.

use std::cmp::Reverse;
use std::ops::Range;

use crate::allocator::{Model, Ties, is_small};
use crate::analysis::Analysis;
use crate::model::{Action, Event, Events, Moment, Settings, StackId};
use crate::replay::Allocation;

/// The model may take this many steps for each call. Real jobs take under ten.
const EFFORT_PER_CALL: usize = 256;
/// The largest models hold some 20,000 tensors. Serving many more, one by one, would take longer than all the rest.
const MAX_SINGLE_BLOCKS: usize = 50_000;
/// Intel's GPUs have addresses from here on, and no CUDA device does.
const FIRST_XPU_ADDRESS: u64 = 1 << 63;

/// Of calls at one moment, those that are declared first come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    /// Of the request with this number.
    Free(u32),
    /// The program's own.
    EmptyCache,
    /// The allocator emptied its cache, since the device was full. Under other settings it may not have to.
    ForcedRelease,
    Allocate(u32),
}

struct Request {
    size: u64,
    stream: i64,
}

pub struct Workload {
    requests: Vec<Request>,
    calls: Vec<(Moment, Call)>,
}

/// How the model fared.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// With this reserved peak.
    Served(u64),
    OutOfMemory,
    /// It would have taken too long.
    Abandoned,
}

impl Outcome {
    pub fn peak(self) -> Option<u64> {
        match self {
            Self::Served(peak) => Some(peak),
            Self::OutOfMemory | Self::Abandoned => None,
        }
    }
}

impl Analysis {
    /// Whether the model knows the allocator of this device. It does not know private pools, segments of both kinds
    /// side by side, or the allocators of other makers.
    pub(super) fn can_model(&self, device: usize) -> bool {
        let (history, settings) = (&self.histories[device], &self.recording.settings);
        let mut spans = history.segments.iter();
        history.has_segments
            && history.has_history()
            && history.skipped.is_none()
            && spans.all(|span| {
                !span.pool.is_private()
                    && span.expandable == settings.expandable_segments
                    && span.address < FIRST_XPU_ADDRESS
            })
            && !self.recording.tables.has_file_with("torch_npu")
    }
}

impl Workload {
    /// The part of `blocks` that is live during `window`. The order in which the earlier ones were made is lost, so
    /// those that last longest come first, as a model's weights do.
    pub fn new(
        analysis: &Analysis,
        device: usize,
        blocks: impl Iterator<Item = Allocation>,
        window: Range<Moment>,
    ) -> Self {
        let recording = &analysis.recording;
        let (mut blocks, later): (Vec<Allocation>, Vec<Allocation>) = blocks
            .filter(|block| block.born < window.end && block.completed > window.start)
            .partition(|block| block.born <= window.start);
        let last_birth = later.iter().map(|block| block.born).max();
        merge_lasting_small(&mut blocks, last_birth.unwrap_or(window.start));
        blocks.sort_by_key(|block| Reverse(block.completed));
        blocks.extend(later);

        let (mut requests, mut calls, mut frees) = (Vec::new(), Vec::new(), Vec::new());
        for block in &blocks {
            if block.completed <= block.born {
                continue;
            }
            let number = requests.len() as u32;
            requests.push(Request {
                size: block.requested,
                stream: recording.tables.context(block.context).stream,
            });
            calls.push((block.born.max(window.start), Call::Allocate(number)));
            if block.completed < window.end {
                frees.push((block.completed, Call::Free(number)));
            }
        }
        calls.extend(frees);
        let events = recording.events_of(&recording.devices[device]);
        calls.extend(releases(events, &window));
        calls.sort();
        Self { requests, calls }
    }

    /// Adds a request that failed, at its `moment`. Nothing comes after it.
    pub fn end_with(&mut self, moment: Moment, size: u64, stream: i64) {
        self.calls.retain(|&(at, _)| at < moment);
        let number = self.requests.len() as u32;
        self.requests.push(Request { size, stream });
        self.calls.push((moment, Call::Allocate(number)));
    }

    pub fn met_full_device(&self) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|&(_, call)| call == Call::ForcedRelease)
    }

    /// On a device that gives `capacity` bytes.
    pub fn serve(&self, settings: &Settings, ties: Ties, capacity: u64) -> Outcome {
        self.run(Model::new(settings, ties, capacity), false)
    }

    /// On a device that is full just when the recorded one was.
    pub fn serve_as_recorded(&self, settings: &Settings, ties: Ties) -> Outcome {
        self.run(Model::new(settings, ties, u64::MAX), true)
    }

    fn run(&self, mut model: Model, repeats_forced_releases: bool) -> Outcome {
        let most_effort = self.calls.len() * EFFORT_PER_CALL;
        let mut blocks = vec![None; self.requests.len()];
        // What follows the last request cannot raise the peak.
        let is_request = |(_, call): &(Moment, Call)| matches!(call, Call::Allocate(_));
        let needed = self
            .calls
            .iter()
            .rposition(is_request)
            .map_or(0, |last| last + 1);
        for &(_, call) in &self.calls[..needed] {
            match call {
                Call::Allocate(number) => {
                    let Request { size, stream } = self.requests[number as usize];
                    let Some(block) = model.allocate(size, stream) else {
                        return Outcome::OutOfMemory;
                    };
                    blocks[number as usize] = Some(block);
                }
                Call::Free(number) => {
                    if let Some(block) = blocks[number as usize].take() {
                        model.free(block);
                    }
                }
                Call::ForcedRelease if !repeats_forced_releases => {}
                Call::ForcedRelease | Call::EmptyCache => model.empty_cache(),
            }
            if model.effort() > most_effort {
                return Outcome::Abandoned;
            }
        }
        Outcome::Served(model.reserved_peak)
    }
}

/// Small blocks that outlast the `last_birth` only fill their segments, so a few as large as a small block can be may
/// stand for very many. With a limit of 8, the sizes `3 3 3 1 5` become `6 4 5`.
fn merge_lasting_small(blocks: &mut Vec<Allocation>, last_birth: Moment) {
    if blocks.len() <= MAX_SINGLE_BLOCKS {
        return;
    }
    let mut merged: Vec<Allocation> = Vec::new();
    blocks.retain(|block| {
        if block.completed <= last_birth || !is_small(block.size) {
            return true;
        }
        match merged.last_mut() {
            Some(last) if last.context == block.context && is_small(last.size + block.size) => {
                last.size += block.size;
                last.requested = last.size;
            }
            _ => merged.push(*block),
        }
        false
    });
    blocks.append(&mut merged);
}

/// One call for each run of events that give memory back. The device forced it if the same call then failed or
/// reserved memory:
///
/// ```text
/// segment_free at a.py:3   segment_free at a.py:3   segment_alloc at a.py:3     forced
/// segment_free at a.py:7   segment_alloc at a.py:8                              empty_cache()
/// ```
fn releases(events: Events, window: &Range<Moment>) -> Vec<(Moment, Call)> {
    let is_release =
        |event: Event| matches!(event.action(), Action::SegmentFree | Action::SegmentUnmap);
    let mut calls = Vec::new();
    for number in window.start.index()..window.end.index().min(events.len()) {
        let (event, next) = (events.at(number), events.get(number + 1));
        if !is_release(event) || next.is_some_and(is_release) {
            continue;
        }
        let is_forced = next.is_some_and(|next| match next.action() {
            Action::SegmentAlloc | Action::SegmentMap => {
                next.stack == event.stack && event.stack != StackId::EMPTY
            }
            action => action == Action::Oom,
        });
        let call = if is_forced {
            Call::ForcedRelease
        } else {
            Call::EmptyCache
        };
        calls.push((Moment::after(number), call));
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocator::{MIB, SMALL_BLOCK};
    use crate::model::ContextId;

    fn block(size: u64, completed: Moment) -> Allocation {
        Allocation {
            address: 0,
            size,
            requested: size,
            born: Moment::START,
            released: completed,
            completed,
            stack: StackId::EMPTY,
            free_stack: StackId::EMPTY,
            context: ContextId::default(),
        }
    }

    #[test]
    fn only_small_blocks_that_last_are_merged_and_no_byte_is_lost() {
        let mut blocks = vec![block(512, Moment::NEVER); MAX_SINGLE_BLOCKS];
        blocks.extend([block(4 * MIB, Moment::NEVER), block(1024, Moment(5))]);
        let bytes = |blocks: &[Allocation]| blocks.iter().map(|block| block.requested).sum::<u64>();
        let before = bytes(&blocks);

        merge_lasting_small(&mut blocks, Moment(9));
        assert_eq!(bytes(&blocks), before);
        assert_eq!((blocks[0].size, blocks[1].size), (4 * MIB, 1024));
        let merged = (MAX_SINGLE_BLOCKS as u64 * 512).div_ceil(SMALL_BLOCK);
        assert_eq!(blocks.len() as u64, 2 + merged);
    }
}

//! Pairs allocations with their frees and with the final blocks.
//!
//! This is the rewind to the trace's start, done in one forward pass: a free that matches nothing, and a
//! final block that no event made, both belong to blocks that were there before.

use std::collections::hash_map::Entry;

use super::{Allocation, History};
use crate::model::{Action, Block, Device, Event, Map, Moment, Set, StackId};

pub struct Pairing {
    /// Indices of allocations, in the order in which their frees completed.
    pub completions: Vec<u32>,
    /// Indices of allocations that survive to the dump, with their size there.
    pub survivors: Vec<(u32, u64)>,
    /// Numbers of the events that concern no block.
    pub other_events: Vec<usize>,
}

/// Marks an index into `older` until the two lists are joined.
const OLDER: u32 = 1 << 31;

#[derive(Default)]
pub struct Pairer {
    next_event: usize,
    traced: Vec<Allocation>,
    older: Vec<Allocation>,
    /// Active blocks by address.
    open: Map<u64, u32>,
    completions: Vec<u32>,
    other_events: Vec<usize>,
    requests: usize,
    mismatches: usize,
    /// Some free of a traced block has a stack other than its allocation's.
    frees_differ: bool,
    time_runs_backwards: bool,
}

/// Fills in the history's allocations, with each size still equal to the request. `pairer` may have
/// followed the start of `events`.
pub fn pair(
    events: &[Event],
    device: &Device,
    frees_share_stacks: bool,
    mut pairer: Pairer,
    history: &mut History,
) -> Pairing {
    let blocks = || device.segments.iter().flat_map(|segment| &segment.blocks);
    pairer.advance(events, events.len(), false);
    // `skip_actions` drops whole kinds of event and leaves no mark, but the kinds that remain give it away.
    let completes = |event: &Event| event.action() == Action::FreeCompleted;
    if pairer.requests > blocks().filter(|block| block.pending).count()
        && !events.iter().any(completes)
    {
        pairer = Pairer::default();
        pairer.advance(events, events.len(), true);
    }
    if pairer.requests == 0 && pairer.completions.iter().any(|index| index & OLDER == 0) {
        pairer
            .older
            .iter_mut()
            .for_each(|older| older.released = older.completed);
    }

    let mut survivors = Vec::new();
    let mut unseen = Vec::new();
    for block in blocks() {
        match pairer.open.remove(&block.address) {
            Some(index) if pairer.adopt(index, block) => survivors.push((index, block.size)),
            Some(_) => pairer.mismatches += 1,
            None => unseen.push(block),
        }
    }
    // A profiler trace has no final state to hold the trace against.
    if !device.segments.is_empty() {
        pairer.mismatches += pairer.open.len();
    }
    pairer.open = Map::default();
    pairer.drop_late_blocks(&mut unseen);
    for block in unseen {
        survivors.push((pairer.older.len() as u32 | OLDER, block.size));
        pairer.older.push(Allocation {
            address: block.address,
            size: block.requested,
            requested: block.requested,
            born: Moment::START,
            released: if block.pending {
                Moment::START
            } else {
                Moment::NEVER
            },
            completed: Moment::NEVER,
            stack: block.stack,
            context: block.context,
        });
    }

    history.frees_repeat_allocations =
        !pairer.frees_differ && pairer.shows_repeats(frees_share_stacks);
    if history.frees_repeat_allocations {
        for older in pairer
            .older
            .iter_mut()
            .filter(|older| older.stack == StackId::EMPTY)
        {
            older.stack = older
                .released
                .event()
                .and_then(|event| events.get(event))
                .map_or(StackId::EMPTY, |e| e.stack);
        }
    }
    history.traced = pairer.traced.len();
    history.mismatches.blocks = pairer.mismatches;
    history.time_runs_backwards = pairer.time_runs_backwards;
    history.allocations = pairer.traced;
    history.allocations.append(&mut pairer.older);
    let join = |index: &mut u32| {
        *index = if *index & OLDER == 0 {
            *index
        } else {
            (*index ^ OLDER) + history.traced as u32
        }
    };
    pairer.completions.iter_mut().for_each(join);
    survivors.iter_mut().for_each(|(index, _)| join(index));
    Pairing {
        completions: pairer.completions,
        survivors,
        other_events: pairer.other_events,
    }
}

impl Pairer {
    /// Pairs what it can of a trace that is still being read. The last event waits for the one after it.
    pub fn follow(&mut self, events: &[Event]) {
        self.advance(events, events.len().saturating_sub(1), false);
    }

    fn advance(&mut self, events: &[Event], until: usize, requests_complete: bool) {
        let mut number = self.next_event;
        let mut latest = number
            .checked_sub(1)
            .map_or(Event::NO_TIME, |previous| events[previous].time);
        while let Some(event) = events[..until].get(number) {
            let now = Moment::after(number);
            self.time_runs_backwards |= event.time < latest && event.time != Event::NO_TIME;
            latest = event.time;
            match event.action() {
                Action::Alloc => self.allocate(event, now),
                Action::FreeRequested => {
                    self.requests += 1;
                    // Nearly every request completes in the next event; one look-up then serves both.
                    let next = events.get(number + 1);
                    if next.is_some_and(|next| {
                        next.action() == Action::FreeCompleted && next.address == event.address
                    }) {
                        number += 1;
                        latest = events[number].time;
                        self.free(event, now, Moment::after(number));
                    } else {
                        self.free(
                            event,
                            now,
                            if requests_complete {
                                now
                            } else {
                                Moment::NEVER
                            },
                        );
                    }
                }
                Action::FreeCompleted => self.free(event, Moment::NEVER, now),
                Action::Free => self.free(event, now, now),
                _ => self.other_events.push(number),
            }
            number += 1;
        }
        self.next_event = number;
    }

    #[inline]
    fn get(&mut self, index: u32) -> &mut Allocation {
        if index & OLDER == 0 {
            &mut self.traced[index as usize]
        } else {
            &mut self.older[(index ^ OLDER) as usize]
        }
    }

    #[inline]
    fn allocate(&mut self, event: &Event, now: Moment) {
        if let Some(stale) = self.open.insert(event.address, self.traced.len() as u32) {
            self.mismatches += 1;
            self.end(stale, now, now);
        }
        self.traced.push(allocation(event, now, event.stack));
    }

    /// Applies a request, a completion or both; the absent one is [`Moment::NEVER`].
    #[inline(always)]
    fn free(&mut self, event: &Event, requested: Moment, completed: Moment) {
        let index = match self.open.entry(event.address) {
            Entry::Occupied(entry) if completed == Moment::NEVER => *entry.get(),
            Entry::Occupied(entry) => entry.remove(),
            Entry::Vacant(entry) => {
                let index = self.older.len() as u32 | OLDER;
                let mut older = allocation(event, Moment::START, StackId::EMPTY);
                if requested == Moment::NEVER {
                    older.released = Moment::START;
                } else if completed == Moment::NEVER {
                    entry.insert(index);
                }
                self.older.push(older);
                index
            }
        };
        let Allocation {
            stack,
            requested: size,
            ..
        } = *self.get(index);
        self.mismatches += usize::from(size != event.size);
        self.frees_differ |=
            requested != Moment::NEVER && index & OLDER == 0 && stack != event.stack;
        self.end(index, requested, completed);
    }

    #[inline]
    fn end(&mut self, index: u32, requested: Moment, completed: Moment) {
        let allocation = self.get(index);
        allocation.released = allocation.released.min(requested).min(completed);
        allocation.completed = completed;
        if completed != Moment::NEVER {
            self.completions.push(index);
        }
    }

    /// Whether the final `block` is this allocation. If so, it supplies what the events lack.
    fn adopt(&mut self, index: u32, block: &Block) -> bool {
        let allocation = self.get(index);
        if allocation.stack == StackId::EMPTY {
            allocation.stack = block.stack;
        }
        // Files that store no request give the block's size in its place.
        allocation.requested == block.requested
            || block.requested == block.size && allocation.requested < block.size
    }

    /// Another thread can allocate between the copy of the trace and that of the segments. Such a block is
    /// in no event, yet is not old: the trace shows its place in use.
    fn drop_late_blocks(&mut self, unseen: &mut Vec<&Block>) {
        if unseen.is_empty() || self.traced.is_empty() {
            return;
        }
        unseen.sort_by_key(|block| block.address);
        let starts: Vec<u64> = unseen.iter().map(|block| block.address).collect();
        // By the first block that some allocation overlaps: one past the last that it does.
        let mut reach = vec![0; unseen.len()];
        for allocation in self.traced.iter().chain(&self.older) {
            let next = starts.partition_point(|&start| start <= allocation.address);
            let starts_inside = next > 0
                && starts[next - 1].saturating_add(unseen[next - 1].size) > allocation.address;
            let (first, end) = (
                next - usize::from(starts_inside),
                allocation.address.saturating_add(allocation.requested),
            );
            if starts.get(first).is_some_and(|&start| start < end) {
                reach[first] = reach[first].max(starts.partition_point(|&start| start < end));
            }
        }
        let (mut index, mut late_until) = (0, 0);
        unseen.retain(|_| {
            late_until = reach[index].max(late_until);
            index += 1;
            index > late_until
        });
        self.mismatches += starts.len() - unseen.len();
    }

    /// Frees that all equal their allocations could still be their own stacks: `x = f()` in a loop frees where
    /// it allocates. Shared lists settle it, and so does the same holding at many different places.
    fn shows_repeats(&self, frees_share_stacks: bool) -> bool {
        let enough = if frees_share_stacks { 1 } else { 8 };
        let mut places = Set::default();
        let mut freed = self
            .traced
            .iter()
            .filter(|a| a.released != Moment::NEVER && a.stack != StackId::EMPTY);
        freed.any(|allocation| places.insert(allocation.stack) && places.len() >= enough)
    }
}

#[inline]
fn allocation(event: &Event, born: Moment, stack: StackId) -> Allocation {
    Allocation {
        address: event.address,
        size: event.size,
        requested: event.size,
        born,
        released: Moment::NEVER,
        completed: Moment::NEVER,
        stack,
        context: event.context(),
    }
}

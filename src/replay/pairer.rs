//! Pairs allocations with their frees by address, in one forward pass that can follow a trace as it is read.
//!
//! ```text
//! event 0   alloc A            A is born at moment 1
//! event 1   free_requested B   nothing is open at B, so B is older than the trace; it is released at 2
//! event 2   free_requested A   A is released at 3
//! event 3   free_completed A   A is completed at 4, and its address is free again
//! event 4   free_completed C   C is older, and was released before the trace; it is completed at 5
//! ```

use std::collections::hash_map::Entry;

use super::Allocation;
use crate::model::{Action, Event, Events, Map, Moment, StackId};

/// The place of an allocation in one of the pairer's two lists.
#[derive(Clone, Copy)]
pub(super) struct Place(u32);

impl Place {
    /// Free for this use, since the readers' limits keep every index far below it.
    const OLDER_BIT: u32 = 1 << 31;

    fn traced(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn older(index: usize) -> Self {
        Self(index as u32 | Self::OLDER_BIT)
    }

    pub fn is_older(self) -> bool {
        self.0 & Self::OLDER_BIT != 0
    }

    fn index(self) -> usize {
        (self.0 & !Self::OLDER_BIT) as usize
    }

    /// Its index once the older allocations have been appended to the `traced` others.
    pub fn joined(self, traced: usize) -> u32 {
        if self.is_older() {
            (traced + self.index()) as u32
        } else {
            self.0
        }
    }
}

#[derive(Default)]
pub struct Pairer {
    next_event: usize,
    /// The last event, if it is a request. It waits to see whether the next completes it.
    request: Option<Event>,
    /// That of the last event.
    time: Option<i64>,
    /// The trace lacks its `free_completed` events, so each request stands for its completion too.
    requests_complete: bool,
    /// Those that an event made, in order of birth.
    pub(super) traced: Vec<Allocation>,
    /// Those that were there before the trace.
    pub(super) older: Vec<Allocation>,
    /// The active blocks, by address.
    pub(super) open: Map<u64, Place>,
    /// In the order in which their frees completed.
    pub(super) completions: Vec<Place>,
    /// The numbers of the events that concern no block.
    pub(super) other_events: Vec<usize>,
    /// How many `free_requested` events there were.
    pub(super) requests: usize,
    pub(super) mismatches: usize,
    /// Some free of a traced block has a stack other than its allocation's.
    pub(super) frees_differ: bool,
    pub(super) time_runs_backwards: bool,
}

impl Pairer {
    /// For a trace that lacks its `free_completed` events.
    pub(super) fn without_completions() -> Self {
        Self {
            requests_complete: true,
            ..Self::default()
        }
    }

    /// Pairs the next `events` of a trace that is still being read.
    pub fn follow(&mut self, events: &[Event]) {
        events.iter().for_each(|event| self.take(event));
    }

    /// Pairs the rest of a whole trace.
    pub(super) fn finish(&mut self, events: Events) {
        for number in self.next_event..events.len() {
            self.take(&events.at(number));
        }
        if let Some(request) = self.request.take() {
            self.request_alone(&request, Moment::after(self.next_event - 1));
        }
    }

    #[inline(always)]
    fn take(&mut self, event: &Event) {
        let now = Moment::after(self.next_event);
        self.next_event += 1;
        let previous_time = self.time.replace(event.time);
        if let Some(request) = self.request.take() {
            // Nearly every request completes in the next event. One look-up then serves both.
            if completes(event, &request) {
                return self.free(&request, now.previous(), now);
            }
            self.request_alone(&request, now.previous());
        }
        self.time_runs_backwards |=
            Some(event.time) < previous_time && event.time != Event::NO_TIME;
        match event.action() {
            Action::Alloc => self.allocate(event, now),
            Action::FreeRequested => {
                self.requests += 1;
                self.request = Some(*event);
            }
            Action::FreeCompleted => self.free(event, Moment::NEVER, now),
            Action::Free => self.free(event, now, now),
            _ => self.other_events.push(self.next_event - 1),
        }
    }

    fn request_alone(&mut self, request: &Event, moment: Moment) {
        let completed = if self.requests_complete {
            moment
        } else {
            Moment::NEVER
        };
        self.free(request, moment, completed);
    }

    #[inline]
    pub(super) fn get(&mut self, place: Place) -> &mut Allocation {
        if place.is_older() {
            &mut self.older[place.index()]
        } else {
            &mut self.traced[place.index()]
        }
    }

    #[inline]
    fn allocate(&mut self, event: &Event, now: Moment) {
        let place = Place::traced(self.traced.len());
        if let Some(never_freed) = self.open.insert(event.address, place) {
            self.mismatches += 1;
            self.end(never_freed, event, now, now);
        }
        self.traced.push(allocation(event, now, event.stack));
    }

    /// Applies a request, a completion or both; the absent one is [`Moment::NEVER`].
    #[inline(always)]
    fn free(&mut self, event: &Event, requested: Moment, completed: Moment) {
        let is_request = requested != Moment::NEVER;
        let stays_open = completed == Moment::NEVER;
        let place = match self.open.entry(event.address) {
            Entry::Occupied(entry) if stays_open => *entry.get(),
            Entry::Occupied(entry) => entry.remove(),
            Entry::Vacant(entry) => {
                let place = Place::older(self.older.len());
                let mut older = allocation(event, Moment::START, StackId::EMPTY);
                if !is_request {
                    older.released = Moment::START;
                }
                if stays_open {
                    entry.insert(place);
                }
                self.older.push(older);
                place
            }
        };
        let freed = *self.get(place);
        self.mismatches += usize::from(freed.requested != event.size);
        self.frees_differ |= is_request && !place.is_older() && freed.stack != event.stack;
        self.end(place, event, requested, completed);
    }

    #[inline]
    fn end(&mut self, place: Place, event: &Event, requested: Moment, completed: Moment) {
        let allocation = self.get(place);
        allocation.release(requested.min(completed), event.stack);
        allocation.completed = completed;
        if completed != Moment::NEVER {
            self.completions.push(place);
        }
    }
}

#[inline]
fn completes(event: &Event, request: &Event) -> bool {
    event.action() == Action::FreeCompleted && event.address == request.address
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
        free_stack: StackId::EMPTY,
        context: event.context(),
    }
}

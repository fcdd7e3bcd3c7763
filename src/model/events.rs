//! A list of events in about 20 bytes each. A long trace's memory is mostly this.
//!
//! Nearly every free completes in the event after its request, and that event repeats all but the time. So it has no
//! record of its own. Times are kept as distances from the first of each group.
//!
//! ```text
//! event     alloc A   request A   complete A   alloc B
//! stored    1         1           0            1
//! records   alloc A   request A                alloc B
//! ```

use std::ops::Range;

use super::{Action, Event, Map, StackId};

const GROUP: usize = u64::BITS as usize;
/// In place of a distance that does not fit.
const FAR: u32 = u32::MAX;

#[derive(Default)]
pub struct EventList {
    records: Vec<Record>,
    groups: Vec<Group>,
    /// By event, in nanoseconds from its group's `time`.
    delays: Vec<u32>,
    /// The times of the events whose delay is [`FAR`].
    far_times: Map<usize, i64>,
}

/// An event without its time.
#[derive(Clone, Copy, PartialEq)]
struct Record {
    address: u64,
    size: u64,
    stack: StackId,
    tag: u32,
}

/// [`GROUP`] events.
struct Group {
    /// One bit for each that has a record.
    stored: u64,
    earlier_records: usize,
    time: i64,
}

impl Record {
    #[inline]
    fn of(event: &Event) -> Self {
        Self {
            address: event.address,
            size: event.size,
            stack: event.stack,
            tag: event.tag,
        }
    }

    #[inline]
    fn at(self, time: i64) -> Event {
        Event {
            address: self.address,
            size: self.size,
            time,
            stack: self.stack,
            tag: self.tag,
        }
    }
}

impl EventList {
    pub fn len(&self) -> usize {
        self.delays.len()
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        let number = self.len();
        if number.is_multiple_of(GROUP) {
            self.groups.push(Group {
                stored: 0,
                earlier_records: self.records.len(),
                time: event.time,
            });
        }
        let group = &mut self.groups[number / GROUP];
        // Whatever has no record is the completion of the last record, even if that has been completed before.
        let is_implied = event.action() == Action::FreeCompleted
            && self.records.last() == Some(&Record::of(&event.with_action(Action::FreeRequested)));
        if !is_implied {
            group.stored |= 1 << (number % GROUP);
            self.records.push(Record::of(&event));
        }
        let delay = event.time.checked_sub(group.time);
        let delay = delay
            .and_then(|delay| u32::try_from(delay).ok())
            .unwrap_or(FAR);
        if delay == FAR {
            self.far_times.insert(number, event.time);
        }
        self.delays.push(delay);
    }

    /// Adds a copy of the events with these numbers.
    pub fn extend_from_within(&mut self, numbers: Range<usize>) {
        for number in numbers {
            self.push(self.at(number));
        }
    }

    pub fn all(&self) -> Events<'_> {
        self.part(0..self.len())
    }

    /// `numbers` lie within the list.
    pub fn part(&self, numbers: Range<usize>) -> Events<'_> {
        Events {
            list: self,
            first: numbers.start,
            len: numbers.len(),
        }
    }

    #[inline]
    fn time(&self, number: usize) -> i64 {
        match self.delays[number] {
            FAR => self.far_times[&number],
            delay => self.groups[number / GROUP].time + i64::from(delay),
        }
    }

    #[inline]
    fn at(&self, number: usize) -> Event {
        let group = &self.groups[number / GROUP];
        // Its own bit becomes the highest, and those of later events drop out.
        let up_to_it = group.stored << (GROUP - 1 - number % GROUP);
        let record = self.records[group.earlier_records + up_to_it.count_ones() as usize - 1];
        let event = record.at(self.time(number));
        if up_to_it.leading_zeros() == 0 {
            event
        } else {
            event.with_action(Action::FreeCompleted)
        }
    }
}

impl Extend<Event> for EventList {
    fn extend<Added: IntoIterator<Item = Event>>(&mut self, events: Added) {
        events.into_iter().for_each(|event| self.push(event));
    }
}

/// Consecutive events of a list, numbered from 0.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    list: &'a EventList,
    first: usize,
    len: usize,
}

impl Events<'_> {
    pub fn len(self) -> usize {
        self.len
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The event exists.
    #[inline]
    pub fn at(self, number: usize) -> Event {
        assert!(number < self.len, "no such event");
        self.list.at(self.first + number)
    }

    #[inline]
    pub fn get(self, number: usize) -> Option<Event> {
        if number < self.len {
            Some(self.at(number))
        } else {
            None
        }
    }

    /// Quicker than [`Self::at`]. The event exists.
    #[inline]
    pub fn time(self, number: usize) -> i64 {
        self.list.time(self.first + number)
    }

    /// The first `count`, or all if there are fewer.
    pub fn take(self, count: usize) -> Self {
        Self {
            len: self.len.min(count),
            ..self
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Event> {
        (0..self.len).map(move |number| self.at(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ContextId;

    #[test]
    fn events_come_back_as_they_were_added() {
        let actions = [
            Action::Alloc,
            Action::FreeRequested,
            Action::FreeCompleted,
            Action::FreeCompleted,
            Action::FreeRequested,
        ];
        let times = |number: i64| match number % 50 {
            7 => Event::NO_TIME,
            8 => i64::MAX,
            9 => -number,
            _ => number * number * 50_000,
        };
        let event = |number: usize| {
            // Now and then a completion is of another block than the request before it.
            let (action, address) = (actions[number % actions.len()], number as u64 / 7);
            let (time, context) = (times(number as i64), ContextId::default());
            Event::new(action, address, 512, time, StackId(3), context)
        };
        let mut list = EventList::default();
        list.extend((0..1000).map(event));
        assert!(list.records.len() < 800);
        for (number, found) in (100..).zip(list.part(100..1000).iter()) {
            assert!(Record::of(&found) == Record::of(&event(number)), "{number}");
            assert_eq!(found.time, event(number).time, "{number}");
        }
    }
}

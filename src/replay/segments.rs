//! Which address ranges were reserved when.
//!
//! A plain segment is one span, from its allocation to its free. An expandable one maps and unmaps ranges that do not
//! pair up, so a span is a run of mapped pages for as long as it stays the same:
//!
//! ```text
//! map 0..20       0..20 is born
//! map 20..60      0..20 ends, and 0..60 is born
//! unmap 20..40    0..60 ends, and 0..20 and 40..60 are born
//! ```

use std::collections::btree_map::{BTreeMap, Entry};

use crate::allocator::{MIB, Rules};
use crate::model::{Action, Device, Event, Events, Moment, Pool, Recording, Segment};

/// A segment, for as long as its addresses stay the same.
#[derive(Clone, Copy)]
pub struct SegmentSpan {
    pub address: u64,
    pub size: u64,
    pub stream: i64,
    pub pool: Pool,
    pub small: bool,
    pub expandable: bool,
    /// The first moment with it.
    pub born: Moment,
    /// The first moment without it.
    pub freed: Moment,
}

impl SegmentSpan {
    /// The first address past it.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    pub fn contains(&self, address: u64) -> bool {
        (self.address..self.end()).contains(&address)
    }

    pub fn is_present(&self, at: Moment) -> bool {
        self.born <= at && at < self.freed
    }

    fn of_final(segment: &Segment) -> Self {
        Self {
            address: segment.address,
            size: segment.size,
            stream: segment.stream,
            pool: segment.pool,
            small: segment.small.unwrap_or(false),
            expandable: segment.expandable,
            born: Moment::START,
            freed: Moment::NEVER,
        }
    }

    /// Whether `next` goes on with the same expandable segment, right where this ends.
    fn runs_into(&self, next: &Self) -> bool {
        self.end() == next.address
            && self.expandable
            && next.expandable
            && self.stream == next.stream
            && self.pool == next.pool
            && self.small == next.small
    }
}

/// What one event does to the reserved addresses.
struct Change {
    /// It is `born` as the change takes effect.
    range: SegmentSpan,
    /// Otherwise it releases.
    reserves: bool,
}

impl Change {
    fn of(recording: &Recording, event: &Event, moment: Moment) -> Option<Self> {
        let action = event.action();
        let reserves = match action {
            Action::SegmentAlloc | Action::SegmentMap => true,
            Action::SegmentFree | Action::SegmentUnmap => false,
            _ => return None,
        };
        let expandable = matches!(action, Action::SegmentMap | Action::SegmentUnmap);
        let context = recording.tables.context(event.context());
        let range = SegmentSpan {
            address: event.address,
            size: event.size,
            stream: context.stream,
            pool: context.pool.unwrap_or_default(),
            small: Rules::new(&recording.settings).is_small_reservation(event.size, expandable),
            expandable,
            born: moment,
            freed: Moment::NEVER,
        };
        Some(Self { range, reserves })
    }
}

/// The span that was last found near each of many addresses. A loop asks about the same ones again and again.
struct Recent(Vec<u32>);

impl Recent {
    /// A prime, since addresses are aligned.
    const SLOTS: usize = 8191;

    /// A guess at the span that holds `address`.
    #[inline]
    fn slot(&mut self, address: u64) -> &mut u32 {
        &mut self.0[(address / MIB) as usize % Self::SLOTS]
    }
}

impl Default for Recent {
    fn default() -> Self {
        Self(vec![0; Self::SLOTS])
    }
}

/// Spans past and present, while segment events are applied one by one.
#[derive(Default)]
pub struct Segments {
    /// In order of birth.
    pub spans: Vec<SegmentSpan>,
    /// The index of each present span, by address. None overlaps another, or runs into it.
    present: BTreeMap<u64, usize>,
    recent: Recent,
    /// The changes still to apply, the next one last.
    pending: Vec<Change>,
    pub mismatches: usize,
}

impl Segments {
    /// The state at the trace's start, found by undoing its events from the final segments. Every event of a
    /// segment is among those with these `numbers`.
    pub fn rewind(
        recording: &Recording,
        device: &Device,
        events: Events,
        numbers: &[usize],
    ) -> Self {
        let mut rewound = Self::default();
        for segment in &device.segments {
            rewound.reserve(SegmentSpan::of_final(segment));
        }
        let mut pending = Vec::new();
        for &number in numbers.iter().rev() {
            if let Some(mut change) =
                Change::of(recording, &events.at(number), Moment::after(number))
            {
                rewound.undo(&mut change);
                pending.push(change);
            }
        }

        let mut start = Self {
            pending,
            mismatches: rewound.mismatches,
            ..Self::default()
        };
        for &index in rewound.present.values() {
            start.insert(SegmentSpan {
                born: Moment::START,
                ..rewound.spans[index]
            });
        }
        start
    }

    /// Also corrects a reservation's pool and size class by the span that it became: old events name no pool, and
    /// none names its size class.
    fn undo(&mut self, change: &mut Change) {
        if !change.reserves {
            self.reserve(change.range);
            return;
        }
        if let Some(later) = self.containing(change.range.address) {
            change.range.pool = self.spans[later].pool;
            change.range.small = self.spans[later].small;
        }
        self.release(&change.range);
    }

    /// Applies every event up to `moment`.
    #[inline]
    pub fn advance(&mut self, moment: Moment) {
        while let Some(change) = self.pending.pop_if(|change| change.range.born <= moment) {
            if change.reserves {
                self.reserve(change.range);
            } else {
                self.release(&change.range);
            }
        }
    }

    /// The place in [`Self::spans`] of the present span that holds `address`.
    #[inline]
    pub fn containing(&mut self, address: u64) -> Option<usize> {
        let guess = self.recent.slot(address);
        if let Some(span) = self.spans.get(*guess as usize)
            && span.freed == Moment::NEVER
            && span.contains(address)
        {
            return Some(*guess as usize);
        }
        let (_, &index) = self.present.range(..=address).next_back()?;
        if !self.spans[index].contains(address) {
            return None;
        }
        *guess = index as u32;
        Some(index)
    }

    fn reserve(&mut self, mut span: SegmentSpan) {
        if self.cut(&span) != 0 {
            self.mismatches += 1;
        }
        if span.expandable && span.size > 0 {
            self.absorb_neighbours(&mut span);
        }
        self.insert(span);
    }

    /// Ends the spans that run into `span` or that it runs into, and grows it over their addresses.
    fn absorb_neighbours(&mut self, span: &mut SegmentSpan) {
        if let Some(before) = self.last_before(span.address)
            && before.runs_into(span)
        {
            self.end(&before, span.born);
            span.address = before.address;
            span.size += before.size;
        }
        if let Some(&index) = self.present.get(&span.end())
            && span.runs_into(&self.spans[index])
        {
            let after = self.spans[index];
            self.end(&after, span.born);
            span.size += after.size;
        }
    }

    fn release(&mut self, range: &SegmentSpan) {
        // A whole span takes one look-up, and every release is one unless segments are expandable.
        if let Entry::Occupied(entry) = self.present.entry(range.address)
            && self.spans[*entry.get()].size == range.size
        {
            self.spans[entry.remove()].freed = range.born;
        } else if self.cut(range) != range.size {
            self.mismatches += 1;
        }
    }

    /// Removes `range` as of its `born`, and returns how many of its bytes were present.
    fn cut(&mut self, range: &SegmentSpan) -> u64 {
        if range.address == range.end() {
            return 0;
        }
        let mut removed = 0;
        while let Some(span) = self.last_before(range.end())
            && span.end() > range.address
        {
            self.end(&span, range.born);
            let left_over = |address, end: u64| SegmentSpan {
                address,
                size: end.saturating_sub(address),
                born: range.born,
                ..span
            };
            self.insert(left_over(span.address, range.address));
            self.insert(left_over(range.end(), span.end()));
            removed += span.end().min(range.end()) - span.address.max(range.address);
        }
        removed
    }

    /// The last present span that starts below `address`.
    fn last_before(&self, address: u64) -> Option<SegmentSpan> {
        let (_, &index) = self.present.range(..address).next_back()?;
        Some(self.spans[index])
    }

    /// Makes `span` present, unless it is empty. What lies beyond the last address is left off.
    fn insert(&mut self, span: SegmentSpan) {
        let size = span.end() - span.address;
        if size > 0 {
            self.present.insert(span.address, self.spans.len());
            self.spans.push(SegmentSpan { size, ..span });
        }
    }

    fn end(&mut self, span: &SegmentSpan, moment: Moment) {
        if let Some(index) = self.present.remove(&span.address) {
            self.spans[index].freed = moment;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::model::{ContextId, DeviceId, StackId};

    const PAGE: u64 = 20 * MIB;

    fn event(action: Action, pages: Range<u64>) -> Event {
        let size = (pages.end - pages.start) * PAGE;
        let context = ContextId::default();
        Event::new(action, pages.start * PAGE, size, 0, StackId::EMPTY, context)
    }

    fn expandable(pages: Range<u64>) -> Segment {
        Segment {
            address: pages.start * PAGE,
            size: (pages.end - pages.start) * PAGE,
            stream: 0,
            pool: Pool::default(),
            small: Some(false),
            expandable: true,
            blocks: Vec::new(),
        }
    }

    /// The pages of the spans at each moment, such as `0..1 2..3`.
    fn replay(events: &[Event], at_dump: Vec<Segment>) -> Vec<String> {
        let mut device = Device::new(DeviceId::Index(0));
        device.segments = at_dump;
        let numbers: Vec<usize> = (0..events.len()).collect();
        let mut list = crate::model::EventList::default();
        list.extend(events.iter().copied());
        let mut segments = Segments::rewind(&Recording::default(), &device, list.all(), &numbers);
        segments.advance(Moment::NEVER);
        assert_eq!(segments.mismatches, 0);
        assert!(segments.spans.is_sorted_by_key(|span| span.born));
        assert!(segments.spans.iter().all(|span| span.born < span.freed));

        segments.spans.sort_by_key(|span| span.address);
        let describe = |moment| {
            let present = segments
                .spans
                .iter()
                .filter(|s| s.is_present(Moment(moment)));
            let pages =
                present.map(|span| format!("{}..{}", span.address / PAGE, span.end() / PAGE));
            pages.collect::<Vec<_>>().join(" ")
        };
        (0..=events.len() as u32).map(describe).collect()
    }

    #[test]
    fn a_mapped_range_joins_its_neighbours_until_it_is_unmapped() {
        let events = [
            event(Action::SegmentMap, 0..1),
            event(Action::SegmentMap, 2..3),
            event(Action::SegmentMap, 1..2),
            event(Action::SegmentUnmap, 1..2),
        ];
        assert_eq!(
            replay(&events, vec![expandable(0..1), expandable(2..3)]),
            ["", "0..1", "0..1 2..3", "0..3", "0..1 2..3"]
        );
    }

    #[test]
    fn ranges_that_are_older_than_the_trace_start_joined() {
        let events = [event(Action::SegmentUnmap, 2..3)];
        assert_eq!(
            replay(&events, vec![expandable(0..1), expandable(1..2)]),
            ["0..3", "0..2"]
        );
    }

    #[test]
    fn neighbours_of_another_kind_stay_apart() {
        let others = [
            Segment {
                stream: 7,
                ..expandable(1..2)
            },
            Segment {
                pool: Pool(0, 1),
                ..expandable(1..2)
            },
            Segment {
                small: Some(true),
                ..expandable(1..2)
            },
            Segment {
                expandable: false,
                ..expandable(1..2)
            },
        ];
        for other in others {
            let events = [event(Action::SegmentMap, 0..1)];
            assert_eq!(
                replay(&events, vec![expandable(0..1), other]),
                ["1..2", "0..1 1..2"]
            );
        }
    }
}

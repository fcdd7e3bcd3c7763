//! Which address ranges were reserved when. Expandable segments map and unmap ranges that do not pair up, so
//! a span is a range that stayed whole: unmapping part of one ends it and starts spans for what is left.

use std::collections::btree_map::{BTreeMap, Entry};

use super::MIB;
use crate::model::{Action, Device, Event, Moment, Pool, Recording};

#[derive(Clone, Copy)]
pub struct SegmentSpan {
    pub address: u64,
    pub size: u64,
    pub stream: i64,
    pub pool: Pool,
    pub small: bool,
    pub expandable: bool,
    pub born: Moment,
    pub freed: Moment,
}

impl SegmentSpan {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    pub fn is_present(&self, at: Moment) -> bool {
        self.born <= at && at < self.freed
    }
}

/// A prime, since addresses are aligned.
const RECENT: usize = 8191;

/// The span last found for each of many addresses. A loop asks about the same ones again and again.
struct Recent(Vec<u32>);

impl Default for Recent {
    fn default() -> Self {
        Self(vec![0; RECENT])
    }
}

/// Spans past and present, while segment events are applied one by one.
#[derive(Default)]
pub struct Segments {
    pub spans: Vec<SegmentSpan>,
    /// Index of each present span, by address. They never overlap.
    present: BTreeMap<u64, usize>,
    recent: Recent,
    /// Events still to apply, the next one last: what each reserves or releases, and whether it reserves.
    pending: Vec<(SegmentSpan, bool)>,
    pub mismatches: usize,
}

impl Segments {
    /// The state at the trace's start, found by undoing `events` from the final segments.
    pub fn rewind<'a>(
        recording: &Recording,
        device: &Device,
        events: impl DoubleEndedIterator<Item = (usize, &'a Event)>,
    ) -> Self {
        let mut state = Self::default();
        for segment in &device.segments {
            state.reserve(SegmentSpan {
                address: segment.address,
                size: segment.size,
                stream: segment.stream,
                pool: segment.pool,
                small: segment.small.unwrap_or(false),
                expandable: segment.expandable,
                born: Moment::START,
                freed: Moment::NEVER,
            });
        }
        let mut pending = Vec::new();
        for (number, event) in events.rev() {
            let (reserves, expandable) = match event.action() {
                Action::SegmentAlloc => (true, false),
                Action::SegmentMap => (true, true),
                Action::SegmentFree => (false, false),
                Action::SegmentUnmap => (false, true),
                _ => continue,
            };
            let context = recording.tables.context(event.context());
            let mut span = SegmentSpan {
                address: event.address,
                size: event.size,
                stream: context.stream,
                pool: context.pool.unwrap_or_default(),
                // The small pool has segments and pages of 2 MiB; the large pool's pages are longer.
                small: if expandable {
                    event.size % recording.settings.large_segment() != 0
                } else {
                    event.size == 2 * MIB
                },
                expandable,
                born: Moment::after(number),
                freed: Moment::NEVER,
            };
            if reserves {
                // Before events named their pool, only the final segment at that address tells.
                if let Some(later) = state.containing(span.address) {
                    let later = &state.spans[later];
                    (span.pool, span.small) = (later.pool, later.small);
                }
                state.release(&span);
            } else {
                state.reserve(span);
            }
            pending.push((span, reserves));
        }
        let mut start = Self {
            pending,
            mismatches: state.mismatches,
            ..Self::default()
        };
        for &index in state.present.values() {
            start.reserve(SegmentSpan {
                born: Moment::START,
                ..state.spans[index]
            });
        }
        start
    }

    /// Applies every event up to `moment`.
    #[inline]
    pub fn advance(&mut self, moment: Moment) {
        while let Some((span, reserves)) = self.pending.pop_if(|(span, _)| span.born <= moment) {
            if reserves {
                self.reserve(span)
            } else {
                self.release(&span)
            }
        }
    }

    /// The place in [`Self::spans`] of the present span that holds `address`.
    #[inline]
    pub fn containing(&mut self, address: u64) -> Option<usize> {
        let holds = |span: &SegmentSpan| {
            span.freed == Moment::NEVER && (span.address..span.end()).contains(&address)
        };
        let recent = &mut self.recent.0[(address / MIB) as usize % RECENT];
        if !self.spans.get(*recent as usize).is_some_and(holds) {
            *recent = *self.present.range(..=address).next_back()?.1 as u32;
        }
        Some(*recent as usize).filter(|&index| holds(&self.spans[index]))
    }

    fn reserve(&mut self, span: SegmentSpan) {
        self.mismatches += usize::from(self.cut(&span) != 0);
        self.insert(span);
    }

    fn release(&mut self, range: &SegmentSpan) {
        match self.present.entry(range.address) {
            // A whole span, as every release is unless segments are expandable.
            Entry::Occupied(entry) if self.spans[*entry.get()].size == range.size => {
                self.spans[entry.remove()].freed = range.born
            }
            _ => self.mismatches += usize::from(self.cut(range) != range.size),
        }
    }

    fn insert(&mut self, span: SegmentSpan) {
        if span.end() > span.address {
            self.present.insert(span.address, self.spans.len());
            self.spans.push(SegmentSpan {
                size: span.end() - span.address,
                ..span
            });
        }
    }

    /// Removes `range` as of its `born`, and returns how many of its bytes were present.
    fn cut(&mut self, range: &SegmentSpan) -> u64 {
        let mut removed = 0;
        while let Some((_, &index)) = self.present.range(..range.end()).next_back() {
            let span = self.spans[index];
            if span.end() <= range.address || range.address == range.end() {
                break;
            }
            self.present.remove(&span.address);
            self.spans[index].freed = range.born;
            let rest = |address, end: u64| SegmentSpan {
                address,
                size: end.saturating_sub(address),
                born: range.born,
                ..span
            };
            self.insert(rest(span.address, range.address));
            self.insert(rest(range.end(), span.end()));
            removed += span.end().min(range.end()) - span.address.max(range.address);
        }
        removed
    }
}

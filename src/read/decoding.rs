//! One value on its way from a decoder to the next stage of reading.

use super::bounds;
use super::error::Result;
use super::meter::Meter;
use super::profiler::Trace;
use super::snapshot::{Builder, Value};
use crate::model::{Event, EventList, Recording};

/// Events are passed on, and limits checked, about this often.
const SYNC_BYTES: u64 = 32 << 10;

/// The next stage of reading. It gets a snapshot's events while the rest is still being decoded.
pub trait Sink {
    /// Takes all of `events`, which follow those that it took before.
    fn add_events(&mut self, events: &mut Vec<Event>);
    /// Ends a value. The events since the last call belong to `draft`, or to nothing.
    fn end_value(&mut self, draft: Option<Draft>);
}

/// The recordings of one value, but for the events that went to the sink.
pub struct Draft {
    pub(super) builder: Box<Builder>,
    pub(super) roots: Vec<Value>,
    pub(super) traces: Vec<Trace>,
}

impl Draft {
    pub fn count(&self) -> usize {
        self.roots.len() + self.traces.len()
    }

    /// Calls `each` once for every recording, in the file's order.
    pub fn finish(self, events: EventList, mut each: impl FnMut(Result<Recording>)) {
        let bytes = self.builder.bytes_read();
        self.builder.finish(&self.roots, events, |recording| {
            each(within_bounds(recording, bytes))
        });
        for trace in self.traces {
            each(within_bounds(trace.finish(), bytes));
        }
    }

    /// A snapshot with no segment.
    pub(super) fn empty() -> Self {
        Self {
            builder: Box::new(Builder::new(0)),
            roots: vec![Value::EMPTY_LIST],
            traces: Vec::new(),
        }
    }
}

fn within_bounds(recording: Result<Recording>, file_bytes: u64) -> Result<Recording> {
    let recording = recording?;
    bounds::check(&recording, file_bytes)?;
    Ok(recording)
}

/// One value while it is being decoded.
pub struct Decoding<'a> {
    pub builder: Box<Builder>,
    pub traces: Vec<Trace>,
    sink: &'a mut dyn Sink,
    meter: &'a Meter,
    next_sync: u64,
    counted_records: u64,
}

impl<'a> Decoding<'a> {
    pub(super) fn new(sink: &'a mut dyn Sink, meter: &'a Meter, offset: u64) -> Self {
        let builder = Box::new(Builder::new(offset));
        Self {
            builder,
            traces: Vec::new(),
            sink,
            meter,
            next_sync: offset + SYNC_BYTES,
            counted_records: 0,
        }
    }

    /// A decoder calls this often, with its position and the bytes of memory that it holds itself.
    #[inline]
    pub fn progress(&mut self, offset: u64, own_bytes: usize) -> Result<()> {
        self.builder.offset = offset;
        if offset < self.next_sync {
            return Ok(());
        }
        self.next_sync = offset + SYNC_BYTES;
        self.pass_events_on();
        self.meter
            .check_held((self.builder.held_bytes() + own_bytes) as u64)
    }

    pub(super) fn pass_events_on(&mut self) {
        self.meter
            .add_records(self.builder.records() - self.counted_records);
        self.counted_records = self.builder.records();
        self.sink.add_events(&mut self.builder.recent_events);
    }
}

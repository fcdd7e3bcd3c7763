//! Keeps what matters of each entry of `traceEvents`.

use memchr::memmem;

use super::entry::{Entry, Raw, int, nanoseconds, text};
use super::forward::FlowPoint;
use super::names::{self, EVALUATE};
use super::spans::{Sequence, Span, SpanKind};
use super::{MemoryEvent, ThreadId, Trace};
use crate::model::{AnnotationEdge, FrameId, StackId, StrId, Totals};
use crate::read::error::{ReadError, Result};
use crate::read::json::{Brackets, Json, first};
use crate::read::limits::{DEVICES, OBJECTS};

const MEMORY: &[u8] = b"[memory]";
const OUT_OF_MEMORY: &[u8] = b"[OutOfMemory]";
/// How far past an invalid entry to look for the next one.
const RESYNC_BYTES: usize = 64 << 10;

impl Trace {
    /// Reads the array of entries that `json` is at.
    pub fn read_events(&mut self, json: &mut Json) -> Result<()> {
        json.items(Brackets::ARRAY, |json| self.read_entry(json))
    }

    #[inline]
    fn read_entry(&mut self, json: &mut Json) -> Result<()> {
        // An entry borrows from the window, so it is added before the window moves.
        let parsed = json.parse(|window| {
            let (entry, used) = first::<Entry>(window)?;
            Ok((self.add(&entry), used))
        });
        match parsed {
            Ok(added) => added,
            Err(error @ ReadError::InvalidJson { .. }) => self.skip_invalid(json, error),
            Err(error) => Err(error),
        }
    }

    /// Kineto pastes names and metadata into its output unescaped. Such a span is passed over, but a memory event
    /// never is.
    fn skip_invalid(&mut self, json: &mut Json, error: ReadError) -> Result<()> {
        let Some(invalid) = json.ahead(RESYNC_BYTES).ok().and_then(up_to_next_entry) else {
            return Err(error);
        };
        let holds = |name| memmem::find(invalid, name).is_some();
        if holds(MEMORY) || holds(OUT_OF_MEMORY) {
            return Err(error);
        }
        let len = invalid.len();
        json.skip(len);
        self.invalid_spans += 1;
        Ok(())
    }

    #[inline]
    fn add(&mut self, entry: &Entry) -> Result<()> {
        // The phase `X` is a whole span, `i` an instant, and `s` and `f` are the start and finish of a flow.
        let kind = match (entry.ph.bytes(), entry.cat.bytes(), entry.name.bytes()) {
            (b"X", b"python_function", _) => SpanKind::Python,
            (b"X", b"user_annotation", _) => SpanKind::Annotation,
            (b"X", b"cpu_op" | b"Operator", name) if name.starts_with(EVALUATE.as_bytes()) => {
                SpanKind::Backward
            }
            (b"X", b"cpu_op" | b"Operator", _) => SpanKind::Operator,
            (b"i" | b"I", _, MEMORY | OUT_OF_MEMORY) => return self.add_memory(entry),
            (b"s" | b"f", b"fwdbwd" | b"forward_backward", _) => {
                self.add_flow(entry);
                return Ok(());
            }
            (b"X", b"kernel" | b"Kernel" | b"gpu_memcpy" | b"gpu_memset", _) => {
                self.ran_on_gpu = true;
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.add_span(entry, kind)
    }

    fn add_span(&mut self, entry: &Entry, kind: SpanKind) -> Result<()> {
        let (Some(start), Some(duration)) = (nanoseconds(entry.ts), nanoseconds(entry.dur)) else {
            return Ok(());
        };
        // With whole microseconds, a Python call of no duration cannot be placed among its neighbours.
        if duration < 0 || (duration == 0 && kind == SpanKind::Python) {
            return Ok(());
        }
        let end = start.saturating_add(duration);
        let name = names::without_address(entry.name.bytes());
        let name = self.recording.tables.add_str(name);
        if kind == SpanKind::Annotation {
            self.add_annotation(name, start, end);
        }
        let span = Span {
            start,
            end,
            kind,
            frame: self.frame(name, kind),
            called_from: names::line_number(entry.called_from.bytes()).unwrap_or(0),
            sequence: int(entry.sequence).and_then(Sequence::new),
            input_shapes: self.shapes(entry.input_shapes),
            parent: None,
        };
        let thread = self.thread(entry);
        self.threads[thread].add(span)
    }

    fn add_annotation(&mut self, name: StrId, start: i64, end: i64) {
        let opening = AnnotationEdge {
            name,
            start: true,
            device: None,
            time: start,
        };
        let closing = AnnotationEdge {
            start: false,
            time: end,
            ..opening
        };
        self.recording.annotations.extend([opening, closing]);
    }

    fn add_flow(&mut self, entry: &Entry) {
        let (Some(id), Some(time)) = (int(entry.id), nanoseconds(entry.ts)) else {
            return;
        };
        let point = FlowPoint {
            thread: self.thread(entry),
            time,
        };
        if entry.ph.bytes() == b"s" {
            self.flows.starts.insert(id, point);
        } else {
            self.flows.ends.insert(point, id);
        }
    }

    fn add_memory(&mut self, entry: &Entry) -> Result<()> {
        let time = nanoseconds(entry.ts).ok_or(ReadError::Incomplete)?;
        let bytes = int(entry.bytes).ok_or(ReadError::Incomplete)?;
        let out_of_memory = entry.name.bytes() == OUT_OF_MEMORY;
        let address = match int(entry.address) {
            Some(address) => address as u64,
            None if out_of_memory => 0,
            None => return Err(ReadError::Incomplete),
        };
        let device = names::device(int(entry.device_type), int(entry.device_id));
        let (device, _) = self.devices.insert_full(device);
        DEVICES.check(device as u64)?;

        let thread = self.thread(entry);
        self.memory.push(MemoryEvent {
            time,
            order: int(entry.index).unwrap_or(0),
            thread,
            device: device as u32,
            address,
            bytes,
            totals: totals(entry),
            out_of_memory,
            stack: StackId::EMPTY,
            forward: StackId::EMPTY,
            input_shapes: StrId::EMPTY,
        });
        OBJECTS.check(self.memory.len() as u64)
    }

    /// A thread is known by the text of `pid` and `tid`, since either may be a number or a string.
    fn thread(&mut self, entry: &Entry) -> ThreadId {
        self.scratch.clear();
        self.scratch.extend_from_slice(text(entry.pid).as_bytes());
        self.scratch.push(b' ');
        self.scratch.extend_from_slice(text(entry.tid).as_bytes());
        self.threads.named(&self.scratch)
    }

    /// `[[512,128],[128]]`, whatever the file's spacing. Empty if no input has a dimension.
    fn shapes(&mut self, raw: Raw) -> StrId {
        self.scratch.clear();
        self.scratch
            .extend(text(raw).bytes().filter(|byte| !byte.is_ascii_whitespace()));
        if self.scratch.iter().any(u8::is_ascii_digit) {
            self.recording.tables.add_str(&self.scratch)
        } else {
            StrId::EMPTY
        }
    }

    fn frame(&mut self, name: StrId, kind: SpanKind) -> FrameId {
        let tables = &mut self.recording.tables;
        *self.frames.entry((name, kind)).or_insert_with(|| {
            let text = tables.str(name).to_owned();
            let frame = names::frame(&text, kind, tables);
            tables.add_frame(frame)
        })
    }
}

/// What comes before the first `, {"ph"` in `window`, with any spacing. Every entry starts with that key.
fn up_to_next_entry(window: &[u8]) -> Option<&[u8]> {
    memmem::find_iter(window, b"\"ph\"").find_map(|key| {
        let before_brace = window[..key].trim_ascii_end().strip_suffix(b"{")?;
        before_brace.trim_ascii_end().strip_suffix(b",")
    })
}

fn totals(entry: &Entry) -> Option<Totals> {
    let unsigned = |raw| u64::try_from(int(raw)?).ok();
    Some(Totals {
        allocated: unsigned(entry.allocated)?,
        reserved: unsigned(entry.reserved).unwrap_or(0),
    })
}

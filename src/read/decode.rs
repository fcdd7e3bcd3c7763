//! Decodes the values of a stream one after another. Each may hold no recording, one, or several.

use super::error::{Likeness, ReadError, Result, Unread};
use super::identify::{Encoding, HEAD_BYTES, is_old_pickle, is_pickle};
use super::input::Input;
use super::markers::{holds_marker, rest_holds_marker};
use super::meter::Meter;
use super::profiler::{self, Trace};
use super::snapshot::{Builder, Value};
use super::{json, pickle};
use crate::model::{Event, Recording};

/// The old form of `torch.save` has a magic number, a version and a description of the machine before the object.
const CHECKPOINT_PICKLES: usize = 4;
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
    builder: Box<Builder>,
    roots: Vec<Value>,
    traces: Vec<Trace>,
}

impl Draft {
    pub fn count(&self) -> usize {
        self.roots.len() + self.traces.len()
    }

    /// Calls `each` once for every recording, in the file's order.
    pub fn finish(self, events: Vec<Event>, mut each: impl FnMut(Result<Recording>)) {
        let bytes = self.builder.bytes_read();
        let mut checked =
            |recording: Result<Recording>| each(recording.and_then(|found| found.checked(bytes)));
        self.builder.finish(&self.roots, events, &mut checked);
        for trace in self.traces {
            checked(profiler::finish(trace));
        }
    }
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
    fn new(sink: &'a mut dyn Sink, meter: &'a Meter, offset: u64) -> Self {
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

    fn pass_events_on(&mut self) {
        self.meter
            .add_records(self.builder.records() - self.counted_records);
        self.counted_records = self.builder.records();
        self.sink.add_events(&mut self.builder.recent_events);
    }
}

/// What a value turned out to be.
enum Outcome {
    Recordings,
    /// `[]`, which is what PyTorch lists when it has no segment. Alone in a file, it counts as a snapshot.
    EmptyList,
    Unrelated(ReadError),
}

/// Sends every recording of the stream to `sink`. Fails if there is none, or if some part may be one and cannot
/// be decoded.
pub fn decode(
    input: &mut Input,
    encoding: Encoding,
    meter: &Meter,
    sink: &mut dyn Sink,
) -> std::result::Result<(), Unread> {
    let first = decode_value(input, encoding, meter, sink)?;
    let mut found = matches!(first, Outcome::Recordings);
    let mut decoded = 1;
    // The tensors of a checkpoint may be huge, and only one with a snapshot is likely to have another after them.
    while found || encoding != Encoding::Checkpoint || decoded < CHECKPOINT_PICKLES {
        let Some(next) = next_encoding(input)? else {
            break;
        };
        match decode_value(input, next, meter, sink) {
            Ok(outcome) => found |= matches!(outcome, Outcome::Recordings),
            Err(
                Unread {
                    likeness: Likeness::Other,
                    ..
                }
                | Unread {
                    error: ReadError::Unknown,
                    ..
                },
            ) => break,
            // A job was killed as it began to append another dump.
            Err(unread) if found => {
                return Err(Unread {
                    likeness: Likeness::Recording,
                    ..unread
                });
            }
            Err(unread) => return Err(unread),
        }
        decoded += 1;
    }
    match first {
        _ if found => Ok(()),
        Outcome::Unrelated(_) if encoding == Encoding::Checkpoint => {
            Err(Unread::new(Likeness::Other, ReadError::Checkpoint))
        }
        Outcome::Unrelated(error) => Err(Unread::new(Likeness::Other, error)),
        _ => {
            let draft = Draft {
                builder: Box::new(Builder::new(0)),
                roots: vec![Value::EMPTY_LIST],
                traces: Vec::new(),
            };
            sink.end_value(Some(draft));
            Ok(())
        }
    }
}

fn decode_value(
    input: &mut Input,
    encoding: Encoding,
    meter: &Meter,
    sink: &mut dyn Sink,
) -> std::result::Result<Outcome, Unread> {
    let head = input
        .fill(HEAD_BYTES)
        .map_err(|error| Unread::new(Likeness::Possible, error))?;
    let head = &head[..head.len().min(HEAD_BYTES)];
    let starts_as_recording = holds_marker(head);
    let is_old = is_old_pickle(head);

    let mut decoding = Decoding::new(sink, meter, input.offset());
    let root = match encoding {
        _ if is_old => Err(ReadError::Protocol("0 or 1")),
        Encoding::Pickle | Encoding::Checkpoint => pickle::read(input, &mut decoding),
        Encoding::Json => json::read(input, &mut decoding),
    };
    // A compressed file's checksum follows its last byte, and must hold before anything is believed.
    let root = root.and_then(|root| input.fill(HEAD_BYTES).map(|_| root));
    decoding.pass_events_on();
    let Decoding {
        builder,
        traces,
        sink,
        ..
    } = decoding;
    let has_content = builder.has_content() || !traces.is_empty();

    let root = match root {
        Ok(root) => root,
        Err(error) => {
            sink.end_value(None);
            let likeness = match error {
                ReadError::Unknown => Likeness::Blank,
                _ if has_content || starts_as_recording => Likeness::Recording,
                _ => judge_rest(input, &error),
            };
            return Err(Unread::new(likeness, error));
        }
    };
    let draft = Draft {
        roots: builder.roots(),
        builder,
        traces,
    };
    let outcome = judge(&draft, root, encoding, meter);
    sink.end_value(if matches!(outcome, Ok(Outcome::Recordings)) {
        Some(draft)
    } else {
        None
    });
    outcome.map_err(|error| Unread::new(Likeness::Recording, error))
}

/// Fails for a value that holds a recording which cannot be used.
fn judge(draft: &Draft, root: Value, encoding: Encoding, meter: &Meter) -> Result<Outcome> {
    let builder = &draft.builder;
    if builder.holds_encoded_snapshot
        || draft.count() == 0 && (builder.has_content() || builder.has_trace_events())
    {
        return Err(ReadError::Partial);
    }
    if draft.count() > 0 {
        // The function might have changed the figures.
        if let Some(function) = &builder.foreign_call {
            return Err(ReadError::Call(function.clone()));
        }
        meter.add_recordings(draft.count() as u64)?;
        return Ok(Outcome::Recordings);
    }
    Ok(
        match (
            builder
                .foreign_call
                .as_ref()
                .or(builder.first_global.as_ref()),
            encoding,
        ) {
            _ if builder.lists_no_segment(root) => Outcome::EmptyList,
            (Some(function), _) => Outcome::Unrelated(ReadError::Code(function.clone())),
            (None, Encoding::Json) => {
                Outcome::Unrelated(ReadError::SomethingElse("JSON of something else"))
            }
            (None, _) => Outcome::Unrelated(ReadError::SomethingElse("a pickle of something else")),
        },
    )
}

/// What a stream is that showed no sign of a recording before `error`.
fn judge_rest(input: &mut Input, error: &ReadError) -> Likeness {
    if input.has_failed() {
        return Likeness::Possible;
    }
    match (rest_holds_marker(input), error) {
        (Ok(true), _) => Likeness::Recording,
        (Ok(false), ReadError::Truncated { .. }) => Likeness::Blank,
        (Ok(false), _) => Likeness::Other,
        (Err(_), _) => Likeness::Possible,
    }
}

/// Moves to the next value. `None` at the end.
fn next_encoding(input: &mut Input) -> std::result::Result<Option<Encoding>, Unread> {
    let failed = |error| Unread::new(Likeness::Possible, error);
    skip_filler(input).map_err(failed)?;
    let (offset, window) = (input.offset(), input.window());
    if is_pickle(window) {
        return Ok(Some(Encoding::Pickle));
    }
    if matches!(window.first(), Some(b'{' | b'[')) {
        return Ok(Some(Encoding::Json));
    }
    // A compressed dump would hide its markers.
    let is_gzip = window.starts_with(&[0x1f, 0x8b]);
    if is_gzip || rest_holds_marker(input).map_err(failed)? {
        let error = ReadError::damaged(
            offset,
            "another dump seems to follow, after bytes that are no pickle or JSON",
        );
        return Err(Unread::new(Likeness::Recording, error));
    }
    Ok(None)
}

/// Passes over white space, the NUL bytes that pad a page's pickle, and whole JSON lines with no marker. The
/// last keeps a large data set in a job's folder cheap.
fn skip_filler(input: &mut Input) -> Result<()> {
    loop {
        let window = input.fill(HEAD_BYTES)?;
        let mut count = window
            .iter()
            .take_while(|&&byte| byte == 0 || byte.is_ascii_whitespace())
            .count();
        if count == 0 && window.starts_with(b"{") {
            let line = &window[..memchr::memchr(b'\n', window).unwrap_or(0)];
            if line.trim_ascii_end().ends_with(b"}") && !holds_marker(line) {
                count = line.len();
            }
        }
        if count == 0 {
            return Ok(());
        }
        input.advance(count);
    }
}

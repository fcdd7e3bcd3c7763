//! Decodes the values of a stream one after another. Each may hold no recording, one, or several.

use super::decoding::{Decoding, Draft, Sink};
use super::error::{Likeness, ReadError, Result, Unread};
use super::identify::{Encoding, HEAD_BYTES, is_gzip, is_old_pickle, is_pickle};
use super::input::Input;
use super::markers::{holds_marker, rest_holds_marker};
use super::meter::Meter;
use super::snapshot::Value;
use super::{json, pickle};

/// The old form of `torch.save` has a magic number, a version and a description of the machine before the object.
const CHECKPOINT_PICKLES: usize = 4;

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
    loop {
        // The tensors of a checkpoint may be huge, and only one with a snapshot is likely to have another after them.
        if encoding == Encoding::Checkpoint && decoded >= CHECKPOINT_PICKLES && !found {
            break;
        }
        let Some(next) = next_encoding(input)? else {
            break;
        };
        match decode_value(input, next, meter, sink) {
            Ok(Outcome::Recordings) => found = true,
            Ok(_) => {}
            Err(unread) if is_something_else(&unread) => break,
            // A job was killed as it began to append another dump.
            Err(unread) if found => return Err(Unread::new(Likeness::Recording, unread.error)),
            Err(unread) => return Err(unread),
        }
        decoded += 1;
    }
    if found {
        return Ok(());
    }

    let Outcome::Unrelated(error) = first else {
        sink.end_value(Some(Draft::empty()));
        return Ok(());
    };
    if encoding == Encoding::Checkpoint {
        return Err(Unread::new(Likeness::Other, ReadError::Checkpoint));
    }
    Err(Unread::new(Likeness::Other, error))
}

/// Whether bytes after a stream's first value failed because they were never meant to be a recording.
fn is_something_else(unread: &Unread) -> bool {
    unread.likeness == Likeness::Other || matches!(unread.error, ReadError::Unknown)
}

fn decode_value(
    input: &mut Input,
    encoding: Encoding,
    meter: &Meter,
    sink: &mut dyn Sink,
) -> std::result::Result<Outcome, Unread> {
    let window = input
        .fill(HEAD_BYTES)
        .map_err(|error| Unread::new(Likeness::Possible, error))?;
    let starts_as_recording = holds_marker(&window[..window.len().min(HEAD_BYTES)]);

    let mut decoding = Decoding::new(sink, meter, input.offset());
    let root = read_root(input, encoding, &mut decoding);
    decoding.pass_events_on();
    let Decoding {
        builder, traces, ..
    } = decoding;

    let root = match root {
        Ok(root) => root,
        Err(error) => {
            sink.end_value(None);
            let likeness = if matches!(error, ReadError::Unknown) {
                Likeness::Blank
            } else if starts_as_recording || builder.has_content() || !traces.is_empty() {
                Likeness::Recording
            } else {
                judge_rest(input, &error)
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
    match outcome {
        Ok(Outcome::Recordings) => sink.end_value(Some(draft)),
        _ => sink.end_value(None),
    }
    outcome.map_err(|error| Unread::new(Likeness::Recording, error))
}

/// The input's window must hold the value's first bytes.
fn read_root(input: &mut Input, encoding: Encoding, decoding: &mut Decoding) -> Result<Value> {
    if is_old_pickle(input.window()) {
        return Err(ReadError::Protocol("0 or 1"));
    }
    let root = match encoding {
        Encoding::Pickle | Encoding::Checkpoint => pickle::read(input, decoding)?,
        Encoding::Json => json::read(input, decoding)?,
    };
    // A compressed file's checksum follows its last byte, and must hold before anything is believed.
    input.fill(HEAD_BYTES)?;
    Ok(root)
}

/// Fails for a value that holds a recording which cannot be used.
fn judge(draft: &Draft, root: Value, encoding: Encoding, meter: &Meter) -> Result<Outcome> {
    let builder = &draft.builder;
    let has_parts = builder.has_content() || builder.has_trace_events();
    if builder.holds_encoded_snapshot || (has_parts && draft.count() == 0) {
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
    if builder.lists_no_segment(root) {
        return Ok(Outcome::EmptyList);
    }
    let function = builder
        .foreign_call
        .as_ref()
        .or(builder.first_global.as_ref());
    let why = match function {
        Some(function) => ReadError::Code(function.clone()),
        None if encoding == Encoding::Json => ReadError::SomethingElse("JSON of something else"),
        None => ReadError::SomethingElse("a pickle of something else"),
    };
    Ok(Outcome::Unrelated(why))
}

/// What a stream is that showed no sign of a recording before `error`.
fn judge_rest(input: &mut Input, error: &ReadError) -> Likeness {
    if input.has_failed() {
        return Likeness::Possible;
    }
    match rest_holds_marker(input) {
        Ok(true) => Likeness::Recording,
        Ok(false) if matches!(error, ReadError::Truncated { .. }) => Likeness::Blank,
        Ok(false) => Likeness::Other,
        Err(_) => Likeness::Possible,
    }
}

/// Moves to the next value. `None` at the end.
fn next_encoding(input: &mut Input) -> std::result::Result<Option<Encoding>, Unread> {
    let failed = |error| Unread::new(Likeness::Possible, error);
    skip_filler(input).map_err(failed)?;
    let offset = input.offset();
    let window = input.window();
    if is_pickle(window) {
        return Ok(Some(Encoding::Pickle));
    }
    if matches!(window.first(), Some(b'{' | b'[')) {
        return Ok(Some(Encoding::Json));
    }
    // A compressed dump would hide its markers.
    if is_gzip(window) || rest_holds_marker(input).map_err(failed)? {
        let error = ReadError::damaged(
            offset,
            "another dump seems to follow, after bytes that are no pickle or JSON",
        );
        return Err(Unread::new(Likeness::Recording, error));
    }
    Ok(None)
}

fn skip_filler(input: &mut Input) -> Result<()> {
    loop {
        let len = filler_len(input.fill(HEAD_BYTES)?);
        if len == 0 {
            return Ok(());
        }
        input.advance(len);
    }
}

/// How many bytes at the start of `window` can be passed over: white space, the NUL bytes that pad a page's pickle,
/// or a whole line of JSON with no marker. The last keeps a large data set in a job's folder cheap.
fn filler_len(window: &[u8]) -> usize {
    if !window.starts_with(b"{") {
        let is_blank = |byte: &&u8| **byte == 0 || byte.is_ascii_whitespace();
        return window.iter().take_while(is_blank).count();
    }
    let Some(line_end) = memchr::memchr(b'\n', window) else {
        return 0;
    };
    let line = &window[..line_end];
    if line.trim_ascii_end().ends_with(b"}") && !holds_marker(line) {
        line.len()
    } else {
        0
    }
}

//! Walks a JSON document of any size. We step through containers; serde_json parses what is inside them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, Visitor};

use super::decoding::Decoding;
use super::error::{ReadError, Result};
use super::input::Input;
use super::limits::{NESTING, PENDING_VALUES, STRING_BYTES};
use super::profiler::{self, Trace};
use super::snapshot::{Builder, Value};
use crate::model::Map;

/// Bytes at hand before a value is parsed. No number is this long, so none is cut in two.
const LOOKAHEAD: usize = 8 << 10;
/// A list's items go to the builder in batches of this many, so that a long list needs no buffer of its length.
const BATCH: usize = 1000;
/// Room for the properties of a hundred GPUs.
const PROPERTIES_BYTES: usize = 64 << 10;
/// What Python writes for the numbers that JSON lacks.
const NOT_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// Decodes one value: a profiler trace, a snapshot that was saved with `json.dump`, or whatever holds some.
pub fn read(input: &mut Input, decoding: &mut Decoding) -> Result<Value> {
    let is_log = is_log_line(input.window());
    let root = Json { input }.value(decoding, 0);
    decoding.builder.offset = input.offset();
    match root {
        Err(ReadError::InvalidJson { .. }) if is_log && !decoding.builder.has_content() => {
            Err(ReadError::Unknown)
        }
        root => root,
    }
}

/// Such as `[2027-01-02 10:00] step 1` or `[INFO] done`, which only happen to start with a bracket.
fn is_log_line(start: &[u8]) -> bool {
    matches!(start.trim_ascii_start(), [b'[', next, ..] if next.is_ascii_alphanumeric())
}

/// The bytes around the items of a container.
#[derive(Clone, Copy)]
pub struct Brackets {
    open: u8,
    close: u8,
}

impl Brackets {
    pub const ARRAY: Self = Self {
        open: b'[',
        close: b']',
    };
    const OBJECT: Self = Self {
        open: b'{',
        close: b'}',
    };
}

pub struct Json<'a, 'b> {
    input: &'a mut Input<'b>,
}

impl Json<'_, '_> {
    /// The next byte that is not white space, left unread.
    #[inline]
    fn peek(&mut self) -> Result<u8> {
        loop {
            let window = self.input.fill(LOOKAHEAD)?;
            let Some(&next) = window.first() else {
                return Err(self.input.truncated());
            };
            let blank = window.len() - window.trim_ascii_start().len();
            if blank == 0 {
                return Ok(next);
            }
            self.input.advance(blank);
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == byte;
        if found {
            self.input.advance(1);
        }
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte)? {
            return Ok(());
        }
        Err(ReadError::InvalidJson {
            offset: self.input.offset(),
            what: format!("expected `{}`", char::from(byte)),
        })
    }

    /// Calls `each` at the start of every item between the two brackets.
    pub fn items(
        &mut self,
        Brackets { open, close }: Brackets,
        mut each: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        // Some Kineto releases leave a comma after the last event, so one is allowed.
        while !self.eat(close)? {
            each(self)?;
            if self.peek()? != close {
                self.expect(b',')?;
            }
        }
        Ok(())
    }

    /// Lends `parse` a window that starts with the next value. It returns what it made and the bytes it used,
    /// and is called again with more if the value did not fit.
    #[inline]
    pub fn parse<T>(
        &mut self,
        mut parse: impl FnMut(&[u8]) -> serde_json::Result<(T, usize)>,
    ) -> Result<T> {
        self.peek()?;
        let mut needed = LOOKAHEAD;
        loop {
            let window = self.input.fill(needed)?;
            match parse(window) {
                Ok((value, used)) => {
                    self.input.advance(used);
                    return Ok(value);
                }
                Err(error) if !error.is_eof() => self.mend(&error)?,
                Err(_) if window.len() < needed => return Err(self.input.truncated()),
                Err(_) => needed = window.len() * 2,
            }
            STRING_BYTES.check(needed as u64 / 2)?;
        }
    }

    /// If serde_json failed at a `NaN` or an `Infinity`, rewrites those in the window so that it can try again.
    #[cold]
    fn mend(&mut self, error: &serde_json::Error) -> Result<()> {
        let window = self.input.window_mut();
        let earlier_lines = window
            .split_inclusive(|&byte| byte == b'\n')
            .take(error.line().saturating_sub(1));
        let position =
            earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
        if matches!(window.get(position), Some(b'N' | b'I')) && blank_not_finite(window) {
            return Ok(());
        }
        // Its own line and column count from the start of the window.
        let message = error.to_string();
        let what = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(what, _)| what)
            .to_owned();
        Err(ReadError::InvalidJson {
            offset: self.input.offset() + position as u64,
            what,
        })
    }

    /// The unread bytes at hand: `count` or more, unless the input ends sooner.
    pub fn ahead(&mut self, count: usize) -> Result<&[u8]> {
        self.input.fill(count)
    }

    pub fn skip(&mut self, count: usize) {
        self.input.advance(count);
    }

    fn string(&mut self, builder: &mut Builder) -> Result<Value> {
        self.parse(|window| {
            let (text, used) = first::<ByteString>(window)?;
            Ok((builder.string(text.bytes()), used))
        })
    }

    /// Feeds one value to the builder, but for the events of profiler traces.
    fn value(&mut self, decoding: &mut Decoding, depth: u64) -> Result<Value> {
        NESTING.check(depth)?;
        match self.peek()? {
            b'"' => self.string(&mut decoding.builder),
            b'{' => self.dict(decoding, depth),
            b'[' if depth == 0 && profiler::is_event_list(self.input.window()) => {
                self.trace(decoding)
            }
            b'[' => self.list(decoding, depth),
            b'-' | b'0'..=b'9' if !self.input.window().starts_with(b"-I") => self.number(),
            b't' | b'f' => self.parse(first_owned::<bool>).map(Value::bool),
            _ => self.parse(first_owned::<IgnoredAny>).map(|_| Value::NONE),
        }
    }

    #[inline]
    fn number(&mut self) -> Result<Value> {
        let number = self.parse(first_owned::<serde_json::Number>)?;
        if let Some(int) = number.as_u64() {
            Ok(Value::int(int))
        } else if let Some(negative) = number.as_i64() {
            Ok(Value::int(negative as u64))
        } else {
            Ok(Value::float(number.as_f64().unwrap_or(0.0)))
        }
    }

    fn dict(&mut self, decoding: &mut Decoding, depth: u64) -> Result<Value> {
        let mut pairs = Vec::new();
        let (earlier_traces, mut gpu_memory) = (decoding.traces.len(), None);
        self.items(Brackets::OBJECT, |json| {
            let key = json.string(&mut decoding.builder)?;
            json.expect(b':')?;
            let is_trace =
                decoding.builder.text(key) == Some("traceEvents") && json.peek()? == b'[';
            let value = if is_trace {
                json.trace(decoding)?
            } else if decoding.builder.text(key) == Some("deviceProperties") {
                gpu_memory = json.gpu_memory();
                json.value(decoding, depth + 1)?
            } else {
                json.value(decoding, depth + 1)?
            };
            pairs.extend([key, value]);
            PENDING_VALUES.check(pairs.len() as u64)
        })?;
        if let (Some(sizes), Some(trace)) = (gpu_memory, decoding.traces.get_mut(earlier_traces)) {
            trace.gpu_memory = sizes;
        }
        decoding.progress(self.input.offset(), 0)?;
        decoding.builder.close_dict(&pairs)
    }

    /// Looks at the next value, a trace's `deviceProperties`, and leaves it unread. A trace can do without them.
    fn gpu_memory(&mut self) -> Option<Map<u32, u64>> {
        let window = self.input.fill(PROPERTIES_BYTES).ok()?;
        let (properties, _) = first_owned(&window[..window.len().min(PROPERTIES_BYTES)]).ok()?;
        Some(profiler::gpu_memory(&properties))
    }

    fn list(&mut self, decoding: &mut Decoding, depth: u64) -> Result<Value> {
        let mut list = Value::EMPTY_LIST;
        let mut batch = Vec::new();
        self.items(Brackets::ARRAY, |json| {
            if batch.len() == BATCH {
                list = decoding.builder.extend(list, &batch)?;
                batch.clear();
                decoding.progress(json.input.offset(), 0)?;
            }
            batch.push(json.value(decoding, depth + 1)?);
            Ok(())
        })?;
        decoding.builder.extend(list, &batch)
    }

    fn trace(&mut self, decoding: &mut Decoding) -> Result<Value> {
        let mut trace = Trace::default();
        let outcome = trace.read_events(self);
        // Even one that failed shows what the file is.
        decoding.traces.push(trace);
        outcome.map(|()| Value::OTHER)
    }
}

/// Turns each `NaN` and `Infinity` outside a string into `""` and spaces. Returns whether there was any.
fn blank_not_finite(text: &mut [u8]) -> bool {
    let mut at = 0;
    let mut in_string = false;
    let mut found = false;
    while at < text.len() {
        match text[at] {
            b'"' => in_string = !in_string,
            b'\\' if in_string => at += 1,
            b'N' | b'I' | b'-' if !in_string => {
                if let Some(word) = NOT_FINITE.iter().find(|word| text[at..].starts_with(word)) {
                    text[at..at + word.len()].fill(b' ');
                    text[at..at + 2].fill(b'"');
                    at += word.len() - 1;
                    found = true;
                }
            }
            _ => {}
        }
        at += 1;
    }
    found
}

/// The first value of `window`, and the bytes that it takes.
#[inline]
pub fn first<'a, T: Deserialize<'a>>(window: &'a [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(window).into_iter();
    let value = values
        .next()
        .unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, values.byte_offset()))
}

fn first_owned<T: serde::de::DeserializeOwned>(window: &[u8]) -> serde_json::Result<(T, usize)> {
    first(window)
}

/// A JSON string as bytes. Read this way it may hold invalid UTF-8 and raw control characters, as Kineto's do.
#[derive(Default)]
pub struct ByteString<'a>(Cow<'a, [u8]>);

impl ByteString<'_> {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for ByteString<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct BytesVisitor;

        impl<'de> Visitor<'de> for BytesVisitor {
            type Value = Cow<'de, [u8]>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(
                self,
                bytes: &'de [u8],
            ) -> std::result::Result<Self::Value, E> {
                Ok(Cow::Borrowed(bytes))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<Self::Value, E> {
                Ok(Cow::Owned(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(BytesVisitor).map(ByteString)
    }
}

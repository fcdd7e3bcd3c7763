//! Walks a JSON document of any size. We step through containers; serde_json parses what is inside them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, Visitor};

use super::error::{ReadError, Result};
use super::input::Input;
use super::limits::{NESTING, PENDING_VALUES, STRING_BYTES};
use super::profiler;
use super::snapshot::{Builder, Kind, Value};
use crate::model::Recording;

/// Bytes at hand before a value is parsed. No number is this long, so none is cut in two.
const LOOKAHEAD: usize = 8 << 10;
const SOMETHING_ELSE: &str = "JSON of something else";

/// Reads a profiler trace, or a snapshot that was saved with `json.dump`.
pub fn read(input: &mut Input) -> Result<Recording> {
    let mut json = Json(input);
    let mut builder = Builder::new(None);
    let mut trace = None;
    let root = json.snapshot_value(&mut builder, 0, &mut trace);
    builder.offset = json.0.offset();
    match (root, trace) {
        (Ok(_), Some(trace)) => profiler::finish(trace),
        (Ok(root), None) => builder.finish(root, SOMETHING_ELSE),
        // Such as a log that happens to start with a bracket.
        (Err(ReadError::Damaged { .. }), None) if !builder.has_content() => Err(ReadError::Unknown),
        (Err(error), _) => Err(error),
    }
}

pub struct Json<'a>(&'a mut Input);

impl Json<'_> {
    /// The next byte that is not white space, left unread.
    #[inline]
    fn peek(&mut self) -> Result<u8> {
        loop {
            let window = self.0.fill(LOOKAHEAD)?;
            let Some(&next) = window.first() else { return Err(self.0.truncated()) };
            let blank = window.len() - window.trim_ascii_start().len();
            if blank == 0 {
                return Ok(next);
            }
            self.0.advance(blank);
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == byte;
        self.0.advance(found.into());
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte)? { Ok(()) } else { Err(self.invalid(format_args!("expected `{}`", char::from(byte)))) }
    }

    fn invalid(&self, what: impl fmt::Display) -> ReadError {
        ReadError::damaged(self.0.offset(), format!("invalid JSON ({what})"))
    }

    /// Calls `each` at the start of every item between the two brackets.
    pub fn items(&mut self, [open, close]: [u8; 2], mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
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
    pub fn parse<T>(&mut self, mut parse: impl FnMut(&[u8]) -> serde_json::Result<(T, usize)>) -> Result<T> {
        self.peek()?;
        let mut needed = LOOKAHEAD;
        loop {
            let window = self.0.fill(needed)?;
            match parse(window) {
                Ok((value, used)) => {
                    self.0.advance(used);
                    return Ok(value);
                }
                Err(error) if !error.is_eof() => return Err(self.invalid(error)),
                Err(_) if window.len() < needed => return Err(self.0.truncated()),
                Err(_) => needed = window.len() * 2,
            }
            STRING_BYTES.check(needed as u64 / 2)?;
        }
    }

    /// The unread bytes at hand: `count` or more, unless the input ends sooner.
    pub fn ahead(&mut self, count: usize) -> Result<&[u8]> {
        self.0.fill(count)
    }

    pub fn skip(&mut self, count: usize) {
        self.0.advance(count);
    }

    fn string(&mut self, builder: &mut Builder) -> Result<Value> {
        self.parse(|window| first::<Text>(window).map(|(text, used)| (builder.string(&text.0), used)))
    }

    /// Feeds one value to the builder, but for a root's `traceEvents`, which go to `trace`.
    fn snapshot_value(
        &mut self,
        builder: &mut Builder,
        depth: u64,
        trace: &mut Option<profiler::Trace>,
    ) -> Result<Value> {
        NESTING.check(depth)?;
        let mut values = Vec::new();
        match self.peek()? {
            b'"' => self.string(builder),
            b'{' => {
                self.items(*b"{}", |json| {
                    let key = json.string(builder)?;
                    json.expect(b':')?;
                    match builder.text(key) {
                        Some("traceEvents") if depth == 0 => {
                            trace.insert(profiler::Trace::default()).read_events(json)?
                        }
                        _ => values.extend([key, json.snapshot_value(builder, depth + 1, trace)?]),
                    }
                    PENDING_VALUES.check(values.len() as u64)
                })?;
                builder.offset = self.0.offset();
                builder.close_dict(&values)
            }
            b'[' if depth == 0 && profiler::is_event_list(self.0.window()) => {
                trace.insert(profiler::Trace::default()).read_events(self).map(|()| Value::OTHER)
            }
            b'[' => {
                let mut list = Value::new(Kind::EmptyList, 0);
                self.items(*b"[]", |json| {
                    if values.len() == 1000 {
                        list = builder.extend(list, &std::mem::take(&mut values))?;
                    }
                    values.push(json.snapshot_value(builder, depth + 1, trace)?);
                    Ok(())
                })?;
                builder.extend(list, &values)
            }
            b'-' | b'0'..=b'9' => {
                let number = self.parse(first_owned::<serde_json::Number>)?;
                Ok(match number.as_u64().or(number.as_i64().map(|int| int as u64)) {
                    Some(int) => Value::new(Kind::Int, int),
                    None => Value::new(Kind::Float, number.as_f64().unwrap_or(0.0).to_bits()),
                })
            }
            b't' | b'f' => self.parse(first_owned::<bool>).map(|flag| Value::new(Kind::Bool, flag.into())),
            _ => self.parse(first_owned::<IgnoredAny>).map(|_| Value::new(Kind::None, 0)),
        }
    }
}

/// The first value of `window`, and the bytes that it takes.
#[inline]
pub fn first<'a, T: Deserialize<'a>>(window: &'a [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(window).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, values.byte_offset()))
}

fn first_owned<T: serde::de::DeserializeOwned>(window: &[u8]) -> serde_json::Result<(T, usize)> {
    first(window)
}

/// A JSON string as bytes. Read this way it may hold invalid UTF-8 and raw control characters, as Kineto's do.
#[derive(Default)]
pub struct Text<'a>(pub Cow<'a, [u8]>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct TextVisitor;

        impl<'de> Visitor<'de> for TextVisitor {
            type Value = Cow<'de, [u8]>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> std::result::Result<Self::Value, E> {
                Ok(Cow::Borrowed(bytes))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> std::result::Result<Self::Value, E> {
                Ok(Cow::Owned(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(TextVisitor).map(Text)
    }
}

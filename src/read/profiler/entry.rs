//! One entry of `traceEvents`, borrowed from the input.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::read::json::ByteString;

/// Numbers stay text until needed: their types vary with the event, and times need more digits than `f64` has.
pub type Raw<'a> = Option<&'a RawValue>;

/// The entry's own keys and those of its `args` together.
#[derive(Default)]
pub struct Entry<'a> {
    pub ph: ByteString<'a>,
    pub cat: ByteString<'a>,
    pub name: ByteString<'a>,
    pub pid: Raw<'a>,
    pub tid: Raw<'a>,
    pub ts: Raw<'a>,
    pub dur: Raw<'a>,
    pub id: Raw<'a>,
    pub index: Raw<'a>,
    pub bytes: Raw<'a>,
    pub address: Raw<'a>,
    pub device_type: Raw<'a>,
    pub device_id: Raw<'a>,
    pub allocated: Raw<'a>,
    pub reserved: Raw<'a>,
    pub sequence: Raw<'a>,
    pub input_shapes: Raw<'a>,
    pub called_from: ByteString<'a>,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    fn raw_field(&mut self, key: &[u8], in_args: bool) -> Option<&mut Raw<'a>> {
        if in_args {
            match key {
                b"Ev Idx" => Some(&mut self.index),
                b"Bytes" => Some(&mut self.bytes),
                b"Addr" => Some(&mut self.address),
                b"Device Type" => Some(&mut self.device_type),
                b"Device Id" => Some(&mut self.device_id),
                b"Total Allocated" => Some(&mut self.allocated),
                b"Total Reserved" => Some(&mut self.reserved),
                b"Sequence number" => Some(&mut self.sequence),
                b"Input Dims" => Some(&mut self.input_shapes),
                _ => None,
            }
        } else {
            match key {
                b"pid" => Some(&mut self.pid),
                b"tid" => Some(&mut self.tid),
                b"ts" => Some(&mut self.ts),
                b"dur" => Some(&mut self.dur),
                b"id" => Some(&mut self.id),
                _ => None,
            }
        }
    }

    #[inline(always)]
    fn string_field(&mut self, key: &[u8], in_args: bool) -> Option<&mut ByteString<'a>> {
        match key {
            b"ph" if !in_args => Some(&mut self.ph),
            b"cat" if !in_args => Some(&mut self.cat),
            b"name" if !in_args => Some(&mut self.name),
            b"CallFrom" if in_args => Some(&mut self.called_from),
            _ => None,
        }
    }
}

/// Fills an entry in place. A derived reader would also check each key for UTF-8, a sixth of all the time.
struct Filler<'e, 'a> {
    entry: &'e mut Entry<'a>,
    in_args: bool,
}

impl<'de> Deserialize<'de> for Entry<'de> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entry = Self::default();
        deserializer.deserialize_map(Filler {
            entry: &mut entry,
            in_args: false,
        })?;
        Ok(entry)
    }
}

impl<'de> DeserializeSeed<'de> for Filler<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Filler<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a trace event")
    }

    /// `"args": null`.
    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let entry = self.entry;
        while let Some(key) = map.next_key::<ByteString>()? {
            let key = key.bytes();
            if let Some(field) = entry.raw_field(key, self.in_args) {
                *field = Some(map.next_value()?);
            } else if let Some(field) = entry.string_field(key, self.in_args) {
                *field = map.next_value()?;
            } else if key == b"args" && !self.in_args {
                map.next_value_seed(Filler {
                    entry,
                    in_args: true,
                })?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// Empty if the key is absent.
pub fn text(raw: Raw<'_>) -> &str {
    raw.map_or("", RawValue::get)
}

/// Addresses above 2^63 wrap, as the writer's own do.
pub fn int(raw: Raw) -> Option<i64> {
    let text = raw?.get();
    match text.parse() {
        Ok(int) => Some(int),
        Err(_) => text.parse::<u64>().ok().map(|wide| wide as i64),
    }
}

/// From microseconds. A plain decimal is converted exactly, since an `f64` would lose the last digits of a date.
pub fn nanoseconds(raw: Raw) -> Option<i64> {
    let text = raw?.get().trim_matches('"');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_plain = !text.starts_with('-') && fraction.bytes().all(|byte| byte.is_ascii_digit());
    if is_plain && let Ok(whole) = whole.parse::<i64>() {
        return whole.checked_mul(1000)?.checked_add(thousandths(fraction));
    }
    let microseconds: f64 = text.parse().ok()?;
    Some((microseconds * 1e3) as i64)
}

/// The first three of the digits after a decimal point: 250 for `25`, and 123 for `1239`.
fn thousandths(digits: &str) -> i64 {
    let padded = digits.bytes().chain(*b"000").take(3);
    padded.fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
}

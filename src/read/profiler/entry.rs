//! One entry of `traceEvents`, borrowed from the input.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::read::json::Text;

/// Numbers stay text until needed: their types vary with the event, and times need more digits than `f64` has.
pub type Raw<'a> = Option<&'a RawValue>;

/// The entry's own keys and those of its `args` together.
#[derive(Default)]
pub struct Entry<'a> {
    pub ph: Text<'a>,
    pub cat: Text<'a>,
    pub name: Text<'a>,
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
    pub called_from: Text<'a>,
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
        while let Some(key) = map.next_key::<Text>()? {
            let raw = match (self.in_args, &*key.0) {
                (false, b"pid") => &mut entry.pid,
                (false, b"tid") => &mut entry.tid,
                (false, b"ts") => &mut entry.ts,
                (false, b"dur") => &mut entry.dur,
                (false, b"id") => &mut entry.id,
                (true, b"Ev Idx") => &mut entry.index,
                (true, b"Bytes") => &mut entry.bytes,
                (true, b"Addr") => &mut entry.address,
                (true, b"Device Type") => &mut entry.device_type,
                (true, b"Device Id") => &mut entry.device_id,
                (true, b"Total Allocated") => &mut entry.allocated,
                (true, b"Total Reserved") => &mut entry.reserved,
                (true, b"Sequence number") => &mut entry.sequence,
                (true, b"Input Dims") => &mut entry.input_shapes,
                other => {
                    match other {
                        (false, b"ph") => entry.ph = map.next_value()?,
                        (false, b"cat") => entry.cat = map.next_value()?,
                        (false, b"name") => entry.name = map.next_value()?,
                        (true, b"CallFrom") => entry.called_from = map.next_value()?,
                        (false, b"args") => map.next_value_seed(Filler {
                            entry,
                            in_args: true,
                        })?,
                        _ => map.next_value().map(|IgnoredAny| ())?,
                    }
                    continue;
                }
            };
            *raw = Some(map.next_value()?);
        }
        Ok(())
    }
}

/// Addresses above 2^63 wrap, as the writer's own do.
pub fn int(raw: Raw) -> Option<i64> {
    let text = raw?.get();
    text.parse()
        .ok()
        .or_else(|| text.parse::<u64>().ok().map(|wide| wide as i64))
}

/// Decimal microseconds, exactly.
pub fn nanoseconds(raw: Raw) -> Option<i64> {
    let text = raw?.get().trim_matches('"');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match whole.parse::<i64>() {
        Ok(whole)
            if !text.starts_with('-') && fraction.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            let digits = fraction.bytes().chain(*b"000").take(3);
            whole
                .checked_mul(1000)?
                .checked_add(digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
        }
        _ => text
            .parse::<f64>()
            .ok()
            .map(|microseconds| (microseconds * 1e3) as i64),
    }
}

//! The fast path: decodes a run of flat dicts (events, frames, blocks) without using the pickle's stack.
//!
//! It takes only what PyTorch's writers emit. At anything else, the end of the window included, it undoes
//! the current dict and leaves it to the general decoder, which gives the same result or the error.

use memchr::memmem::Finder;
use twox_hash::XxHash3_128;

use super::memo::{ListHash, Memo};
use super::ops::*;
use crate::model::Pool;
use crate::read::error::Result;
use crate::read::limits::OBJECTS;
use crate::read::snapshot::{Builder, Kind, Value};

/// How far to look for the end of a frames list: about 800 frames.
const LIST_SEARCH: usize = 4096;

pub struct Records {
    /// `frames` is an event's last key, so its list ends where the dict does.
    list_end: Finder<'static>,
    /// Scratch space; `None` while a list is being read.
    items: Option<Vec<Value>>,
}

impl Records {
    pub fn new() -> Self {
        Self {
            list_end: Finder::new(&[APPENDS, SETITEMS]),
            items: Some(Vec::new()),
        }
    }

    /// Decodes dicts from the start of `window`, passing each to `emit`. Returns the bytes used.
    pub fn decode(
        &mut self,
        window: &[u8],
        memo: &mut Memo,
        builder: &mut Builder,
        mut emit: impl FnMut(Value),
    ) -> Result<usize> {
        let mut cursor = Cursor(window);
        let offset = builder.offset;
        loop {
            let used = window.len() - cursor.0.len();
            let memo_len = memo.entries.len();
            builder.offset = offset + used as u64;
            let record = match self.fields(&mut cursor, memo, builder) {
                Some(slot) => builder.close_fields()?.map(|value| (slot, value)),
                None => None,
            };
            let Some((slot, value)) = record else {
                memo.entries.truncate(memo_len);
                OBJECTS.check(memo_len as u64)?;
                return Ok(used);
            };
            fill(memo, slot, value);
            emit(value);
        }
    }

    /// Reads one dict into the builder's fields, and returns its memo slot.
    #[inline(always)]
    fn fields(
        &mut self,
        cursor: &mut Cursor,
        memo: &mut Memo,
        builder: &mut Builder,
    ) -> Option<Option<usize>> {
        cursor.eat(EMPTY_DICT).then_some(())?;
        let slot = memoize(cursor, memo, Value::new(Kind::EmptyDict, 0));
        cursor.eat(MARK).then_some(())?;
        builder.fields.clear();
        loop {
            let key = match cursor.u8()? {
                LONG_BINGET => *memo.entries.get(cursor.u32()? as usize)?,
                BINGET => *memo.entries.get(usize::from(cursor.u8()?))?,
                SETITEMS => return Some(slot),
                op => string(op, cursor, memo, builder)?.pack(),
            };
            let value = match cursor.u8()? {
                LONG_BINGET => memo.get(cursor.u32()? as usize)?,
                BINGET => memo.get(cursor.u8()?.into())?,
                LONG1 => Value::new(Kind::Int, cursor.int(LONG1)??),
                BININT => Value::new(Kind::Int, cursor.int(BININT)??),
                BININT2 => Value::new(Kind::Int, cursor.int(BININT2)??),
                BININT1 => match *cursor.0 {
                    [a, BININT1, b, TUPLE2, ..] => {
                        cursor.take(4)?;
                        let pool = builder.pool(Pool(a.into(), b.into()));
                        memoize(cursor, memo, pool);
                        pool
                    }
                    _ => Value::new(Kind::Int, cursor.u8()?.into()),
                },
                EMPTY_LIST => {
                    let mut list = Value::new(Kind::EmptyList, 0);
                    let slot = memoize(cursor, memo, list);
                    if cursor.eat(MARK) {
                        list = self.frames(cursor, memo, builder)?;
                        fill(memo, slot, list);
                    }
                    list
                }
                op => string(op, cursor, memo, builder)?,
            };
            builder.fields.set(key.key(), value);
        }
    }

    /// A list of frames, up to and including its `APPENDS`.
    #[inline(always)]
    fn frames(
        &mut self,
        cursor: &mut Cursor,
        memo: &mut Memo,
        builder: &mut Builder,
    ) -> Option<Value> {
        // The two bytes may also occur inside an operand. Such a guess matches no known list, so it is safe.
        let guess = self
            .list_end
            .find(&cursor.0[..cursor.0.len().min(LIST_SEARCH)]);
        let guess = guess.map(|len| (len, XxHash3_128::oneshot(&cursor.0[..len])));
        let guess = guess.map(|(len, hash)| (len, ListHash(hash as u64, (hash >> 64) as u32)));
        if let Some((len, hash)) = guess
            && let Some(stack) = memo.repeat_list(&hash)
        {
            cursor.take(len + 1)?;
            return Some(stack);
        }
        // A frame's own dict holds no list.
        let mut items = self.items.take()?;
        let (mut rest, memo_len) = (*cursor, memo.entries.len());
        let list = self.new_frames(&mut rest, &mut items, memo, builder);
        self.items = Some(items);

        // Numbered puts make every list's bytes unique, and not worth keeping.
        let repeats =
            memo.entries.len() == memo_len || cursor.0.starts_with(&[EMPTY_DICT, MEMOIZE]);
        if let (
            Some((len, hash)),
            stack @ Value {
                kind: Kind::Stack, ..
            },
        ) = (guess, list?)
            && len + 1 == cursor.0.len() - rest.0.len()
            && repeats
        {
            memo.remember_list(hash, stack, memo_len);
        }
        *cursor = rest;
        list
    }

    #[inline(never)]
    fn new_frames(
        &mut self,
        cursor: &mut Cursor,
        items: &mut Vec<Value>,
        memo: &mut Memo,
        builder: &mut Builder,
    ) -> Option<Value> {
        items.clear();
        let mut outer = None;
        while !cursor.eat(APPENDS) {
            let item = match *cursor.0.first()? {
                BINGET | LONG_BINGET => cursor
                    .u8()
                    .and_then(|op| memo.get(cursor.memo_index(op)?))?,
                _ => {
                    outer.get_or_insert_with(|| builder.fields.clone());
                    let slot = self
                        .fields(cursor, memo, builder)
                        .filter(|_| builder.holds_frame())?;
                    let frame = builder.close_fields().ok()??;
                    fill(memo, slot, frame);
                    frame
                }
            };
            items.push(matches!(item.kind, Kind::Frame | Kind::Str).then_some(item)?);
        }
        if let Some(outer) = outer {
            builder.fields = outer;
        }
        builder.extend(Value::new(Kind::EmptyList, 0), items).ok()
    }
}

#[inline(always)]
fn string(op: u8, cursor: &mut Cursor, memo: &mut Memo, builder: &mut Builder) -> Option<Value> {
    let len = matches!(op, SHORT_BINUNICODE | BINUNICODE).then(|| cursor.length(op))??;
    let value = builder.string(cursor.take(len as usize)?);
    memoize(cursor, memo, value);
    Some(value)
}

/// Applies a following put, if it appends to the memo, and returns its slot.
#[inline(always)]
fn memoize(cursor: &mut Cursor, memo: &mut Memo, value: Value) -> Option<usize> {
    let slot = memo.entries.len();
    if !cursor.eat(MEMOIZE) {
        let mut ahead = *cursor;
        let op = ahead
            .u8()
            .filter(|op| matches!(*op, BINPUT | LONG_BINPUT))?;
        (ahead.memo_index(op)? == slot).then_some(())?;
        *cursor = ahead;
    }
    memo.entries.push(value.pack());
    Some(slot)
}

#[inline(always)]
fn fill(memo: &mut Memo, slot: Option<usize>, value: Value) {
    if let Some(slot) = slot {
        memo.entries[slot] = value.pack();
    }
}

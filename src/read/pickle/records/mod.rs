//! The fast path: decodes a run of flat dicts (events, frames, blocks) without using the pickle's stack.
//!
//! It takes only what PyTorch's writers emit. Once its keys and frames are in the memo, an event is:
//!
//! ```text
//! EMPTY_DICT MEMOIZE MARK
//!     BINGET "action"   BINGET "alloc"
//!     BINGET "size"     BININT2 512
//!     BINGET "frames"   EMPTY_LIST MEMOIZE MARK  BINGET frame  BINGET frame  APPENDS
//! SETITEMS
//! ```
//!
//! Most of a file is the references inside such lists, and the same lists come again and again. So each list's bytes
//! are hashed, and a list that has been seen before is not decoded again.
//!
//! Most of the rest is the same in neighbouring events, which [`fitting`] makes use of.
//!
//! A function that reads returns `None` for "not for the fast path": an unexpected opcode, or the end of the window.
//! The current dict is then undone and left to the general decoder, which gives the same result or the error.

mod fitting;

use memchr::memmem::Finder;

use super::memo::{ListHash, Memo, Slot};
use super::ops::*;
use crate::model::Pool;
use crate::read::error::Result;
use crate::read::limits::OBJECTS;
use crate::read::snapshot::{Builder, Key, Kind, Value};

/// How far to look for the end of a frames list: about 800 frames. Few stacks are deeper, and those are only slower.
const LIST_SEARCH: usize = 4096;

/// A template costs as much as a few events. A new one is made after this many that did not fit, so that events of
/// several streams in turn are not slower than with none.
const MISFITS_PER_TEMPLATE: usize = 16;

/// What the fast path keeps from one window to the next.
pub struct FastPath {
    /// `frames` is an event's last key, so its list ends where the dict does.
    list_end: Finder<'static>,
    /// Room for the items of a list. It is `None` while one is being read, so lists cannot nest.
    items: Option<Vec<Value>>,
    /// How many events have been decoded by a template.
    #[cfg(test)]
    pub fitted: usize,
}

impl FastPath {
    pub fn new() -> Self {
        Self {
            list_end: Finder::new(&[APPENDS, SETITEMS]),
            items: Some(Vec::new()),
            #[cfg(test)]
            fitted: 0,
        }
    }

    /// Decodes as many records as it can from the start of `window` onto `stack`. Returns the bytes used.
    pub fn decode(
        &mut self,
        window: &[u8],
        memo: &mut Memo,
        builder: &mut Builder,
        stack: &mut Vec<Value>,
    ) -> Result<usize> {
        let window_offset = builder.offset;
        let mut reader = Reader {
            cursor: Cursor::new(window),
            fast_path: self,
            memo,
            builder,
            ended_with_frames: false,
        };
        let (mut template, mut misfits) = (None, 0);
        loop {
            if let Some(template) = &template {
                reader.events_like(template, stack)?;
            }
            let used = window.len() - reader.cursor.rest().len();
            let memo_len = reader.memo.len();
            reader.builder.offset = window_offset + used as u64;
            let Some(record) = reader.record()? else {
                // Only the memo needs undoing. Strings, frames and stacks get the same ids when they are added again.
                reader.memo.truncate(memo_len);
                // The general decoder checks each entry that it adds. Those of this run are checked here, at once.
                OBJECTS.check(memo_len as u64)?;
                return Ok(used);
            };
            stack.push(record);
            if record.kind == Kind::Event {
                if misfits % MISFITS_PER_TEMPLATE == 0 {
                    let end = window.len() - reader.cursor.rest().len();
                    template = reader.template_of(&window[used..end], memo_len);
                }
                misfits += 1;
            }
        }
    }

    /// Reads a list of frames item by item, up to and including its `APPENDS`.
    ///
    /// Frames are dicts, so this is where [`Reader::dict`] recurses. Keeping it out of line lets all the rest be
    /// inlined into one loop.
    #[inline(never)]
    fn read_frames(
        &mut self,
        cursor: &mut Cursor,
        memo: &mut Memo,
        builder: &mut Builder,
    ) -> Option<Value> {
        let mut items = self.items.take()?;
        let mut reader = Reader {
            cursor: *cursor,
            fast_path: self,
            memo,
            builder,
            ended_with_frames: false,
        };
        let list = reader.frame_items(&mut items);
        *cursor = reader.cursor;
        self.items = Some(items);
        list
    }
}

/// Where a list of frames probably ends, and the hash of its bytes up to there.
#[derive(Clone, Copy)]
struct ListGuess {
    /// In bytes, from after the list's `MARK` up to and including its `APPENDS`.
    len: usize,
    hash: ListHash,
}

/// The fast path at work on one window.
struct Reader<'a, 'window> {
    cursor: Cursor<'window>,
    fast_path: &'a mut FastPath,
    memo: &'a mut Memo,
    builder: &'a mut Builder,
    /// The last key of the last dict was `frames`.
    ended_with_frames: bool,
}

impl Reader<'_, '_> {
    /// A dict that is one of a snapshot's records.
    #[inline(always)]
    fn record(&mut self) -> Result<Option<Value>> {
        let Some(slot) = self.dict() else {
            return Ok(None);
        };
        let Some(record) = self.builder.close_fields()? else {
            return Ok(None);
        };
        self.memo.fill(slot, record);
        Ok(Some(record))
    }

    /// Reads one dict into the builder's fields, and returns its place in the memo.
    #[inline(always)]
    fn dict(&mut self) -> Option<Slot> {
        self.cursor.expect(EMPTY_DICT)?;
        let slot = self.memoize(Value::EMPTY_DICT);
        self.cursor.expect(MARK)?;
        self.builder.fields.clear();
        loop {
            // Each opcode has an arm of its own, here and for the value, so that each needs only one branch.
            let key = match self.cursor.u8()? {
                SETITEMS => return Some(slot),
                BINGET => self.memo.packed(self.cursor.memo_index(BINGET)?)?,
                LONG_BINGET => self.memo.packed(self.cursor.memo_index(LONG_BINGET)?)?,
                op => self.string(op)?.pack(),
            };
            let value = self.value()?;
            self.builder.fields.set(key, value);
            self.ended_with_frames = key.string_id() == Key::Frames as usize;
        }
    }

    #[inline(always)]
    fn value(&mut self) -> Option<Value> {
        match self.cursor.u8()? {
            BINGET => self.memo.get(self.cursor.memo_index(BINGET)?),
            LONG_BINGET => self.memo.get(self.cursor.memo_index(LONG_BINGET)?),
            BININT1 => self.small_int_or_pool(),
            BININT2 => self.cursor.int(BININT2),
            BININT => self.cursor.int(BININT),
            LONG1 => self.cursor.int(LONG1),
            EMPTY_LIST => self.list(),
            op => self.string(op),
        }
    }

    /// A pool's id is a tuple of two small numbers, so it starts as one of them would.
    #[inline(always)]
    fn small_int_or_pool(&mut self) -> Option<Value> {
        let [first, BININT1, second, TUPLE2, ref rest @ ..] = *self.cursor.rest() else {
            return self.cursor.int(BININT1);
        };
        self.cursor = Cursor::new(rest);
        let pool = self.builder.pool(Pool(first.into(), second.into()));
        self.memoize(pool);
        Some(pool)
    }

    #[inline(always)]
    fn string(&mut self, op: u8) -> Option<Value> {
        if !matches!(op, SHORT_BINUNICODE | BINUNICODE) {
            return None;
        }
        let len = self.cursor.length(op)?;
        let string = self.builder.string(self.cursor.take(len as usize)?);
        self.memoize(string);
        Some(string)
    }

    /// What follows an `EMPTY_LIST`: nothing, or one batch of frames.
    #[inline(always)]
    fn list(&mut self) -> Option<Value> {
        let slot = self.memoize(Value::EMPTY_LIST);
        if !self.cursor.eat(MARK) {
            return Some(Value::EMPTY_LIST);
        }
        let guess = self.guess_list();
        let list = if let Some(guess) = guess
            && let Some(known) = self.memo.repeat_list(&guess.hash)
        {
            self.cursor.take(guess.len)?;
            known
        } else {
            self.new_list(guess)?
        };
        self.memo.fill(slot, list);
        Some(list)
    }

    /// The bytes that end a list may also occur inside an operand. Such a guess is harmless: only whole lists are
    /// remembered, so it matches none.
    #[inline(always)]
    fn guess_list(&self) -> Option<ListGuess> {
        let ahead = self.cursor.rest();
        let near = &ahead[..ahead.len().min(LIST_SEARCH)];
        let end = self.fast_path.list_end.find(near)?;
        Some(ListGuess {
            len: end + 1,
            hash: ListHash::of(&near[..end]),
        })
    }

    /// Reads a list that has not been seen before, and remembers it if it may come again.
    #[inline(always)]
    fn new_list(&mut self, guess: Option<ListGuess>) -> Option<Value> {
        let bytes = self.cursor.rest();
        let first_entry = self.memo.len();
        // The call gets a copy, so that our own cursor can stay in registers.
        let mut after = self.cursor;
        let list = self
            .fast_path
            .read_frames(&mut after, self.memo, self.builder)?;
        self.cursor = after;

        // The same bytes may come again if the list added nothing to the memo, or added its frames with `MEMOIZE`.
        // Older protocols add them with `BINPUT`, which spells a new index each time.
        let may_repeat =
            self.memo.len() == first_entry || bytes.starts_with(&[EMPTY_DICT, MEMOIZE]);
        if let Some(guess) = guess
            && guess.len == bytes.len() - after.rest().len()
            && list.kind == Kind::Stack
            && may_repeat
        {
            self.memo.remember_list(guess.hash, list, first_entry);
        }
        Some(list)
    }

    /// Each item is a frame that is spelled out, or a reference to a frame or to a traceback's text.
    #[inline(always)]
    fn frame_items(&mut self, items: &mut Vec<Value>) -> Option<Value> {
        items.clear();
        // The fields of the dict around the list, which a frame that is spelled out overwrites.
        let mut outer_fields = None;
        while !self.cursor.eat(APPENDS) {
            let item = if self.cursor.rest().first() == Some(&EMPTY_DICT) {
                if outer_fields.is_none() {
                    outer_fields = Some(self.builder.fields.clone());
                }
                self.spelled_frame()?
            } else {
                self.reference()?
            };
            if !matches!(item.kind, Kind::Frame | Kind::Str) {
                return None;
            }
            items.push(item);
        }
        if let Some(fields) = outer_fields {
            self.builder.fields = fields;
        }
        self.builder.extend(Value::EMPTY_LIST, items).ok()
    }

    #[inline(always)]
    fn reference(&mut self) -> Option<Value> {
        match self.cursor.u8()? {
            op @ (BINGET | LONG_BINGET) => self.memo.get(self.cursor.memo_index(op)?),
            _ => None,
        }
    }

    #[inline(always)]
    fn spelled_frame(&mut self) -> Option<Value> {
        let slot = self.dict()?;
        // The dict around it may yet be undone, and any other record would then be added twice.
        if !self.builder.holds_frame() {
            return None;
        }
        let frame = self.builder.close_frame().ok()?;
        self.memo.fill(slot, frame);
        Some(frame)
    }

    /// Applies a put, if one comes next and appends to the memo. Any other put is left, and stops the fast path.
    #[inline(always)]
    fn memoize(&mut self, value: Value) -> Slot {
        if self.cursor.eat(MEMOIZE) {
            return self.memo.append(value);
        }
        let mut ahead = self.cursor;
        if let Some(op @ (BINPUT | LONG_BINPUT)) = ahead.u8()
            && ahead.memo_index(op) == Some(self.memo.len())
        {
            self.cursor = ahead;
            return self.memo.append(value);
        }
        Slot::NONE
    }
}

//! What neighbouring events have in common, so that only the rest of each need be decoded.
//!
//! PyTorch writes every event with the same keys, and most with the same stream, pool and metadata. Only the parts in
//! brackets differ, and the bytes between them are compared whole:
//!
//! ```text
//! EMPTY_DICT MEMOIZE MARK BINGET "action"                         [BINGET "alloc"]
//! BINGET "addr"                                                   [LONG1 140737]
//! BINGET "size"                                                   [BININT2 512]
//! BINGET "stream" BININT1 0 BINGET "time_us"                      [LONG1 17000]
//! BINGET "compile_context" "N/A" MEMOIZE BINGET "frames"          [EMPTY_LIST …] SETITEMS
//! ```
//!
//! Equal bytes mean equal values only while the memo's entries stay the same, so a template serves one run of records.

use std::ops::Range;

use super::memo::Memo;
use super::ops::*;
use crate::model::ContextId;
use crate::read::snapshot::{Key, Packed};

/// The keys whose values differ from one event to the next.
const VARYING_KEYS: [Key; 5] = [Key::Action, Key::Addr, Key::Size, Key::TimeUs, Key::Frames];
/// Room for a stream and two keys.
const SHORT: usize = 16;
/// Room for the newest PyTorch's three further fields, with some 30 bytes of metadata.
const LONG: usize = 64;

pub struct Template {
    pub before_action: Literal<SHORT>,
    pub before_address: Literal<SHORT>,
    pub before_size: Literal<SHORT>,
    /// `None` for releases whose events have no time.
    pub before_time: Option<Literal<SHORT>>,
    before_frames: Literal<LONG>,
    /// The values among those bytes that may be other objects each time, as `N/A` is in a trace that was copied.
    references: Vec<Reference>,
    /// What the bytes before the frames add to the memo.
    pub entries: Vec<Packed>,
    pub context: ContextId,
}

/// The operand of a `LONG_BINGET`, which the literal leaves open.
#[derive(Clone)]
struct Reference {
    /// From the literal's start.
    offset: usize,
    value: Packed,
}

const OPERAND_BYTES: usize = 4;

/// Up to `N` bytes, which is a multiple of eight. A comparison of fixed length takes a few instructions, where any other takes a call.
pub struct Literal<const N: usize> {
    /// Both are zero beyond `len`.
    bytes: [u8; N],
    mask: [u8; N],
    len: usize,
}

impl<const N: usize> Literal<N> {
    fn new(spelled: &[u8]) -> Option<Self> {
        let (len, mut bytes, mut mask) = (spelled.len(), [0; N], [0; N]);
        bytes.get_mut(..len)?.copy_from_slice(spelled);
        mask[..len].fill(u8::MAX);
        Some(Self { bytes, mask, len })
    }

    fn leave_open(&mut self, places: Range<usize>) {
        self.bytes[places.clone()].fill(0);
        self.mask[places].fill(0);
    }

    /// Consumes these bytes, or gives `None` if others come next, or if the window is about to end.
    #[inline(always)]
    pub fn expect(&self, cursor: &mut Cursor) -> Option<()> {
        let ahead: &[u8; N] = cursor.rest().first_chunk()?;
        let word = |bytes: &[u8; N], index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let mut differences = 0;
        for index in 0..N / size_of::<u64>() {
            differences |=
                (word(ahead, index) & word(&self.mask, index)) ^ word(&self.bytes, index);
        }
        if differences != 0 {
            return None;
        }
        cursor.take(self.len)?;
        Some(())
    }
}

impl Template {
    /// `event` has just been decoded, ends with its frames and has this `context`. It added the entries from
    /// `first_entry` on to the memo. `None` if it is written in any other way than the example's.
    pub fn of(event: &[u8], memo: &Memo, first_entry: usize, context: ContextId) -> Option<Self> {
        if !event.starts_with(&[EMPTY_DICT, MEMOIZE, MARK]) {
            return None;
        }
        let mut scan = Scan {
            cursor: Cursor::new(&event[3..]),
            unclaimed: event,
            memoized: 0,
            references: Vec::new(),
            memo,
        };
        let before_action = scan.literal_before(Key::Action)?;
        let before_address = scan.literal_before(Key::Addr)?;
        let before_size = scan.literal_before(Key::Size)?;
        let mut before_time = None;
        if scan.clone().next_varying_key() == Some(Key::TimeUs as usize) {
            before_time = Some(scan.literal_before(Key::TimeUs)?);
        }
        if scan.memoized > 0 || scan.next_varying_key() != Some(Key::Frames as usize) {
            return None;
        }
        // The first entry is the event itself.
        let entries = (1..=scan.memoized).map(|offset| memo.packed(first_entry + offset));
        let mut before_frames = scan.literal()?;
        for &Reference { offset, .. } in &scan.references {
            before_frames.leave_open(offset..offset + OPERAND_BYTES);
        }
        Some(Self {
            before_action,
            before_address,
            before_size,
            before_time,
            before_frames,
            references: scan.references,
            entries: entries.collect::<Option<_>>()?,
            context,
        })
    }

    /// Consumes the bytes between the last number and the frames, if they say what the template's did.
    #[inline(always)]
    pub fn expect_before_frames(&self, cursor: &mut Cursor, memo: &Memo) -> Option<()> {
        for &Reference { offset, value } in &self.references {
            let index = Cursor::new(cursor.rest().get(offset..)?).memo_index(LONG_BINGET)?;
            if memo.packed(index)? != value {
                return None;
            }
        }
        self.before_frames.expect(cursor)
    }
}

/// Goes through an event's keys and values, without decoding them.
#[derive(Clone)]
struct Scan<'a> {
    cursor: Cursor<'a>,
    /// The bytes from the end of the last varying value on.
    unclaimed: &'a [u8],
    /// How many of the values so far were memoized.
    memoized: usize,
    /// Those among the `unclaimed` bytes so far.
    references: Vec<Reference>,
    memo: &'a Memo,
}

impl Scan<'_> {
    /// The bytes up to the value of `key`, which must be the next to vary. It passes over that value too.
    fn literal_before<const N: usize>(&mut self, key: Key) -> Option<Literal<N>> {
        if self.next_varying_key()? != key as usize {
            return None;
        }
        let literal = self.literal()?;
        self.skip_value()?;
        self.unclaimed = self.cursor.rest();
        self.references.clear();
        Some(literal)
    }

    fn literal<const N: usize>(&self) -> Option<Literal<N>> {
        Literal::new(&self.unclaimed[..self.offset()])
    }

    fn offset(&self) -> usize {
        self.unclaimed.len() - self.cursor.rest().len()
    }

    /// Stops before its value, and gives the id of its string.
    fn next_varying_key(&mut self) -> Option<usize> {
        loop {
            let op @ (BINGET | LONG_BINGET) = self.cursor.u8()? else {
                return None;
            };
            let id = self.memo.packed(self.cursor.memo_index(op)?)?.string_id();
            if VARYING_KEYS.iter().any(|&key| key as usize == id) {
                return Some(id);
            }
            self.skip_value()?;
        }
    }

    fn skip_value(&mut self) -> Option<()> {
        if let [BININT1, _, BININT1, _, TUPLE2, ref rest @ ..] = *self.cursor.rest() {
            self.cursor = Cursor::new(rest);
        } else {
            match self.cursor.u8()? {
                BINGET => _ = self.cursor.memo_index(BINGET)?,
                LONG_BINGET => {
                    let offset = self.offset();
                    let value = self.memo.packed(self.cursor.memo_index(LONG_BINGET)?)?;
                    self.references.push(Reference { offset, value });
                }
                op @ (BININT1 | BININT2 | BININT | LONG1) => _ = self.cursor.int(op)?,
                SHORT_BINUNICODE => {
                    let len = self.cursor.length(SHORT_BINUNICODE)?;
                    self.cursor.take(len as usize)?;
                }
                _ => return None,
            }
        }
        if self.cursor.eat(MEMOIZE) {
            self.memoized += 1;
        }
        Some(())
    }
}

//! A streaming decoder for pickle protocols 2 to 5. It builds data only, and runs nothing.

mod memo;
mod objects;
mod ops;
mod records;

use super::decode::Decoding;
use super::error::Result;
use super::input::Input;
use super::limits::{NESTING, OBJECTS, PENDING_VALUES, STRING_BYTES};
use super::snapshot::{Builder, Kind, Value};
use crate::model::Map;
use memo::Memo;
use ops::*;
use records::Records;

/// Bytes kept at hand, so that the fast path seldom meets the end of its window.
const LOOKAHEAD: usize = 8 << 10;
/// Writers set a dict's items in batches of this many, so a smaller batch is the last.
const BATCH: usize = 1000;

/// Decodes one pickle, and returns its value.
pub fn read(input: &mut Input, decoding: &mut Decoding) -> Result<Value> {
    let mut decoder = Decoder {
        memo: Memo::default(),
        records: Records::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        slots: Vec::new(),
        open_dicts: Map::default(),
    };
    decoder.run(input, decoding)
}

struct Decoder {
    memo: Memo,
    records: Records,
    stack: Vec<Value>,
    /// Heights of the stack at each open `MARK`.
    marks: Vec<usize>,
    /// Stack position and memo index of each memoized container that may yet be filled, by position.
    slots: Vec<(usize, usize)>,
    /// The items so far of each [`Kind::OpenDict`], by stack position.
    open_dicts: Map<usize, Vec<Value>>,
}

impl Decoder {
    fn run(&mut self, input: &mut Input, decoding: &mut Decoding) -> Result<Value> {
        let mut needed = LOOKAHEAD;
        loop {
            decoding.progress(input.offset(), size_of_val(&self.memo.entries[..]))?;
            let builder = &mut *decoding.builder;
            let window = input.fill(needed)?;
            PENDING_VALUES.check(self.stack.len() as u64)?;
            if window.first() == Some(&EMPTY_DICT) {
                let stack = &mut self.stack;
                let used = self
                    .records
                    .decode(window, &mut self.memo, builder, |value| stack.push(value))?;
                if used > 0 {
                    input.advance(used);
                    continue;
                }
            }
            let mut cursor = Cursor(window);
            match self.step(&mut cursor, builder)? {
                Step::Done => needed = LOOKAHEAD,
                Step::Needs(_) if window.len() < needed => return Err(input.truncated()),
                Step::Needs(bytes) => {
                    needed = LOOKAHEAD + bytes;
                    continue;
                }
                Step::Stop => {
                    input.advance(1);
                    builder.offset = input.offset();
                    let top = self.take(1, builder)?;
                    return Ok(self.stack[top]);
                }
            }
            let used = window.len() - cursor.0.len();
            input.advance(used);
        }
    }

    /// Executes one opcode.
    #[inline]
    fn step(&mut self, cursor: &mut Cursor, builder: &mut Builder) -> Result<Step> {
        macro_rules! operand {
            ($read:expr) => {
                match $read {
                    Some(operand) => operand,
                    None => return Ok(Step::Needs(0)),
                }
            };
        }
        let op = operand!(cursor.u8());
        let pushed = match op {
            BINGET | LONG_BINGET => {
                let value = self.memo.get(operand!(cursor.memo_index(op)));
                value.ok_or_else(|| {
                    builder.damaged("a reference to an object that the file never defined")
                })?
            }
            BININT | BININT1 | BININT2 | LONG1 => {
                operand!(cursor.int(op)).map_or(Value::OTHER, |int| Value::new(Kind::Int, int))
            }
            BINFLOAT => Value::new(Kind::Float, u64::from_be_bytes(operand!(cursor.array()))),
            NEWTRUE | NEWFALSE => Value::new(Kind::Bool, (op == NEWTRUE).into()),
            NONE => Value::new(Kind::None, 0),
            SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING
            | SHORT_BINBYTES | BINBYTES | BINBYTES8 | BYTEARRAY8 | LONG4 => {
                let len = operand!(cursor.length(op));
                let is_text = matches!(
                    op,
                    SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING
                );
                STRING_BYTES.check(len)?;
                let Some(bytes) = cursor.take(len as usize) else {
                    return Ok(Step::Needs(len as usize));
                };
                if is_text {
                    builder.string(bytes)
                } else {
                    builder.check_encoded(bytes);
                    Value::OTHER
                }
            }
            EMPTY_LIST | EMPTY_TUPLE => Value::EMPTY_LIST,
            EMPTY_DICT => Value::new(Kind::EmptyDict, 0),
            EMPTY_SET => Value::OTHER,
            TUPLE1 | TUPLE2 | TUPLE3 | TUPLE | LIST | FROZENSET => {
                let from = match op {
                    TUPLE1..=TUPLE3 => self.take((op - TUPLE1 + 1).into(), builder)?,
                    _ => self.take_marked(builder)?,
                };
                let list = builder.extend(Value::EMPTY_LIST, &self.stack[from..])?;
                self.stack.truncate(from);
                list
            }
            DICT => {
                let from = self.take_marked(builder)?;
                let dict = builder.close_dict(&self.stack[from..])?;
                self.stack.truncate(from);
                dict
            }
            GLOBAL => operand!(objects::global(cursor, builder)?),
            STACK_GLOBAL | REDUCE | NEWOBJ | NEWOBJ_EX | BINPERSID => {
                let from = self.take(objects::operand_count(op), builder)?;
                let object = objects::stand_in(op, &self.stack[from..], builder)?;
                self.stack.truncate(from);
                object
            }
            STOP => return Ok(Step::Stop),
            _ => {
                match op {
                    MEMOIZE => self.put(self.memo.entries.len(), builder)?,
                    BINPUT | LONG_BINPUT => self.put(operand!(cursor.memo_index(op)), builder)?,
                    PROTO => drop(operand!(cursor.u8())),
                    FRAME => drop(operand!(cursor.array::<8>())),
                    _ => self.rearrange(op, builder)?,
                }
                return Ok(Step::Done);
            }
        };
        OBJECTS.check(if pushed.kind == Kind::Str {
            pushed.data
        } else {
            0
        })?;
        self.stack.push(pushed);
        Ok(Step::Done)
    }

    /// The opcodes that have no operand and push nothing.
    fn rearrange(&mut self, op: u8, builder: &mut Builder) -> Result<()> {
        let from = match op {
            MARK => {
                self.marks.push(self.stack.len());
                return NESTING.check(self.marks.len() as u64);
            }
            // What `BUILD` would do with an object's state does not matter: any snapshot in it has been noted.
            APPEND | POP | BUILD => self.take(1, builder)?,
            SETITEM => self.take(2, builder)?,
            APPENDS | SETITEMS | ADDITEMS | POP_MARK => self.take_marked(builder)?,
            _ => return Err(builder.damaged(&format!("unknown pickle opcode {op:#04x}"))),
        };
        if matches!(op, APPEND | APPENDS | SETITEM | SETITEMS) {
            // No writer changes a container that it got back from the memo. Allowing it would let a small
            // file make us copy a large list over and over.
            let target = from
                .checked_sub(1)
                .filter(|&at| at >= self.floor() && !self.stack[at].shared);
            let target =
                target.ok_or_else(|| builder.damaged("items are added to no container"))?;
            let filled = match op {
                APPEND | APPENDS => builder.extend(self.stack[target], &self.stack[from..])?,
                _ => self.set_items(target, op == SETITEMS, builder)?,
            };
            self.replace(target, filled);
        }
        self.stack.truncate(from);
        Ok(())
    }

    /// The dict at `target` with the pairs above it added. A dict filled pair by pair stays open until used.
    fn set_items(&mut self, target: usize, batched: bool, builder: &mut Builder) -> Result<Value> {
        let pairs = &self.stack[target + 1..];
        match self.stack[target].kind {
            _ if pairs.len() % 2 == 1 => Err(builder.damaged("a dict has a key without a value")),
            Kind::EmptyDict | Kind::Object if batched && (2..2 * BATCH).contains(&pairs.len()) => {
                builder.close_dict(pairs)
            }
            Kind::EmptyDict | Kind::Object | Kind::OpenDict => {
                let open = self.open_dicts.entry(target).or_default();
                open.extend_from_slice(pairs);
                PENDING_VALUES.check(open.len() as u64)?;
                Ok(Value::new(Kind::OpenDict, 0))
            }
            _ => Err(builder.damaged("items are set on something that is not an open dict")),
        }
    }

    fn put(&mut self, index: usize, builder: &Builder) -> Result<()> {
        let Some(&top) = self.stack.last() else {
            return Err(builder.damaged("nothing to memoize"));
        };
        self.memo.put(index, top, builder.offset)?;
        let position = self.stack.len() - 1;
        let has_slot = self.slots.last().is_some_and(|&(at, _)| at == position);
        if matches!(
            top.kind,
            Kind::EmptyList | Kind::EmptyDict | Kind::Object | Kind::OpenDict
        ) && !has_slot
        {
            self.slots.push((position, index));
        }
        Ok(())
    }

    /// Stores what the container at `position` has become. Nothing above it has a slot.
    fn replace(&mut self, position: usize, value: Value) {
        self.stack[position] = value;
        if let Some(&(_, index)) = self.slots.last().filter(|&&(at, _)| at == position) {
            self.memo.update(index, value);
        }
    }

    fn floor(&self) -> usize {
        self.marks.last().copied().unwrap_or(0)
    }

    /// Readies the top `count` values for use, and returns where they start.
    fn take(&mut self, count: usize, builder: &mut Builder) -> Result<usize> {
        let from = self
            .stack
            .len()
            .checked_sub(count)
            .filter(|&from| from >= self.floor());
        self.close_from(
            from.ok_or_else(|| builder.damaged("an opcode lacks its values"))?,
            builder,
        )
    }

    /// Readies the values above the last mark for use, and returns where they start.
    fn take_marked(&mut self, builder: &mut Builder) -> Result<usize> {
        let from = self.marks.pop();
        self.close_from(
            from.ok_or_else(|| builder.damaged("a container ends that never began"))?,
            builder,
        )
    }

    fn close_from(&mut self, from: usize, builder: &mut Builder) -> Result<usize> {
        let kept = self.slots.partition_point(|&(at, _)| at < from);
        if !self.open_dicts.is_empty() {
            for position in from..self.stack.len() {
                let Some(pairs) = self.open_dicts.remove(&position) else {
                    continue;
                };
                let dict = builder.close_dict(&pairs)?;
                self.stack[position] = dict;
                if let Ok(slot) = self.slots.binary_search_by_key(&position, |&(at, _)| at) {
                    self.memo.update(self.slots[slot].1, dict);
                }
            }
        }
        self.slots.truncate(kept);
        Ok(from)
    }
}

enum Step {
    Done,
    /// The opcode is incomplete; its operand is this long, if that is known.
    Needs(usize),
    Stop,
}

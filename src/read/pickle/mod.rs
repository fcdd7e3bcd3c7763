//! A streaming, data-only decoder for pickle protocols 2 to 5. Opcodes that name or call code are refused.

mod memo;
mod ops;
mod records;

use super::error::{ReadError, Result};
use super::input::Input;
use super::limits::{NESTING, OBJECTS, PENDING_VALUES, STRING_BYTES};
use super::snapshot::{Builder, Follower, Kind, Value};
use crate::model::{Map, Recording};
use memo::Memo;
use ops::*;
use records::Records;

/// Bytes kept at hand, so that the fast path seldom meets the end of its window.
const LOOKAHEAD: usize = 8 << 10;
/// Writers set a dict's items in batches of this many, so a smaller batch is the last.
const BATCH: usize = 1000;
const SOMETHING_ELSE: &str = "a pickle of something else";

pub fn read(input: &mut Input, follower: Option<Follower>) -> Result<Recording> {
    let mut decoder = Decoder {
        builder: Builder::new(follower),
        memo: Memo::default(),
        records: Records::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        slots: Vec::new(),
        open_dicts: Map::default(),
    };
    let root = decoder.run(input).map_err(|error| match error {
        // In a snapshot, a refused opcode that names nothing is a stray byte.
        ReadError::Code(_) if decoder.builder.has_content() && !decoder.names_code(input) => {
            ReadError::damaged(input.offset(), "an opcode that no snapshot uses")
        }
        error => error,
    })?;
    let builder = decoder.into_builder();
    let mut recording = builder.finish(root, SOMETHING_ELSE)?;
    if let [PROTO, 2..=5, ..] = input.fill(2)? {
        recording.notes.push("The file holds more pickles after the first; only the first was read.".into());
    }
    Ok(recording)
}

struct Decoder {
    builder: Builder,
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
    /// Frees the memo before the recording is put together.
    fn into_builder(self) -> Builder {
        self.builder
    }

    fn run(&mut self, input: &mut Input) -> Result<Value> {
        let mut needed = LOOKAHEAD;
        loop {
            self.builder.offset = input.offset();
            let window = input.fill(needed)?;
            PENDING_VALUES.check(self.stack.len() as u64)?;
            if window.first() == Some(&EMPTY_DICT) {
                let stack = &mut self.stack;
                let used = self.records.decode(window, &mut self.memo, &mut self.builder, |value| stack.push(value))?;
                if used > 0 {
                    input.advance(used);
                    continue;
                }
            }
            let mut cursor = Cursor(window);
            match self.step(&mut cursor)? {
                Step::Done => needed = LOOKAHEAD,
                Step::Needs(_) if window.len() < needed => return Err(input.truncated()),
                Step::Needs(bytes) => {
                    needed = LOOKAHEAD + bytes;
                    continue;
                }
                Step::Stop => {
                    input.advance(1);
                    self.builder.offset = input.offset();
                    let top = self.take(1)?;
                    return Ok(self.stack[top]);
                }
            }
            let used = window.len() - cursor.0.len();
            input.advance(used);
        }
    }

    /// Executes one opcode.
    #[inline]
    fn step(&mut self, cursor: &mut Cursor) -> Result<Step> {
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
                value.ok_or_else(|| self.builder.damaged("a reference to an object that the file never defined"))?
            }
            BININT | BININT1 | BININT2 | LONG1 => {
                operand!(cursor.int(op)).map_or(Value::OTHER, |int| Value::new(Kind::Int, int))
            }
            BINFLOAT => Value::new(Kind::Float, u64::from_be_bytes(operand!(cursor.array()))),
            NEWTRUE | NEWFALSE => Value::new(Kind::Bool, (op == NEWTRUE).into()),
            NONE => Value::new(Kind::None, 0),
            SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING | SHORT_BINBYTES | BINBYTES
            | BINBYTES8 | BYTEARRAY8 | LONG4 => {
                let len = operand!(cursor.length(op));
                let is_text = matches!(op, SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING);
                STRING_BYTES.check(len)?;
                match cursor.take(len as usize) {
                    Some(bytes) if is_text => self.builder.string(bytes),
                    Some(_) => Value::OTHER,
                    None => return Ok(Step::Needs(len as usize)),
                }
            }
            EMPTY_LIST | EMPTY_TUPLE => Value::new(Kind::EmptyList, 0),
            EMPTY_DICT => Value::new(Kind::EmptyDict, 0),
            EMPTY_SET => Value::OTHER,
            TUPLE1 | TUPLE2 | TUPLE3 | TUPLE | LIST | FROZENSET => {
                let from = match op {
                    TUPLE1..=TUPLE3 => self.take((op - TUPLE1 + 1).into())?,
                    _ => self.take_marked()?,
                };
                let list = self.builder.extend(Value::new(Kind::EmptyList, 0), &self.stack[from..])?;
                self.stack.truncate(from);
                list
            }
            DICT => {
                let from = self.take_marked()?;
                let dict = self.builder.close_dict(&self.stack[from..])?;
                self.stack.truncate(from);
                dict
            }
            STOP => return Ok(Step::Stop),
            _ => {
                match op {
                    MEMOIZE => self.put(self.memo.entries.len())?,
                    BINPUT | LONG_BINPUT => self.put(operand!(cursor.memo_index(op)))?,
                    PROTO => drop(operand!(cursor.u8())),
                    FRAME => drop(operand!(cursor.array::<8>())),
                    _ => self.rearrange(op, cursor)?,
                }
                return Ok(Step::Done);
            }
        };
        OBJECTS.check(if pushed.kind == Kind::Str { pushed.data } else { 0 })?;
        self.stack.push(pushed);
        Ok(Step::Done)
    }

    /// The opcodes that have no operand and push nothing, and those that we refuse.
    fn rearrange(&mut self, op: u8, cursor: &Cursor) -> Result<()> {
        let from = match op {
            MARK => {
                self.marks.push(self.stack.len());
                return NESTING.check(self.marks.len() as u64);
            }
            APPEND | POP => self.take(1)?,
            SETITEM => self.take(2)?,
            APPENDS | SETITEMS | ADDITEMS | POP_MARK => self.take_marked()?,
            GLOBAL | STACK_GLOBAL => return Err(ReadError::Code(self.global_name(op, cursor))),
            // REDUCE, BUILD, INST, OBJ, the persistent ids, NEWOBJ and the extension registry.
            b'R' | b'b' | b'i' | b'o' | b'P' | b'Q' | 0x81..=0x84 | 0x92 => {
                return Err(ReadError::Code(format!("opcode {op:#04x}")));
            }
            _ => return Err(self.builder.damaged(&format!("unknown pickle opcode {op:#04x}"))),
        };
        if matches!(op, APPEND | APPENDS | SETITEM | SETITEMS) {
            // No writer changes a container that it got back from the memo. Allowing it would let a small
            // file make us copy a large list over and over.
            let target = from.checked_sub(1).filter(|&at| at >= self.floor() && !self.stack[at].shared);
            let target = target.ok_or_else(|| self.builder.damaged("items are added to no container"))?;
            let filled = match op {
                APPEND | APPENDS => self.builder.extend(self.stack[target], &self.stack[from..])?,
                _ => self.set_items(target, op == SETITEMS)?,
            };
            self.replace(target, filled);
        }
        self.stack.truncate(from);
        Ok(())
    }

    /// The dict at `target` with the pairs above it added. A dict filled pair by pair stays open until used.
    fn set_items(&mut self, target: usize, batched: bool) -> Result<Value> {
        let pairs = &self.stack[target + 1..];
        match self.stack[target].kind {
            _ if pairs.len() % 2 == 1 => Err(self.builder.damaged("a dict has a key without a value")),
            Kind::EmptyDict if batched && (2..2 * BATCH).contains(&pairs.len()) => self.builder.close_dict(pairs),
            Kind::EmptyDict | Kind::OpenDict => {
                let open = self.open_dicts.entry(target).or_default();
                open.extend_from_slice(pairs);
                PENDING_VALUES.check(open.len() as u64)?;
                Ok(Value::new(Kind::OpenDict, 0))
            }
            _ => Err(self.builder.damaged("items are set on something that is not an open dict")),
        }
    }

    fn put(&mut self, index: usize) -> Result<()> {
        let Some(&top) = self.stack.last() else { return Err(self.builder.damaged("nothing to memoize")) };
        self.memo.put(index, top, self.builder.offset)?;
        let position = self.stack.len() - 1;
        let has_slot = self.slots.last().is_some_and(|&(at, _)| at == position);
        if matches!(top.kind, Kind::EmptyList | Kind::EmptyDict | Kind::OpenDict) && !has_slot {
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
    fn take(&mut self, count: usize) -> Result<usize> {
        let from = self.stack.len().checked_sub(count).filter(|&from| from >= self.floor());
        self.close_from(from.ok_or_else(|| self.builder.damaged("an opcode lacks its values"))?)
    }

    /// Readies the values above the last mark for use, and returns where they start.
    fn take_marked(&mut self) -> Result<usize> {
        let from = self.marks.pop();
        self.close_from(from.ok_or_else(|| self.builder.damaged("a container ends that never began"))?)
    }

    fn close_from(&mut self, from: usize) -> Result<usize> {
        let kept = self.slots.partition_point(|&(at, _)| at < from);
        if !self.open_dicts.is_empty() {
            for position in from..self.stack.len() {
                let Some(pairs) = self.open_dicts.remove(&position) else { continue };
                let dict = self.builder.close_dict(&pairs)?;
                self.stack[position] = dict;
                if let Ok(slot) = self.slots.binary_search_by_key(&position, |&(at, _)| at) {
                    self.memo.update(self.slots[slot].1, dict);
                }
            }
        }
        self.slots.truncate(kept);
        Ok(from)
    }

    /// `module.name` of the class or function that a `GLOBAL` or `STACK_GLOBAL` names.
    fn global_name(&self, op: u8, cursor: &Cursor) -> String {
        let parts: Vec<_> = match op {
            GLOBAL => cursor.0.splitn(3, |&byte| byte == b'\n').take(2).map(String::from_utf8_lossy).collect(),
            _ => self
                .stack
                .last_chunk::<2>()
                .into_iter()
                .flatten()
                .flat_map(|&part| self.builder.text(part))
                .map(Into::into)
                .collect(),
        };
        parts.join(".").chars().take(80).collect()
    }

    /// Whether the refused opcode at hand is a well-formed reference, and not a stray byte of a damaged file.
    fn names_code(&self, input: &Input) -> bool {
        let mut cursor = Cursor(input.window());
        let Some(op @ (GLOBAL | STACK_GLOBAL)) = cursor.u8() else { return false };
        let name = self.global_name(op, &cursor);
        name.contains('.') && name.chars().all(|c| c.is_alphanumeric() || "._<>".contains(c))
    }
}

enum Step {
    Done,
    /// The opcode is incomplete; its operand is this long, if that is known.
    Needs(usize),
    Stop,
}

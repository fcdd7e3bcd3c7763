//! The general decoder: the pickle's stack machine.
//!
//! A pickle makes a container empty, memoizes it, and only then fills it:
//!
//! ```text
//! EMPTY_DICT MEMOIZE MARK "name" "f" "line" 3 SETITEMS
//! ```
//!
//! Our values are ids and not pointers, so the dict is a new value once it is filled: here, a frame. The machine
//! remembers which memo entry stands for each container on its stack, and rewrites that entry too.

use super::memo::Memo;
use super::objects;
use super::ops::*;
use crate::model::Map;
use crate::read::error::Result;
use crate::read::limits::{NESTING, OBJECTS, PENDING_VALUES, STRING_BYTES};
use crate::read::snapshot::{Builder, Kind, Value};

/// Writers set a dict's items in batches of this many, so a smaller batch is the last.
const BATCH: usize = 1000;

/// The outcome of one opcode.
pub enum Step {
    Done,
    /// The opcode is incomplete, and has changed nothing. Its operand is this long, or 0 if that is unknown.
    Needs(usize),
    Stop,
}

/// A container on the stack that was memoized, and may yet be filled.
struct Unfinished {
    position: usize,
    memo_index: usize,
}

#[derive(Default)]
pub struct Machine {
    pub memo: Memo,
    pub stack: Vec<Value>,
    /// The height of the stack at each open `MARK`.
    marks: Vec<usize>,
    /// By position.
    unfinished: Vec<Unfinished>,
    /// The items so far of each [`Kind::OpenDict`], by position.
    open_dicts: Map<usize, Vec<Value>>,
}

/// Unwraps what a cursor read, or returns [`Step::Needs`] if its bytes ran out.
macro_rules! operand {
    ($read:expr) => {
        match $read {
            Some(operand) => operand,
            None => return Ok(Step::Needs(0)),
        }
    };
}

impl Machine {
    /// Executes one opcode.
    #[inline]
    pub fn step(&mut self, cursor: &mut Cursor, builder: &mut Builder) -> Result<Step> {
        let op = operand!(cursor.u8());
        match op {
            PROTO => _ = operand!(cursor.u8()),
            FRAME => _ = operand!(cursor.array::<8>()),
            STOP => return Ok(Step::Stop),

            BINGET | LONG_BINGET => self.recall(operand!(cursor.memo_index(op)), builder)?,
            BINPUT | LONG_BINPUT => self.memoize(operand!(cursor.memo_index(op)), builder)?,
            MEMOIZE => self.memoize(self.memo.len(), builder)?,

            NONE => self.stack.push(Value::NONE),
            NEWTRUE | NEWFALSE => self.stack.push(Value::bool(op == NEWTRUE)),
            BININT | BININT1 | BININT2 | LONG1 => self.stack.push(operand!(cursor.int(op))),
            BINFLOAT => {
                let float = f64::from_be_bytes(operand!(cursor.array()));
                self.stack.push(Value::float(float));
            }
            SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING
            | SHORT_BINBYTES | BINBYTES | BINBYTES8 | BYTEARRAY8 | LONG4 => {
                return self.push_text_or_bytes(op, cursor, builder);
            }

            EMPTY_LIST | EMPTY_TUPLE => self.stack.push(Value::EMPTY_LIST),
            EMPTY_DICT => self.stack.push(Value::EMPTY_DICT),
            EMPTY_SET => self.stack.push(Value::OTHER),
            MARK => {
                self.marks.push(self.stack.len());
                NESTING.check(self.marks.len() as u64)?;
            }
            GLOBAL => self.stack.push(operand!(objects::global(cursor, builder)?)),
            _ => self.consume(op, builder)?,
        }
        Ok(Step::Done)
    }

    /// The pickle's value, once it has stopped.
    pub fn result(&mut self, builder: &mut Builder) -> Result<Value> {
        let top = self.take(1, builder)?;
        Ok(self.stack[top])
    }

    #[inline]
    fn push_text_or_bytes(
        &mut self,
        op: u8,
        cursor: &mut Cursor,
        builder: &mut Builder,
    ) -> Result<Step> {
        let len = operand!(cursor.length(op));
        STRING_BYTES.check(len)?;
        let Some(bytes) = cursor.take(len as usize) else {
            return Ok(Step::Needs(len as usize));
        };
        if is_text(op) {
            let string = builder.string(bytes);
            OBJECTS.check(string.data)?;
            self.stack.push(string);
        } else {
            builder.check_encoded(bytes);
            self.stack.push(Value::OTHER);
        }
        Ok(Step::Done)
    }

    /// Executes an opcode that takes values off the stack, and makes a new value of them or adds them to one.
    fn consume(&mut self, op: u8, builder: &mut Builder) -> Result<()> {
        let from = match op {
            TUPLE1 | APPEND | POP | BUILD | BINPERSID => self.take(1, builder)?,
            TUPLE2 | SETITEM | STACK_GLOBAL | REDUCE | NEWOBJ => self.take(2, builder)?,
            TUPLE3 | NEWOBJ_EX => self.take(3, builder)?,
            TUPLE | LIST | FROZENSET | DICT | APPENDS | SETITEMS | ADDITEMS | POP_MARK => {
                self.take_marked(builder)?
            }
            _ => return Err(builder.damaged(&format!("unknown pickle opcode {op:#04x}"))),
        };
        let taken = &self.stack[from..];
        let made = match op {
            TUPLE1 | TUPLE2 | TUPLE3 | TUPLE | LIST | FROZENSET => {
                Some(builder.extend(Value::EMPTY_LIST, taken)?)
            }
            DICT => Some(builder.close_dict(taken)?),
            STACK_GLOBAL | REDUCE | NEWOBJ | NEWOBJ_EX | BINPERSID => {
                Some(objects::stand_in(op, taken, builder)?)
            }
            APPEND | APPENDS | SETITEM | SETITEMS => {
                self.fill(op, from, builder)?;
                None
            }
            // A set's items and an object's state do not matter: the builder has noted any snapshot in them.
            _ => None,
        };
        self.stack.truncate(from);
        if let Some(made) = made {
            self.stack.push(made);
        }
        Ok(())
    }

    /// Adds the values that start at `from` to the container below them.
    fn fill(&mut self, op: u8, from: usize, builder: &mut Builder) -> Result<()> {
        // No writer changes a container that it got back from the memo. Allowing it would let a small file make us
        // copy a large list over and over.
        if from <= self.floor() || self.stack[from - 1].shared {
            return Err(builder.damaged("items are added to no container"));
        }
        let target = from - 1;
        let filled = match op {
            APPEND | APPENDS => builder.extend(self.stack[target], &self.stack[from..])?,
            _ => self.set_items(op, target, builder)?,
        };
        self.stack[target] = filled;
        // Whatever lay above it has been taken, so it can only be the last of the unfinished.
        if let Some(last) = self.unfinished.last()
            && last.position == target
        {
            self.memo.update(last.memo_index, filled);
        }
        Ok(())
    }

    /// The dict at `target` with the pairs above it added. A dict that may get more pairs stays open until it is used.
    fn set_items(&mut self, op: u8, target: usize, builder: &mut Builder) -> Result<Value> {
        let pairs = &self.stack[target + 1..];
        if pairs.len() % 2 == 1 {
            return Err(builder.damaged("a dict has a key without a value"));
        }
        let is_last_batch = op == SETITEMS && (1..BATCH).contains(&(pairs.len() / 2));
        match self.stack[target].kind {
            Kind::EmptyDict | Kind::Object if is_last_batch => builder.close_dict(pairs),
            Kind::EmptyDict | Kind::Object | Kind::OpenDict => {
                let open = self.open_dicts.entry(target).or_default();
                open.extend_from_slice(pairs);
                PENDING_VALUES.check(open.len() as u64)?;
                Ok(Value::new(Kind::OpenDict, 0))
            }
            _ => Err(builder.damaged("items are set on something that is not an open dict")),
        }
    }

    #[inline]
    fn recall(&mut self, memo_index: usize, builder: &Builder) -> Result<()> {
        let Some(value) = self.memo.get(memo_index) else {
            return Err(builder.damaged("a reference to an object that the file never defined"));
        };
        self.stack.push(value);
        Ok(())
    }

    fn memoize(&mut self, memo_index: usize, builder: &Builder) -> Result<()> {
        let Some(&top) = self.stack.last() else {
            return Err(builder.damaged("nothing to memoize"));
        };
        self.memo.put(memo_index, top, builder.offset)?;

        let position = self.stack.len() - 1;
        let may_be_filled = matches!(
            top.kind,
            Kind::EmptyList | Kind::EmptyDict | Kind::Object | Kind::OpenDict
        );
        let is_noted = self
            .unfinished
            .last()
            .is_some_and(|last| last.position == position);
        if may_be_filled && !is_noted {
            self.unfinished.push(Unfinished {
                position,
                memo_index,
            });
        }
        Ok(())
    }

    /// No opcode may reach below the last mark.
    fn floor(&self) -> usize {
        self.marks.last().copied().unwrap_or(0)
    }

    /// Finishes the top `count` values, and returns where they start.
    fn take(&mut self, count: usize, builder: &mut Builder) -> Result<usize> {
        if self.stack.len() < self.floor() + count {
            return Err(builder.damaged("an opcode lacks its values"));
        }
        let from = self.stack.len() - count;
        self.finish_from(from, builder)?;
        Ok(from)
    }

    /// Finishes the values above the last mark, and returns where they start.
    fn take_marked(&mut self, builder: &mut Builder) -> Result<usize> {
        let Some(from) = self.marks.pop() else {
            return Err(builder.damaged("a container ends that never began"));
        };
        self.finish_from(from, builder)?;
        Ok(from)
    }

    /// Values that are about to be used get no more items, so any open dict among them can be closed.
    fn finish_from(&mut self, from: usize, builder: &mut Builder) -> Result<()> {
        if !self.open_dicts.is_empty() {
            for position in from..self.stack.len() {
                self.close_if_open(position, builder)?;
            }
        }
        let below = self
            .unfinished
            .partition_point(|entry| entry.position < from);
        self.unfinished.truncate(below);
        Ok(())
    }

    fn close_if_open(&mut self, position: usize, builder: &mut Builder) -> Result<()> {
        let Some(pairs) = self.open_dicts.remove(&position) else {
            return Ok(());
        };
        let dict = builder.close_dict(&pairs)?;
        self.stack[position] = dict;
        if let Ok(found) = self
            .unfinished
            .binary_search_by_key(&position, |entry| entry.position)
        {
            self.memo.update(self.unfinished[found].memo_index, dict);
        }
        Ok(())
    }
}

fn is_text(op: u8) -> bool {
    matches!(
        op,
        SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING
    )
}

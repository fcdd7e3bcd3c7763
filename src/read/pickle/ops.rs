//! Pickle opcodes, and a cursor that decodes their operands.

use crate::read::snapshot::Value;

pub const MARK: u8 = b'(';
pub const STOP: u8 = b'.';
pub const POP: u8 = b'0';
pub const POP_MARK: u8 = b'1';
pub const NONE: u8 = b'N';
pub const BININT: u8 = b'J';
pub const BININT1: u8 = b'K';
pub const BININT2: u8 = b'M';
pub const BINFLOAT: u8 = b'G';
pub const BINSTRING: u8 = b'T';
pub const SHORT_BINSTRING: u8 = b'U';
pub const BINUNICODE: u8 = b'X';
pub const BINBYTES: u8 = b'B';
pub const SHORT_BINBYTES: u8 = b'C';
pub const EMPTY_LIST: u8 = b']';
pub const APPEND: u8 = b'a';
pub const APPENDS: u8 = b'e';
pub const LIST: u8 = b'l';
pub const EMPTY_DICT: u8 = b'}';
pub const SETITEM: u8 = b's';
pub const SETITEMS: u8 = b'u';
pub const DICT: u8 = b'd';
pub const EMPTY_TUPLE: u8 = b')';
pub const TUPLE: u8 = b't';
pub const BINGET: u8 = b'h';
pub const LONG_BINGET: u8 = b'j';
pub const BINPUT: u8 = b'q';
pub const LONG_BINPUT: u8 = b'r';
pub const GLOBAL: u8 = b'c';
pub const REDUCE: u8 = b'R';
pub const BUILD: u8 = b'b';
pub const BINPERSID: u8 = b'Q';
pub const NEWOBJ: u8 = 0x81;
pub const NEWOBJ_EX: u8 = 0x92;
pub const PROTO: u8 = 0x80;
pub const TUPLE1: u8 = 0x85;
pub const TUPLE2: u8 = 0x86;
pub const TUPLE3: u8 = 0x87;
pub const NEWTRUE: u8 = 0x88;
pub const NEWFALSE: u8 = 0x89;
pub const LONG1: u8 = 0x8a;
pub const LONG4: u8 = 0x8b;
pub const SHORT_BINUNICODE: u8 = 0x8c;
pub const BINUNICODE8: u8 = 0x8d;
pub const BINBYTES8: u8 = 0x8e;
pub const EMPTY_SET: u8 = 0x8f;
pub const ADDITEMS: u8 = 0x90;
pub const FROZENSET: u8 = 0x91;
pub const STACK_GLOBAL: u8 = 0x93;
pub const MEMOIZE: u8 = 0x94;
pub const FRAME: u8 = 0x95;
pub const BYTEARRAY8: u8 = 0x96;

/// Unread bytes. Each method gives `None` if they run out.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    #[inline(always)]
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline(always)]
    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// Consumes `op` if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, op: u8) -> bool {
        let found = self.0.first() == Some(&op);
        if found {
            self.0 = &self.0[1..];
        }
        found
    }

    /// Consumes `op`, or gives `None` if anything else comes next.
    #[inline(always)]
    pub fn expect(&mut self, op: u8) -> Option<()> {
        if self.eat(op) { Some(()) } else { None }
    }

    /// The memo index of a get or a put.
    #[inline(always)]
    pub fn memo_index(&mut self, op: u8) -> Option<usize> {
        if matches!(op, BINGET | BINPUT) {
            self.u8().map(usize::from)
        } else {
            self.u32().map(|index| index as usize)
        }
    }

    /// The declared length of a string, bytes or long integer.
    #[inline(always)]
    pub fn length(&mut self, op: u8) -> Option<u64> {
        match op {
            SHORT_BINUNICODE | SHORT_BINSTRING | SHORT_BINBYTES => self.u8().map(u64::from),
            BINUNICODE8 | BINBYTES8 | BYTEARRAY8 => self.array().map(u64::from_le_bytes),
            _ => self.u32().map(u64::from),
        }
    }

    /// The operand of an integer opcode.
    #[inline(always)]
    pub fn int(&mut self, op: u8) -> Option<Value> {
        match op {
            BININT1 => Some(Value::int(self.u8()?.into())),
            BININT2 => Some(Value::int(u16::from_le_bytes(self.array()?).into())),
            BININT => Some(Value::int(
                i64::from(i32::from_le_bytes(self.array()?)) as u64
            )),
            _ => self.long(),
        }
    }

    /// A count, and that many bytes of two's complement. A number wider than 64 bits is [`Value::OTHER`].
    #[inline(always)]
    fn long(&mut self) -> Option<Value> {
        let count = usize::from(self.u8()?);
        // Loading eight bytes and shifting out the surplus avoids a copy of variable length.
        let word = self.peek_word();
        let bytes = self.take(count)?;
        match count {
            0 => Some(Value::int(0)),
            1..=8 => {
                let surplus = 64 - 8 * count;
                let sign_extended = (word << surplus) as i64 >> surplus;
                Some(Value::int(sign_extended as u64))
            }
            // From 2^63 on, a ninth byte keeps the number positive.
            9 if bytes[8] == 0 => Some(Value::int(word)),
            _ => Some(Value::OTHER),
        }
    }

    /// The next eight bytes, with zeros for those that are missing.
    #[inline(always)]
    fn peek_word(&self) -> u64 {
        let bytes = match self.0.first_chunk() {
            Some(bytes) => *bytes,
            None => std::array::from_fn(|index| self.0.get(index).copied().unwrap_or(0)),
        };
        u64::from_le_bytes(bytes)
    }
}

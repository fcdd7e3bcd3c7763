//! Pickle opcodes, and a cursor that decodes their operands.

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
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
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
    pub fn u32(&mut self) -> Option<u32> {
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

    /// The operand of an integer opcode, in two's complement. The inner `None` is one wider than 64 bits.
    #[inline(always)]
    pub fn int(&mut self, op: u8) -> Option<Option<u64>> {
        Some(Some(match op {
            BININT1 => self.u8()?.into(),
            BININT2 => u16::from_le_bytes(self.array()?).into(),
            BININT => i64::from(self.u32()? as i32) as u64,
            _ => {
                let count = usize::from(self.u8()?);
                // Loading eight bytes and shifting out the surplus avoids a copy of variable length.
                let word = match self.0.first_chunk() {
                    Some(word) => *word,
                    None => std::array::from_fn(|i| self.0.get(i).copied().unwrap_or(0)),
                };
                let word = u64::from_le_bytes(word);
                match self.take(count)? {
                    [] => 0,
                    _ if count <= 8 => {
                        ((word << (64 - 8 * count)) as i64 >> (64 - 8 * count)) as u64
                    }
                    [_, _, _, _, _, _, _, _, 0] => word,
                    _ => return Some(None),
                }
            }
        }))
    }
}

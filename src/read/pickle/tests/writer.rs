//! Writes pickles opcode for opcode as Python's and PyTorch's writers do.

use std::rc::Rc;

use crate::model::Map;
use crate::read::pickle::ops::*;

/// Python adds items to a list in batches of this many.
const BATCH: usize = 1000;

/// A Python object. One that is held twice is written once, and referred to after that.
pub type Object = Rc<Data>;

pub enum Data {
    Int(i64),
    Str(String),
    Pair(i64, i64),
    List(Vec<Object>),
    Dict(Vec<(Object, Object)>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Memoizes every object as it is made, without an index.
    Python4,
    /// Memoizes every object as it is made, with its index.
    Python2,
    /// Memoizes strings, and the containers that are shared once they are full. A list is one batch.
    TorchCpp,
}

pub fn write(root: &Object, dialect: Dialect) -> Vec<u8> {
    let protocol = if dialect == Dialect::Python4 { 4 } else { 2 };
    let mut writer = Writer {
        dialect,
        bytes: vec![PROTO, protocol],
        memo: Map::default(),
    };
    writer.object(root);
    writer.bytes.push(STOP);
    writer.bytes
}

struct Writer {
    dialect: Dialect,
    bytes: Vec<u8>,
    memo: Map<*const Data, usize>,
}

impl Writer {
    fn object(&mut self, object: &Object) {
        if let Some(&index) = self.memo.get(&Rc::as_ptr(object)) {
            self.indexed(BINGET, LONG_BINGET, index);
            return;
        }
        match &**object {
            Data::Int(int) => self.int(*int),
            Data::Str(text) => {
                self.string(text);
                self.memoize(object);
            }
            Data::Pair(first, second) => {
                self.int(*first);
                self.int(*second);
                self.bytes.push(TUPLE2);
                self.memoize(object);
            }
            Data::List(items) => self.container(EMPTY_LIST, object, |writer| writer.items(items)),
            Data::Dict(pairs) => self.container(EMPTY_DICT, object, |writer| writer.pairs(pairs)),
        }
    }

    fn container(&mut self, empty: u8, object: &Object, fill: impl FnOnce(&mut Self)) {
        self.bytes.push(empty);
        if self.dialect == Dialect::TorchCpp {
            fill(self);
            if Rc::strong_count(object) > 1 {
                self.memoize(object);
            }
        } else {
            self.memoize(object);
            fill(self);
        }
    }

    fn items(&mut self, items: &[Object]) {
        if self.dialect == Dialect::TorchCpp {
            self.batch(items);
        } else if let [only] = items {
            self.object(only);
            self.bytes.push(APPEND);
        } else {
            for batch in items.chunks(BATCH) {
                self.batch(batch);
            }
        }
    }

    fn batch(&mut self, items: &[Object]) {
        self.bytes.push(MARK);
        for item in items {
            self.object(item);
        }
        self.bytes.push(APPENDS);
    }

    fn pairs(&mut self, pairs: &[(Object, Object)]) {
        self.bytes.push(MARK);
        for (key, value) in pairs {
            self.object(key);
            self.object(value);
        }
        self.bytes.push(SETITEMS);
    }

    fn int(&mut self, int: i64) {
        let bytes = int.to_le_bytes();
        let (start, len) = match int {
            0..=0xff => (vec![BININT1], 1),
            0x100..=0xffff => (vec![BININT2], 2),
            _ if i32::try_from(int).is_ok() => (vec![BININT], 4),
            _ if self.dialect == Dialect::TorchCpp || int < 0 => (vec![LONG1, 8], 8),
            _ => {
                // As few bytes as leave room for the sign.
                let len = (int.ilog2() as u8 + 1) / 8 + 1;
                (vec![LONG1, len], usize::from(len))
            }
        };
        self.bytes.extend(start);
        self.bytes.extend(&bytes[..len]);
    }

    fn string(&mut self, text: &str) {
        match u8::try_from(text.len()) {
            Ok(len) if self.dialect == Dialect::Python4 => {
                self.bytes.extend([SHORT_BINUNICODE, len])
            }
            _ => {
                self.bytes.push(BINUNICODE);
                self.bytes.extend((text.len() as u32).to_le_bytes());
            }
        }
        self.bytes.extend(text.as_bytes());
    }

    fn memoize(&mut self, object: &Object) {
        let index = self.memo.len();
        self.memo.insert(Rc::as_ptr(object), index);
        if self.dialect == Dialect::Python4 {
            self.bytes.push(MEMOIZE);
        } else {
            self.indexed(BINPUT, LONG_BINPUT, index);
        }
    }

    fn indexed(&mut self, short: u8, long: u8, index: usize) {
        if let Ok(index) = u8::try_from(index) {
            self.bytes.extend([short, index]);
        } else {
            self.bytes.push(long);
            self.bytes.extend((index as u32).to_le_bytes());
        }
    }
}

//! The pickle's memo, at four bytes an entry.

use crate::model::{Map, StackId};
use crate::read::error::{ReadError, Result};
use crate::read::limits::OBJECTS;
use crate::read::snapshot::{Kind, Packed, Value};

/// How far an index may lie beyond the count of bytes read. Writers number their entries densely.
const INDEX_SLACK: u64 = 1 << 16;

/// What the bytes of a frames list come to.
#[derive(Clone, Copy)]
pub struct KnownList {
    pub stack: StackId,
    /// The range of [`Memo::repeats`] that they add to the memo. Empty unless they spell frames anew.
    pub adds: (u32, u32),
}

#[derive(Default)]
pub struct Memo {
    pub entries: Vec<Packed>,
    /// By a 128-bit hash of the list's bytes. Valid only while no entry is overwritten.
    pub lists: Map<[u64; 2], KnownList>,
    pub repeats: Vec<Packed>,
}

impl Memo {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        let value = self.entries.get(index)?.unpack();
        (value.kind != Kind::Unset).then_some(Value { shared: true, ..value })
    }

    pub fn put(&mut self, index: usize, value: Value, offset: u64) -> Result<()> {
        OBJECTS.check(index as u64)?;
        if index as u64 > offset + INDEX_SLACK {
            return Err(ReadError::Limit(format!("memo index {index} is far beyond what {offset} bytes can hold")));
        }
        if index >= self.entries.len() {
            self.entries.resize(index + 1, Packed::default());
        }
        self.update(index, value);
        Ok(())
    }

    /// Rewrites an existing entry, as when a container memoized while empty has been filled.
    pub fn update(&mut self, index: usize, value: Value) {
        // An open dict's items belong to its place on the stack; a reference to it can only be a cycle.
        let value = if value.kind == Kind::OpenDict { Value::OTHER } else { value };
        let old = std::mem::replace(&mut self.entries[index], value.pack());
        if !matches!(old.unpack().kind, Kind::Unset | Kind::EmptyList | Kind::EmptyDict | Kind::List) {
            self.lists = Map::default();
        }
    }
}

//! The pickle's memo, at four bytes an entry.

use crate::model::Map;
use crate::read::error::{ReadError, Result};
use crate::read::limits::OBJECTS;
use crate::read::snapshot::{Kind, Packed, Value};

/// How far an index may lie beyond the count of bytes read. Writers number their entries densely.
const INDEX_SLACK: u64 = 1 << 16;

/// 96 bits of a hash of a frames list's bytes. With its value it fills 16 bytes, so that many stay in cache.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub struct ListHash(pub u64, pub u32);

#[derive(Default)]
pub struct Memo {
    pub entries: Vec<Packed>,
    /// A stack, or for a list that spells its frames anew, a place in `spelled`. Valid only while no entry is
    /// overwritten.
    lists: Map<ListHash, Packed>,
    /// A stack, and the entries that its list adds.
    spelled: Vec<(Value, Box<[Packed]>)>,
}

impl Memo {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        let value = self.entries.get(index)?.unpack();
        (value.kind != Kind::Unset).then_some(Value {
            shared: true,
            ..value
        })
    }

    /// The stack of a list that has been seen before. Adds the entries that reading it again would.
    #[inline(always)]
    pub fn repeat_list(&mut self, hash: &ListHash) -> Option<Value> {
        let known = self.lists.get(hash)?.unpack();
        if known.kind == Kind::Stack {
            return Some(known);
        }
        let (stack, adds) = &self.spelled[known.index()];
        self.entries.extend_from_slice(adds);
        Some(*stack)
    }

    /// `stack` was read from a list that added the entries from `first` on.
    pub fn remember_list(&mut self, hash: ListHash, stack: Value, first: usize) {
        let mut known = stack;
        if first < self.entries.len() {
            known = Value::new(Kind::List, self.spelled.len() as u64);
            self.spelled.push((stack, self.entries[first..].into()));
        }
        self.lists.insert(hash, known.pack());
    }

    pub fn put(&mut self, index: usize, value: Value, offset: u64) -> Result<()> {
        OBJECTS.check(index as u64)?;
        if index as u64 > offset + INDEX_SLACK {
            return Err(ReadError::Limit(format!(
                "memo index {index} is far beyond what {offset} bytes can hold"
            )));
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
        let value = if value.kind == Kind::OpenDict {
            Value::OTHER
        } else {
            value
        };
        let old = std::mem::replace(&mut self.entries[index], value.pack());
        if !matches!(
            old.unpack().kind,
            Kind::Unset | Kind::EmptyList | Kind::EmptyDict | Kind::Object | Kind::List
        ) {
            self.lists = Map::default();
        }
    }
}

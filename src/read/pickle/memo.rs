//! The pickle's memo, and the lists of frames that the fast path has seen.

use twox_hash::XxHash3_128;

use super::entries::Entries;
use crate::model::Map;
use crate::read::error::{ReadError, Result};
use crate::read::limits::OBJECTS;
use crate::read::snapshot::{Kind, Packed, Value};

/// How far an index may lie beyond the count of bytes read. Writers number their entries densely.
const INDEX_SLACK: u64 = 1 << 16;

/// 96 bits of a hash of a frames list's bytes. With its value it fills 16 bytes, so that many stay in cache.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub struct ListHash {
    low: u64,
    high: u32,
}

impl ListHash {
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        let hash = XxHash3_128::oneshot(bytes);
        Self {
            low: hash as u64,
            high: (hash >> 64) as u32,
        }
    }
}

/// The entry of a container that is still being read, if the pickle memoized it.
#[derive(Clone, Copy)]
pub struct Slot(Option<usize>);

impl Slot {
    pub const NONE: Self = Self(None);
}

/// A list that spells its frames out, and so adds to the memo each time that it comes.
struct SpelledList {
    stack: Value,
    entries: Box<[Packed]>,
}

#[derive(Default)]
pub struct Memo {
    entries: Entries,
    /// A [`Kind::Stack`] for a list of references, and otherwise a [`Kind::List`] that indexes `spelled`. The same
    /// bytes mean the same list only for as long as the entries that they refer to stay the same.
    lists: Map<ListHash, Packed>,
    spelled: Vec<SpelledList>,
}

impl Memo {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn held_bytes(&self) -> usize {
        self.entries.held_bytes()
    }

    /// Saves memory. No record may be half read.
    #[inline]
    pub fn pack(&mut self) {
        self.entries.pack();
    }

    /// `None` if the pickle never wrote the entry.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        let value = self.packed(index)?.unpack();
        if value.kind == Kind::Unset {
            return None;
        }
        Some(Value {
            shared: true,
            ..value
        })
    }

    /// Cheaper than [`Self::get`], but the entry may be [`Kind::Unset`].
    #[inline(always)]
    pub fn packed(&self, index: usize) -> Option<Packed> {
        self.entries.get(index)
    }

    /// Writes any entry. `offset` is how many bytes have been read.
    pub fn put(&mut self, index: usize, value: Value, offset: u64) -> Result<()> {
        OBJECTS.check(index as u64)?;
        if index as u64 > offset + INDEX_SLACK {
            return Err(ReadError::Limit(format!(
                "memo index {index} is far beyond what {offset} bytes can hold"
            )));
        }
        if index >= self.entries.len() {
            self.entries.resize(index + 1);
        }
        self.update(index, value);
        Ok(())
    }

    /// Rewrites an existing entry, as when a container that was memoized while empty has been filled.
    pub fn update(&mut self, index: usize, mut value: Value) {
        // An open dict's items belong to its place on the stack; a reference to it can only be a cycle.
        if value.kind == Kind::OpenDict {
            value = Value::OTHER;
        }
        let old = self.packed(index).unwrap_or_default();
        self.entries.set(index, value.pack());
        let was_unfinished = matches!(
            old.unpack().kind,
            Kind::Unset | Kind::EmptyList | Kind::EmptyDict | Kind::Object | Kind::List
        );
        // Some known list may refer to the old value.
        if !was_unfinished {
            self.lists = Map::default();
        }
    }

    /// Adds an entry at the end. The caller checks the limit on their number.
    #[inline(always)]
    pub fn append(&mut self, value: Value) -> Slot {
        let slot = Slot(Some(self.entries.len()));
        self.entries.push(value.pack());
        slot
    }

    #[inline(always)]
    pub fn append_all(&mut self, entries: &[Packed]) {
        entries.iter().for_each(|&entry| self.entries.push(entry));
    }

    /// Stores what an appended container has become.
    #[inline(always)]
    pub fn fill(&mut self, slot: Slot, value: Value) {
        if let Slot(Some(index)) = slot {
            self.entries.set(index, value.pack());
        }
    }

    /// Undoes appends. The general decoder then makes the same entries, so the known lists stay true.
    pub fn truncate(&mut self, len: usize) {
        self.entries.resize(len);
    }

    /// The stack of a list that has been seen before. Adds the entries that reading it again would.
    #[inline(always)]
    pub fn repeat_list(&mut self, hash: &ListHash) -> Option<Value> {
        let known = self.lists.get(hash)?.unpack();
        if known.kind == Kind::Stack {
            return Some(known);
        }
        let spelled = &self.spelled[known.index()];
        for &entry in &spelled.entries {
            self.entries.push(entry);
        }
        Some(spelled.stack)
    }

    /// `stack` was read from a list that added the entries from `first_entry` on.
    pub fn remember_list(&mut self, hash: ListHash, stack: Value, first_entry: usize) {
        let added: Box<[Packed]> = (first_entry..self.len())
            .filter_map(|index| self.packed(index))
            .collect();
        if added.is_empty() {
            self.lists.insert(hash, stack.pack());
            return;
        }
        let place = Value::new(Kind::List, self.spelled.len() as u64);
        self.lists.insert(hash, place.pack());
        self.spelled.push(SpelledList {
            stack,
            entries: added,
        });
    }
}

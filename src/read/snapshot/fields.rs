//! The known keys of one dict, in a table that is indexed by key.

use super::words::KEY_COUNT;
use super::{Key, Kind, Packed, Value};
use crate::model::{StackId, StrId};

/// Few enough that clearing the kinds is one or two writes.
const SLOTS: usize = 64;
/// Takes the value of every key that we do not use, so that setting a field needs no branch.
const UNKNOWN_KEY_SLOT: usize = KEY_COUNT;

const _: () = assert!(UNKNOWN_KEY_SLOT < SLOTS, "every key needs a slot");

/// It is reused from dict to dict: only the kinds are cleared.
#[derive(Clone)]
pub struct Fields {
    /// [`Kind::Unset`] where the key is absent.
    kinds: [Kind; SLOTS],
    data: [u64; SLOTS],
    /// The `frames` list came from the pickle's memo, so an earlier object holds it too.
    pub frames_shared: bool,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            kinds: [Kind::Unset; SLOTS],
            data: [0; SLOTS],
            frames_shared: false,
        }
    }
}

impl Fields {
    #[inline]
    pub fn clear(&mut self) {
        self.kinds = [Kind::Unset; SLOTS];
    }

    #[inline]
    pub fn set(&mut self, key: Packed, value: Value) {
        let slot = key.string_id().min(UNKNOWN_KEY_SLOT);
        self.kinds[slot] = value.kind;
        self.data[slot] = value.data;
        if slot == Key::Frames as usize {
            self.frames_shared = value.shared;
        }
    }

    /// Replaces the contents with alternating keys and values.
    pub fn load(&mut self, pairs: &[Value]) {
        self.clear();
        for [key, value] in pairs.as_chunks().0 {
            self.set(key.pack(), *value);
        }
    }

    #[inline]
    pub fn has(&self, key: Key) -> bool {
        self.kinds[key as usize] != Kind::Unset
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<Value> {
        match self.kinds[key as usize] {
            Kind::Unset => None,
            kind => Some(Value::new(kind, self.data[key as usize])),
        }
    }

    /// The value's data, if it is of this kind.
    #[inline]
    pub fn of_kind(&self, key: Key, kind: Kind) -> Option<u64> {
        if self.kinds[key as usize] == kind {
            Some(self.data[key as usize])
        } else {
            None
        }
    }

    #[inline]
    pub fn int(&self, key: Key) -> Option<u64> {
        self.of_kind(key, Kind::Int)
    }

    /// Empty if absent.
    #[inline]
    pub fn str(&self, key: Key) -> StrId {
        StrId(self.of_kind(key, Kind::Str).unwrap_or(0) as u32)
    }

    /// Empty if absent.
    #[inline]
    pub fn stack(&self, key: Key) -> StackId {
        StackId(self.of_kind(key, Kind::Stack).unwrap_or(0) as u32)
    }

    pub fn flag(&self, key: Key) -> bool {
        self.get(key)
            .is_some_and(|value| matches!(value.kind, Kind::Bool | Kind::Int) && value.data != 0)
    }
}

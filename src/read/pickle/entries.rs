//! The entries of a pickle's memo. Python memoizes every object, and an event has three or four, so a plain list of
//! them would be a quarter of all our memory. Most follow from their place, and are kept as one bit:
//!
//! ```text
//! entry       event 7   "N/A"   pool   stack 3   event 8   "N/A"   pool   event 9
//! events      1         0       0      0         1         0       0      1         counted from 7
//! absent      0         1       0      0         0         1       0      0
//! pools       0         0       1      0         0         0       1      0
//! stored                               stack 3
//! ```

use crate::model::Map;
use crate::read::snapshot::{Kind, Packed, Value};

const GROUP: usize = u64::BITS as usize;
/// The first entries hold the keys and most frames, which are read all the time. They stay a plain list.
const HEAD: usize = 1 << 16;
/// So do at least this many of the last: a free refers to the list of frames just before it.
const TAIL: usize = 1 << 13;

#[derive(Default)]
pub struct Entries {
    /// The first [`HEAD`] entries, and then all that follow the `groups`.
    plain: Vec<Packed>,
    groups: Vec<Group>,
    /// The entries of the groups that are not kept as a bit.
    stored: Vec<Packed>,
    /// The entries of the groups that the pickle has written again, by index.
    rewritten: Map<usize, Packed>,
}

/// [`GROUP`] entries, with one bit for each in every mask.
struct Group {
    events: u64,
    absent_texts: u64,
    default_pools: u64,
    first_event: u32,
    first_stored: u32,
}

impl Entries {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.plain.len() + self.grouped()
    }

    #[inline(always)]
    fn grouped(&self) -> usize {
        self.groups.len() * GROUP
    }

    /// As a plain list, so that the limit on it does not depend on how well a file packs.
    pub fn held_bytes(&self) -> usize {
        self.len() * size_of::<Packed>()
    }

    /// `None` for an entry of a group.
    #[inline(always)]
    fn plain_place(&self, index: usize) -> Option<usize> {
        if index < HEAD {
            Some(index)
        } else if index >= HEAD + self.grouped() {
            Some(index - self.grouped())
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Packed> {
        match self.plain_place(index) {
            Some(place) => self.plain.get(place).copied(),
            None => Some(self.of_group(index)),
        }
    }

    #[inline(never)]
    fn of_group(&self, index: usize) -> Packed {
        if !self.rewritten.is_empty()
            && let Some(&entry) = self.rewritten.get(&index)
        {
            return entry;
        }
        let group = &self.groups[(index - HEAD) / GROUP];
        let bit = 1 << ((index - HEAD) % GROUP);
        let earlier = |mask: u64| (mask & (bit - 1)).count_ones();
        let implied = group.events | group.absent_texts | group.default_pools;
        if implied & bit == 0 {
            self.stored[(group.first_stored + earlier(!implied)) as usize]
        } else if group.events & bit != 0 {
            event(group.first_event + earlier(group.events))
        } else if group.absent_texts & bit != 0 {
            Value::ABSENT_TEXT.pack()
        } else {
            Value::DEFAULT_POOL.pack()
        }
    }

    /// The entry exists.
    #[inline(always)]
    pub fn set(&mut self, index: usize, entry: Packed) {
        match self.plain_place(index) {
            Some(place) => self.plain[place] = entry,
            None => _ = self.rewritten.insert(index, entry),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, entry: Packed) {
        self.plain.push(entry);
    }

    /// New entries are unset. It may drop only those that were added since the last [`Self::pack`].
    pub fn resize(&mut self, len: usize) {
        self.plain.resize(len - self.grouped(), Packed::default());
    }

    /// Moves the entries between the head and the tail into groups, once there are many.
    #[inline]
    pub fn pack(&mut self) {
        if self.plain.len() >= HEAD + 4 * TAIL {
            self.pack_now();
        }
    }

    #[inline(never)]
    fn pack_now(&mut self) {
        let (whole, _) = self.plain[HEAD..self.plain.len() - TAIL].as_chunks();
        for entries in whole {
            self.groups.push(Group::of(entries, &mut self.stored));
        }
        self.plain.drain(HEAD..HEAD + whole.len() * GROUP);
    }
}

#[inline(always)]
fn event(id: u32) -> Packed {
    Value::new(Kind::Event, id.into()).pack()
}

impl Group {
    fn of(entries: &[Packed; GROUP], stored: &mut Vec<Packed>) -> Self {
        let first_event = entries
            .iter()
            .map(|entry| entry.unpack())
            .find(|value| value.kind == Kind::Event)
            .map_or(0, |value| value.data as u32);
        let mut group = Self {
            events: 0,
            absent_texts: mask_of(entries, Value::ABSENT_TEXT.pack()),
            default_pools: mask_of(entries, Value::DEFAULT_POOL.pack()),
            first_event,
            first_stored: stored.len() as u32,
        };
        let mut others = !(group.absent_texts | group.default_pools);
        let mut next_event = first_event;
        while others != 0 {
            let place = others.trailing_zeros();
            others &= others - 1;
            let entry = entries[place as usize];
            if entry == event(next_event) {
                group.events |= 1 << place;
                next_event += 1;
            } else {
                stored.push(entry);
            }
        }
        group
    }
}

#[inline(always)]
fn mask_of(entries: &[Packed; GROUP], wanted: Packed) -> u64 {
    // The compiler compares many at once into 32 bits, but not into 64.
    let half = |entries: &[Packed]| {
        let places = entries.iter().enumerate();
        places.fold(0u32, |mask, (place, &entry)| {
            mask | u32::from(entry == wanted) << place
        })
    };
    let (low, high) = entries.split_at(GROUP / 2);
    u64::from(half(low)) | u64::from(half(high)) << (GROUP / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_entries_read_as_a_plain_list_does() {
        let (mut entries, mut expected) = (Entries::default(), Vec::new());
        for id in 0..60_000 {
            // Now and then an event is out of order, or has no text.
            let mut added = vec![event(if id % 97 == 0 { id / 2 } else { id })];
            if id % 5 != 0 {
                added.extend([Value::ABSENT_TEXT.pack(), Value::DEFAULT_POOL.pack()]);
            }
            if id % 3 == 0 {
                added.push(Value::new(Kind::Stack, (id % 11).into()).pack());
            }
            for entry in added {
                entries.push(entry);
                expected.push(entry);
            }
            entries.pack();
        }
        assert!(entries.grouped() > HEAD);
        for index in (0..expected.len()).step_by(1001) {
            entries.set(index, Value::NONE.pack());
            expected[index] = Value::NONE.pack();
        }
        assert_eq!(entries.len(), expected.len());
        for index in 0..=expected.len() {
            assert!(
                entries.get(index) == expected.get(index).copied(),
                "{index}"
            );
        }
    }
}

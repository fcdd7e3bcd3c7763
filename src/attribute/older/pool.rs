//! Blocks by their size.

use std::collections::BTreeMap;

use crate::attribute::Clues;

/// One part in this of a set's bytes may fit no pattern, since buffers and outputs share some of the weights' sizes.
const STRAY_SHARE: u64 = 5;

/// How many blocks there are of each size, smallest first. No count is zero.
#[derive(Clone, Default)]
pub struct Counts(BTreeMap<u64, u64>);

impl Counts {
    pub fn add(&mut self, size: u64, count: u64) {
        if count > 0 {
            *self.0.entry(size).or_default() += count;
        }
    }

    pub fn of(&self, size: u64) -> u64 {
        self.0.get(&size).copied().unwrap_or(0)
    }

    /// Each size with its count.
    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().map(|(&size, &count)| (size, count))
    }

    pub fn distinct(&self) -> usize {
        self.0.len()
    }

    pub fn bytes(&self) -> u64 {
        self.iter()
            .map(|(size, count)| size.saturating_mul(count))
            .fold(0, u64::saturating_add)
    }

    /// The sizes whose size and count are `wanted`.
    pub fn only(&self, wanted: impl Fn(u64, u64) -> bool) -> Self {
        self.iter()
            .filter(|&(size, count)| wanted(size, count))
            .collect()
    }

    /// Whether `holds` of the size and count of nearly all the bytes, and there are some.
    pub fn mostly(&self, holds: impl Fn(u64, u64) -> bool) -> bool {
        let total = self.bytes();
        total > 0 && self.only(holds).bytes() >= total - total / STRAY_SHARE
    }

    /// One of `copies` equal sets. A size that they cannot share evenly is left out.
    pub fn one_of(&self, copies: u64) -> Self {
        self.iter()
            .filter(|(_, count)| count.is_multiple_of(copies))
            .map(|(size, count)| (size, count / copies))
            .collect()
    }
}

impl FromIterator<(u64, u64)> for Counts {
    fn from_iter<Pairs: IntoIterator<Item = (u64, u64)>>(pairs: Pairs) -> Self {
        let mut counts = Self::default();
        for (size, count) in pairs {
            counts.add(size, count);
        }
        counts
    }
}

/// Blocks that wait for a category: by requested size, their indices in the history.
pub struct Pool(BTreeMap<u64, Vec<usize>>);

impl Pool {
    pub fn new(clues: &Clues, indices: impl Iterator<Item = usize>) -> Self {
        let mut by_size: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for index in indices {
            let size = clues.allocation(index).requested;
            by_size.entry(size).or_default().push(index);
        }
        for blocks in by_size.values_mut() {
            blocks.sort_by_key(|&index| clues.allocation(index).address);
        }
        Self(by_size)
    }

    pub fn counts(&self) -> Counts {
        let sizes = self.0.iter();
        sizes
            .map(|(&size, blocks)| (size, blocks.len() as u64))
            .collect()
    }

    /// Removes as many of the `wanted` blocks as there are. The highest addresses go first: the driver mostly hands
    /// those out first, and weights are made before all else.
    pub fn take(&mut self, wanted: &Counts) -> Vec<usize> {
        let mut taken = Vec::new();
        for (size, count) in wanted.iter() {
            if let Some(blocks) = self.0.get_mut(&size) {
                taken.extend(blocks.drain(blocks.len().saturating_sub(count as usize)..));
            }
        }
        taken
    }
}

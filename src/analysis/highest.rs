//! Finds the first highest level of any range in logarithmic time, since annotations nest and overlap.
//!
//! Each tier keeps the winner of every `FAN` entries of the tier below. A range is its ragged ends, which are
//! scanned, and a middle that is whole entries of the tier above. With a fan of 2, for the range 1 to 6:
//!
//! ```text
//! levels    3 [1] 4  1  5  9 [2] 6
//! tier 1     3    [4]   [9]    6
//! ```

use std::cmp::Reverse;
use std::ops::Range;

/// The tiers then take a sixtieth of the levels' memory, and a scan of one end stays within a few cache lines.
const FAN: usize = 64;

pub struct Highest<'a> {
    levels: &'a [u64],
    /// Tiers 1 and up, as positions in `levels`. Tier 0 is the levels themselves.
    tiers: Vec<Vec<usize>>,
}

impl<'a> Highest<'a> {
    pub fn new(levels: &'a [u64]) -> Self {
        let mut highest = Self {
            levels,
            tiers: Vec::new(),
        };
        let mut length = levels.len();
        while length > FAN {
            let below = highest.tiers.len();
            let winner = |from: usize| highest.scan(below, from..length.min(from + FAN));
            let tier: Vec<usize> = (0..length).step_by(FAN).filter_map(winner).collect();
            length = tier.len();
            highest.tiers.push(tier);
        }
        highest
    }

    /// The position of the first highest level from `first` to `last`, both included.
    pub fn within(&self, first: usize, last: usize) -> usize {
        self.search(0, first..last + 1).unwrap_or(first)
    }

    /// The position of the first highest level among `positions`.
    pub fn among(&self, positions: impl Iterator<Item = usize>) -> Option<usize> {
        positions.max_by_key(|&position| (self.levels[position], Reverse(position)))
    }

    fn search(&self, tier: usize, entries: Range<usize>) -> Option<usize> {
        let middle = entries.start.div_ceil(FAN)..entries.end / FAN;
        if tier == self.tiers.len() || middle.is_empty() {
            return self.scan(tier, entries);
        }
        let winners = [
            self.scan(tier, entries.start..middle.start * FAN),
            self.scan(tier, middle.end * FAN..entries.end),
            self.search(tier + 1, middle),
        ];
        self.among(winners.into_iter().flatten())
    }

    fn scan(&self, tier: usize, entries: Range<usize>) -> Option<usize> {
        if tier == 0 {
            self.among(entries)
        } else {
            self.among(self.tiers[tier - 1][entries].iter().copied())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::first_highest;

    #[test]
    fn tiers_find_what_a_plain_scan_finds() {
        let levels: Vec<u64> = (0..9000u64)
            .map(|i| i.wrapping_mul(2_654_435_761) % 1009)
            .collect();
        let highest = Highest::new(&levels);
        for first in (0..levels.len()).step_by(331) {
            for last in (first..levels.len()).step_by(257) {
                assert_eq!(
                    highest.within(first, last),
                    first + first_highest(&levels[first..=last]).0.index()
                );
            }
        }
    }
}

//! Decides whether one call path's live memory keeps growing.
//!
//! It does if its number of blocks rises steadily, or else if its bytes rise at nearly every step, as when one
//! block is made anew and ever larger. The changes in blocks over six steps:
//!
//! ```text
//! +1 +1 +1 +1 +1 +1    a leak
//!  0 +1  0 +1  0 +1    a leak, at every other step
//! +1 +1 +1  0  0  0    warm-up: it has stopped
//! +1 +1 -2 +1 +1 -1    a buffer that is emptied
//! ```
//!
//! And the changes in MiB of a single block:
//!
//! ```text
//! +4 +4 +4 +5 +4 +4    a leak, as from `history = torch.cat([history, row])`
//! +9 +1 +6 +2 +1 +7    batches that happened to get longer: too uneven for so few steps
//! ```

use std::ops::Range;

use crate::analysis::Amount;

/// Two rises may be warm-up. Where a trace has only two intervals, more blocks in both will do, or else bytes that rise
/// by exactly as much in both.
const MIN_RISES: usize = 3;
/// The allocator's smallest block. A tensor that gains less in a step is a row of counts or of tokens.
const MIN_BYTES_PER_STEP: u64 = 512;
/// Batches of varying size often rise for a few steps by chance, but not by even amounts, and not this often.
const MIN_UNEVEN_RISES: usize = 7;
/// Rises are even if the largest is at most one part in this above the smallest. Rounding moves equal
/// rises by less, and the sizes of batches vary by more.
const EVEN_WITHIN: i64 = 2;
/// A leak may give back one part in this of all that it gained, as at the end of an epoch. A buffer that is
/// emptied gives back half or more.
const MAY_LOSE: i64 = 4;
/// In a trace of this many intervals, the next rise may be one step late, since the last step is often cut short.
/// In a shorter one, one step without a rise is too much of the evidence that it has stopped.
const LONG_TRACE: usize = 12;

/// How a call path's live memory at one step's mark differs from that at the mark before.
#[derive(Clone, Copy)]
struct Change {
    step: usize,
    bytes: i64,
    blocks: i64,
}

/// The changes of one call path, in no order. A step may have several.
#[derive(Default)]
pub struct Ledger(Vec<Change>);

impl Ledger {
    /// Enters a block that is live at the marks of `steps`.
    pub fn add_block(&mut self, size: u64, steps: Range<usize>) {
        self.add(Change {
            step: steps.start,
            bytes: size as i64,
            blocks: 1,
        });
        self.add(Change {
            step: steps.end,
            bytes: -(size as i64),
            blocks: -1,
        });
    }

    /// A path's blocks mostly come and go at the same two steps, so merging with the last two entries keeps the
    /// ledger short.
    fn add(&mut self, change: Change) {
        let mut last_two = self.0.iter_mut().rev().take(2);
        match last_two.find(|entry| entry.step == change.step) {
            Some(entry) => {
                entry.bytes += change.bytes;
                entry.blocks += change.blocks;
            }
            None => self.0.push(change),
        }
    }

    /// One change per step that has any, in order. Step 0 has no mark before it, and is left out.
    fn net_changes(mut self, intervals: usize) -> Vec<Change> {
        self.0
            .retain(|change| (1..=intervals).contains(&change.step));
        self.0.sort_unstable_by_key(|change| change.step);
        let mut net = Self::default();
        for change in self.0 {
            net.add(change);
        }
        net.0
    }

    /// `None` unless it grows steadily up to the end. `intervals` is one less than the number of marks.
    pub fn growth_per_step(self, intervals: usize) -> Option<Amount> {
        let changes = self.net_changes(intervals);
        let rise = match steady_rise(&changes, |change| change.blocks, intervals) {
            Some(rise) => rise,
            None if is_one_growing_block(&changes, intervals) => {
                steady_rise(&changes, |change| change.bytes, intervals)?
            }
            None => return None,
        };
        // The first rise often holds what is made only once, so the mean starts after it.
        let later = changes
            .iter()
            .filter(|change| change.step > rise.first_step);
        let bytes: i64 = later.clone().map(|change| change.bytes).sum();
        let blocks: i64 = later.map(|change| change.blocks).sum();
        let steps = (rise.last_step - rise.first_step) as u64;
        if bytes <= 0 || blocks <= 0 && bytes as u64 / steps < MIN_BYTES_PER_STEP {
            return None;
        }
        Some(Amount::new(
            bytes as u64 / steps,
            (blocks.max(0) as u64).div_ceil(steps),
        ))
    }
}

/// The first and the last of the steps at which something rose. They differ.
struct Rise {
    first_step: usize,
    last_step: usize,
}

/// `None` unless `amount` rises often, seldom falls, and has not stopped rising.
fn steady_rise(changes: &[Change], amount: fn(&Change) -> i64, intervals: usize) -> Option<Rise> {
    let rises: Vec<&Change> = changes.iter().filter(|change| amount(change) > 0).collect();
    let [first, .., last] = rises[..] else {
        return None;
    };
    let rises_often = rises.len() >= MIN_RISES.min(intervals);

    let gained: i64 = rises.iter().map(|change| amount(change)).sum();
    let kept: i64 = changes.iter().map(amount).sum();
    let seldom_falls = kept >= gained - gained / MAY_LOSE;

    // Rises at steps 2, 5 and 8 have a period of 3. The next is due at 11, so they have stopped if there is a step 11.
    let period = (last.step - first.step).div_ceil(rises.len() - 1);
    let grace = if intervals >= LONG_TRACE { 1 } else { 0 };
    let next_rise_is_past_the_end = last.step + period + grace > intervals;

    if rises_often && seldom_falls && next_rise_is_past_the_end {
        Some(Rise {
            first_step: first.step,
            last_step: last.step,
        })
    } else {
        None
    }
}

/// Whether the bytes rise at every step but one at most, and too regularly or too often for chance.
fn is_one_growing_block(changes: &[Change], intervals: usize) -> bool {
    let rises: Vec<i64> = changes
        .iter()
        .map(|change| change.bytes)
        .filter(|&bytes| bytes > 0)
        .collect();
    if let ([first, second], 2) = (&rises[..], intervals) {
        return first == second;
    }
    // The first rise may be a whole prompt, where the others are one token each.
    let compared = &rises[usize::from(rises.len() > MIN_RISES)..];
    let (Some(smallest), Some(&largest)) = (compared.iter().min(), compared.iter().max()) else {
        return false;
    };
    let is_even = largest <= smallest + smallest / EVEN_WITHIN;
    let needed = if is_even { MIN_RISES } else { MIN_UNEVEN_RISES };
    rises.len() >= needed && rises.len() + 1 >= intervals
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The growth of a path whose 100-byte blocks change in number by `changes`, from step 1 on.
    fn bytes_per_step(changes: &[i64]) -> Option<u64> {
        let entries = (1..).zip(changes).map(|(step, &blocks)| Change {
            step,
            bytes: blocks * 100,
            blocks,
        });
        Some(
            Ledger(entries.collect())
                .growth_per_step(changes.len())?
                .bytes,
        )
    }

    #[test]
    fn the_examples_of_this_file_hold() {
        assert_eq!(bytes_per_step(&[1, 1, 1, 1, 1, 1]), Some(100));
        assert_eq!(bytes_per_step(&[0, 1, 0, 1, 0, 1]), Some(50));
        assert_eq!(bytes_per_step(&[1, 1, 1, 0, 0, 0]), None);
        assert_eq!(bytes_per_step(&[1, 1, -2, 1, 1, -1]), None);
    }
}

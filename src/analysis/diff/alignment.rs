//! Pairs the lines of one file at two revisions.
//!
//! An edit shifts every line below it by the same amount, and lines keep their order and mostly what they call. So
//! the best pairing is the one with most pairs that look alike, and with fewest changes of shift.
//!
//! ```text
//! before   10 conv             11 relu   12 pool
//! after    10 conv   11 norm   12 relu   13 pool      one change of shift explains it: line 11 was added
//!
//! before   10 mm   14 mm           30 mm
//! after    10 mm           20 mm   30 mm              30 has not moved, so 14 and 20 are two lines
//! ```

use std::hash::Hash;

use super::lines::Line;
use crate::model::Map;

/// Aligning a file takes the product of its two sizes. Past this, lines are matched as they stand.
const MAX_ALIGNMENT: usize = 1 << 20;

/// The points that a pair of lines of one function scores.
const FOR_ANY_PAIR: i64 = 10;
/// The best sign, since it outlasts both edits and changes of size.
const FOR_SAME_CALLEES: i64 = 10;
/// A weak sign: when sizes double, one line's new size is often another's old one.
const FOR_SAME_BYTES: i64 = 4;
/// At most. It breaks ties.
const FOR_CLOSE_BYTES: f64 = 2.0;
/// What a change of shift costs. A pair that looks alike pays for one change, but not for one there and one back.
const FOR_NEW_SHIFT: i64 = 15;

/// Positions in the lines before and in the lines after.
#[derive(Clone, Copy)]
pub struct Pair {
    pub old: usize,
    pub new: usize,
}

/// The best pairing that ends in one pair.
#[derive(Clone, Copy)]
struct Ending {
    /// `None` for the empty pairing.
    pair: Option<Pair>,
    score: i64,
    /// The position of the ending that it extends.
    previous: usize,
}

/// The position of the empty pairing among the endings.
const EMPTY: usize = 0;

/// Both sides are in the order of their places.
pub fn align<'a>(old: &[&Line<'a>], new: &[&Line<'a>]) -> Vec<Pair> {
    let old_places = old.iter().map(|line| line.place());
    let is_unchanged = old_places.eq(new.iter().map(|line| line.place()));
    if is_unchanged || old.len().saturating_mul(new.len()) > MAX_ALIGNMENT {
        return by_key(old, new, |line| Some(line.place()));
    }
    let mut endings = vec![Ending {
        pair: None,
        score: 0,
        previous: EMPTY,
    }];
    // Both hold endings in earlier lines of `old`: the best within the first `n` lines of `new`, and the last by shift.
    let mut best_within = vec![EMPTY; new.len() + 1];
    let mut by_shift: Map<i64, usize> = Map::from_iter([(0, EMPTY)]);
    for (i, old_line) in old.iter().enumerate() {
        let mut next_best = best_within.clone();
        for (j, new_line) in new.iter().enumerate() {
            if old_line.function == new_line.function {
                let shift = i64::from(new_line.label.line) - i64::from(old_line.label.line);
                let mut previous = best_within[j];
                let mut score = endings[previous].score - FOR_NEW_SHIFT;
                if let Some(&same) = by_shift.get(&shift)
                    && endings[same].pair.is_none_or(|at| at.old < i && at.new < j)
                    && endings[same].score >= score
                {
                    (previous, score) = (same, endings[same].score);
                }
                score += likeness(old_line, new_line);
                by_shift.insert(shift, endings.len());
                if score > endings[next_best[j + 1]].score {
                    next_best[j + 1] = endings.len();
                }
                endings.push(Ending {
                    pair: Some(Pair { old: i, new: j }),
                    score,
                    previous,
                });
            }
            if endings[next_best[j]].score > endings[next_best[j + 1]].score {
                next_best[j + 1] = next_best[j];
            }
        }
        best_within = next_best;
    }
    let mut pairs = Vec::new();
    let mut ending = endings[best_within[new.len()]];
    while let Some(pair) = ending.pair {
        pairs.push(pair);
        ending = endings[ending.previous];
    }
    pairs
}

/// Pairs the lines that have the same key, in their order. A line with no key gets no pair.
pub fn by_key<'l, 'a, K: Hash + Eq>(
    old: &[&'l Line<'a>],
    new: &[&'l Line<'a>],
    key: impl Fn(&'l Line<'a>) -> Option<K>,
) -> Vec<Pair> {
    let mut waiting: Map<K, Vec<usize>> = Map::default();
    for (position, line) in old.iter().enumerate().rev() {
        if let Some(key) = key(line) {
            waiting.entry(key).or_default().push(position);
        }
    }
    let mut pairs = Vec::new();
    for (new, line) in new.iter().enumerate() {
        if let Some(old) = key(line).and_then(|key| waiting.get_mut(&key)?.pop()) {
            pairs.push(Pair { old, new });
        }
    }
    pairs
}

fn likeness(old: &Line, new: &Line) -> i64 {
    let closeness = old.bytes.min(new.bytes) as f64 / old.bytes.max(new.bytes).max(1) as f64;
    let mut score = FOR_ANY_PAIR + (closeness * FOR_CLOSE_BYTES) as i64;
    if old.callees == new.callees {
        score += FOR_SAME_CALLEES;
    }
    if old.bytes == new.bytes {
        score += FOR_SAME_BYTES;
    }
    score
}

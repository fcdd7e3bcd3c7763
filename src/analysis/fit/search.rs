//! Chooses each trial from those before it, until two neighbouring values settle the answer.
//!
//! The largest value that fits and the smallest above it that does not enclose the answer. Every trial lies between
//! them, where the peaks so far say that memory runs out:
//!
//! ```text
//!     8  fits
//!    64  fits        Two peaks give a line, which reaches the capacity at 1,412.
//! 1,412  too large   Fragmentation takes a little more than at 64.
//! 1,405  fits
//! 1,406  too large
//! ```

use super::{Conclusion, Finding, Trial, estimate};

/// The first of these at which the program runs starts the search. 8 suits a batch norm, which refuses 1, and most
/// rules of divisibility. The others suit a program that takes only very small values, or none that small.
const FIRST_VALUES: [u64; 3] = [8, 1, 256];
/// How many times the largest value so far a trial may be: before any tensor has been seen to grow, and after. A
/// wild guess could fill the host's memory, where the program's data is real.
const BLIND_LEAP: u64 = 8;
const LEAP: u64 = 32;
/// Lengths are often padded to a multiple of 64 or 128, so smaller values may give the same tensors by chance.
const MIN_LEVEL_VALUE: u64 = 512;
/// No GPU has this many bytes.
const MAX_VALUE: u64 = 1 << 40;
/// After this many trials, every second one halves the range, so that misleading peaks cannot drag the search out.
const TRUSTED_TRIALS: usize = 8;
/// Few tables of positions are shorter.
const MIN_TABLE_LENGTH: u64 = 64;

pub struct Search {
    /// The bytes that PyTorch can reserve.
    pub capacity: u64,
    /// Only its multiples are tried.
    pub unit: u64,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Try(u64),
    Conclude(Conclusion),
    /// The program failed at every value, for another reason than memory.
    GiveUp,
}

impl Search {
    pub fn next(&self) -> Next {
        let Some(smallest_run) = self.runs().map(|trial| trial.value).min() else {
            let mut values = FIRST_VALUES
                .into_iter()
                .map(|value| value.next_multiple_of(self.unit));
            let untried = values.find(|&value| self.trials.iter().all(|t| t.value != value));
            return untried.map_or(Next::GiveUp, Next::Try);
        };
        let stride = self.stride(smallest_run);
        let on_stride = || self.trials.iter().filter(|t| t.value % stride == 0);
        let best = self.fitting().last().map(|trial| trial.value);
        // A program may refuse small values, as a batch norm refuses 1.
        let refused = on_stride().filter(|trial| trial.value < smallest_run);
        let low = best.or(refused.map(|trial| trial.value).max()).unwrap_or(0);
        let above = on_stride().filter(|trial| trial.value > low);
        let Some(high) = above.min_by_key(|trial| trial.value) else {
            return self.go_higher(low, stride);
        };
        if high.value > low + stride {
            return Next::Try(self.between(low, high, stride));
        }
        let next = high.value;
        Next::Conclude(match (best, high.finding) {
            (None, _) => Conclusion::NoneFits { smallest: next },
            (Some(best), Finding::Fails) => Conclusion::FailsAbove { best, next },
            (Some(best), _) => Conclusion::Largest { best, next },
        })
    }

    /// The trials that did not fail for another reason than memory.
    fn runs(&self) -> impl Iterator<Item = &Trial> {
        self.trials.iter().filter(|trial| trial.fits().is_some())
    }

    /// In order of value, since each trial lies above all that fit before it.
    fn fitting(&self) -> Vec<&Trial> {
        self.runs().filter(|t| t.fits() == Some(true)).collect()
    }

    /// The step between the values that the program seems to take.
    ///
    /// If 8 and 64 ran and 1,373 failed, it may want even values. Should 1,372 fail too, it may want multiples of 8.
    /// Should 1,368 fail as well, no such rule explains the failures, and they are a ceiling.
    fn stride(&self, smallest_run: u64) -> u64 {
        let failures = self
            .trials
            .iter()
            .filter(|trial| trial.fits().is_none() && trial.value > smallest_run);
        let explains = |stride: &u64| {
            self.runs().all(|trial| trial.value % stride == 0)
                && failures.clone().all(|trial| trial.value % stride != 0)
        };
        let doubled = std::iter::successors(Some(self.unit), |stride| stride.checked_mul(2));
        let mut strides = doubled.take_while(|&stride| stride <= smallest_run);
        strides.find(explains).unwrap_or(self.unit)
    }

    /// For when `best` fits and no larger value has been tried.
    fn go_higher(&self, best: u64, stride: u64) -> Next {
        let fitting = self.fitting();
        let is_level = match fitting.as_slice() {
            [.., before, last] => {
                last.value >= before.value * BLIND_LEAP && are_alike(before, last)
            }
            _ => false,
        };
        if is_level && best >= MIN_LEVEL_VALUE || best >= MAX_VALUE {
            let peak = |trial: &Trial| trial.usage().map(|usage| usage.requested);
            return Next::Conclude(if fitting.iter().all(|t| peak(t) == peak(fitting[0])) {
                Conclusion::NoDifference { largest: best }
            } else {
                Conclusion::LevelsOff { best }
            });
        }
        let is_blind = is_level || fitting.len() == 1;
        let most = best * if is_blind { BLIND_LEAP } else { LEAP };
        let mut value = self.estimate().unwrap_or(most);
        if self.must_halve() {
            value = value.max(2 * best);
        }
        Next::Try((value / stride * stride).clamp(best + stride, most))
    }

    /// There is at least one multiple of `stride` between `low` and `high`.
    fn between(&self, low: u64, high: &Trial, stride: u64) -> u64 {
        let middle = low.midpoint(high.value);
        let estimate = self.estimate().filter(|_| !self.must_halve());
        let value = match (estimate, high.finding) {
            (Some(value), Finding::Fails) if value < high.value => value,
            (_, Finding::Fails) => below_ceiling(low, high.value),
            (Some(value), _) => value,
            (None, _) if low == 0 && Self::is_flat(&self.trials) => 0,
            (None, _) => middle,
        };
        (value / stride * stride).clamp(low + stride, high.value - stride)
    }

    /// Whether several trials all had the same peak, so that only the smallest value is still worth one.
    fn is_flat(trials: &[Trial]) -> bool {
        let usages = trials.iter().filter_map(Trial::usage);
        let peaks: Vec<u64> = usages.map(|usage| usage.requested).collect();
        peaks.len() > 1 && peaks.iter().all(|&peak| peak == peaks[0])
    }

    fn must_halve(&self) -> bool {
        self.trials.len() > TRUSTED_TRIALS && self.trials.len() % 2 == 1
    }

    /// The largest value that should fit. If the last three trials crept along one side of the answer, it is at least
    /// twice the last step further.
    fn estimate(&self) -> Option<u64> {
        let value = estimate::crossing(&self.trials, self.capacity)? as u64;
        let [.., first, second, last] = self.trials.as_slice() else {
            return Some(value);
        };
        let step = second.value.abs_diff(last.value);
        let step_before = first.value.abs_diff(second.value);
        let creeps = first.fits() == last.fits()
            && second.fits() == last.fits()
            && (step_before..=2 * step_before).contains(&step);
        Some(match last.fits() {
            Some(true) if creeps => value.max(last.value + 2 * step),
            Some(false) if creeps => value.min(last.value.saturating_sub(2 * step)),
            _ => value,
        })
    }
}

/// Whether the two made the same tensors and reached the same peak.
fn are_alike(one: &Trial, other: &Trial) -> bool {
    let figures = |trial: &Trial| {
        let usage = trial.usage()?;
        Some((usage.requested, usage.distinct_sizes))
    };
    figures(one) == figures(other)
}

/// A value between `low`, which runs, and `high`, at which the program fails. Its ceiling is most likely a power of
/// two, as a table of positions is: between 64 and 2,048 this gives 1,024, and if that runs, 1,025.
fn below_ceiling(low: u64, high: u64) -> u64 {
    let power = high.next_power_of_two() / 2;
    if power > low {
        power
    } else if power == low && low >= MIN_TABLE_LENGTH {
        low + 1
    } else {
        low.midpoint(high)
    }
}

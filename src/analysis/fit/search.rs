//! Chooses each trial from those before it, until two neighbouring values settle the answer.
//!
//! The largest value that fits and the smallest above it that does not enclose the answer. Every trial lies between
//! them, where memory should run out. A rehearsal of the program's requests tells that best, and else the peaks do:
//!
//! ```text
//!     8  fits
//!    64  fits        Two peaks give a line, which reaches the capacity at 1,412.
//! 1,412  too large   Fragmentation takes a little more than at 64.
//! 1,405  fits
//! 1,406  too large
//! ```

use super::curve::{Point, is_quadratic};
use super::rehearsal::Rehearsal;
use super::{Conclusion, Finding, Requests, Trial, estimate};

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
/// After this many trials, at least every second one halves the range or doubles the step, so that misleading peaks
/// cannot drag the search out.
const TRUSTED_TRIALS: usize = 8;
/// Three trials creep if the last step, and the span of all three, are less than one part in so many of the value.
/// A good curve gets there in two.
const CREEP_STEP: u64 = 100;
const CREEP_SPAN: u64 = 20;
/// Few tables of positions are shorter.
const MIN_TABLE_LENGTH: u64 = 64;

pub struct Search {
    /// The bytes that PyTorch can reserve.
    pub capacity: u64,
    /// Only its multiples are tried.
    pub unit: u64,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
    /// Those of the trials that the allocator's model can serve.
    pub requests: Vec<Requests>,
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
        let rehearsed = self.rehearsed(best, most + stride, stride);
        let mut value = rehearsed.or_else(|| self.estimate()).unwrap_or(most);
        match self.creep(true) {
            Some(step) if rehearsed.is_none() => value = value.max(best + 2 * step),
            _ if self.must_halve() => value = value.max(2 * best),
            _ => {}
        }
        Next::Try((value / stride * stride).clamp(best + stride, most))
    }

    /// There is at least one multiple of `stride` between `low` and `high`.
    fn between(&self, low: u64, high: &Trial, stride: u64) -> u64 {
        let is_ceiling = high.fits().is_none();
        // The model knows nothing of a ceiling, so it looks one step beyond.
        let end = high.value + if is_ceiling { stride } else { 0 };
        let rehearsed = self
            .rehearsed(low, end, stride)
            .filter(|_| !self.must_halve());
        let value = if is_ceiling {
            let estimate = rehearsed.or_else(|| self.estimate());
            estimate
                .filter(|&value| value < high.value && !self.must_halve())
                .unwrap_or_else(|| below_ceiling(low, high.value))
        } else {
            rehearsed.unwrap_or_else(|| self.by_peaks(low, high.value))
        };
        (value / stride * stride).clamp(low + stride, high.value - stride)
    }

    /// A value from `low` to `high`, which does not fit.
    fn by_peaks(&self, low: u64, high: u64) -> u64 {
        let middle = low.midpoint(high);
        let Some(value) = self.estimate() else {
            return if low == 0 && Self::is_flat(&self.trials) {
                0
            } else {
                middle
            };
        };
        let last_verdict = self.trials.last().and_then(Trial::fits);
        let creeps = last_verdict.and_then(|fits| self.creep(fits)).is_some();
        if self.trials.len() > TRUSTED_TRIALS && !creeps {
            return middle;
        }
        match (self.creep(true), self.creep(false)) {
            (Some(_), Some(_)) => middle,
            (Some(step), None) => value.max(middle.min(low + 2 * step)),
            (None, Some(step)) => value.min(middle.max(high.saturating_sub(2 * step))),
            (None, None) => value,
        }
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

    /// The edge that the allocator's model finds from `low` to `high`. `None` if there are too few requests to go by,
    /// or if it would have misjudged the trial at either end.
    fn rehearsed(&self, low: u64, high: u64, stride: u64) -> Option<u64> {
        let is_quadratic = is_quadratic(&Point::all(&self.trials));
        let rough = self.estimate().unwrap_or(high).clamp(low, high);
        let rehearsal = Rehearsal::near(rough, &self.requests, is_quadratic)?;
        let mut ends = self.runs().filter(|t| t.value == low || t.value == high);
        if ends.any(|end| end.fits() != Some(rehearsal.fits(end.value, self.capacity))) {
            return None;
        }
        Some(rehearsal.edge(low, high, stride, self.capacity))
    }

    /// The largest value that should fit, by the curve of the peaks.
    fn estimate(&self) -> Option<u64> {
        estimate::crossing(&self.trials, self.capacity).map(|value| value as u64)
    }

    /// The last step of the trials with the verdict `fits`, if they creep towards the answer since the curve is wrong
    /// about it. The next step from them should then be twice as long.
    fn creep(&self, fits: bool) -> Option<u64> {
        let side = self.runs().filter(|trial| trial.fits() == Some(fits));
        let values: Vec<u64> = side.map(|trial| trial.value).collect();
        // Each trial on one side lies nearer the answer than those before it.
        let [.., first, before, last] = *values.as_slice() else {
            return None;
        };
        let step = before.abs_diff(last);
        (step < last / CREEP_STEP && first.abs_diff(last) < last / CREEP_SPAN).then_some(step)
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

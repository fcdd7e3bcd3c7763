//! Memory as a line or a parabola over the value, drawn through the peaks of trials.

use super::{Trial, Usage};

/// Traffic is quadratic if its slope rises by this share from the smallest values to the largest. Padding and
/// rounded lengths bend a line by less.
const QUADRATIC_BEND: f64 = 0.02;

/// A trial whose real peaks are known.
#[derive(Clone, Copy)]
pub struct Point {
    pub value: f64,
    pub usage: Usage,
}

impl Point {
    /// In order of value.
    pub fn all(trials: &[Trial]) -> Vec<Self> {
        let mut points = Vec::new();
        for trial in trials {
            if let Some(&usage) = trial.usage().filter(|usage| usage.is_whole) {
                let value = trial.value as f64;
                points.push(Self { value, usage });
            }
        }
        points.sort_by(|one, other| one.value.total_cmp(&other.value));
        points
    }

    pub fn bytes(&self) -> f64 {
        self.usage.requested as f64
    }

    pub fn slope_to(&self, other: &Self) -> f64 {
        (other.bytes() - self.bytes()) / (other.value - self.value)
    }

    /// By their ratio, so that 10 is as far from 100 as 1,000 is.
    pub fn distance_to(&self, value: f64) -> f64 {
        (self.value / value).ln().abs()
    }
}

/// Whether some tensors grow with the square of the value. `points` are in order.
///
/// The peaks cannot tell: one that is flat at the optimizer's and then rises in a line bends just as a parabola does.
pub fn is_quadratic(points: &[Point]) -> bool {
    let [first, second, .., last] = points else {
        return false;
    };
    let slope = |from: &Point, to: &Point| {
        (to.usage.traffic as f64 - from.usage.traffic as f64) / (to.value - from.value)
    };
    let at_first = slope(first, second);
    at_first > 0.0 && slope(second, last) > at_first * (1.0 + QUADRATIC_BEND)
}

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Curve {
    pub fixed: f64,
    pub per_unit: f64,
    pub per_square: f64,
}

impl Curve {
    /// The line through two points, or the parabola through three.
    pub fn through(points: &[Point]) -> Option<Self> {
        let (first, second, per_square) = match points {
            [first, second] => (first, second, 0.0),
            [first, second, third] => {
                let bend = second.slope_to(third) - first.slope_to(second);
                (first, second, bend / (third.value - first.value))
            }
            _ => return None,
        };
        let per_unit = first.slope_to(second) - per_square * (first.value + second.value);
        Some(Self {
            fixed: first.bytes() - (per_unit + per_square * first.value) * first.value,
            per_unit,
            per_square,
        })
    }

    pub fn at(&self, value: f64) -> f64 {
        self.fixed + (self.per_unit + self.per_square * value) * value
    }

    /// The value at which it rises through `bytes`, if it does.
    pub fn reaches(&self, bytes: f64) -> Option<f64> {
        let room = bytes - self.fixed;
        // This form of the quadratic formula also holds for a line.
        let root = (self.per_unit.powi(2) + 4.0 * self.per_square * room).sqrt();
        let value = 2.0 * room / (self.per_unit + root);
        value.is_finite().then_some(value)
    }
}

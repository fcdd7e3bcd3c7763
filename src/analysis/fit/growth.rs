//! How the peak grows with the value, near the answer.

use super::Trial;
use super::curve::{Curve, Point, is_quadratic};

/// The share of a peak by which a curve may miss it. Requested bytes follow one exactly, unless the program pads its
/// sizes or draws them at random. Then it may miss by what three digits hardly show.
const EXACT: f64 = 1e-6;
const ROUGH: f64 = 0.005;
/// A quadratic part below this share of the peak, such as a causal mask beside flash attention, is not worth a term.
const NOTABLE_SHARE: f64 = 0.02;

/// The peak is `fixed + per_unit × value + per_square × value²` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub fixed: u64,
    pub per_unit: u64,
    /// 0 for a line.
    pub per_square: f64,
    /// The smallest and the largest value whose trials it describes. Elsewhere another moment may be the peak.
    pub from: u64,
    pub to: u64,
}

impl Growth {
    /// The curve that describes the most trials around `value`.
    ///
    /// Trials crowd at the answer, so a curve through them and a far one, whose peak lies at another moment, misses
    /// none by much. Hence an exact curve comes first, if more trials bear it out than it takes to draw it.
    pub fn around(value: u64, trials: &[Trial]) -> Option<Self> {
        let points = Point::all(trials);
        Self::within(EXACT, 1, value, points.clone())
            .or_else(|| Self::within(ROUGH, 0, value, points))
    }

    /// The points furthest from `value` are given up until a curve describes the rest, with `spare` points more than
    /// it has parts.
    fn within(tolerance: f64, spare: usize, value: u64, mut points: Vec<Point>) -> Option<Self> {
        let may_bend = is_quadratic(&points);
        while points.len() >= 2 + spare {
            let (first, last) = (points[0], points[points.len() - 1]);
            let mut candidates = Vec::new();
            if may_bend && points.len() >= 3 + spare {
                candidates.extend(parabola(&points));
            }
            // Any parabola looks like a line among neighbouring values.
            if !may_bend || spare == 0 {
                candidates.extend(Curve::through(&[first, last]));
            }
            if let Some(curve) = candidates
                .iter()
                .find(|curve| describes(curve, &points, tolerance))
            {
                return Self::of(curve, &first, &last);
            }
            if first.distance_to(value as f64) > last.distance_to(value as f64) {
                points.remove(0);
            } else {
                points.pop();
            }
        }
        None
    }

    fn of(curve: &Curve, first: &Point, last: &Point) -> Option<Self> {
        let growth = Self {
            fixed: curve.fixed.round() as u64,
            per_unit: curve.per_unit.round() as u64,
            per_square: curve.per_square,
            from: first.value as u64,
            to: last.value as u64,
        };
        (growth.per_unit > 0 || growth.per_square > 0.0).then_some(growth)
    }
}

/// Through the two ends and the point nearest the middle, where a small error in a peak bends it least.
fn parabola(points: &[Point]) -> Option<Curve> {
    let [first, inner @ .., last] = points else {
        return None;
    };
    let off_middle = |point: &Point| (2.0 * point.value - first.value - last.value).abs();
    let middle = inner
        .iter()
        .min_by(|one, other| off_middle(one).total_cmp(&off_middle(other)))?;
    Curve::through(&[*first, *middle, *last])
        .filter(|curve| curve.per_square * last.value.powi(2) > NOTABLE_SHARE * last.bytes())
}

/// No part of a real peak is negative, so a curve that needs such a part is judged without it.
fn describes(curve: &Curve, points: &[Point], tolerance: f64) -> bool {
    let real = Curve {
        fixed: curve.fixed.max(0.0),
        per_unit: curve.per_unit.max(0.0),
        ..*curve
    };
    points
        .iter()
        .all(|point| (real.at(point.value) - point.bytes()).abs() <= tolerance * point.bytes())
}

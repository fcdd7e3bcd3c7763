//! Where the peaks so far say that memory runs out.
//!
//! Requested bytes follow the value smoothly, but it is pinned bytes that meet the capacity. So the curve is drawn
//! through the first, and the trial nearest the capacity tells what share of the second they are:
//!
//! ```text
//! value  requested  pinned
//!     8     10 GiB  11 GiB
//!    64     66 GiB  72 GiB    The line is 2 GiB + 1 GiB a unit, and 66 of every 72 bytes are requested.
//!                             Of 80 GiB that is 73.3 GiB, which the line reaches at 71.3.
//! ```

use super::Trial;
use super::curve::{Curve, Point, is_quadratic};

/// At small values the peak is often the optimizer's, which hardly depends on the value. A peak is taken for that
/// one if it fits and has risen less than this share as steeply as the largest has.
const HIDDEN_SLOPE: f64 = 0.25;

/// `None` if the trials show no growth yet.
pub fn crossing(trials: &[Trial], capacity: u64) -> Option<f64> {
    let all = Point::all(trials);
    let off_capacity = |point: &Point| point.usage.pinned.abs_diff(capacity);
    let is_quadratic = is_quadratic(&all);
    let mut points = if is_quadratic {
        &all[..]
    } else {
        rising(&all, capacity)
    }
    .to_vec();
    let nearest = *points.iter().min_by_key(|point| off_capacity(point))?;
    let target = capacity as f64 * nearest.bytes() / nearest.usage.pinned as f64;
    if points.len() == 1 {
        // With no fixed part this would be the answer. With one it is too large still, and a second point on the line.
        let is_too_large = nearest.usage.pinned > capacity;
        return is_too_large.then(|| nearest.value * target / nearest.bytes());
    }

    // The nearest, the larger ones, and only then the smaller ones, whose peak may lie at another moment.
    let smaller = points.partition_point(|point| point.value < nearest.value);
    points[..smaller].reverse();
    points.rotate_left(smaller);
    let curve = Curve::through(&spread(&points, if is_quadratic { 3 } else { 2 }))?;
    let rises = curve.at(nearest.value + 1.0) > curve.at(nearest.value);
    curve.reaches(target).filter(|_| rises)
}

/// `points`, which are in order, without those at the start whose growth is hidden.
fn rising(points: &[Point], capacity: u64) -> &[Point] {
    let [first, inner @ .., last] = points else {
        return points;
    };
    let least_slope = HIDDEN_SLOPE * first.slope_to(last);
    match inner
        .iter()
        .rposition(|point| point.usage.pinned <= capacity && first.slope_to(point) < least_slope)
    {
        Some(hidden) => &points[hidden + 2..],
        None => points,
    }
}

/// The first `count` of `points`, passing over close neighbours if there are enough others.
fn spread(points: &[Point], count: usize) -> Vec<Point> {
    /// Sizes that are padded make the slope between closer values meaningless.
    const MIN_DISTANCE: f64 = 0.03;
    let mut chosen: Vec<Point> = Vec::new();
    let mut passed_over = Vec::new();
    for point in points {
        if chosen
            .iter()
            .all(|other| other.distance_to(point.value) >= MIN_DISTANCE)
        {
            chosen.push(*point);
        } else {
            passed_over.push(*point);
        }
    }
    chosen.extend(passed_over);
    chosen.truncate(count);
    chosen
}

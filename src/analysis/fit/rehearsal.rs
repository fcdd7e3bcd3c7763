//! Tells whether a value would fit without running the program, from the requests that it made at other values.
//!
//! Near the capacity fragmentation decides, which no curve foretells. But a program makes the same requests in the
//! same order at most values, and the size of each follows a line or a parabola:
//!
//! ```text
//! at   64    +2 MiB   +9 MiB   free the first   +4 MiB
//! at 2048   +64 MiB   +9 MiB   free the first   +4 GiB
//! at 1024   +32 MiB   +9 MiB   free the first   +1 GiB    inferred, and served by a model of the allocator
//! ```
//!
//! This only chooses the next trial. No verdict rests on it.

use crate::allocator::Model;
use crate::analysis::Analysis;
use crate::model::{Action, Map};

/// A size that is rounded in steps says little about its slope between values closer than this share.
const MIN_DISTANCE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    Allocate {
        stream: i64,
    },
    /// Frees the allocation with this number.
    Free(usize),
    EmptyCache,
}

/// All that a run without the limit asked of the allocator.
pub struct Requests {
    pub value: u64,
    pub calls: Vec<Call>,
    /// By the number of the allocation.
    pub sizes: Vec<u64>,
}

impl Analysis {
    /// `None` unless the model reserves what PyTorch did. It does not with other settings of the allocator, with
    /// private pools, or if the trace has lost its start.
    pub(crate) fn requests(&self, value: u64) -> Option<Requests> {
        let [device] = self.recording.devices.as_slice() else {
            return None;
        };
        let (mut calls, mut sizes) = (Vec::new(), Vec::new());
        let mut numbers: Map<u64, usize> = Map::default();
        for event in self.recording.events_of(device) {
            match event.action() {
                Action::Alloc => {
                    let stream = self.recording.tables.context(event.context()).stream;
                    numbers.insert(event.address, sizes.len());
                    sizes.push(event.size);
                    calls.push(Call::Allocate { stream });
                }
                Action::Free | Action::FreeCompleted => {
                    calls.push(Call::Free(numbers.remove(&event.address)?));
                }
                Action::SegmentFree if calls.last() != Some(&Call::EmptyCache) => {
                    calls.push(Call::EmptyCache);
                }
                _ => {}
            }
        }
        let reserved = self.run_devices().first()?.peaks.reserved?;
        (serve(&calls, &sizes, u64::MAX)? == reserved).then_some(Requests {
            value,
            calls,
            sizes,
        })
    }
}

/// Returns the reserved peak, or `None` at an out-of-memory.
pub fn serve(calls: &[Call], sizes: &[u64], capacity: u64) -> Option<u64> {
    let mut model = Model::new(capacity);
    let mut addresses = Vec::new();
    for &call in calls {
        match call {
            Call::Allocate { stream } => {
                addresses.push(model.allocate(sizes[addresses.len()], stream)?);
            }
            Call::Free(number) => model.free(addresses[number]),
            Call::EmptyCache => model.empty_cache(),
        }
    }
    Some(model.reserved_peak)
}

/// Runs that made the same calls, from which the sizes at other values follow.
pub struct Rehearsal<'a> {
    runs: Vec<&'a Requests>,
}

impl<'a> Rehearsal<'a> {
    /// From the runs nearest `value` that made the same calls: two for lines, and three, if there are that many, for
    /// parabolas. Small values often differ by a call or two, since PyTorch picks other kernels for them.
    pub fn near(value: u64, all: &'a [Requests], is_quadratic: bool) -> Option<Self> {
        let mut by_distance: Vec<&Requests> = all.iter().collect();
        by_distance.sort_by_key(|run| run.value.abs_diff(value));
        for nearest in &by_distance {
            let alike = by_distance.iter().filter(|run| run.calls == nearest.calls);
            let mut runs: Vec<&Requests> = Vec::new();
            for &run in alike {
                let is_apart = |other: &&Requests| {
                    other.value.abs_diff(run.value) as f64 > MIN_DISTANCE * run.value as f64
                };
                if runs.iter().all(is_apart) {
                    runs.push(run);
                }
            }
            runs.truncate(if is_quadratic { 3 } else { 2 });
            let is_near = |run: &&Requests| (value / 2..=value * 2).contains(&run.value);
            let is_enough = match runs.len() {
                // A line stands in for a parabola only close by.
                2 => !is_quadratic || runs.iter().all(is_near),
                count => count == 3,
            };
            if is_enough {
                return Some(Self { runs });
            }
        }
        None
    }

    pub fn fits(&self, value: u64, capacity: u64) -> bool {
        // Lagrange's interpolation, whose weights are the same for every request.
        let weight = |run: &Requests| -> f64 {
            let others = self.runs.iter().filter(|other| other.value != run.value);
            others
                .map(|other| {
                    (value as f64 - other.value as f64) / (run.value as f64 - other.value as f64)
                })
                .product()
        };
        let weights: Vec<f64> = self.runs.iter().map(|run| weight(run)).collect();
        let first = self.runs[0];
        let mut sizes = Vec::new();
        for number in 0..first.sizes.len() {
            let parts = self.runs.iter().zip(&weights);
            let size: f64 = parts
                .map(|(run, weight)| weight * run.sizes[number] as f64)
                .sum();
            sizes.push(size.round() as u64);
        }
        serve(&first.calls, &sizes, capacity).is_some()
    }

    /// A multiple of `stride` from `low` to `high` that fits, while the next does not. `low` is taken to fit, and
    /// `high` not to. Both are multiples of `stride`.
    pub fn edge(&self, mut low: u64, mut high: u64, stride: u64, capacity: u64) -> u64 {
        // Fragmentation makes several edges. One beside a known trial takes one more trial to prove, and not two.
        if !self.fits(low + stride, capacity) {
            return low;
        }
        if self.fits(high - stride, capacity) {
            return high - stride;
        }
        while high - low > stride {
            let middle = low.midpoint(high) / stride * stride;
            if self.fits(middle, capacity) {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }
}

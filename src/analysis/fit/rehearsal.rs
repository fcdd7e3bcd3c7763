//! Tells whether a value would fit without running the program, from the requests that it made at other values.
//!
//! Near the capacity fragmentation decides, which no curve foretells. But a program makes nearly the same requests
//! at every value, and the size of each follows a line or a parabola:
//!
//! ```text
//! at   64    +2 MiB   +9 MiB   free the first   +4 MiB
//! at 2048   +64 MiB   +9 MiB   free the first   +4 GiB
//! at 1024   +32 MiB   +9 MiB   free the first   +1 GiB    inferred, and served by a model of the allocator
//! ```
//!
//! The order is that of the nearest run. A request is found again in the others by its stack, since PyTorch adds or
//! drops a few as it picks other kernels for other sizes.
//!
//! This only chooses the next trial. No verdict rests on it.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;

use crate::allocator::{Model, Ties};
use crate::analysis::Analysis;
use crate::model::{Action, IndexMap, Map, Settings, StackId, Tables};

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

/// Tells a request from all others of its run, and is the same in another run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    /// A hash of its stack.
    pub stack: u64,
    /// How many requests had that stack before it.
    pub repeat: usize,
}

/// All that a run without the limit asked of the allocator.
pub struct Requests {
    pub value: u64,
    pub calls: Vec<Call>,
    /// By the number of the allocation.
    pub sizes: IndexMap<Identity, u64>,
}

impl Analysis {
    /// `None` unless the model reserves what PyTorch did. It does not with other settings of the allocator, with
    /// private pools, or if the trace has lost its start.
    pub(crate) fn requests(&self, value: u64) -> Option<Requests> {
        let [device] = self.recording.devices.as_slice() else {
            return None;
        };
        let (mut calls, mut sizes) = (Vec::new(), IndexMap::default());
        let tables = &self.recording.tables;
        let hashes: Vec<u64> = (0..tables.stack_count() as u32)
            .map(|stack| hash_of(tables, StackId(stack)))
            .collect();
        let mut repeats: Map<u64, usize> = Map::default();
        let mut numbers: Map<u64, usize> = Map::default();
        for event in self.recording.events_of(device).iter() {
            match event.action() {
                Action::Alloc => {
                    let stream = tables.context(event.context()).stream;
                    numbers.insert(event.address, sizes.len());
                    let stack = hashes[event.stack.0 as usize];
                    let repeat = repeats.entry(stack).or_default();
                    sizes.insert(
                        Identity {
                            stack,
                            repeat: *repeat,
                        },
                        event.size,
                    );
                    *repeat += 1;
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
        (serve(&calls, sizes.values().copied(), u64::MAX)? == reserved).then_some(Requests {
            value,
            calls,
            sizes,
        })
    }
}

fn hash_of(tables: &Tables, stack: StackId) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    for &frame in tables.stack(stack) {
        let frame = tables.frame(frame);
        (tables.str(frame.name), frame.line).hash(&mut hasher);
    }
    hasher.finish()
}

/// `sizes` has one for each allocation. Returns the reserved peak, or `None` at an out-of-memory.
pub fn serve(calls: &[Call], mut sizes: impl Iterator<Item = u64>, capacity: u64) -> Option<u64> {
    let mut model = Model::new(&Settings::default(), Ties::LowestAddress, capacity);
    let mut blocks = Vec::new();
    for &call in calls {
        match call {
            Call::Allocate { stream } => {
                blocks.push(model.allocate(sizes.next()?, stream)?);
            }
            Call::Free(number) => model.free(blocks[number]),
            Call::EmptyCache => model.empty_cache(),
        }
    }
    Some(model.reserved_peak)
}

/// Runs from which the sizes at other values follow. The nearest comes first.
pub struct Rehearsal<'a> {
    runs: Vec<&'a Requests>,
}

impl<'a> Rehearsal<'a> {
    /// From the runs nearest `value`: two for lines, and three, if there are that many, for parabolas.
    pub fn near(value: u64, all: &'a [Requests], is_quadratic: bool) -> Option<Self> {
        let mut by_distance: Vec<&Requests> = all.iter().collect();
        by_distance.sort_by_key(|run| run.value.abs_diff(value));
        let mut runs: Vec<&Requests> = Vec::new();
        for run in by_distance {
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
        is_enough.then_some(Self { runs })
    }

    pub fn fits(&self, value: u64, capacity: u64) -> bool {
        let nearest = self.runs[0];
        let sizes = nearest
            .sizes
            .keys()
            .map(|request| self.size_at(value, request));
        serve(&nearest.calls, sizes, capacity).is_some()
    }

    /// By Lagrange's interpolation through the runs that made this request.
    fn size_at(&self, value: u64, request: &Identity) -> u64 {
        let known: Vec<(f64, f64)> = self
            .runs
            .iter()
            .filter_map(|run| Some((run.value as f64, *run.sizes.get(request)? as f64)))
            .collect();
        let mut sum = 0.0;
        for &(at, size) in &known {
            let others = known.iter().filter(|&&(other, _)| other != at);
            let weights = others.map(|&(other, _)| (value as f64 - other) / (at - other));
            sum += size * weights.product::<f64>();
        }
        sum.round() as u64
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

//! Runs work on several threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::scope;

use crate::analysis::threads::join;

/// Each worker holds a whole trace, and a disk seldom feeds more.
const MAX_WORKERS: usize = 8;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Runs tasks `0..count`, and returns their outcomes in order.
pub fn each<T: Send>(count: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&index| index < count);
        taken.map(|index| (index, task(index))).collect::<Vec<_>>()
    };
    let mut outcomes = scope(|scope| {
        let others: Vec<_> = (1..cores().min(MAX_WORKERS).min(count))
            .map(|_| scope.spawn(work))
            .collect();
        let mut outcomes = work();
        outcomes.extend(others.into_iter().flat_map(join));
        outcomes
    });
    outcomes.sort_by_key(|&(index, _)| index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

//! Puts a second core to work on a long trace.

use std::thread::ScopedJoinHandle;

/// A thread pays for itself on work about this many events.
const PARALLEL_EVENTS: usize = 100_000;

/// Does two jobs on a trace of this many `events`, side by side if it is long.
pub fn both<First, Second: Send>(
    events: usize,
    first: impl FnOnce() -> First,
    second: impl FnOnce() -> Second + Send,
) -> (First, Second) {
    if events < PARALLEL_EVENTS {
        return (first(), second());
    }
    side_by_side(first, second)
}

/// Does the `first` job on this thread, and the `second` on a new one meanwhile.
pub fn side_by_side<First, Second: Send>(
    first: impl FnOnce() -> First,
    second: impl FnOnce() -> Second + Send,
) -> (First, Second) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), join(second))
    })
}

/// Waits for the thread's result, and passes on its panic.
pub fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

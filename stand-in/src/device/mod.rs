//! The model of the one GPU: what it is, and the state that all of the libraries share.

pub mod attributes;
pub mod gpu;
pub mod memory;
pub mod streams;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::left_out::LeftOut;
use memory::Memory;
use streams::Streams;

pub struct State {
    pub memory: Memory,
    pub streams: Streams,
    /// The size of each pinned range of host memory, by its start.
    pub pinned: BTreeMap<usize, usize>,
    pub left_out: BTreeSet<LeftOut>,
    /// The uncovered functions that were already reported.
    pub reported: BTreeSet<String>,
    /// The driver functions that were asked for by name and not found.
    pub missing: Vec<String>,
}

static STATE: Mutex<State> = Mutex::new(State {
    memory: Memory::new(),
    streams: Streams::new(),
    pinned: BTreeMap::new(),
    left_out: BTreeSet::new(),
    reported: BTreeSet::new(),
    missing: Vec::new(),
});

pub fn state() -> MutexGuard<'static, State> {
    static GUARDS_FORKS: AtomicBool = AtomicBool::new(false);
    if !GUARDS_FORKS.swap(true, Ordering::Relaxed) {
        // SAFETY: the handlers take no arguments, and a preloaded library is never unloaded.
        unsafe { pthread_atfork(before_fork, after_fork, after_fork) };
    }
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" {
    fn pthread_atfork(
        before: extern "C" fn(),
        in_parent: extern "C" fn(),
        in_child: extern "C" fn(),
    ) -> c_int;
}

thread_local! {
    /// The lock is held across a fork. Otherwise a child, such as a data loader's worker, could
    /// inherit it from a thread that the child does not have.
    static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, State>>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    HELD.set(Some(ManuallyDrop::new(state())));
}

extern "C" fn after_fork() {
    if let Some(guard) = HELD.take() {
        drop(ManuallyDrop::into_inner(guard));
    }
}

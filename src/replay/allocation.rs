//! The life of one block.

use std::ops::Range;

use crate::model::{ContextId, Metric, Moment, StackId};

/// One block, from its allocation to its free.
#[derive(Clone, Copy)]
pub struct Allocation {
    /// [`Allocation::UNTRACKED`] for memory that a profiler trace only counts.
    pub address: u64,
    /// The block's true size.
    pub size: u64,
    pub requested: u64,
    /// The first moment with the block; [`Moment::START`] if it is older than the trace.
    pub born: Moment,
    /// The first moment at which it is not allocated.
    pub released: Moment,
    /// The first moment at which it is not active. Never before `released`.
    pub completed: Moment,
    pub stack: StackId,
    /// That of the event which released it. It is a copy, since looking that event up would miss the cache.
    pub free_stack: StackId,
    pub context: ContextId,
}

impl Allocation {
    pub const UNTRACKED: u64 = u64::MAX;

    /// Whether it was there before the trace.
    pub fn is_older(&self) -> bool {
        self.born == Moment::START
    }

    /// The first moment at which `metric` no longer counts it.
    #[inline]
    pub fn end(&self, metric: Metric) -> Moment {
        if metric == Metric::Allocated {
            self.released
        } else {
            self.completed
        }
    }

    /// What it adds to `metric`.
    #[inline]
    pub fn bytes(&self, metric: Metric) -> u64 {
        if metric == Metric::Requested {
            self.requested
        } else {
            self.size
        }
    }

    #[inline]
    pub fn is_live(&self, metric: Metric, at: Moment) -> bool {
        self.born <= at && at < self.end(metric)
    }

    /// The stack under which the program freed it, if the trace has that event.
    #[inline]
    pub fn free_stack(&self) -> Option<StackId> {
        if self.released == Moment::START || self.released == Moment::NEVER {
            None
        } else {
            Some(self.free_stack)
        }
    }

    /// Releases it at `moment`, by an event with this `stack`, unless it has been released already.
    #[inline]
    pub(super) fn release(&mut self, moment: Moment, stack: StackId) {
        if moment < self.released {
            self.released = moment;
            self.free_stack = stack;
        }
    }

    pub fn known_address(&self) -> Option<u64> {
        match self.address {
            Self::UNTRACKED => None,
            address => Some(address),
        }
    }

    /// The addresses that the block takes.
    #[inline]
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

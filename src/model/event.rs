//! One entry of a device's trace, and positions between entries.

use super::{StackId, StrId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Alloc,
    FreeRequested,
    FreeCompleted,
    /// A request and its completion in one event.
    Free,
    SegmentAlloc,
    SegmentFree,
    SegmentMap,
    SegmentUnmap,
    Oom,
    Snapshot,
    /// Changes no state; includes every action that we have never seen.
    Other,
}

impl Action {
    /// Every action with its name in a snapshot, in declaration order.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Alloc, "alloc"),
        (Self::FreeRequested, "free_requested"),
        (Self::FreeCompleted, "free_completed"),
        (Self::Free, "free"),
        (Self::SegmentAlloc, "segment_alloc"),
        (Self::SegmentFree, "segment_free"),
        (Self::SegmentMap, "segment_map"),
        (Self::SegmentUnmap, "segment_unmap"),
        (Self::Oom, "oom"),
        (Self::Snapshot, "snapshot"),
        (Self::Other, "other"),
    ];

    pub fn changes_state(self) -> bool {
        !matches!(self, Self::Oom | Self::Snapshot | Self::Other)
    }
}

/// An event keeps its action's number in this many bits.
const ACTION_BITS: u32 = 4;

const _: () = {
    assert!(Action::ALL.len() <= 1 << ACTION_BITS);
    let mut number = 0;
    while number < Action::ALL.len() {
        assert!(Action::ALL[number].0 as usize == number);
        number += 1;
    }
};

#[derive(Clone, Copy)]
pub struct Event {
    /// For [`Action::Oom`], the bytes free on the device, or [`Event::UNKNOWN_FREE`].
    pub address: u64,
    /// Requested bytes for a block; exact bytes for a segment.
    pub size: u64,
    /// Nanoseconds, or [`Event::NO_TIME`].
    pub time: i64,
    pub stack: StackId,
    /// The context id above the action's number.
    pub(super) tag: u32,
}

impl Event {
    pub const NO_TIME: i64 = i64::MIN;
    pub const UNKNOWN_FREE: u64 = u64::MAX;

    pub fn new(
        action: Action,
        address: u64,
        size: u64,
        time: i64,
        stack: StackId,
        context: ContextId,
    ) -> Self {
        Self {
            address,
            size,
            time,
            stack,
            tag: context.0 << ACTION_BITS | action as u32,
        }
    }

    #[inline]
    pub fn action(&self) -> Action {
        let number = self.tag as usize & ((1 << ACTION_BITS) - 1);
        // The bound never applies, but spares the look-up its check.
        let (action, _) = Action::ALL[number.min(Action::ALL.len() - 1)];
        action
    }

    #[inline]
    pub(super) fn with_action(self, action: Action) -> Self {
        Self {
            tag: self.tag >> ACTION_BITS << ACTION_BITS | action as u32,
            ..self
        }
    }

    pub fn context(&self) -> ContextId {
        ContextId(self.tag >> ACTION_BITS)
    }
}

/// A private pool's id; `(0, 0)` is the default pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pool(pub u64, pub u64);

impl Pool {
    pub fn is_private(self) -> bool {
        self != Self::default()
    }
}

impl std::fmt::Display for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_private() {
            write!(f, "({}, {})", self.0, self.1)
        } else {
            f.write_str("default")
        }
    }
}

/// The fields of an event or block that seldom change from one to the next. Absent strings are empty.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Context {
    pub stream: i64,
    pub pool: Option<Pool>,
    pub compile_context: StrId,
    pub user_metadata: StrId,
    pub category: StrId,
    /// The operator's input shapes, in a profiler trace.
    pub input_shapes: StrId,
    /// For an allocation in backward, the forward call that it differentiates.
    pub forward: StackId,
    /// The modules around a block, innermost first, if its stack is a finished call path.
    pub modules: StackId,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ContextId(pub(super) u32);

/// The allocator's counters as a profiler trace gives them.
#[derive(Clone, Copy)]
pub struct Totals {
    pub allocated: u64,
    pub reserved: u64,
}

/// A state of the allocator: the number of events that have happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Moment(pub u32);

impl Moment {
    pub const START: Self = Self(0);
    /// Later than every real moment.
    pub const NEVER: Self = Self(u32::MAX);

    /// The readers' limit on events keeps this within `u32`.
    pub fn after(event: usize) -> Self {
        Self(event as u32 + 1)
    }

    /// The state one event earlier. There must be one.
    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }

    /// The event that led to this state; `None` for the starting state.
    pub fn event(self) -> Option<usize> {
        self.index().checked_sub(1)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

//! The spans of one thread, nested into a tree.
//!
//! Sorted by start, with the longer of two that start together first, each span comes after all that enclose it:
//!
//! ```text
//! 0  forward     |------------------|    no parent
//! 1  linear        |--------|            parent 0
//! 2  addmm           |----|              parent 1
//! 3  relu                      |---|     parent 0
//!                            ^
//! ```
//!
//! What is open at a time is then found without a sweep. Take the last span that has started by then (2, at the
//! mark), and go up through its parents to the first that has not ended (0).

use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::ops::Index;

use crate::model::{FrameId, StrId};
use crate::read::error::Result;
use crate::read::limits::{OBJECTS, OPEN_SPANS};

/// How many of the spans that start at one time are searched for an operator. This keeps the search linear.
const TIES_SEARCHED: usize = 64;

/// Of spans that start and end together, the earlier kind encloses the later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SpanKind {
    Annotation,
    Python,
    /// The autograd engine's evaluation of one node.
    Backward,
    Operator,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub kind: SpanKind,
    pub frame: FrameId,
    /// The line of the parent that made this call; 0 if unknown.
    pub called_from: u32,
    pub sequence: Option<Sequence>,
    pub input_shapes: StrId,
    /// The span around it, once the spans are nested.
    pub parent: Option<SpanId>,
}

/// Autograd's number for a node, which its forward operator has too. It is stored plus one, so that an `Option` of
/// it takes no more room.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sequence(NonZeroU32);

impl Sequence {
    /// A negative number stands for none.
    pub fn new(number: i64) -> Option<Self> {
        if number < 0 {
            return None;
        }
        NonZeroU32::new((number as u32).wrapping_add(1)).map(Self)
    }
}

/// The place of a span among its nested [`Spans`]. It is stored plus one, as a [`Sequence`] is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SpanId(NonZeroU32);

impl SpanId {
    fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// All are added first. Then [`Self::nest`] readies them for every other method.
#[derive(Default)]
pub struct Spans(Vec<Span>);

impl Index<SpanId> for Spans {
    type Output = Span;

    fn index(&self, id: SpanId) -> &Span {
        &self.0[id.index()]
    }
}

impl Spans {
    pub fn add(&mut self, span: Span) -> Result<()> {
        self.0.push(span);
        OBJECTS.check(self.0.len() as u64)
    }

    /// Sorts the spans, and links each to its parent.
    pub fn nest(&mut self) -> Result<()> {
        self.0
            .sort_by_key(|span| (span.start, Reverse(span.end), span.kind));
        let mut open: Vec<SpanId> = Vec::new();
        for index in 0..self.0.len() {
            let end = self.0[index].end;
            while open.last().is_some_and(|&outer| self[outer].end < end) {
                open.pop();
            }
            self.0[index].parent = open.last().copied();
            open.push(SpanId::new(index));
            OPEN_SPANS.check(open.len() as u64)?;
        }
        Ok(())
    }

    /// By start, so each comes after its parent.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = SpanId> {
        (0..self.0.len()).map(SpanId::new)
    }

    /// `leaf` and the spans around it, innermost first.
    pub fn chain(&self, leaf: Option<SpanId>) -> impl Iterator<Item = &Span> {
        self.chain_ids(leaf).map(|id| &self[id])
    }

    fn chain_ids(&self, leaf: Option<SpanId>) -> impl Iterator<Item = SpanId> {
        std::iter::successors(leaf, |&id| self[id].parent)
    }

    /// The innermost span at `time`, counting those that start or end just then.
    pub fn open_at(&self, time: i64) -> Option<SpanId> {
        self.still_open(self.0.partition_point(|span| span.start <= time), time)
    }

    /// The innermost span that a memory event at `time` belongs to. Whole microseconds make it tie with the edges of
    /// spans. A free then belongs to what was running already, and an allocation to an operator if there is one.
    pub fn around_event(&self, time: i64, is_free: bool) -> Option<SpanId> {
        let started_before = self.0.partition_point(|span| span.start < time);
        let starting_now = self.0[started_before..].partition_point(|span| span.start == time);
        let running = self.still_open(started_before, time);
        let latest = self.still_open(started_before + starting_now, time);
        if is_free {
            running.or(latest)
        } else if self.is_operator(running) && !self.is_operator(latest) {
            running
        } else {
            latest
        }
    }

    /// The last operator that starts at `time` and has this `sequence`, or else the last that starts then.
    pub fn operator_starting(&self, time: i64, sequence: Option<Sequence>) -> Option<SpanId> {
        let first = self.0.partition_point(|span| span.start < time);
        (first..self.0.len())
            .map(SpanId::new)
            .take(TIES_SEARCHED)
            .take_while(|&id| self[id].start == time)
            .filter(|&id| self[id].kind == SpanKind::Operator)
            .max_by_key(|&id| self[id].sequence == sequence)
    }

    /// The innermost of the first `started` spans that has not ended before `time`.
    fn still_open(&self, started: usize, time: i64) -> Option<SpanId> {
        let last_started = started.checked_sub(1).map(SpanId::new);
        self.chain_ids(last_started)
            .find(|&id| self[id].end >= time)
    }

    fn is_operator(&self, id: Option<SpanId>) -> bool {
        id.is_some_and(|id| matches!(self[id].kind, SpanKind::Operator | SpanKind::Backward))
    }
}

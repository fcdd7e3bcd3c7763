//! Finds the forward operator that an allocation in backward differentiates.
//!
//! ```text
//! main thread       aten::addmm, sequence 7                           a flow starts with this span
//! backward thread   evaluate_function: AddmmBackward0, sequence 7     the engine's span
//!                     AddmmBackward0                                  the node's span; the flow ends with it
//!                       aten::mm                                      allocates
//! ```
//!
//! A flow names the operator exactly. Sequence numbers serve where there is none, but each thread counts its own.

use super::spans::{Sequence, Span, SpanId, SpanKind};
use super::{ThreadId, Threads};
use crate::model::Map;

/// A time on one thread.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FlowPoint {
    pub thread: ThreadId,
    pub time: i64,
}

/// The arrows that the profiler draws from forward to backward.
#[derive(Default)]
pub struct Flows {
    /// By the flow's id.
    pub starts: Map<i64, FlowPoint>,
    /// The id of the flow that ends at a point.
    pub ends: Map<FlowPoint, i64>,
}

/// An operator's span, among the calls of its thread.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operator {
    pub thread: ThreadId,
    pub span: SpanId,
}

pub struct ForwardOperators<'a> {
    threads: &'a Threads,
    flows: &'a Flows,
    by_sequence: Map<Sequence, Operator>,
}

impl<'a> ForwardOperators<'a> {
    /// The spans of `threads` must be nested.
    pub fn new(threads: &'a Threads, flows: &'a Flows) -> Self {
        let mut by_sequence = Map::default();
        for thread in threads.ids() {
            let calls = &threads[thread].calls;
            let mut is_backward = Vec::with_capacity(calls.ids().len());
            for id in calls.ids() {
                let span = &calls[id];
                let in_backward = span
                    .parent
                    .is_some_and(|parent| is_backward[parent.index()]);
                is_backward.push(in_backward || span.kind == SpanKind::Backward);
                // Several operators share a number, and the last of them makes the node.
                if let Some(sequence) = span.sequence
                    && span.kind == SpanKind::Operator
                    && !in_backward
                {
                    by_sequence.insert(sequence, Operator { thread, span: id });
                }
            }
        }
        Self {
            threads,
            flows,
            by_sequence,
        }
    }

    /// The operator behind an allocation in the span `leaf`. `None` outside backward.
    pub fn find(&self, thread: ThreadId, leaf: Option<SpanId>) -> Option<Operator> {
        let mut node = None;
        for span in self.threads[thread].calls.chain(leaf) {
            if span.kind == SpanKind::Backward {
                return self.behind(thread, span, node);
            }
            node = Some(span);
        }
        None
    }

    /// `node` is the span just inside `engine`, if the allocation is in one.
    fn behind(&self, thread: ThreadId, engine: &Span, node: Option<&Span>) -> Option<Operator> {
        for span in node.into_iter().chain([engine]) {
            let end = FlowPoint {
                thread,
                time: span.start,
            };
            if let Some(operator) = self.by_flow(end, engine.sequence) {
                return Some(operator);
            }
        }
        self.by_sequence.get(&engine.sequence?).copied()
    }

    fn by_flow(&self, end: FlowPoint, sequence: Option<Sequence>) -> Option<Operator> {
        let flow = self.flows.ends.get(&end)?;
        let start = self.flows.starts.get(flow)?;
        let calls = &self.threads[start.thread].calls;
        Some(Operator {
            thread: start.thread,
            span: calls.operator_starting(start.time, sequence)?,
        })
    }
}

//! Nests each thread's spans in one sweep, and gives every memory event the spans around it as a stack.

use std::cmp::Reverse;

use super::{NONE, Span, SpanKind, Thread, Trace};
use crate::model::{
    BACKWARD, FRAMES_OMITTED, Frame, FrameId, Map, Role, StackId, StrId, Tables, module_type,
};
use crate::read::error::Result;
use crate::read::limits::OPEN_SPANS;

/// A deeper stack loses its middle. The file spells each span once, but every stack inside it would repeat it.
const OUTER_FRAMES: usize = 500;
const INNER_FRAMES: usize = 64;

/// A span, by thread and index.
type Place = (u32, u32);

impl Trace {
    /// The memory events must be in time order.
    pub(super) fn assign_stacks(&mut self) -> Result<()> {
        let mut forward_ops = Map::default();
        for (index, thread) in self.threads.values_mut().enumerate() {
            thread.nest(index as u32, &mut forward_ops)?;
        }
        self.time_modules();

        let tables = &mut self.recording.tables;
        let backward = Frame::new(
            tables.add_str(BACKWARD.as_bytes()),
            StrId::EMPTY,
            0,
            Some(Role::Group),
        );
        let omitted = Frame::new(
            tables.add_str(FRAMES_OMITTED.as_bytes()),
            StrId::EMPTY,
            0,
            Some(Role::Group),
        );
        let (backward, omitted) = (tables.add_frame(backward), tables.add_frame(omitted));
        let mut stacks = Stacks {
            backward,
            omitted,
            tables,
            frames: Vec::new(),
        };
        let mut forward_stacks: Map<Place, StackId> = Map::default();
        for event in &mut self.memory {
            let thread = &self.threads[event.thread as usize];
            let leaf = thread.innermost(event.time, event.bytes < 0);
            event.stack = stacks.of(thread, leaf, event.time);
            if event.bytes < 0 {
                continue;
            }
            let operators = thread
                .chain(leaf)
                .take_while(|span| span.kind == SpanKind::Operator);
            event.input_shapes = operators
                .last()
                .map_or(StrId::EMPTY, |span| span.input_shapes);

            // The flow ends at the node's own span, just inside the engine's.
            let Some(depth) = thread
                .chain(leaf)
                .position(|span| span.kind == SpanKind::Backward)
            else {
                continue;
            };
            let mut node = thread
                .chain(leaf)
                .skip(depth.saturating_sub(1))
                .take(depth.min(1) + 1);
            let sequence = thread
                .chain(leaf)
                .nth(depth)
                .map_or(NONE, |span| span.sequence);
            let by_flow = node.find_map(|span| {
                let &(thread, time) = self
                    .flow_starts
                    .get(self.flow_ends.get(&(event.thread, span.start))?)?;
                Some((
                    thread,
                    self.threads[thread as usize].operator_starting(time, sequence)?,
                ))
            });
            if let Some(place) = by_flow.or_else(|| forward_ops.get(&sequence).copied()) {
                let thread = &self.threads[place.0 as usize];
                let stack = || stacks.of(thread, place.1, thread.spans[place.1 as usize].start);
                event.forward = *forward_stacks.entry(place).or_insert_with(stack);
            }
        }
        Ok(())
    }

    fn time_modules(&mut self) {
        let tables = &self.recording.tables;
        for thread in self.threads.values() {
            let mut counted_until: Map<&str, i64> = Map::default();
            for span in &thread.spans {
                let frame = tables.frame(span.frame);
                if frame.role != Some(Role::Module) {
                    continue;
                }
                let kind = module_type(tables.str(frame.name));
                let calls = self.recording.module_calls.entry(kind.into()).or_default();
                calls.instances.insert(frame.name);
                let until = counted_until.entry(kind).or_insert(i64::MIN);
                if span.end > *until {
                    calls.wall = calls
                        .wall
                        .saturating_add(span.end.abs_diff(span.start.max(*until)));
                    *until = span.end;
                }
            }
        }
    }
}

impl Thread {
    /// Sorts the spans, links each to its parent, and notes the forward operator of each sequence number.
    fn nest(&mut self, thread: u32, forward_ops: &mut Map<u32, Place>) -> Result<()> {
        for spans in [&mut self.annotations, &mut self.spans] {
            spans.sort_by_key(|span| (span.start, Reverse(span.end), span.kind));
            // Each open span, and whether it lies in backward.
            let mut open: Vec<(u32, bool)> = Vec::new();
            for index in 0..spans.len() {
                let span = spans[index];
                while open
                    .last()
                    .is_some_and(|&(parent, _)| spans[parent as usize].end < span.end)
                {
                    open.pop();
                }
                let (parent, in_backward) = open.last().copied().unwrap_or((NONE, false));
                spans[index].parent = parent;
                open.push((index as u32, in_backward || span.kind == SpanKind::Backward));
                OPEN_SPANS.check(open.len() as u64)?;
                // Several operators share a number, and the last of them makes the node.
                if span.kind == SpanKind::Operator && span.sequence != NONE && !in_backward {
                    forward_ops.insert(span.sequence, (thread, index as u32));
                }
            }
        }
        Ok(())
    }

    /// The span `leaf` and those around it, innermost first.
    fn chain(&self, leaf: u32) -> impl Iterator<Item = &Span> {
        ancestors(&self.spans, leaf).map(|index| &self.spans[index as usize])
    }

    /// The innermost span at `time`. Where whole microseconds make edges tie, a free belongs to what ends,
    /// and an allocation to an operator.
    fn innermost(&self, time: i64, is_free: bool) -> u32 {
        let started = self.spans.partition_point(|span| span.start < time);
        let before = covering(&self.spans, started, time);
        let at = covering(
            &self.spans,
            started + self.spans[started..].partition_point(|span| span.start == time),
            time,
        );
        let is_operator = |index: u32| {
            self.spans
                .get(index as usize)
                .is_some_and(|span| span.kind >= SpanKind::Backward)
        };
        if before != NONE && (is_free || is_operator(before) && !is_operator(at)) {
            before
        } else {
            at
        }
    }

    /// The operator that starts at `time`; of several, the one with this sequence number.
    fn operator_starting(&self, time: i64, sequence: u32) -> Option<u32> {
        let first = self.spans.partition_point(|span| span.start < time);
        let tied = self.spans[first..]
            .iter()
            .take_while(|span| span.start == time)
            .take(64)
            .zip(first as u32..);
        let operators = tied.filter(|(span, _)| span.kind == SpanKind::Operator);
        operators
            .max_by_key(|(span, _)| span.sequence == sequence)
            .map(|(_, index)| index)
    }
}

fn ancestors(spans: &[Span], leaf: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(leaf), |&index| Some(spans.get(index as usize)?.parent))
        .take_while(|&index| index != NONE)
}

/// The innermost of the first `started` spans that is still open at `time`.
fn covering(spans: &[Span], started: usize, time: i64) -> u32 {
    ancestors(spans, (started as u32).wrapping_sub(1))
        .find(|&index| spans[index as usize].end >= time)
        .unwrap_or(NONE)
}

struct Stacks<'a> {
    tables: &'a mut Tables,
    backward: FrameId,
    omitted: FrameId,
    frames: Vec<FrameId>,
}

impl Stacks<'_> {
    /// The chain of `leaf`, with the annotations open at `time` placed among it by their starts.
    fn of(&mut self, thread: &Thread, leaf: u32, time: i64) -> StackId {
        let annotations = &thread.annotations;
        let innermost = covering(
            annotations,
            annotations.partition_point(|span| span.start <= time),
            time,
        );
        let mut annotations = ancestors(annotations, innermost)
            .map(|index| &annotations[index as usize])
            .peekable();
        self.frames.clear();
        let mut line = 0;
        for span in thread.chain(leaf) {
            while let Some(annotation) = annotations.next_if(|inner| inner.start > span.start) {
                self.frames.push(annotation.frame);
            }
            // A Python span names the line of its definition; the call inside it may know the running line.
            let frame = *self.tables.frame(span.frame);
            let has_line = line != 0 && frame.role.is_none();
            self.frames.push(if has_line {
                self.tables.add_frame(Frame { line, ..frame })
            } else {
                span.frame
            });
            if span.kind == SpanKind::Backward {
                self.frames.push(self.backward);
            }
            line = span.called_from;
        }
        self.frames
            .extend(annotations.map(|annotation| annotation.frame));
        if self.frames.len() > INNER_FRAMES + OUTER_FRAMES {
            self.frames.splice(
                INNER_FRAMES..self.frames.len() - OUTER_FRAMES,
                [self.omitted],
            );
        }
        self.tables.add_stack(&self.frames)
    }
}

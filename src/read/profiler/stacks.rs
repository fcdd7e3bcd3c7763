//! Gives every memory event the spans around it as a stack.
//!
//! Calls and annotations form two separate trees. They are merged here by their starts, and of two that start
//! together the annotation is the outer:
//!
//! ```text
//! call         train          |--------------------|
//! annotation   step              |--------------|
//! call         aten::linear         |--------|
//! call         aten::addmm            |----|
//!                                       ^ an allocation
//! ```
//!
//! Its stack is `aten::addmm`, `aten::linear`, `step`, `train`, and its input shapes are those of `aten::linear`.

use super::MemoryEvent;
use super::forward::{Flows, ForwardOperators, Operator};
use super::spans::{Span, SpanId, SpanKind, Spans};
use super::threads::{Thread, Threads};
use crate::model::{BACKWARD, FRAMES_OMITTED, Frame, FrameId, Map, Role, StackId, StrId, Tables};

/// A stack keeps this many of its outermost frames, and loses its middle if it is much deeper. The file spells each
/// span once, but every stack inside it would repeat it. This is more than a call path shows.
const OUTER_FRAMES: usize = 500;
/// It also keeps this many of its innermost, which are enough to show what allocated.
const INNER_FRAMES: usize = 64;

/// Sets each event's stack, and each allocation's input shapes and forward stack. The spans must be nested.
pub fn assign(events: &mut [MemoryEvent], threads: &Threads, flows: &Flows, tables: &mut Tables) {
    let forward_operators = ForwardOperators::new(threads, flows);
    let mut stacks = StackMaker::new(tables);
    for event in events {
        let thread = &threads[event.thread];
        let leaf = thread.calls.around_event(event.time, event.is_free());
        event.stack = stacks.at(thread, leaf, event.time);
        if event.is_free() {
            continue;
        }
        event.input_shapes = input_shapes(&thread.calls, leaf);
        if let Some(operator) = forward_operators.find(event.thread, leaf) {
            event.forward = stacks.of_operator(threads, operator);
        }
    }
}

/// Those of the operator that the program called: the outermost of the operators right around `leaf`.
fn input_shapes(calls: &Spans, leaf: Option<SpanId>) -> StrId {
    let operators = calls
        .chain(leaf)
        .take_while(|span| span.kind == SpanKind::Operator);
    operators
        .last()
        .map_or(StrId::EMPTY, |span| span.input_shapes)
}

struct StackMaker<'a> {
    tables: &'a mut Tables,
    /// Goes just outside each of the autograd engine's spans.
    backward: FrameId,
    /// Stands for the middle of a very deep stack.
    omitted: FrameId,
    /// The stack that is being made, innermost frame first.
    frames: Vec<FrameId>,
    operator_stacks: Map<Operator, StackId>,
}

impl<'a> StackMaker<'a> {
    fn new(tables: &'a mut Tables) -> Self {
        Self {
            backward: group_frame(tables, BACKWARD),
            omitted: group_frame(tables, FRAMES_OMITTED),
            tables,
            frames: Vec::new(),
            operator_stacks: Map::default(),
        }
    }

    /// The stack as `operator` starts. One backward node allocates many times, so it is made only once.
    fn of_operator(&mut self, threads: &Threads, operator: Operator) -> StackId {
        if let Some(&stack) = self.operator_stacks.get(&operator) {
            return stack;
        }
        let thread = &threads[operator.thread];
        let stack = self.at(
            thread,
            Some(operator.span),
            thread.calls[operator.span].start,
        );
        self.operator_stacks.insert(operator, stack);
        stack
    }

    /// The call `leaf` and those around it, with the annotations that are open at `time` among them.
    fn at(&mut self, thread: &Thread, leaf: Option<SpanId>, time: i64) -> StackId {
        let innermost_annotation = thread.annotations.open_at(time);
        let mut annotations = thread.annotations.chain(innermost_annotation).peekable();
        self.frames.clear();
        let mut running_line = 0;
        for call in thread.calls.chain(leaf) {
            while let Some(inside) = annotations.next_if(|annotation| annotation.start > call.start)
            {
                self.frames.push(inside.frame);
            }
            self.push_call(call, running_line);
            running_line = call.called_from;
        }
        for outside in annotations {
            self.frames.push(outside.frame);
        }

        if self.frames.len() > INNER_FRAMES + OUTER_FRAMES {
            let middle = INNER_FRAMES..self.frames.len() - OUTER_FRAMES;
            self.frames.splice(middle, [self.omitted]);
        }
        self.tables.add_stack(&self.frames)
    }

    /// A Python function's span has the line of its definition. Only the call inside it may know the `running_line`,
    /// which is otherwise 0.
    fn push_call(&mut self, call: &Span, running_line: u32) {
        let frame = *self.tables.frame(call.frame);
        let is_python_function = frame.role.is_none();
        if is_python_function && running_line != 0 {
            let running = Frame {
                line: running_line,
                ..frame
            };
            self.frames.push(self.tables.add_frame(running));
        } else {
            self.frames.push(call.frame);
        }
        if call.kind == SpanKind::Backward {
            self.frames.push(self.backward);
        }
    }
}

fn group_frame(tables: &mut Tables, name: &str) -> FrameId {
    let name = tables.add_str(name.as_bytes());
    tables.add_frame(Frame::new(name, StrId::EMPTY, 0, Some(Role::Group)))
}

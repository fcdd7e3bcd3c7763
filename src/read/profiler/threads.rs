//! The threads of a trace, each with its spans.

use std::ops::{Index, IndexMut};

use super::spans::{Span, SpanKind, Spans};
use crate::model::IndexMap;
use crate::read::error::Result;

#[derive(Default)]
pub struct Thread {
    /// Python calls, modules and operators.
    pub calls: Spans,
    /// Apart from the calls, with which they do not nest: one begins inside `__enter__` and ends inside `__exit__`.
    pub annotations: Spans,
}

impl Thread {
    pub fn add(&mut self, span: Span) -> Result<()> {
        if span.kind == SpanKind::Annotation {
            self.annotations.add(span)
        } else {
            self.calls.add(span)
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ThreadId(u32);

/// By name, in the order in which the file first has them.
#[derive(Default)]
pub struct Threads(IndexMap<Vec<u8>, Thread>);

impl Threads {
    /// Adds the thread if it is new.
    pub fn named(&mut self, name: &[u8]) -> ThreadId {
        let index = match self.0.get_index_of(name) {
            Some(index) => index,
            None => self.0.insert_full(name.to_vec(), Thread::default()).0,
        };
        ThreadId(index as u32)
    }

    pub fn ids(&self) -> impl Iterator<Item = ThreadId> {
        (0..self.0.len() as u32).map(ThreadId)
    }

    /// Nests the spans of every thread, once all have been added.
    pub fn nest(&mut self) -> Result<()> {
        for thread in self.0.values_mut() {
            thread.annotations.nest()?;
            thread.calls.nest()?;
        }
        Ok(())
    }
}

impl Index<ThreadId> for Threads {
    type Output = Thread;

    fn index(&self, id: ThreadId) -> &Thread {
        &self.0[id.0 as usize]
    }
}

impl IndexMut<ThreadId> for Threads {
    fn index_mut(&mut self, id: ThreadId) -> &mut Thread {
        &mut self.0[id.0 as usize]
    }
}

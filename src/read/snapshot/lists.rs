//! Lists of a snapshot: frames become stacks, and everything else runs of consecutive ids.

use std::ops::Range;

use super::{Builder, Key, Kind, Packed, Value, push};
use crate::model::{FrameId, Pool, StackId, StrId};
use crate::read::error::Result;
use crate::read::limits::{OBJECTS, STACK_FRAMES};

/// Items whose ids follow one another: the events 4, 5, 6, 9 make two runs. A whole trace is normally one run.
#[derive(Clone, Copy)]
pub struct Run {
    first: Packed,
    len: u32,
}

impl Run {
    pub fn kind(self) -> Kind {
        self.first.unpack().kind
    }

    pub fn ids(self) -> Range<usize> {
        let first = self.first.unpack().index();
        first..first + self.len as usize
    }

    fn items(self) -> impl Iterator<Item = Value> {
        self.ids().map(move |id| Value::new(self.kind(), id as u64))
    }
}

#[derive(Default)]
pub struct List {
    runs: Vec<Run>,
    len: u64,
    /// Set once the list has served as frames, so that sharing it costs nothing more.
    stack: Option<StackId>,
}

impl List {
    #[inline]
    fn push(&mut self, item: Value) {
        let item = item.pack();
        match self.runs.last_mut() {
            Some(run) if item.follows(run.first, run.len) => run.len += 1,
            _ => self.runs.push(Run {
                first: item,
                len: 1,
            }),
        }
        self.len += 1;
    }
}

impl Builder {
    /// The list that results from appending `items` to `list`.
    pub fn extend(&mut self, list: Value, items: &[Value]) -> Result<Value> {
        match list.kind {
            Kind::EmptyList | Kind::Object => self.new_list(items),
            Kind::List | Kind::Stack if items.is_empty() => Ok(list),
            Kind::List => self.append(list, items),
            // The frames so far were only the first batch of a long stack.
            Kind::Stack => {
                let mut longer = List::default();
                for frame in self.items(list) {
                    longer.push(frame);
                }
                let longer = push(&mut self.lists, longer, Kind::List)?;
                self.append(longer, items)
            }
            // With more numbers, what looked like a pool's id is a list of no use.
            Kind::Pool | Kind::Other => Ok(Value::OTHER),
            _ => Err(self.damaged("items are appended to something that is not a list")),
        }
    }

    /// A list's first items show what it is. One of plain values that a snapshot has no use for is not stored.
    #[inline]
    fn new_list(&mut self, items: &[Value]) -> Result<Value> {
        let all_are = |kind| items.iter().all(|item| item.kind == kind);
        if items.is_empty() {
            Ok(Value::EMPTY_LIST)
        } else if items.len() == 2 && all_are(Kind::Int) {
            Ok(self.pool(Pool(items[0].data, items[1].data)))
        } else if all_are(Kind::Frame) {
            self.stack_of_frames(items).map(Value::from)
        } else if all_are(Kind::Str) {
            self.stack_of_tracebacks(items).map(Value::from)
        } else if items.iter().all(|item| item.kind.is_scalar()) {
            Ok(Value::OTHER)
        } else {
            let list = push(&mut self.lists, List::default(), Kind::List)?;
            self.append(list, items)
        }
    }

    /// `list` is a [`Kind::List`], and there are some `items`.
    fn append(&mut self, list: Value, items: &[Value]) -> Result<Value> {
        let stored = &mut self.lists[list.index()];
        let runs_before = stored.runs.len();
        for &item in items {
            stored.push(item);
        }
        self.run_count += stored.runs.len() - runs_before;
        OBJECTS.check(stored.len)?;
        if stored.runs[0].kind() == Kind::Frame {
            STACK_FRAMES.check(stored.len)?;
        }
        Ok(list)
    }

    #[inline]
    fn stack_of_frames(&mut self, frames: &[Value]) -> Result<StackId> {
        self.scratch.clear();
        self.scratch
            .extend(frames.iter().map(|frame| FrameId(frame.data as u32)));
        self.intern_scratch()
    }

    /// `forward_frames` has a string for each entry of a traceback, outermost first.
    fn stack_of_tracebacks(&mut self, entries: &[Value]) -> Result<StackId> {
        self.scratch.clear();
        for entry in entries.iter().rev() {
            let parsed = self.traceback(StrId(entry.data as u32))?;
            if let Some(&frame) = self.tables.stack(parsed).first() {
                self.scratch.push(frame);
            }
        }
        self.intern_scratch()
    }

    /// Empty unless `list` is a [`Kind::List`].
    pub(super) fn runs(&self, list: Value) -> &[Run] {
        if list.kind == Kind::List {
            &self.lists[list.index()].runs
        } else {
            &[]
        }
    }

    /// Empty unless `list` is a [`Kind::List`] or a [`Kind::Stack`].
    pub(super) fn items(&self, list: Value) -> impl Iterator<Item = Value> {
        let frames = match list.kind {
            Kind::Stack => self.tables.stack(StackId(list.data as u32)),
            _ => &[],
        };
        let frames = frames
            .iter()
            .map(|frame| Value::new(Kind::Frame, frame.0.into()));
        let stored = self.runs(list).iter().flat_map(|run| run.items());
        frames.chain(stored)
    }

    /// The stack under the key `frames`; empty if there is none.
    #[inline]
    pub(super) fn frames(&mut self) -> Result<StackId> {
        match self.fields.get(Key::Frames) {
            Some(stack) if stack.kind == Kind::Stack => Ok(StackId(stack.data as u32)),
            Some(list) if list.kind == Kind::List => self.long_stack(list),
            _ => Ok(StackId::EMPTY),
        }
    }

    /// A stack that arrived in several batches.
    #[cold]
    fn long_stack(&mut self, list: Value) -> Result<StackId> {
        if let Some(stack) = self.lists[list.index()].stack {
            return Ok(stack);
        }
        let frames = self.items(list).filter(|item| item.kind == Kind::Frame);
        self.scratch = frames.map(|item| FrameId(item.data as u32)).collect();
        let stack = self.intern_scratch()?;
        self.lists[list.index()].stack = Some(stack);
        Ok(stack)
    }

    fn intern_scratch(&mut self) -> Result<StackId> {
        STACK_FRAMES.check(self.scratch.len() as u64)?;
        if !self.recorder_frames.is_empty() {
            self.scratch
                .retain(|frame| !self.recorder_frames.contains(frame));
        }
        Ok(self.tables.add_stack(&self.scratch))
    }
}

//! Lists of a snapshot: frames become stacks, and everything else runs of consecutive ids.

use std::ops::Range;

use super::{Builder, Key, Kind, Packed, Value, push};
use crate::model::{FrameId, Pool, StackId, StrId};
use crate::read::error::Result;
use crate::read::limits::{OBJECTS, STACK_FRAMES};

/// Items whose ids follow one another. A whole trace is normally one run.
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
            Some(run)
                if run.first.0 + run.len == item.0 && run.first.kind_bits() == item.kind_bits() =>
            {
                run.len += 1
            }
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
        let all = |kind| items.iter().all(|item| item.kind == kind);
        let list = if list.kind == Kind::Object {
            Value::EMPTY_LIST
        } else {
            list
        };
        let list = match (list.kind, items) {
            (Kind::EmptyList | Kind::List | Kind::Stack, []) | (Kind::Other, _) => return Ok(list),
            (Kind::EmptyList, [a, b]) if all(Kind::Int) => {
                return Ok(self.pool(Pool(a.data, b.data)));
            }
            (Kind::EmptyList, _) if all(Kind::Frame) => {
                self.scratch.clear();
                self.scratch
                    .extend(items.iter().map(|item| FrameId(item.data as u32)));
                return self.intern_scratch().map(Value::from);
            }
            // `forward_frames`: one traceback entry a string, outermost first.
            (Kind::EmptyList, _) if all(Kind::Str) => {
                self.scratch.clear();
                for item in items.iter().rev() {
                    let entry = self.traceback(StrId(item.data as u32))?;
                    self.scratch.extend(self.tables.stack(entry).first());
                }
                return self.intern_scratch().map(Value::from);
            }
            (Kind::EmptyList, _)
                if items
                    .iter()
                    .all(|item| (item.kind as u8) < Kind::EmptyList as u8) =>
            {
                return Ok(Value::OTHER);
            }
            (Kind::EmptyList | Kind::Stack, _) => {
                let mut longer = List::default();
                self.items(list).for_each(|item| longer.push(item));
                push(&mut self.lists, longer, Kind::List)?
            }
            (Kind::List, _) => list,
            (Kind::Pool, _) => return Ok(Value::OTHER),
            _ => return Err(self.damaged("items are appended to something that is not a list")),
        };
        let stored = &mut self.lists[list.index()];
        let runs_before = stored.runs.len();
        items.iter().for_each(|&item| stored.push(item));
        self.run_count += stored.runs.len() - runs_before;
        OBJECTS.check(stored.len)?;
        if stored.runs[0].kind() == Kind::Frame {
            STACK_FRAMES.check(stored.len)?;
        }
        Ok(list)
    }

    /// Empty unless `list` is a [`Kind::List`].
    pub(super) fn runs(&self, list: Value) -> &[Run] {
        if list.kind == Kind::List {
            &self.lists[list.index()].runs
        } else {
            &[]
        }
    }

    pub(super) fn items(&self, list: Value) -> impl Iterator<Item = Value> {
        let stack = if list.kind == Kind::Stack {
            StackId(list.data as u32)
        } else {
            StackId::EMPTY
        };
        let frames = self
            .tables
            .stack(stack)
            .iter()
            .map(|frame| Value::new(Kind::Frame, frame.0.into()));
        frames.chain(
            self.runs(list)
                .iter()
                .flat_map(|run| run.ids().map(|id| Value::new(run.kind(), id as u64))),
        )
    }

    /// The stack under `key`; empty if there is none.
    #[inline]
    pub(super) fn stack(&mut self, key: Key) -> Result<StackId> {
        match self.fields.get(key) {
            Some(Value {
                kind: Kind::Stack,
                data,
                ..
            }) => Ok(StackId(data as u32)),
            Some(
                list @ Value {
                    kind: Kind::List, ..
                },
            ) => self.long_stack(list),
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
        Ok(self.tables.add_stack(&self.scratch))
    }
}

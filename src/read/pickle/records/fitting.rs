//! Reads the events that fit a [`Template`].

use super::Reader;
use crate::model::{StackId, StrId};
use crate::read::error::Result;
use crate::read::pickle::ops::*;
use crate::read::pickle::template::Template;
use crate::read::snapshot::{EventFields, Kind, Value};

impl Reader<'_, '_> {
    /// For the `event` that has just been read, and whose entries in the memo start at `first_entry`.
    #[inline(always)]
    pub(super) fn template_of(&self, event: &[u8], first_entry: usize) -> Option<Template> {
        if !self.ended_with_frames {
            return None;
        }
        Template::of(event, self.memo, first_entry, self.builder.usual_context()?)
    }

    /// Reads events onto `stack` for as long as they fit the template.
    #[inline(always)]
    pub(super) fn events_like(
        &mut self,
        template: &Template,
        stack: &mut Vec<Value>,
    ) -> Result<()> {
        loop {
            let (start, memo_len) = (self.cursor, self.memo.len());
            let slot = self.memo.append(Value::EMPTY_DICT);
            let Some(fields) = self.event_like(template) else {
                self.cursor = start;
                self.memo.truncate(memo_len);
                return Ok(());
            };
            let event = self.builder.add_event(&fields)?;
            self.memo.fill(slot, event);
            stack.push(event);
            #[cfg(test)]
            {
                self.fast_path.fitted += 1;
            }
        }
    }

    #[inline(always)]
    fn event_like(&mut self, template: &Template) -> Option<EventFields> {
        template.before_action.expect(&mut self.cursor)?;
        let action = self.reference().filter(|name| name.kind == Kind::Str)?;
        template.before_address.expect(&mut self.cursor)?;
        let address = self.whole_number()?;
        template.before_size.expect(&mut self.cursor)?;
        let size = self.whole_number()?;
        let mut microseconds = None;
        if let Some(before_time) = &template.before_time {
            before_time.expect(&mut self.cursor)?;
            microseconds = Some(self.whole_number()? as i64);
        }
        template.expect_before_frames(&mut self.cursor, self.memo)?;
        self.memo.append_all(&template.entries);
        let frames = if self.cursor.eat(EMPTY_LIST) {
            self.list()?
        } else {
            self.reference()?
        };
        self.cursor.expect(SETITEMS)?;
        if !matches!(frames.kind, Kind::Stack | Kind::EmptyList) {
            return None;
        }
        Some(EventFields {
            action: StrId(action.data as u32),
            address,
            size,
            microseconds,
            // The id of an empty list is that of the empty stack.
            stack: StackId(frames.data as u32),
            is_stack_shared: frames.shared,
            context: template.context,
        })
    }

    #[inline(always)]
    fn whole_number(&mut self) -> Option<u64> {
        let number = match self.cursor.u8()? {
            LONG1 => self.cursor.int(LONG1)?,
            BININT => self.cursor.int(BININT)?,
            BININT2 => self.cursor.int(BININT2)?,
            BININT1 => self.cursor.int(BININT1)?,
            _ => return None,
        };
        Some(number.data).filter(|_| number.kind == Kind::Int)
    }
}

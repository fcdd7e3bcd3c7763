//! Frames that a snapshot gives as the text of a Python traceback. The source lines in it are dropped.

use super::Builder;
use crate::model::{Frame, StackId, StrId};
use crate::read::error::Result;
use crate::read::limits::STACK_FRAMES;

impl Builder {
    /// The stack that `text` lists, outermost frame first.
    pub(super) fn traceback(&mut self, text: StrId) -> Result<StackId> {
        if let Some(&stack) = self.tracebacks.get(&text) {
            return Ok(stack);
        }
        let tables = &mut self.tables;
        let owned = tables.str(text).to_owned();
        let mut frames = Vec::new();
        for entry in owned.lines().rev().filter_map(parse_entry) {
            let frame = Frame::new(
                tables.add_str(entry.name.as_bytes()),
                tables.add_str(entry.file.as_bytes()),
                entry.line,
                None,
            );
            frames.push(tables.add_frame(frame));
        }
        STACK_FRAMES.check(frames.len() as u64)?;
        let stack = tables.add_stack(&frames);
        self.tracebacks.insert(text, stack);
        Ok(stack)
    }
}

struct Entry<'a> {
    file: &'a str,
    line: u32,
    name: &'a str,
}

/// Splits `File "model.py", line 12, in forward`.
fn parse_entry(line: &str) -> Option<Entry<'_>> {
    let (file, rest) = line
        .trim()
        .strip_prefix("File \"")?
        .rsplit_once("\", line ")?;
    let (number, name) = rest.split_once(", in ")?;
    Some(Entry {
        file,
        line: number.parse().ok()?,
        name,
    })
}

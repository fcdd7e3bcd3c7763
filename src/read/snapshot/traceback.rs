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
        for (file, line, name) in owned.lines().rev().filter_map(entry) {
            let frame = Frame::new(
                tables.add_str(name.as_bytes()),
                tables.add_str(file.as_bytes()),
                line,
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

/// Splits `File "model.py", line 12, in forward`.
fn entry(line: &str) -> Option<(&str, u32, &str)> {
    let (file, rest) = line
        .trim()
        .strip_prefix("File \"")?
        .rsplit_once("\", line ")?;
    let (number, name) = rest.split_once(", in ")?;
    Some((file, number.parse().ok()?, name))
}

//! A streaming decoder for pickle protocols 2 to 5. It builds data only, and runs nothing.
//!
//! [`machine`] executes any pickle, one opcode at a time. [`records`] is a fast path for the dicts that make up nearly
//! all of a snapshot. Both reduce containers through the snapshot's builder, and share one [`memo`].

mod entries;
mod machine;
mod memo;
mod objects;
mod ops;
mod records;
mod template;
#[cfg(test)]
mod tests;

use super::decoding::Decoding;
use super::error::Result;
use super::input::Input;
use super::limits::PENDING_VALUES;
use super::snapshot::Value;
use machine::{Machine, Step};
use ops::{Cursor, EMPTY_DICT};
use records::FastPath;

/// Bytes kept at hand, so that the fast path seldom meets the end of its window.
const LOOKAHEAD: usize = 8 << 10;

/// Decodes one pickle, and returns its value.
pub fn read(input: &mut Input, decoding: &mut Decoding) -> Result<Value> {
    let mut machine = Machine::default();
    let mut fast_path = FastPath::new();
    let mut needed = LOOKAHEAD;
    loop {
        decoding.progress(input.offset(), machine.memo.held_bytes())?;
        machine.memo.pack();
        let builder = &mut *decoding.builder;
        let window = input.fill(needed)?;
        PENDING_VALUES.check(machine.stack.len() as u64)?;

        if window.first() == Some(&EMPTY_DICT) {
            let used = fast_path.decode(window, &mut machine.memo, builder, &mut machine.stack)?;
            if used > 0 {
                input.advance(used);
                continue;
            }
        }

        let mut cursor = Cursor::new(window);
        match machine.step(&mut cursor, builder)? {
            Step::Done => {
                let used = window.len() - cursor.rest().len();
                input.advance(used);
                needed = LOOKAHEAD;
            }
            Step::Needs(_) if window.len() < needed => return Err(input.truncated()),
            Step::Needs(bytes) => needed = LOOKAHEAD + bytes,
            Step::Stop => {
                input.advance(1);
                builder.offset = input.offset();
                return machine.result(builder);
            }
        }
    }
}

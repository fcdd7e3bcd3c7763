//! Bounds what sharing can multiply. An object that is listed again costs the file two bytes, but a whole list of
//! them that is listed again costs no more.

use crate::read::error::{ReadError, Result};

pub struct Budget {
    pub left: u64,
    /// Why the file is refused once nothing is left.
    pub refusal: &'static str,
}

impl Budget {
    pub fn spend(&mut self, count: u64) -> Result<()> {
        if count > self.left {
            return Err(ReadError::Limit(self.refusal.into()));
        }
        self.left -= count;
        Ok(())
    }
}

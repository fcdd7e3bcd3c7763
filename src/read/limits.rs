//! Bounds on what an input may hold, set well above real use. `docs/inputs.md` lists those that real files could reach.

use super::error::{ReadError, Result};
use crate::model::units::grouped;

pub struct Limit {
    pub max: u64,
    what: &'static str,
}

/// Containers open at once. Snapshots need six.
pub const NESTING: Limit = Limit {
    max: 100,
    what: "levels of nesting",
};
pub const STRING_BYTES: Limit = Limit {
    max: 16 << 20,
    what: "bytes in one string or trace event",
};
pub const STACK_FRAMES: Limit = Limit {
    max: 250_000,
    what: "frames in one stack",
};
/// Lower than for a snapshot, because a trace spells each span once however many stacks it lies in.
pub const OPEN_SPANS: Limit = Limit {
    max: 5_000,
    what: "spans open at once on one thread",
};
/// Also bounds every id, which is what lets an object's kind and id share 32 bits.
pub const OBJECTS: Limit = Limit {
    max: (1 << 27) - 1,
    what: "objects (events, strings or pickle memo entries)",
};
/// PyTorch's C++ writer leaves a whole trace on the pickle's stack; Python's leaves 1,000 entries.
pub const PENDING_VALUES: Limit = Limit {
    max: (1 << 24) - 1,
    what: "values on the pickle's stack",
};
/// The sum of all sizes, so that no later arithmetic can overflow.
pub const TOTAL_BYTES: Limit = Limit {
    max: 1 << 61,
    what: "bytes in all blocks and segments together",
};
pub const DEVICES: Limit = Limit {
    max: 4096,
    what: "devices",
};
/// Above the number of ranks in any job.
pub const RECORDINGS: Limit = Limit {
    max: 200_000,
    what: "recordings in one file",
};

/// Decompressed bytes allowed per byte of the file, beyond the allowance. Real pickles stay below 200.
pub const EXPANSION: u64 = 500;
pub const EXPANSION_ALLOWANCE: u64 = 32 << 20;
/// Further bytes allowed per event or block. As JSON, a real event with native frames takes up to 40 KB.
pub const EXPANSION_PER_RECORD: u64 = 128 << 10;
/// Bytes of decoded data allowed per byte of the file, beyond the allowance. That is two million events, and six
/// for each byte; the times of real events alone take more room than that.
pub const HELD: u64 = 200;
pub const HELD_ALLOWANCE: u64 = 64 << 20;

/// How often a trace may list the same events, as `trace * 100` does in Python, beyond the allowance.
pub const REPEATS: u64 = 1000;
pub const REPEAT_ALLOWANCE: u64 = 1 << 20;

/// Frames allowed in all distinct call paths, beyond one per byte of the file.
pub const PATH_ALLOWANCE: u64 = 500_000;

impl Limit {
    #[inline]
    pub fn check(&self, value: u64) -> Result<()> {
        if value <= self.max {
            Ok(())
        } else {
            Err(self.exceeded())
        }
    }

    #[cold]
    fn exceeded(&self) -> ReadError {
        ReadError::Limit(format!(
            "more than {} {}. The file is damaged, or was not written by PyTorch",
            grouped(self.max),
            self.what
        ))
    }
}

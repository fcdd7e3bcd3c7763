//! How the allocator rounds a request up to the size of a block.

use super::MIB;

/// Every block is a multiple of this.
const MIN_BLOCK: u64 = 512;
/// What Ascend NPUs add to each request.
const NPU_PADDING: u64 = 32;
/// `roundup_power2_divisions` has one value for each power of two from 1 MiB on. The first also holds for smaller
/// requests, and the last for larger ones.
const OCTAVES: usize = 16;
const FIRST_OCTAVE: u32 = MIB.ilog2();

/// One way to round requests.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// Bytes that are added before rounding.
    padding: u64,
    /// Into how many steps each power of two is divided; 0 and 1 mean none.
    divisions: [u64; OCTAVES],
    exact: bool,
}

impl Rounding {
    /// Blocks are as large as their requests.
    pub const EXACT: Self = Self {
        padding: 0,
        divisions: [0; OCTAVES],
        exact: true,
    };

    /// The rounding on CUDA, with these values of `roundup_power2_divisions`.
    pub fn new(divisions: [u64; OCTAVES]) -> Self {
        Self {
            padding: 0,
            divisions,
            exact: false,
        }
    }

    /// The rounding on CUDA, with one value of `roundup_power2_divisions` for all sizes.
    pub fn with_divisions(divisions: u64) -> Self {
        Self::new([divisions; OCTAVES])
    }

    /// The same rounding on an Ascend NPU.
    pub fn padded(self) -> Self {
        Self {
            padding: NPU_PADDING,
            ..self
        }
    }

    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// The smallest block that can serve `request`. With four divisions, the steps from 1 MiB to 2 MiB are 256 KiB
    /// apart, so 1.2 MiB becomes 1.25 MiB. With none, it becomes the next multiple of 512 bytes.
    #[inline]
    pub fn round(&self, request: u64) -> u64 {
        if self.exact {
            return request;
        }
        let request = (request + self.padding).max(1);
        let octave = request.ilog2();
        let place = octave.saturating_sub(FIRST_OCTAVE) as usize;
        let divisions = self.divisions[place.min(OCTAVES - 1)];
        if divisions > 1 && request > MIN_BLOCK.saturating_mul(divisions) {
            return request.next_multiple_of((1 << octave) / divisions);
        }
        request.next_multiple_of(MIN_BLOCK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_rounded_to_512_bytes() {
        let plain = Rounding::with_divisions(0);
        assert_eq!(
            [0, 1, 512, 513].map(|n| plain.round(n)),
            [512, 512, 512, 1024]
        );
    }

    #[test]
    fn padding_is_added_before_rounding() {
        let padded = Rounding::with_divisions(0).padded();
        assert_eq!([480, 481].map(|n| padded.round(n)), [512, 1024]);
    }

    #[test]
    fn divisions_round_to_a_step_between_powers_of_two() {
        assert_eq!(Rounding::with_divisions(4).round(MIB + 1), MIB + MIB / 4);
    }
}

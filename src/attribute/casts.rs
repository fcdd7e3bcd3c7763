//! The low-precision copies of weights that autocast caches until its region ends.

use super::clues::Clues;
use super::signs::Signs;
use crate::model::Moment;
use crate::replay::Allocation;

impl Clues {
    /// Whether the cache is all that keeps the block. A graph would hold it beyond the region's end.
    pub(super) fn is_cached_cast(&self, allocation: &Allocation) -> bool {
        if let Some((free, _)) = self.free_of(allocation) {
            return self.signs(free).has(Signs::LEAVES_AUTOCAST);
        }
        // The trace ended inside the region.
        let signs = self.signs(allocation.stack);
        allocation.released == Moment::NEVER
            && signs.has(Signs::CASTS)
            && signs.has(Signs::SETS_GRAD_MODE)
            && self.is_half_a_weight(allocation)
    }

    /// Whether the block has the size of some weight in half the precision.
    pub fn is_half_a_weight(&self, allocation: &Allocation) -> bool {
        self.fits_a_parameter(&Allocation {
            requested: allocation.requested.saturating_mul(2),
            ..*allocation
        })
    }
}

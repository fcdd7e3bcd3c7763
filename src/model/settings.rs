//! The allocator's settings, as they stood at the dump.

/// The default of `large_segment_size_mb`.
const DEFAULT_LARGE_SEGMENT: u64 = 20 << 20;

#[derive(Default)]
pub struct Settings {
    /// Requests of this many bytes or more never split a block.
    pub max_split_size: Option<u64>,
    /// `max_non_split_rounding_mb` in bytes, if it was set: how much larger than its request such a block may be.
    pub oversize_slack: Option<u64>,
    /// `large_segment_size_mb` in bytes, if the file shows it.
    pub large_segment_size: Option<u64>,
    pub expandable_segments: bool,
    /// `roundup_power2_divisions` for requests from 2^(20 + i) bytes; 0 and 1 mean none.
    pub divisions: [u64; 16],
    /// Every setting as text, in the file's order. Empty before PyTorch stored them.
    pub listed: Vec<(String, String)>,
}

impl Settings {
    /// The size of a page of a large expandable segment, and of the segment that mid-sized requests share.
    pub fn large_segment(&self) -> u64 {
        self.large_segment_size.unwrap_or(DEFAULT_LARGE_SEGMENT)
    }
}

//! The allocator's settings, as a file states them for the time of the dump. `allocator` knows what they mean.

use super::Text;

#[derive(Default)]
pub struct Settings {
    /// `max_split_size_mb` in bytes, if it was set.
    pub max_split_size: Option<u64>,
    /// `max_non_split_rounding_mb` in bytes, if it was set.
    pub oversize_slack: Option<u64>,
    /// `large_segment_size_mb` in bytes, if the file shows it.
    pub large_segment_size: Option<u64>,
    pub expandable_segments: bool,
    /// `roundup_power2_divisions` for requests from 2^(20 + i) bytes; 0 and 1 mean none.
    pub divisions: [u64; 16],
    /// Every setting, in the file's order. Empty before PyTorch stored them.
    pub listed: Vec<Setting>,
}

/// One setting, for showing.
#[derive(Clone)]
pub struct Setting {
    pub name: Text,
    pub value: Text,
}

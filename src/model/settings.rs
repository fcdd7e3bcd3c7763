//! The allocator's settings, as they stood at the dump.

#[derive(Default)]
pub struct Settings {
    /// Requests of this many bytes or more never split a block.
    pub max_split_size: Option<u64>,
    /// `max_non_split_rounding_mb`, if it was set: how much larger than its request such a block may be.
    pub oversize_slack_mib: Option<u16>,
    pub expandable_segments: bool,
    /// `roundup_power2_divisions` for requests from 2^(20 + i) bytes; 0 and 1 mean none.
    pub divisions: [u64; 16],
    /// Every setting as text, in the file's order. Empty before PyTorch stored them.
    pub listed: Vec<(String, String)>,
}

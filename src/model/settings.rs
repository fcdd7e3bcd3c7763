//! The allocator's settings, as a file states them for the time of the dump. `allocator` knows what they mean.

use super::Text;

#[derive(Clone, Default)]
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
    /// The options as the user wrote them, such as `a:True,b:512`. Empty if there are none, or the file lacks them.
    pub options: Text,
    /// Every setting, in the file's order. Empty before PyTorch stored them.
    pub listed: Vec<Setting>,
}

impl Settings {
    /// PyTorch warns and goes on with plain segments where the platform has no others.
    pub fn were_expandable_segments_refused(&self) -> bool {
        let options = self.options.replace(' ', "");
        !self.expandable_segments && options.contains("expandable_segments:True")
    }
}

/// One setting, for showing.
#[derive(Clone)]
pub struct Setting {
    pub name: Text,
    pub value: Text,
}

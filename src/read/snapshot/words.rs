//! The words that a snapshot is read by: its keys, the names of its actions, and `N/A`.
//!
//! They are the first strings in a builder's tables, in that order. So a string's id tells which of them it is, and no
//! text is ever compared.

use crate::model::{Action, StrId, Tables};

macro_rules! keys {
    ($($key:ident = $spelling:literal,)*) => {
        /// A dict key that we use. Its number is the id of its spelling.
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Key { $($key,)* }

        impl Key {
            const ALL: &[(Self, &str)] = &[$((Self::$key, $spelling),)*];
        }
    };
}

keys! {
    Empty = "",
    Action = "action",
    Addr = "addr",
    Size = "size",
    Stream = "stream",
    TimeUs = "time_us",
    Frames = "frames",
    CompileContext = "compile_context",
    UserMetadata = "user_metadata",
    PoolId = "pool_id",
    Category = "category",
    ForwardFrames = "forward_frames",
    DeviceFree = "device_free",
    Name = "name",
    Filename = "filename",
    Line = "line",
    FxOriginalTrace = "fx_original_trace",
    SavedRole = "stormlog_peak_role",
    SavedModules = "stormlog_peak_modules",
    Address = "address",
    RequestedSize = "requested_size",
    State = "state",
    History = "history",
    RealSize = "real_size",
    Device = "device",
    TotalSize = "total_size",
    Blocks = "blocks",
    SegmentType = "segment_type",
    SegmentPoolId = "segment_pool_id",
    IsExpandable = "is_expandable",
    Stage = "stage",
    Segments = "segments",
    DeviceTraces = "device_traces",
    AllocatorSettings = "allocator_settings",
    ExternalAnnotations = "external_annotations",
    HostSegments = "host_segments",
    HostTraces = "host_traces",
    PageSize = "expandable_segment_size",
    SavedShapes = "stormlog_peak_input_shapes",
    SavedVersion = "stormlog_peak_version",
    SavedState = "stormlog_peak",
    Run = "stormlog_peak_recording",
    Names = "stormlog_peak_names",
    AllocConf = "PYTORCH_CUDA_ALLOC_CONF",
    MaxSplitSize = "max_split_size",
    ExpandableSegments = "expandable_segments",
    Divisions = "roundup_power2_divisions",
    FirstDivision = "1",
}

pub const KEY_COUNT: usize = Key::ALL.len();

/// What PyTorch writes for text that is absent.
pub const NOT_AVAILABLE: &str = "N/A";
pub const NOT_AVAILABLE_ID: StrId = StrId((KEY_COUNT + Action::ALL.len()) as u32);

/// Tables that hold the words, and nothing else.
pub fn new_tables() -> Tables {
    let mut tables = Tables::default();
    // A word that was listed twice, or a string that tables start with, would shift every id after it.
    let mut add = |word: &str, id: usize| {
        assert_eq!(
            tables.add_str(word.as_bytes()),
            StrId(id as u32),
            "the id of {word:?}"
        );
    };
    for &(key, spelling) in Key::ALL {
        add(spelling, key as usize);
    }
    for (action, name) in Action::ALL {
        add(name, KEY_COUNT + action as usize);
    }
    add(NOT_AVAILABLE, NOT_AVAILABLE_ID.0 as usize);
    tables
}

/// `name` is from tables that [`new_tables`] began.
#[inline]
pub fn action_named(name: StrId) -> Action {
    // The id of a key wraps to a place past the end.
    let place = (name.0 as usize).wrapping_sub(KEY_COUNT);
    match Action::ALL.get(place) {
        Some(&(action, _)) => action,
        None => Action::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_name_of_an_action_gives_that_action() {
        let mut tables = new_tables();
        for (action, name) in Action::ALL {
            assert_eq!(action_named(tables.add_str(name.as_bytes())), action);
        }
        for word in ["", "size", "1", NOT_AVAILABLE, "segment_grow"] {
            assert_eq!(action_named(tables.add_str(word.as_bytes())), Action::Other);
        }
    }
}

//! The values that pass between a decoder and the snapshot builder. None owns memory: a container is
//! reduced to an id as it closes, so cycles and shared subtrees cannot be expressed.

use crate::model::{Action, StackId, StrId};

macro_rules! listed_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$item_doc:meta])* $item:ident $(= $text:literal)?,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum $name { $($(#[$item_doc])* $item,)* }

        impl $name {
            /// Every variant in declaration order, with its spelling in a snapshot if it has one.
            pub const ALL: &[(Self, &str)] = &[$((Self::$item, concat!($($text)?)),)*];
        }
    };
}

listed_enum! {
    /// What [`Value::data`] holds. Unless said otherwise, it is an index into the table of that name.
    Kind {
        /// A memo slot that was never written.
        Unset,
        /// Anything that a snapshot has no use for.
        Other,
        None,
        Bool,
        /// Two's complement, so that the C++ writer's negative addresses come out right.
        Int,
        /// The bits of an `f64`.
        Float,
        Str,
        EmptyList,
        EmptyDict,
        /// A dict that may get more items; the pickle decoder holds them.
        OpenDict,
        Pool,
        Frame,
        Stack,
        Event,
        Block,
        Segment,
        Annotation,
        List,
        /// A dict of allocator settings, or a snapshot's root.
        Map,
        /// A Python class or function, by the id of its name. It is never looked up or called.
        Global,
        /// What calling one would give. It may be filled like a dict or a list, as an `OrderedDict` is.
        Object,
    }
}

listed_enum! {
    /// Dict keys that we use. They are interned first and in this order, so a string's id is its key.
    Key {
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
        AllocConf = "PYTORCH_CUDA_ALLOC_CONF",
        MaxSplitSize = "max_split_size",
        ExpandableSegments = "expandable_segments",
        Divisions = "roundup_power2_divisions",
        FirstDivision = "1",
    }
}

/// Action names are interned right after the keys.
#[inline]
pub fn action_named(name: StrId) -> Action {
    let index = (name.0 as usize).wrapping_sub(Key::ALL.len());
    Action::ALL
        .get(index)
        .map_or(Action::Other, |&(action, _)| action)
}

#[derive(Clone, Copy)]
pub struct Value {
    pub data: u64,
    pub kind: Kind,
    /// It came from the pickle's memo, so an earlier object holds it too.
    pub shared: bool,
}

const ID_BITS: u32 = 27;

/// By the bits above the id. Complete, so that looking one up needs no check.
const KINDS: [Kind; 32] = {
    let mut kinds = [Kind::Other; 32];
    let mut index = 0;
    while index < Kind::ALL.len() {
        kinds[index] = Kind::ALL[index].0;
        index += 1;
    }
    kinds
};

impl Value {
    pub const OTHER: Self = Self::new(Kind::Other, 0);
    pub const EMPTY_LIST: Self = Self::new(Kind::EmptyList, 0);

    #[inline]
    pub const fn new(kind: Kind, data: u64) -> Self {
        Self {
            data,
            kind,
            shared: false,
        }
    }

    #[inline]
    pub fn index(self) -> usize {
        self.data as usize
    }

    pub fn is_list(self) -> bool {
        matches!(self.kind, Kind::List | Kind::EmptyList)
    }

    /// Four bytes, for the memo and for lists. Wide numbers do not survive, and no writer memoizes one.
    #[inline]
    pub fn pack(self) -> Packed {
        let value = if self.data >> ID_BITS == 0 {
            self
        } else {
            Self::OTHER
        };
        Packed((value.kind as u32) << ID_BITS | value.data as u32)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Packed(pub u32);

impl Packed {
    #[inline]
    pub fn unpack(self) -> Value {
        let kind = KINDS[self.kind_bits() as usize];
        Value::new(kind, u64::from(self.0 & ((1 << ID_BITS) - 1)))
    }

    #[inline]
    pub fn kind_bits(self) -> u32 {
        self.0 >> ID_BITS
    }

    /// The key that this string spells, without unpacking it. Anything else is past the last key.
    #[inline]
    pub fn key(self) -> usize {
        (self.0.wrapping_sub((Kind::Str as u32) << ID_BITS) as usize).min(Key::ALL.len())
    }
}

/// The known keys of one dict. Reused from dict to dict: only the kinds are cleared.
#[derive(Clone)]
pub struct Fields {
    /// [`Kind::Unset`] where the key is absent.
    kinds: [Kind; 64],
    data: [u64; 64],
    /// The `frames` list came from the pickle's memo, so an earlier object holds it too.
    pub frames_shared: bool,
}

impl Default for Fields {
    fn default() -> Self {
        Self {
            kinds: [Kind::Unset; 64],
            data: [0; 64],
            frames_shared: false,
        }
    }
}

impl Fields {
    #[inline]
    pub fn clear(&mut self) {
        self.kinds = [Kind::Unset; 64];
    }

    /// `key` comes from [`Packed::key`].
    #[inline]
    pub fn set(&mut self, key: usize, value: Value) {
        self.kinds[key & 63] = value.kind;
        self.data[key & 63] = value.data;
        if key == Key::Frames as usize {
            self.frames_shared = value.shared;
        }
    }

    /// Replaces the contents with alternating keys and values.
    pub fn load(&mut self, pairs: &[Value]) {
        self.clear();
        for [key, value] in pairs.as_chunks().0 {
            self.set(key.pack().key(), *value);
        }
    }

    #[inline]
    pub fn has(&self, key: Key) -> bool {
        self.kinds[key as usize] != Kind::Unset
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<Value> {
        self.has(key)
            .then(|| Value::new(self.kinds[key as usize], self.data[key as usize]))
    }

    #[inline]
    pub fn of_kind(&self, key: Key, kind: Kind) -> Option<u64> {
        (self.kinds[key as usize] == kind).then(|| self.data[key as usize])
    }

    #[inline]
    pub fn int(&self, key: Key) -> Option<u64> {
        self.of_kind(key, Kind::Int)
    }

    /// Empty if absent.
    #[inline]
    pub fn str(&self, key: Key) -> StrId {
        StrId(self.of_kind(key, Kind::Str).unwrap_or(0) as u32)
    }

    pub fn flag(&self, key: Key) -> bool {
        self.get(key)
            .is_some_and(|value| matches!(value.kind, Kind::Bool | Kind::Int) && value.data != 0)
    }
}

impl From<StackId> for Value {
    fn from(stack: StackId) -> Self {
        Self::new(Kind::Stack, stack.0.into())
    }
}

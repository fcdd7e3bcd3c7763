//! The values that pass between a decoder and the snapshot builder. None owns memory: a container is
//! reduced to an id as it closes, so cycles and shared subtrees cannot be expressed.

use super::words::NOT_AVAILABLE_ID;
use crate::model::StackId;
use crate::read::limits::OBJECTS;

/// Defines an enum with a constant `ALL`, so that the list cannot miss a variant or differ from their order.
macro_rules! listed_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$item_doc:meta])* $item:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum $name { $($(#[$item_doc])* $item,)* }

        impl $name {
            const ALL: &[Self] = &[$(Self::$item,)*];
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

impl Kind {
    /// Whether it is a plain value or something of no use, and so no part of a snapshot's structure.
    pub fn is_scalar(self) -> bool {
        matches!(
            self,
            Self::Unset
                | Self::Other
                | Self::None
                | Self::Bool
                | Self::Int
                | Self::Float
                | Self::Str
        )
    }
}

#[derive(Clone, Copy)]
pub struct Value {
    pub data: u64,
    pub kind: Kind,
    /// It came from the pickle's memo, so an earlier object holds it too.
    pub shared: bool,
}

impl Value {
    pub const OTHER: Self = Self::new(Kind::Other, 0);
    pub const NONE: Self = Self::new(Kind::None, 0);
    pub const EMPTY_LIST: Self = Self::new(Kind::EmptyList, 0);
    pub const EMPTY_DICT: Self = Self::new(Kind::EmptyDict, 0);
    /// `N/A`.
    pub const ABSENT_TEXT: Self = Self::new(Kind::Str, NOT_AVAILABLE_ID.0 as u64);
    pub const DEFAULT_POOL: Self = Self::new(Kind::Pool, 0);

    #[inline]
    pub const fn new(kind: Kind, data: u64) -> Self {
        Self {
            data,
            kind,
            shared: false,
        }
    }

    #[inline]
    pub fn bool(flag: bool) -> Self {
        Self::new(Kind::Bool, flag.into())
    }

    #[inline]
    pub fn int(twos_complement: u64) -> Self {
        Self::new(Kind::Int, twos_complement)
    }

    #[inline]
    pub fn float(float: f64) -> Self {
        Self::new(Kind::Float, float.to_bits())
    }

    #[inline]
    pub fn index(self) -> usize {
        self.data as usize
    }

    pub fn is_list(self) -> bool {
        matches!(self.kind, Kind::List | Kind::EmptyList)
    }

    /// A wide number does not survive this, but no writer memoizes one.
    #[inline]
    pub fn pack(self) -> Packed {
        let value = if self.data <= MAX_ID {
            self
        } else {
            Self::OTHER
        };
        Packed((value.kind as u32) << ID_BITS | value.data as u32)
    }
}

const ID_BITS: u32 = 27;
const MAX_ID: u64 = (1 << ID_BITS) - 1;
const KIND_CODES: usize = 1 << (u32::BITS - ID_BITS);

const _: () = {
    assert!(Kind::ALL.len() <= KIND_CODES, "every kind needs a code");
    assert!(OBJECTS.max <= MAX_ID, "every id must survive packing");
    assert!(Kind::Unset as u32 == 0, "the default of `Packed` is unset");
};

/// The kind for every code, used or not, so that looking one up needs no check.
const KINDS: [Kind; KIND_CODES] = {
    let mut kinds = [Kind::Other; KIND_CODES];
    let mut code = 0;
    while code < Kind::ALL.len() {
        kinds[code] = Kind::ALL[code];
        code += 1;
    }
    kinds
};

/// A value in four bytes, for the memo and for lists: the code of its kind, above its id.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Packed(u32);

impl Packed {
    #[inline]
    pub fn unpack(self) -> Value {
        Value::new(KINDS[self.kind_code() as usize], u64::from(self.0) & MAX_ID)
    }

    /// The id if this is a string, without unpacking it. For any other kind, it is above every id.
    #[inline]
    pub fn string_id(self) -> usize {
        self.0.wrapping_sub((Kind::Str as u32) << ID_BITS) as usize
    }

    /// Whether this has the kind of `first`, and an id that is `steps` higher.
    #[inline]
    pub fn follows(self, first: Self, steps: u32) -> bool {
        self.0 == first.0 + steps && self.kind_code() == first.kind_code()
    }

    #[inline]
    fn kind_code(self) -> u32 {
        self.0 >> ID_BITS
    }
}

impl From<StackId> for Value {
    fn from(stack: StackId) -> Self {
        Self::new(Kind::Stack, stack.0.into())
    }
}

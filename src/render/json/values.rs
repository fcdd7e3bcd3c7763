//! Values that a derived `Serialize` cannot write.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::analysis::{NodeId, Tree};
use crate::model::DeviceId;

/// A GPU's number, or else the device's name.
pub struct Device<'a>(pub &'a DeviceId);

impl Serialize for Device<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            DeviceId::Index(index) => serializer.serialize_u32(*index),
            named => serializer.collect_str(named),
        }
    }
}

/// Hexadecimal text, since JSON's numbers do not hold 64 bits.
pub struct Address(pub u64);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Quicker than `format_args!`, which tells with half a million live blocks.
        let mut buffer = *b"0x0000000000000000";
        let digits = self.0.max(1).ilog(16) as usize + 1;
        let text = &mut buffer[.."0x".len() + digits];
        for (place, digit) in text.iter_mut().rev().take(digits).enumerate() {
            *digit = b"0123456789abcdef"[(self.0 >> (4 * place)) as usize % 16];
        }
        serializer.serialize_str(str::from_utf8(text).unwrap_or_default())
    }
}

/// A node with everything below it.
#[derive(Clone, Copy)]
pub struct Branch<'a> {
    tree: &'a Tree,
    id: NodeId,
    is_diff: bool,
}

impl<'a> Branch<'a> {
    pub fn of_breakdown(tree: &'a Tree) -> Self {
        Self {
            tree,
            id: Tree::root(),
            is_diff: false,
        }
    }

    pub fn of_diff(tree: &'a Tree) -> Self {
        Self {
            tree,
            id: Tree::root(),
            is_diff: true,
        }
    }
}

impl Serialize for Branch<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let node = self.tree.node(self.id);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &node.name)?;
        if self.is_diff {
            map.serialize_entry("before", &node.total.before)?;
            map.serialize_entry("after", &node.total.bytes)?;
            map.serialize_entry("delta", &node.total.delta())?;
        } else {
            map.serialize_entry("bytes", &node.total.bytes)?;
            map.serialize_entry("self_bytes", &node.own.bytes)?;
            map.serialize_entry("blocks", &node.total.blocks)?;
        }
        map.serialize_entry(
            "children",
            &Items(self.tree.children(self.id).map(|id| Self { id, ..*self })),
        )?;
        map.end()
    }
}

/// An iterator as an array, which is never built.
pub struct Items<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Items<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Keys and values as an object, in their order.
pub struct Entries<'a, V>(pub Vec<(&'a str, V)>);

impl<V: Serialize> Serialize for Entries<'_, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

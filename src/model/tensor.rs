//! What is known of tensors, beyond the allocator's record.

use super::{Map, Text};

/// What is known of one storage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tensor {
    /// The longest name that the program had for it, if any.
    pub name: Option<Text>,
    /// The shape of its largest view.
    pub shape: Vec<i64>,
    /// Such as `torch.float32`.
    pub dtype: Text,
    /// A leaf that requires a gradient.
    pub(crate) trainable: bool,
}

/// The tensors that lay at each address as a recording ended, as Stormlog and saved states list them.
#[derive(Clone, Default)]
pub struct TensorIndex {
    /// The one device that the index covers, if it says.
    pub device: Option<u32>,
    pub by_address: Map<u64, Tensor>,
}

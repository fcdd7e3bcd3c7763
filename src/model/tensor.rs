//! What is known of tensors, beyond the allocator's record.

use super::{Map, Role, Text};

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
    /// The recorder named it, as it does every one of a model's many tensors.
    pub(crate) is_from_recorder: bool,
}

/// The tensors that lay at each address as a recording ended, as Stormlog and saved states list them.
#[derive(Clone, Default)]
pub struct TensorIndex {
    /// The one device that the index covers, if it says.
    pub device: Option<u32>,
    pub by_address: Map<u64, Tensor>,
}

impl Tensor {
    /// The name under which it is listed among the largest holders of memory, in place of its `site`. Hundreds of
    /// weights say more as the one line that made them, if that is known.
    pub(crate) fn offending_name(&self, site: Role) -> Option<&Text> {
        self.name
            .as_ref()
            .filter(|_| !self.is_from_recorder || site == Role::Group)
    }
}

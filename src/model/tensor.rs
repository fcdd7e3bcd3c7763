//! Stormlog's tensor index: what lay at each address just after the dump.

use serde::{Deserialize, Serialize};

use super::Map;

/// What a tensor index knows of one storage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    /// The longest name that the program had for it, if any.
    pub name: Option<String>,
    /// The shape of its largest view.
    pub shape: Vec<i64>,
    /// Such as `torch.float32`.
    pub dtype: String,
    /// A leaf that requires a gradient.
    #[serde(skip)]
    pub(crate) trainable: bool,
}

impl std::fmt::Display for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {:?} {}",
            self.name.as_deref().unwrap_or("[unnamed]"),
            self.shape,
            self.dtype
        )
    }
}

#[derive(Clone, Default)]
pub struct TensorIndex {
    /// The one device that the index covers, if it says.
    pub device: Option<u32>,
    /// An entry belongs only to the allocation that holds the address at the end of the trace.
    pub by_address: Map<u64, Tensor>,
}

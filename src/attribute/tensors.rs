//! The tensors that allocations hold.

use crate::model::{DeviceId, Map, Moment, Tensor, TensorIndex, Text};
use crate::replay::History;

/// By index in the history. A name belongs to an allocation, since an address has many occupants in turn.
#[derive(Default)]
pub struct Tensors(Map<usize, Tensor>);

impl Tensors {
    /// An index names each address as it was after the dump, so only the last occupant gets the name.
    pub fn from_index(index: &TensorIndex, device: &DeviceId, history: &History) -> Self {
        let mut tensors = Self::default();
        let covers_device = index.device.is_none() || index.device == device.index();
        if index.by_address.is_empty() || !covers_device {
            return tensors;
        }
        for (position, allocation) in history.allocations.iter().enumerate() {
            if allocation.released == Moment::NEVER
                && let Some(tensor) = index.by_address.get(&allocation.address)
            {
                tensors.0.insert(position, tensor.clone());
            }
        }
        tensors
    }

    #[inline]
    pub fn of(&self, allocation: usize) -> Option<&Tensor> {
        self.0.get(&allocation)
    }
}

/// What the file tells of a tensor: its name, shape and dtype, or else the input shapes of its operator.
pub fn describe_tensor(tensor: Option<&Tensor>, input_shapes: Option<&Text>) -> Option<Text> {
    let description = match tensor {
        Some(Tensor {
            name, shape, dtype, ..
        }) => {
            format!(
                "{} {shape:?} {dtype}",
                name.as_deref().unwrap_or("[unnamed]")
            )
        }
        None => format!("from inputs {}", input_shapes?),
    };
    Some(Text::name(&description))
}

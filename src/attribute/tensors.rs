//! The tensors that allocations hold.

use super::category::Category;
use super::sightings;
use crate::model::names::{InstanceId, ProgramNames};
use crate::model::{DeviceId, IndexSet, Map, Moment, Tensor, TensorIndex, Text};
use crate::replay::History;

/// A name belongs to an allocation, since an address has many occupants in turn.
#[derive(Default)]
pub struct Tensors {
    distinct: IndexSet<Held>,
    /// By index in the history, a place in `distinct`.
    ids: Map<usize, u32>,
}

/// What an allocation holds. Only the recorder knows its category and its module.
#[derive(PartialEq, Eq, Hash)]
pub struct Held {
    pub tensor: Tensor,
    pub category: Option<Category>,
    pub module: Option<InstanceId>,
}

impl Tensors {
    /// The recorder's `names` outrank those of the `index`.
    pub fn new(
        index: &TensorIndex,
        names: &ProgramNames,
        device: &DeviceId,
        history: &History,
    ) -> Self {
        let mut tensors = Self::default();
        let covers_device = index.device.is_none() || index.device == device.index();
        if covers_device && !index.by_address.is_empty() {
            tensors.add_index(index, history);
        }
        if let Some(of_device) = names.of_device(device) {
            sightings::name_allocations(names, of_device, history, &mut tensors);
        }
        tensors
    }

    /// An index names each address as it was after the dump, so only the last occupant gets the name.
    fn add_index(&mut self, index: &TensorIndex, history: &History) {
        for (position, allocation) in history.allocations.iter().enumerate() {
            if allocation.released == Moment::NEVER
                && let Some(tensor) = index.by_address.get(&allocation.address)
            {
                let id = self.add(Held {
                    tensor: tensor.clone(),
                    category: None,
                    module: None,
                });
                self.assign(position, id);
            }
        }
    }

    pub(super) fn add(&mut self, held: Held) -> u32 {
        self.distinct.insert_full(held).0 as u32
    }

    pub(super) fn assign(&mut self, allocation: usize, id: u32) {
        self.ids.insert(allocation, id);
    }

    #[inline]
    pub fn id_of(&self, allocation: usize) -> Option<u32> {
        self.ids.get(&allocation).copied()
    }

    pub fn get(&self, id: u32) -> &Held {
        &self.distinct[id as usize]
    }

    #[inline]
    pub fn of(&self, allocation: usize) -> Option<&Held> {
        Some(self.get(self.id_of(allocation)?))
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

//! What the recorder learnt inside the program: classes, module instances and tensors.

use super::names_format::Category;
use super::{DeviceId, FrameId, Map, StrId, Tensor, Text};

#[derive(Default)]
pub struct ProgramNames {
    /// The class that defines a frame's function.
    pub classes: Map<FrameId, Text>,
    pub modules: Vec<ModuleInstance>,
    pub tensors: Vec<NamedTensor>,
    pub devices: Vec<DeviceNames>,
}

/// A place in [`ProgramNames::modules`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct InstanceId(pub u32);

pub struct ModuleInstance {
    pub class: Text,
    /// The class is one of PyTorch's own, such as `Linear`.
    pub is_torchs: bool,
    /// Such as `layers.3.mlp`. It is empty for a whole model.
    pub path: StrId,
    pub parent: Option<InstanceId>,
}

pub struct NamedTensor {
    pub tensor: Tensor,
    pub category: Category,
    /// That of the parameter which it is, or belongs to.
    pub module: Option<InstanceId>,
}

/// A position is a number of allocations since the trace's start.
pub struct DeviceNames {
    pub device: DeviceId,
    /// By position.
    pub calls: Vec<ModuleCall>,
    /// By position.
    pub sightings: Vec<Sighting>,
}

/// A module that makes the allocations up to the next call: in its forward pass, or in that pass's backward.
pub struct ModuleCall {
    pub position: usize,
    /// `None` outside all modules.
    pub module: Option<InstanceId>,
}

/// A tensor was at an address.
pub struct Sighting {
    pub position: usize,
    /// A place in [`ProgramNames::tensors`].
    pub tensor: usize,
    pub address: u64,
}

impl ProgramNames {
    /// Deeper than any model. It also ends a circle of parents in a forged file.
    const MAX_DEPTH: usize = 64;

    pub fn of_device(&self, device: &DeviceId) -> Option<&DeviceNames> {
        self.devices.iter().find(|names| names.device == *device)
    }

    pub fn instance(&self, id: InstanceId) -> &ModuleInstance {
        &self.modules[id.0 as usize]
    }

    /// PyTorch's layers count under the innermost class of the user's own, if there is one around them.
    pub fn counted_as(&self, id: InstanceId) -> InstanceId {
        let own = self.outwards(id).find(|&id| !self.instance(id).is_torchs);
        own.unwrap_or(id)
    }

    /// The module, and then those around it.
    pub fn outwards(&self, id: InstanceId) -> impl Iterator<Item = InstanceId> {
        std::iter::successors(Some(id), |&id| self.instance(id).parent).take(Self::MAX_DEPTH)
    }
}

impl DeviceNames {
    /// The module that made the trace's allocation with this number.
    pub fn module_at(&self, position: usize) -> Option<InstanceId> {
        let begun = self.calls.partition_point(|call| call.position <= position);
        self.calls[..begun].last()?.module
    }
}

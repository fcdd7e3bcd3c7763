//! Reads the names that the recorder added to a snapshot.

use crate::model::names::{
    DeviceNames, InstanceId, ModuleCall, ModuleInstance, NamedTensor, ProgramNames, Sighting,
};
use crate::model::names_format::{self as format, VERSION};
use crate::model::{DeviceId, Frame, Recording, Tensor, Text};

/// PyTorch's own limit.
const MAX_DIMENSIONS: usize = 64;

/// Fails with the reason.
pub fn parse(json: &str) -> Result<format::Names, String> {
    let names: format::Names = super::run::parse_up_to(VERSION, json)?;
    let mut modules = (names.modules.iter().map(|module| module.parent))
        .chain(names.tensors.iter().map(|tensor| tensor.module));
    let is_module = |module: Option<usize>| module.is_none_or(|id| id < names.modules.len());
    let is_sound = |device: &format::Device| {
        let mut sighted = device.sightings.iter().map(|&(_, tensor, _)| tensor);
        device.calls.iter().all(|&(_, module)| is_module(module))
            && sighted.all(|tensor| tensor < names.tensors.len())
    };
    if modules.all(is_module) && names.devices.iter().all(is_sound) {
        Ok(names)
    } else {
        Err("it refers to a module or a tensor that it does not list".into())
    }
}

pub fn adopt(stored: format::Names, recording: &mut Recording) {
    let mut names = ProgramNames::default();
    let tables = &mut recording.tables;
    for frame in &stored.classes {
        let name = tables.add_str(frame.name.as_bytes());
        let file = tables.add_str(frame.filename.as_bytes());
        if let Some(id) = tables.find_frame(&Frame::new(name, file, frame.line, None)) {
            names.classes.insert(id, Text::redacted(&frame.class));
        }
    }
    for module in &stored.modules {
        names.modules.push(ModuleInstance {
            class: Text::redacted(&module.class),
            is_torchs: module.torch,
            path: tables.add_str(module.path.as_bytes()),
            parent: instance(module.parent),
        });
    }
    for id in (0..names.modules.len() as u32).map(InstanceId) {
        if names.counted_as(id) == id {
            let module = names.instance(id);
            let calls = recording.module_calls.entry(module.class.clone());
            calls.or_default().instances.insert(module.path);
        }
    }
    names.tensors = stored.tensors.into_iter().map(tensor).collect();
    names.devices = stored.devices.into_iter().map(device).collect();
    recording.names = names;
}

fn instance(place: Option<usize>) -> Option<InstanceId> {
    place.map(|place| InstanceId(place as u32))
}

fn tensor(mut stored: format::Tensor) -> NamedTensor {
    stored.shape.truncate(MAX_DIMENSIONS);
    NamedTensor {
        tensor: Tensor {
            name: Some(Text::redacted(&stored.name)),
            shape: stored.shape,
            dtype: Text::redacted(&stored.dtype),
            trainable: false,
            is_from_recorder: true,
        },
        category: stored.category,
        module: instance(stored.module),
    }
}

fn device(mut stored: format::Device) -> DeviceNames {
    stored.calls.sort_by_key(|&(position, _)| position);
    stored.sightings.sort_unstable();
    let call = |(position, module)| ModuleCall {
        position,
        module: instance(module),
    };
    let sighting = |(position, tensor, address)| Sighting {
        position,
        tensor,
        address,
    };
    DeviceNames {
        device: DeviceId::Index(stored.device),
        calls: stored.calls.into_iter().map(call).collect(),
        sightings: stored.sightings.into_iter().map(sighting).collect(),
    }
}

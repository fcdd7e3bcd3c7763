//! Finds the allocation that held each tensor when the recorder saw it.
//!
//! An address has many occupants in turn, and a block may hold many tensors, as a flat buffer of gradients does:
//!
//! ```text
//! allocations   0: 100..164    1: 100..132, after 0 was freed
//! sightings     at 1: a.grad at 100, b.grad at 132         allocation 0 is *.grad
//!               at 2: a.grad at 100                        allocation 1 is a.grad
//! ```

use std::collections::BTreeMap;

use super::category::Category;
use super::tensors::{Held, Tensors};
use crate::model::names::{DeviceNames, InstanceId, NamedTensor, ProgramNames};
use crate::model::{IndexMap, Map, Tensor, Text, names_format};
use crate::replay::History;

pub fn name_allocations(
    names: &ProgramNames,
    device: &DeviceNames,
    history: &History,
    tensors: &mut Tensors,
) {
    // Most blocks hold one tensor, and each gradient is in a new block in every step.
    let mut ids: Map<Vec<usize>, u32> = Map::default();
    for (allocation, by_address) in occupants(device, history) {
        let id = ids
            .entry(by_address.into_values().collect())
            .or_insert_with_key(|places| {
                let inside: Vec<&NamedTensor> =
                    places.iter().map(|&place| &names.tensors[place]).collect();
                tensors.add(joined(names, &inside))
            });
        tensors.assign(allocation, *id);
    }
}

/// By allocation and then by address, the place of the tensor that was seen there first.
fn occupants(device: &DeviceNames, history: &History) -> IndexMap<usize, BTreeMap<u64, usize>> {
    let mut blocks = Blocks {
        history,
        by_start: BTreeMap::new(),
    };
    for older in history.traced..history.allocations.len() {
        blocks.add(older);
    }
    let mut occupants: IndexMap<usize, BTreeMap<u64, usize>> = IndexMap::default();
    let mut made = 0;
    for sighting in &device.sightings {
        while made < sighting.position.min(history.traced) {
            blocks.add(made);
            made += 1;
        }
        let Some(index) = blocks.containing(sighting.address) else {
            continue;
        };
        let was_freed =
            made > 0 && history.allocations[index].released < history.allocations[made - 1].born;
        if !was_freed {
            let inside = occupants.entry(index).or_default();
            inside.entry(sighting.address).or_insert(sighting.tensor);
        }
    }
    occupants
}

/// The latest allocation at each address.
struct Blocks<'a> {
    history: &'a History,
    by_start: BTreeMap<u64, usize>,
}

impl Blocks<'_> {
    fn add(&mut self, index: usize) {
        let addresses = self.history.allocations[index].addresses();
        while let Some((&covered, _)) = self.by_start.range(addresses.clone()).next() {
            self.by_start.remove(&covered);
        }
        self.by_start.insert(addresses.start, index);
    }

    fn containing(&self, address: u64) -> Option<usize> {
        let (_, &index) = self.by_start.range(..=address).next_back()?;
        let addresses = self.history.allocations[index].addresses();
        addresses.contains(&address).then_some(index)
    }
}

/// Several tensors become one flat tensor, with what their names and modules have in common.
fn joined(names: &ProgramNames, inside: &[&NamedTensor]) -> Held {
    let first = inside[0];
    let mut held = Held {
        tensor: first.tensor.clone(),
        category: Some(match first.category {
            names_format::Category::Parameter => Category::PARAMETER,
            names_format::Category::Gradient => Category::GRADIENT,
            names_format::Category::Optimizer => Category::OPTIMIZER,
        }),
        module: first.module,
    };
    if inside.len() > 1 {
        let all = || inside.iter().map(|named| &named.tensor);
        let each_name: Vec<&str> = all().filter_map(|each| each.name.as_deref()).collect();
        held.tensor.name = Some(Text::name(&shared_pattern(&each_name)));
        held.tensor.shape = vec![all().map(elements).fold(0, i64::saturating_add)];
        for named in inside {
            held.module = common_module(names, held.module, named.module);
        }
    }
    held
}

fn elements(tensor: &Tensor) -> i64 {
    tensor
        .shape
        .iter()
        .fold(1, |product, &size| product.saturating_mul(size))
}

/// `layers.0.*.grad` for `layers.0.mlp.weight.grad` and `layers.0.norm.bias.grad`. There is at least one name.
fn shared_pattern(names: &[&str]) -> String {
    let parts: Vec<&str> = names[0].split('.').collect();
    let (mut leading, mut trailing, mut fewest) = (parts.len(), parts.len(), parts.len());
    for name in names {
        let alike = |(ours, theirs): &(&&str, &str)| *ours == theirs;
        leading = leading.min(parts.iter().zip(name.split('.')).take_while(alike).count());
        trailing = trailing.min(
            parts
                .iter()
                .rev()
                .zip(name.rsplit('.'))
                .take_while(alike)
                .count(),
        );
        fewest = fewest.min(name.split('.').count());
    }
    if names.iter().all(|name| *name == names[0]) {
        return names[0].into();
    }
    let ending = &parts[parts.len() - trailing.min(fewest - leading)..];
    [&parts[..leading], &["*"], ending].concat().join(".")
}

fn common_module(
    names: &ProgramNames,
    one: Option<InstanceId>,
    other: Option<InstanceId>,
) -> Option<InstanceId> {
    let around_other: Vec<InstanceId> = names.outwards(other?).collect();
    names.outwards(one?).find(|id| around_other.contains(id))
}

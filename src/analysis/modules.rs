//! Memory per module type.

use serde::Serialize;

use super::breakdown::Live;
use crate::attribute::{Attribution, LabelId, Modules, scrub};
use crate::model::{IndexMap, Map, StackId, StrId};

#[derive(Serialize)]
pub struct ModuleRow {
    pub name: String,
    /// Allocated with this as the innermost module.
    pub own_bytes: u64,
    /// With all the modules inside it.
    pub total_bytes: u64,
    /// Only a profiler trace tells instances apart.
    #[serde(flatten)]
    pub instances: Option<Instances>,
}

/// Total bytes per instance, counting those that hold nothing.
#[derive(Serialize)]
pub struct Instances {
    pub instances: usize,
    pub min_bytes: u64,
    pub mean_bytes: u64,
    pub max_bytes: u64,
    /// Spanned by its calls, over the whole trace.
    pub wall_us: u64,
}

/// By own bytes, so that containers do not outrank the layers that hold the memory.
pub fn table(attribution: &mut Attribution, live: &[Live]) -> Vec<ModuleRow> {
    let mut stacks: IndexMap<(StackId, StackId), u64> = IndexMap::default();
    for live in live {
        let allocation = &attribution.history.allocations[live.index as usize];
        *stacks
            .entry((allocation.stack, attribution.context(allocation).forward))
            .or_default() += live.bytes;
    }
    let modules = Modules::new(&attribution.labeller);
    // Own bytes, total bytes, and total bytes by instance.
    let mut kinds: IndexMap<LabelId, (u64, u64, Map<StrId, u64>)> = IndexMap::default();
    for (stacks, bytes) in stacks {
        let mut path = modules.around(&mut attribution.labeller, stacks);
        path.last()
            .inspect(|innermost| kinds.entry(innermost.kind).or_default().0 += bytes);
        // A type or an instance that encloses itself counts once.
        path.sort_by_key(|module| (module.kind, module.instance));
        path.dedup_by_key(|module| (module.kind, module.instance));
        for same_kind in path.chunk_by(|a, b| a.kind == b.kind) {
            let (_, total, instances) = kinds.entry(same_kind[0].kind).or_default();
            *total += bytes;
            same_kind
                .iter()
                .for_each(|module| *instances.entry(module.instance).or_default() += bytes);
        }
    }
    let calls: Map<String, _> = attribution
        .recording
        .module_calls
        .iter()
        .map(|(name, calls)| (scrub(name), calls))
        .collect();
    let row = |(kind, (own_bytes, total_bytes, held)): (LabelId, (u64, u64, Map<StrId, u64>))| {
        let name = attribution.labels().get(kind).to_string();
        let instances = calls.get(&name).map(|calls| {
            let each = || {
                calls
                    .instances
                    .iter()
                    .map(|instance| held.get(instance).copied().unwrap_or(0))
            };
            Instances {
                instances: calls.instances.len(),
                min_bytes: each().min().unwrap_or(0),
                mean_bytes: each().fold(0, u64::saturating_add) / calls.instances.len() as u64,
                max_bytes: each().max().unwrap_or(0),
                wall_us: calls.wall / 1000,
            }
        });
        ModuleRow {
            name,
            own_bytes,
            total_bytes,
            instances,
        }
    };
    let mut rows: Vec<_> = kinds.into_iter().map(row).collect();
    rows.sort_by(|a, b| {
        (b.own_bytes, b.total_bytes, &a.name).cmp(&(a.own_bytes, a.total_bytes, &b.name))
    });
    rows
}

//! Memory per module type.

use std::cmp::Reverse;

use super::grouping::Share;
use crate::attribute::{Attribution, LabelId, ModuleFrame};
use crate::model::{IndexMap, IndexSet, Map, ModuleCalls, StrId, Text};

#[derive(Clone)]
pub struct ModuleRow {
    pub name: Text,
    /// Allocated with this as the innermost module.
    pub own_bytes: u64,
    /// With all the modules inside it.
    pub total_bytes: u64,
    /// Only a profiler trace tells instances apart.
    pub instances: Option<Instances>,
}

/// Total bytes per instance, counting those that hold nothing.
#[derive(Clone, Copy)]
pub struct Instances {
    pub count: usize,
    pub min_bytes: u64,
    pub mean_bytes: u64,
    pub max_bytes: u64,
    /// Spanned by its calls, over the whole trace.
    pub wall_us: u64,
}

/// The modules that count an allocation as theirs. A type or an instance that encloses itself counts once.
pub struct Enclosing {
    pub innermost: Option<LabelId>,
    pub kinds: IndexSet<LabelId>,
    pub instances: IndexSet<ModuleFrame>,
}

impl Enclosing {
    /// `modules` come outermost first.
    pub fn of(modules: &[ModuleFrame]) -> Self {
        Self {
            innermost: modules.last().map(|module| module.kind),
            kinds: modules.iter().map(|module| module.kind).collect(),
            instances: modules.iter().copied().collect(),
        }
    }
}

#[derive(Default)]
struct Held {
    own: u64,
    total: u64,
    by_instance: Map<StrId, u64>,
}

/// By own bytes, so that containers do not outrank the layers that hold the memory.
pub fn table(attribution: &mut Attribution, shares: &[Share]) -> Vec<ModuleRow> {
    let mut kinds: IndexMap<LabelId, Held> = IndexMap::default();
    for share in shares {
        let enclosing = Enclosing::of(attribution.modules_around(&share.origin));
        let bytes = share.amount.bytes;
        if let Some(innermost) = enclosing.innermost {
            kinds.entry(innermost).or_default().own += bytes;
        }
        for kind in enclosing.kinds {
            kinds.entry(kind).or_default().total += bytes;
        }
        for module in enclosing.instances {
            *kinds[&module.kind]
                .by_instance
                .entry(module.instance)
                .or_default() += bytes;
        }
    }
    let mut rows = Vec::new();
    for (kind, held) in kinds {
        let name = attribution.labels().get(kind).text();
        let calls = attribution.clues.recording().module_calls.get(&name);
        let instances = calls.map(|calls| instances(calls, &held));
        rows.push(ModuleRow {
            name,
            own_bytes: held.own,
            total_bytes: held.total,
            instances,
        });
    }
    rows.sort_by_key(|row| (Reverse((row.own_bytes, row.total_bytes)), row.name.clone()));
    rows
}

fn instances(calls: &ModuleCalls, held: &Held) -> Instances {
    let each = calls
        .instances
        .iter()
        .map(|instance| held.by_instance.get(instance).copied().unwrap_or(0));
    Instances {
        count: calls.instances.len(),
        min_bytes: each.clone().min().unwrap_or(0),
        mean_bytes: each.clone().fold(0, u64::saturating_add) / calls.instances.len() as u64,
        max_bytes: each.max().unwrap_or(0),
        wall_us: calls.wall / 1000,
    }
}

//! Memory per module type.

use std::cmp::Reverse;

use super::grouping::Share;
use crate::attribute::{Attribution, LabelId, ModuleFrame};
use crate::model::{IndexMap, IndexSet, Map, ModuleCalls, Recording, StrId, Text};

#[derive(Clone)]
pub struct ModuleRow {
    pub name: Text,
    /// Allocated with this as the innermost module.
    pub own_bytes: u64,
    /// With all the modules inside it.
    pub total_bytes: u64,
    /// Only a profiler trace and the recorder tell instances apart.
    pub instances: Option<Instances>,
    /// Where its instances lie in the model, the most numerous first. Only the recorder knows.
    pub places: Vec<Place>,
}

/// The instances whose paths differ only in numbers.
#[derive(Clone)]
pub struct Place {
    /// Such as `layers.*.mlp`. A single instance keeps its numbers.
    pub path: Text,
    pub count: usize,
}

/// Total bytes per instance, counting those that hold nothing.
#[derive(Clone, Copy)]
pub struct Instances {
    pub count: usize,
    pub min_bytes: u64,
    pub mean_bytes: u64,
    pub max_bytes: u64,
    /// Spanned by its calls, over the whole trace.
    pub wall_us: Option<u64>,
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
        let recording = attribution.clues.recording();
        let calls = recording.module_calls.get(&name);
        let instances = calls.map(|calls| instances(calls, &held));
        rows.push(ModuleRow {
            name,
            own_bytes: held.own,
            total_bytes: held.total,
            instances,
            places: calls.map_or(Vec::new(), |calls| places(recording, calls)),
        });
    }
    rows.sort_by_key(|row| (Reverse((row.own_bytes, row.total_bytes)), row.name.clone()));
    rows
}

pub fn places(recording: &Recording, calls: &ModuleCalls) -> Vec<Place> {
    // A profiler's instances are only numbered.
    if recording.names.modules.is_empty() {
        return Vec::new();
    }
    let mut by_pattern: Map<String, Vec<Text>> = Map::default();
    for &instance in calls.instances.iter().filter(|&&path| path != StrId::EMPTY) {
        let path = recording.tables.text(instance);
        let parts: Vec<&str> = path
            .split('.')
            .map(|part| {
                if part.parse::<u64>().is_ok() {
                    "*"
                } else {
                    part
                }
            })
            .collect();
        by_pattern.entry(parts.join(".")).or_default().push(path);
    }
    let mut places = Vec::new();
    for (pattern, paths) in by_pattern {
        let path = match paths.as_slice() {
            [only] => only.clone(),
            _ => Text::name(&pattern),
        };
        places.push(Place {
            path,
            count: paths.len(),
        });
    }
    places.sort_by_key(|place| (Reverse(place.count), place.path.clone()));
    places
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
        wall_us: calls.wall.map(|wall| wall / 1000),
    }
}

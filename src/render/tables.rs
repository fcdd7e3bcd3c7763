//! The flat tables on one device. Figures come first, so that long names cannot disturb them.

use super::Style;
use super::document::Table;
use crate::analysis::{Breakdown, CACHED_ROW, Cache, ModuleRow, PhaseRow, Place, Reserved};
use crate::model::units::{duration, grouped, share, signed_size, size};

/// These leave the tree a part of the screen. Annotations were asked for by name, so they get more.
const PHASE_ROWS: usize = 20;
const MODULE_ROWS: usize = 10;

/// Stands for a figure that the file does not have.
pub const NONE: &str = "-";

pub fn size_or_none(bytes: Option<u64>) -> String {
    bytes.map_or(NONE.into(), size)
}

fn left_out(total: usize, limit: usize) -> String {
    if total > limit {
        format!("{} more; --full lists all", total - limit)
    } else {
        String::new()
    }
}

pub fn reserved(reserved: &Reserved) -> Table {
    let mut parts = vec![
        ("requested by tensors", reserved.requested),
        ("rounding", reserved.rounding),
        ("pending frees", reserved.pending_free),
    ];
    parts.extend(Cache::ALL.map(|cache| (cache.name(), reserved.cached(cache))));
    let total = parts.iter().map(|&(_, bytes)| bytes).sum();
    let mut table = Table::new(&["size", "share"], &["reserved bytes"]);
    for (name, bytes) in parts {
        table
            .rows
            .push(vec![size(bytes), share(bytes, total), name.into()]);
    }
    table
}

pub fn phases(phases: &[PhaseRow], style: &Style) -> Table {
    let limit = style.row_limit(PHASE_ROWS);
    let mut table = Table::new(&["count", "wall", "peak", "net", "idle"], &["annotation"]);
    for phase in phases.iter().take(limit) {
        table.rows.push(vec![
            grouped(phase.count as u64),
            duration(phase.wall_us.saturating_mul(1000)),
            size(phase.peak),
            signed_size(phase.net),
            size_or_none(phase.idle),
            phase.name.to_string(),
        ]);
    }
    table.footer = left_out(phases.len(), limit);
    table
}

pub fn modules(modules: &[ModuleRow], style: &Style) -> Table {
    let limit = style.row_limit(MODULE_ROWS);
    let mut figures = vec!["own", "total"];
    let mut instances = modules.iter().filter_map(|module| module.instances);
    // A profiler trace has times, and the recorder has the places of instances, which need the room.
    let has_times = instances.any(|each| each.wall_us.is_some());
    let has_places = modules.iter().any(|module| !module.places.is_empty());
    if has_times {
        figures.extend(["instances", "min", "mean", "max", "wall"]);
    }
    let names: &[&str] = if has_places {
        &["module", "instances"]
    } else {
        &["module"]
    };
    let mut table = Table::new(&figures, names);
    for module in modules.iter().take(limit) {
        let mut row = vec![size(module.own_bytes), size(module.total_bytes)];
        if let Some(each) = module.instances
            && let Some(wall_us) = each.wall_us
        {
            row.push(grouped(each.count as u64));
            row.extend([each.min_bytes, each.mean_bytes, each.max_bytes].map(size));
            row.push(duration(wall_us * 1000));
        }
        row.resize(figures.len(), NONE.into());
        row.push(module.name.to_string());
        if has_places {
            row.push(places(&module.places));
        }
        table.rows.push(row);
    }
    table.footer = left_out(modules.len(), limit);
    table
}

/// `32 × layers.*.norm, norm`.
pub fn places(places: &[Place]) -> String {
    let spell = |place: &Place| match place.count {
        // A child of a bare `Sequential` is named by a number, which would read as a count.
        1 if place.path.parse::<usize>().is_ok() => format!("[{}]", place.path),
        1 => place.path.to_string(),
        count => format!("{count} × {}", place.path),
    };
    places.iter().map(spell).collect::<Vec<_>>().join(", ")
}

/// The largest sites or named tensors, and the rest as one row.
pub fn offenders(breakdown: &Breakdown, limit: usize) -> Table {
    let mut table = Table::new(&["size", "share", "blocks"], &["site or tensor"]);
    table.caption = "Top offenders".into();
    let mut add_row = |bytes: u64, blocks: u64, name: &str| {
        table.rows.push(vec![
            size(bytes),
            share(bytes, breakdown.bytes()),
            grouped(blocks),
            name.into(),
        ]);
    };
    let offenders = breakdown.offenders();
    let (listed, rest) = offenders.split_at(offenders.len().min(limit));
    for offender in listed {
        add_row(offender.bytes, offender.blocks, &offender.name);
    }
    if !rest.is_empty() {
        let bytes = rest.iter().map(|offender| offender.bytes).sum();
        let blocks = rest.iter().map(|offender| offender.blocks).sum();
        add_row(bytes, blocks, &format!("{} more", rest.len()));
    }
    if breakdown.cached > 0 {
        add_row(breakdown.cached, 0, CACHED_ROW);
    }
    table
}

pub fn largest(breakdown: &Breakdown, limit: usize) -> Table {
    let mut table = Table::new(&["size"], &["category", "address", "tensor", "made by"]);
    table.caption = "Largest allocations".into();
    let (listed, rest) = breakdown.live.split_at(breakdown.live.len().min(limit));
    for live in listed {
        let group = breakdown.group(live);
        table.rows.push(vec![
            size(live.bytes),
            group.category.to_string(),
            live.address()
                .map_or(NONE.into(), |address| format!("{address:#x}")),
            group.description().as_deref().unwrap_or(NONE).into(),
            group.path.brief().to_string(),
        ]);
    }
    if !rest.is_empty() {
        let bytes = rest.iter().map(|live| live.bytes).sum();
        table.footer = format!("{} more hold {}", grouped(rest.len() as u64), size(bytes));
    }
    table
}

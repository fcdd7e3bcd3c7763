//! The flat tables of a report. Figures come first, so that long names cannot disturb them.

use std::cmp::Reverse;

use super::Style;
use super::document::{Section, Table};
use crate::analysis::{Breakdown, ModuleRow, PhaseRow, Rank, Ranks, Report, Reserved};
use crate::model::units::{count, duration, grouped, share, signed_size, size};
use crate::model::{IndexMap, Role};

fn row_limit(style: &Style, default: usize) -> usize {
    if style.full {
        usize::MAX
    } else {
        style.rows.unwrap_or(default)
    }
}

fn left_out(total: usize, limit: usize) -> String {
    if total > limit {
        format!("{} more; --full lists all", total - limit)
    } else {
        String::new()
    }
}

fn or_dash(bytes: Option<u64>) -> String {
    bytes.map_or("-".into(), size)
}

pub fn reserved(parts: &Reserved) -> Table {
    let held = [
        ("requested by tensors", parts.requested),
        ("rounding", parts.rounding),
        ("pending frees", parts.pending_free),
    ];
    let parts: Vec<_> = held.into_iter().chain(parts.cache()).collect();
    let total = parts.iter().map(|part| part.1).sum();
    let rows = parts
        .into_iter()
        .map(|(name, bytes)| vec![size(bytes), share(bytes, total), name.into()]);
    Table {
        headings: vec!["size", "share", "reserved bytes"],
        figures: 2,
        rows: rows.collect(),
        ..Table::default()
    }
}

pub fn phases(phases: &[PhaseRow], style: &Style) -> Table {
    let limit = row_limit(style, 20);
    let row = |phase: &PhaseRow| {
        let wall = duration(phase.wall_us.saturating_mul(1000));
        vec![
            grouped(phase.count as u64),
            wall,
            size(phase.peak),
            signed_size(phase.net),
            or_dash(phase.idle),
            phase.name.clone(),
        ]
    };
    Table {
        headings: vec!["count", "wall", "peak", "net", "idle", "annotation"],
        figures: 5,
        rows: phases.iter().take(limit).map(row).collect(),
        footer: left_out(phases.len(), limit),
        ..Table::default()
    }
}

pub fn modules(modules: &[ModuleRow], style: &Style) -> Table {
    let limit = row_limit(style, 10);
    let has_instances = modules.iter().any(|module| module.instances.is_some());
    let per_instance = if has_instances {
        &["instances", "min", "mean", "max", "wall"][..]
    } else {
        &[]
    };
    let row = |module: &ModuleRow| {
        let mut row = vec![size(module.own_bytes), size(module.total_bytes)];
        row.extend(module.instances.iter().flat_map(|each| {
            [
                grouped(each.instances as u64),
                size(each.min_bytes),
                size(each.mean_bytes),
                size(each.max_bytes),
                duration(each.wall_us * 1000),
            ]
        }));
        row.resize(2 + per_instance.len(), "-".into());
        row.push(module.name.clone());
        row
    };
    Table {
        headings: [&["own", "total"], per_instance, &["module"]].concat(),
        figures: 2 + per_instance.len(),
        rows: modules.iter().take(limit).map(row).collect(),
        footer: left_out(modules.len(), limit),
        ..Table::default()
    }
}

/// In the inputs' order. If they are too many: the worst ones, the median and the lowest.
pub fn ranks(report: &Report, ranks: &Ranks, style: &Style, rows: usize) -> Table {
    let peak = |rank: Rank| report.rank(rank).1.peaks.get(ranks.metric).unwrap_or(0);
    let mut by_severity: Vec<usize> = (0..ranks.rows.len()).collect();
    by_severity.sort_by_key(|&row| Reverse(report.rank(ranks.rows[row]).1.severity(ranks.metric)));
    let limit = row_limit(style, rows).max(3);
    let is_kept = |(place, row): &(usize, usize)| {
        *place < limit - 2 || *place + 1 == ranks.rows.len() || ranks.rows[*row] == ranks.median
    };
    let (mut kept, hidden): (Vec<_>, Vec<_>) = by_severity
        .into_iter()
        .enumerate()
        .partition(|row| ranks.rows.len() <= limit || is_kept(row));
    kept.sort_by_key(|&(_, row)| row);

    let row = |&(_, row): &(usize, usize)| {
        let rank = ranks.rows[row];
        let (file, device) = report.rank(rank);
        let distance = if rank == ranks.median {
            "median".into()
        } else {
            signed_size(peak(rank) as i64 - peak(ranks.median) as i64)
        };
        let oom = device.ooms.last().map_or("-", |oom| oom.cause.words());
        let peaks = device.peaks;
        vec![
            size(peaks.allocated),
            or_dash(peaks.reserved),
            distance,
            device.device.to_string(),
            oom.into(),
            file.path.clone(),
        ]
    };
    let peaks = || hidden.iter().map(|&(_, row)| peak(ranks.rows[row]));
    let failed = hidden
        .iter()
        .filter(|&&(_, row)| !report.rank(ranks.rows[row]).1.ooms.is_empty())
        .count();
    let footer = peaks()
        .min()
        .zip(peaks().max())
        .map_or(String::new(), |(least, most)| {
            format!(
                "{} more, from {} to {}, {failed} out of memory; --full lists all",
                hidden.len(),
                size(least),
                size(most)
            )
        });
    Table {
        headings: vec![
            "allocated",
            "reserved",
            "vs median",
            "device",
            "out of memory",
            "file",
        ],
        figures: 4,
        rows: kept.iter().map(row).collect(),
        footer,
        ..Table::default()
    }
}

/// The sites at which the worst rank holds more than the median one.
pub fn excess(report: &Report, ranks: &Ranks) -> Option<Section<'static>> {
    const LISTED: usize = 3;
    let tree = ranks.excess.as_ref()?;
    let mut sites: IndexMap<&str, i64> = IndexMap::default();
    let Ok(()) = tree.walk(|path| {
        let nodes = || path.iter().skip(1).map(|&id| tree.node(id));
        let site = nodes()
            .rfind(|node| node.label.role == Role::User)
            .or(nodes().next());
        site.inspect(|site| {
            *sites.entry(&site.name).or_default() += tree.node(path[path.len() - 1]).own.delta()
        });
        Ok::<_, std::convert::Infallible>(())
    });
    sites.retain(|_, more| *more > 0);
    sites.sort_by(|_, a, _, b| b.cmp(a));
    let (file, device) = report.rank(ranks.median);
    let median = format!("the median rank ({}, device {})", file.path, device.device);
    if sites.is_empty() {
        return Some(Section::Paragraph(format!(
            "It holds nothing that {median} does not."
        )));
    }
    let mut rows: Vec<_> = sites
        .iter()
        .take(LISTED)
        .map(|(site, more)| vec![signed_size(*more), (*site).into()])
        .collect();
    let rest: i64 = sites.values().skip(LISTED).sum();
    rows.extend(
        (rest > 0).then(|| vec![signed_size(rest), count(sites.len() - LISTED, "more site")]),
    );
    Some(Section::Table(Table {
        caption: format!("Beyond {median} it holds:"),
        headings: vec!["more", "site"],
        figures: 1,
        rows,
        ..Table::default()
    }))
}

/// The largest sites or named tensors, and the rest as one row.
pub fn offenders(breakdown: &Breakdown, limit: usize) -> Table {
    let offenders = breakdown.offenders();
    let row = |bytes, blocks, name| {
        vec![
            size(bytes),
            share(bytes, breakdown.bytes()),
            grouped(blocks),
            name,
        ]
    };
    let (listed, rest) = offenders.split_at(offenders.len().min(limit));
    let mut rows: Vec<_> = listed
        .iter()
        .map(|offender| row(offender.bytes, offender.blocks, offender.name.clone()))
        .collect();
    let (bytes, blocks) = rest.iter().fold((0, 0), |(bytes, blocks), offender| {
        (bytes + offender.bytes, blocks + offender.blocks)
    });
    rows.extend((blocks > 0).then(|| row(bytes, blocks, format!("{} more", rest.len()))));
    rows.extend((breakdown.cached() > 0).then(|| row(breakdown.cached(), 0, "[cached]".into())));
    Table {
        caption: "Top offenders".into(),
        headings: vec!["size", "share", "blocks", "site or tensor"],
        figures: 3,
        rows,
        ..Table::default()
    }
}

pub fn largest(breakdown: &Breakdown, limit: usize) -> Table {
    let attribution = &breakdown.attribution;
    let (listed, rest) = breakdown.live.split_at(breakdown.live.len().min(limit));
    let rows = listed.iter().map(|live| {
        let allocation = breakdown.allocation(live);
        let tensor = attribution.describe(allocation).unwrap_or("-".into());
        let address = allocation
            .known_address()
            .map_or("-".into(), |address| format!("{address:#x}"));
        let category = attribution.category_name(live.category).into();
        vec![
            size(live.bytes),
            category,
            address,
            tensor,
            attribution.labels().brief(live.path),
        ]
    });
    let rest_bytes = size(rest.iter().map(|live| live.bytes).sum());
    Table {
        caption: "Largest allocations".into(),
        headings: vec!["size", "category", "address", "tensor", "made by"],
        figures: 1,
        rows: rows.collect(),
        footer: if rest.is_empty() {
            String::new()
        } else {
            format!("{} more hold {rest_bytes}", grouped(rest.len() as u64))
        },
        ..Table::default()
    }
}

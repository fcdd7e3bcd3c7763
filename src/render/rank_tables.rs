//! The tables that compare the devices of a job.

use std::cmp::Reverse;

use super::document::{Section, Table};
use super::tables::{NONE, size_or_none};
use super::wording;
use crate::analysis::{Rank, Ranks, Report};
use crate::model::units::{count, signed_size, size};

/// The worst, the median and the lowest.
pub const MIN_ROWS: usize = 3;
/// The table stands below the tree, where the screen is nearly full.
const SURPLUS_SITES: usize = 3;

/// In the inputs' order. If they are more than `limit`: the worst ones, the median and the lowest.
pub fn ranks(report: &Report, ranks: &Ranks, limit: usize) -> Table {
    let peak = |rank: Rank| report.rank(rank).1.peaks.get(ranks.metric).unwrap_or(0);
    let mut table = Table::new(
        &["allocated", "reserved", "vs median", "device"],
        &["out of memory", "file"],
    );
    let (mut hidden_peaks, mut hidden_failures) = (Vec::new(), 0);
    for (&rank, is_shown) in ranks
        .rows
        .iter()
        .zip(shown_rows(report, ranks, limit.max(MIN_ROWS)))
    {
        let (file, device) = report.rank(rank);
        if !is_shown {
            hidden_peaks.push(peak(rank));
            hidden_failures += usize::from(!device.ooms.is_empty());
            continue;
        }
        let above_median = peak(rank) as i64 - peak(ranks.median) as i64;
        table.rows.push(vec![
            size(device.peaks.allocated),
            size_or_none(device.peaks.reserved),
            if ranks.are_identical() && above_median == 0 {
                "same".into()
            } else if rank == ranks.median {
                "median".into()
            } else {
                signed_size(above_median)
            },
            device.device.to_string(),
            device
                .ooms
                .last()
                .map_or(NONE, |oom| wording::cause(oom.cause))
                .into(),
            file.path.to_string(),
        ]);
    }
    if let (Some(&least), Some(&most)) = (hidden_peaks.iter().min(), hidden_peaks.iter().max()) {
        table.footer = format!(
            "{} more, from {} to {}, {hidden_failures} out of memory; --full lists all",
            hidden_peaks.len(),
            size(least),
            size(most)
        );
    }
    table
}

/// By row, whether it is shown.
fn shown_rows(report: &Report, ranks: &Ranks, limit: usize) -> Vec<bool> {
    if ranks.rows.len() <= limit {
        return vec![true; ranks.rows.len()];
    }
    let mut shown: Vec<bool> = ranks
        .rows
        .iter()
        .map(|&rank| rank == ranks.median)
        .collect();
    let mut worst_first: Vec<usize> = (0..ranks.rows.len()).collect();
    worst_first.sort_by_key(|&row| Reverse(report.rank(ranks.rows[row]).1.severity(ranks.metric)));
    // The median and the lowest take two of the rows.
    for &row in worst_first[..limit - 2].iter().chain(worst_first.last()) {
        shown[row] = true;
    }
    shown
}

/// The sites at which the worst rank holds more than the median one.
pub fn surplus(report: &Report, ranks: &Ranks) -> Option<Section<'static>> {
    if ranks.are_identical() {
        return None;
    }
    let sites = &ranks.surplus.as_ref()?.sites;
    let (file, device) = report.rank(ranks.median);
    let median = format!("the median rank ({}, device {})", file.path, device.device);
    if sites.is_empty() {
        return Some(Section::Paragraph(format!(
            "It holds nothing that {median} does not."
        )));
    }
    let mut table = Table::new(&["more"], &["site"]);
    table.caption = format!("Beyond {median} it holds:");
    let (listed, rest) = sites.split_at(sites.len().min(SURPLUS_SITES));
    for (site, more) in listed {
        table.rows.push(vec![signed_size(*more), site.to_string()]);
    }
    if !rest.is_empty() {
        table.rows.push(vec![
            signed_size(rest.iter().map(|(_, more)| more).sum()),
            count(rest.len(), "more site"),
        ]);
    }
    Some(Section::Table(table))
}

//! The report as a page with no script, with a timeline and the largest allocations added.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::document::Section;
use super::{Style, html, tables, wording};
use crate::analysis::{Breakdown, Report};
use crate::model::Metric;
use crate::model::units::{grouped, size};

const TABLE_ROWS: usize = 15;
/// The plot, in the picture's units. There is one sample to a unit of width.
const WIDTH: usize = 880;
const HEIGHT: f64 = 180.0;

pub fn write(report: &Report, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let mut document = wording::report(report, style);
    if let Some(breakdown) = &report.breakdown {
        let sections = &mut document.sections;
        let tree = sections
            .iter()
            .position(|section| matches!(section, Section::Tree(..)))
            .unwrap_or(0);
        let lists = [
            tables::offenders(breakdown, TABLE_ROWS),
            tables::largest(breakdown, TABLE_ROWS),
        ];
        sections.splice(tree + 1..tree + 1, lists.map(Section::Table));
        sections.splice(
            tree..tree,
            breakdown
                .attribution
                .history
                .has_history()
                .then(|| Section::Figure(timeline(breakdown))),
        );
    }
    html::write(&document, style, out)
}

fn timeline(breakdown: &Breakdown) -> String {
    let history = breakdown.attribution.history;
    let moments = history.end.index() + 1;
    let filled = if breakdown.metric == Metric::Reserved {
        Metric::Allocated
    } else {
        breakdown.metric
    };
    let top = history
        .peaks
        .reserved
        .unwrap_or(0)
        .max(history.peaks.get(filled).unwrap_or(0))
        .max(1);
    let y = |bytes: u64| HEIGHT * (1.0 - bytes as f64 / top as f64);
    // Each sample is the highest level of its stretch, so the peak survives.
    let steps = |metric| {
        let levels = history.levels(metric);
        (0..WIDTH).fold(String::new(), |path, x| {
            let from = x * moments / WIDTH;
            let highest = levels[from..((x + 1) * moments / WIDTH).max(from + 1)]
                .iter()
                .max()
                .copied()
                .unwrap_or(0);
            path + &format!("V{:.1}h1", y(highest))
        })
    };
    let mut svg = format!(
        "<h2>Timeline</h2>\n<svg class=\"timeline\" role=\"img\" aria-label=\"Memory over events\" viewBox=\"-64 -34 {} {}\">",
        WIDTH + 72,
        HEIGHT + 56.0
    );
    for bytes in [0, top / 2, top] {
        let _ = write!(
            svg,
            "<path class=\"grid\" d=\"M0 {0:.1}H{WIDTH}\"/><text x=\"-6\" y=\"{0:.1}\" dy=\"4\" text-anchor=\"end\">{1}</text>",
            y(bytes),
            size(bytes)
        );
    }
    let _ = write!(
        svg,
        "<path class=\"level\" d=\"M0 {HEIGHT}{}V{HEIGHT}z\"/>",
        steps(filled)
    );
    let mut legend = format!("filled: {filled}");
    if history.peaks.reserved.is_some() {
        let _ = write!(
            svg,
            "<path class=\"reserved\" d=\"M0 {HEIGHT}{}\"/>",
            steps(Metric::Reserved)
        );
        legend += ", line: reserved";
    }
    let mut mark = |moment: usize, class: &str, label: &str, rise: u32| {
        let x = (moment as f64 + 0.5) * WIDTH as f64 / moments as f64;
        let anchor = if x > WIDTH as f64 / 2.0 {
            "end"
        } else {
            "start"
        };
        let _ = write!(
            svg,
            "<g class=\"{class}\"><path d=\"M{x:.1} -{}V{HEIGHT}\"/><text x=\"{x:.1}\" y=\"-{}\" text-anchor=\"{anchor}\">{label}</text></g>",
            rise,
            rise + 3
        );
    };
    let mut ooms: Vec<usize> = history.ooms.iter().rev().map(|event| event + 1).collect();
    ooms.dedup_by_key(|moment| *moment * WIDTH / moments);
    for (index, &moment) in ooms.iter().enumerate() {
        mark(
            moment,
            "oom",
            if index == 0 { "out of memory" } else { "" },
            18,
        );
    }
    let peak = history.peaks.get(breakdown.metric).unwrap_or(0);
    mark(
        history.peak_moment(breakdown.metric).index(),
        "peak",
        &format!("peak {}", size(peak)),
        4,
    );
    let (baseline, last) = (HEIGHT + 16.0, grouped(moments as u64 - 2));
    svg + &format!(
        "<text y=\"{baseline}\">event 0</text><text x=\"{}\" y=\"{baseline}\" text-anchor=\"middle\">{legend}</text>\
         <text x=\"{WIDTH}\" y=\"{baseline}\" text-anchor=\"end\">{last}</text></svg>",
        WIDTH / 2
    )
}

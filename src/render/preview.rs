//! The report as a page with no script, with a timeline and the largest allocations added.

use std::io::{self, Write};

use super::document::Section;
use super::{Style, html, tables, wording};
use crate::analysis::{Breakdown, Position, Report, Timeline};
use crate::model::Moment;
use crate::model::units::{grouped, size};

const TABLE_ROWS: usize = 15;
/// The plot, in the picture's units. There is one sample to a unit of width.
const WIDTH: usize = 880;
const HEIGHT: f64 = 180.0;
/// Room around the plot for its labels.
const LEFT: usize = 64;
const RIGHT: usize = 8;
const ABOVE: f64 = 48.0;
const BELOW: f64 = 22.0;
/// How far a mark stands above the plot. They differ, so that their labels do not meet.
const PEAK_RISE: u32 = 4;
const OOM_RISE: u32 = 18;
const CHOSEN_RISE: u32 = 32;

pub fn write(report: &Report, style: &Style, out: &mut impl Write) -> io::Result<()> {
    let mut document = wording::report::document(report, style);
    let tree = document
        .sections
        .iter()
        .position(|section| matches!(section, Section::Tree(..)));
    if let (Some(breakdown), Some(tree)) = (&report.breakdown, tree) {
        let rows = style.row_limit(TABLE_ROWS);
        let lists = [
            tables::offenders(breakdown, rows),
            tables::largest(breakdown, rows),
        ];
        document
            .sections
            .splice(tree + 1..tree + 1, lists.map(Section::Table));
        if let Some(timeline) = report.timeline(WIDTH) {
            document
                .sections
                .insert(tree, Section::Figure(Plot::new(&timeline).draw(breakdown)));
        }
    }
    html::write(&document, style, out)
}

fn chosen_label(breakdown: &Breakdown) -> String {
    let when = match breakdown.event {
        Some(event) => format!("event {}", grouped(event as u64)),
        None => "the start".into(),
    };
    format!("shown here: {} at {when}", size(breakdown.bytes()))
}

struct Plot<'a> {
    timeline: &'a Timeline,
    /// The bytes at its upper edge.
    top: u64,
}

impl<'a> Plot<'a> {
    fn new(timeline: &'a Timeline) -> Self {
        let samples = timeline
            .held
            .iter()
            .chain(timeline.reserved.iter().flatten());
        Self {
            timeline,
            top: samples.copied().fold(1, u64::max),
        }
    }

    fn draw(&self, breakdown: &Breakdown) -> String {
        let mut svg = format!(
            "<h2>Timeline</h2>\n<svg class=\"timeline\" role=\"img\" aria-label=\"Memory over events\" \
             viewBox=\"-{LEFT} -{ABOVE} {} {}\">",
            LEFT + WIDTH + RIGHT,
            ABOVE + HEIGHT + BELOW
        );
        for bytes in [0, self.top / 2, self.top] {
            svg += &self.grid_line(bytes);
        }
        svg += &format!(
            "<path class=\"level\" d=\"{}V{HEIGHT}z\"/>",
            self.staircase(&self.timeline.held)
        );
        if let Some(reserved) = &self.timeline.reserved {
            svg += &format!(
                "<path class=\"reserved\" d=\"{}\"/>",
                self.staircase(reserved)
            );
        }
        svg += &self.oom_marks();
        svg += &self.mark(
            self.timeline.peak_moment,
            "peak",
            &format!("peak {}", size(self.timeline.peak)),
            PEAK_RISE,
        );
        if breakdown.position != Position::Peak {
            svg += &self.mark(
                breakdown.moment,
                "chosen",
                &chosen_label(breakdown),
                CHOSEN_RISE,
            );
        }
        svg += &self.axis();
        svg + "</svg>"
    }

    fn y(&self, bytes: u64) -> f64 {
        HEIGHT * (1.0 - bytes as f64 / self.top as f64)
    }

    fn grid_line(&self, bytes: u64) -> String {
        let (y, label) = (self.y(bytes), size(bytes));
        format!(
            "<path class=\"grid\" d=\"M0 {y:.1}H{WIDTH}\"/>\
             <text x=\"-6\" y=\"{y:.1}\" dy=\"4\" text-anchor=\"end\">{label}</text>"
        )
    }

    fn staircase(&self, samples: &[u64]) -> String {
        let mut path = format!("M0 {HEIGHT}");
        for &bytes in samples {
            path += &format!("V{:.1}h1", self.y(bytes));
        }
        path
    }

    /// One to a sample at most, and only the last has a label.
    fn oom_marks(&self) -> String {
        let mut latest_first: Vec<Moment> = self.timeline.ooms.iter().rev().copied().collect();
        latest_first.dedup_by_key(|moment| moment.index() * WIDTH / self.timeline.moments);
        let mut marks = String::new();
        for moment in latest_first {
            marks += &self.mark(
                moment,
                "oom",
                if marks.is_empty() {
                    "out of memory"
                } else {
                    ""
                },
                OOM_RISE,
            );
        }
        marks
    }

    fn mark(&self, moment: Moment, class: &str, label: &str, rise: u32) -> String {
        let x = (moment.index() as f64 + 0.5) * WIDTH as f64 / self.timeline.moments as f64;
        let anchor = if x > WIDTH as f64 / 2.0 {
            "end"
        } else {
            "start"
        };
        format!(
            "<g class=\"{class}\"><path d=\"M{x:.1} -{rise}V{HEIGHT}\"/>\
             <text x=\"{x:.1}\" y=\"-{}\" text-anchor=\"{anchor}\">{label}</text></g>",
            rise + 3
        )
    }

    fn axis(&self) -> String {
        let mut legend = format!("filled: {}", self.timeline.held_metric);
        if self.timeline.reserved.is_some() {
            legend += ", line: reserved";
        }
        let events = self.timeline.moments as u64 - 1;
        let (y, middle, last_event) = (HEIGHT + 16.0, WIDTH / 2, grouped(events - 1));
        format!(
            "<text y=\"{y}\">event 0</text><text x=\"{middle}\" y=\"{y}\" text-anchor=\"middle\">{legend}</text>\
             <text x=\"{WIDTH}\" y=\"{y}\" text-anchor=\"end\">{last_event}</text>"
        )
    }
}

//! Puts any bytes through the whole library. The fuzzer shares this file.

use std::io::{Cursor, sink};

use stormlog_peak::{
    Analysis, At, By, Diff, Format, Frames, Metric, Naming, NodeId, Query, Style, Tree,
};

pub const FORMATS: [Format; 11] = {
    use Format::*;
    [
        Text, Xla, Markdown, Json, Csv, Folded, Dot, Svg, Html, Preview, Pickle,
    ]
};

/// Returns whether the bytes could be read. Panics if a report fails or does not add up. `variant` picks the options.
pub fn exercise(bytes: &[u8], variant: usize) -> bool {
    let Ok(analysis) = Analysis::read("input", Cursor::new(bytes.to_vec())) else {
        return false;
    };
    let plain = analysis.report(&Query::default()).unwrap();
    if let Some(peak) = &plain.breakdown {
        assert_adds_up(&peak.tree, Tree::root());
        let device = plain.files[0]
            .devices
            .iter()
            .find(|device| device.device == peak.device)
            .unwrap();
        let is_saved = plain.notes.iter().any(|note| note.contains("saved"));
        assert!(
            is_saved || peak.bytes() == device.peaks.allocated,
            "{} is not the peak",
            peak.bytes()
        );
    }
    let query = Query {
        metric: [
            None,
            Some(Metric::Reserved),
            Some(Metric::Requested),
            Some(Metric::Active),
        ][variant % 4],
        by: [By::Stack, By::Site, By::Category, By::Module, By::Tensor][variant % 5],
        at: [
            At::Peak,
            At::End,
            At::Event(3),
            At::Peak,
            At::Oom,
            At::Start,
            At::Peak,
        ][variant % 7],
        naming: Naming {
            frames: [Frames::Auto, Frames::Python, Frames::All][variant % 3],
            ..Naming::default()
        },
        phases: true,
        ..Query::default()
    };
    let report = analysis
        .report(&query)
        .unwrap_or_else(|_| analysis.report(&Query::default()).unwrap());
    let style = Style {
        full: variant.is_multiple_of(13),
        ..Style::default()
    };
    for format in [Format::Text, FORMATS[variant % FORMATS.len()]] {
        let mut output = Vec::new();
        report.write(format, &style, &mut output).unwrap();
        if format == Format::Pickle {
            Analysis::read("saved", Cursor::new(output))
                .unwrap()
                .report(&Query::default())
                .unwrap();
        }
    }
    let format = Format::FOR_ANY_ANSWER[variant % Format::FOR_ANY_ANSWER.len()];
    Diff::new(
        ("a", plain.breakdown.as_ref()),
        ("b", report.breakdown.as_ref()),
    )
    .write(format, &style, &mut sink())
    .unwrap();
    if let Some(leaks) = &report.leaks {
        leaks.write(format, &style, &mut sink()).unwrap();
    }
    true
}

fn assert_adds_up(tree: &Tree, id: NodeId) {
    let below: u64 = tree
        .children(id)
        .map(|child| tree.node(child).total.bytes)
        .sum();
    assert_eq!(tree.node(id).own.bytes + below, tree.node(id).total.bytes);
    tree.children(id)
        .for_each(|child| assert_adds_up(tree, child));
}

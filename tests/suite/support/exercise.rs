//! Puts any bytes through the whole library. The fuzzer shares this file.

use std::io::{Cursor, sink};

use stormlog_peak::{
    Analysis, At, By, Diff, Format, Frames, Metric, NodeId, Note, Query, Style, Tree,
};

/// Done, wrong usage (such as a log with `leaks`), and bad input. Any other code is a fault.
pub const ORDERLY_EXITS: [i32; 3] = [0, 2, 5];

/// The arguments that go before a file. Only the command reads logs, and archives that hold a job's several ranks.
pub fn arguments(variant: usize) -> &'static [&'static str] {
    let choices: [&[&str]; 7] = [
        &[],
        &["--format", "json"],
        &["--format", "html"],
        &["--format", "markdown"],
        &["--at", "oom"],
        &["--by", "tensor", "--full"],
        &["leaks"],
    ];
    pick(&choices, variant)
}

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
        let is_saved = plain.notes.contains(&Note::SavedState);
        assert!(
            is_saved || peak.bytes() == device.peaks.allocated,
            "{} is not the peak",
            peak.bytes()
        );
    }
    // The page has the findings and every allocation's lifetime, so no input goes without it.
    plain
        .write(Format::Html, &Style::default(), &mut sink())
        .unwrap();
    let mut query = Query::default();
    query.metric = pick(
        &[
            None,
            Some(Metric::Reserved),
            Some(Metric::Requested),
            Some(Metric::Active),
        ],
        variant,
    );
    query.by = pick(&By::ALL, variant);
    query.at = pick(
        &[
            At::Peak,
            At::End,
            At::Event(3),
            At::Peak,
            At::Oom,
            At::Start,
            At::Peak,
        ],
        variant,
    );
    query.naming.frames = pick(&Frames::ALL, variant);
    query.phases = true;
    let report = analysis
        .report(&query)
        .unwrap_or_else(|_| analysis.report(&Query::default()).unwrap());
    let mut style = Style::default();
    style.full = variant.is_multiple_of(13);
    for format in [Format::Text, pick(&Format::ALL, variant)] {
        let mut output = Vec::new();
        report.write(format, &style, &mut output).unwrap();
        if format == Format::Pickle {
            Analysis::read("saved", Cursor::new(output))
                .unwrap()
                .report(&Query::default())
                .unwrap();
        }
    }
    let format = pick(&Format::FOR_ANY_ANSWER, variant);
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

/// The lists differ in length, so successive variants combine them in many ways.
fn pick<T: Copy>(choices: &[T], variant: usize) -> T {
    choices[variant % choices.len()]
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

//! The text report shows the line that matters, however little room it has.

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::{Folder, MIB, run};

/// Eight callers with long names, which fill several lines.
fn callers() -> String {
    let each =
        (1..=8).map(|depth| format!("a_rather_long_caller_{depth} /p/training_loop.py:{depth}"));
    each.collect::<Vec<_>>().join(" > ")
}

fn text_of(blocks: &[(&str, u64)], options: &[&str]) -> String {
    run(&Allocator::holding(blocks).pickle(), options).text()
}

/// The rows of the tree, without their figures.
fn rows(text: &str) -> Vec<&str> {
    let tree = text.split("\n\n").find(|section| section.contains("share"));
    let lines = tree.unwrap().lines().skip(1);
    lines
        .map(|line| line["78.3 GiB  100.0%  blocks  ".len()..].trim())
        .collect()
}

#[test]
fn a_long_row_loses_its_callers_and_then_its_function_but_not_its_line_or_operator() {
    let function = "a_function_whose_name_is_far_too_long_for_any_terminal_at_all";
    for (site, shown) in [
        ("attend", "attend attention.py:1234"),
        (function, "attention.py:1234"),
    ] {
        let stack = format!(
            "{} > {site} /p/attention.py:1234 > at::_ops::bmm::call()",
            callers()
        );
        let text = text_of(&[(&stack, 100 * MIB), (&stack, MIB)], &[]);
        assert!(
            rows(&text)[0].ends_with(&format!("{shown} › aten::bmm")),
            "{text}"
        );
    }
}

#[test]
fn rows_of_one_site_are_told_apart_by_their_callers_lines() {
    let stack = |line| {
        format!(
            "main /p/a.py:1 > feed_forward_block /p/transformer.py:{line} > project_to_width /p/transformer.py:45 > at::_ops::einsum::call()"
        )
    };
    let text = text_of(&[(&stack(185), 100 * MIB), (&stack(191), 90 * MIB)], &[]);
    assert_eq!(
        rows(&text)[1],
        "├─ transformer.py:185 › project_to_width transformer.py:45 › aten::einsum"
    );
}

#[test]
fn a_file_name_that_is_too_long_keeps_its_line() {
    let stack = format!(
        "f /p/{}.py:98765 > at::_ops::bmm::call()",
        "long_".repeat(20)
    );
    let text = text_of(&[(&stack, 100 * MIB), (&stack, MIB)], &[]);
    assert!(
        rows(&text)[0].ends_with("long_.py:98765 › aten::bmm"),
        "{text}"
    );
}

#[test]
fn by_site_the_site_leads_and_the_outer_callers_go() {
    let stack = format!("{} > attend /p/model.py:41", callers());
    let text = text_of(&[(&stack, 100 * MIB), (&stack, MIB)], &["--by", "site"]);
    assert_eq!(
        rows(&text),
        ["attend model.py:41 ‹ a_rather_long_caller_8 training_loop.py:8"]
    );
}

#[test]
fn a_diff_by_site_leads_with_the_site_too() {
    let stack = format!("{} > attend /p/model.py:41", callers());
    let run = |size| Allocator::holding(&[(&stack, size), (&stack, MIB)]).pickle();
    let folder = Folder::with(&[("a.pickle", &run(100 * MIB)), ("b.pickle", &run(200 * MIB))]);
    let text = folder
        .run(&["diff", "a.pickle", "b.pickle", "--by", "site"])
        .text();
    assert_has!(
        text,
        "+100 MiB  attend model.py:41 ‹ a_rather_long_caller_8"
    );
}

#[test]
fn a_single_branch_is_named_in_place_of_one_more() {
    let blocks = [
        ("main /p/a.py:1 > step /p/a.py:2", 1000 * MIB),
        ("main /p/a.py:1 > log /p/a.py:3", 512),
    ];
    assert_eq!(
        rows(&text_of(&blocks, &[])),
        ["main a.py:1 › step a.py:2", "main a.py:1 › log a.py:3"]
    );
}

#[test]
fn the_header_sums_a_line_over_its_callers_and_leaves_out_the_last_straw() {
    let mut blocks = vec![
        ("a /p/a.py:1 > shared /p/b.py:7", 40 * MIB),
        ("a /p/a.py:2 > shared /p/b.py:7", 40 * MIB),
        ("a /p/a.py:3", 60 * MIB),
    ];
    let text = text_of(&blocks, &[]);
    assert_has!(
        text,
        "Largest line    80.0 MiB  shared b.py:7\nNext largest    60.0 MiB  a a.py:3"
    );
    assert_has!(text, "Peak set by");
    blocks.push(("a /p/a.py:4", 512));
    assert!(!text_of(&blocks, &[]).contains("Peak set by"));
}

#[test]
fn every_category_is_listed() {
    let training = Training {
        steps: 3,
        ..Training::default()
    };
    let text = run(&training.run(|_, _| {}).0.pickle(), &[]).prose();
    for part in [
        "parameter 42.0 MiB",
        "gradient ",
        "workspace 8.13 MiB",
        "input 4.00 KiB",
    ] {
        assert_has!(text, part);
    }
}

#[test]
fn a_small_focus_is_opened() {
    let blocks = [
        ("load /p/a.py:1", 100_000 * MIB),
        ("serve /p/a.py:2 > experts /p/moe.py:10", 40 * MIB),
        ("serve /p/a.py:2 > route /p/moe.py:20", 20 * MIB),
    ];
    let text = text_of(&blocks, &["--focus", "moe"]);
    assert_eq!(
        rows(&text)[2..],
        ["├─ experts moe.py:10", "└─ route moe.py:20"]
    );
}

#[test]
fn ranks_are_identical_only_if_their_sites_are_too() {
    let rank = |site| Allocator::holding(&[(site, 100 * MIB), ("b /p/b.py:1", MIB)]).pickle();
    let (one, other) = (rank("a /p/a.py:1"), rank("c /p/c.py:2"));
    let of = |second| {
        Folder::with(&[("rank0.pickle", &one), ("rank1.pickle", second)])
            .run(&["."])
            .text()
    };
    assert_has!(of(&one), "The ranks are identical. The first: rank0.pickle");
    assert!(!of(&one).contains("Worst"));
    assert_has!(of(&other), "Worst: rank0.pickle");
}

//! What changed between two runs, and the gates on it.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::sums::svg_boxes;
use crate::support::{Folder, MIB, pickle};

fn pair(before: &[(&str, u64)], after: &[(&str, u64)]) -> Folder {
    Folder::with(&[
        ("a.pickle", &Allocator::holding(before).pickle()),
        ("b.pickle", &Allocator::holding(after).pickle()),
    ])
}

fn diff(folder: &Folder) -> Value {
    folder
        .run(&["diff", "a.pickle", "b.pickle", "--format", "json"])
        .exits(0)
        .json()
}

/// Name, bytes before and bytes after of each top row.
fn rows(before: &[(&str, u64)], after: &[(&str, u64)]) -> Value {
    let tree = diff(&pair(before, after))["tree"].clone();
    tree["children"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["name"], row["before"], row["after"]]))
        .collect()
}

#[test]
fn shifted_lines_moved_checkouts_and_generated_names_are_no_change() {
    let before = [
        (
            "_run_code /usr/lib/python3.10/runpy.py:8 > f /ci/1/m.py:10 > g /v1/lib/python3.10/site-packages/x/y.py:1",
            1024,
        ),
        ("f /ci/1/m.py:12 > <listcomp> /ci/1/m.py:12", 2048),
        (
            "f /ci/1/m.py:14 > call /tmp/torchinductor_a/aa/caa.py:5",
            512,
        ),
        ("<module> /tmp/ipykernel_1/111.py:3", 4096),
        ("<module> /tmp/ipykernel_1/222.py:1", 8192),
    ];
    let after = [
        (
            "_run_code <frozen runpy>:9 > f /w/2/m.py:12 > g /v2/lib/python3.13/site-packages/x/y.py:7",
            1024,
        ),
        ("f /w/2/m.py:14", 2048),
        (
            "f /w/2/m.py:16 > call /tmp/torchinductor_b/bb/cbb.py:77",
            512,
        ),
        ("<module> /tmp/ipykernel_2/999.py:9", 8192),
        ("<module> /tmp/ipykernel_2/888.py:4", 4096),
    ];
    crate::support::assert_no_change(&diff(&pair(&before, &after))["tree"]);
    assert_has!(
        pair(&before, &after)
            .run(&["diff", "a.pickle", "b.pickle"])
            .text(),
        "No call path changed"
    );
}

#[test]
fn two_calls_in_one_function_stay_distinct_when_both_move_and_one_grows() {
    let rows = rows(
        &[("f m.py:10", 1024), ("f m.py:12", 2048)],
        &[("f m.py:12", 1024), ("f m.py:14", 4096)],
    );
    assert_eq!(
        rows,
        json!([["f m.py:14", 2048, 4096], ["f m.py:12", 1024, 1024]])
    );
}

#[test]
fn added_and_removed_paths_come_largest_change_first() {
    let before = [
        ("f m.py:10 > at::_ops::mm::call()", 1024),
        ("f m.py:11 > at::_ops::exp::call()", 512),
        ("gone m.py:1", 2048),
    ];
    let after = [
        ("f m.py:10 > at::_ops::mm::call()", 1024),
        ("f m.py:11 > at::_ops::cat::call()", 4096),
        ("f m.py:12 > at::_ops::exp::call()", 512),
    ];
    assert_eq!(
        rows(&before, &after),
        json!([
            ["f m.py:11", 0, 4096],
            ["gone m.py:1", 2048, 0],
            ["f m.py:10", 1024, 1024],
            ["f m.py:12", 512, 512]
        ])
    );
}

/// Name, bytes before and bytes after of each site.
fn sites(before: &[(&str, u64)], after: &[(&str, u64)]) -> Value {
    let diff = diff(&pair(before, after));
    let sites = diff["sites"].as_array().unwrap().iter();
    for key in ["before", "after", "delta"] {
        let sum: i64 = sites.clone().map(|site| site[key].as_i64().unwrap()).sum();
        assert_eq!(diff[key], sum, "{key}");
    }
    sites
        .map(|site| json!([site["site"], site["before"], site["after"]]))
        .collect()
}

#[test]
fn another_entry_script_is_no_change_under_any_grouping() {
    let before = [
        ("<module> train.py:3 > at::_ops::to::call()", 8192),
        (
            "<module> train.py:9 > forward m.py:20 > attend m.py:7",
            4096,
        ),
        ("<module> train.py:9 > forward m.py:21", 1024),
    ];
    let after = [
        (
            "<module> bench.py:40 > main bench.py:12 > at::_ops::to::call()",
            8192,
        ),
        (
            "<module> bench.py:40 > main bench.py:15 > once util.py:2 > forward m.py:23 > attend m.py:10",
            4096,
        ),
        (
            "<module> bench.py:40 > main bench.py:15 > once util.py:2 > forward m.py:24",
            1024,
        ),
    ];
    let folder = pair(&before, &after);
    for by in ["stack", "site", "category", "module"] {
        let run = folder.run(&[
            "diff", "a.pickle", "b.pickle", "--format", "json", "--by", by,
        ]);
        crate::support::assert_no_change(&run.exits(0).json()["tree"]);
    }
    assert_eq!(
        sites(&before, &after),
        json!([
            ["main bench.py:12", 8192, 8192],
            ["attend m.py:10", 4096, 4096],
            ["forward m.py:24", 1024, 1024]
        ])
    );
}

#[test]
fn under_another_caller_only_what_changed_shows() {
    let before = [
        ("main a.py:9 > forward m.py:20", 4096),
        ("main a.py:9 > forward m.py:21", 1024),
        ("main a.py:9 > forward m.py:22 > gone m.py:3", 512),
    ];
    let after = [
        ("run b.py:2 > forward m.py:20", 4096),
        ("run b.py:2 > forward m.py:21", 3072),
    ];
    assert_eq!(rows(&before, &after), json!([["run b.py:2", 5632, 7168]]));
    assert_eq!(
        sites(&before, &after),
        json!([
            ["forward m.py:21", 1024, 3072],
            ["gone m.py:3", 512, 0],
            ["forward m.py:20", 4096, 4096]
        ])
    );
}

#[test]
fn a_line_of_the_script_that_is_split_in_two_keeps_its_own_memory() {
    let before = [
        ("main a.py:6 > forward m.py:20", 4096),
        ("main a.py:6 > at::_ops::nll_loss::call()", 1024),
    ];
    let after = [
        ("step b.py:2 > forward m.py:20", 4096),
        ("step b.py:3 > at::_ops::nll_loss::call()", 2048),
    ];
    assert_eq!(
        rows(&before, &after),
        json!([["step b.py:3", 1024, 2048], ["step b.py:2", 4096, 4096]])
    );
    assert_eq!(
        sites(&before, &after)[0],
        json!(["step b.py:3", 1024, 2048])
    );
}

#[test]
fn two_lines_of_a_file_that_was_not_edited_stay_two() {
    let before = [
        ("f m.py:10", 512),
        ("f m.py:14 > linear m.py:2", 2048),
        ("f m.py:30", 1024),
    ];
    let after = [
        ("f m.py:10", 512),
        ("f m.py:20 > linear m.py:2", 8192),
        ("f m.py:30", 1024),
    ];
    let rows = rows(&before, &after);
    assert_eq!(rows[0], json!(["f m.py:20", 0, 8192]));
    assert_eq!(rows[1], json!(["f m.py:14", 2048, 0]));
    assert_eq!(
        sites(&before, &after)[0],
        json!(["linear m.py:2", 2048, 8192])
    );
}

#[test]
fn a_function_that_moves_within_its_file_is_no_change() {
    let before = [("f m.py:10", 512), ("g m.py:20", 1024), ("g m.py:21", 2048)];
    let after = [("g m.py:10", 1024), ("g m.py:11", 2048), ("f m.py:21", 512)];
    crate::support::assert_no_change(&diff(&pair(&before, &after))["tree"]);
}

#[test]
fn sites_follow_the_filters_and_hold_the_cache() {
    let holding = |bytes| [("f m.py:1 > linear m.py:9", bytes), ("g m.py:20", 512)];
    let folder = pair(&holding(1024), &holding(4096));
    let names = |options: &[&str]| -> Value {
        let arguments = [
            &["diff", "a.pickle", "b.pickle", "--format", "json"],
            options,
        ]
        .concat();
        let diff = folder.run(&arguments).exits(0).json();
        let sites = diff["sites"].as_array().unwrap().iter();
        sites
            .map(|site| json!([site["site"], site["delta"]]))
            .collect()
    };
    assert_eq!(
        names(&["--hide", "linear", "--focus", "linear"]),
        json!([["f m.py:1", 3072], ["[not in focus]", 0]])
    );
    assert_eq!(
        names(&["--metric", "reserved", "--at", "end"])[0],
        json!(["[cached]", -3072])
    );
}

#[test]
fn the_largest_changes_lead_and_all_fits_one_screen() {
    let paths: Vec<String> = (1..=80)
        .map(|line| format!("main t.py:1 > forward m.py:{line}"))
        .collect();
    let holding = |unit: u64| -> Vec<(&str, u64)> {
        let sizes = (1..).map(|line| line * unit);
        paths.iter().map(String::as_str).zip(sizes).collect()
    };
    let folder = pair(&holding(1024), &holding(4096));
    for format in ["text", "markdown"] {
        let text = folder
            .run(&["diff", "a.pickle", "b.pickle", "--format", format])
            .text();
        assert!(text.lines().count() <= 50, "{text}");
        let changes: Vec<&str> = text.lines().filter(|line| line.contains(".py:")).collect();
        assert!(
            changes[0].contains("+240 KiB") && changes[0].contains("forward m.py:80"),
            "{text}"
        );
        assert!(
            changes[1].contains("+237 KiB") && changes[1].contains("forward m.py:79"),
            "{text}"
        );
        assert_has!(text, "smaller changes");
        assert!(text.find("category").unwrap() < text.find("main t.py").unwrap());
    }
}

#[test]
fn freed_memory_has_a_box_in_the_svg() {
    let svg = pair(&[("gone m.py:1", 2048)], &[("new m.py:2", 512)])
        .run(&["diff", "a.pickle", "b.pickle", "--format", "svg"])
        .text();
    let boxes = svg_boxes(&svg);
    assert!(
        boxes
            .iter()
            .any(|(title, bytes)| title.starts_with("-2.00 KiB gone") && *bytes == 2048),
        "{boxes:?}"
    );
    assert!(
        boxes
            .iter()
            .any(|(title, _)| title.starts_with("+512 B new")),
        "{boxes:?}"
    );
}

#[test]
fn a_change_of_phase_and_older_memory_are_pointed_out() {
    let training = Training {
        steps: 3,
        ..Training::default()
    };
    let (late, second_step) = training.run(|gpu, _| {
        let spike = gpu
            .at("main /p/train.py:23 > step $T/optim/adam.py:300")
            .alloc(900 * MIB);
        gpu.free(spike);
    });
    let mut late = late.snapshot(second_step);
    late["segments"][0]["blocks"][0]["frames"] = json!([]);
    let diff = diff(&Folder::with(&[
        ("a.pickle", &training.run(|_, _| {}).0.pickle()),
        ("b.pickle", &pickle(&late)),
    ]));
    assert_has!(
        diff["notes"].to_string(),
        "different phases (backward, then optimizer)"
    );
    assert_has!(
        diff["notes"].to_string(),
        "predates the trace (12.0 MiB after)"
    );
    assert_eq!(diff["categories"]["activation"]["after"], 0);
}

#[test]
fn gates_exit_4_say_by_how_much_and_still_write_every_report() {
    let folder = pair(&[("f m.py:1", 100 * MIB)], &[("f m.py:1", 106 * MIB)]);
    let gate = |limit| {
        folder.run(&[
            "diff",
            "a.pickle",
            "b.pickle",
            "--max-increase",
            limit,
            "-o",
            "d.md",
        ])
    };
    assert_has!(
        gate("5%").exits(4).error,
        "by 1.00 MiB (1,048,576 bytes): b.pickle device 0"
    );
    assert_has!(folder.text("d.md"), "+6.00 MiB");
    assert_eq!(
        ["6%", "6MiB", "6MB", "lots"].map(|limit| gate(limit).code),
        [0, 0, 4, 2].map(Some)
    );

    let budget = |limit| folder.run(&["b.pickle", "--budget", limit, "-o", "p.json"]);
    assert_has!(
        budget("100MiB").exits(4).prose(),
        "Over a budget of 100 MiB allocated by 6.00 MiB"
    );
    assert_has!(folder.text("p.json"), "\"over\":6291456");
    budget("106MiB").exits(0);
}

#[test]
fn gates_cover_devices_that_the_report_does_not_show() {
    let two_devices = |second: u64| {
        let trace = |size| Allocator::holding(&[("f m.py:1", size)]).events;
        pickle(&json!({"segments": [], "device_traces": [trace(100 * MIB), trace(second)]}))
    };
    let folder = Folder::with(&[
        ("a.pickle", &two_devices(20 * MIB)),
        ("b.pickle", &two_devices(40 * MIB)),
    ]);
    assert_has!(
        folder
            .run(&["diff", "a.pickle", "b.pickle", "--max-increase", "1MiB"])
            .exits(4)
            .error,
        "b.pickle device 1"
    );
    folder.run(&["a.pickle", "-o", "saved.pickle"]).exits(0);
    assert_has!(
        folder
            .run(&["diff", "saved.pickle", "b.pickle", "--max-increase", "5%"])
            .exits(4)
            .error,
        "b.pickle device 1"
    );
    assert_has!(
        folder
            .run(&["b.pickle", "--device", "1", "--budget", "50MiB"])
            .exits(4)
            .error,
        "b.pickle device 0"
    );
}

#[test]
fn ranks_pair_up_in_order_when_their_names_differ_and_the_one_that_grew_is_shown() {
    let rank = |size| Allocator::holding(&[("f m.py:1", size * MIB)]).pickle();
    let files: [(&str, &[u8]); 4] = [
        ("a/rank0_pid7.pickle", &rank(900)),
        ("a/rank1_pid8.pickle", &rank(100)),
        ("b/rank0_pid3.pickle", &rank(900)),
        ("b/rank1_pid4.pickle", &rank(200)),
    ];
    assert_has!(
        Folder::with(&files)
            .run(&["diff", "a", "b", "--max-increase", "5%"])
            .exits(4)
            .text(),
        "100 MiB → 200 MiB"
    );
}

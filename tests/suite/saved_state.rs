//! Our own pickles are stored data: they read back to the same report, in this and every later version.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{Folder, assert_saves_whole, example, fixture, pickle, report, run};

#[test]
fn a_saved_state_reads_back_to_the_same_tree_categories_and_moment() {
    let views: [&[&str]; 5] = [
        &[],
        &["--at", "oom"],
        &["--at", "700"],
        &["--metric", "reserved"],
        &["--category", "mine=gelu", "--frames", "all"],
    ];
    for arguments in views {
        assert_saves_whole(&example(), arguments);
    }
    assert_saves_whole(
        &std::fs::read(fixture("profiler/transformer-2.16.json.gz")).unwrap(),
        &[],
    );
}

/// These files must never be written again: they stand for the baselines that users have kept.
#[test]
fn every_version_still_opens_whole() {
    for version in [1, 2] {
        assert_opens_whole(version);
    }
}

fn assert_opens_whole(version: u32) {
    let read = |extension| {
        std::fs::read(fixture(&format!("saved/version-{version}.{extension}"))).unwrap()
    };
    let (state, expected) = (
        read("pickle"),
        serde_json::from_slice::<Value>(&read("json")).unwrap(),
    );
    let stored = report(&state, &[]);
    for (found, part) in [
        (&stored["breakdown"], "breakdown"),
        (&stored["files"][0]["devices"][0], "device"),
    ] {
        expected[part]
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&found[key], value, "{key}"));
    }
    assert_eq!(
        report(&state, &["--by", "module"])["breakdown"]["modules"],
        expected["modules"]
    );
    assert_has!(
        Folder::with(&[("s", &state)])
            .run(&["s", "--budget", "1MiB"])
            .exits(4)
            .error,
        "device 1 is over by 2.00 MiB"
    );
}

#[test]
fn a_saved_state_answers_as_its_source_does_or_refuses() {
    let folder = Folder::with(&[("run.pickle", &example())]);
    folder.run(&["run.pickle", "-o", "state.pickle"]).exits(0);
    folder
        .run(&[
            "run.pickle",
            "--full-paths",
            "--frames",
            "python",
            "-o",
            "whole.pickle",
        ])
        .exits(0);
    let tree = |input, arguments: &[&str]| {
        folder
            .run(&[&[input, "--format", "json"], arguments].concat())
            .exits(0)
            .json()["breakdown"]["tree"]
            .clone()
    };
    let answered: [(&str, &[&str]); 5] = [
        ("state.pickle", &["--focus", "shown:Linear"]),
        (
            "state.pickle",
            &["--by", "category", "--category", "mine=site:model"],
        ),
        ("state.pickle", &["--by", "tensor", "--hide", "main"]),
        ("whole.pickle", &["--frames", "python", "--full-paths"]),
        ("whole.pickle", &["--frames", "python"]),
    ];
    for (state, arguments) in answered {
        assert_eq!(
            tree(state, arguments),
            tree("run.pickle", arguments),
            "{arguments:?}"
        );
    }
    let refused: [&[&str]; 4] = [
        &["--focus", "site-packages"],
        &["--category", "mine=torch/"],
        &["--full-paths"],
        &["--frames", "all"],
    ];
    for arguments in refused {
        for command in [
            &["state.pickle"][..],
            &["diff", "state.pickle", "run.pickle"],
        ] {
            assert_has!(
                folder.run(&[command, arguments].concat()).exits(2).error,
                "it is a saved state, which"
            );
        }
    }
}

#[test]
fn a_newer_version_is_refused_and_not_misread() {
    let folder = Folder::with(&[(
        "s.pickle",
        &pickle(&json!({"stormlog_peak_version": 99, "segments": []})),
    )]);
    assert_has!(
        folder.run(&["s.pickle"]).exits(5).error,
        "version 99, newer than this program reads"
    );
}

#[test]
fn a_saved_state_is_a_baseline_and_may_be_replaced_by_a_newer_one() {
    let folder = Folder::with(&[
        ("run.pickle", &example()),
        (
            "other.pickle",
            &Allocator::holding(&[("f a.py:1", 512)]).pickle(),
        ),
    ]);
    for input in ["other.pickle", "run.pickle"] {
        folder.run(&[input, "-o", "base.pickle"]).exits(0);
    }
    let diff = folder
        .run(&[
            "diff",
            "base.pickle",
            "run.pickle",
            "--max-increase",
            "0",
            "--format",
            "json",
        ])
        .exits(0)
        .json();
    crate::support::assert_no_change(&diff["tree"]);
}

#[test]
fn a_saved_state_keeps_its_out_of_memory() {
    let state = run(&example(), &["--at", "oom", "--format", "pickle"]).bytes;
    assert_eq!(
        report(&state, &[])["files"][0]["devices"][0]["ooms"],
        report(&example(), &[])["files"][0]["devices"][0]["ooms"]
    );
}

#[test]
fn text_in_a_saved_state_is_not_trusted() {
    let mut state = run(&example(), &["--format", "pickle"]).bytes;
    for (plain, escaped) in [
        (&b"\"forward\""[..], &b"\"\\u001b[\""[..]),
        (b"Shrink t", b"\\u001b[2"),
    ] {
        let at = state
            .windows(plain.len())
            .position(|part| part == plain)
            .unwrap();
        state[at..at + plain.len()].copy_from_slice(escaped);
    }
    let text = run(&state, &[]).text();
    assert!(
        !text.contains('\x1b') && text.matches('\u{fffd}').count() == 2,
        "{text}"
    );
}

#[test]
fn the_worst_of_several_states_is_judged_by_the_metric_they_were_saved_for() {
    // The smaller block lies in the larger segment: 20 MiB against 12.
    let [more_allocated, more_reserved] = [12 << 20, 2 << 20].map(|bytes| {
        run(
            &Allocator::holding(&[("f a.py:1", bytes)]).pickle(),
            &["--metric", "reserved", "--format", "pickle"],
        )
        .bytes
    });
    let folder = Folder::with(&[("a.pickle", &more_allocated), ("b.pickle", &more_reserved)]);
    let report = folder
        .run(&["a.pickle", "b.pickle", "--format", "json"])
        .exits(0)
        .json();
    assert_eq!(report["ranks"]["worst"]["path"], "b.pickle");
    assert_eq!(report["breakdown"]["path"], "b.pickle");
    assert_eq!(report["breakdown"]["bytes"], 20 << 20);
}

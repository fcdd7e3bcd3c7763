//! Several inputs and directories.

use serde_json::json;

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{Folder, MIB, example, page_data, pickle};

/// Rank 7 holds 30 MiB more than the rest, and rank 3 runs out of memory if `fails`.
fn job(ranks: usize, fails: bool) -> Folder {
    let folder = Folder::with(&[]);
    for rank in 0..ranks {
        let mut gpu = Allocator::holding(&[("model /p/a.py:1", 100 * MIB)]);
        (rank == 7).then(|| gpu.at("gather /p/eval.py:5").alloc(30 * MIB));
        (rank == 3 && fails).then(|| gpu.oom(1 << 40, 0));
        folder.write(&format!("job/iteration_1/rank{rank}.pickle"), &gpu.pickle());
    }
    folder
}

#[test]
fn files_come_in_natural_order_and_the_worst_is_set_against_the_median() {
    let folder = job(12, false);
    let report = folder.run(&["job", "--format", "json"]).exits(0).json();
    let names: Vec<_> = report["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["path"].as_str().unwrap())
        .collect();
    assert_eq!(
        names,
        (0..12)
            .map(|rank| format!("rank{rank}.pickle"))
            .collect::<Vec<_>>()
    );
    assert_eq!(
        (
            &report["breakdown"]["path"],
            &report["ranks"]["excess"]["delta"]
        ),
        (&json!("rank7.pickle"), &json!(30 * MIB))
    );
    assert_eq!(
        folder
            .run(&["job"])
            .text()
            .lines()
            .filter(|line| line.ends_with(".pickle"))
            .count(),
        12
    );
    assert_has!(
        folder.run(&["job"]).prose(),
        "it holds: more site +30.0 MiB gather eval.py:5"
    );
}

#[test]
fn hundreds_of_ranks_fit_a_screen_and_a_failed_one_is_the_worst() {
    let text = job(300, true).run(&["job"]).exits(0).text();
    assert!(
        text.lines().count() <= 50 && text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
    for part in [
        "300 files · 300 devices · 1 out of memory",
        "Worst: rank3.pickle",
        "+30.0 MiB",
        "more, from 100 MiB to 100 MiB",
    ] {
        assert_has!(text, part);
    }
}

#[test]
fn other_files_are_passed_over_and_a_damaged_snapshot_is_named() {
    let folder = job(2, false);
    let others: [(&str, &[u8]); 5] = [
        ("train.log", b"[step 1] loss"),
        ("config.json", b"{\"lr\": 1}"),
        ("model.pt", b"PK\x03\x04a/data.pkl"),
        ("metrics.pkl", &pickle(&json!({"loss": 1}))),
        ("done", b""),
    ];
    others
        .iter()
        .for_each(|(name, bytes)| folder.write(&format!("job/{name}"), bytes));
    assert_has!(folder.run(&["job"]).exits(0).text(), "2 files");

    folder.write(
        "job/rank3.json",
        &[&b"{\"device_traces\": "[..], &[b'['; 200]].concat(),
    );
    assert_has!(
        folder.run(&["job"]).exits(5).error,
        "rank3.json: past a limit"
    );
    folder.write("job/rank2.pickle", &example()[..5000]);
    let run = folder.run(&["job", "--budget", "1MiB"]).exits(5);
    assert_has!(run.error, "rank2.pickle: the file is cut short");
    assert_has!(
        run.text(),
        "Could not be read, and left out: model.pt, rank2.pickle, rank3.json."
    );
    assert_has!(run.text(), "rank1.pickle");
    assert_has!(
        Folder::with(&others).run(&["."]).exits(5).error,
        "no snapshot or profiler trace was found"
    );
}

#[test]
fn a_stormlog_dump_folder_counts_once() {
    let state = Allocator::holding(&[("f /p/a.py:1", 512)]).snapshot(0);
    let folder = Folder::with(&[
        ("oom_dump_1/cuda_allocator_snapshot.pickle", &pickle(&state)),
        (
            "oom_dump_1/cuda_allocator_segments.json",
            state["segments"].to_string().as_bytes(),
        ),
        ("oom_dump_1/manifest.json", b"{}"),
    ]);
    assert_eq!(
        folder.run(&[".", "--format", "json"]).exits(0).json()["files"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn out_dir_has_a_folder_per_input_and_an_index_and_can_be_run_again() {
    let folder = job(2, false);
    folder.write("job/iteration_2/rank0.pickle", &example());
    for _ in 0..2 {
        assert_has!(
            folder
                .run(&["job", "--out-dir", "job/out", "-o", "all.html"])
                .exits(0)
                .text(),
            "3 files"
        );
    }
    for name in ["iteration_1_rank0", "iteration_2_rank0", "rank1"] {
        assert_has!(
            folder.text("job/out/index.html"),
            format!("href=\"{name}/peak.html\"")
        );
        assert!(
            ["txt", "md", "json", "csv", "svg", "html"]
                .iter()
                .all(|end| folder.path(&format!("job/out/{name}/peak.{end}")).is_file())
        );
    }
    assert_eq!(
        page_data(&folder.text("all.html"))
            .matches("\"addressBases\"")
            .count(),
        3
    );
}

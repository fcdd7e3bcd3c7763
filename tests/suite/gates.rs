//! A gate passes only on evidence.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::packing::{gzip, tar, torch_save, xz, zip};
use crate::support::{Folder, MIB, fixture, pickle};

fn rank(mebibytes: u64) -> Value {
    Allocator::holding(&[("f /p/a.py:1", mebibytes * MIB)]).snapshot(0)
}

fn without_history(mebibytes: u64) -> Vec<u8> {
    pickle(&json!({"segments": rank(mebibytes)["segments"], "device_traces": [[]]}))
}

/// A job whose one plain rank is within a budget of 100 MiB.
fn job_with(name: &str, bytes: &[u8]) -> Folder {
    Folder::with(&[
        ("job/rank0.pickle", &pickle(&rank(20))),
        (&format!("job/{name}"), bytes),
    ])
}

const GATE: [&str; 3] = ["job", "--budget", "100MiB"];

#[test]
fn a_large_rank_fails_the_gate_in_whatever_form() {
    let large = pickle(&rank(200));
    let forms = [
        (
            "r.pickle",
            pickle(&json!({"step": 3, "snapshot": rank(200)})),
        ),
        ("r.pickle", [pickle(&rank(20)), large.clone()].concat()),
        ("r.pt", torch_save(&large)),
        ("r.xz", xz(&large)),
        ("r.zip", zip(&[("r", &large)])),
        ("r.tar.gz", gzip(&tar(&[("r", &large)]))),
    ];
    for (name, bytes) in forms {
        assert_has!(
            job_with(name, &bytes).run(&GATE).exits(4).error,
            "peaks at 200 MiB"
        );
    }
}

#[test]
fn a_large_rank_beside_a_stormlog_dump_fails_the_gate() {
    for name in ["rank1.json", "cuda_allocator_other.json"] {
        let folder = job_with("cuda_allocator_snapshot.pickle", &pickle(&rank(20)));
        folder.write(&format!("job/{name}"), rank(200).to_string().as_bytes());
        assert_has!(folder.run(&GATE).exits(4).error, name);
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_and_one_that_leads_nowhere_fails_the_gate() {
    let folder = job_with("../elsewhere/rank1.pickle", &pickle(&rank(200)));
    folder
        .shell("ln -s ../elsewhere job/node1; ln -s ../job elsewhere/back; ln -s node1 job/again")
        .exits(0);
    assert_has!(folder.run(&GATE).exits(4).text(), "2 files");
    folder.shell("rm -r elsewhere job/again").exits(0);
    assert_has!(
        folder.run(&GATE).exits(5).error,
        "Cannot check a budget of 100 MiB allocated: node1 could not be read"
    );
    assert_has!(folder.run(&["job"]).exits(0).text(), "left out: node1");
}

#[test]
fn what_may_be_a_snapshot_and_cannot_be_read_is_named_and_fails_the_gate() {
    let large = pickle(&rank(200));
    let doubtful = [
        ("r.lz4", b"\x04\x22\x4d\x18....".to_vec()),
        ("r.zip", zip(&[("r", &large)])[..100].to_vec()),
        (
            "r.tar",
            tar(&[("notes.txt", &[b'x'; 2000]), ("r", &large)])[..1000].to_vec(),
        ),
        ("r.tgz", Vec::new()),
        ("rank1.json", Vec::new()),
        ("cut", br#"{"traceEvents": [{"ph": "X", "na"#.to_vec()),
        (
            "trace.bin",
            pickle(&json!({"traceEvents": [{"name": "[memory]", "args": {"Bytes": 8}}]})),
        ),
        (
            "twice.zip",
            [zip(&[("r", b"x")]), zip(&[("r", b"y")])].concat(),
        ),
        ("r.bin", b"(dp0\nVdevice_traces\np1\n(lp2\ns.".to_vec()),
        ("r.dat", pickle(&rank(200)["device_traces"])),
        (
            "r.txt",
            json!({"dump": rank(200).to_string()})
                .to_string()
                .into_bytes(),
        ),
        (
            "r.pt.trace.json.gz",
            std::fs::read(fixture("profiler/no-memory.json.gz")).unwrap(),
        ),
    ];
    for (name, bytes) in doubtful {
        let report = job_with(name, &bytes)
            .run(&[&GATE[..], &["--format", "json"]].concat())
            .exits(5)
            .json();
        assert_eq!(
            (
                &report["unreadable"],
                &report["budget"]["unjudged"][0]["path"]
            ),
            (&json!([name]), &json!(name))
        );
    }
}

#[test]
fn unrelated_files_neither_fail_the_gate_nor_make_a_job_of_one_rank() {
    let vocabulary: Value = (0..20_000)
        .map(|token| (format!("token{token}"), token))
        .collect();
    let long_array = [
        &b"\x80\x04\x8c\x05numpy\x8c\x07ndarray\x93B\0\0\x10\x01"[..],
        &vec![1; 17 << 20],
        b"\x85R.",
    ];
    let unrelated = [
        ("tokenizer.json", vocabulary.to_string().into_bytes()),
        ("events.json", b"[]".to_vec()),
        (
            "moves.json",
            br#"[{"action": "left", "size": 3}, {"action": "free"}]"#.to_vec(),
        ),
        ("speech.json", br#"{"segments": [{"id": 0}]}"#.to_vec()),
        ("data.jsonl", b"{\"text\": \"a\"}\n".repeat(5000)),
        ("train.log", b"[memory] segment_type".to_vec()),
        ("formula.txt", b"x^2 + y^2".to_vec()),
        ("old.pkl", b"(dp0\nVloss\np1\nI1\ns.".to_vec()),
        ("array.pkl", long_array.concat()),
        (
            "settings.pkl",
            pickle(&json!({"state": {}, "size": "large"})),
        ),
        (
            "model.pt",
            torch_save(b"\x80\x02ccollections\nOrderedDict\n)R."),
        ),
        ("code.zip", zip(&[("train.py", b"import torch")])),
        ("lost+found/#12", b"\x04\x22\x4d\x18".to_vec()),
    ];
    for (name, bytes) in unrelated {
        let folder = job_with(name, &bytes);
        assert_eq!(
            folder
                .run(&[&GATE[..], &["--out-dir", "out"]].concat())
                .exits(0)
                .error,
            "",
            "{name}"
        );
        assert!(folder.path("out/peak.html").is_file(), "{name}");
    }
}

#[test]
fn a_state_saved_in_the_folder_is_no_rank_and_can_be_saved_again() {
    let folder = job_with("notes.txt", b"");
    for _ in 0..2 {
        folder.run(&["job", "-o", "job/state.pickle"]).exits(0);
    }
    let report = folder.run(&["job", "--format", "json"]).exits(0).json();
    assert_eq!(report["files"].as_array().unwrap().len(), 1);
    assert_has!(
        report["notes"].to_string(),
        "not counted as ranks: state.pickle"
    );

    folder.write("large.pickle", &pickle(&rank(200)));
    folder
        .run(&["large.pickle", "-o", "job/state.pickle"])
        .exits(0);
    assert_has!(
        folder.run(&GATE).exits(4).error,
        "state.pickle device 0 peaks at 200 MiB"
    );

    std::fs::remove_file(folder.path("job/rank0.pickle")).unwrap();
    assert_has!(
        folder
            .run(&["job", "-o", "job/state.pickle"])
            .exits(2)
            .error,
        "it is an input"
    );
}

#[test]
fn with_no_peak_to_judge_a_gate_exits_2_unless_what_is_known_exceeds_it() {
    let kernel =
        json!({"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 5, "dur": 9});
    let args = json!({"Device Type": 0, "Addr": 64, "Bytes": 8, "Total Allocated": 8, "Total Reserved": 0});
    let memory = json!({"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": 3, "args": args});
    let cases = [
        (without_history(20), "has no history"),
        (
            pickle(&json!({"segments": [], "device_traces": [[]]})),
            "holds no device memory",
        ),
        (
            json!({"traceEvents": [kernel, memory]})
                .to_string()
                .into_bytes(),
            "did not record the GPU's memory",
        ),
    ];
    for (bytes, why) in cases {
        let folder = job_with("r.pickle", &bytes);
        folder.run(&["job/r.pickle", "-o", "saved.pickle"]).exits(0);
        let gates: [&[&str]; 6] = [
            &GATE,
            &["job/r.pickle", "--budget", "1GiB"],
            &["saved.pickle", "--budget", "1GiB"],
            &[
                "diff",
                "job/rank0.pickle",
                "job/r.pickle",
                "--budget",
                "1GiB",
                "--max-increase",
                "1GiB",
            ],
            &[
                "diff",
                "job/rank0.pickle",
                "job/r.pickle",
                "--max-increase",
                "5%",
            ],
            &[
                "diff",
                "job/r.pickle",
                "job/rank0.pickle",
                "--max-increase",
                "5%",
            ],
        ];
        for arguments in gates {
            let run = folder.run(arguments).exits(2);
            assert_has!(run.error, why);
            assert!(
                run.text().contains("Cannot check") && !run.text().contains("Within"),
                "{}",
                run.text()
            );
        }
    }
    let folder = job_with("r.pickle", &without_history(200));
    folder.run(&GATE).exits(4);
    folder
        .run(&[
            "diff",
            "job/rank0.pickle",
            "job/r.pickle",
            "--max-increase",
            "5%",
        ])
        .exits(4);

    let folder = job_with("r.json", json!([memory]).to_string().as_bytes());
    folder.run(&GATE).exits(0);
    assert_has!(
        folder
            .run(&[&GATE[..], &["--metric", "reserved"]].concat())
            .exits(2)
            .error,
        "not record reserved"
    );
    folder
        .run(&[
            "diff",
            "job/rank0.pickle",
            "job/r.json",
            "--max-increase",
            "5%",
        ])
        .exits(2);
}

#[test]
fn a_device_that_was_idle_while_another_was_recorded_is_judged_by_its_state() {
    let mut snapshot = rank(20);
    let mut idle = rank(40)["segments"][0].clone();
    idle["device"] = 1.into();
    snapshot["segments"].as_array_mut().unwrap().push(idle);
    job_with("r.pickle", &pickle(&snapshot)).run(&GATE).exits(0);
}

#[test]
fn a_comma_is_never_taken_out_of_a_decimal() {
    let folder = job_with("notes.txt", b"");
    for size in ["0,5GiB", "1,500GiB", "0,500MiB", "1,5", "1.5,0MiB"] {
        assert_has!(
            folder.run(&["job", "--budget", size]).exits(2).error,
            "not a decimal point"
        );
        folder
            .run(&["diff", "job", "job", "--max-increase", size])
            .exits(2);
    }
    folder.run(&["job", "--at", "0,1"]).exits(2);
    assert_eq!(
        ["20,971,520", "20,971,519", "1,024MiB"]
            .map(|size| folder.run(&["job", "--budget", size]).code),
        [0, 4, 0].map(Some)
    );
}

/// Holds `forward` MiB in its forward pass, and later peaks at 400 MiB.
fn run_with_forward(forward: u64) -> Vec<u8> {
    let mut gpu = Allocator::default();
    gpu.edge("START", "forward");
    let block = gpu.at("f /p/a.py:1").alloc(forward * MIB);
    gpu.free(block);
    gpu.edge("END", "forward");
    gpu.at("g /p/a.py:2").alloc(400 * MIB);
    gpu.pickle()
}

#[test]
fn an_increase_is_judged_at_the_moment_that_the_diff_shows() {
    let folder = Folder::with(&[("a", &run_with_forward(20)), ("b", &run_with_forward(80))]);
    let diff =
        |arguments: &[&str]| folder.run(&[&["diff", "--max-increase", "5%"], arguments].concat());
    diff(&["a", "b"]).exits(0);
    assert_has!(
        diff(&["a", "b", "--within", "forward"]).exits(4).prose(),
        "+300.0%"
    );
    diff(&["a", "b", "--at", "1"]).exits(4);
    diff(&["a", "b", "--at", "end"]).exits(0);

    folder
        .run(&["a", "--at", "start", "-o", "start.pickle"])
        .exits(0);
    assert_has!(
        diff(&["start.pickle", "b"]).exits(2).error,
        "was saved at another moment than its peak"
    );
}

#[test]
fn a_diff_keeps_the_notes_of_its_inputs_and_names_what_it_left_out() {
    let folder = Folder::with(&[
        ("a/s.pickle", &without_history(20)),
        (
            "b/s.pickle",
            &Allocator::holding(&[("", 20 * MIB)]).pickle(),
        ),
        ("b/t.7z", b"7z\xbc\xaf"),
    ]);
    let diff = folder
        .run(&["diff", "a", "b", "--format", "json"])
        .exits(0)
        .json();
    assert_has!(
        diff["notes"].to_string(),
        "In the file before: This file has no history"
    );
    assert_has!(
        diff["notes"].to_string(),
        "In the file after: 20.0 MiB has no frames"
    );
    assert_eq!(diff["unreadable"], json!(["t.7z"]));
}

#[test]
fn ranks_pair_up_by_folders_that_are_not_shown() {
    let files: [(&str, &[u8]); 4] = [
        ("a/ana/s.pickle", &pickle(&rank(900))),
        ("a/bo/s.pickle", &pickle(&rank(100))),
        ("b/bo/s.pickle", &pickle(&rank(200))),
        ("b/cy/s.pickle", &pickle(&rank(100))),
    ];
    let run = Folder::with(&files)
        .run(&["diff", "a", "b", "--max-increase", "5%"])
        .exits(4);
    assert_has!(run.text(), "100 MiB → 200 MiB");
    assert!(!run.text().contains("bo/"));
}

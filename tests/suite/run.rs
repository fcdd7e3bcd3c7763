//! The command `run`, and what the recorder adds to a snapshot. Shell commands play the recorder here, with simulated
//! snapshots; `tests/with_torch` runs the real one.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{Folder, MIB, fixture, pickle, report, run};

/// A snapshot of one 10 MiB block, with `changes` to what the recorder says of its process.
pub fn recorded(changes: Value) -> Vec<u8> {
    let mut added =
        json!({"version": 1, "ended": "exit", "steps": 3, "peaks": [], "prediction": null});
    for (key, value) in changes.as_object().unwrap() {
        added[key] = value.clone();
    }
    let mut snapshot = Allocator::holding(&[("forward /p/model.py:1", 10 * MIB)]).snapshot(0);
    snapshot["stormlog_peak_recording"] = added.to_string().into();
    pickle(&snapshot)
}

fn predicted() -> Vec<u8> {
    recorded(json!({"prediction": {"gpu": "h100", "capacity": 50 * MIB}}))
}

#[test]
fn every_format_says_that_it_is_a_prediction_and_so_does_a_saved_state() {
    let saved = run(&predicted(), &["--format", "pickle"]).bytes;
    for input in [predicted(), saved] {
        for format in [
            "text", "markdown", "json", "csv", "svg", "preview", "xla", "folded", "dot",
        ] {
            assert_has!(run(&input, &["--format", format]).text(), "h100");
        }
        let expected = json!({
            "gpu": "h100", "capacity": 50 * MIB, "fits": true, "needs": 10 * MIB,
            "over": null, "would_fit": null, "may_fit": null, "failed_step": null,
            "exact": true, "guessed_shapes": [], "left_out": [], "stuck_at": null, "last_guess": null,
            "world_size": null, "rank": null,
        });
        assert_eq!(report(&input, &[])["prediction"], expected);
        let folder = Folder::with(&[("a", &input), ("b", &recorded(json!({})))]);
        for format in ["text", "markdown", "json", "svg", "html"] {
            assert_has!(
                folder.run(&["leaks", "a", "--format", format]).text(),
                "h100"
            );
            assert_has!(
                folder.run(&["diff", "a", "b", "--format", format]).text(),
                "h100"
            );
        }
    }
    assert_eq!(report(&recorded(json!({})), &[])["prediction"], Value::Null);
}

#[test]
fn a_peak_that_the_trace_has_lost_is_named_and_fails_a_budget() {
    let peak = 30 * MIB;
    let peaks = json!([{"device": 0, "allocated": peak, "active": peak, "requested": peak, "reserved": peak}]);
    let input = recorded(json!({"peaks": peaks}));
    assert_has!(
        run(&input, &[]).prose(),
        "PyTorch's own peak was 30.0 MiB allocated"
    );
    let saved = run(&input, &["--format", "pickle"]).bytes;
    let folder = Folder::with(&[("a", &input), ("b", &saved)]);
    for name in ["a", "b"] {
        folder.run(&[name, "--budget", "20MiB"]).exits(4);
        folder.run(&[name, "--budget", "30MiB"]).exits(0);
    }
}

#[test]
fn a_reserved_peak_that_the_trace_has_lost_is_named_beside_the_allocated_one() {
    let peak = 10 * MIB;
    let peaks = json!([{"device": 0, "allocated": peak, "active": peak, "requested": peak, "reserved": 3 * peak}]);
    assert_has!(
        run(&recorded(json!({"peaks": peaks})), &[]).prose(),
        "PyTorch's own peak was 30.0 MiB reserved"
    );
}

#[test]
fn a_recording_of_version_1_keeps_its_prediction() {
    let stored = std::fs::read(fixture("saved/recorder-version-1.pickle.gz")).unwrap();
    let found = report(&stored, &[]);
    assert_eq!(found["breakdown"]["bytes"], 24_519_687_680_u64);
    let prediction = &found["prediction"];
    assert_eq!(
        (&prediction["gpu"], &prediction["fits"]),
        (&json!("rtx3090"), &json!(false))
    );
    assert_eq!(prediction["capacity"], 23_922 * MIB);
}

#[test]
fn a_recording_of_version_2_keeps_what_its_prediction_is_worth() {
    let stored = std::fs::read(fixture("saved/recorder-version-2.pickle.gz")).unwrap();
    let found = report(&stored, &[]);
    assert_eq!(found["breakdown"]["bytes"], 1_161_861_120);
    assert_eq!(
        found["files"][0]["devices"][0]["ooms"][0]["size"],
        536_870_912
    );
    let prediction = &found["prediction"];
    assert_eq!(prediction["fits"], false);
    assert_eq!(prediction["world_size"], 4);
    assert_eq!(prediction["rank"], 0);
    assert_eq!(
        prediction["left_out"],
        json!(["cudnn_workspaces", "nccl_buffers"])
    );
    assert_eq!(prediction["guessed_shapes"], json!(["<module> train.py:7"]));
}

#[test]
fn a_later_version_of_the_recorders_format_is_refused_by_name() {
    let folder = Folder::with(&[("a", &recorded(json!({"version": 3})))]);
    assert_has!(folder.run(&["a"]).exits(5).error, "version 3");
}

#[cfg(unix)]
mod launching {
    use super::*;
    use crate::support::{Run, command};

    const RECORD: &str = r#"cp made "$STORMLOG_PEAK_FOLDER/process1.pickle""#;

    #[test]
    fn arguments_streams_and_the_exit_code_pass_through() {
        let script = r#"cat; printf '[%s]' "$@"; echo warning >&2; exit 9"#;
        let arguments = [
            "run", "sh", "-c", script, "sh", "--steps", "a b", "--", "-o",
        ];
        let done = Run::of(command(&arguments), b"typed").exits(9);
        assert_eq!(done.text(), "typed[--steps][a b][--][-o]");
        assert!(done.error.starts_with("warning\n"));
    }

    #[test]
    fn a_signal_for_us_reaches_the_program_and_the_report_follows() {
        let folder = Folder::with(&[("made", &recorded(json!({})))]);
        for (signal, code) in [("TERM", 143), ("INT", 130)] {
            let script = format!("{RECORD}; kill -{signal} $PPID; exec sleep 60");
            let done = folder.run(&["run", "--snapshot", "a.pickle", "sh", "-c", &script]);
            assert_has!(done.exits(code).text(), "Peak allocated  10.0 MiB");
        }
    }

    #[test]
    fn a_mistake_in_the_options_shows_before_the_program_starts() {
        let folder = Folder::with(&[
            ("best.pt", b"weights"),
            ("own.pickle", &Allocator::holding(&[]).pickle()),
        ]);
        for options in [
            ["-o", "a.xyz"],
            ["--snapshot", "best.pt"],
            ["--snapshot", "own.pickle"],
            ["--gpu", "h1"],
            ["--stepz", "3"],
        ] {
            folder
                .run(&[&["run"][..], &options, &["touch", "started"]].concat())
                .exits(2);
        }
        assert!(!folder.path("started").exists());
        assert_has!(
            folder.run(&["run", "absent.py"]).exits(2).error,
            "absent.py was not found"
        );
    }

    #[test]
    fn only_a_recording_of_the_same_kind_is_replaced() {
        let measured = recorded(json!({}));
        let files = [
            ("made", &measured[..]),
            ("a/snapshot.pickle", &predicted()),
            ("b.pickle", &recorded(json!({"steps": 9}))),
        ];
        let folder = Folder::with(&files);
        for place in ["a", "b.pickle"] {
            folder
                .run(&["run", "--snapshot", place, "sh", "-c", RECORD])
                .exits(0);
        }
        let read = |name| std::fs::read(folder.path(name)).unwrap();
        assert_eq!(read("a/snapshot.pickle"), predicted());
        assert_eq!(read("a/snapshot-2.pickle"), measured);
        assert_eq!(read("b.pickle"), measured);
        assert_eq!(std::fs::read_dir(folder.path("a")).unwrap().count(), 2);
    }

    #[test]
    fn a_job_that_fails_is_not_predicted_to_fit_whatever_its_recordings_say() {
        let folder = Folder::with(&[("made", &predicted())]);
        let script = format!("{RECORD}; exit 3");
        let done = folder.run(&[
            "run",
            "--snapshot",
            "a",
            "--format",
            "json",
            "sh",
            "-c",
            &script,
        ]);
        let prediction = done.exits(3).json()["prediction"].clone();
        assert_eq!(
            (&prediction["gpu"], &prediction["fits"]),
            (&json!("h100"), &Value::Null)
        );
    }

    #[test]
    fn several_processes_are_reported_as_ranks() {
        let folder = Folder::with(&[("made", &recorded(json!({})))]);
        let script =
            r#"for rank in 0 1; do cp made "$STORMLOG_PEAK_FOLDER/rank$rank.pickle"; done"#;
        let done = folder.run(&[
            "run",
            "--snapshot",
            "job.pickle",
            "--format",
            "json",
            "sh",
            "-c",
            script,
        ]);
        let files = done.exits(0).json()["files"].clone();
        assert_eq!(
            [&files[0]["path"], &files[1]["path"]],
            ["job-rank0.pickle", "job-rank1.pickle"]
        );
    }
}

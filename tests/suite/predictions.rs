//! What a report says of a prediction's worth, and of a job that does not fit. The recordings are simulated, and shell
//! commands play the recorder; `tests/with_torch` runs the real one.

use serde_json::{Value, json};

use crate::assert_has;
use crate::run::recorded;
use crate::support::allocator::Allocator;
use crate::support::{Folder, MIB, notes, page_data, pickle, report, run};

/// A prediction of 10 MiB of 50, with `changes` to its note.
fn predicted(mut changes: Value) -> Vec<u8> {
    changes["version"] = 2.into();
    changes["prediction"] = json!({"gpu": "h100", "capacity": 50 * MIB});
    recorded(changes)
}

/// The user's `line` of `model.py`, inside PyTorch and below a caller.
fn place(line: u32, caller_line: u32) -> Value {
    json!([
        {"filename": "/home/ann/env/lib/python3.11/site-packages/torch/_tensor.py", "line": 900, "name": "unique"},
        {"filename": "/home/ann/job/experts.py", "line": line, "name": "route"},
        {"filename": "/home/ann/job/train.py", "line": caller_line, "name": "main"},
    ])
}

/// Asserts that every format with notes has the `phrases`, also from a saved state. Returns the JSON's `prediction`.
fn assert_says(input: &[u8], phrases: &[&str]) -> Value {
    let saved = run(input, &["--format", "pickle"]).bytes;
    for input in [input, &saved] {
        let mut outputs = vec![page_data(&run(input, &["--format", "html"]).text())];
        for format in ["text", "markdown", "json", "preview"] {
            outputs.push(run(input, &["--format", format]).prose().replace('\\', ""));
        }
        for output in outputs {
            phrases
                .iter()
                .for_each(|phrase| assert_has!(output, phrase));
            assert!(!output.contains("home/ann"));
        }
    }
    let prediction = report(input, &[])["prediction"].clone();
    assert_eq!(report(&saved, &[])["prediction"], prediction);
    prediction
}

#[test]
fn guessed_shapes_and_what_is_left_out_are_named() {
    let input = predicted(json!({
        "guessed_shapes": [place(12, 3), place(12, 4), place(30, 3)],
        "left_out": ["cudnn_workspaces", "later_word"],
    }));
    let prediction = assert_says(
        &input,
        &[
            "not exact",
            "at route experts.py:12, route experts.py:30.",
            "workspaces are left out",
            "later_word",
        ],
    );
    assert_eq!(prediction["exact"], false);
    assert_eq!(
        prediction["guessed_shapes"],
        json!(["route experts.py:12", "route experts.py:30"])
    );
    assert_eq!(
        prediction["left_out"],
        json!(["cudnn_workspaces", "later_word"])
    );
}

#[test]
fn one_rank_is_named_and_stays_exact_without_its_buffers() {
    let cluster = json!({"world_size": 64, "rank": 3});
    let input = predicted(json!({"cluster": cluster, "left_out": ["nccl_buffers"]}));
    let prediction = assert_says(&input, &["rank 3 of 64", "buffers are left out"]);
    assert_eq!(
        ["world_size", "rank", "exact"].map(|key| prediction[key].clone()),
        [json!(64), json!(3), json!(true)]
    );
}

#[test]
fn a_stuck_program_gets_its_line_and_no_verdict() {
    let note = json!({"ended": "stuck", "stuck_at": place(7, 3), "last_guess": place(6, 3)});
    let phrases = [
        "stuck at route experts.py:7",
        "--patience",
        "experts.py:6 was a guess",
    ];
    assert_eq!(assert_says(&predicted(note), &phrases)["fits"], Value::Null);
}

#[test]
fn a_program_that_caught_an_uncovered_call_is_not_told_flatly_that_it_fits() {
    let input = predicted(json!({"left_out": ["uncovered:cusparseSpMM"]}));
    assert_eq!(assert_says(&input, &["cusparseSpMM"])["exact"], false);
    assert_has!(run(&input, &[]).prose(), "It may or may not fit h100");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod launching {
    use super::*;

    /// Where the script puts the launcher's text. It is as long as that text may be, since a pickle states lengths.
    const BLANK: usize = 2000;

    /// Plays a recorder. `lifted` is its recording if the limit is not the capacity, and `limited` otherwise.
    const RECORDER: &str = r#"
        if [ "$STORMLOG_PEAK_GPU_LIMIT" = "$STORMLOG_PEAK_GPU_CAPACITY" ]; then made=limited; else made=lifted; fi
        echo "ran $made"
        [ -f $made.head ] || exit 1
        { cat $made.head; printf '%s%2000s' "$STORMLOG_PEAK_PREDICTION" '' | head -c 2000; cat $made.tail; } \
            > "$STORMLOG_PEAK_FOLDER/process1.pickle"
    "#;

    fn write_recording(folder: &Folder, name: &str, gpu: &Allocator, ended: &str, steps: u32) {
        let blank = "@".repeat(BLANK);
        let mut snapshot = gpu.snapshot(0);
        snapshot["stormlog_peak_recording"] = format!(
            r#"{{"version": 2, "ended": "{ended}", "steps": {steps}, "peaks": [], "prediction": {blank}}}"#
        )
        .into();
        let bytes = pickle(&snapshot);
        let mut windows = bytes.windows(BLANK);
        let start = windows.position(|part| part == blank.as_bytes()).unwrap();
        folder.write(&format!("{name}.head"), &bytes[..start]);
        folder.write(&format!("{name}.tail"), &bytes[start + BLANK..]);
    }

    /// A job that holds 20 GiB, and runs out in its second step as it asks for 10 more.
    fn too_large() -> Folder {
        let folder = Folder::with(&[]);
        let holding = || Allocator::holding(&[("build /p/model.py:1", 20 * 1024 * MIB)]);
        let (mut limited, mut lifted) = (holding(), holding());
        limited.at("ask /p/model.py:9").oom(10 * 1024 * MIB, MIB);
        lifted.at("ask /p/model.py:9").alloc(10 * 1024 * MIB);
        write_recording(&folder, "limited", &limited, "out_of_memory", 1);
        write_recording(&folder, "lifted", &lifted, "steps", 3);
        folder
    }

    fn predict(folder: &Folder, options: &[&str], script: &str) -> crate::support::Run {
        let start = ["run", "--gpu", "rtx3090", "--allow-writes"];
        let end = ["--snapshot", "a.pickle", "sh", "-c", script];
        folder.run(&[&start, options, &end].concat())
    }

    #[test]
    fn a_job_that_does_not_fit_is_reported_at_its_real_peak() {
        let folder = too_large();
        let done = predict(&folder, &[], RECORDER).exits(4);
        assert_has!(done.error, "Running it again without the limit");
        // The file alone gives the same report, and only the first run's output is shown.
        let later = folder.run(&["a.pickle"]);
        assert_eq!(done.text(), format!("ran limited\n{}", later.text()));
        for phrase in [
            "it needs 30.0 GiB and can get 23.4 GiB, so it is 6.64 GiB over.",
            "It would fit rtx5090, a100-40gb, l40s,",
            "Out of memory in step 2: 10.0 GiB asked for by ask model.py:9",
        ] {
            assert_has!(later.prose(), phrase);
        }

        let kept = folder.read("a.pickle");
        let prediction = assert_says(&kept, &["a run without the GPU"]);
        assert_eq!(prediction["needs"], 30 * 1024 * MIB);
        assert!(!prediction["would_fit"].to_string().contains("v100"));
        folder.run(&["a.pickle", "-o", "state.pickle"]).exits(0);
        for name in ["a.pickle", "state.pickle"] {
            let found = report(&folder.read(name), &[]);
            let oom = &found["files"][0]["devices"][0]["ooms"][0];
            assert_eq!(
                [&oom["allocated"], &oom["first_run"]],
                [&json!(20 * 1024 * MIB), &json!(true)]
            );
            let diff = folder.run(&["diff", name, name, "--format", "json"]);
            assert!(!notes(&diff.json()).contains("only what fitted"));
        }
        let refusal = folder.run(&["a.pickle", "--at", "oom"]).exits(2);
        assert_has!(refusal.error, "Give --at oom to `stormlog-peak run`");
    }

    #[test]
    fn the_first_run_is_kept_if_the_second_fails_or_is_not_wanted() {
        let folder = too_large();
        let interrupted = format!("{RECORDER} kill -INT $PPID; exec sleep 60");
        for (options, script) in [(&["--at", "oom"][..], RECORDER), (&[], &interrupted)] {
            let done = predict(&folder, options, script).exits(4);
            assert_has!(done.prose(), "it needs 30.0 GiB or more");
            assert!(!done.error.contains("Running it again"));
        }
        std::fs::remove_file(folder.path("lifted.head")).unwrap();
        let done = predict(&folder, &[], RECORDER).exits(4);
        assert_has!(done.error, "it did not finish either");
        assert_has!(done.prose(), "it needs 30.0 GiB or more");
    }

    #[test]
    fn a_stuck_program_is_told_of_once_and_fails_even_if_its_launcher_does_not() {
        let stuck = predicted(json!({"ended": "stuck", "stuck_at": place(7, 3)}));
        let folder = Folder::with(&[("made", &stuck)]);
        let problem = r#"printf 'stuck\texperts.py:7 in route\n' >> "$STORMLOG_PEAK_PROBLEMS""#;
        let with_recording = format!(r#"{problem}; cp made "$STORMLOG_PEAK_FOLDER/1.pickle""#);
        for script in [problem, &with_recording] {
            let done = predict(&folder, &[], script).exits(124);
            let all = done.prose() + &done.error;
            assert_eq!(all.matches("experts.py:7").count(), 1, "{all}");
        }
    }

    #[test]
    fn fit_needs_a_gpu_and_a_place_for_the_value() {
        let folder = Folder::with(&[]);
        assert_has!(folder.run(&["fit", "echo", "{}"]).exits(2).error, "--gpu");
        let done = folder.run(&["fit", "--gpu", "h100", "echo", "8"]);
        assert_has!(done.exits(2).error, "the command has no {}");
    }

    #[test]
    fn fit_shows_why_a_program_fails_at_every_value_and_stops_when_interrupted() {
        let fit = |script| {
            Folder::with(&[]).run(&["fit", "--gpu", "h100", "--allow-writes", "sh", "-c", script])
        };
        let failed = fit("echo no batch of {} >&2; exit 7").exits(7);
        assert_has!(failed.error, "    no batch of 8\n");
        let stopped = fit("kill -INT $PPID; exec sleep 6{}").exits(130);
        assert!(!stopped.error.contains("Trial 1"));
    }
}

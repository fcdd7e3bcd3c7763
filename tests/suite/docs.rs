//! What the README and the manual show is true.

use crate::assert_has;
use crate::support::{Folder, fixture};

fn page(name: &str) -> String {
    std::fs::read_to_string(fixture("..").join(name)).unwrap()
}

#[test]
fn the_readme_shows_todays_output() {
    let folder = Folder::with(&[(
        "example.pickle.gz",
        &std::fs::read(fixture("example.pickle.gz")).unwrap(),
    )]);
    assert_has!(
        page("README.md"),
        folder.run(&["example.pickle.gz"]).exits(0).text()
    );
}

#[test]
fn the_manual_names_every_option() {
    let manual = page("docs/command-line.md") + &page("docs/run.md") + &page("docs/fit.md");
    for arguments in [
        &["--help"][..],
        &["diff", "--help"],
        &["run", "--help"],
        &["fit", "--help"],
    ] {
        let help = Folder::with(&[]).run(arguments).text();
        help.split_whitespace()
            .filter(|word| word.starts_with("--"))
            .map(|option| option.trim_end_matches(','))
            .for_each(|option| assert_has!(manual, option));
    }
}

/// The recipe's steps from Predict on, as GitHub would run them. Scripts play Python and `gh`.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod ci_recipe {
    use serde_json::json;

    use super::*;
    use crate::support::allocator::Allocator;
    use crate::support::{MIB, Run, pickle};

    /// Each checkout's `train.py` is the recording that it is to leave.
    const PYTHON: &[u8] =
        b"#!/bin/sh\n[ -s train.py ] || exit 3\ncp train.py \"$STORMLOG_PEAK_FOLDER/1.pickle\"\n";
    const GH: &[u8] = b"#!/bin/sh\necho \"$@\" > asked-of-gh\n";

    fn recording(mebibytes: u64, ended: &str) -> Vec<u8> {
        let mut snapshot =
            Allocator::holding(&[("forward /p/model.py:1", mebibytes * MIB)]).snapshot(0);
        let target = json!({"gpu": "a100-80gb", "capacity": 200 * MIB});
        let note =
            json!({"version": 2, "ended": ended, "steps": 3, "peaks": [], "prediction": target});
        snapshot["stormlog_peak_recording"] = note.to_string().into();
        pickle(&snapshot)
    }

    fn runner(main: &[u8], branch: &[u8]) -> Folder {
        let folder = Folder::with(&[
            ("main/train.py", main),
            ("branch/train.py", branch),
            ("bin/python", PYTHON),
            ("bin/gh", GH),
        ]);
        folder.shell("chmod +x bin/*").exits(0);
        folder
    }

    fn step(folder: &Folder, name: &str) -> Run {
        let recipe = page("docs/ci.md");
        let (_, rest) = recipe.split_once(&format!("- name: {name}\n")).unwrap();
        let (_, rest) = rest.split_once("run: |\n").unwrap();
        let lines = rest
            .lines()
            .take_while(|line| line.starts_with("          "));
        folder.shell(&format!(
            "PATH=$PWD/bin:$PATH GITHUB_STEP_SUMMARY=summary.md GITHUB_REPOSITORY=a/b NUMBER=12 PICTURES=address\n{}",
            lines.collect::<Vec<_>>().join("\n")
        ))
    }

    #[test]
    fn it_reports_and_comments_and_then_gates() {
        let (fits, runs_out) = ("steps", "out_of_memory");
        for (main, branch, verdict) in [
            (recording(100, fits), recording(102, fits), 0),
            (recording(100, fits), recording(120, fits), 4),
            (recording(100, runs_out), recording(102, fits), 0),
            (recording(100, fits), recording(102, runs_out), 4),
        ] {
            let folder = runner(&main, &branch);
            for name in ["Predict", "Report", "Comment"] {
                step(&folder, name).exits(0);
            }
            step(&folder, "Gate").exits(verdict);
            assert_has!(folder.text("summary.md"), "Peak allocated: 100 MiB → 1");
            assert_eq!(
                folder.text("asked-of-gh"),
                "pr comment 12 --repo a/b --body-file memory/diff.md\n"
            );
            assert_has!(folder.text("memory/diff.md"), "](address)");
            for name in ["peak.svg", "peak.html", "diff.svg"] {
                assert!(folder.path("memory").join(name).is_file());
            }
        }
    }

    #[test]
    fn it_stops_if_either_side_fails_for_another_reason_than_memory() {
        let good = recording(100, "steps");
        step(&runner(b"", &good), "Predict").exits(1);
        step(&runner(&good, b""), "Predict").exits(1);
    }
}

//! What the README and the manual show is true.

use crate::assert_has;
use crate::support::{Folder, fixture};

fn page(name: &str) -> String {
    std::fs::read_to_string(fixture("..").join(name)).unwrap()
}

/// The README and every page of `docs/`, by their paths from the repository's root.
fn page_names() -> Vec<String> {
    let mut names = vec!["README.md".to_string()];
    for entry in std::fs::read_dir(fixture("../docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            names.push(format!("docs/{name}"));
        }
    }
    names
}

/// What the README's first command prints.
fn readme_report() -> String {
    let readme = page("README.md");
    let (_, rest) = readme.split_once("cargo run --release -- ").unwrap();
    let (arguments, _comment) = rest.split_once('#').unwrap();
    let arguments: Vec<&str> = arguments.split_whitespace().collect();
    let input = arguments[0];
    let bytes = std::fs::read(fixture("..").join(input)).unwrap();
    let folder = Folder::with(&[(input, &bytes)]);
    folder.run(&arguments).exits(0).text()
}

#[test]
fn the_readme_shows_todays_output() {
    assert_has!(
        page("README.md"),
        format!("```text\n{}```", readme_report())
    );
}

#[test]
fn other_pages_quote_the_readmes_report_truly() {
    let report = readme_report();
    for name in ["docs/run.md", "docs/findings.md"] {
        let text = page(name);
        let (_, rest) = text.split_once("```text\n").unwrap();
        let (quoted, _) = rest.split_once("```").unwrap();
        assert_has!(report, quoted);
    }
}

/// As GitHub makes it from a heading: "The index of `--out-dir`" is `the-index-of---out-dir`.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    let mut anchor = words.replace(' ', "-");
    anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
    anchor
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for name in page_names() {
        let (path, text) = (fixture("..").join(&name), page(&name));
        let links = text.split("](").skip(1);
        for link in links.map(|rest| rest.split_once(')').unwrap().0) {
            // The CI recipe has a link for printf to fill in.
            if link.starts_with("https://") || link == "%s" {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.with_file_name(file),
            };
            assert!(target.exists(), "{name} links to {link}");
            if !anchor.is_empty() {
                let target = std::fs::read_to_string(target).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                let is_there = headings.any(|heading| anchor_of(heading) == anchor);
                assert!(is_there, "{name} links to {link}");
            }
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = page("README.md");
    for name in &page_names()[1..] {
        assert_has!(readme, format!("]({name})"));
    }
}

#[test]
fn the_manual_names_every_option() {
    let manual = page("docs/command-line.md") + &page("docs/run.md");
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

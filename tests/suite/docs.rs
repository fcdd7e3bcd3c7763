//! What the README and the manual show is true.

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{Folder, MIB, fixture, run};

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
    let manual = page("docs/command-line.md") + &page("docs/run.md");
    for arguments in [&["--help"][..], &["diff", "--help"], &["run", "--help"]] {
        let help = Folder::with(&[]).run(arguments).text();
        help.split_whitespace()
            .filter(|word| word.starts_with("--"))
            .map(|option| option.trim_end_matches(','))
            .for_each(|option| assert_has!(manual, option));
    }
}

/// The recipe's steps that call the tool, as GitHub would run them.
#[cfg(unix)]
#[test]
fn the_ci_recipe_writes_its_summary_and_artifacts_and_then_gates() {
    let recipe = page("docs/ci.md");
    let step = |text: &str| {
        text.lines()
            .skip(1)
            .take_while(|line| line.starts_with("          "))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let steps: Vec<String> = recipe
        .split("run: |")
        .skip(1)
        .map(step)
        .filter(|step| step.trim().starts_with("stormlog-peak"))
        .collect();
    assert_eq!(steps.len(), 2);
    let holding = |size| Allocator::holding(&[("forward /p/model.py:1", size)]).pickle();
    let baseline = run(&holding(100 * MIB), &["--format", "pickle"]).bytes;
    for (size, verdict) in [(102 * MIB, 0), (120 * MIB, 4)] {
        let folder = Folder::with(&[
            ("snapshot.pickle", &holding(size)),
            ("ci/memory-baseline.pickle", &baseline),
        ]);
        let run = |step: &str| folder.shell(&format!("GITHUB_STEP_SUMMARY=summary.md\n{step}"));
        run(&steps[0]).exits(0);
        run(&steps[1]).exits(verdict);
        assert_has!(folder.text("summary.md"), "Peak allocated: 100 MiB → 1");
        assert!(
            ["peak.svg", "peak.html", "diff.svg"]
                .iter()
                .all(|name| folder.path("memory").join(name).is_file())
        );
    }
}

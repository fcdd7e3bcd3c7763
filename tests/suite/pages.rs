//! The index of `--out-dir`, the links between its reports, and the page with no script.

use serde_json::json;

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::{Folder, MIB, page_data, pickle, run};

/// A file with a device for each of these sizes, which device `n` makes at line `n + 1`.
fn devices(sizes: &[u64]) -> Vec<u8> {
    let trace =
        |(size, line)| Allocator::holding(&[(&format!("f m.py:{line}"), size * MIB)]).events;
    let traces: Vec<_> = sizes.iter().zip(1..).map(trace).collect();
    pickle(&json!({"segments": [], "device_traces": traces}))
}

fn written(first: &[u64], second: &[u64]) -> Folder {
    let folder = Folder::with(&[
        ("job/a.pickle", &devices(first)),
        ("job/b.pickle", &devices(second)),
    ]);
    folder
        .run(&["job", "--out-dir", "out", "-o", "all.html"])
        .exits(0);
    folder
}

#[test]
fn the_index_marks_the_worst_rank_unless_all_are_identical() {
    let (uneven, even) = (written(&[20], &[30, 40]), written(&[20], &[20]));
    for extension in ["html", "md"] {
        let index = uneven.text(&format!("out/index.{extension}"));
        let marked: Vec<&str> = index
            .lines()
            .filter(|line| line.contains("worst"))
            .collect();
        assert_eq!(marked.len(), 1, "{index}");
        assert_has!(marked[0], format!("b/device-1.{extension}"));

        let index = even.text(&format!("out/index.{extension}"));
        assert_has!(index, "The ranks are identical.");
        assert!(!index.to_lowercase().contains("worst"));
    }
}

#[test]
fn each_row_opens_its_own_device_and_each_report_leads_back() {
    let folder = written(&[20], &[30, 40]);
    for (name, device, size) in [
        ("a/peak", 0, "20.0 MiB"),
        ("b/device-0", 0, "30.0 MiB"),
        ("b/device-1", 1, "40.0 MiB"),
    ] {
        assert_has!(folder.text("out/index.md"), format!("]({name}.md)"));
        let markdown = folder.text(&format!("out/{name}.md"));
        assert_has!(markdown, format!("Peak allocated: **{size}**"));
        assert_has!(markdown, "](../index.md)");

        assert_has!(
            folder.text("out/index.html"),
            format!("href=\"{name}.html\"")
        );
        let page = folder.text(&format!("out/{name}.html"));
        assert_has!(
            page,
            format!("data-device=\"{device}\" data-opens=\"true\"")
        );
        assert_has!(page, "href=\"../index.html\"");
    }
    assert_has!(folder.text("out/b/peak.html"), "href=\"../index.html\"");
    assert!(!folder.text("all.html").contains("index.html"));
}

#[test]
fn our_commands_are_code_and_backticks_of_the_input_stay_text() {
    let training = Training {
        steps: 6,
        ..Training::default()
    };
    let (gpu, _) = training.run(|gpu, _| {
        gpu.at("`<i>`x` /p/train.py:5").alloc(40 * MIB);
    });
    let written_as = |format| run(&gpu.pickle(), &["--format", format]).text();
    assert_has!(
        written_as("preview"),
        "`&lt;i&gt;`x` train.py:5. See <code>stormlog-peak leaks</code>."
    );
    assert_has!(
        written_as("markdown"),
        "\\`x\\` train.py:5. See `stormlog-peak leaks`."
    );
    assert_has!(
        page_data(&written_as("html")),
        r#"train.py:5. See ","isCode":false},{"text":"stormlog-peak leaks","isCode":true}"#
    );
}

#[test]
fn the_preview_lists_everything_under_full_and_marks_the_chosen_moment() {
    let mut gpu = Allocator::default();
    for line in 1..=40 {
        gpu.at(&format!("f m.py:{line}")).alloc(1024);
    }
    let preview =
        |options: &[&str]| run(&gpu.pickle(), &[&["--format", "preview"], options].concat()).text();
    let table_rows = |options: &[&str]| {
        let page = preview(options);
        page.split_once("Top offenders")
            .unwrap()
            .1
            .matches("f m.py:")
            .count()
    };
    assert_eq!([table_rows(&[]), table_rows(&["--full"])], [30, 80]);

    assert!(!preview(&[]).contains("<g class=\"chosen\">"));
    // The first event makes the segment, so there are 42 moments, and this is the middle of the twelfth.
    let chosen = preview(&["--at", "10"]);
    assert_has!(chosen, "<g class=\"chosen\"><path d=\"M241.0 ");
    assert_has!(chosen, "shown here: 10.0 KiB at event 10");
}

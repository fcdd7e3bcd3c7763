//! Every format adds up, and keeps text from a snapshot as text.

use serde_json::json;

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::sums::{assert_every_format_adds_up, svg_boxes};
use crate::support::{Folder, MIB, example, pickle, run};

#[test]
fn the_parts_add_up_in_every_format_under_every_view() {
    let (gpu, second_step) = Training {
        steps: 3,
        ..Training::default()
    }
    .run(|gpu, _| {
        let block = gpu.alloc(700);
        gpu.request_free(block);
    });
    let views: [&[&str]; 7] = [
        &[],
        &["--metric", "reserved"],
        &["--metric", "requested", "--at", "end"],
        &["--metric", "active", "--by", "category"],
        &["--by", "module", "--rows", "3"],
        &["--by", "site", "--full"],
        &["--focus", "model", "--hide", "main"],
    ];
    for arguments in views {
        assert_every_format_adds_up(&pickle(&gpu.snapshot(second_step)), arguments);
    }
    assert_every_format_adds_up(&gpu.pickle(), &["--at", "start"]);
    assert_every_format_adds_up(&pickle(&json!([])), &[]);
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    for format in [
        "text", "markdown", "json", "csv", "dot", "svg", "html", "preview", "pickle",
    ] {
        assert!(
            run(&example(), &["--format", format]).bytes
                == run(&example(), &["--format", format]).bytes,
            "{format}"
        );
    }
}

#[test]
fn xla_is_matched_line_for_line() {
    let blocks = [
        ("m a.py:1 > t a.py:2 > f a.py:3", 14 * MIB),
        ("m a.py:1 > t a.py:2 > o a.py:4", 4 * MIB),
        ("m a.py:1 > i a.py:5", 2 * MIB),
    ];
    let expected = "  Live ranges at 4 (peak):
    f a.py:3 at 0x7f0000000000: 14680064 bytes (cumulative: 14680064 bytes)
    o a.py:4 at 0x7f0000e00000: 4194304 bytes (cumulative: 18874368 bytes)
    i a.py:5 at 0x7f0001200000: 2097152 bytes (cumulative: 20971520 bytes)
  Stack trace breakdown for peak usage: 20 971 520 bytes
    m a.py:1 (100.0%, total: 20 971 520 bytes, current: 0 bytes, remaining: 20 971 520 bytes)
      ├── t a.py:2 (90.0%, total: 18 874 368 bytes, current: 0 bytes, remaining: 20 971 520 bytes)
      │   ├── f a.py:3 (70.0%, total: 14 680 064 bytes, current: 14 680 064 bytes, remaining: 6 291 456 bytes)
      │   └── o a.py:4 (20.0%, total: 4 194 304 bytes, current: 4 194 304 bytes, remaining: 2 097 152 bytes)
      └── i a.py:5 (10.0%, total: 2 097 152 bytes, current: 2 097 152 bytes, remaining: 0 bytes)
";
    assert_eq!(
        run(&Allocator::holding(&blocks).pickle(), &["--format", "xla"]).text(),
        expected
    );
}

#[test]
fn xla_calls_only_the_peak_a_peak() {
    assert!(
        !run(&example(), &["--format", "xla", "--at", "end"])
            .text()
            .contains("peak")
    );
}

const HOSTILE: [&str; 12] = [
    "</script><img src=x onerror=alert(1)>",
    "a;b",
    "stream 7",
    "# comment",
    "k_[k]",
    "\x1b[2J\u{1}\u{ffff}",
    "]]> -- &amp;",
    "=cmd|x",
    "\"quoted\\",
    "```\n# @octocat #12 [x](https://example.com)",
    "a;=b",
    "|pipe|",
];

/// Each name holds 1 KiB, as a leaf with no file.
fn hostile() -> Vec<u8> {
    let mut gpu = Allocator::default();
    for name in HOSTILE {
        gpu.edge("START", name);
        gpu.frames = json!([{"name": name, "filename": "none", "line": 0}]);
        gpu.alloc(1024);
    }
    gpu.oom(1 << 40, 0);
    gpu.pickle()
}

fn hostile_as(format: &str) -> String {
    let output = run(&hostile(), &["--format", format, "--phases"]).text();
    assert!(
        !output.contains(|c: char| c.is_control() && c != '\n' && c != '\t' || c == '\u{ffff}'),
        "{format}"
    );
    output
}

#[test]
fn hostile_names_stay_text_in_the_svg() {
    let boxes = svg_boxes(&hostile_as("svg"));
    assert_eq!(
        boxes.iter().filter(|(_, bytes)| *bytes == 1024).count(),
        HOSTILE.len()
    );
    for name in [
        "1.00 KiB stream 7 (",
        "1.00 KiB k_[k] (",
        "1.00 KiB </script><img src=x onerror=alert(1)> (",
    ] {
        assert!(
            boxes.iter().any(|(title, _)| title.starts_with(name)),
            "{name}"
        );
    }
}

#[test]
fn hostile_names_stay_text_in_every_other_format() {
    assert_every_format_adds_up(&hostile(), &[]);
    for format in ["text", "xla", "json"] {
        assert_has!(hostile_as(format), "<img src=x");
    }
    let preview = hostile_as("preview");
    assert!(!preview.contains("<img") && !preview.contains("<script"));
    assert!(!hostile_as("html").contains("<img"));
    assert_has!(hostile_as("dot"), r#"label = "\"quoted\\\l"#);
    assert_has!(hostile_as("dot"), "&amp;amp;");
    for line in hostile_as("folded").lines() {
        let stack = line.strip_suffix(" 1024").unwrap();
        assert!(
            !stack.contains(';') && !stack.starts_with("# ") && !stack.ends_with(" 7"),
            "{line}"
        );
    }
    for row in csv::Reader::from_reader(hostile_as("csv").as_bytes()).records() {
        assert!(
            row.unwrap()
                .iter()
                .flat_map(|cell| cell.split(';'))
                .all(|cell| !cell.starts_with(['=', '+', '-', '@']))
        );
    }
}

#[test]
fn hostile_names_make_no_markup_mention_or_link_in_markdown() {
    let markdown = hostile_as("markdown");
    let mut fence = None;
    for line in markdown.lines() {
        match fence {
            Some(open) => fence = Some(open).filter(|open| line != *open),
            None if line.starts_with("```") => fence = line.strip_suffix("text"),
            None if line.starts_with("<details><summary><code>") => {
                assert_eq!(line.matches('<').count(), 5, "{line}")
            }
            None => assert!(
                ["<img", "@octocat", "#12", "https://", " [x]", " |pipe"]
                    .iter()
                    .all(|part| !line.contains(part)),
                "{line}"
            ),
        }
    }
    assert_eq!(fence, None);
}

/// Thousands of sites with long names.
fn sprawling() -> Vec<u8> {
    let stacks: Vec<String> = (0..1500)
        .map(|n| {
            format!(
                "outer{} /p/a.py:{} > {} /p/b.py:{n}",
                n % 40,
                n % 40,
                "inner".repeat(50)
            )
        })
        .collect();
    Allocator::holding(
        &stacks
            .iter()
            .map(|stack| (stack.as_str(), 512))
            .collect::<Vec<_>>(),
    )
    .pickle()
}

#[test]
fn text_fits_a_screen_unless_asked_for_more() {
    let lines = |arguments| {
        run(&sprawling(), arguments)
            .text()
            .lines()
            .map(|line| line.chars().count())
            .collect::<Vec<_>>()
    };
    let default = lines(&[]);
    assert!(
        (45..=50).contains(&default.len()) && default.iter().all(|&width| width <= 100),
        "{default:?}"
    );
    assert!(lines(&["--rows", "5"]).len() < 16 && lines(&["--full"]).len() > 1500);
}

#[test]
fn markdown_always_fits_a_comment() {
    let markdown = run(&sprawling(), &["--format", "markdown", "--full"]).text();
    assert!(
        (10_000..65_536).contains(&markdown.len()),
        "{}",
        markdown.len()
    );
}

#[test]
fn the_preview_keeps_the_peak_and_marks_the_out_of_memory() {
    let preview = run(&example(), &["--format", "preview"]).text();
    for part in [
        "<g class=\"oom\">",
        "<g class=\"peak\">",
        "Top offenders",
        "Largest allocations",
        "default-src 'none'",
    ] {
        assert_has!(preview, part);
    }
    // One event among thousands, and no more reserved than allocated: the level must touch the top.
    let mut gpu = Allocator::default();
    for step in 0..2000 {
        let block = gpu.alloc(if step == 1234 { MIB } else { 512 });
        let second = (step == 1234).then(|| gpu.alloc(MIB));
        [block]
            .into_iter()
            .chain(second)
            .for_each(|block| gpu.free(block));
    }
    let preview = run(&gpu.pickle(), &["--format", "preview"]).text();
    assert_has!(
        preview
            .split("class=\"level\"")
            .nth(1)
            .unwrap()
            .split("/>")
            .next()
            .unwrap(),
        "V0.0h1"
    );
}

#[test]
fn source_lines_are_opt_in_and_come_only_from_below_the_root() {
    let blocks = [
        ("f /build/repo/src/a.py:2", 2048),
        ("g ../secret.py:1", 1024),
        ("h /build/repo/.env:1", 512),
    ];
    let files: [(&str, &[u8]); 4] = [
        ("s.pickle", &Allocator::holding(&blocks).pickle()),
        ("repo/src/a.py", b"import torch\r\nx = torch.empty(512)\r\n"),
        ("secret.py", b"TOKEN"),
        ("repo/.env", b"TOKEN"),
    ];
    let folder = Folder::with(&files);
    assert!(
        !folder
            .run(&["s.pickle", "--format", "markdown"])
            .text()
            .contains("torch.empty")
    );
    let markdown = folder
        .run(&["s.pickle", "--format", "markdown", "--source-root", "repo"])
        .text();
    assert_has!(markdown, "f a.py:2\n    x = torch.empty(512)\n");
    assert!(!markdown.contains("TOKEN"));
}

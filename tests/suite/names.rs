//! The names that the recorder adds to a snapshot, and classes from `--source-root`. These snapshots are simulated;
//! `tests/with_torch/test_names.py` runs the real recorder.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{Folder, MIB, assert_saves_whole, fixture, paths, pickle, report, run};

const IN_MLP: &str = "main /p/train.py:9 > call > forward /p/model.py:7";

fn tensor(name: &str, category: &str, module: usize) -> Value {
    json!({"name": name, "category": category, "shape": [2, 3], "dtype": "torch.float32", "module": module})
}

/// Four allocations in turn: a flat buffer of gradients that is freed, an activation at its address, optimizer state,
/// and a block outside all modules. `change` edits the names.
fn named(change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut gpu = Allocator::default();
    let flat = gpu.at(IN_MLP).alloc(20 * MIB);
    gpu.free(flat);
    assert_eq!(gpu.alloc(20 * MIB), flat);
    let state = gpu.alloc(14 * MIB);
    gpu.at("main /p/train.py:12").alloc(12 * MIB);
    let mut names = json!({
        "version": 1,
        "classes": [{"filename": "/p/model.py", "name": "forward", "line": 7, "class": "Mlp"}],
        "modules": [
            {"class": "Model", "torch": false, "path": "", "parent": null},
            {"class": "Mlp", "torch": false, "path": "layers.0.mlp", "parent": 0},
            {"class": "Mlp", "torch": false, "path": "layers.1.mlp", "parent": 0},
            {"class": "Linear", "torch": true, "path": "layers.1.mlp.up", "parent": 2},
        ],
        "tensors": [
            tensor("layers.0.mlp.weight.grad", "gradient", 1),
            tensor("layers.1.mlp.up.bias.grad", "gradient", 3),
            tensor("layers.0.mlp.weight.second", "optimizer", 1),
        ],
        "devices": [{
            "device": 0,
            "calls": [[0, 3], [3, null]],
            "sightings": [[1, 0, flat], [1, 1, flat + 4096], [4, 2, state]],
        }],
    });
    change(&mut names);
    let mut snapshot = gpu.snapshot(0);
    snapshot["stormlog_peak_names"] = names.to_string().into();
    pickle(&snapshot)
}

/// Of each live block, largest first.
fn described(report: &Value) -> Value {
    let blocks = report["breakdown"]["allocations"].as_array().unwrap();
    let describe = |block: &Value| json!([block["tensor"]["name"], block["module"]]);
    blocks.iter().map(describe).collect()
}

#[test]
fn a_name_belongs_to_the_block_that_had_the_address_when_it_was_seen() {
    let input = named(|_| {});
    let at_peak = report(&input, &[]);
    let expected = json!([
        [null, "layers.1.mlp.up"],
        ["layers.0.mlp.weight.second", "layers.0.mlp"],
        [null, null]
    ]);
    assert_eq!(described(&at_peak), expected);
    assert_eq!(at_peak["breakdown"]["categories"]["optimizer"], 14 * MIB);

    let at_first = report(&input, &["--at", "1"]);
    assert_eq!(described(&at_first), json!([["layers.*.grad", ""]]));
    let flat = &at_first["breakdown"]["allocations"][0];
    assert_eq!(flat["tensor"]["shape"], json!([12]));
    assert_eq!(flat["category"], "gradient");
}

#[test]
fn layers_count_under_the_users_class_and_its_instances_are_folded() {
    let input = named(|_| {});
    let expected = json!({
        "name": "Mlp", "own_bytes": 34 * MIB, "total_bytes": 34 * MIB, "instances": 2,
        "min_bytes": 14 * MIB, "mean_bytes": 17 * MIB, "max_bytes": 20 * MIB, "wall_us": null,
        "places": [{"path": "layers.*.mlp", "count": 2}],
    });
    let modules = &report(&input, &["--by", "module"])["breakdown"]["modules"];
    assert_eq!(modules[0], expected);
    assert_eq!(modules.as_array().unwrap().len(), 2);
    assert_has!(run(&input, &["--by", "module"]).text(), "2 × layers.*.mlp");
    assert_has!(run(&input, &[]).text(), "Mlp.forward model.py:7");
}

#[test]
fn a_diff_matches_a_frame_whose_class_only_one_side_knows() {
    let without = named(|names| names["classes"] = json!([]));
    let folder = Folder::with(&[("a", &without), ("b", &named(|_| {}))]);
    let diff = folder.run(&["diff", "a", "b", "--format", "json"]).json();
    crate::support::assert_no_change(&diff["tree"]);
}

#[test]
fn names_that_cannot_be_right_are_refused_or_do_no_harm() {
    let later = named(|names| names["version"] = 2.into());
    let dangling = named(|names| names["devices"][0]["calls"][0][1] = 9.into());
    let folder = Folder::with(&[("later", &later), ("dangling", &dangling)]);
    assert_has!(folder.run(&["later"]).exits(5).error, "version 2");
    assert_has!(folder.run(&["dangling"]).exits(5).error, "does not list");
    let odd = named(|names| {
        names["modules"][0]["parent"] = 2.into();
        names["modules"][2]["class"] = "\u{1b}[31m/home/ana/Mlp".into();
        names["devices"][0]["sightings"][0][0] = u64::MAX.into();
    });
    let text = run(&odd, &["--by", "module"]).exits(0).text();
    assert!(
        !text.contains(['\u{1b}']) && !text.contains("ana"),
        "{text}"
    );
}

#[test]
fn names_of_version_1_stay_readable_and_are_kept_in_a_saved_state() {
    let stored = std::fs::read(fixture("saved/names-version-1.pickle.gz")).unwrap();
    let found = report(&stored, &["--by", "module"]);
    let attention = &found["breakdown"]["modules"][0];
    assert_eq!(attention["name"], "Attention");
    assert_eq!(attention["places"][0]["path"], "blocks.*.attention");
    assert_has!(found.to_string(), "blocks.5.attention.qkv.weight.exp_avg");
    let saved = run(&stored, &["--format", "pickle"]).bytes;
    let again = report(&saved, &["--by", "module"]);
    assert_eq!(again["breakdown"]["tree"], found["breakdown"]["tree"]);
    assert_has!(again.to_string(), "blocks.5.attention.qkv.weight.exp_avg");
    // The optimizer's 150 tensors are one offender, and not as many small ones.
    for input in [&stored, &saved] {
        assert_has!(
            run(input, &["--format", "markdown"]).text(),
            "| 150 | train\\_step train.py:65 |"
        );
    }
    assert_saves_whole(&stored, &[]);
}

const SOURCE: &str = r#"class Outer(nn.Module):
    """A docstring with what looks like code:
class Wrong:
    def forward(self):
    """
    @decorated
    async def forward(
        self, text=")",  # (
) -> Tensor:

# A comment at the margin.
        return first(text) + \
  second(text)

    class Inner[T]:
        def forward(self):
            def helper():
                return third()
            return helper()

if True:
    def forward():
        return fourth()
"#;

#[test]
fn the_source_gives_classes_and_the_lines_of_the_largest_sites() {
    let frames = [
        ("forward /p/model.py:12", "Outer.forward model.py:12"),
        ("forward /p/model.py:13", "Outer.forward model.py:13"),
        ("helper /p/model.py:18", "helper model.py:18"),
        ("forward /p/model.py:19", "Inner.forward model.py:19"),
        ("forward /p/model.py:23", "forward model.py:23"),
        // The file has changed since these ran.
        ("encode /p/model.py:12", "encode model.py:12"),
        ("forward /p/model.py:99", "forward model.py:99"),
    ];
    let sizes = (0..).map(|place| (40 - 2 * place) * MIB);
    let blocks: Vec<_> = frames.iter().map(|(frame, _)| *frame).zip(sizes).collect();
    let input = pickle(&Allocator::holding(&blocks).snapshot(0));
    let crlf = SOURCE.replace('\n', "\r\n");
    let folder = Folder::with(&[("a", &input), ("model.py", crlf.as_bytes())]);

    let found = folder.run(&["a", "--source-root", ".", "--format", "json"]);
    assert_eq!(paths(&found.json()), frames.map(|(_, label)| label));
    let text = folder.run(&["a", "--source-root", "."]).text();
    assert_has!(text, "36.0 MiB  model.py:18  return third()");
    assert!(!folder.run(&["a"]).text().contains("third"));
}

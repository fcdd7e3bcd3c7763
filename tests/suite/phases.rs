//! Annotations: which are open, a table of them, and peaks inside one.

use serde_json::json;

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{Folder, MIB, report, run};

/// `load` lacks its start and `step` its end.
fn annotated() -> Allocator {
    let mut gpu = Allocator::holding(&[("a /p/a.py:1", 1024)]);
    gpu.edge("END", "load");
    gpu.edge("START", "step");
    for (name, size) in [("layer (1)", 4096), ("head", 8192), ("layer (1)", 2048)] {
        gpu.edge("START", name);
        let scratch = gpu.alloc(size);
        gpu.alloc(512);
        gpu.free(scratch);
        gpu.edge("END", name);
    }
    gpu
}

#[test]
fn the_peak_names_what_was_open() {
    let mut gpu = annotated();
    gpu.events[7]["compile_context"] = "Torch-Compiled Region: 0/0".into();
    gpu.events[7]["user_metadata"] = "microbatch 3".into();
    let text = run(&gpu.pickle(), &[]).prose();
    assert_has!(
        text,
        "Phase step › head › Torch-Compiled Region: 0/0 Metadata microbatch 3"
    );
}

#[test]
fn the_table_sums_each_annotation_even_if_an_edge_is_missing() {
    let report = report(&annotated().pickle(), &["--phases"]);
    let row = |name| {
        report["phases"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == name)
            .unwrap()
    };
    let layers = json!({"name": "layer (1)", "count": 2, "wall_us": 80, "peak": 5632, "peak_event": 3, "net": 1024, "idle": 2 * MIB - 5632});
    assert_eq!(row("layer (1)"), &layers);
    assert_eq!(
        (
            &row("load")["net"],
            &row("step")["net"],
            &row("step")["peak"]
        ),
        (&json!(1024), &json!(1536), &json!(10_240))
    );
}

#[test]
fn within_takes_a_name_or_a_pattern_and_lists_the_names_if_none_matches() {
    for wanted in ["layer (1)", "^lay.r"] {
        assert_eq!(
            report(&annotated().pickle(), &["--within", wanted])["breakdown"]["bytes"],
            5632
        );
    }
    let folder = Folder::with(&[("s.pickle", &annotated().pickle())]);
    assert_has!(
        folder
            .run(&["s.pickle", "--within", "nothing"])
            .exits(2)
            .error,
        "load, step, layer (1), head"
    );
}

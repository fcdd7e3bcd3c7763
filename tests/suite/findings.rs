//! Findings about tensors, on simulated jobs. `tests/with_torch` holds their figures against real programs.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::{MIB, example, pickle, report, run};

const LOOP: &str = "main /p/serve.py:20";
const MODEL: &str = "main /p/serve.py:20 > call > forward /p/net.py:77";

/// Those about tensors.
fn findings(gpu: &Allocator) -> Vec<Value> {
    let report = report(&gpu.pickle(), &[]);
    let mut all = report["findings"].as_array().unwrap().clone();
    all.retain(|found| found["metric"] == "allocated");
    all
}

fn kinds(findings: &[Value]) -> Vec<&str> {
    let kinds = findings.iter().map(|found| found["kind"].as_str());
    kinds.flatten().collect()
}

/// `out = model(x)` four times, and then a block of `afterwards` bytes.
fn serving(model: &str, afterwards: u64) -> Allocator {
    let mut gpu = Allocator::default();
    let mut output = gpu.at(model).alloc(300 * MIB);
    for _ in 0..3 {
        let new = gpu.at(model).alloc(300 * MIB);
        gpu.at(LOOP).free(std::mem::replace(&mut output, new));
    }
    gpu.at("main /p/serve.py:30").free(output);
    gpu.alloc(afterwards);
    gpu
}

#[test]
fn a_left_over_output_names_the_line_that_frees_it() {
    let found = findings(&serving(MODEL, MIB));
    assert_eq!(kinds(&found), ["left_over"]);
    assert_eq!(found[0]["site"], "main serve.py:20");
    assert_eq!(found[0]["saves"], 300 * MIB);
    assert_eq!(found[0]["exact"], true);
}

#[test]
fn a_saving_ends_where_the_peak_moves_elsewhere() {
    let found = findings(&serving(MODEL, 500 * MIB));
    assert_eq!(found[0]["saves"], 100 * MIB);
    assert_eq!(found[0]["peak_after"], 500 * MIB);
    assert!(findings(&serving(MODEL, 596 * MIB)).is_empty());
}

#[test]
fn a_layers_input_is_not_left_over() {
    let mut gpu = Allocator::default();
    let layer = format!("{MODEL} > call > forward /p/net.py:12");
    let mut hidden = gpu.at(&layer).alloc(300 * MIB);
    for _ in 0..3 {
        let new = gpu.at(&layer).alloc(300 * MIB);
        gpu.at(MODEL).free(std::mem::replace(&mut hidden, new));
    }
    assert!(findings(&gpu).is_empty());
}

/// An embedding and six layers, each of which allocates on two lines and keeps both blocks.
fn forward_with_graph(gpu: &mut Allocator) -> Vec<u64> {
    let embedding = gpu
        .at(&format!("{LOOP} > call > forward /p/net.py:75"))
        .alloc(MIB);
    gpu.free(embedding);
    let lines = [12, 14].repeat(6).into_iter();
    let layers = lines.map(|line| format!("{MODEL} > call > forward /p/net.py:{line}"));
    layers.map(|at| gpu.at(&at).alloc(50 * MIB)).collect()
}

#[test]
fn a_graph_that_no_backward_pass_follows_is_unused() {
    let mut gpu = Allocator::default();
    let graph = forward_with_graph(&mut gpu);
    assert_eq!(kinds(&findings(&gpu)), ["no_grad"]);
    for block in graph {
        gpu.at("main /p/serve.py:21").free(block);
    }
    assert_eq!(kinds(&findings(&gpu)), ["no_grad"]);
}

#[test]
fn a_dump_between_forward_and_backward_shows_no_unused_graph() {
    let mut gpu = Allocator::default();
    let graph = forward_with_graph(&mut gpu);
    gpu.at("").alloc(MIB);
    for block in graph {
        gpu.free(block);
    }
    forward_with_graph(&mut gpu);
    gpu.alloc(100 * MIB);
    assert!(!kinds(&findings(&gpu)).contains(&"no_grad"));
}

#[test]
fn a_graph_that_outlasts_the_backward_pass_of_another_is_unused() {
    let mut gpu = Allocator::default();
    forward_with_graph(&mut gpu);
    let trained = gpu
        .at("main /p/serve.py:9 > call > forward /p/net.py:75")
        .alloc(MIB);
    gpu.at("").alloc(MIB);
    gpu.free(trained);
    assert_eq!(findings(&gpu)[0]["site"], "main serve.py:20");
    assert_eq!(kinds(&findings(&gpu)), ["no_grad"]);
}

#[test]
fn a_forward_pass_that_ran_out_is_taken_for_training() {
    let mut gpu = Allocator::default();
    let graph = forward_with_graph(&mut gpu);
    gpu.oom(50 * MIB, 0);
    for block in graph {
        gpu.at("main /p/serve.py:21").free(block);
    }
    let found = findings(&gpu);
    assert_eq!(kinds(&found), ["checkpointing"]);
    assert_has!(found[0]["advice"].to_string(), "6 calls at net.py:77");
    assert_eq!(found[0]["fits"], Value::Null);
    let text = run(&gpu.pickle(), &[]).prose();
    assert_has!(text, "MiB or more");
}

#[test]
fn a_plain_training_loop_has_nothing_left_over() {
    for python_only in [false, true] {
        let training = Training {
            steps: 4,
            python_only,
            ..Training::default()
        };
        let found = findings(&training.run(|_, _| {}).0);
        assert!(!kinds(&found).contains(&"left_over"), "{found:?}");
        assert!(!kinds(&found).contains(&"no_grad"), "{found:?}");
    }
}

#[test]
fn one_device_far_above_the_others_is_named_without_a_figure() {
    let with_other = |mebibytes| {
        let device = |size| Allocator::holding(&[(MODEL, size), (MODEL, MIB)]).snapshot(0);
        let (mut both, mut other) = (device(800 * MIB), device(mebibytes * MIB));
        for segment in other["segments"].as_array_mut().unwrap() {
            segment["device"] = 1.into();
            both["segments"]
                .as_array_mut()
                .unwrap()
                .push(segment.take());
        }
        both["device_traces"] = json!([both["device_traces"][0], other["device_traces"][0]]);
        report(&pickle(&both), &[])["findings"].take()
    };
    let found = with_other(200);
    assert_eq!(found[0]["kind"], "uneven_devices");
    assert_eq!(found[0]["saves"], Value::Null);
    assert_eq!(with_other(600), json!([]));
}

#[test]
fn the_text_ends_with_findings_within_one_screen_and_other_formats_have_them_all() {
    let text = run(&example(), &[]).text();
    assert!(text.lines().count() <= 50);
    assert!(
        text.rsplit("\n\n")
            .next()
            .unwrap()
            .starts_with("What would help")
    );
    let all = report(&example(), &[])["findings"].take();
    let markdown = run(&example(), &["--format", "markdown"]).text();
    let (_, table) = markdown.rsplit_once("What would help").unwrap();
    let rows = table.lines().filter(|line| line.contains("iB |"));
    assert_eq!(rows.count(), all.as_array().unwrap().len());
}

#[test]
fn findings_do_not_depend_on_how_frames_are_shown() {
    let shown = |options: &[&str]| report(&example(), options)["findings"].take();
    assert_ne!(shown(&[]), json!([]));
    assert_eq!(
        shown(&["--frames", "all", "--category", "mine=."]),
        shown(&[])
    );
}

//! Categories of a simulated training run, whose truth is known.

use serde_json::{Value, json};

use crate::support::allocator::Allocator;
use crate::support::program::{ACTIVATION, TEMPORARY, Training, WEIGHT_BYTES, WEIGHTS, WORKSPACE};
use crate::support::{MIB, paths, pickle, report};

const STEPS: Training = Training {
    steps: 3,
    python_only: false,
    annotated: false,
    replaces_weights: false,
};

fn categories(snapshot: &Value, arguments: &[&str]) -> Value {
    report(
        &pickle(snapshot),
        &[&["--metric", "requested"], arguments].concat(),
    )["breakdown"]["categories"]
        .clone()
}

fn at_end() -> Value {
    json!({"parameter": WEIGHT_BYTES, "gradient": WEIGHT_BYTES, "optimizer": WEIGHT_BYTES, "workspace": WORKSPACE})
}

#[test]
fn lifetimes_tell_gradients_and_activations_from_temporaries() {
    for python_only in [false, true] {
        let snapshot = Training {
            python_only,
            ..STEPS
        }
        .run(|_, _| {})
        .0
        .snapshot(0);
        let at_peak = json!({
            "parameter": WEIGHT_BYTES, "optimizer": WEIGHT_BYTES, "workspace": WORKSPACE, "input": 4096,
            "activation": 3 * ACTIVATION, "temporary": TEMPORARY, "gradient": WEIGHTS[2],
        });
        assert_eq!(categories(&snapshot, &[]), at_peak);
        assert_eq!(categories(&snapshot, &["--at", "end"]), at_end());
    }
}

#[test]
fn a_parameter_that_the_optimizer_replaces_is_still_a_parameter() {
    let (gpu, _) = Training {
        replaces_weights: true,
        ..STEPS
    }
    .run(|_, _| {});
    assert_eq!(categories(&gpu.snapshot(0), &["--at", "end"]), at_end());
}

#[test]
fn a_backward_pass_that_runs_out_of_memory_is_not_all_gradients() {
    let (mut gpu, _) = Training { steps: 1, ..STEPS }.run(|_, _| {});
    gpu.at("main /p/train.py:21 > call > forward /p/model.py:40")
        .alloc(512);
    gpu.at("torch::autograd::Engine::evaluate_function()")
        .alloc(50 * MIB);
    gpu.oom(1 << 40, 0);
    assert_eq!(
        categories(&gpu.snapshot(0), &["--at", "oom"])["unknown"],
        50 * MIB
    );
}

#[test]
fn collectives_and_workspaces_are_known_by_their_frames_and_the_rest_is_unknown() {
    let blocks = [
        (
            "main /p/a.py:1 > all_gather $T/distributed/distributed_c10d.py:3",
            512,
        ),
        (
            "torch::autograd::Engine::evaluate_function() > at::cuda::getNewWorkspace()",
            1024,
        ),
        ("main /p/a.py:2 > at::_ops::randn::call()", 2048),
    ];
    assert_eq!(
        categories(&Allocator::holding(&blocks).snapshot(0), &[]),
        json!({"communication": 512, "workspace": 1024, "unknown": 2048})
    );
}

#[test]
fn the_file_beats_our_rules_and_the_user_beats_the_file() {
    let mut gpu = Allocator::holding(&[
        ("main /p/a.py:1 > call > forward /p/kv.py:2", 1024),
        ("main /p/a.py:1", 512),
    ]);
    gpu.events[1]["category"] = "gradient".into();
    let snapshot = gpu.snapshot(0);
    assert_eq!(
        categories(&snapshot, &[]),
        json!({"gradient": 1024, "unknown": 512})
    );
    assert_eq!(
        categories(&snapshot, &["--category", "kv cache=kv\\.py"]),
        json!({"kv cache": 1024, "unknown": 512})
    );
    assert_eq!(
        categories(&snapshot, &["--category", "input=main a"]),
        json!({"input": 1536})
    );
    assert_eq!(
        categories(&snapshot, &["--category", "input=site:^main a"]),
        json!({"gradient": 1024, "input": 512})
    );
    assert_eq!(
        paths(&report(&gpu.pickle(), &["--by", "category"])),
        [
            "gradient;main a.py:1;forward kv.py:2",
            "unknown;main a.py:1"
        ]
    );
}

#[test]
fn a_move_takes_only_what_its_site_has_in_one_category() {
    let mut gpu = Allocator::holding(&[
        ("main /p/a.py:1", 512),
        ("main /p/a.py:1", 1024),
        ("main /p/a.py:2", 2048),
    ]);
    gpu.events[1]["category"] = "gradient".into();
    let with_rules = |rules: &[&str]| {
        let arguments: Vec<&str> = rules.iter().flat_map(|rule| ["--category", rule]).collect();
        categories(&gpu.snapshot(0), &arguments)
    };
    assert_eq!(
        with_rules(&["input=from:unknown:site::1$"]),
        json!({"gradient": 512, "input": 1024, "unknown": 2048})
    );
    // Each move sees the category from before any move, and the first that applies wins.
    assert_eq!(
        with_rules(&[
            "gradient=from:unknown:site::1$",
            "unknown=from:gradient:site::1$",
            "input=from:unknown:site:main",
        ]),
        json!({"unknown": 512, "gradient": 1024, "input": 2048})
    );
    // Moves follow the other rules, wherever they stand.
    assert_eq!(
        with_rules(&["input=from:mine:site::2$", "mine=main"]),
        json!({"mine": 1536, "input": 2048})
    );
}

const TRANSFORMERS: &str = "/v/lib/python3.12/site-packages/transformers";

#[test]
fn a_key_value_cache_is_known_by_the_code_that_makes_it() {
    let forward = "main /p/a.py:1 > call > forward /p/model.py:2";
    let grown = format!("{forward} > update {TRANSFORMERS}/cache_utils.py:120");
    let engine = "main /p/a.py:2 > _initialize_kv_caches /p/core.py:3";
    let mut gpu = Allocator::holding(&[
        (&grown, 1024),
        (
            &format!("{engine} > _allocate_kv_cache_tensors /p/runner.py:4"),
            2048,
        ),
        (&format!("{engine} > profile_run /p/runner.py:5"), 512),
    ]);
    assert_eq!(
        categories(&gpu.snapshot(0), &[]),
        json!({"kv_cache": 3072, "unknown": 512})
    );

    gpu = Allocator::holding(&[(&grown, 1024)]);
    gpu.at("torch::autograd::Engine::evaluate_function()")
        .alloc(512);
    assert_eq!(categories(&gpu.snapshot(0), &[])["activation"], 1024);
}

#[test]
fn weights_that_are_loaded_in_threads_are_parameters() {
    let stack = format!(
        "_bootstrap /usr/lib/python3.12/threading.py:1002 > _job {TRANSFORMERS}/core_model_loading.py:90"
    );
    let gpu = Allocator::holding(&[(&stack, 4 * MIB), (&stack, 2 * MIB)]);
    assert_eq!(
        categories(&gpu.snapshot(0), &[]),
        json!({"parameter": 6 * MIB})
    );
}

#[test]
fn a_workspace_for_each_operation_is_one_and_a_cache_of_hoppers_size_is_not() {
    for workspace in [WORKSPACE, 32 * MIB] {
        let forward = "main /p/a.py:1 > call > forward /p/model.py:2";
        let linear = format!("{forward} > call > forward $T/nn/modules/linear.py:134");
        let mut gpu = Allocator::holding(&[(&format!("{forward} > rope /p/model.py:9"), 32 * MIB)]);
        for _ in 0..2 {
            let outputs = [(); 4].map(|()| {
                let (output, scratch) = (gpu.at(&linear).alloc(ACTIVATION), gpu.alloc(workspace));
                gpu.free(scratch);
                output
            });
            let passing = gpu.at("").alloc(512);
            outputs.into_iter().for_each(|output| gpu.free(output));
            gpu.free(passing);
        }
        assert_eq!(
            categories(&gpu.snapshot(0), &[]),
            json!({"activation": 4 * ACTIVATION + 32 * MIB, "workspace": workspace})
        );
    }
}

#[test]
fn between_two_forward_passes_short_lives_are_temporaries_and_a_batch_is_an_input() {
    let mut gpu = Allocator::default();
    for size in [MIB, 2 * MIB] {
        let scratch =
            [size, size].map(|size| gpu.at("main /p/a.py:1 > at::_ops::mul::call()").alloc(size));
        let batch = gpu
            .at("main /p/a.py:2 > at::_ops::to_device::call()")
            .alloc(4096);
        scratch.into_iter().for_each(|block| gpu.free(block));
        let output = gpu
            .at("main /p/a.py:3 > call > forward /p/model.py:2 > at::_ops::mm::call()")
            .alloc(512);
        gpu.at("main /p/a.py:4").free(output);
        gpu.free(batch);
    }
    assert_eq!(
        categories(&gpu.snapshot(0), &[]),
        json!({"temporary": 4 * MIB, "input": 4096})
    );
}

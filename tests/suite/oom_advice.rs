//! The advice on a failure must be possible to follow, and enough.

use serde_json::{Value, json};

use crate::assert_has;
use crate::out_of_memory::{fragmented, full};
use crate::support::allocator::Allocator;
use crate::support::{MIB, pickle, report, run};

const GIB: u64 = 1024 * MIB;
const LOAD: &str =
    "main /p/train.py:5 > to $T/nn/modules/module.py:1371 > _apply $T/nn/modules/module.py:930";
const FORWARD: &str = "main /p/train.py:9 > call > forward /p/net.py:20";

/// The last failure of the first device.
fn failure_in(input: &[u8]) -> Value {
    let report = report(input, &[]);
    let ooms = report["files"][0]["devices"][0]["ooms"].as_array().unwrap();
    ooms.last().unwrap().clone()
}

fn words(oom: &Value) -> String {
    format!("{} {}", oom["verdict"], oom["advice"])
}

/// A first forward pass, called by `forward`, which fails for 1 GiB with 1.5 GiB cached in three pieces.
fn first_forward(parameters: u64, activations: u64, forward: &str) -> Allocator {
    let mut gpu = Allocator::holding(&[(LOAD, parameters), (forward, activations)]);
    let whole = gpu.alloc(3 * GIB);
    gpu.free(whole);
    let gaps = [1, 2, 3].map(|line| {
        let gap = gpu.at(&format!("{forward}{line}")).alloc(512 * MIB);
        gpu.alloc(512 * MIB);
        gap
    });
    gaps.into_iter().for_each(|gap| gpu.free(gap));
    gpu.oom(GIB, 0);
    gpu
}

#[test]
fn a_failure_in_the_first_step_is_not_cured_by_a_setting_that_leaves_no_room_for_the_optimizer() {
    let input = first_forward(2 * GIB, 8 * GIB, FORWARD).pickle();
    let oom = failure_in(&input);
    assert_has!(words(&oom), "leave only 512 MiB");
    assert_has!(
        words(&oom),
        "about 2.00 GiB of gradients and about 4.00 GiB of optimizer state (assuming Adam)"
    );
    assert!(!run(&input, &[]).text().contains("expandable"));
    let saved = run(&input, &["--format", "pickle"]).bytes;
    assert_eq!(words(&failure_in(&saved)), words(&oom));
}

#[test]
fn a_setting_is_advised_where_it_leaves_room_for_the_optimizer() {
    let oom = failure_in(&first_forward(100 * MIB, GIB, FORWARD).pickle());
    assert_has!(words(&oom), "about 200 MiB of optimizer state");
    assert_has!(words(&oom), "Add expandable_segments:True");
}

#[test]
fn a_model_whose_state_alone_does_not_fit_is_not_told_to_shrink_its_batch() {
    let oom = failure_in(&first_forward(8 * GIB, GIB, FORWARD).pickle());
    assert_has!(words(&oom), "No batch is small enough");
}

#[test]
fn nothing_is_still_to_come_in_inference_or_in_a_trace_that_may_start_after_a_step() {
    let generating = "main /p/train.py:9 > generate /p/net.py:3 > call > forward /p/net.py:20";
    let late = first_forward(2 * GIB, 8 * GIB, FORWARD).snapshot(2);
    for input in [
        first_forward(2 * GIB, 8 * GIB, generating).pickle(),
        pickle(&late),
    ] {
        let said = words(&failure_in(&input));
        assert!(!said.contains("still to come"), "{said}");
    }
}

#[test]
fn a_shortfall_is_a_lower_bound_and_a_tiny_reach_is_pointed_out() {
    let mut gpu = full();
    gpu.oom(100 * MIB, 30 * MIB);
    let said = words(&failure_in(&gpu.pickle()));
    assert_has!(said, "at least 70.0 MiB short");
    assert_has!(said, "could get only 930 MiB in all");
}

#[test]
fn a_device_that_once_gave_far_more_is_mostly_someone_elses() {
    let mut gpu = full();
    let earlier = gpu.alloc(20 * GIB);
    gpu.free(earlier);
    gpu.empty_cache();
    gpu.oom(2 * GIB, 30 * MIB);
    let oom = failure_in(&gpu.pickle());
    assert_eq!(oom["cause"], "outside_pytorch");
    assert_has!(words(&oom), "nvidia-smi");
}

#[test]
fn the_advice_keeps_the_users_settings_and_knows_when_they_were_refused() {
    let advice = |options: &str| {
        let mut gpu = fragmented(false);
        gpu.oom(100 * MIB, MIB);
        let mut snapshot = gpu.snapshot(0);
        snapshot["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"] = options.into();
        failure_in(&pickle(&snapshot))["advice"].to_string()
    };
    assert_has!(
        advice("pinned_num_register_threads:8"),
        "=pinned_num_register_threads:8,expandable_segments:True"
    );
    assert_has!(
        advice("expandable_segments:True"),
        "this platform refused them. Add max_split_size_mb:128"
    );
}

#[test]
fn a_capture_cannot_use_the_cache_so_it_must_be_emptied_first() {
    // As in older releases, the event does not name its pool.
    for blocks_in_capture in [0, 1] {
        let mut gpu = full();
        let cached = gpu.alloc(8 * GIB);
        gpu.free(cached);
        (gpu.stream, gpu.pool) = (7, 1);
        for _ in 0..blocks_in_capture {
            gpu.alloc(20 * MIB);
        }
        gpu.oom(GIB, 100 * MIB);
        let oom = failure_in(&gpu.pickle());
        assert_eq!(oom["cause"], "private_pools");
        assert_has!(words(&oom), "empty_cache() before the capture");
    }
}

#[test]
fn a_capture_is_not_told_to_synchronize() {
    let mut gpu = full();
    gpu.pool = 1;
    let block = gpu.alloc(4 * GIB);
    gpu.request_free(block);
    gpu.oom(GIB, MIB);
    gpu.events.last_mut().unwrap()["pool_id"] = json!([0, 1]);
    let said = words(&failure_in(&gpu.pickle()));
    assert_has!(said, "graph_capture_record_stream_reuse");
    assert!(!said.contains("Synchronize"), "{said}");
}

/// Each batch's output of 100 MiB is joined to those before it by `joiner`, until that fails.
fn gathering(joiner: &str) -> Vec<u8> {
    let mut gpu = Allocator::holding(&[(LOAD, 200 * MIB)]);
    let mut gathered = None;
    for batches in 1..=10 {
        let hidden = gpu.at(FORWARD).alloc(64 * MIB);
        let output = gpu.at(&format!("{FORWARD}1")).alloc(100 * MIB);
        gpu.free(hidden);
        gpu.at(&format!(
            "main /p/train.py:9 > {joiner} > at::_ops::cat::call()"
        ));
        if batches == 10 {
            gpu.oom(batches * 100 * MIB, 0);
            break;
        }
        let joined = gpu.alloc(batches * 100 * MIB);
        gpu.free(output);
        if let Some(old) = gathered.replace(joined) {
            gpu.free(old);
        }
    }
    gpu.pickle()
}

#[test]
fn growth_that_filled_the_device_must_stop_whatever_the_gaps() {
    let oom = failure_in(&gathering("collect /p/metrics.py:4"));
    assert_eq!(oom["cause"], "capacity");
    assert_has!(words(&oom), "grows by 100 MiB a step");
    assert_has!(words(&oom), "collect metrics.py:4");
    let trainer = "nested_concat /v/site-packages/transformers/trainer_pt_utils.py:130";
    assert_has!(
        words(&failure_in(&gathering(trainer))),
        "eval_accumulation_steps"
    );
    assert!(!run(&gathering(trainer), &[]).text().contains("expandable"));
}

/// A profiler trace of a GPU of 16 GiB, in which 4 GiB are allocated on a device of this type when `request` fails.
fn traced_failure(device_type: u32, request: u64) -> Value {
    let event = |name: &str, time: u32, bytes: u64| {
        json!({"ph": "i", "name": name, "pid": 1, "tid": 1, "ts": time, "args": {
            "Device Type": device_type, "Device Id": 0, "Addr": 512, "Bytes": bytes,
            "Total Allocated": 4 * GIB, "Total Reserved": 4 * GIB,
        }})
    };
    let trace = json!({
        "deviceProperties": [{"id": 0, "totalGlobalMem": 16 * GIB}],
        "traceEvents": [event("[memory]", 1, 4 * GIB), event("[OutOfMemory]", 2, request)],
    });
    failure_in(trace.to_string().as_bytes())
}

#[test]
fn a_profiler_trace_is_judged_by_the_size_of_its_gpu() {
    assert_has!(
        words(&traced_failure(1, 64 * GIB)),
        "more than the 16.0 GiB of the whole device"
    );
    let causes = [13, 10, 1].map(|size| traced_failure(1, size * GIB)["cause"].clone());
    assert_eq!(causes, ["capacity", "unknown", "outside_pytorch"]);
}

#[test]
fn a_cpu_is_not_told_to_record_a_snapshot() {
    let said = words(&traced_failure(0, 64 * GIB));
    assert_has!(said, "main memory");
    assert!(!said.contains("snapshot"), "{said}");
}

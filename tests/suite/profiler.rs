//! Traces of torch.profiler: real ones from the CPU with their truth, and simulated ones for what those lack.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Folder, fixture, notes, paths, report, run, sums};

fn trace(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("profiler/{name}.json.gz"))).unwrap()
}

fn truth(name: &str) -> Value {
    serde_json::from_slice::<Value>(&std::fs::read(fixture("profiler/truth.json")).unwrap())
        .unwrap()[format!("{name}.json.gz")]
    .clone()
}

const WITH_STACKS: [&str; 5] = [
    "transformer-2.1",
    "transformer-2.16",
    "leak",
    "checkpoint-before",
    "checkpoint-after",
];

#[test]
fn the_peak_is_the_largest_total_allocated() {
    for name in WITH_STACKS.into_iter().chain(["no-stack"]) {
        let report = report(&trace(name), &[]);
        let peaks = json!({"allocated": truth(name)["largest_total_allocated"], "active": null, "requested": null, "reserved": null});
        assert_eq!(report["files"][0]["devices"][0]["peaks"], peaks, "{name}");
        assert!(!notes(&report).contains("inconsistent"), "{name}");
    }
    sums::assert_every_format_adds_up(&trace("no-stack"), &[]);
}

#[test]
fn every_parameter_gradient_and_optimizer_storage_has_its_true_category() {
    for name in WITH_STACKS {
        let (report, truth) = (report(&trace(name), &["--at", "end"]), truth(name));
        for allocation in report["breakdown"]["allocations"].as_array().unwrap() {
            let expected =
                &truth["storages_at_end"][allocation["address"].as_str().unwrap()]["category"];
            let is_checked = |category: &Value| {
                ["parameter", "gradient", "optimizer"]
                    .iter()
                    .any(|name| category == name)
            };
            assert!(
                !is_checked(expected) && !is_checked(&allocation["category"])
                    || allocation["category"] == *expected,
                "{name}: {allocation} is {expected}"
            );
        }
        assert_eq!(
            report["breakdown"]["categories"]["parameter"], truth["categories_at_end"]["parameter"],
            "{name}"
        );
    }
}

#[test]
fn activations_at_the_peak_are_within_a_thousandth_of_what_the_graph_saved() {
    for name in ["transformer-2.1", "transformer-2.16"] {
        let found = report(&trace(name), &[])["breakdown"]["categories"]["activation"]
            .as_u64()
            .unwrap();
        let saved = truth(name)["activation_bytes_after_forward"]
            .as_u64()
            .unwrap();
        assert!(
            found.abs_diff(saved) * 1000 < saved,
            "{name}: {found} against {saved}"
        );
    }
}

#[test]
fn backward_leads_to_its_forward_module_and_operator() {
    for name in ["transformer-2.1", "transformer-2.16"] {
        let paths = paths(&report(&trace(name), &["--at", "end"]));
        let leads_back = |path: &String| {
            path.starts_with("[backward];")
                && path.contains(";FeedForward;")
                && path.contains(";Linear;aten::linear;MmBackward0")
        };
        assert!(paths.iter().any(leads_back), "{name}: {paths:#?}");
    }
}

#[test]
fn modules_have_instances_and_wall_time() {
    let report = report(&trace("transformer-2.16"), &["--by", "module"]);
    let block = report["breakdown"]["modules"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == "Block")
        .unwrap();
    assert_eq!(
        (
            &block["instances"],
            block["mean_bytes"].as_u64().map(|mean| mean * 2)
        ),
        (&json!(2), block["total_bytes"].as_u64())
    );
    assert!(
        block["wall_us"].as_u64() > Some(0)
            && block["own_bytes"].as_u64() < block["total_bytes"].as_u64()
    );
}

#[test]
fn leaks_names_the_leaking_line() {
    let (found, truth) = (
        run(&trace("leak"), &["leaks", "--format", "json"]).json(),
        truth("leak")["leak"].clone(),
    );
    let leaks = found["leaks"].as_array().unwrap();
    assert_eq!(
        leaks[0]["site"],
        format!(
            "forward workloads.py:{}",
            truth["mostly_allocated_at"]["line"]
        )
    );
    assert_has!(
        leaks[0]["stack"].to_string(),
        format!("validate workloads.py:{}", truth["retained_at"]["line"])
    );
    assert_eq!(
        leaks
            .iter()
            .map(|leak| leak["bytes_per_step"].as_u64().unwrap())
            .sum::<u64>(),
        truth["bytes_per_step"]
    );
    for name in ["transformer-2.1", "transformer-2.16", "no-stack"] {
        let found = run(&trace(name), &["leaks", "--format", "json"]).json();
        assert_eq!(
            (&found["steps"], &found["leaks"]),
            (&json!(3), &json!([])),
            "{name}"
        );
    }
}

#[test]
fn diff_shows_the_saving_from_checkpointing() {
    let folder = Folder::with(&[
        ("a", &trace("checkpoint-before")),
        ("b", &trace("checkpoint-after")),
    ]);
    let diff = folder
        .run(&["diff", "a", "b", "--format", "json"])
        .exits(0)
        .json();
    let peak = |name| truth(name)["largest_total_allocated"].as_i64().unwrap();
    assert_eq!(
        diff["delta"],
        peak("checkpoint-after") - peak("checkpoint-before")
    );
    assert!(diff["categories"]["activation"]["delta"].as_i64() < diff["delta"].as_i64());
}

#[test]
fn what_a_trace_lacks_is_refused_and_a_tensorboard_name_hides_its_host() {
    let folder = Folder::with(&[(
        "log/gpu-node_17_4242.1700000000.pt.trace.json.gz",
        &trace("no-stack"),
    )]);
    assert_has!(
        folder.run(&["log", "--metric", "requested"]).exits(2).error,
        "does not record requested bytes"
    );
    assert!(
        folder
            .run(&["log"])
            .exits(0)
            .text()
            .starts_with("host_4242.1700000000.pt.trace.json.gz · device cpu")
    );
}

/// On CUDA device 1, unless `device_type` is 0.
fn memory(time: u64, thread: u64, device_type: u64, address: u64, bytes: i64, total: u64) -> Value {
    let reserved = if device_type == 0 { 0 } else { 1 << 21 };
    let args = json!({"Device Type": device_type, "Device Id": 1, "Addr": address, "Bytes": bytes, "Total Allocated": total, "Total Reserved": reserved});
    json!({"ph": "i", "name": "[memory]", "pid": 1, "tid": thread, "ts": time, "args": args})
}

fn span(start: u64, duration: u64, thread: u64, name: &str, args: Value) -> Value {
    json!({"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": thread, "ts": start, "dur": duration, "args": args})
}

fn cuda_trace() -> Vec<Value> {
    vec![
        memory(55, 2, 1, 8, 2048, 7168),
        memory(15, 1, 1, 8, 512, 4608),
        memory(16, 1, 1, 8, -512, 4096),
        memory(17, 1, 1, 16, 1024, 5120),
        memory(70, 1, 1, 99, -1024, 6144),
        memory(18, 1, 0, 8, 1 << 30, 1 << 30),
        span(
            10,
            10,
            1,
            "aten::mm",
            json!({"Sequence number": 4, "Input Dims": [[2, 3], [3, 4]]}),
        ),
        span(
            50,
            10,
            2,
            "autograd::engine::evaluate_function: MmBackward0",
            json!({"Sequence number": 4}),
        ),
    ]
}

#[test]
fn an_accelerator_is_preferred_and_its_totals_give_the_older_memory() {
    let input = json!({"traceEvents": cuda_trace()}).to_string();
    let gpu = report(input.as_bytes(), &[]);
    assert_eq!(
        (&gpu["breakdown"]["device"], &gpu["breakdown"]["bytes"]),
        (&json!(1), &json!(7168))
    );
    assert_eq!(
        paths(&gpu),
        [
            "[before recording];never freed in the trace",
            "[before recording];1 × 1.00 KiB",
            "[backward];aten::mm;MmBackward0",
            "aten::mm"
        ]
    );
    assert_has!(gpu["breakdown"]["allocations"].to_string(), "[[2,3],[3,4]]");
    assert_eq!(
        report(input.as_bytes(), &["--device", "cpu"])["breakdown"]["bytes"],
        1 << 30
    );
    assert_eq!(
        report(
            input.as_bytes(),
            &["--device", "cuda:1", "--metric", "reserved"]
        )["breakdown"]["bytes"],
        1 << 21
    );
    crate::support::assert_saves_whole(input.as_bytes(), &["--metric", "reserved"]);
}

#[test]
fn what_unfollowed_threads_allocate_is_a_row_of_its_own() {
    let input = json!([
        memory(1, 1, 1, 8, 512, 512),
        memory(2, 1, 1, 16, 512, 5120),
        memory(3, 1, 1, 16, -512, 512)
    ])
    .to_string();
    let report = report(input.as_bytes(), &[]);
    assert_eq!(
        (&report["breakdown"]["bytes"], &paths(&report)[0][..]),
        (&json!(5120), "[other threads]")
    );
    assert_has!(
        notes(&report),
        "inconsistent with its own totals at 2 events"
    );
}

#[test]
fn a_span_that_kineto_wrote_as_invalid_json_is_passed_over() {
    let events: Vec<String> = cuda_trace()
        .iter()
        .map(|event| {
            format!(
                "{{\"ph\": {}, {}",
                event["ph"],
                &event.to_string().replacen("\"ph\":", "\"was\":", 1)[1..]
            )
        })
        .collect();
    let input = format!(
        "{{\"traceEvents\": [{{\"ph\": \"X\", \"args\": {{\"Process Group Description\": , }}}},\n{},]}}",
        events.join(",\n")
    );
    let report = report(input.as_bytes(), &[]);
    assert_eq!(report["breakdown"]["bytes"], 7168);
    assert_has!(notes(&report), "invalid JSON for 1 span");
}

#[test]
fn a_later_profile_of_a_process_gives_the_report_of_a_first() {
    let first = json!([
        memory(1, 1, 0, 8, 512, 512),
        memory(3, 1, 0, 16, 1024, 1536),
        memory(4, 1, 0, 8, -512, 1024)
    ]);
    // The total starts at 9,000, and a block of 2,000 bytes from the profile before is freed on the way.
    let later = json!([
        memory(1, 1, 0, 8, 512, 9512),
        memory(2, 1, 0, 64, -2000, 7512),
        memory(3, 1, 0, 16, 1024, 8536),
        memory(4, 1, 0, 8, -512, 8024)
    ]);
    let report_on = |trace: &Value| report(trace.to_string().as_bytes(), &[]);
    assert_eq!(report_on(&later), report_on(&first));
    assert_has!(
        notes(&report_on(&later)),
        "such as the model's weights, is not counted"
    );
}

#[test]
fn numbers_that_are_not_finite_lose_no_span() {
    let plain = json!({"traceEvents": cuda_trace()}).to_string();
    let by_python = plain.replace(
        "\"args\":{",
        "\"args\":{\"rate\":NaN,\n\"range\":[-Infinity,Infinity],",
    );
    assert_eq!(
        report(by_python.as_bytes(), &[]),
        report(plain.as_bytes(), &[])
    );
}

#[test]
fn a_saved_trace_keeps_its_input_shapes_and_its_cache() {
    let input = json!({"traceEvents": cuda_trace()}).to_string();
    let state = run(input.as_bytes(), &["--format", "pickle"]).bytes;
    let tree = |input, arguments| report(input, arguments)["breakdown"]["tree"].clone();
    assert_eq!(
        tree(&state, &["--by", "tensor"]),
        tree(input.as_bytes(), &["--by", "tensor"])
    );
    assert_eq!(tree(&state, &["--metric", "reserved"])["bytes"], 1 << 21);
}

//! Findings about the allocator's settings, on simulated jobs.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{MIB, pickle, report};

/// 400 MiB stay. Each of ten temporaries is a little larger than the last, from 202 to 220 MiB.
fn creep(gpu: &mut Allocator) {
    gpu.at("main /p/a.py:1").alloc(400 * MIB);
    for step in 1..=10 {
        let block = gpu.at("step /p/a.py:2").alloc((200 + 2 * step) * MIB);
        gpu.free(block);
    }
}

fn creeping() -> Allocator {
    let mut gpu = Allocator::default();
    creep(&mut gpu);
    gpu
}

fn reserved_peak(gpu: &Allocator) -> u64 {
    gpu.counters.iter().map(|levels| levels[3]).max().unwrap()
}

/// The one about reserved memory, or null.
fn finding(snapshot: &Value) -> Value {
    let report = report(&pickle(snapshot), &[]);
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|finding| finding["metric"] == "reserved");
    found.cloned().unwrap_or_default()
}

fn with_options(mut snapshot: Value, options: &str) -> Value {
    snapshot["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"] = options.into();
    snapshot
}

#[test]
fn expandable_segments_save_what_the_cured_job_shows() {
    let mut cured = Allocator::default();
    cured.settings.expandable = true;
    creep(&mut cured);
    let found = finding(&creeping().snapshot(0));
    assert_eq!(
        (&found["kind"], &found["exact"]),
        (&json!("expandable_segments"), &json!(true))
    );
    assert_eq!(found["peak_after"], reserved_peak(&cured));
    assert_eq!(
        found["saves"],
        reserved_peak(&creeping()) - reserved_peak(&cured)
    );
    assert_has!(found["advice"].to_string(), "PYTORCH_ALLOC_CONF");
    assert_eq!(finding(&cured.snapshot(0)), Value::Null);
}

#[test]
fn the_setting_is_added_to_those_that_the_user_has() {
    let options = "expandable_segments:False, garbage_collection_threshold:0.8";
    assert_has!(
        finding(&with_options(creeping().snapshot(0), options))["advice"].to_string(),
        "PYTORCH_CUDA_ALLOC_CONF=garbage_collection_threshold:0.8,expandable_segments:True"
    );
}

#[test]
fn where_expandable_segments_were_refused_another_setting_is_found() {
    let mut cured = Allocator::default();
    cured.settings.divisions = 4;
    creep(&mut cured);
    let found = finding(&with_options(
        creeping().snapshot(0),
        "expandable_segments:True",
    ));
    assert_eq!(found["kind"], "roundup_power2_divisions");
    assert_eq!(found["peak_after"], reserved_peak(&cured));
}

#[test]
fn a_trace_that_starts_late_gives_an_estimate() {
    let found = finding(&creeping().snapshot(6));
    assert_eq!(
        (&found["peak_after"], &found["exact"]),
        (&json!(620 * MIB), &json!(false))
    );
}

#[test]
fn a_cache_that_an_earlier_peak_left_is_no_fragmentation() {
    let mut gpu = Allocator::default();
    let earlier = gpu.alloc(2000 * MIB);
    gpu.free(earlier);
    let before_trace = gpu.events.len();
    creep(&mut gpu);
    assert_eq!(finding(&gpu.snapshot(before_trace)), Value::Null);
}

#[test]
fn a_private_pool_silences_the_model() {
    let mut gpu = creeping();
    gpu.pool = 1;
    gpu.alloc(30 * MIB);
    assert_eq!(finding(&gpu.snapshot(0)), Value::Null);
}

#[test]
fn a_request_that_failed_counts_towards_the_new_peak() {
    let failing = |size| {
        let mut gpu = creeping();
        gpu.oom(size, MIB);
        finding(&gpu.snapshot(0))
    };
    assert_eq!(failing(1000 * MIB)["peak_after"], 1400 * MIB);
    assert_eq!(failing(2200 * MIB), Value::Null);
}

#[test]
fn of_a_long_trace_the_requests_around_the_peak_are_served() {
    let mut gpu = Allocator::default();
    for _ in 0..31_000 {
        let block = gpu.alloc(512);
        gpu.free(block);
    }
    creep(&mut gpu);
    let found = finding(&gpu.snapshot(0));
    assert_eq!(
        (&found["peak_after"], &found["exact"]),
        (&json!(622 * MIB), &json!(false))
    );
}

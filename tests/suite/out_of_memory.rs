//! Verdicts on simulated failures whose cause is known.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::{MIB, report, run};

/// Fails a request of 100 MiB, and returns the verdict.
fn verdict(mut gpu: Allocator, device_free: u64) -> Value {
    gpu.pool = 0;
    gpu.at("ask /p/a.py:9 > at::_ops::mm::call()")
        .oom(100 * MIB, device_free);
    report(&gpu.pickle(), &[])["files"][0]["devices"][0]["ooms"][0].clone()
}

pub fn full() -> Allocator {
    Allocator::holding(&[("hog /p/a.py:1", 900 * MIB)])
}

/// Three gaps of 60 MiB, each pinned by a block that stays.
pub fn fragmented(expandable: bool) -> Allocator {
    let mut gpu = Allocator::default();
    gpu.settings.expandable = expandable;
    let whole = gpu.alloc(240 * MIB);
    gpu.free(whole);
    let gaps = [0; 3].map(|_| (gpu.alloc(60 * MIB), gpu.alloc(20 * MIB)).0);
    gaps.into_iter().for_each(|gap| gpu.free(gap));
    gpu
}

#[test]
fn a_full_device_is_capacity() {
    let oom = verdict(full(), 30 * MIB);
    assert_eq!(
        (&oom["cause"], &oom["allocated"], &oom["stack"]),
        (
            &json!("capacity"),
            &json!(900 * MIB),
            &json!(["ask a.py:9", "aten::mm"])
        )
    );
    assert_has!(oom["verdict"].to_string(), "70.0 MiB short");
}

#[test]
fn a_request_beyond_all_within_reach_must_itself_shrink() {
    let oom = verdict(Allocator::holding(&[("hog /p/a.py:1", 40 * MIB)]), 30 * MIB);
    assert_eq!(oom["cause"], "capacity");
    assert_has!(oom["verdict"].to_string(), "more than the 70.0 MiB within");
    assert_has!(oom["advice"].to_string(), "Shrink that one tensor");
}

#[test]
fn enough_cache_in_pieces_is_fragmentation() {
    let oom = verdict(fragmented(false), MIB);
    assert_eq!(
        (&oom["cause"], &oom["cached"], &oom["largest_gap"]),
        (&json!("fragmentation"), &json!(180 * MIB), &json!(60 * MIB))
    );
    assert_has!(oom["advice"].to_string(), "expandable_segments:True");
}

#[test]
fn expandable_segments_are_not_suggested_when_they_are_on() {
    let oom = verdict(fragmented(true), MIB);
    assert!(
        oom["cause"] == "fragmentation" && !oom["advice"].to_string().contains("expandable"),
        "{oom}"
    );
}

#[test]
fn another_streams_gaps_are_of_no_use() {
    let mut gpu = fragmented(false);
    gpu.stream = 7;
    assert_eq!(verdict(gpu, MIB)["largest_gap"], 0);
}

#[test]
fn pending_frees_and_private_pools_are_told_apart() {
    let (mut pending, mut private) = (full(), full());
    let block = pending.alloc(120 * MIB);
    pending.request_free(block);
    private.pool = 3;
    let block = private.alloc(120 * MIB);
    private.free(block);
    let (pending, private) = (verdict(pending, MIB), verdict(private, MIB));
    assert_eq!(
        (&pending["cause"], &pending["pending_free"]),
        (&json!("pending_frees"), &json!(120 * MIB))
    );
    assert_eq!(
        (&private["cause"], &private["private_pools"]),
        (&json!("private_pools"), &json!(120 * MIB))
    );
}

#[test]
fn room_on_the_device_means_a_limit_elsewhere_but_a_sliver_does_not() {
    assert_eq!(verdict(full(), 4000 * MIB)["cause"], "limit");
    assert_eq!(verdict(full(), 101 * MIB)["cause"], "capacity");
}

#[test]
fn many_failures_get_a_summary_and_at_oom_is_the_last() {
    let mut gpu = full();
    for attempt in 0..200 {
        gpu.alloc(512);
        gpu.oom((100 + attempt) * MIB, 0);
    }
    let text = run(&gpu.pickle(), &[]);
    assert_has!(
        text.prose(),
        "It ran out 200 times from event 4 on, asking for 100 MiB to 299 MiB: 200 capacity."
    );
    assert!(text.text().lines().count() <= 50);
    assert_has!(
        run(&gpu.pickle(), &["--at", "oom"]).prose(),
        "In hog a.py:1 900 MiB was allocated and 0 B pending free"
    );
    assert_eq!(
        report(&gpu.pickle(), &["--at", "oom"])["breakdown"]["event"],
        gpu.events.len() - 1
    );
}

//! Each test is named for the rule of the replay that it proves.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::{Allocator, Settings};
use crate::support::program::frames;
use crate::support::{Folder, MIB, notes, paths, pickle, report, run};

fn peaks(snapshot: &Value) -> [u64; 4] {
    let report = report(&pickle(snapshot), &[]);
    assert!(
        !notes(&report).contains("inconsistent"),
        "{}",
        notes(&report)
    );
    ["allocated", "active", "requested", "reserved"].map(|name| {
        report["files"][0]["devices"][0]["peaks"][name]
            .as_u64()
            .unwrap()
    })
}

/// The size that the replay gives a block which is freed again, so that no final block tells.
fn derived_size(settings: Settings, request: u64) -> u64 {
    let mut gpu = Allocator::default();
    gpu.settings = settings;
    let block = gpu.alloc(request);
    gpu.free(block);
    peaks(&gpu.snapshot(0))[0]
}

#[test]
fn small_requests_round_up_to_512_bytes() {
    assert_eq!(
        [1, 512, 513].map(|request| derived_size(Settings::default(), request)),
        [512, 512, 1024]
    );
}

#[test]
fn a_large_block_keeps_a_remainder_of_up_to_one_mebibyte() {
    let sizes =
        [11 * MIB, 11 * MIB - 512].map(|request| derived_size(Settings::default(), request));
    assert_eq!(sizes, [12 * MIB, 11 * MIB - 512]);
}

#[test]
fn expandable_segments_always_split() {
    assert_eq!(
        derived_size(
            Settings {
                expandable: true,
                ..Settings::default()
            },
            19 * MIB + 512
        ),
        19 * MIB + 512
    );
}

#[test]
fn a_block_above_max_split_size_is_never_split() {
    let mut gpu = Allocator::default();
    gpu.settings.max_split_size = Some(32 * MIB);
    let first = gpu.alloc(50 * MIB);
    gpu.free(first);
    let second = gpu.alloc(40 * MIB);
    gpu.alloc(512);
    gpu.free(second);
    assert_eq!(peaks(&gpu.snapshot(0))[0], 50 * MIB + 512);
}

#[test]
fn power_of_two_divisions_round_further() {
    assert_eq!(
        derived_size(
            Settings {
                divisions: 4,
                ..Settings::default()
            },
            4 * MIB + 1
        ),
        5 * MIB
    );
}

#[test]
fn npu_padding_shows_in_the_final_blocks() {
    let mut gpu = Allocator::default();
    gpu.settings.padding = 32;
    gpu.alloc(1024);
    let freed = gpu.alloc(2048);
    gpu.free(freed);
    assert_eq!(peaks(&gpu.snapshot(0))[0], 1536 + 2560);
}

/// As before PyTorch stored its settings.
fn without_settings(gpu: &Allocator) -> Value {
    let mut snapshot = gpu.snapshot(0);
    snapshot
        .as_object_mut()
        .unwrap()
        .remove("allocator_settings");
    snapshot
}

#[test]
fn npu_padding_shows_in_the_addresses_when_no_block_is_left() {
    let mut gpu = Allocator::default();
    gpu.settings.padding = 32;
    [0; 6]
        .map(|_| gpu.alloc(1024))
        .into_iter()
        .for_each(|block| gpu.free(block));
    assert_eq!(peaks(&without_settings(&gpu))[0], 6 * 1536);
}

#[test]
fn a_kept_remainder_is_no_sign_of_rounding_divisions() {
    let mut gpu = Allocator::default();
    gpu.alloc(11 * MIB + 512);
    let freed = gpu.alloc(700_000);
    gpu.free(freed);
    assert_eq!(peaks(&without_settings(&gpu))[0], 12 * MIB + 700_416);
}

#[test]
fn the_remainder_ends_at_a_pending_block_too() {
    let mut gpu = Allocator::default();
    let (hole, pending) = (gpu.alloc(4 * MIB), gpu.alloc(2 * MIB));
    gpu.request_free(pending);
    gpu.free(hole);
    let filler = gpu.alloc(3 * MIB + 512);
    let event = (gpu.events.len() - 1).to_string();
    gpu.free(filler);
    assert_eq!(
        report(&gpu.pickle(), &["--at", &event])["breakdown"]["bytes"],
        4 * MIB
    );
}

#[test]
fn allocated_falls_at_the_request_and_active_at_the_completion() {
    let mut gpu = Allocator::default();
    let first = gpu.alloc(1000);
    gpu.request_free(first);
    gpu.alloc(2000);
    gpu.complete_free(first);
    assert_eq!(peaks(&gpu.snapshot(0)), [2048, 3072, 3000, 2 * MIB]);
}

#[test]
fn a_completion_with_no_request_was_pending_at_the_start() {
    let mut gpu = Allocator::default();
    let first = gpu.alloc(4096);
    gpu.request_free(first);
    let skipped = gpu.events.len();
    let second = gpu.alloc(512);
    gpu.complete_free(first);
    gpu.free(second);
    assert_eq!(peaks(&gpu.snapshot(skipped))[..2], [512, 4608]);
}

#[test]
fn the_first_event_to_reach_the_peak_wins() {
    let mut gpu = Allocator::default();
    for stack in ["first /p/a.py:1", "second /p/a.py:2"] {
        let block = gpu.at(stack).alloc(512);
        gpu.free(block);
    }
    let report = report(&gpu.pickle(), &[]);
    assert_eq!(
        (&report["breakdown"]["event"], paths(&report)),
        (&json!(1), vec!["first a.py:1".into()])
    );
}

#[test]
fn memory_older_than_the_trace_counts_and_is_worded_by_its_free() {
    let mut gpu = Allocator::default();
    let (_, freed) = (gpu.alloc(1024), gpu.alloc(2048));
    let skipped = gpu.events.len();
    gpu.at("new /p/a.py:1").alloc(512);
    gpu.at("release /p/a.py:9").free(freed);
    let report = report(&pickle(&gpu.snapshot(skipped)), &[]);
    let older = [
        "[before recording];freed later in release a.py:9;1 × 2.00 KiB",
        "[before recording];1 × 1.00 KiB",
    ];
    assert_eq!(paths(&report), [older[0], older[1], "new a.py:1"]);
    assert_has!(
        notes(&report),
        "3.00 KiB (85.7%) was allocated before recording began; an earlier peak may lie outside"
    );
}

#[test]
fn a_peak_at_the_start_has_no_event() {
    let mut gpu = Allocator::default();
    let block = gpu.alloc(4096);
    gpu.free(block);
    let breakdown = &report(&pickle(&gpu.snapshot(2)), &[])["breakdown"];
    assert_eq!(
        (&breakdown["event"], &breakdown["bytes"]),
        (&Value::Null, &json!(4096))
    );
}

/// An older block that kept half a MiB, and has free space behind it when the trace starts.
fn older_block_of_unknown_size() -> (Allocator, u64, usize) {
    let mut gpu = Allocator::default();
    let (hole, behind) = (gpu.alloc(4 * MIB), gpu.alloc(4 * MIB));
    gpu.free(hole);
    let older = gpu.alloc(3 * MIB + MIB / 2);
    gpu.free(behind);
    let skipped = gpu.events.len();
    (gpu, older, skipped)
}

#[test]
fn an_older_block_with_room_behind_it_is_reported_as_uncertain() {
    let (mut gpu, older, skipped) = older_block_of_unknown_size();
    gpu.free(older);
    assert_has!(
        notes(&report(&pickle(&gpu.snapshot(skipped)), &[])),
        "rounding of 1 older block open: at most 1.00 MiB more"
    );
}

#[test]
fn a_block_placed_right_behind_an_older_one_settles_its_size() {
    let (mut gpu, older, skipped) = older_block_of_unknown_size();
    gpu.alloc(2 * MIB);
    gpu.free(older);
    let report = report(&pickle(&gpu.snapshot(skipped)), &[]);
    assert_eq!(report["breakdown"]["bytes"], 6 * MIB);
    assert!(!notes(&report).contains("rounding"));
}

#[test]
fn a_ring_of_one_event_is_no_history() {
    let mut gpu = Allocator::holding(&[("kept /p/a.py:1", 512)]);
    let block = gpu.alloc(4096);
    gpu.free(block);
    let input = pickle(&gpu.snapshot(gpu.events.len() - 1));
    assert_eq!(
        report(&input, &[])["files"][0]["devices"][0]["peaks"]["active"],
        512
    );
    assert_has!(
        run(&input, &[]).prose(),
        "not a peak. To record one, call torch.cuda.memory._record_memory_history()"
    );
}

#[test]
fn skipped_actions_do_not_leave_blocks_behind() {
    let mut gpu = Allocator::default();
    for size in [1024, 2048, 512] {
        let block = gpu.alloc(size);
        gpu.free(block);
    }
    for skipped in ["free_requested", "free_completed"] {
        let mut snapshot = gpu.snapshot(0);
        snapshot["device_traces"][0]
            .as_array_mut()
            .unwrap()
            .retain(|event| event["action"] != skipped);
        assert_eq!(peaks(&snapshot)[..3], [2048; 3], "without {skipped}");
    }
}

/// Five large blocks, one after another, each in a segment that is released before the next.
fn skipping(actions: &[&str]) -> Value {
    let mut gpu = Allocator::default();
    gpu.alloc(512);
    for size in [100, 90, 80, 70, 60] {
        let block = gpu.alloc(size * MIB);
        gpu.free(block);
        gpu.empty_cache();
    }
    let mut snapshot = gpu.snapshot(0);
    snapshot["device_traces"][0]
        .as_array_mut()
        .unwrap()
        .retain(|event| actions.iter().all(|action| event["action"] != *action));
    report(&pickle(&snapshot), &[])
}

#[test]
fn a_trace_without_allocations_or_without_frees_gives_no_peak() {
    for actions in [&["alloc"][..], &["free_requested", "free_completed"]] {
        let report = skipping(actions);
        let device = &report["files"][0]["devices"][0];
        assert_eq!(
            (&device["has_history"], &device["peaks"]["allocated"]),
            (&json!(false), &json!(512)),
            "{actions:?}"
        );
        assert_has!(notes(&report), "skip_actions. The peak cannot be recovered");
    }
}

#[test]
fn a_trace_without_some_segment_events_gives_no_reserved_figure() {
    assert_eq!(
        skipping(&[])["files"][0]["devices"][0]["peaks"]["reserved"],
        102 * MIB
    );
    for actions in [
        &["segment_alloc"][..],
        &["segment_free"],
        &["segment_alloc", "segment_free"],
    ] {
        let report = skipping(actions);
        let peaks = &report["files"][0]["devices"][0]["peaks"];
        assert_eq!(
            (&peaks["allocated"], &peaks["reserved"]),
            (&json!(100 * MIB + 512), &Value::Null),
            "{actions:?}"
        );
        assert_has!(notes(&report), "The file is inconsistent");
    }
}

#[test]
fn a_segment_that_seems_to_outlast_a_flush_unused_was_made_after_it() {
    let mut gpu = Allocator::default();
    let first = gpu.alloc(100 * MIB);
    gpu.free(first);
    gpu.empty_cache();
    // Far from the first, so that their addresses give nothing away.
    gpu.alloc(200 * MIB);
    let text = gpu.snapshot(0).to_string().replace(
        &format!("\"addr\":{first},\"frames\":null,\"size\":{}", 100 * MIB),
        &format!("\"addr\":4096,\"size\":{}", 100 * MIB),
    );
    let mut snapshot: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(peaks(&snapshot)[3], 200 * MIB);
    snapshot["device_traces"][0]
        .as_array_mut()
        .unwrap()
        .retain(|event| event["action"] != "segment_alloc");
    assert!(
        report(&pickle(&snapshot), &[])["files"][0]["devices"][0]["peaks"]["reserved"].is_null()
    );
}

/// Under `max_split_size_mb:128`, a request of 200 MiB gets a cached block of 218 MiB whole. `between` runs while
/// that block is cached.
fn unsplit(between: impl Fn(&mut Allocator), keeps_it: bool) -> Value {
    let mut gpu = Allocator::default();
    gpu.settings.max_split_size = Some(128 * MIB);
    let first = gpu.alloc(218 * MIB);
    gpu.free(first);
    between(&mut gpu);
    let second = gpu.alloc(200 * MIB);
    gpu.alloc(512);
    if !keeps_it {
        gpu.free(second);
    }
    without_settings(&gpu)
}

#[test]
fn without_settings_a_split_limit_shows_in_a_final_block_or_a_block_passed_over() {
    assert_eq!(peaks(&unsplit(|_| {}, true))[0], 218 * MIB + 512);
    assert_eq!(
        peaks(&unsplit(|gpu| assert!(gpu.alloc(100 * MIB) > 0), false))[0],
        318 * MIB + 512
    );
}

#[test]
fn a_split_limit_that_the_file_leaves_open_is_stated_and_keeps_a_close_budget_from_passing() {
    let input = pickle(&unsplit(|gpu| assert!(gpu.alloc(MIB) > 0), false));
    assert_has!(
        notes(&report(&input, &[])),
        "If max_split_size_mb was set, the peak is up to 1.00 MiB higher, at 219 MiB"
    );
    let folder = Folder::with(&[("s", &input)]);
    assert_eq!(
        ["217MiB", "219MiB", "220MiB"].map(|size| folder.run(&["s", "--budget", size]).code),
        [4, 2, 0].map(Some)
    );
}

#[test]
fn one_split_segment_rules_a_split_limit_out() {
    let mut gpu = Allocator::default();
    for size in [218, 200, 100] {
        let block = gpu.alloc(size * MIB);
        gpu.alloc(512);
        gpu.free(block);
    }
    assert!(!notes(&report(&pickle(&without_settings(&gpu)), &[])).contains("max_split_size_mb"));
}

#[test]
fn a_plain_segment_keeps_its_remainder_whatever_the_setting_says() {
    let mut gpu = Allocator::default();
    let block = gpu.alloc(11 * MIB + 512);
    gpu.free(block);
    let mut snapshot = gpu.snapshot(0);
    snapshot["allocator_settings"]["expandable_segments"] = true.into();
    assert_eq!(peaks(&snapshot)[0], 12 * MIB);
}

#[test]
fn large_pages_decide_what_can_be_released_and_what_a_request_needs() {
    let mut gpu = Allocator::default();
    gpu.settings.expandable = true;
    let [_, freed] = [5, 95].map(|size| gpu.alloc(size * MIB));
    gpu.free(freed);
    gpu.oom(200 * MIB, 250 * MIB);
    let (mut by_option, mut by_segment) = (gpu.snapshot(0), gpu.snapshot(0));
    by_option["allocator_settings"]["PYTORCH_CUDA_ALLOC_CONF"] =
        "expandable_segments:True, large_segment_size_mb:300".into();
    by_segment["segments"][0]["expandable_segment_size"] = (300 * MIB).into();
    for snapshot in [by_option, by_segment] {
        let arguments = ["--metric", "reserved", "--at", "end"];
        let state = run(
            &pickle(&snapshot),
            &[&arguments[..], &["--format", "pickle"]].concat(),
        )
        .bytes;
        for report in [report(&pickle(&snapshot), &arguments), report(&state, &[])] {
            assert_eq!(report["breakdown"]["reserved"]["releasable"], 0);
            assert_ne!(
                report["files"][0]["devices"][0]["ooms"][0]["cause"],
                "limit"
            );
        }
    }
}

#[test]
fn devices_are_never_added_up_and_the_one_that_ran_out_is_chosen() {
    let mut small = Allocator::holding(&[("a /p/a.py:1", 512)]);
    small.oom(MIB << 12, 0);
    let (mut snapshot, second) = (
        Allocator::holding(&[("b /p/b.py:1", 4096)]).snapshot(0),
        small.snapshot(0),
    );
    snapshot["device_traces"] =
        json!([snapshot["device_traces"][0], [], second["device_traces"][0]]);
    snapshot["segments"] = json!([snapshot["segments"][0], second["segments"][0]]);
    snapshot["segments"][1]["device"] = 2.into();
    let chosen = |arguments| report(&pickle(&snapshot), arguments)["breakdown"].clone();
    assert_eq!(
        (&chosen(&[])["device"], &chosen(&[])["bytes"]),
        (&json!(2), &json!(512))
    );
    assert_eq!(chosen(&["--device", "cuda:0"])["bytes"], 4096);
}

#[test]
fn a_wrong_checksum_or_final_block_is_reported_with_the_figures() {
    let mut gpu = Allocator::holding(&[("a /p/a.py:1", 512), ("a /p/a.py:2", 512)]);
    gpu.checksum();
    let (mut wrong_sum, mut lost_block) = (gpu.snapshot(0), gpu.snapshot(0));
    wrong_sum["device_traces"][0][3]["size"] = 4096.into();
    lost_block["segments"][0]["blocks"][0]["state"] = "inactive".into();
    for (snapshot, what) in [(wrong_sum, "1 checksum"), (lost_block, "1 block")] {
        let report = report(&pickle(&snapshot), &[]);
        assert_has!(
            notes(&report),
            format!("inconsistent: its trace and final state disagree on {what}")
        );
        assert_eq!(report["breakdown"]["bytes"], 1024);
    }
}

#[test]
fn a_block_made_after_the_trace_was_copied_is_not_older_than_it() {
    let mut gpu = Allocator::default();
    let block = gpu.alloc(4096);
    gpu.free(block);
    for size in [1024, 512] {
        gpu.alloc(size);
        gpu.events.pop();
    }
    assert_eq!(report(&gpu.pickle(), &[])["breakdown"]["bytes"], 4096);
}

#[test]
fn frees_that_repeat_their_allocations_name_an_older_block() {
    let mut gpu = Allocator::default();
    let older = gpu.at("made /p/a.py:99").alloc(1 << 16);
    let skipped = gpu.events.len();
    for line in 1..=8 {
        let block = gpu.at(&format!("f /p/a.py:{line}")).alloc(512);
        gpu.free(block);
    }
    gpu.frames = frames("made /p/a.py:99");
    gpu.free(older);
    assert_eq!(
        paths(&report(&pickle(&gpu.snapshot(skipped)), &[]))[0],
        "made a.py:99"
    );
}

#[test]
fn reserved_bytes_are_all_accounted_for() {
    let mut gpu = Allocator::default();
    gpu.alloc(1000);
    let (pending, idle) = (gpu.alloc(12 * MIB), gpu.alloc(14 * MIB));
    gpu.request_free(pending);
    gpu.free(idle);
    gpu.pool = 1;
    let private = gpu.alloc(16 * MIB);
    gpu.free(private);
    let breakdown = &report(&gpu.pickle(), &["--metric", "reserved", "--at", "end"])["breakdown"];
    let parts = json!({
        "requested": 1000, "rounding": 24, "pending_free": 12 * MIB, "private_pools": 16 * MIB,
        "releasable": 14 * MIB, "trapped": 2 * MIB - 1024,
    });
    assert_eq!(
        (&breakdown["reserved"], &breakdown["bytes"]),
        (&parts, &json!(44 * MIB))
    );
}

#[test]
fn whole_free_pages_of_an_expandable_segment_can_be_released() {
    let mut gpu = Allocator::default();
    gpu.settings.expandable = true;
    let [_, middle, _] = [5, 50, 5].map(|size| gpu.alloc(size * MIB));
    gpu.free(middle);
    let reserved =
        &report(&gpu.pickle(), &["--metric", "reserved", "--at", "end"])["breakdown"]["reserved"];
    assert_eq!(
        (&reserved["releasable"], &reserved["trapped"]),
        (&json!(20 * MIB), &json!(30 * MIB))
    );
}

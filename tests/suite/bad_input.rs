//! Bad input gets a message that names the file, the cause and what to do, and exit code 5.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::assert_has;
use crate::messages;
use crate::support::allocator::Allocator;
use crate::support::exercise::{ORDERLY_EXITS, arguments, exercise};
use crate::support::packing::gzip;
use crate::support::program::Training;
use crate::support::recipe;
use crate::support::{Folder, Run, command, example, fixture, gunzip, paths, pickle, report, sums};

#[track_caller]
fn assert_refused(input: &[u8], cause: &str) {
    let folder = Folder::with(&[("given.pickle", input), ("old.svg", b"old")]);
    // Refusals must not depend on having memory to spare.
    let limit = if cfg!(target_os = "linux") {
        "ulimit -v 1000000; "
    } else {
        ""
    };
    let run = folder
        .shell(&format!("{limit}stormlog-peak given.pickle -o old.svg"))
        .exits(5);
    assert_has!(run.error, "given.pickle: ");
    assert_has!(run.error, cause);
    assert!(run.bytes.is_empty() && folder.read("old.svg") == b"old");
}

#[test]
fn what_users_bring_by_mistake_is_named() {
    let whole = example();
    assert_refused(b"", "empty");
    assert_refused(&whole[..whole.len() / 2], "cut short");
    assert_refused(&gzip(&whole)[..2000], "cut short");
    assert_refused(b"{\"segments\": [{\"device\": 0", "cut short");
    assert_refused(
        b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
        "git lfs pull",
    );
    assert_refused(b"PK\x03\x04\0\0archive/data.pkl", "torch.save checkpoint");
    assert_refused(
        b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.",
        "torch.save checkpoint",
    );
    assert_refused(
        &pickle(&json!({"loss": [0.5, 0.25]})),
        "a pickle of something else",
    );
    assert_refused(
        &pickle(&json!([{"name": "x"}])),
        "a pickle of something else",
    );
    assert_refused(b"(dp0\n.", "protocol 0 or 1");
    assert_refused(b"\xfd7zXZ\0", "xz file cannot be read: it is cut short");
    assert_refused(b"\x04\x22\x4d\x18", "lz4");
    assert_refused(
        b"HloModule jit_step, entry_computation_layout={}",
        "an XLA dump",
    );
    assert_refused(b"BufferAssignment:\nallocation 0: size 324", "an XLA dump");
    assert_refused(
        &gzip(b"\x0a\x04\x08\x01\x10\x02\x0a\x04\x08\x03\x10\x04\x12"),
        "memory.prof of JAX",
    );
    assert_refused(
        b"[[-1, 1, 512, 0], [9, 2, 1024, 4]]",
        "export_memory_timeline",
    );
    assert_refused(
        b"[[1800000000000000, 1800000000000009], [[0, 512], [0, 0]]]",
        "export_memory_timeline",
    );
    assert_refused(b"<html><body>hello</body></html>", "no snapshot inside");
    assert_refused(b"[2027-01-02 10:00] step 1", "not a memory snapshot");
    assert_refused(
        &std::fs::read(fixture("profiler/no-memory.json.gz")).unwrap(),
        "profile_memory=True",
    );
    assert_has!(
        Folder::with(&[]).run(&["missing.pickle"]).exits(5).error,
        "missing.pickle: cannot be read"
    );
}

#[test]
fn invalid_json_is_refused_with_its_cause_and_position() {
    assert_refused(
        b"{\"segments\": [] \"device_traces\": []}",
        "invalid at byte 16: expected `,`",
    );
    assert_refused(
        b"{\"segments\":\n  [None]}",
        "invalid at byte 16: expected value",
    );
    assert_refused(b"{'segments': []}", "invalid at byte 1");
}

#[test]
fn converted_line_endings_are_suspected() {
    let converted: Vec<u8> = example()
        .into_iter()
        .flat_map(|byte| {
            if byte == b'\n' {
                b"\r\n".to_vec()
            } else {
                vec![byte]
            }
        })
        .collect();
    assert_refused(&converted, "converting line endings");
}

#[test]
fn a_wrong_checksum_of_a_compressed_file_is_noticed() {
    let mut packed = gzip(&example());
    let checksum = packed.len() - 6;
    packed[checksum] ^= 1;
    assert_refused(&packed, "damaged");
}

#[test]
fn a_reference_to_code_is_refused_by_name() {
    assert_refused(
        b"\x80\x02ccollections\nOrderedDict\n)R.",
        "class or function (collections.OrderedDict)",
    );
    assert_refused(
        b"\x80\x04\x8c\x08datetime\x8c\x04date\x93.",
        "class or function (datetime.date)",
    );
}

#[test]
fn limits_are_refused_at_once() {
    assert_refused(
        &[b"\x80\x04", &[b'('; 200][..]].concat(),
        "levels of nesting",
    );
    assert_refused(&[b'['; 200], "levels of nesting");
    assert_refused(
        b"\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\x7fabc",
        "bytes in one string",
    );
    assert_refused(b"\x80\x04X\x00\x00\x10\x00abc", "cut short");
    assert_refused(b"\x80\x02]r\xff\xff\xff\x06.", "memo index");
    assert_refused(
        &zstd::encode_all(&[b"\x80\x04", &b"N0".repeat(40 << 20)[..]].concat()[..], 1).unwrap(),
        "times its size",
    );
    assert_refused(
        &[b"\x80\x04", &vec![b'N'; 17 << 20][..]].concat(),
        "values on the pickle's stack",
    );
    let huge = json!({"action": "alloc", "addr": 0, "size": u64::MAX});
    assert_refused(
        &pickle(&json!({"segments": [], "device_traces": [[huge, huge]]})),
        "bytes in all blocks",
    );
}

#[test]
fn cyclic_and_exponentially_shared_containers_cost_nothing() {
    assert_refused(b"\x80\x04]\x94h\x00a.", "something else");
    let doubling = (0..60).flat_map(|level| [b']', 0x94, b'(', b'h', level, b'h', level, b'e']);
    assert_refused(
        &[&b"\x80\x04]\x94"[..], &doubling.collect::<Vec<_>>(), b"."].concat(),
        "something else",
    );

    // One event, listed 3,000 times in a trace that is listed 3,000 times.
    let event = b"}\x94(\x8c\x06action\x8c\x05alloc\x8c\x04addrK\x01\x8c\x04sizeK\x01u";
    let trace = [&b"]\x94("[..], &b"h\x00".repeat(3000), b"e"].concat();
    let root = [
        &b"}(\x8c\x0ddevice_traces]("[..],
        &b"h\x01".repeat(3000),
        b"eu.",
    ]
    .concat();
    assert_refused(
        &[b"\x80\x04", &event[..], &trace, &root].concat(),
        "more events and blocks than the file has bytes",
    );
}

#[test]
fn one_event_listed_millions_of_times_is_refused_within_the_memory_cap() {
    let event =
        b"\x80\x04}\x94(\x8c\x06action\x8c\x05alloc\x8c\x04addrK\x01\x8c\x04sizeK\x01u}(\x8c\x0ddevice_traces](]";
    let batch = [&b"("[..], &b"h\x00".repeat(1000), b"e"].concat();
    let input = [&event[..], &batch.repeat(12_000), b"eu."].concat();
    assert_refused(&input, "the same few events");
    assert_refused(&gzip(&input), "past a limit");

    let spelled = br#"{"action":"alloc","addr":1,"size":1},"#.repeat(4_000_000);
    let input = [br#"{"device_traces":[["#, &spelled[..]].concat();
    assert_refused(
        &zstd::encode_all(&input[..], 1).unwrap(),
        "far more events than a file of its size",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn threads_of_thousands_of_nested_spans_fit_the_memory_cap() {
    let mut events = Vec::new();
    for thread in 0..4u64 {
        for depth in 0..5000u64 {
            let (name, start) = (
                format!("a.py({depth}): f{thread}"),
                thread * 100_000 + depth * 4,
            );
            events.push(json!({"ph": "X", "cat": "python_function", "name": name, "tid": thread, "ts": start, "dur": 50_000 - depth * 8}));
            let count = thread * 5000 + depth + 1;
            let args = json!({"Device Type": 1, "Addr": count * 512, "Bytes": 512, "Total Allocated": count * 512});
            events.push(json!({"ph": "i", "name": "[memory]", "tid": thread, "ts": start + 1, "args": args}));
        }
    }
    let folder = Folder::with(&[(
        "t.json",
        json!({"traceEvents": events}).to_string().as_bytes(),
    )]);
    let run = folder
        .shell("ulimit -v 1000000; stormlog-peak t.json -o p.svg -o p.json -o p.html")
        .exits(0);
    assert_has!(run.text(), "10,240,000 bytes in 20,000 blocks");
}

#[test]
fn one_long_source_trace_spliced_into_many_stacks_is_refused() {
    let text = "File \"m.py\", line 1, in f\n".repeat(1000);
    let mut input = [
        &b"\x80\x04X"[..],
        &(text.len() as u32).to_le_bytes(),
        text.as_bytes(),
        b"\x94}(\x8c\x0ddevice_traces](](",
    ]
    .concat();
    for line in 0..1000u16 {
        input.extend(
            b"}(\x8c\x06action\x8c\x05alloc\x8c\x04addrK\x01\x8c\x04sizeK\x01\x8c\x06frames](}(\x8c\x04name\x8c\x01f",
        );
        input.extend(
            [
                &b"\x8c\x11fx_original_traceh\x00\x8c\x04lineM"[..],
                &line.to_le_bytes(),
                b"ueu",
            ]
            .concat(),
        );
    }
    assert_refused(
        &[&input[..], b"eeu."].concat(),
        "more frames than the file has bytes",
    );
}

#[test]
fn a_stack_a_hundred_thousand_frames_deep_loses_its_middle() {
    let mut gpu = Allocator::default();
    gpu.frames = (0..100_000)
        .map(|line| json!({"name": "f", "filename": "a.py", "line": line % 7 + 1}))
        .collect();
    gpu.alloc(512);
    assert_has!(paths(&report(&gpu.pickle(), &[]))[0], ";[frames omitted];");
    sums::assert_every_format_adds_up(&gpu.pickle(), &[]);
}

fn samples() -> [Vec<u8>; 4] {
    let small = Training {
        steps: 3,
        annotated: true,
        ..Training::default()
    }
    .run(|gpu, _| gpu.oom(1 << 30, 0))
    .0;
    let trace = gunzip(&std::fs::read(fixture("profiler/leak.json.gz")).unwrap());
    [
        example(),
        small.snapshot(9).to_string().into_bytes(),
        std::fs::read(fixture("saved/version-1.pickle")).unwrap(),
        trace,
    ]
}

#[test]
fn cut_and_mutated_fixtures_never_panic() {
    let samples = samples();
    assert!(samples.iter().all(|sample| exercise(sample, 0)));
    let config = ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    // A digit or a small change keeps most files readable, so that the replay and the formats are reached.
    let edits = prop::collection::vec(
        (
            any::<prop::sample::Index>(),
            prop_oneof![any::<u8>(), b'0'..=b'9'],
        ),
        1..4,
    );
    proptest!(config, |(sample in 0..4usize, edits in edits, cut in any::<Option<prop::sample::Index>>(), variant in 0..100_000usize)| {
        let mut bytes = samples[sample].clone();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        exercise(&bytes, variant);
        if let Some(cut) = cut {
            let end = bytes.trim_ascii_end().len();
            prop_assert!(!exercise(&samples[sample][..cut.index(end - 1)], variant));
        }
    });
}

/// What the fuzzer's recipes build, each with words that show that its reader was reached.
fn recipes() -> Vec<(Vec<u8>, &'static str)> {
    let snapshot = Allocator::holding(&[("forward /p/net.py:7", 1 << 20)]).pickle();
    let described = |start: &str| [start.as_bytes(), b"\n", &snapshot].concat();
    let run = r#"{"version":2,"ended":"exit","steps":3,"peaks":[],"prediction":{"gpu":"t4","capacity":99999999}}"#;
    let names = r#"{"version":1,"classes":[{"filename":"/p/net.py","name":"forward","line":7,"class":"Net"}],"modules":[],"tensors":[],"devices":[]}"#;
    vec![
        (described(&format!("#r\n{run}")), "predict"),
        (described(&format!("#n\n{names}")), "Net.forward"),
        (described(&format!("#rtg\n{run}")), "rank1"),
        (described("#xzb"), "rank1"),
        (described("#cs"), "net.py:7"),
        (format!("#g\n{}", messages::full()).into(), "3.00 GiB"),
    ]
}

#[test]
fn mutated_archives_logs_and_keys_of_the_recorder_never_panic() {
    let recipes = recipes();
    for (input, words) in &recipes {
        let done = Run::of(command(&["-"]), &recipe::build(input)).exits(0);
        assert_has!(done.prose(), words);
    }
    let config = ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let byte = prop_oneof![any::<u8>(), b'0'..=b'9'];
    proptest!(config, |(sample in 0..recipes.len(), at in any::<prop::sample::Index>(), byte in byte, variant in 0..100_000usize)| {
        let mut input = recipes[sample].0.clone();
        *at.get_mut(&mut input) = byte;
        let bytes = recipe::build(&input);
        exercise(&bytes, variant);
        let done = Run::of(command(&[arguments(variant), &["-"]].concat()), &bytes);
        prop_assert!(done.code.is_some_and(|code| ORDERLY_EXITS.contains(&code)), "{}", done.error);
    });
}

//! A file gives the same result however it was written, saved or wrapped.

use base64::Engine;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::packing::gzip;
use crate::support::program::Training;
use crate::support::{Folder, example, paths, pickle, report, run};

/// Writes a pickle as either of PyTorch's writers does, which serde-pickle cannot: with a memo.
struct Writer {
    bytes: Vec<u8>,
    /// Python memoizes every container while it is empty and appends in batches. C++ does neither.
    like_python: bool,
    protocol: u8,
    /// Equal frames are written once, as in a real file.
    shares_frames: bool,
    memo: std::collections::HashMap<String, u32>,
    entries: u32,
}

impl Writer {
    fn dump(value: &Value, like_python: bool, protocol: u8, shares_frames: bool) -> Vec<u8> {
        let mut writer = Self {
            bytes: vec![0x80, protocol],
            like_python,
            protocol,
            shares_frames,
            memo: Default::default(),
            entries: 0,
        };
        writer.value(value);
        writer.bytes.push(b'.');
        writer.bytes
    }

    fn indexed(&mut self, [short, long]: [u8; 2], index: u32) {
        match u8::try_from(index) {
            Ok(index) => self.bytes.extend([short, index]),
            Err(_) => self
                .bytes
                .extend([&[long][..], &index.to_le_bytes()].concat()),
        }
    }

    fn put(&mut self, key: Option<String>) {
        if self.protocol >= 4 {
            self.bytes.push(0x94)
        } else {
            self.indexed(*b"qr", self.entries)
        }
        self.memo.extend(key.map(|key| (key, self.entries)));
        self.entries += 1;
    }

    fn value(&mut self, value: &Value) {
        let is_shared = value.is_string() || self.shares_frames && value.get("filename").is_some();
        let key = is_shared.then(|| value.to_string());
        if let Some(&index) = key.as_ref().and_then(|key| self.memo.get(key)) {
            return self.indexed(*b"hj", index);
        }
        match value {
            Value::Null => self.bytes.push(b'N'),
            Value::Bool(flag) => self.bytes.push(0x89 - u8::from(*flag)),
            Value::Number(number) => {
                let wide = number.as_i128().unwrap().to_le_bytes();
                let length = if self.like_python { 9 } else { 8 };
                self.bytes
                    .extend([&[0x8a, length][..], &wide[..length as usize]].concat());
            }
            Value::String(text) => {
                self.bytes.extend(
                    [
                        b"X",
                        &(text.len() as u32).to_le_bytes()[..],
                        text.as_bytes(),
                    ]
                    .concat(),
                );
                self.put(key);
            }
            Value::Array(items) => self.container(
                *b"]e",
                items.iter().map(|item| vec![item.clone()]).collect(),
                key,
            ),
            Value::Object(entries) => {
                // `frames` comes last, as in a real event.
                let mut pairs: Vec<_> = entries
                    .iter()
                    .map(|(key, value)| vec![json!(key), value.clone()])
                    .collect();
                pairs.sort_by_key(|pair| pair[0] == "frames");
                self.container(*b"}u", pairs, key);
            }
        }
    }

    fn container(&mut self, [open, close]: [u8; 2], items: Vec<Vec<Value>>, key: Option<String>) {
        self.bytes.push(open);
        if self.like_python {
            self.put(key.clone());
        }
        let batches: Vec<_> = if self.like_python {
            items.chunks(1000).collect()
        } else {
            vec![&items[..]]
        };
        for batch in batches {
            self.bytes.push(b'(');
            batch.iter().flatten().for_each(|item| self.value(item));
            self.bytes.push(close);
        }
        if !self.like_python && key.is_some() {
            self.put(key);
        }
    }
}

fn training(steps: usize) -> Value {
    Training {
        steps,
        annotated: true,
        ..Training::default()
    }
    .run(|_, _| {})
    .0
    .snapshot(0)
}

#[test]
fn every_writer_and_protocol_gives_the_same_report() {
    let snapshot = training(30);
    let expected = report(&pickle(&snapshot), &["--phases"]);
    for (like_python, protocol) in [(true, 2), (true, 3), (true, 4), (true, 5), (false, 2)] {
        for shares_frames in [true, false] {
            let input = Writer::dump(&snapshot, like_python, protocol, shares_frames);
            assert_eq!(
                report(&input, &["--phases"]),
                expected,
                "{like_python} {protocol} {shares_frames}"
            );
        }
    }
    assert_eq!(
        report(snapshot.to_string().as_bytes(), &["--phases"]),
        expected
    );
}

#[test]
fn a_trace_long_enough_for_the_helper_threads_is_read_whole() {
    let (gpu, _) = Training {
        steps: 2000,
        ..Training::default()
    }
    .run(|_, _| {});
    let input = Writer::dump(&gpu.snapshot(0), true, 4, true);
    assert!(input.len() > 5 << 20 && gpu.events.len() > 50_000);
    let event = gpu.events.len() - 20;
    assert_eq!(
        report(&input, &["--at", &event.to_string()])["breakdown"]["bytes"],
        gpu.counters[event][0]
    );
    assert_eq!(
        report(&input, &[])["breakdown"]["bytes"],
        gpu.counters
            .iter()
            .map(|counters| counters[0])
            .max()
            .unwrap()
    );
}

#[test]
fn containers_are_known_by_content() {
    let plain = example();
    let padded = base64::engine::general_purpose::STANDARD.encode([&plain[..], &[0, 0]].concat());
    let page = format!(
        "\r\n<!DOCTYPE html>\r\n<script>const local_files = [{{\"name\": \"s\", \"base64\": \"{padded}\"}}]</script>"
    );
    let two_members = [gzip(&plain[..1000]), gzip(&plain[1000..])].concat();
    let wrapped = [
        gzip(&plain),
        zstd::encode_all(&plain[..], 3).unwrap(),
        gzip(page.as_bytes()),
        page.into_bytes(),
        two_members,
    ];
    for (index, input) in wrapped.iter().enumerate() {
        assert_eq!(report(input, &[]), report(&plain, &[]), "container {index}");
    }
}

#[test]
fn json_may_have_a_byte_order_mark_and_any_spacing() {
    let snapshot = training(2);
    let spaced = format!(
        "\u{feff}\r\n {}",
        serde_json::to_string_pretty(&snapshot)
            .unwrap()
            .replace('\n', "\r\n\t")
    );
    let wide: Vec<u8> = spaced.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [spaced.as_bytes(), &wide] {
        assert_eq!(report(input, &[]), report(&pickle(&snapshot), &[]));
    }
}

#[test]
fn a_bare_list_of_legacy_segments_is_the_state_at_the_dump() {
    let occupant = json!({"addr": 4608, "real_size": 1000, "frames": [{"filename": "/p/a.py", "line": 3, "name": "f"}]});
    let dead = json!({"addr": 4096, "real_size": 9, "frames": []});
    let blocks = json!([{"size": 512, "state": "inactive", "history": [dead]}, {"size": 1024, "state": "active_allocated", "history": [occupant, dead]}]);
    let report = report(
        &pickle(
            &json!([{"device": 1, "address": 4096, "total_size": 1536, "segment_type": "small", "blocks": blocks}]),
        ),
        &[],
    );
    assert_eq!(
        report["files"][0]["devices"][0]["peaks"],
        json!({"allocated": 1024, "active": 1024, "requested": 1000, "reserved": 1536})
    );
    assert_eq!(
        (
            &report["breakdown"]["allocations"][0]["address"],
            paths(&report)
        ),
        (&json!("0x1200"), vec!["f a.py:3".into()])
    );
}

#[test]
fn addresses_above_two_to_the_63_survive_both_writers() {
    let text = Allocator::holding(&[("f /p/a.py:1", 512)])
        .snapshot(0)
        .to_string();
    let snapshot = serde_json::from_str(&text.replace(
        &0x7f00_0000_0000u64.to_string(),
        &0xff00_0000_0000_0000u64.to_string(),
    ))
    .unwrap();
    for like_python in [true, false] {
        let report = report(&Writer::dump(&snapshot, like_python, 2, true), &[]);
        assert_eq!(
            report["breakdown"]["allocations"][0]["address"],
            "0xff00000000000000"
        );
    }
}

#[test]
fn unknown_keys_and_actions_and_missing_times_change_no_figure() {
    let mut snapshot = training(1);
    let expected = report(&pickle(&snapshot), &[])["breakdown"]["tree"].clone();
    snapshot["host_traces"] = json!([{"action": "alloc", "addr": 1, "size": 99}]);
    let trace = snapshot["device_traces"][0].as_array_mut().unwrap();
    for event in trace.iter_mut() {
        event.as_object_mut().unwrap().remove("time_us");
        event["new"] = json!({"nested": [1.5, null, "x", [[]], {"size": 1}], "pair": [1, 2]});
    }
    trace.push(json!({"action": "teleport"}));
    assert_eq!(
        report(&pickle(&snapshot), &[])["breakdown"]["tree"],
        expected
    );
}

#[test]
fn the_profiler_converters_blocks_are_not_rounded_and_its_categories_win() {
    let event = |action, address, size, category| json!({"action": action, "addr": address, "size": size, "stream": 0, "frames": [], "category": category});
    let trace = [
        event("alloc", 64, 10, "optimizer_state"),
        event("alloc", 128, 20, "input"),
        event("free_requested", 128, 20, ""),
        event("free_completed", 128, 20, ""),
    ];
    let segment = json!({"device": 0, "address": 64, "total_size": 84, "blocks": [{"size": 10, "state": "active_allocated", "requested_size": 10}]});
    let report = report(
        &pickle(&json!({"segments": [segment], "device_traces": [trace]})),
        &[],
    );
    assert_eq!(
        report["breakdown"]["categories"],
        json!({"input": 20, "optimizer": 10})
    );
    // The converter's last trace is the CPU's, and its segment is made up.
    let device = &report["files"][0]["devices"][0];
    assert_eq!(
        (&device["device"], &device["peaks"]["reserved"]),
        (&json!("cpu"), &Value::Null)
    );
}

#[test]
fn an_empty_snapshot_has_no_breakdown() {
    let input = pickle(&json!({"segments": [], "device_traces": [[], []]}));
    assert!(report(&input, &[])["breakdown"].is_null());
    assert_has!(run(&input, &[]).prose(), "no device memory");
    let pinned = json!({"segments": [], "device_traces": [[]], "host_traces": [{"action": "alloc", "addr": 1, "size": 9}]});
    assert_has!(
        run(&pickle(&pinned), &[]).prose(),
        "pinned host memory only"
    );
}

/// A block is freed, and then a named one takes its address.
fn indexed_snapshot() -> (Vec<u8>, String) {
    let mut gpu = Allocator::default();
    let earlier = gpu.at("earlier /p/a.py:1").alloc(4096);
    gpu.free(earlier);
    let address = gpu.at("later /p/a.py:2").alloc(1024);
    let view = |shape: &[u64], size| json!({"shape": shape, "dtype": "torch.float32", "size_bytes": size, "requires_grad": true, "is_leaf": true});
    let storage = json!({"storage_ptr_int": address, "names": ["net.fc.w", "w"], "tensors": [view(&[16], 64), view(&[16, 16], 1024)]});
    (
        gpu.pickle(),
        serde_json::to_string_pretty(
            &json!({"device_index": 0, "attributed_storage_pointers": [storage]}),
        )
        .unwrap(),
    )
}

#[test]
fn a_tensor_name_goes_only_to_the_last_occupant_of_its_address() {
    let (snapshot, index) = indexed_snapshot();
    let saved_on_windows = format!("\u{feff}{}", index.replace('\n', "\r\n"));
    let folder = Folder::with(&[
        ("dump/s.pickle", &snapshot),
        (
            "dump/cuda_tensor_attribution.json",
            saved_on_windows.as_bytes(),
        ),
    ]);
    let first = |at| {
        folder
            .run(&["dump/s.pickle", "--format", "json", "--at", at])
            .exits(0)
            .json()["breakdown"]["allocations"][0]
            .clone()
    };
    assert!(first("peak")["tensor"].is_null());
    assert_eq!(
        first("end")["tensor"],
        json!({"name": "net.fc.w", "shape": [16, 16], "dtype": "torch.float32"})
    );
    assert_eq!(first("end")["category"], "parameter");
    assert_has!(
        folder
            .run(&["dump", "--at", "end", "--by", "tensor"])
            .text(),
        "net.fc.w [16, 16] torch.float32 › later a.py:2"
    );
}

#[test]
fn an_index_of_another_device_names_nothing_and_a_broken_one_loses_no_report() {
    let (snapshot, index) = indexed_snapshot();
    let other = index.replace("\"device_index\": 0", "\"device_index\": 1");
    let folder = Folder::with(&[
        ("s.pickle", &snapshot),
        ("other.json", other.as_bytes()),
        ("cuda_tensor_attribution.json", b"{"),
    ]);
    assert!(
        !folder
            .run(&[
                "s.pickle",
                "--at",
                "end",
                "--tensors",
                "other.json",
                "--by",
                "tensor"
            ])
            .exits(0)
            .text()
            .contains("net.fc")
    );
    assert_has!(
        folder.run(&["s.pickle"]).exits(0).prose(),
        "Tensor names are left out"
    );
    assert_has!(
        folder
            .run(&["s.pickle", "--tensors", "cuda_tensor_attribution.json"])
            .exits(5)
            .error,
        "not a Stormlog tensor index"
    );
}

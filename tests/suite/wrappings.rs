//! Snapshots are found in whatever people save them in: archives, lists, dicts, objects and appended dumps.

use std::io::{Cursor, Write};

use serde_json::{Value, json};
use stormlog_peak::{Analysis, ReadError};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::packing::{bzip2, gzip, tar, torch_save, with_ordered_dict, xz, zip};
use crate::support::program::Training;
use crate::support::{Folder, MIB, example, pickle, report};

fn rank(mebibytes: u64) -> Value {
    Allocator::holding(&[(&format!("f{mebibytes} /p/a.py:1"), mebibytes * MIB)]).snapshot(0)
}

/// The name and allocated peak, in MiB, of each recording that the input holds.
fn peaks(input: &[u8]) -> Vec<(String, u64)> {
    let report = Folder::with(&[("in", input)])
        .run(&["in", "--format", "json"])
        .exits(0)
        .json();
    let row = |file: &Value| {
        (
            file["path"].as_str().unwrap().to_owned(),
            file["devices"][0]["peaks"]["allocated"].as_u64().unwrap() / MIB,
        )
    };
    report["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

#[test]
fn one_wrapped_snapshot_gives_the_report_of_a_plain_one() {
    let snapshot = Training {
        steps: 3,
        annotated: true,
        ..Training::default()
    }
    .run(|_, _| {})
    .0
    .snapshot(0);
    let plain = pickle(&snapshot);
    let mut long_window = zstd::Encoder::new(Vec::new(), 3).unwrap();
    long_window.window_log(31).unwrap();
    long_window.write_all(&plain).unwrap();
    let not_finite = snapshot.to_string().replacen(
        '{',
        r#"{"loss": NaN, "name": "NaN", "range": [-Infinity, Infinity], "#,
        1,
    );
    let old_checkpoint = [
        &b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\x02M\xe9\x03.\x80\x02}."[..],
        &plain,
        b"\x80\x02].the tensors' bytes",
    ];
    let wrapped = [
        ("xz", xz(&plain)),
        ("bzip2", bzip2(&plain)),
        ("zstd --long=31", long_window.finish().unwrap()),
        ("torch.save", torch_save(&plain)),
        ("gzip of torch.save", gzip(&torch_save(&plain))),
        ("the old torch.save", old_checkpoint.concat()),
        ("OrderedDict", with_ordered_dict(&plain)),
        (
            "a dict",
            pickle(&json!({"step": 3, "snapshot": snapshot, "segments": 7})),
        ),
        (
            "a list in a dict in JSON",
            json!({"schema": 1, "ranks": [snapshot]})
                .to_string()
                .into_bytes(),
        ),
        (
            "an object",
            [
                b"\x80\x02c__main__\nRun\n)\x81}X\x01\0\0\0s",
                &plain[2..plain.len() - 1],
                b"sb.",
            ]
            .concat(),
        ),
        (
            "after a header",
            [pickle(&json!({"step": 3})), plain.clone()].concat(),
        ),
        (
            "numpy.save",
            [&b"\x93NUMPY\x01\0\x0a\0{'descr': '|O'}\n"[..], &plain].concat(),
        ),
        ("NaN", not_finite.into_bytes()),
    ];
    for (how, input) in wrapped {
        assert_eq!(
            report(&input, &["--phases"]),
            report(&plain, &["--phases"]),
            "{how}"
        );
    }
}

#[test]
fn each_of_several_snapshots_in_one_file_is_a_rank() {
    let (small, large) = (rank(20), rank(40));
    let files = [
        ("a list", pickle(&json!([small, large]))),
        ("a dict", pickle(&json!({"rank0": small, "rank1": large}))),
        (
            "lists of segments",
            pickle(&json!([small["segments"], large["segments"]])),
        ),
        (
            "appended pickles",
            [pickle(&small), pickle(&large)].concat(),
        ),
        (
            "JSON lines",
            format!("{small}\r\n{{\"step\": 2}}\r\n{large}\r\n").into_bytes(),
        ),
        (
            "indented JSON",
            format!("{small:#}\n{large:#}").into_bytes(),
        ),
        (
            "concatenated gzip",
            [gzip(&pickle(&small)), gzip(&pickle(&large))].concat(),
        ),
    ];
    for (how, input) in files {
        assert_eq!(
            peaks(&input),
            [("in[0]".into(), 20), ("in[1]".into(), 40)],
            "{how}"
        );
    }
}

#[test]
fn a_snapshot_in_a_list_is_not_changed_by_its_neighbours() {
    let native =
        Allocator::holding(&[("f /other/train.py:1 > at::_ops::mm::call()", 512)]).snapshot(0);
    let training = Training {
        steps: 3,
        python_only: true,
        annotated: true,
        ..Training::default()
    };
    let python_only = training.run(|_, _| {}).0.snapshot(0);
    let (together, alone) = (
        report(&pickle(&json!([native, python_only])), &[]),
        report(&pickle(&python_only), &[]),
    );
    for key in ["tree", "categories", "phase", "allocations"] {
        assert_eq!(together["breakdown"][key], alone["breakdown"][key], "{key}");
    }
}

#[test]
fn a_cut_dump_after_a_whole_one_is_named() {
    let input = [pickle(&rank(20)), pickle(&rank(40))[..30].to_vec()].concat();
    let run = Folder::with(&[("s.pickle", &input)])
        .run(&["s.pickle"])
        .exits(5);
    assert_has!(run.error, "cut short");
    assert_has!(run.text(), "left out: s.pickle[1]");
}

#[test]
fn an_archive_is_read_as_a_folder() {
    let members: [(&str, &[u8]); 5] = [
        ("./job/rank10.pickle.gz", &gzip(&pickle(&rank(60)))),
        ("./job/rank2.pt", &torch_save(&pickle(&rank(40)))),
        ("./.cache/rank1.pickle", &pickle(&rank(20))),
        ("./job/train.log", b"[step 1] loss"),
        ("__MACOSX/._rank1.pickle", b"\0\x05\x16\x07"),
    ];
    let expected = [
        ("rank1.pickle".into(), 20),
        ("rank2.pt".into(), 40),
        ("rank10.pickle.gz".into(), 60),
    ];
    for input in [
        zip(&members),
        tar(&members),
        gzip(&tar(&members)),
        xz(&tar(&[("inner.zip", &zip(&members))])),
    ] {
        assert_eq!(peaks(&input), expected);
        let folder = Folder::with(&[("in", &input)]);
        assert_has!(
            folder.run(&["in", "--out-dir", "out"]).exits(0).prose(),
            "Beyond the median rank (rank2.pt"
        );
        assert_has!(folder.text("out/rank1/peak.txt"), "f20 a.py:1");
    }
    let others = Folder::with(&[("in.zip", &zip(&members[3..]))])
        .run(&["in.zip"])
        .exits(5);
    assert_has!(others.error, "an archive of other files");
}

#[test]
fn a_tensor_index_in_an_archive_is_used_wherever_it_comes() {
    let index = json!({"attributed_storage_pointers": [{"storage_ptr": "0x7f0000000000", "names": ["net.weight"]}]});
    let (snapshot, index) = (pickle(&rank(20)), index.to_string());
    let members = [
        ("dump/cuda_allocator_snapshot.pickle", &snapshot[..]),
        ("dump/cuda_tensor_attribution.json", index.as_bytes()),
    ];
    for input in [tar(&members), tar(&[members[1], members[0]])] {
        assert_eq!(
            report(&input, &[])["breakdown"]["allocations"][0]["tensor"]["name"],
            "net.weight"
        );
    }
}

#[test]
fn a_snapshot_beside_a_call_is_refused_and_nothing_runs() {
    let plain = example();
    let input = [
        b"\x80\x02](cos\nsystem\nX\x09\0\0\0touch ran\x85R",
        &plain[2..plain.len() - 1],
        b"e.",
    ]
    .concat();
    let folder = Folder::with(&[("job/s.bin", &input)]);
    assert_has!(
        folder.run(&["job"]).exits(5).error,
        "would call a Python class or function (os.system)"
    );
    assert_eq!(folder.names(), ["job"]);
}

#[test]
fn the_library_opens_one_recording_or_all() {
    let both = pickle(&json!([rank(20), rank(40)]));
    assert!(matches!(
        Analysis::read("both", Cursor::new(&both)),
        Err(ReadError::Several(2))
    ));
    let folder = Folder::with(&[("both.pickle", &both)]);
    let all = Analysis::open_all(folder.path("both.pickle")).unwrap();
    assert_eq!(
        all.iter().map(Analysis::name).collect::<Vec<_>>(),
        ["both.pickle[0]", "both.pickle[1]"]
    );
}

#[test]
fn json_that_compresses_thousands_of_times_is_read() {
    let mut gpu = Allocator::default();
    gpu.frames = (0..200)
        .map(|line| json!({"name": "f".repeat(150), "filename": "/p/a.py", "line": line + 1}))
        .collect();
    for _ in 0..700 {
        let block = gpu.alloc(512);
        gpu.free(block);
    }
    let text = gpu.snapshot(0).to_string();
    let packed = zstd::encode_all(text.as_bytes(), 9).unwrap();
    assert!(
        text.len() > (32 << 20) + 1300 * packed.len(),
        "{} of {}",
        packed.len(),
        text.len()
    );
    assert_eq!(report(&packed, &[])["breakdown"]["bytes"], 512);
}

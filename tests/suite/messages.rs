//! Verdicts on PyTorch's error messages. The figures are made up, and the wordings are PyTorch's.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::packing::gzip;
use crate::support::{Folder, MIB, Run, command, example, run};

const GIB: u64 = 1024 * MIB;

/// The wording of PyTorch 2.1 and later, on a device of 40 GiB. `holders` lists its processes.
pub fn modern(request: &str, free: &str, holders: &str, allocated: &str, cached: &str) -> String {
    format!(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {request}. GPU 1 has a total capacity of 40.00 \
         GiB of which {free} is free. {holders}Of the allocated memory {allocated} is allocated by PyTorch, and \
         {cached} is reserved by PyTorch but unallocated. If reserved but unallocated memory is large try setting it."
    )
}

fn ours(size: &str) -> String {
    format!("Including non-PyTorch memory, this process has {size} memory in use. ")
}

fn other(size: &str) -> String {
    format!("Process 4242 has {size} memory in use. ")
}

/// A full device, on which every part has a size of its own.
pub fn full() -> String {
    let holders = other("2.00 GiB") + &ours("37.25 GiB");
    modern(
        "3.00 GiB",
        "768.00 MiB",
        &holders,
        "36.00 GiB",
        "256.00 MiB",
    )
}

pub fn ooms(log: &[u8]) -> Vec<Value> {
    let report = run(log, &["--format", "json"]).json();
    let devices = report["files"][0]["devices"].as_array().unwrap();
    devices
        .iter()
        .flat_map(|device| device["ooms"].as_array().unwrap().clone())
        .collect()
}

#[track_caller]
pub fn oom(log: &str) -> Value {
    let mut all = ooms(log.as_bytes());
    assert_eq!(all.len(), 1, "{log}");
    all.remove(0)
}

#[track_caller]
fn assert_judged(log: &str, cause: &str, words: &[&str]) -> Value {
    let oom = oom(log);
    assert_eq!(oom["cause"], cause, "{oom}");
    for words in words {
        assert_has!(format!("{} {}", oom["verdict"], oom["advice"]), words);
    }
    oom
}

fn parts(oom: &Value) -> Value {
    let keys = [
        "allocated",
        "cached",
        "outside_pytorch",
        "other_processes",
        "unattributed",
        "device_free",
    ];
    keys.iter()
        .map(|&key| json!(oom[key].as_u64().map(|bytes| bytes / MIB)))
        .collect()
}

#[test]
fn the_parts_of_the_device_add_up() {
    let oom = assert_judged(&full(), "capacity", &["2.00 GiB short", "Use less memory"]);
    assert_eq!(parts(&oom), json!([36864, 256, 1024, 2048, 0, 768]));
    assert_eq!(
        (&oom["size"], &oom["device_total"]),
        (&json!(3 * GIB), &json!(40 * GIB))
    );
    assert!(
        run(full().as_bytes(), &[])
            .text()
            .ends_with("\n  stormlog-peak run --gpu a100-40gb YOUR_SCRIPT.py\n")
    );
}

#[test]
fn a_device_that_is_mostly_someone_elses_is_no_fragmentation() {
    let with = |holders: &str| modern("1.00 GiB", "512.00 MiB", holders, "6.00 GiB", "2.00 GiB");
    let listed = with(&(other("31.00 GiB") + &ours("8.50 GiB")));
    assert_judged(
        &listed,
        "other_processes",
        &["held 31.0 GiB of the device's 40.0 GiB", "nvidia-smi"],
    );
    let unlisted = assert_judged(&with(&ours("8.50 GiB")), "other_processes", &["31.0 GiB"]);
    assert_eq!(unlisted["unattributed"], 31 * GIB);
    assert_judged(
        &with(&ours("39.50 GiB")),
        "outside_pytorch",
        &["by this process itself", "JAX"],
    );
    let unknown = with(&other("17179869184.00 GiB"));
    assert_judged(
        &unknown,
        "outside_pytorch",
        &["other processes or by this one's context"],
    );
}

#[test]
fn in_a_container_this_process_is_known_only_if_one_is_large_enough() {
    let with = |a, b, allocated| {
        parts(&oom(&modern(
            "2.00 GiB",
            "1.00 GiB",
            &(other(a) + &other(b)),
            allocated,
            "0 bytes",
        )))
    };
    assert_eq!(
        with("9.00 GiB", "30.00 GiB", "29.00 GiB"),
        json!([29696, 0, 1024, 9216, 0, 1024])
    );
    assert_eq!(
        with("9.00 GiB", "30.00 GiB", "8.00 GiB"),
        json!([8192, 0, null, 9216, 22528, 1024])
    );
    assert_eq!(
        with("1.00 GiB", "2.00 GiB", "35.00 GiB"),
        json!([35840, 0, null, 3072, 1024, 1024])
    );
}

#[test]
fn each_cause_has_its_own_advice() {
    let with =
        |request, free, holders: &str| modern(request, free, holders, "20.00 GiB", "6.00 GiB");
    assert_judged(
        &with("16.00 GiB", "13.00 GiB", ""),
        "fragmentation",
        &["expandable_segments:True"],
    );
    assert_judged(
        &with("19.00 GiB", "13.00 GiB", ""),
        "unknown",
        &["rounded figures"],
    );
    assert_judged(
        &with("39.50 GiB", "13.00 GiB", ""),
        "capacity",
        &["39.0 GiB within", "that one tensor"],
    );
    assert_judged(
        &with("90.00 GiB", "13.00 GiB", ""),
        "capacity",
        &["40.0 GiB of the whole device"],
    );
    assert_judged(
        &with("17179869184.00 GiB", "13.00 GiB", ""),
        "capacity",
        &["a mistake"],
    );
    assert_judged(
        &with("8.00 GiB", "13.00 GiB", ""),
        "limit",
        &["names no memory fraction"],
    );
    let fraction = "28.00 GiB allowed; ";
    assert_judged(
        &with("8.00 GiB", "13.00 GiB", fraction),
        "limit",
        &["allows this process 28.0 GiB", "Raise"],
    );
    assert_judged(
        &with("25.00 GiB", "13.00 GiB", fraction),
        "capacity",
        &["only 28.0 GiB"],
    );
}

#[test]
fn what_is_called_allocated_in_private_pools_is_unused() {
    let log = modern("4.00 GiB", "1.00 GiB", "", "38.00 GiB", "0 bytes").replace(
        "PyTorch, and",
        "PyTorch, with 5.00 GiB allocated in private pools (e.g., CUDA Graphs), and",
    );
    let oom = assert_judged(&log, "private_pools", &["5.00 GiB unused"]);
    assert_eq!(
        (&oom["allocated"], &oom["reserved"]),
        (&json!(33 * GIB), &json!(38 * GIB))
    );
}

#[test]
fn older_wordings_give_the_same_figures_but_no_processes() {
    let start = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 16.00 GiB total capacity; \
                 11.00 GiB already allocated; 1024.00 KiB free;";
    for end in [
        "4.00 GiB cached)",
        "15.00 GiB reserved in total by PyTorch)",
        "15.90 GiB allowed; 15.00 GiB reserved in total by PyTorch) If reserved memory is >> allocated memory",
    ] {
        let oom = assert_judged(
            &format!("{start} {end}"),
            "fragmentation",
            &["max_split_size_mb"],
        );
        assert_eq!(parts(&oom), json!([11264, 4096, null, null, 1023, 1]));
    }
}

#[test]
fn the_spellings_of_other_versions_and_backends_are_read() {
    assert_eq!(oom(&full().replace("capacity", "capacty")), oom(&full()));
    let control = run(full().replace("GPU 1", "GPU \u{3}").as_bytes(), &[]);
    assert_has!(control.text(), "standard input · device 3");
    let rocm = modern("4.00 GiB", "1.00 GiB", "", "30.00 GiB", "8.00 GiB").replace("CUDA", "HIP");
    let oom = assert_judged(&rocm, "fragmentation", &["PYTORCH_HIP_ALLOC_CONF"]);
    assert_eq!(oom["command"], "stormlog-peak run YOUR_SCRIPT.py");
}

#[test]
fn figures_that_are_missing_or_impossible_are_not_built_on() {
    let cut = assert_judged(
        "CUDA out of memory. Tried to allocate 20.00 MiB. GPU \nnext line",
        "unknown",
        &["lacks"],
    );
    assert_eq!(
        (&cut["size"], &cut["device_free"]),
        (&json!(20 * MIB), &Value::Null)
    );
    let spilled = modern(
        "2.00 GiB",
        "0 bytes",
        &ours("17179869184.00 GiB"),
        "55.00 GiB",
        "0 bytes",
    );
    assert_eq!(
        parts(&oom(&spilled)),
        json!([56320, 0, null, null, null, 0])
    );
    let sizes = ["0 bytes", "17179869184.00 GiB", "9999999999.99 GiB"];
    for (a, b) in sizes.iter().flat_map(|a| sizes.map(|b| (a, b))) {
        let log = modern(a, b, &(other(a) + &other(b)), a, b) + &modern(b, a, &ours(b), a, a);
        run((log.replace("40.00 GiB", a) + &log).as_bytes(), &[]);
    }
}

#[test]
fn look_alikes_get_a_sentence_of_their_own() {
    let asynchronous = "Allocation on device 0 would exceed allowed memory. (out of memory)\nCurrently allocated     : \
        7.00 GiB\nRequested               : 2.00 GiB\nDevice limit            : 8.00 GiB\nFree (according to CUDA): 0 bytes\n\
        PyTorch limit (set by user-supplied memory fraction)\n                        : 17179869184.00 GiB";
    let mps = "MPS backend out of memory (MPS allocated: 8.00 GB, other allocations: 1.00 GB, max allowed: 9.07 GB). \
        Tried to allocate 256 bytes on shared pool.";
    for (log, cause, words) in [
        (
            "RuntimeError: CUDA error: out of memory",
            "unknown",
            "The driver itself",
        ),
        (
            "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
            "unknown",
            "cuBLAS",
        ),
        (
            "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes.",
            "capacity",
            "main memory",
        ),
        (
            "CUDA out of memory. Tried to allocate more than 1EB memory.",
            "capacity",
            "a mistake",
        ),
        (asynchronous, "capacity", "Tensors held 7.00 GiB"),
        (mps, "limit", "allows it 9.07 GiB"),
    ] {
        assert_judged(log, cause, &[words]);
    }
}

#[test]
fn text_that_only_mentions_memory_is_refused() {
    for text in [
        "step 1\nstep 2\n",
        "[INFO] lower the batch to avoid CUDA out of memory",
        "    if \"CUDA error: out of memory\" in str(error):",
        "We Tried to allocate 2.00 GiB of disk",
    ] {
        let refused = Run::of(command(&["-"]), text.as_bytes()).exits(5);
        assert_has!(refused.error, "holds no out-of-memory message");
    }
}

#[test]
fn the_message_may_be_compressed_or_be_the_argument() {
    let (text, packed) = (full(), gzip((full() + &"\nstep".repeat(9000)).as_bytes()));
    let folder = Folder::with(&[
        ("job.log.gz", &packed),
        ("cut.gz", &packed[..packed.len() - 9]),
    ]);
    let words: Vec<&str> = text.split(' ').collect();
    for arguments in [&["job.log.gz"][..], &["cut.gz"], &[&text], &words] {
        assert_has!(folder.run(arguments).exits(0).prose(), "2.00 GiB short");
    }
    assert_has!(folder.run(&["cut.gz"]).prose(), "cut.gz is cut short");
}

#[test]
fn what_needs_a_recording_is_refused() {
    let folder = Folder::with(&[("job.log", full().as_bytes()), ("s.pickle", &example())]);
    assert_has!(
        folder
            .run(&["job.log", "--budget", "900GiB"])
            .exits(2)
            .error,
        "the gate is not passed"
    );
    assert_has!(
        folder.run(&["job.log", "-o", "a.svg"]).exits(2).error,
        "no allocations to draw"
    );
    folder.run(&["job.log", "--by", "module"]).exits(2);
    folder.run(&["job.log", "--device", "0"]).exits(2);
    folder.run(&["job.log", "--device", "1"]).exits(0);
    for arguments in [
        &["leaks", "job.log"][..],
        &["diff", "s.pickle", "job.log", "--max-increase", "900GiB"],
        &["s.pickle", "job.log", "--budget", "900GiB"],
    ] {
        assert_has!(
            folder.run(arguments).exits(5).error,
            "job.log: it holds an out-of-memory message"
        );
    }
    assert_eq!(folder.names(), ["job.log", "s.pickle"]);
}

#[test]
fn a_log_among_snapshots_changes_nothing() {
    let folder = Folder::with(&[("dumps/s.pickle", &example())]);
    let arguments = ["dumps", "--format", "json", "--budget", "900GiB"];
    let before = folder.run(&arguments).exits(0).text();
    folder.write("dumps/job.log", format!("[rank0]: {}", full()).as_bytes());
    let after = folder.run(&arguments).exits(0);
    assert_eq!((after.text(), after.error), (before, String::new()));
}

#[test]
fn of_several_logs_only_one_need_hold_a_message() {
    let folder = Folder::with(&[("0.log", b"fine"), ("1.log", full().as_bytes())]);
    let text = folder.run(&["0.log", "1.log"]).exits(0).prose();
    assert_has!(text, "1.log · device 1");
    assert_has!(text, "No out-of-memory message was found in 1 other file.");
    folder.run(&["1.log", "missing.log"]).exits(5);
}

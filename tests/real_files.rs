//! Real snapshots that other people published, with their right answers in `expected.json`.
//! `STORMLOG_PEAK_SNAPSHOTS` names their folder, beside which `traces` holds real profiler traces. Without it these tests are reported as ignored.

#[path = "suite/support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};
use support::{Folder, Run, notes, report, run, sums};

fn folder() -> Option<PathBuf> {
    std::env::var_os("STORMLOG_PEAK_SNAPSHOTS").map(PathBuf::from)
}

fn read(name: &str) -> Vec<u8> {
    std::fs::read(folder().unwrap().join(name)).unwrap()
}

/// The name of each real profiler trace, with its allocated and reserved peaks if it has a GPU's.
const TRACES: [(&str, Option<[u64; 2]>); 4] = [
    (
        "../traces/h100-bert.json.gz",
        Some([101_305_344, 121_634_816]),
    ),
    (
        "../traces/mi300-qwen.json.gz",
        Some([2_219_047_936, 2_533_359_616]),
    ),
    (
        "../traces/vllm-graph-capture.json.gz",
        Some([192_270_390_784, 193_640_529_920]),
    ),
    ("../traces/gpu-run-cpu-events-only.json.gz", None),
];
/// Its author cut it down, so it has no right figures.
const INCONSISTENT: &str = "edited-inconsistent.pickle";

fn expected_figures() -> serde_json::Map<String, Value> {
    let expected: serde_json::Map<String, Value> =
        serde_json::from_slice(&read("expected.json")).unwrap();
    assert!(!expected.is_empty());
    expected
}

fn check_each<'a>(names: impl Iterator<Item = &'a str>, check: impl Fn(&str, &[u8])) {
    for name in names {
        let passes =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(name, &read(name))));
        assert!(passes.is_ok(), "in {name}");
    }
}

/// Runs `check` on every snapshot and trace, with its name and bytes.
fn each_file(check: impl Fn(&str, &[u8])) {
    let snapshots = expected_figures();
    check_each(
        snapshots
            .keys()
            .map(String::as_str)
            .chain([INCONSISTENT])
            .chain(TRACES.map(|(name, _)| name)),
        check,
    );
}

/// The snapshot `s` after some lines of Python, which keeps the sharing of the original.
fn edited(name: &str, edit: &str) -> Vec<u8> {
    let mut python = Command::new("python3");
    python.args(["-c", &format!("import pickle, re, sys\ns = pickle.load(sys.stdin.buffer)\nprotocol = 4\n{edit}\npickle.dump(s, sys.stdout.buffer, protocol)")]);
    Run::of(python, &read(name)).exits(0).bytes
}

fn figures_are_as_expected() {
    let expected = expected_figures();
    check_each(expected.keys().map(String::as_str), |name, input| {
        let devices = expected[name]["devices"].as_array().unwrap();
        assert_eq!(
            report(input, &[])["files"][0]["devices"]
                .as_array()
                .unwrap()
                .len(),
            devices.len()
        );
        for (index, expected) in devices.iter().enumerate() {
            let report = report(input, &["--device", &expected["device"].to_string()]);
            let device = &report["files"][0]["devices"][index];
            assert_eq!(
                (&device["events"], &device["peaks"]),
                (&expected["events"], &expected["peaks"])
            );
            assert_eq!(
                (
                    &report["breakdown"]["event"],
                    &report["breakdown"]["blocks"]
                ),
                (&expected["peak_event"], &expected["blocks_at_peak"])
            );
            let figures = |ooms: &Value| -> Vec<_> {
                ooms.as_array()
                    .unwrap()
                    .iter()
                    .map(|oom| {
                        ["event", "size", "device_free", "allocated", "reserved"]
                            .map(|key| oom[key].clone())
                    })
                    .collect()
            };
            assert_eq!(figures(&device["ooms"]), figures(&expected["ooms"]));
            assert!(
                !notes(&report).contains("inconsistent"),
                "{}",
                notes(&report)
            );
        }
    });
}

fn the_edited_file_is_called_inconsistent() {
    assert_has!(
        notes(&report(&read(INCONSISTENT), &[])),
        "The file is inconsistent"
    );
}

fn traces_peak_at_their_largest_totals_and_one_without_gpu_memory_passes_no_gate() {
    for (name, expected) in TRACES {
        let gate = Folder::with(&[("trace", &read(name))])
            .run(&["trace", "--budget", "1TiB", "--format", "json"]);
        let report = gate.exits(if expected.is_some() { 0 } else { 2 }).json();
        let peaks = &report["files"][0]["devices"][0]["peaks"];
        match expected {
            Some(expected) => {
                assert_eq!(
                    [&peaks["allocated"], &peaks["reserved"]],
                    expected.map(Value::from).each_ref()
                )
            }
            None => assert_has!(notes(&report), "GPU memory was not recorded"),
        }
    }
}

fn every_format_adds_up_and_a_saved_state_reads_back() {
    each_file(|_, input| {
        sums::assert_every_format_adds_up(input, &[]);
        support::assert_saves_whole(input, &[]);
    });
}

fn reserved_bytes_are_accounted_for() {
    check_each(expected_figures().keys().map(String::as_str), |_, input| {
        let breakdown = &report(input, &["--metric", "reserved"])["breakdown"];
        let parts = breakdown["reserved"].as_object().map(|parts| {
            parts
                .values()
                .map(|bytes| bytes.as_u64().unwrap())
                .sum::<u64>()
        });
        assert_eq!(parts, breakdown["bytes"].as_u64());
    });
}

fn the_text_fits_a_screen_and_leads_to_user_code() {
    each_file(|name, input| {
        let text = run(input, &[]).text();
        assert!(
            text.lines().count() <= 50 && text.lines().all(|line| line.chars().count() <= 100),
            "{text}"
        );
        for noise in [
            "??",
            "_call_impl",
            "runpy",
            "threading.py",
            "interactiveshell",
            "decorate_context",
            "pydevd",
        ] {
            assert!(!text.contains(noise), "{noise} in {text}");
        }
        assert_eq!(
            text.contains(".py:"),
            !["empty.pickle", "no-trace-no-frames.pickle"].contains(&name),
            "{text}"
        );
    });
}

fn the_text_shows_the_two_largest_lines_and_cuts_no_row_short() {
    each_file(|_, input| {
        let by_site = report(input, &["--by", "site"]);
        let sites = by_site["breakdown"]["tree"]["children"].as_array();
        let names = sites
            .into_iter()
            .flatten()
            .filter_map(|site| site["name"].as_str());
        let lines: Vec<&str> = names.filter(|name| name.contains(".py:")).take(2).collect();
        for by in ["stack", "site", "category"] {
            let text = run(input, &["--by", by]).text();
            for row in text.lines() {
                assert!(!row.ends_with('…') && !row.ends_with(" 1 more"), "{text}");
            }
            for line in &lines {
                let (_, place) = line.split_once(' ').unwrap();
                assert!(text.contains(place), "{line} is not in {text}");
            }
        }
    });
}

fn the_svg_lists_sites_with_their_lines() {
    each_file(|name, input| {
        let sites = sums::svg_sites(&run(input, &["--format", "svg"]).text());
        assert_eq!(
            sites
                .iter()
                .any(|site| site.contains(".py") && site.contains(':')),
            !["empty.pickle", "no-trace-no-frames.pickle"].contains(&name),
            "{sites:?}"
        );
    });
}

fn no_output_holds_a_home_directory_or_user_name() {
    let personal = regex::Regex::new(
        r"/home/|[/\\]Users[/\\]|/root/|user0|\busr/(cs|code|CS|select)|site-packages",
    )
    .unwrap();
    each_file(|_, input| {
        for format in [
            "text", "json", "markdown", "csv", "svg", "preview", "html", "pickle",
        ] {
            let output =
                String::from_utf8_lossy(&run(input, &["--format", format]).bytes).into_owned();
            let text = if format == "html" {
                support::page_data(&output)
            } else {
                output
            };
            assert_eq!(
                personal.find(&text).map(|found| found.as_str()),
                None,
                "{format}"
            );
        }
    });
}

fn the_whole_folder_fits_a_screen() {
    let text = Folder::with(&[])
        .run(&[folder().unwrap().to_str().unwrap(), "--budget", "1GiB"])
        .exits(4)
        .text();
    assert!(
        text.lines().count() <= 50 && text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
}

fn verdicts_are_right() {
    for (name, cause) in [
        ("fsdp-oom/rank0.pickle", "fragmentation"),
        ("oom-three-devices.pickle", "capacity"),
        ("oom-misnamed.json", "capacity"),
    ] {
        let text = run(&read(name), &[]).prose();
        // No setting would save the first, which has its optimizer's state still to come.
        assert!(!text.contains("expandable_segments"), "{name}");
        if cause == "fragmentation" {
            assert_has!(text, "about 7.48 GiB of optimizer state");
        }
        assert_has!(
            report(&read(name), &[])["files"].to_string(),
            format!("\"cause\":\"{cause}\"")
        );
    }
}

fn parameters_and_gradients_are_the_models() {
    let categories = &report(
        &read("training-from-start.pickle"),
        &["--at", "end", "--metric", "requested"],
    )["breakdown"]["categories"];
    assert_eq!(
        (&categories["parameter"], &categories["gradient"]),
        (&json!(90_785_792), &json!(90_785_792))
    );
}

/// The snapshots of which more than 15% is unknown. Each holds tensors that the top level of a script made for no
/// purpose that the file shows. A profiler trace has its older memory only as one total, so traces are left out.
const MOSTLY_UNKNOWN: [&str; 2] = ["npu-expandable.pkl", "tiny.pickle"];

fn little_is_unknown_where_there_is_a_history() {
    let (mut all_unknown, mut all_bytes) = (0, 0);
    for name in expected_figures()
        .keys()
        .map(String::as_str)
        .chain([INCONSISTENT])
    {
        let report = report(&read(name), &[]);
        if report["breakdown"].is_null() || notes(&report).contains("no history") {
            continue;
        }
        let unknown = report["breakdown"]["categories"]["unknown"]
            .as_u64()
            .unwrap_or(0);
        let bytes = report["breakdown"]["bytes"].as_u64().unwrap();
        assert_eq!(
            unknown * 100 > bytes * 15,
            MOSTLY_UNKNOWN.contains(&name),
            "{name}"
        );
        all_unknown += unknown;
        all_bytes += bytes;
    }
    assert!(
        all_unknown * 100 < all_bytes,
        "{all_unknown} of {all_bytes}"
    );
}

fn late_recordings_have_the_weights_and_state_of_whole_ones() {
    let at_end = |input: &[u8], category: &str| {
        let report = report(input, &["--at", "end", "--metric", "requested"]);
        report["breakdown"]["categories"][category]
            .as_f64()
            .unwrap_or(0.0)
    };
    let assert_close =
        |found: f64, truth: f64| assert!((found / truth - 1.0).abs() < 0.01, "{found} for {truth}");
    // These are runs of one model.
    let weights = at_end(&read("known-peak-from-start.pickle"), "parameter");
    for name in [
        "known-peak-bf16-ctx128.pickle",
        "known-peak-bf16-ctx512.pickle",
    ] {
        assert_close(at_end(&read(name), "parameter"), weights);
    }

    let whole = read("training-from-start.pickle");
    // Each cut leaves at least one whole step of the three.
    for tenths in 1..=6 {
        let edit = format!("t = s['device_traces'][0]; del t[:len(t) * {tenths} // 10]");
        let cut = edited("training-from-start.pickle", &edit);
        for category in ["parameter", "optimizer"] {
            assert_close(at_end(&cut, category), at_end(&whole, category));
        }
    }
}

fn untouched_traces_raise_no_false_alarm() {
    each_file(|name, input| {
        let leaks = run(input, &["leaks", "--format", "json"]).json()["leaks"].clone();
        // That file was recorded from a demonstration of a leak: each of its steps keeps a block from one line.
        let expected = if name == "npu-expandable.pkl" { 1 } else { 0 };
        assert_eq!(leaks.as_array().unwrap().len(), expected, "{leaks}");
    });
}

/// Keeps a block of `size` bytes wherever the call of the trace's allocation number `anchor` runs.
const INJECT: &str = "
trace, frames = s['device_traces'][0], [{'name': 'keep', 'filename': 'leak.py', 'line': 1}]
anchor = [e for e in trace if e['action'] == 'alloc'][anchor]
for n, at in reversed(list(enumerate(i for i, e in enumerate(trace) if e['action'] == 'alloc' and e['frames'] == anchor['frames']))):
    address = (n + 1) << 34
    trace[at:at] = [{**trace[at], 'action': a, 'addr': address, 'size': size, 'frames': frames} for a in ('segment_alloc', 'alloc')]
    block = {'address': address, 'size': size, 'requested_size': size, 'state': 'active_allocated', 'frames': frames}
    s['segments'].append({'device': 0, 'address': address, 'total_size': size, 'segment_type': 'large', 'blocks': [block]})";
/// Runs a trace that frees all that it allocates five times over.
const REPEAT: &str = "
one = s['device_traces'][0]
length = one[-1]['time_us'] - one[0]['time_us'] + 1
s['device_traces'][0] = [{**e, 'time_us': e['time_us'] + n * length} for n in range(5) for e in one]";
/// Picks the last allocation whose call runs exactly `steps` times.
const PICK: &str = "
calls = [str(e['frames']) for e in s['device_traces'][0] if e['action'] == 'alloc']
counts = __import__('collections').Counter(calls)
anchor = max(i for i, call in enumerate(calls) if counts[call] == steps)";

fn injected_leaks_of_a_thousandth_of_the_peak_are_found() {
    let cases = [
        ("training-from-start.pickle", 3, ""),
        ("snapshot-markers.pickle", 10, ""),
        ("known-peak-bf16-ctx128.pickle", 5, REPEAT),
        ("windows-python-frames.pickle", 5, REPEAT),
    ];
    for (name, steps, repeat) in cases {
        let peak = report(&read(name), &[])["breakdown"]["bytes"]
            .as_u64()
            .unwrap();
        let size = (peak / 1000).next_multiple_of(512);
        let leaks = |edit: &str| run(&edited(name, edit), &["leaks", "--format", "json"]).json();
        assert_eq!(
            (&leaks(repeat)["steps"], &leaks(repeat)["leaks"]),
            (&json!(steps), &json!([])),
            "{name}"
        );
        let found = leaks(&format!(
            "size, steps = {size}, {steps}{repeat}{PICK}{INJECT}"
        ))["leaks"]
            .clone();
        assert_eq!(
            found,
            json!([{"site": "keep leak.py:1", "bytes_per_step": size, "stack": ["keep leak.py:1"]}]),
            "{name}"
        );
    }
}

fn other_protocols_and_json_give_the_same_report() {
    for name in [
        "oom-three-devices.pickle",
        "legacy-history.pickle",
        "segment-list.pkl",
        "windows-python-frames.pickle",
    ] {
        let as_json = "import json; json.dump(s, sys.stdout); sys.exit()";
        for edit in ["protocol = 2", "protocol = 3", "protocol = 5", as_json] {
            assert!(
                report(&edited(name, edit), &[]) == report(&read(name), &[]),
                "{name} after {edit}"
            );
        }
    }
}

fn a_wrapped_ring_keeps_the_peak() {
    let cut = edited(
        "known-peak-from-start.pickle",
        "del s['device_traces'][0][:1000]",
    );
    assert_eq!(report(&cut, &[])["breakdown"]["bytes"], 14_418_491_392u64);
}

fn a_longer_context_grows_by_the_known_amount() {
    let folder = Folder::with(&[
        ("a", &read("known-peak-bf16-ctx128.pickle")),
        ("b", &read("known-peak-bf16-ctx512.pickle")),
    ]);
    assert_eq!(
        folder
            .run(&["diff", "a", "b", "--format", "json"])
            .exits(0)
            .json()["delta"],
        262_220_800
    );
}

const MOVE: &str = r"
holders = [e for t in s['device_traces'] for e in t] + [b for g in s['segments'] for b in g['blocks']]
for f in {id(f): f for h in holders for f in h.get('frames', [])}.values():
    f['line'] += f['line'] // 10 + 3
    f['filename'] = re.sub(r'python3\.\d+', 'python3.14', re.sub(r'^/', '/moved/to/', f['filename']))
    f['filename'] = re.sub(r'\b(c[a-z0-9]{51}|\d{8,})\.py', lambda m: m[1][0] + m[1][:0:-1] + '.py', f['filename'])";

fn a_moved_and_shifted_copy_shows_no_change() {
    for name in [
        "training-step.pickle",
        "compiled-started-late.pickle",
        "notebook-finetune.pickle",
        "oom-misnamed.json",
        "private-pools-no-trace.pickle",
    ] {
        let folder = Folder::with(&[("a", &read(name)), ("b", &edited(name, MOVE))]);
        support::assert_no_change(
            &folder
                .run(&["diff", "a", "b", "--format", "json"])
                .exits(0)
                .json()["tree"],
        );
    }
}

fn main() {
    macro_rules! trials {
        ($($test:ident),* $(,)?) => {
            vec![$(Trial::test(stringify!($test), || {
                $test();
                Ok(())
            }).with_ignored_flag(folder().is_none())),*]
        };
    }
    let trials = trials![
        figures_are_as_expected,
        the_edited_file_is_called_inconsistent,
        traces_peak_at_their_largest_totals_and_one_without_gpu_memory_passes_no_gate,
        every_format_adds_up_and_a_saved_state_reads_back,
        reserved_bytes_are_accounted_for,
        the_text_fits_a_screen_and_leads_to_user_code,
        the_text_shows_the_two_largest_lines_and_cuts_no_row_short,
        the_svg_lists_sites_with_their_lines,
        no_output_holds_a_home_directory_or_user_name,
        the_whole_folder_fits_a_screen,
        verdicts_are_right,
        parameters_and_gradients_are_the_models,
        little_is_unknown_where_there_is_a_history,
        late_recordings_have_the_weights_and_state_of_whole_ones,
        untouched_traces_raise_no_false_alarm,
        injected_leaks_of_a_thousandth_of_the_peak_are_found,
        other_protocols_and_json_give_the_same_report,
        a_wrapped_ring_keeps_the_peak,
        a_longer_context_grows_by_the_known_amount,
        a_moved_and_shifted_copy_shows_no_change,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

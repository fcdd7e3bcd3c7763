//! Raw stacks to readable, safe call paths.

use serde_json::json;

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::{Training, frames};
use crate::support::{Folder, notes, paths, pickle, report, run};

fn path_with(stack: &str, arguments: &[&str]) -> String {
    paths(&report(
        &Allocator::holding(&[(stack, 512)]).pickle(),
        arguments,
    ))
    .remove(0)
}

fn path(stack: &str) -> String {
    path_with(stack, &[])
}

const MIXED: &str = "_run_code /usr/lib/python3.12/runpy.py:88 > _start > main /p/train.py:5 > PyEval_EvalFrame > call \
    > forward $T/nn/modules/activation.py:135 > relu $T/nn/functional.py:1701 > at::_ops::relu::call(at::Tensor) \
    > at::_ops::clamp_min::call() > ??";

#[test]
fn launchers_wrappers_and_native_frames_give_way_to_the_module_and_operator() {
    assert_eq!(path(MIXED), "main train.py:5;ReLU;aten::relu");
}

#[test]
fn more_frames_can_be_asked_for() {
    let python = "_run_code runpy.py:88;main train.py:5;_call_impl module.py:1784;forward activation.py:135;relu functional.py:1701";
    assert_eq!(path_with(MIXED, &["--frames", "python"]), python);
    assert_has!(
        path_with(MIXED, &["--frames", "all"]),
        "relu functional.py:1701;at::_ops::relu::call;at::_ops::clamp_min::call;??"
    );
}

#[test]
fn without_native_frames_the_api_function_stands_in_for_the_operator() {
    assert_eq!(
        path("main /p/train.py:5 > softmax $T/nn/functional.py:9"),
        "main train.py:5;F.softmax"
    );
}

#[test]
fn a_notebook_starts_at_its_cell_and_installed_models_are_the_users_code() {
    let site = "/v/lib/python3.10/site-packages";
    let stack = format!(
        "start {site}/ipykernel/kernelapp.py:7 > run_code {site}/IPython/core/interactiveshell.py:3 > <module> /tmp/ipykernel_9/123.py:4 \
         > new_forward {site}/accelerate/hooks.py:166 > forward {site}/transformers/models/llama/modeling_llama.py:88"
    );
    assert_eq!(
        path(&stack),
        "<module> cell#1:4;forward modeling_llama.py:88"
    );
}

#[test]
fn a_spawned_worker_starts_at_its_own_function() {
    let stack = "<module> <string>:1 > spawn_main /usr/lib/python3.11/multiprocessing/spawn.py:9 > _wrap $T/multiprocessing/spawn.py:7";
    assert_eq!(
        path(&format!(
            "{stack} > work /p/a.py:3 > execute_native_thread_routine thread48.o:0"
        )),
        "work a.py:3"
    );
}

#[test]
fn backward_is_named_by_its_node() {
    let stack = "torch::autograd::Engine::thread_main() > torch::autograd::generated::DivBackward0::apply() > at::_ops::div_Tensor::call()";
    assert_eq!(path(stack), "[backward];DivBackward0;aten::div");
}

#[test]
fn frameless_backward_says_which_option_would_name_it() {
    let (gpu, _) = Training {
        steps: 1,
        python_only: true,
        ..Training::default()
    }
    .run(|_, _| {});
    assert_has!(
        notes(&report(&gpu.pickle(), &[])),
        r#"backward runs outside Python. Record with stacks=\"all\""#
    );
}

#[test]
fn compiled_code_shows_the_models_source_frames() {
    let generated = "call /tmp/torchinductor_ana/ab/cabc.py:91";
    let stack = format!(
        "run $T/_inductor/utils.py:3 > torch_dynamo_resume_in_forward_at_12 /p/model.py:14 > {generated}"
    );
    assert_eq!(path(&stack), "forward model.py:14;[compiled]");

    let mut gpu = Allocator::default();
    gpu.at("forward <eval_with_key>.3:7").frames[0]["fx_original_trace"] =
        "  File \"/p/model.py\", line 9, in attend\n    secret()\n".into();
    gpu.alloc(512);
    assert_eq!(
        paths(&report(&gpu.pickle(), &[])),
        ["attend model.py:9;[compiled]"]
    );
}

#[test]
fn anomaly_modes_forward_frames_lead_from_backward_to_the_forward_call() {
    let mut gpu = Allocator::holding(&[(
        "torch::autograd::Engine::thread_main() > torch::autograd::generated::MmBackward0::apply()",
        512,
    )]);
    gpu.events[1]["forward_frames"] = json!([
        "  File \"/p/a.py\", line 1, in main\n    f()\n",
        "  File \"/p/a.py\", line 5, in f\n    x @ y\n"
    ]);
    assert_eq!(
        paths(&report(&gpu.pickle(), &[])),
        ["[backward];main a.py:1;f a.py:5;MmBackward0"]
    );
}

#[test]
fn the_tree_can_be_inverted_focused_and_thinned_and_still_adds_up() {
    let input = Allocator::holding(&[
        ("main /p/a.py:1 > f /p/b.py:2 > at::_ops::mm::call()", 1024),
        ("main /p/a.py:3", 512),
    ])
    .pickle();
    assert_eq!(
        paths(&report(&input, &["--by", "site"])),
        ["f b.py:2;main a.py:1", "main a.py:3"]
    );
    assert_eq!(
        paths(&report(&input, &["--focus", "b\\.py"])),
        ["main a.py:1;f b.py:2;aten::mm", "[not in focus]"]
    );
    assert_eq!(
        paths(&report(&input, &["--hide", "^main"])),
        ["f b.py:2;aten::mm", "[hidden]"]
    );
}

#[test]
fn modules_rank_by_their_own_bytes() {
    let block = "main /p/t.py:1 > call > forward /p/model.py:50";
    let linear = format!("{block} > call > forward $T/nn/modules/linear.py:134");
    let report = report(
        &Allocator::holding(&[
            (&linear, 4096),
            (block, 512),
            ("main /p/t.py:1 > call > forward /p/model.py:52", 512),
        ])
        .pickle(),
        &["--by", "module"],
    );
    let rows = json!([{"name": "Linear", "own_bytes": 4096, "total_bytes": 4096}, {"name": "forward model.py:50", "own_bytes": 1024, "total_bytes": 5120}]);
    assert_eq!(report["breakdown"]["modules"], rows);
    assert_eq!(report["breakdown"]["tree"]["children"][0]["name"], "Linear");
}

#[test]
fn no_default_output_holds_a_home_directory_or_a_user_name() {
    let mut gpu = Allocator::default();
    for name in [
        "load /home/quentin/data/x.bin",
        "to /scratch/quentin/",
        "https://me:quentin@lab.org/?token=quentin",
    ] {
        gpu.edge("START", name);
    }
    for file in [
        "/home/quentin/train.py",
        "/home/quentin/old/train.py",
        r"C:\Users\quentin\train.py",
        "/mnt/d1/quentin/train.py",
        "/home/lab/quentin/train.py",
        "/global/homes/q/quentin/train.py",
        "/workspace/quentin/train.py",
    ] {
        gpu.frames = frames(&format!(
            "main {file}:1 > call /tmp/torchinductor_quentin/c/c.py:1"
        ));
        gpu.alloc(512);
    }
    gpu.events[7]["user_metadata"] = "{\"cwd\": \"/home/quentin\"} cwd=/data/quentin".into();
    let folder = Folder::with(&[("home/quentin/s.pickle", &pickle(&gpu.snapshot(0)))]);
    let input = folder.path("home/quentin/s.pickle");
    let output = |arguments: &[&str]| {
        String::from_utf8_lossy(
            &folder
                .run(&[&[input.to_str().unwrap()], arguments].concat())
                .exits(0)
                .bytes,
        )
        .into_owned()
    };
    for format in [
        "text", "xla", "markdown", "json", "csv", "folded", "dot", "svg", "html", "preview",
        "pickle",
    ] {
        let output = output(&["--format", format, "--phases"]);
        assert!(
            !output.contains("quentin") && !crate::support::page_data(&output).contains("quentin"),
            "{format}"
        );
    }
    assert_has!(output(&["--full-paths"]), "main /home/quentin/train.py:1");
    assert_has!(
        crate::support::page_data(&output(&["--full-paths", "--format", "html"])),
        "quentin"
    );
}

#[test]
fn the_folder_that_tells_two_inputs_apart_is_shown_only_if_it_is_a_jobs() {
    let input = Allocator::holding(&[("f a.py:1", 512)]).pickle();
    let folder = Folder::with(&[
        ("quentin/s.pickle", &input),
        ("rosa/s.pickle", &input),
        ("main/s.pickle", &input),
    ]);
    for arguments in [
        &["."][..],
        &["diff", "quentin/s.pickle", "rosa"],
        &["quentin/s.pickle", "rosa/s.pickle"],
    ] {
        let text = folder.run(arguments).exits(0).text();
        assert!(
            text.contains("s.pickle#2") && !text.contains("quentin") && !text.contains("rosa"),
            "{text}"
        );
    }
    assert_has!(
        folder.run(&["diff", "main", "rosa"]).exits(0).text(),
        "main/s.pickle"
    );
}

#[test]
fn the_name_of_the_users_folder_changes_nothing() {
    let snapshot = Training {
        steps: 3,
        ..Training::default()
    }
    .run(|gpu, _| {
        gpu.at("main /p/train.py:30 > __init__ /p/meter.py:4 > step /p/meter.py:9")
            .alloc(512);
    });
    let snapshot = snapshot.0.snapshot(0).to_string();
    let report_in = |folder: &str| {
        report(
            snapshot
                .replace("\"/p/", &format!("\"{folder}/"))
                .as_bytes(),
            &["--at", "end"],
        )
    };
    let folders = [
        "/home/adam",
        "/work/optim",
        "/work/layers",
        "/home/pydev",
        "/home/debugpy",
        "/work/torchinductor-tests",
        "/work/ipykernel_fork",
        "/work/my-packages/ray",
        "/work/python3.11",
        "/work/torch/nn",
        "/work/bin/pytest-runs",
    ];
    for folder in folders {
        assert_eq!(report_in(folder), report_in("/p"), "{folder}");
    }
}

#[test]
fn one_odd_frame_changes_no_guess_about_the_other_stacks() {
    let with_extra = |frame: serde_json::Value| {
        let training = Training {
            steps: 3,
            python_only: true,
            ..Training::default()
        };
        let (mut gpu, _) = training.run(|_, _| {});
        gpu.frames = json!([frame]);
        let block = gpu.alloc(512);
        gpu.free(block);
        report(&gpu.pickle(), &["--by", "module"])["breakdown"].clone()
    };
    let plain = with_extra(json!({"name": "f", "filename": "/p/a.py", "line": 1}));
    assert_eq!(
        with_extra(
            json!({"name": "Net_0", "filename": "", "line": 0, "stormlog_peak_role": "module"})
        ),
        plain
    );
    assert_eq!(
        with_extra(json!({"name": "fused::run", "filename": "??", "line": 0})),
        plain
    );
}

#[test]
fn wide_and_invalid_characters_keep_the_text_within_its_columns() {
    let name = format!("{} /p/模型.py:1", "注意力".repeat(30));
    let mut input = Allocator::holding(&[(&name, 1024), ("badXXbytes /p/a.py:2", 512)]).pickle();
    while let Some(at) = input.windows(2).position(|pair| pair == b"XX") {
        input[at..at + 2].copy_from_slice(b"\xff\xfe");
    }
    let text = run(&input, &[]).text();
    assert!(
        text.lines()
            .all(|line| unicode_width::UnicodeWidthStr::width(line) <= 100),
        "{text}"
    );
    assert_has!(text, "模型.py:1");
    assert_has!(text, "bad\u{fffd}\u{fffd}bytes a.py:2");
}

//! Growth that is no leak, the line that is named for one that is, and the findings about steps.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::{MIB, pickle, report, run};

const MODEL: &str = "main /p/run.py:20 > call > forward /p/net.py";
const LIBRARY: &str = "/venv/lib/python3.12/site-packages/transformers";

fn leaks(gpu: &Allocator) -> Value {
    run(&gpu.pickle(), &["leaks", "--format", "json"]).json()
}

/// The kind and the rate of each growth. None of it may be called a leak.
fn explained(gpu: &Allocator) -> Value {
    let found = leaks(gpu);
    assert_eq!(found["leaks"], json!([]));
    assert!(!run(&gpu.pickle(), &[]).text().contains("Leaking"));
    let growth = found["other_growth"].as_array().unwrap().iter();
    growth
        .map(|growth| json!([growth["kind"], growth["bytes_per_step"]]))
        .collect()
}

/// Null if there is none.
fn finding(gpu: &Allocator, kind: &str) -> Value {
    let report = report(&gpu.pickle(), &[]);
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings.find(|finding| finding["kind"] == kind);
    found.cloned().unwrap_or_default()
}

/// Runs three lines of a model, each with a result of `size` bytes, and returns the last.
fn forward(gpu: &mut Allocator, model: &str, size: u64) -> u64 {
    let first = gpu.at(&format!("{model}:1")).alloc(size);
    let second = gpu.at(&format!("{model}:2")).alloc(size);
    gpu.free(first);
    let output = gpu.at(&format!("{model}:3")).alloc(size);
    gpu.free(second);
    output
}

/// Assigns `block` to a variable.
fn assign(gpu: &mut Allocator, variable: &mut Option<u64>, block: u64) {
    if let Some(old) = variable.replace(block) {
        gpu.free(old);
    }
}

/// Ten calls of a model, in each of which every one of `lines` makes its tensor anew and 4 KiB larger.
fn decoding(lines: &[&str]) -> Allocator {
    let mut gpu = Allocator::default();
    let mut tensors = vec![None; lines.len()];
    for token in 0..10 {
        let output = forward(&mut gpu, MODEL, if token == 0 { 64 * MIB } else { MIB });
        for (line, tensor) in lines.iter().zip(&mut tensors) {
            let longer = gpu
                .at(&format!("{MODEL}:4 > {line}"))
                .alloc(4 * MIB + token * 4096);
            assign(&mut gpu, tensor, longer);
        }
        gpu.free(output);
    }
    gpu
}

#[test]
fn a_key_value_cache_is_known_by_its_name_or_as_a_pair() {
    let named = decoding(&["update /p/cache.py:5"]);
    assert_eq!(explained(&named), json!([["key_value_cache", 4096]]));
    assert_has!(
        run(&named.pickle(), &[]).text(),
        "grows by 4.00 KiB a token"
    );
    assert_eq!(finding(&named, "outlier_step"), Value::Null);

    let pair = decoding(&["mix /p/net.py:8", "mix /p/net.py:9"]);
    assert_eq!(explained(&pair), json!([["key_value_cache", 8192]]));
    let lone = decoding(&["remember /p/net.py:8"]);
    assert_eq!(leaks(&lone)["leaks"][0]["site"], "remember net.py:8");
}

#[test]
fn batches_that_get_longer_are_no_leak_and_hide_none() {
    let longer = |gathers: bool| {
        let (mut gpu, mut output, mut gathered) = (Allocator::default(), None, None);
        for step in 1..=9 {
            let block = forward(&mut gpu, MODEL, (10 + step) * MIB);
            assign(&mut gpu, &mut output, block);
            if gathers {
                let all = gpu.at("main /p/run.py:21").alloc(step * MIB);
                assign(&mut gpu, &mut gathered, all);
            }
        }
        gpu
    };
    assert_eq!(explained(&longer(false)), json!([["longer_batches", MIB]]));
    assert_eq!(leaks(&longer(true))["shared_site"], "main run.py:21");
}

#[test]
fn a_loop_that_fills_a_list_is_neither_a_leak_nor_a_pass() {
    let mut gpu = Allocator::default();
    for _ in 0..12 {
        let random = gpu.at("main /p/run.py:5").alloc(32 * MIB);
        gpu.at("main /p/run.py:6").alloc(32 * MIB);
        gpu.free(random);
    }
    gpu.oom(32 * MIB, 0);
    assert_eq!(explained(&gpu), json!([["filling", 32 * MIB]]));
    assert_eq!(leaks(&gpu)["can_tell"], false);
}

#[test]
fn a_loop_that_works_without_a_module_can_leak_unless_it_prepares_one() {
    let mut gpu = Allocator::default();
    for _ in 0..12 {
        for line in 0..9 {
            let scratch = gpu.at(&format!("main /p/run.py:{}", 30 + line)).alloc(MIB);
            gpu.free(scratch);
        }
        gpu.at("main /p/run.py:6").alloc(MIB);
    }
    assert_eq!(leaks(&gpu)["shared_site"], "main run.py:6");
    forward(&mut gpu, MODEL, MIB);
    assert_eq!(explained(&gpu), json!([["filling", MIB]]));
}

#[test]
fn weights_that_threads_load_and_the_layers_that_then_run_are_no_leak() {
    let mut gpu = Allocator::default();
    for size in [16, 48, 48].repeat(20) {
        gpu.at(&format!(
            "_materialize_copy {LIBRARY}/core_model_loading.py:9"
        ))
        .alloc(size * MIB);
    }
    for _ in 0..5 {
        gpu.at("main /p/run.py:20 > call > forward $T/nn/modules/linear.py:134")
            .alloc(20 * MIB);
    }
    assert_eq!(explained(&gpu)[0][0], "filling");
}

#[test]
fn a_conversion_that_replaces_each_block_is_no_leak() {
    let mut gpu = Allocator::default();
    let weights = [(); 12].map(|()| gpu.at("create_weights /p/experts.py:5").alloc(64 * MIB));
    for old in weights {
        gpu.at("pad /p/experts.py:9").alloc(70 * MIB);
        gpu.free(old);
    }
    assert_eq!(explained(&gpu), json!([["replacement", 70 * MIB]]));
    assert_has!(run(&gpu.pickle(), &["leaks"]).text(), "No leak");
}

#[test]
fn a_queue_that_is_used_up_hides_no_leak() {
    let mut gpu = Allocator::default();
    let queue = [(); 8].map(|()| gpu.at("main /p/run.py:5").alloc(20 * MIB));
    for batch in queue {
        forward(&mut gpu, MODEL, MIB);
        gpu.free(batch);
    }
    assert_eq!(leaks(&gpu)["leaks"][0]["bytes_per_step"], MIB);
}

#[test]
fn a_window_that_was_full_before_the_recording_is_no_leak() {
    let mut window = std::collections::VecDeque::new();
    let mut start = 0;
    let training = Training {
        steps: 30,
        ..Training::default()
    };
    let (gpu, _) = training.run(|gpu, step| {
        window.push_back(gpu.at("main /p/train.py:25").alloc(MIB));
        if window.len() > 20 {
            gpu.free(window.pop_front().unwrap());
        }
        if step == 21 {
            start = gpu.events.len();
        }
    });
    let late = pickle(&gpu.snapshot(start));
    let found = run(&late, &["leaks", "--format", "json"]).json();
    assert_eq!(found["leaks"], json!([]));
    assert_eq!(found["other_growth"][0]["kind"], "replacement");
}

#[test]
fn a_kept_graph_is_blamed_on_the_users_line_that_its_stacks_share() {
    for file in ["/p/net.py".to_owned(), format!("{LIBRARY}/modeling.py")] {
        let mut gpu = Allocator::default();
        let main = "<module> /p/run.py:90 > main /p/run.py";
        for _ in 0..5 {
            gpu.at(&format!("{main}:19")).alloc(20 * MIB);
            for (line, size) in [(1, 30), (2, 26), (3, 24)] {
                gpu.at(&format!("{main}:20 > call > forward {file}:{line}"))
                    .alloc(size * MIB);
            }
        }
        let text = run(&gpu.pickle(), &[]).text();
        assert_has!(text, "Leaking 100 MiB a step, most at main run.py:20.");
        assert_eq!(text.matches("100 MiB a step").count(), 1);
        let found = finding(&gpu, "leak");
        assert_eq!(found["site"], "main run.py:20");
        assert_has!(found["advice"].to_string(), "100 MiB a step");
    }
}

#[test]
fn three_steps_show_a_leak_and_what_its_cure_saves() {
    let training = Training {
        steps: 3,
        ..Training::default()
    };
    let with = |keeps: bool| {
        let mut variable = None;
        let (gpu, _) = training.run(|gpu, _| {
            let block = gpu.at("main /p/train.py:25").alloc(40 * MIB);
            if !keeps {
                assign(gpu, &mut variable, block);
            }
        });
        gpu
    };
    let cured = report(&with(false).pickle(), &[]);
    assert_eq!(
        finding(&with(true), "leak")["peak_after"],
        cured["breakdown"]["bytes"]
    );
    assert_eq!(finding(&with(false), "leak"), Value::Null);

    let mut tensor = None;
    let (gpu, _) = training.run(|gpu, step| {
        let longer = gpu.at("main /p/train.py:25").alloc((step as u64 + 1) * MIB);
        assign(gpu, &mut tensor, longer);
    });
    assert_eq!(leaks(&gpu)["leaks"][0]["bytes_per_step"], MIB);
}

#[test]
fn the_trainers_gathered_outputs_get_the_trainers_cure() {
    let evaluate = format!("main /p/run.py:40 > evaluation_loop {LIBRARY}/trainer.py");
    let (mut gpu, mut gathered) = (Allocator::default(), None);
    for step in 1..=6 {
        let model = format!("{evaluate}:7 > call > forward {LIBRARY}/modeling.py");
        let output = forward(&mut gpu, &model, 50 * MIB);
        let concat = format!("{evaluate}:9 > nested_concat {LIBRARY}/trainer_pt_utils.py:3");
        let all = gpu.at(&concat).alloc(step * 50 * MIB);
        assign(&mut gpu, &mut gathered, all);
        gpu.free(output);
    }
    assert_has!(
        run(&gpu.pickle(), &[]).text(),
        "Leaking 50.0 MiB a step, most at nested_concat"
    );
    let found = finding(&gpu, "leak");
    assert_has!(found["advice"].to_string(), "eval_accumulation_steps");
    assert_eq!(found["peak_after"], 100 * MIB);
}

#[test]
fn an_evaluation_that_sets_the_peak_of_training_has_steps_of_its_own() {
    let training = Training {
        steps: 4,
        ..Training::default()
    };
    let evaluating = |gathers: bool| {
        let (gpu, _) = training.run(|gpu, step| {
            let mut outputs = Vec::new();
            for _ in 0..if step == 2 { 12 } else { 0 } {
                outputs.push(forward(gpu, MODEL, 200 * MIB));
                if !gathers {
                    gpu.free(outputs.remove(0));
                }
            }
            outputs.into_iter().for_each(|output| gpu.free(output));
        });
        leaks(&gpu)
    };
    let (gathering, clean) = (evaluating(true), evaluating(false));
    assert_eq!(gathering["steps"], 12);
    assert_eq!(gathering["leaks"][0]["bytes_per_step"], 200 * MIB);
    assert_eq!((&clean["steps"], &clean["leaks"]), (&json!(4), &json!([])));
}

#[test]
fn the_tokens_that_generate_returns_are_no_leak_but_its_scores_are() {
    let keeping = |size: u64| {
        let mut gpu = Allocator::default();
        let generate = format!("main /p/run.py:9 > generate {LIBRARY}/generation/utils.py");
        for _ in 0..5 {
            let model = format!("{generate}:1 > call > forward {LIBRARY}/modeling.py");
            let output = forward(&mut gpu, &model, 20 * MIB);
            gpu.at(&format!("{generate}:2")).alloc(size);
            gpu.free(output);
        }
        gpu
    };
    assert_eq!(
        explained(&keeping(1024)),
        json!([["generated_tokens", 1024]])
    );
    assert_eq!(leaks(&keeping(MIB))["shared_site"], "main run.py:9");
}

/// Each step leaves 30 MiB, and every sixth frees them all, under the next of `freers`.
fn sawtooth(freers: &[&str], newest_first: bool) -> Allocator {
    let (mut gpu, mut waiting) = (Allocator::default(), Vec::new());
    for step in 0..20 {
        waiting.push(forward(&mut gpu, MODEL, 30 * MIB));
        if step % 6 == 5 {
            gpu.at(freers[step / 6 % freers.len()]);
            if newest_first {
                waiting.reverse();
            }
            waiting.drain(..).for_each(|block| gpu.free(block));
        }
    }
    gpu
}

#[test]
fn tensors_that_wait_for_the_collector_are_told_from_a_list_that_is_emptied() {
    let native = sawtooth(&["main /p/run.py:25 > gc_collect_main"], true);
    assert_eq!(explained(&native), json!([["cycle", 30 * MIB]]));
    let found = finding(&native, "cycle");
    assert_eq!(
        (&found["site"], &found["peak_after"]),
        (&json!("forward net.py:3"), &json!(90 * MIB))
    );
    assert_has!(found["advice"].to_string(), "6 steps' worth");

    let anywhere = ["main /p/run.py:25", "main /p/run.py:26 > log /p/log.py:3"];
    assert_eq!(explained(&sawtooth(&anywhere, false))[0][0], "cycle");
    assert_eq!(explained(&sawtooth(&anywhere, true)), json!([]));
    assert_eq!(explained(&sawtooth(&anywhere[..1], false)), json!([]));
}

/// One call of a model for each of `sizes`, in MiB.
fn batches(sizes: &[u64]) -> Allocator {
    let mut gpu = Allocator::default();
    for size in sizes {
        let output = forward(&mut gpu, MODEL, size * MIB);
        gpu.free(output);
    }
    gpu
}

#[test]
fn one_long_batch_is_an_outlier() {
    let gpu = batches(&[20, 24, 22, 120, 20]);
    let found = finding(&gpu, "outlier_step");
    assert_eq!(found["peak_after"], 48 * MIB);
    assert_has!(
        found["advice"].to_string(),
        "step 4: its tensors are about 5 times"
    );
}

#[test]
fn warm_up_a_second_long_batch_steady_doubling_and_an_evaluation_are_no_outliers() {
    for sizes in [
        [120, 20, 20, 20, 20],
        [20, 120, 20, 110, 20],
        [20, 40, 80, 160, 320],
    ] {
        assert_eq!(
            finding(&batches(&sizes), "outlier_step"),
            Value::Null,
            "{sizes:?}"
        );
    }
    let training = Training {
        steps: 6,
        ..Training::default()
    };
    let (gpu, _) = training.run(|gpu, step| {
        if step == 3 {
            let output = forward(gpu, MODEL, 900 * MIB);
            gpu.free(output);
        }
    });
    assert_eq!(finding(&gpu, "outlier_step"), Value::Null);
}

/// The kind and the saving of each finding about tensors, in a trace that lacks its first `skipped` events.
fn savings(gpu: &Allocator, skipped: usize) -> Value {
    let report = report(&pickle(&gpu.snapshot(skipped)), &[]);
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["metric"] == "allocated")
        .map(|finding| json!([finding["kind"], finding["saves"]]))
        .collect()
}

#[test]
fn a_leak_saves_as_much_when_the_trace_has_lost_its_first_steps() {
    let training = Training {
        steps: 20,
        annotated: true,
        ..Training::default()
    };
    let (gpu, _) = training.run(|gpu, _| {
        gpu.at("main /p/train.py:30").alloc(16 * MIB);
    });
    let whole = savings(&gpu, 0);
    assert_eq!(whole[0][0], "leak");
    assert_eq!(savings(&gpu, gpu.events.len() / 2), whole);
}

#[test]
fn outputs_that_are_older_than_the_trace_do_not_hide_a_saving() {
    let mut gpu = Allocator::default();
    let mut output = None;
    for step in 0..12 {
        // The recorder's window has its peak in the middle.
        if step == 8 {
            gpu.at("main /p/run.py:19").alloc(MIB);
        }
        let hidden = gpu.at(&format!("{MODEL}:1")).alloc(MIB);
        let new = gpu.at(&format!("{MODEL}:2")).alloc(64 * MIB);
        assign(gpu.at("main /p/run.py:20"), &mut output, new);
        // Without C++ frames, the backward pass has no stack.
        let gradient = gpu.at("").alloc(MIB);
        gpu.free(hidden);
        gpu.edge("START", "Optimizer.step#SGD.step");
        let optimizer = "main /p/run.py:22 > step $T/optim/sgd.py:100";
        let update = gpu.at(optimizer).alloc(MIB);
        gpu.free(update);
        gpu.edge("END", "Optimizer.step#SGD.step");
        gpu.at("main /p/run.py:23").free(gradient);
    }
    let whole = savings(&gpu, 0);
    assert_eq!(whole, json!([["left_over", 63 * MIB]]));
    // Between them, these cuts fall on every event of a step.
    for skipped in 30..42 {
        assert_eq!(savings(&gpu, skipped), whole, "{skipped}");
    }
}

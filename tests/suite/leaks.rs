//! Surviving is not leaking.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::Training;
use crate::support::{Folder, MIB, run};

const LOG: &str = "main /p/train.py:25 > log /p/metrics.py:7";

fn keep(gpu: &mut Allocator, when: bool, size: u64) {
    if when {
        gpu.at(LOG).alloc(size);
    }
}

fn leaks(gpu: &Allocator) -> Value {
    run(&gpu.pickle(), &["leaks", "--format", "json"]).json()
}

fn sites(steps: usize, extra: impl FnMut(&mut Allocator, usize)) -> Value {
    let found = leaks(
        &Training {
            steps,
            ..Training::default()
        }
        .run(extra)
        .0,
    );
    found["leaks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|leak| json!([leak["site"], leak["bytes_per_step"]]))
        .collect()
}

#[test]
fn a_block_kept_each_step_is_found_however_the_steps_are() {
    for (annotated, python_only) in [(true, false), (false, false), (false, true)] {
        let (gpu, _) = Training {
            steps: 6,
            annotated,
            python_only,
            ..Training::default()
        }
        .run(|gpu, _| keep(gpu, true, 4096));
        let leak = json!({"site": "log metrics.py:7", "bytes_per_step": 4096, "stack": ["main train.py:25", "log metrics.py:7"]});
        assert_eq!(
            (&leaks(&gpu)["steps"], &leaks(&gpu)["leaks"]),
            (&json!(6), &json!([leak]))
        );
        assert_has!(
            run(&gpu.pickle(), &[]).text(),
            "Leaking 4.00 KiB a step, most at log metrics.py:7"
        );
    }
}

#[test]
fn weights_state_and_caches_that_stop_growing_are_not_leaks() {
    assert_eq!(sites(10, |_, _| {}), json!([]));
    assert_eq!(sites(10, |gpu, step| keep(gpu, step < 6, MIB)), json!([]));
    let mut window = std::collections::VecDeque::new();
    let last_three = |gpu: &mut Allocator, _| {
        window.push_back(gpu.at(LOG).alloc(MIB));
        (window.len() > 3).then(|| gpu.free(window.pop_front().unwrap()));
    };
    assert_eq!(sites(10, last_three), json!([]));
}

#[test]
fn one_tensor_that_keeps_growing_is_a_leak_but_a_few_longer_batches_are_not() {
    let growing = |size: fn(u64) -> u64| {
        let mut kept = None;
        move |gpu: &mut Allocator, step: usize| {
            let longer = gpu.at(LOG).alloc(1024 * size(step as u64 + 1));
            kept.replace(longer)
                .into_iter()
                .for_each(|shorter| gpu.free(shorter));
        }
    };
    assert_eq!(
        sites(5, growing(|step| step)),
        json!([["log metrics.py:7", 1024]])
    );
    assert_eq!(sites(5, growing(|step| step * step)), json!([]));
}

#[test]
fn a_block_of_varying_size_does_not_hide_a_leak_on_its_path() {
    let mut varying = None;
    let found = sites(20, |gpu, step| {
        keep(gpu, true, 1024);
        varying
            .replace(gpu.alloc(if step % 2 == 0 { 512 } else { 65_536 }))
            .into_iter()
            .for_each(|old| gpu.free(old));
    });
    assert_eq!(found, json!([["log metrics.py:7", 1024]]));
}

#[test]
fn every_file_of_a_directory_is_searched() {
    let training = Training {
        steps: 4,
        ..Training::default()
    };
    let (leaking, larger) = (
        training.run(|gpu, _| keep(gpu, true, 512)).0,
        training.run(|gpu, step| keep(gpu, step == 0, MIB)).0,
    );
    let folder = Folder::with(&[
        ("rank0.pickle", &larger.pickle()),
        ("rank1.pickle", &leaking.pickle()),
    ]);
    assert_eq!(
        folder
            .run(&["leaks", ".", "--format", "json"])
            .exits(0)
            .json()["path"],
        "rank1.pickle"
    );
}

#[test]
fn a_leak_every_fourth_step_is_averaged() {
    assert_eq!(
        sites(20, |gpu, step| keep(gpu, step % 4 == 0, 4096)),
        json!([["log metrics.py:7", 1024]])
    );
}

/// Calls a model of eight layers that keeps every output.
fn inference(calls: usize) -> Allocator {
    let mut gpu = Allocator::default();
    for _ in 0..calls {
        gpu.at("serve /p/a.py:1 > call > forward /p/model.py:10")
            .alloc(512);
        (0..8).for_each(|_| {
            gpu.at(
                "serve /p/a.py:1 > call > forward /p/model.py:12 > call > forward /p/model.py:3",
            )
            .alloc(1024);
        });
    }
    gpu
}

#[test]
fn repeated_calls_are_steps_and_layers_are_not() {
    let found = leaks(&inference(5));
    assert_eq!(
        (&found["steps"], &found["leaks"][0]["bytes_per_step"]),
        (&json!(5), &json!(8192))
    );
    assert_eq!(leaks(&inference(1))["leaks"], json!([]));
}

#[test]
fn with_too_few_steps_it_cannot_tell() {
    let (gpu, _) = Training {
        steps: 2,
        ..Training::default()
    }
    .run(|gpu, _| keep(gpu, true, MIB));
    assert_has!(run(&gpu.pickle(), &["leaks"]).text(), "Cannot tell");
    assert_eq!(
        (&leaks(&gpu)["can_tell"], &leaks(&gpu)["leaks"]),
        (&json!(false), &json!([]))
    );
}

#[test]
fn one_annotation_that_sounds_like_a_step_does_not_hide_the_real_steps() {
    let training = Training {
        steps: 6,
        annotated: false,
        ..Training::default()
    };
    let (gpu, _) = training.run(|gpu, step| {
        if step == 0 {
            gpu.edge("START", "load_batch");
            keep(gpu, true, MIB);
            gpu.edge("END", "load_batch");
        }
    });
    let found = leaks(&gpu);
    assert_eq!(
        (&found["steps"], &found["can_tell"]),
        (&json!(6), &json!(true))
    );
}

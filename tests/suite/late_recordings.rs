//! Categories of blocks that are older than the trace and have no stack, in simulated jobs whose truth is known.

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::program::{Training, WEIGHT_BYTES, WORKSPACE};
use crate::support::{MIB, assert_saves_whole, page_data, pickle, report, run};

const WIDTH: u64 = 1024;
const TOKENS: u64 = 100;
const LAYERS: usize = 6;
const FORWARD: &str = "main /p/train.py:21 > call > forward /p/model.py:40 > at::_ops::mm::call()";
const BACKWARD: &str = "torch::autograd::Engine::evaluate_function() > at::_ops::mm::call()";
const ZERO_GRAD: &str = "main /p/train.py:24 > zero_grad $T/optim/optimizer.py:998";

/// The bytes of each weight: two matrices and a norm for each layer, and a head.
fn weights() -> Vec<u64> {
    let mut rows = [WIDTH, 3 * WIDTH, 1].repeat(LAYERS);
    rows.push(5000);
    rows.iter().map(|rows| rows * WIDTH * 4).collect()
}

fn model() -> u64 {
    weights().iter().sum()
}

/// A device that holds this many copies of the model and the `other` blocks, before its trace begins.
struct Job {
    gpu: Allocator,
    copies: Vec<Vec<u64>>,
    first_event: usize,
}

impl Job {
    fn holding(copies: usize, other: &[u64]) -> Self {
        let mut gpu = Allocator::default();
        gpu.at("");
        let copies = (0..copies)
            .map(|_| weights().iter().map(|&size| gpu.alloc(size)).collect())
            .collect();
        for &size in other {
            gpu.alloc(size);
        }
        let first_event = gpu.events.len();
        Self {
            gpu,
            copies,
            first_event,
        }
    }

    fn forward(&mut self) -> Vec<u64> {
        self.gpu.at(FORWARD);
        let sizes = weights().into_iter();
        sizes
            .map(|size| self.gpu.alloc(size / WIDTH * TOKENS))
            .collect()
    }

    fn free(&mut self, stack: &str, blocks: Vec<u64>) {
        self.gpu.at(stack);
        blocks.into_iter().for_each(|block| self.gpu.free(block));
    }

    fn infer(mut self) -> Self {
        let results = self.forward();
        self.free("main /p/train.py:22", results);
        self
    }

    /// Returns the gradients of the last `trained` weights.
    fn forward_and_backward(&mut self, trained: usize) -> Vec<u64> {
        let saved = self.forward();
        self.gpu.at(BACKWARD);
        let sizes = weights().into_iter().rev().take(trained);
        let gradients = sizes.map(|size| self.gpu.alloc(size)).collect();
        self.free(BACKWARD, saved);
        gradients
    }

    /// A fused step, which allocates nothing.
    fn step(&mut self, optimizer: &str) {
        for edge in ["START", "END"] {
            self.gpu
                .edge(edge, &format!("Optimizer.step#{optimizer}.step"));
        }
    }

    fn train(mut self, optimizer: &str, trained: usize) -> Self {
        for _ in 0..2 {
            let gradients = self.forward_and_backward(trained);
            self.step(optimizer);
            self.free(ZERO_GRAD, gradients);
        }
        self
    }

    fn pickle(&self) -> Vec<u8> {
        pickle(&self.gpu.snapshot(self.first_event))
    }

    fn categories(&self, at: &str) -> Value {
        categories(&self.pickle(), at)
    }
}

fn categories(input: &[u8], at: &str) -> Value {
    report(input, &["--metric", "requested", "--at", at])["breakdown"]["categories"].clone()
}

#[test]
fn the_optimizer_decides_how_many_copies_are_its_state() {
    let cases = [
        (1, "SGD", json!({"parameter": model()})),
        (
            2,
            "SGD",
            json!({"parameter": model(), "optimizer": model()}),
        ),
        (
            3,
            "AdamW",
            json!({"parameter": model(), "optimizer": 2 * model()}),
        ),
        (
            2,
            "Lion",
            json!({"parameter": model(), "optimizer": model()}),
        ),
        // The fourth may be a moving average.
        (
            4,
            "AdamW",
            json!({"parameter": model(), "optimizer": 2 * model(), "unknown": model()}),
        ),
    ];
    for (copies, optimizer, expected) in cases {
        let job = Job::holding(copies, &[]).train(optimizer, usize::MAX);
        assert_eq!(job.categories("end"), expected, "{copies} for {optimizer}");
    }
}

#[test]
fn moments_of_twice_the_precision_are_state() {
    let moments: Vec<u64> = weights().iter().flat_map(|size| [2 * size; 2]).collect();
    assert_eq!(
        Job::holding(1, &moments)
            .train("AdamW", usize::MAX)
            .categories("end"),
        json!({"parameter": model(), "optimizer": 4 * model()})
    );
}

#[test]
fn frozen_layers_are_weights_and_have_no_state() {
    let trained = &weights()[weights().len() - 4..];
    let job = Job::holding(1, &trained.repeat(2)).train("AdamW", trained.len());
    assert_eq!(
        job.categories("end"),
        json!({"parameter": model(), "optimizer": 2 * trained.iter().sum::<u64>()})
    );
}

#[test]
fn gradients_that_backward_adds_to_are_gradients() {
    let mut job = Job::holding(4, &[]);
    for _ in 0..2 {
        let saved = job.forward();
        for size in weights() {
            let added = job.gpu.at(BACKWARD).alloc(size);
            job.gpu.free(added);
        }
        job.free(BACKWARD, saved);
        job.step("AdamW");
    }
    assert_eq!(
        job.categories("end"),
        json!({"parameter": model(), "gradient": model(), "optimizer": 2 * model()})
    );
}

#[test]
fn old_gradients_that_backward_or_the_program_frees_are_not_activations() {
    for stack in [BACKWARD, "main /p/train.py:19"] {
        let mut job = Job::holding(2, &[]);
        job.forward_and_backward(usize::MAX);
        let old = job.copies.remove(1);
        job.free(stack, old);
        let at_peak = job.categories("peak");
        assert_eq!(at_peak["gradient"], 2 * model(), "{stack}");
        assert_eq!(at_peak["parameter"], model());
    }
}

#[test]
fn a_backward_pass_that_runs_out_of_memory_tells_the_copies_of_all_layers() {
    let mut job = Job::holding(3, &[]);
    job.forward_and_backward(4);
    job.gpu.oom(1 << 40, 0);
    let found = job.categories("oom");
    assert_eq!(
        [&found["parameter"], &found["optimizer"]],
        [model(), 2 * model()]
    );
}

#[test]
fn repeated_layers_are_weights_and_a_dataset_or_a_cache_is_not() {
    let cache = [7000 * WIDTH * 4; 2 * LAYERS];
    for other in [&[][..], &[30 * MIB], &[900 * MIB], &[90 * MIB; 8], &cache] {
        let inferring = Job::holding(1, other).infer();
        let training = Job::holding(1, other).train("SGD", usize::MAX);
        for found in [inferring.categories("end"), training.categories("end")] {
            assert_eq!(found["parameter"], model(), "beside {other:?}");
            assert_eq!(
                found["unknown"].as_u64().unwrap_or(0),
                other.iter().sum::<u64>()
            );
        }
    }
}

#[test]
fn a_model_of_one_size_is_told_from_a_cache_and_from_its_kept_gradients() {
    let (weight, cache) = (4 * MIB, 3000 * WIDTH);
    let forward = |job: &mut Job| [(); 8].map(|()| job.gpu.at(FORWARD).alloc(TOKENS * WIDTH));

    let mut job = Job::holding(0, &[weight, cache].repeat(8));
    forward(&mut job);
    let found = job.categories("end");
    assert_eq!(
        [&found["parameter"], &found["unknown"]],
        [8 * weight, 8 * cache]
    );

    let mut job = Job::holding(0, &[weight; 16]);
    for saved in forward(&mut job) {
        let added = job.gpu.at(BACKWARD).alloc(weight);
        job.free(BACKWARD, vec![saved, added]);
    }
    assert_eq!(
        job.categories("end"),
        json!({"parameter": 8 * weight, "gradient": 8 * weight})
    );
}

#[test]
fn forward_alone_does_not_make_weights_of_the_moments() {
    assert_eq!(
        Job::holding(3, &[]).infer().categories("end"),
        json!({"parameter": model(), "unknown": 2 * model()})
    );
}

#[test]
fn nothing_is_a_weight_where_no_model_runs() {
    let mut job = Job::holding(1, &[]);
    let sum = job.gpu.at("main /p/train.py:1").alloc(512);
    job.gpu.free(sum);
    assert_eq!(job.categories("end"), json!({"unknown": model()}));
}

#[test]
fn older_workspaces_of_hoppers_size_are_not_weights() {
    assert_eq!(
        Job::holding(1, &[32 * MIB; 2]).infer().categories("end"),
        json!({"parameter": model(), "workspace": 64 * MIB})
    );
}

#[test]
fn weights_that_the_optimizer_replaces_are_told_from_its_state() {
    let training = Training {
        steps: 3,
        replaces_weights: true,
        ..Training::default()
    };
    let (gpu, second_step) = training.run(|_, _| {});
    assert_eq!(
        categories(&pickle(&gpu.snapshot(second_step)), "end"),
        json!({"parameter": WEIGHT_BYTES, "gradient": WEIGHT_BYTES, "optimizer": WEIGHT_BYTES, "workspace": WORKSPACE})
    );
}

#[test]
fn every_format_says_what_is_inferred_and_why() {
    let input = Job::holding(3, &[]).train("AdamW", usize::MAX).pickle();
    let reason = "older blocks match the gradients' sizes";
    let text = run(&input, &[]).prose();
    assert_has!(text, "optimizer~ ");
    assert_has!(text, ", gradient 1");
    assert_has!(
        text,
        format!("Inferred (~): optimizer and parameter, since {reason}.")
    );
    assert_has!(
        page_data(&run(&input, &["--format", "html"]).text()),
        reason
    );

    let part = |category, bytes| json!({"category": category, "bytes": bytes, "evidence": "gradient_sizes", "reason": reason});
    let requested = ["--metric", "requested"];
    let state = run(&input, &["--metric", "requested", "--format", "pickle"]).bytes;
    for file in [&input, &state] {
        let breakdown = &report(file, &requested)["breakdown"];
        assert_eq!(
            breakdown["inferred"],
            json!([part("optimizer", 2 * model()), part("parameter", model())])
        );
        let blocks = breakdown["allocations"].as_array().unwrap().iter();
        let marked = blocks.filter(|block| block["evidence"] == "gradient_sizes");
        assert_eq!(marked.count(), 3 * weights().len());
    }
    assert_saves_whole(&input, &[]);

    let ruled = report(&input, &["--category", "parameter=before recording"]);
    assert_eq!(ruled["breakdown"]["inferred"], json!([]));
}

#[test]
fn what_was_recorded_opens_beside_far_more_older_memory() {
    let mut job = Job::holding(0, &[500_000 * MIB]);
    job.gpu
        .at("main /p/serve.py:5 > route /p/experts.py:10")
        .alloc(400 * MIB);
    job.gpu
        .at("main /p/serve.py:5 > attend /p/attention.py:10")
        .alloc(200 * MIB);
    for arguments in [&[][..], &["--by", "category"]] {
        let text = run(&job.pickle(), arguments).prose();
        assert_has!(text, "400 MiB 0.1% 1");
        assert_has!(text, "─ route experts.py:10");
        assert_has!(text, "─ attend attention.py:10");
    }
}

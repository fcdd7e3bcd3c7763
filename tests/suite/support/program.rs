//! Simulated programs: stacks written as text, and a training loop whose truth is known.

use serde_json::{Value, json};

use super::MIB;
use super::allocator::Allocator;

pub const TORCH: &str = "/home/ana/venv/lib/python3.12/site-packages/torch";
const ENGINE: &str = "torch::autograd::Engine::evaluate_function()";

/// Frames from `main /a/train.py:3 > at::_ops::mm::call()`, outermost first. `$T` is PyTorch's folder, and `call`
/// alone is a module's `_call_impl`.
pub fn frames(text: &str) -> Value {
    let frame = |step: &str| {
        let step = if step == "call" {
            "_call_impl $T/nn/modules/module.py:1784"
        } else {
            step
        }
        .replace("$T", TORCH);
        let located = step
            .rsplit_once(':')
            .and_then(|(head, line)| Some((head.split_once(' ')?, line.parse::<u32>().ok()?)));
        let ((name, file), line) = located.unwrap_or(((&step, "??"), 0));
        json!({"name": name, "filename": file, "line": line})
    };
    text.rsplit(" > ")
        .filter(|step| !step.is_empty())
        .map(frame)
        .collect()
}

impl Allocator {
    pub fn at(&mut self, stack: &str) -> &mut Self {
        self.frames = frames(stack);
        self
    }

    /// One live block for each stack and size.
    pub fn holding(blocks: &[(&str, u64)]) -> Self {
        let mut gpu = Self::default();
        for &(stack, size) in blocks {
            gpu.at(stack).alloc(size);
        }
        gpu
    }
}

pub const WEIGHTS: [u64; 3] = [12 * MIB, 14 * MIB, 16 * MIB];
pub const WEIGHT_BYTES: u64 = 42 * MIB;
pub const ACTIVATION: u64 = 64 * MIB;
pub const TEMPORARY: u64 = 32 * MIB;
pub const WORKSPACE: u64 = 8_519_680;

#[derive(Clone, Copy, Default)]
pub struct Training {
    pub steps: usize,
    /// Backward then has no frames at all.
    pub python_only: bool,
    pub annotated: bool,
    /// The optimizer makes each parameter anew.
    pub replaces_weights: bool,
}

impl Training {
    /// Calls `extra` at the end of each step. Returns the device, and the event at which the second step starts.
    pub fn run(self, mut extra: impl FnMut(&mut Allocator, usize)) -> (Allocator, usize) {
        let mut gpu = Allocator::default();
        let op = |stack: &str, op: &str| {
            if self.python_only {
                stack.to_owned()
            } else {
                format!("{stack} > at::_ops::{op}::call()")
            }
        };
        let backward = if self.python_only {
            String::new()
        } else {
            op(
                &format!("{ENGINE} > torch::autograd::generated::MmBackward0::apply()"),
                "mm",
            )
        };
        let model = "main /p/train.py:21 > call > forward /p/model.py:40";
        let optimizer = "main /p/train.py:23 > step $T/optim/adam.py:200";
        let edge = |gpu: &mut Allocator, stage, name| self.annotated.then(|| gpu.edge(stage, name));

        let mut weights = WEIGHTS.map(|size| {
            gpu.at(&op("main /p/train.py:10 > __init__ /p/model.py:9", "empty"))
                .alloc(size)
        });
        let mut second_step = 0;
        for step in 0..self.steps {
            second_step = if step == 1 {
                gpu.events.len()
            } else {
                second_step
            };
            let batch = gpu
                .at(&op(
                    "main /p/train.py:20 > get_batch /p/data.py:5",
                    "to_dtype",
                ))
                .alloc(4096);
            edge(&mut gpu, "START", "forward");
            let layer = op(
                &format!("{model} > call > forward $T/nn/modules/linear.py:134"),
                "linear",
            );
            let saved = WEIGHTS.map(|_| {
                let (scratch, output) = (gpu.at(&layer).alloc(TEMPORARY), gpu.alloc(ACTIVATION));
                gpu.at(model).free(scratch);
                output
            });
            if step == 0 {
                gpu.at(&layer).alloc(WORKSPACE);
            }
            edge(&mut gpu, "END", "forward");
            let gradients = [2, 1, 0].map(|layer| {
                let (passing, gradient) = (
                    gpu.at(&backward).alloc(TEMPORARY),
                    gpu.alloc(WEIGHTS[layer]),
                );
                gpu.free(passing);
                gpu.free(saved[layer]);
                gradient
            });
            edge(&mut gpu, "START", "Optimizer.step#Adam.step");
            for (weight, size) in weights.iter_mut().zip(WEIGHTS) {
                if step == 0 {
                    gpu.at(&op(
                        &format!("{optimizer} > _init_group $T/optim/adam.py:179"),
                        "zeros_like",
                    ))
                    .alloc(size);
                }
                let mut update = gpu.at(&op(optimizer, "sqrt")).alloc(size);
                if self.replaces_weights {
                    std::mem::swap(&mut update, weight);
                }
                gpu.at(optimizer).free(update);
            }
            edge(&mut gpu, "END", "Optimizer.step#Adam.step");
            extra(&mut gpu, step);
            if step + 1 < self.steps {
                gpu.at("main /p/train.py:24 > zero_grad $T/optim/optimizer.py:998");
                gradients
                    .into_iter()
                    .for_each(|gradient| gpu.free(gradient));
            }
            gpu.at("main /p/train.py:20").free(batch);
        }
        (gpu, second_step)
    }
}

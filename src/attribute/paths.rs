//! Chooses the frames of a stack that a readable call path shows.
//!
//! Python and native frames are interleaved wrongly from Python 3.11 on, so the two are read as separate
//! sequences: the Python frames make the path, and the native ones add only the operator and the autograd node.
//!
//! ```text
//! runpy._run_code  main  Module._call_impl  ReLU.forward  F.relu  at::_ops::relu  at::_ops::clamp_min  cudaMalloc
//! launcher         KEPT  wrapper            KEPT          implied KEPT            inner operator       native
//! ```

use super::frames::FrameKinds;
use super::marks::Class;
use crate::model::{FrameId, Role};

/// Functions of PyTorch's API call one another only a few deep before they reach an operator.
const MAX_API_CALLS: usize = 8;

/// A frame that the path shows.
pub struct Step {
    pub frame: FrameId,
    /// What it calls, even if the path does not show that.
    pub callee: Option<FrameId>,
}

/// Outermost first. `stack` is innermost first.
pub fn readable_steps(frames: &FrameKinds, stack: &[FrameId]) -> Vec<Step> {
    let candidates = candidates(frames, stack);
    let mut steps = Vec::with_capacity(candidates.len());
    let mut caller = None;
    for (position, &frame) in candidates.iter().enumerate() {
        let callees = &candidates[position + 1..];
        if !is_implied(frames, caller, frame, callees) {
            steps.push(Step {
                frame,
                callee: callees.first().copied(),
            });
        }
        caller = Some(frame);
    }
    steps
}

/// The frames that are worth a step of their own, outermost first.
fn candidates(frames: &FrameKinds, stack: &[FrameId]) -> Vec<FrameId> {
    let is_code = |&frame: &FrameId| {
        let class = frames.class(frame);
        class.is_python() && class != Class::Kernel || class == Class::Stated(Role::Module)
    };
    let first_code = stack.iter().position(is_code).unwrap_or(stack.len());
    let node = stack
        .iter()
        .position(|&frame| frames.class(frame) == Class::Node);
    let mut candidates = Vec::new();

    // A node that lies outside the Python frames has called them.
    if let Some(node) = node.filter(|&node| node > first_code) {
        candidates.push(stack[node]);
    }
    for frame in stack.iter().rev() {
        // Before a frame of generated code come the model's own frames that it stands for.
        let source = frames.tables().stack(frames.tables().frame(*frame).source);
        let with_source = source.iter().rev().chain([frame]);
        candidates.extend(with_source.filter(|&&frame| is_worth_a_step(frames.class(frame))));
    }
    let mut inner_frames = &stack[..first_code];
    if let Some(node) = node.filter(|&node| node < first_code) {
        candidates.push(stack[node]);
        inner_frames = &stack[..node];
    }
    // The outermost operator there is the one that the program called.
    candidates.extend(
        inner_frames
            .iter()
            .rfind(|&&frame| frames.class(frame) == Class::Operator),
    );
    candidates
}

fn is_worth_a_step(class: Class) -> bool {
    !class.is_native()
        && !matches!(
            class,
            Class::Launcher | Class::Kernel | Class::Wrapper | Class::Stated(Role::Native)
        )
}

/// Whether the neighbouring steps already say what `frame` would.
fn is_implied(
    frames: &FrameKinds,
    caller: Option<FrameId>,
    frame: FrameId,
    callees: &[FrameId],
) -> bool {
    let callers_class = caller.map(|caller| frames.class(caller));
    let mut callees = callees.iter().map(|&callee| frames.class(callee));
    match frames.class(frame) {
        // The `python -c` with which multiprocessing starts a worker.
        Class::User if caller.is_none() => {
            frames.tables().frame(frame).line == 1
                && frames.raw_file(frame) == "<string>"
                && callees.any(|class| class == Class::User)
        }
        // `F.relu` says no more than the operator that it leads to.
        Class::Api => {
            callers_class == Some(Class::Api)
                || callees
                    .take(MAX_API_CALLS)
                    .find(|&class| class != Class::Api)
                    .is_some_and(Class::is_operator)
        }
        // The profiler has just named the module whose `forward` this is.
        Class::TorchModule => callers_class == Some(Class::Stated(Role::Module)),
        // An operator that another calls on its behalf.
        Class::Stated(Role::Operator) => caller.is_some_and(|caller| {
            frames.class(caller).is_operator() && frames.raw_name(caller).starts_with("aten::")
        }),
        _ => false,
    }
}

//! What a job that failed before its first optimizer step had not allocated yet.

use super::Oom;
use super::findings::StillToCome;
use crate::attribute::{Attribution, Category, Clues, Pass, Stage};
use crate::model::{Metric, Moment};

/// Adam and its kin keep two tensors for each parameter.
const ADAM_COPIES: u64 = 2;
/// Memory from before the trace can hide no optimizer's state if it is below this part of the parameters.
const NEGLIGIBLE_ONE_IN: u64 = 10;
/// Functions whose names start so run no backward pass, even in a job that trains.
const INFERRING: [&str; 6] = ["generate", "eval", "predict", "infer", "sample", "valid"];
/// A call path with one of these is that of a job that trains.
const TRAINING: [&str; 4] = ["train", "finetune", "loss", "cross_entropy"];
/// These libraries freeze most parameters, and the trace does not show which.
const FREEZING: [&str; 3] = ["/peft/", "/bitsandbytes/", "/loralib/"];

/// The bytes that were live at the failure, by what they show of the step.
#[derive(Default)]
struct Held {
    /// From before the first pass. Later ones are copies, such as FSDP gathers.
    parameters: u64,
    /// The part of `parameters` that is older than the trace, and taken for parameters since little else is there then.
    older: u64,
    gradients: u64,
    optimizer_state: u64,
    /// The first matrix product of a process makes cuBLAS's workspace, so no step came before the trace.
    has_new_workspace: bool,
}

/// `None` unless the trace shows that no optimizer step had finished.
pub fn still_to_come(attribution: &mut Attribution, oom: &Oom) -> Option<StillToCome> {
    let clues = &attribution.clues;
    let moment = Moment::after(oom.event);
    let stage = clues.stack_facts(clues.events().at(oom.event).stack).stage;
    let passes = &clues.stages().passes;
    let passes = &passes[..passes.partition_point(|pass| pass.first <= moment)];
    let first_pass = passes.first()?.first;
    let has_backward = passes.iter().any(|pass| pass.stage == Stage::Backward);
    let counted_steps = clues.recording().run.as_ref().map(|run| run.steps);
    let has_word = |word: &str| {
        oom.stack
            .iter()
            .any(|call| call.to_lowercase().contains(word))
    };
    let is_optimizing = stage == Stage::Optimizer;
    let is_adam = has_word("adam.py") || has_word("adamw.py");
    // Adam's first step leaves its state, so where Adam is known to run, the lack of that state is proof enough.
    let may_be_first = is_adam || is_first_step(passes, stage);
    if counted_steps.map_or(!may_be_first, |steps| steps > 0)
        || is_optimizing && !is_adam
        || !has_backward && is_inferring(oom)
        || freezes_parameters(clues)
    {
        return None;
    }

    let held = Held::at(attribution, moment, first_pass);
    let starts_in_time = counted_steps.is_some()
        || held.has_new_workspace
        || held.older <= held.parameters / NEGLIGIBLE_ONE_IN;
    if !starts_in_time || held.parameters == 0 || held.optimizer_state > 0 && !is_optimizing {
        return None;
    }
    // Once backward is over, the gradients tell which parameters train.
    let trained = if is_optimizing {
        held.gradients
    } else {
        held.parameters
    };
    let to_come = StillToCome {
        parameters: held.parameters,
        gradients: trained.saturating_sub(held.gradients),
        optimizer_state: (trained * ADAM_COPIES).saturating_sub(held.optimizer_state),
        held_for_training: held.gradients + held.optimizer_state,
        is_adam,
        surely_trains: has_backward || is_adam || TRAINING.into_iter().any(has_word),
    };
    Some(to_come).filter(|to_come| to_come.optimizer_state > 0)
}

/// Whether no pass comes twice, and no optimizer has run unless it is what `failed`.
fn is_first_step(passes: &[Pass], failed: Stage) -> bool {
    let mut stages: Vec<Stage> = passes.iter().map(|pass| pass.stage).collect();
    stages.push(failed);
    stages.dedup();
    matches!(
        stages[..],
        [Stage::Forward]
            | [Stage::Forward, Stage::Other | Stage::Backward]
            | [Stage::Forward, Stage::Backward, Stage::Optimizer]
    )
}

fn is_inferring(oom: &Oom) -> bool {
    // A call reads `Class.method file.py:3`.
    let functions = oom.stack.iter().filter_map(|call| call.split(' ').next());
    let mut names = functions.filter_map(|function| function.rsplit('.').next());
    names.any(|name| INFERRING.iter().any(|start| name.starts_with(start)))
}

fn freezes_parameters(clues: &Clues) -> bool {
    let tables = &clues.recording().tables;
    FREEZING.iter().any(|folder| tables.has_file_with(folder))
}

impl Held {
    fn at(attribution: &mut Attribution, moment: Moment, first_pass: Moment) -> Self {
        let history = attribution.clues.history.clone();
        let mut held = Self::default();
        for (index, block) in history.allocations.iter().enumerate() {
            if !block.is_live(Metric::Allocated, moment) {
                continue;
            }
            match attribution.origin(index).category {
                Category::PARAMETER | Category::UNKNOWN if block.is_older() => {
                    held.parameters += block.size;
                    held.older += block.size;
                }
                Category::PARAMETER if block.born < first_pass => held.parameters += block.size,
                Category::GRADIENT => held.gradients += block.size,
                Category::OPTIMIZER => held.optimizer_state += block.size,
                Category::WORKSPACE if !block.is_older() && block.released == Moment::NEVER => {
                    held.has_new_workspace = true;
                }
                _ => {}
            }
        }
        held
    }
}

//! What grows from step to step.

use std::fmt;

use super::{Caption, prediction};
use crate::analysis::{Growth, Keeper, Leaks, Reason, StepSource};
use crate::model::units::{count, grouped, size};
use crate::render::columns::Columns;
use crate::render::document::{Document, Section};

const WHERE_TO_LOOK: &str = "These lines made the memory; something else keeps it.";

pub fn document(leaks: &Leaks) -> Document<'_> {
    let mut sections = Vec::new();
    let others = leaks.other_growth.iter().map(Growth::to_string);
    if let Some(culprit) = &leaks.culprit {
        let cure = format!("{}.", cure(culprit.keeper, &culprit.site));
        sections.push(Section::Alert(vec![verdict(leaks), cure]));
        sections.push(Section::Tree(&leaks.tree, Columns::Growth));
        let notes = [WHERE_TO_LOOK.into()].into_iter().chain(others);
        sections.push(Section::Notes(notes.collect()));
    } else {
        let mut verdict = verdict(leaks);
        if leaks.steps < Leaks::MIN_STEPS {
            verdict += &format!(
                " Record at least {} steps, and more if you can.",
                Leaks::MIN_STEPS
            );
        }
        sections.push(Section::Paragraph(verdict));
        sections.extend(others.map(Section::Paragraph));
    }
    Document {
        title: subject(leaks),
        sections,
    }
}

pub fn caption(leaks: &Leaks) -> Caption {
    Caption {
        title: verdict(leaks),
        subtitle: subject(leaks),
    }
}

pub fn verdict(leaks: &Leaks) -> String {
    let growth = leaks.tree.total().bytes;
    if leaks.steps < Leaks::MIN_STEPS {
        "Cannot tell: too few steps in the trace to know a leak from warm-up.".into()
    } else if !leaks.can_tell() {
        "Cannot tell: memory grows, but not over steps of a model.".into()
    } else if !leaks.leaks.is_empty() {
        format!(
            "Leaking {} a step ({} bytes) at {}.",
            size(growth),
            grouped(growth),
            count(leaks.leaks.len(), "site")
        )
    } else if !leaks.other_growth.is_empty() {
        "No leak: what grows from step to step has another cause.".into()
    } else if leaks.files > 1 {
        format!(
            "No leak: in none of {} files does a site keep growing from step to step.",
            leaks.files
        )
    } else {
        "No leak: no site keeps growing from step to step.".into()
    }
}

/// A sentence without its full stop.
pub fn cure(keeper: Keeper, site: &str) -> String {
    match keeper {
        Keeper::Reference => {
            format!("Store only .item() or .detach().cpu() of what comes from {site}")
        }
        Keeper::GrowingTensor => {
            format!("Keep the tensor that {site} makes ever larger on the CPU, or cap its length")
        }
        Keeper::Trainer => format!(
            "Set eval_accumulation_steps or preprocess_logits_for_metrics, since {site} gathers all outputs on the GPU"
        ),
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rate, site) = (size(self.bytes_per_step), &self.site);
        match self.reason {
            Reason::Cycle { steps_at_once } => write!(
                f,
                "{rate} a step from {site} waits for Python's cycle collector, which frees {steps_at_once} steps' worth at once. Break the reference cycle, or call gc.collect() in each step."
            ),
            Reason::KeyValueCache => write!(
                f,
                "The key-value cache of {site} grows by {rate} a token. That is no leak."
            ),
            Reason::GeneratedTokens => write!(
                f,
                "The tokens that {site} generates are kept, at {rate} a step."
            ),
            Reason::LongerBatches => write!(
                f,
                "The batches get longer, so what a step holds until the next grows by {rate} a step, most at {site}."
            ),
            Reason::Replacement { freed_per_step } => write!(
                f,
                "Blocks are being replaced: {site} makes {rate} a step, while {} of older ones are freed.",
                size(freed_per_step)
            ),
            Reason::Filling => write!(
                f,
                "A loop keeps {rate} a turn from {site} and does little else, as when weights are loaded or a list is filled."
            ),
        }
    }
}

fn subject(leaks: &Leaks) -> String {
    let mut subject = format!(
        "{}{}",
        leaks.path,
        prediction::mark(leaks.predicted_for.as_ref())
    );
    if let Some(device) = &leaks.device {
        subject += &format!(" · device {device}");
    }
    subject += &format!(" · {}", count(leaks.steps, "step"));
    if let Some(source) = &leaks.steps_from {
        subject += &format!(", from {source}");
    }
    subject
}

impl fmt::Display for StepSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Annotation(name) => write!(f, "the annotation {name}"),
            Self::OptimizerSteps => f.write_str("optimizer steps"),
            Self::BackwardPasses => f.write_str("backward passes"),
            Self::Evaluation => f.write_str("the evaluation at the peak"),
            Self::Repetition => f.write_str("the trace's repetition"),
        }
    }
}

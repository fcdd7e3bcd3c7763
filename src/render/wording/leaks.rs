//! What grows from step to step.

use std::fmt;

use super::{Caption, prediction};
use crate::analysis::{Leaks, StepSource};
use crate::model::units::{count, grouped, size};
use crate::render::columns::Columns;
use crate::render::document::{Document, Section};

const WHERE_TO_LOOK: &str = "These lines made the memory; something else keeps it. Look for tensors stored without .detach() or .item().";

pub fn document(leaks: &Leaks) -> Document<'_> {
    let mut sections = Vec::new();
    if let Some(fastest) = leaks.leaks.first() {
        let fastest = format!(
            "The fastest is {}, at {} a step.",
            fastest.site,
            size(fastest.bytes_per_step)
        );
        sections.push(Section::Alert(vec![verdict(leaks), fastest]));
        sections.push(Section::Tree(&leaks.tree, Columns::Growth));
        sections.push(Section::Notes(vec![WHERE_TO_LOOK.into()]));
    } else if leaks.can_tell() {
        sections.push(Section::Paragraph(verdict(leaks)));
    } else {
        let advice = format!(
            "Record at least {} steps, and more if you can.",
            Leaks::MIN_STEPS
        );
        sections.push(Section::Paragraph(format!("{} {advice}", verdict(leaks))));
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
    if !leaks.can_tell() {
        "Cannot tell: too few steps in the trace to know a leak from warm-up.".into()
    } else if !leaks.leaks.is_empty() {
        format!(
            "Leaking {} a step ({} bytes) at {}.",
            size(growth),
            grouped(growth),
            count(leaks.leaks.len(), "site")
        )
    } else if leaks.files > 1 {
        format!(
            "No leak: in none of {} files does a site keep growing from step to step.",
            leaks.files
        )
    } else {
        "No leak: no site keeps growing from step to step.".into()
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
            Self::Repetition => f.write_str("the trace's repetition"),
        }
    }
}

//! The largest value that fits, the trials that show it, and how memory grows.

use crate::analysis::Note;
use crate::analysis::fit::{Conclusion, Fit, Growth, Trial, Usage};
use crate::model::units::size;
use crate::render::document::{Document, Section, Table};

pub fn document(fit: &Fit) -> Document<'static> {
    let mut sections = vec![
        Section::Paragraph(explanation(fit)),
        Section::Table(trials(fit)),
    ];
    sections.extend(fit.growth.as_ref().map(growth).map(Section::Paragraph));
    sections.push(Section::Notes(notes(fit)));
    Document {
        title: headline(fit),
        sections,
    }
}

/// Values are written as they are typed, with no commas.
pub fn headline(fit: &Fit) -> String {
    let gpu = &fit.gpu;
    match fit.conclusion {
        Conclusion::Largest { best, .. } => {
            format!("The largest value that is predicted to fit {gpu} is {best}.")
        }
        Conclusion::FailsAbove { best, .. } => {
            format!("The largest value that runs is {best}, and it is predicted to fit {gpu}.")
        }
        Conclusion::LevelsOff { best } => {
            format!("Every value that was tried, up to {best}, is predicted to fit {gpu}.")
        }
        Conclusion::NoneFits { smallest } => {
            format!("Even {smallest} is predicted not to fit {gpu}.")
        }
        Conclusion::NoDifference { .. } => {
            format!("The value makes no difference to the peak that is predicted for {gpu}.")
        }
    }
}

fn explanation(fit: &Fit) -> String {
    let value = fit.conclusion.telling_value();
    let peak = fit.usage_at(value).map_or(String::new(), allocated);
    let figures = format!(
        "At {value} the peak is {peak}, and this GPU can give {}.",
        size(fit.capacity)
    );
    let rest = match fit.conclusion {
        Conclusion::Largest { best, next } if next == best + 1 => {
            format!("At {next} it runs out of memory.")
        }
        Conclusion::Largest { best, next } => format!(
            "At {next}, the next multiple of {}, it runs out of memory.",
            next - best
        ),
        Conclusion::FailsAbove { next, .. } => {
            format!("At {next} the program fails for another reason than memory.")
        }
        Conclusion::LevelsOff { .. } => {
            "The peak had stopped growing, so something else limits it, such as the size \
            of the data set."
                .into()
        }
        Conclusion::NoneFits { .. } => "The recording of that trial shows what fills it.".into(),
        Conclusion::NoDifference { .. } => {
            "Check that {} stands where the program takes a size.".into()
        }
    };
    format!("{figures} {rest}")
}

fn allocated(usage: &Usage) -> String {
    let more = if usage.is_whole { "" } else { " or more" };
    format!("{}{more}", size(usage.allocated))
}

fn trials(fit: &Fit) -> Table {
    let mut table = Table::new(&["value", "peak", "reserved", "trial"], &["result"]);
    let mut numbered: Vec<(usize, &Trial)> = (1..).zip(&fit.trials).collect();
    numbered.sort_by_key(|(_, trial)| trial.value);
    for (number, trial) in numbered {
        let usage = trial.usage();
        table.rows.push(vec![
            trial.value.to_string(),
            usage.map_or("-".into(), allocated),
            usage.map_or("-".into(), |usage| size(usage.reserved)),
            number.to_string(),
            result(trial, fit.capacity).into(),
        ]);
    }
    table
}

fn result(trial: &Trial, capacity: u64) -> &'static str {
    let tensors_fit = trial
        .usage()
        .is_some_and(|usage| usage.is_whole && usage.allocated <= capacity);
    match trial.fits() {
        Some(true) => "fits",
        Some(false) if tensors_fit => "does not fit, through fragmentation",
        Some(false) => "does not fit",
        None => "fails for another reason than memory",
    }
}

/// One line on a trial that has just ended.
pub fn progress(number: usize, trial: &Trial, capacity: u64) -> String {
    let peak = trial.usage().map_or(String::new(), |usage| {
        format!(" (peak {})", allocated(usage))
    });
    format!(
        "Trial {number}: {} {}{peak}.",
        trial.value,
        result(trial, capacity)
    )
}

fn growth(growth: &Growth) -> String {
    let Growth { from, to, .. } = growth;
    let (fixed, per_unit) = (size(growth.fixed), size(growth.per_unit));
    if growth.per_square == 0.0 {
        return format!(
            "From {from} to {to}, the peak is a fixed {fixed} and {per_unit} per unit of the value."
        );
    }
    format!(
        "From {from} to {to}, the growth is quadratic: the peak is a fixed {fixed}, {per_unit} per unit of the value, \
         and {} times its square.",
        small_size(growth.per_square)
    )
}

/// The square of a length is so large that a fraction of a byte counts.
fn small_size(bytes: f64) -> String {
    if bytes < 10.0 {
        format!("{bytes:.2} B")
    } else {
        size(bytes.round() as u64)
    }
}

pub fn notes(fit: &Fit) -> Vec<String> {
    let gpu = fit.gpu.clone();
    let mut notes = vec![Note::Predicted { gpu }.to_string()];
    if fit.trials.iter().any(|trial| trial.fits() == Some(false)) {
        notes.push(
            "The peaks of a value that does not fit are those of a run without the GPU's limit."
                .into(),
        );
    }
    notes.extend(Note::of_remarks(&fit.remarks).iter().map(Note::to_string));
    notes
}

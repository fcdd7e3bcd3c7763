//! The commands that report on files. Each finds its inputs, reads them, asks `analysis`, writes the answer and picks an exit code.
//!
//! If writing fails, the unreadable inputs and a gate's verdict are still printed before that error is returned.

use std::path::PathBuf;

use super::args::{Common, ReportArgs};
use super::file_reports;
use super::inputs::{self, Input};
use super::outputs::{Kind, Outputs, Sink};
use super::places::side_names;
use super::survey::{Plan, Survey, Surveyed};
use super::{Exit, Failure, messages};
use crate::analysis::fit::Fit;
use crate::analysis::threads;
use crate::analysis::{Gap, Gate, Limits, Note, Query, Recordings, compare_jobs, report_on_job};
use crate::render::{Format, Style};

pub struct Reported {
    pub exit: Exit,
    /// The job is predicted not to fit its GPU.
    pub does_not_fit: bool,
    /// The report names the place where the program was stuck.
    pub says_stuck: bool,
}

impl Reported {
    fn on_messages(exit: Exit) -> Self {
        Self {
            exit,
            does_not_fit: false,
            says_stuck: false,
        }
    }
}

/// What is known of the recordings, beyond what they hold.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Plain,
    /// `run` has just made them, of a program that failed.
    FailedRun,
    /// They are of one trial of this search, whose answer takes the report's place in the formats that it has.
    Search(&'a Fit),
}

pub fn report(
    arguments: &[PathBuf],
    args: &ReportArgs,
    occasion: Occasion,
) -> Result<Reported, Failure> {
    let (common, query, budget) = (&args.common, &args.query(), args.budget);
    if let Some(log) = messages::pasted(arguments) {
        return messages::report_on_pasted(log, args).map(Reported::on_messages);
    }
    let inputs = inputs::find(arguments);
    let mut outputs = Outputs::new(common, Kind::Report, &inputs)?;
    let shows_every_file = common.out_dir.is_some() || outputs.has(Format::Html);
    let surveyed = Survey::run_or_read_logs(Plan {
        inputs: &inputs,
        common,
        query,
        will_revisit: shows_every_file,
    })?;
    let survey = match surveyed {
        Surveyed::Recordings(survey) => *survey,
        Surveyed::Logs(logs) => {
            return messages::report(logs, &inputs, args).map(Reported::on_messages);
        }
    };
    outputs.protect(survey.used_inputs())?;

    let mut report = report_on_job(&survey, query, budget)?;
    if matches!(occasion, Occasion::FailedRun) {
        report.withdraw_prediction_of_fit();
    }

    let written = if let Occasion::Search(fit) = occasion {
        outputs
            .write_all(&|format, style, out| {
                if Fit::FORMATS.contains(&format) {
                    fit.write(format, style, out)
                } else {
                    report.write(format, style, out)
                }
            })
            .map(|()| Exit::Done)
    } else if survey.job().is_many() && shows_every_file {
        file_reports::write_job(&report, &survey, query, budget, &outputs)
    } else {
        let render = |format, style: &Style, out: &mut Sink| report.write(format, style, out);
        outputs.write_all(&render).map(|()| Exit::Done)
    };
    let exit = survey
        .print_failures()
        .max(print_verdict(report.gate.as_ref()));
    let does_not_fit = report
        .prediction()
        .is_some_and(|prediction| prediction.fits == Some(false));
    Ok(Reported {
        exit: written?.max(exit),
        does_not_fit,
        says_stuck: report
            .notes
            .iter()
            .any(|note| matches!(note, Note::Stuck(_))),
    })
}

pub fn diff(
    before: PathBuf,
    after: PathBuf,
    common: &Common,
    query: &Query,
    limits: Limits,
) -> Result<Exit, Failure> {
    let (old_inputs, new_inputs) = (inputs::find(&[before]), inputs::find(&[after]));
    if old_inputs.iter().any(Input::is_stdin) && new_inputs.iter().any(Input::is_stdin) {
        return Err(Failure::new(
            Exit::Usage,
            "-",
            "standard input can be only one side of a diff",
        ));
    }
    let mut outputs = Outputs::new(common, Kind::Diff, old_inputs.iter().chain(&new_inputs))?;
    // A summary holds a file's peaks. Any other moment takes a second look at the file.
    let will_revisit = !query.is_of_peaks();
    let survey = |inputs| {
        Survey::run(Plan {
            inputs,
            common,
            query,
            will_revisit,
        })
    };
    let (before, after) = threads::side_by_side(|| survey(&old_inputs), || survey(&new_inputs));
    let (before, after) = (before?, after?);
    outputs.protect(before.used_inputs().chain(after.used_inputs()))?;

    let (mut diff, shown) = compare_jobs(&before, &after, query, limits)?;
    // Two files of one name are told apart by their folders.
    if diff.before.path == diff.after.path {
        let paths = [before.path(shown.before), after.path(shown.after)];
        [diff.before.path, diff.after.path] = side_names(&paths, &diff.after.path);
    }

    let written = outputs.write_all(&|format, style, out| diff.write(format, style, out));
    let exit = before
        .print_failures()
        .max(after.print_failures())
        .max(print_verdict(diff.gate.as_ref()));
    written.map(|()| exit)
}

pub fn leaks(argument: PathBuf, common: &Common, query: &Query) -> Result<Exit, Failure> {
    let inputs = inputs::find(&[argument]);
    let mut outputs = Outputs::new(common, Kind::Leaks, &inputs)?;
    let plan = Plan {
        inputs: &inputs,
        common,
        query,
        will_revisit: false,
    };
    let (survey, answers) = Survey::run_and_ask(plan, |analysis| analysis.leaks(query))?;
    outputs.protect(survey.used_inputs())?;

    let leaks = survey.job().worst_leaks(answers)?;

    let written = outputs.write_all(&|format, style, out| leaks.write(format, style, out));
    let exit = survey.print_failures();
    written.map(|()| exit)
}

/// Prints why a gate was not passed, and returns the exit code for that.
fn print_verdict(gate: Option<&Gate>) -> Exit {
    let Some(gate) = gate.filter(|gate| !gate.is_passed()) else {
        return Exit::Done;
    };
    let has_unreadable = gate
        .unjudged
        .iter()
        .any(|unjudged| unjudged.reason == Gap::Unreadable);
    let exit = if has_unreadable {
        Exit::InvalidInput
    } else if gate.exceeded.is_empty() {
        // The inputs are sound, but not of a kind that this gate can judge.
        Exit::Usage
    } else {
        Exit::OverBudget
    };
    Failure {
        exit,
        message: gate.to_string(),
    }
    .print()
}

//! The command `fit`: runs the trials that the search asks for, and gives its answer.

mod trial;

use std::fs;
use std::io::Write;

use super::args::FitArgs;
use super::commands::{self, Occasion};
use super::destination::Destination;
use super::hidden_run::HiddenRun;
use super::outputs::{Kind, Outputs};
use super::places::file_name;
use super::{Exit, Failure, run, say};
use crate::analysis::fit::{Conclusion, Fit, Next, Search};
use crate::analysis::{At, Note};
use crate::launch::Problem;
use crate::model::{Map, Text};
use crate::render::trial_progress;
use trial::{PLACEHOLDER, Program, Tried};

/// As a shell reports a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Returns the process's exit code, which may be the program's own.
pub fn fit(args: &FitArgs) -> Result<u8, Failure> {
    let program = Program::new(&args.run)?;
    if args.run.report.query().at == At::Oom {
        let cause = "the value that fits has no out-of-memory to show";
        return Err(Failure::new(Exit::Usage, "--at oom", cause));
    }
    Outputs::new(&args.run.report.common, Kind::Report, [])?;
    let destination = Destination::new(args.run.snapshot.as_deref(), true)?;
    let gpu = program.stand_in.gpu.name;
    let mut search = Search {
        capacity: program.stand_in.capacity,
        unit: args.multiple_of.into(),
        trials: Vec::new(),
        requests: Vec::new(),
    };
    let mut tried: Map<u64, Tried> = Map::default();

    say(&format!(
        "Looking for the largest value of {PLACEHOLDER} that fits {gpu}. Each trial runs the program on the stand-in."
    ));
    let conclusion = loop {
        let value = match search.next() {
            Next::Try(value) => value,
            Next::Conclude(conclusion) => break conclusion,
            Next::GiveUp => return Ok(give_up(&tried[&search.trials[0].value])),
        };
        let Some(mut done) = program.try_value(value, &search.trials)? else {
            say("The search was interrupted, so it has no answer.");
            return Ok(INTERRUPTED);
        };
        search.trials.push(done.trial);
        search.requests.extend(done.requests.take());
        say(&trial_progress(
            search.trials.len(),
            &done.trial,
            search.capacity,
        ));
        if fails_at_any_value(&done.run) {
            return Ok(give_up(&done));
        }
        tried.insert(value, done);
    };

    if let Some(failed) = failure_to_show(conclusion, &search) {
        show_failure(&tried[&failed]);
    }
    let telling = &tried[&conclusion.telling_value()];
    let fit = Fit::new(gpu, search, conclusion, telling.remarks.clone());
    for recording in &telling.run.recordings {
        let staged = destination.staging().join(file_name(recording));
        fs::copy(recording, &staged)
            .map_err(|error| Failure::new(Exit::Other, staged.display(), error))?;
    }
    let recordings = destination.keep()?;
    let reported = commands::report(&recordings, &args.run.report, Occasion::Search(&fit));
    run::say_where(&recordings, &format!(" of {}", telling.trial.value));
    let exit = match conclusion {
        Conclusion::NoneFits { .. } => Exit::OverBudget,
        Conclusion::NoDifference { .. } => Exit::Usage,
        _ => Exit::Done,
    };
    Ok(reported?.exit.max(exit) as u8)
}

/// Whether nothing was recorded for a reason that lies in the installation, such as a PyTorch without CUDA.
fn fails_at_any_value(run: &HiddenRun) -> bool {
    let depends_on_value =
        |problem: &Problem| matches!(problem, Problem::Stuck(_) | Problem::UncoveredCall(_));
    run.recordings.is_empty() && !run.outcome.problems.iter().all(depends_on_value)
}

/// The value nearest the answer at which the program failed for another reason than memory, if that shaped the answer.
fn failure_to_show(conclusion: Conclusion, search: &Search) -> Option<u64> {
    let failed = search.trials.iter().filter(|trial| trial.fits().is_none());
    let values = failed.map(|trial| trial.value);
    match conclusion {
        Conclusion::FailsAbove { next, .. } => Some(next),
        Conclusion::NoneFits { smallest } => values.filter(|&value| value < smallest).max(),
        Conclusion::Largest { best, next } if next - best > search.unit => {
            values.min_by_key(|value| value.abs_diff(best))
        }
        _ => None,
    }
}

fn give_up(failed: &Tried) -> u8 {
    let explained = show_failure(failed);
    let exit_code = failed.run.outcome.exit_code;
    if exit_code == 0 && failed.run.recordings.is_empty() && !explained {
        return run::nothing_recorded(exit_code) as u8;
    }
    if !fails_at_any_value(&failed.run) {
        say(
            "The program finished at no value that was tried. If it takes only multiples of some number, give that with \
         --multiple-of.",
        );
    }
    if exit_code == 0 {
        Exit::Usage as u8
    } else {
        exit_code
    }
}

/// Prints the end of the trial's output and what we know of its failure. Returns whether we know anything.
fn show_failure(failed: &Tried) -> bool {
    let (value, run) = (failed.trial.value, &failed.run);
    let tail = run.tail().unwrap_or_default();
    if !tail.is_empty() {
        say(&format!("At {value}, the program's output ended with:"));
        for line in tail {
            // With standard error gone there is nowhere left to say so.
            let _ = writeln!(std::io::stderr(), "    {}", Text::verbatim(&line));
        }
    }
    if run.outcome.exit_code != 0 {
        say(&format!(
            "At {value}, it exited with {}.",
            run.outcome.exit_code
        ));
    } else if failed.took_no_step {
        say(&format!(
            "At {value}, it took no optimizer step, as when a batch is larger than the data set."
        ));
    }
    if let Some(place) = &failed.remarks.last_guess {
        say(&Note::LastGuess(place.clone()).to_string());
    }
    run::explain(&run.outcome.problems, true, true)
}

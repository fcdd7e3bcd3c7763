//! The command `run`: starts a program with the recorder, keeps what it recorded, and reports on that.

use std::path::PathBuf;

use super::args::{RunArgs, Steps};
use super::commands::Occasion;
use super::destination::Destination;
use super::outputs::{Kind, Outputs};
use super::{Exit, Failure, commands, say, second_run};
use crate::analysis::{At, Note};
use crate::launch::{Launch, LaunchError, Problem, StandIn};

/// The first step makes the optimizer's state and the second is the first to hold it throughout. The third shows
/// whether memory has settled.
const PREDICTED_STEPS: u64 = 3;
/// A generator may step only after five or ten steps of its critic. An optimizer that is never used costs this many.
const MOST_PREDICTED_STEPS: u64 = 25;
/// Long enough for a slow data loader to give its next batch.
const PATIENCE_SECONDS: u32 = 60;
/// As `timeout` exits, and as the recorder does when it ends a process that is stuck.
const STUCK: u8 = 124;

/// Returns the process's exit code, which may be the program's own.
pub fn run(args: RunArgs) -> Result<u8, Failure> {
    // A mistake in the report's options should show now, and not after an hour of training.
    Outputs::new(&args.report.common, Kind::Report, [])?;
    let destination = Destination::new(args.snapshot.as_deref(), args.gpu.is_some())?;
    let launch = Launch {
        command: &args.command,
        folder: destination.staging(),
        steps: steps(&args),
        stand_in: stand_in(&args),
        log: None,
        first_run: None,
    };
    let outcome = launch.run().map_err(|error| launch_failure("run", error))?;
    let recordings = destination.keep()?;
    if let [only] = recordings.as_slice()
        && !outcome.was_interrupted
        && args.report.query().at != At::Oom
    {
        second_run::go_on_without_limit(&launch, only);
    }
    let stuck = outcome
        .problems
        .iter()
        .find(|problem| matches!(problem, Problem::Stuck(_)));
    // A shell script or a launcher around the process may not pass its status on.
    let exit_code = if stuck.is_some() && outcome.exit_code == 0 {
        STUCK
    } else {
        outcome.exit_code
    };

    let explained = explain(&outcome.problems, recordings.is_empty(), args.gpu.is_some());
    let exit = if recordings.is_empty() {
        if explained {
            Exit::Usage
        } else {
            nothing_recorded(exit_code)
        }
    } else {
        let occasion = if exit_code == 0 {
            Occasion::Plain
        } else {
            Occasion::FailedRun
        };
        let reported = commands::report(&recordings, &args.report, occasion);
        if let Some(stuck) = stuck
            && !reported.as_ref().is_ok_and(|reported| reported.says_stuck)
        {
            // The process that was stuck had not started CUDA, and another had.
            say(&sentence(stuck, true));
        }
        say_where(&recordings, "");
        match reported {
            // The out-of-memory has failed the program too, but this code says more.
            Ok(reported) if reported.does_not_fit => return Ok(Exit::OverBudget as u8),
            Ok(reported) => reported.exit,
            Err(failure) => failure.print(),
        }
    };
    Ok(if exit_code != 0 {
        exit_code
    } else {
        exit as u8
    })
}

pub fn steps(args: &RunArgs) -> Option<u64> {
    match args.steps {
        Some(Steps::Count(steps)) => Some(steps),
        None if args.gpu.is_some() => Some(PREDICTED_STEPS),
        Some(Steps::All) | None => None,
    }
}

pub fn stand_in(args: &RunArgs) -> Option<StandIn> {
    let gpu = args.gpu?;
    let capacity = args.gpu_memory.unwrap_or(gpu.capacity());
    Some(StandIn {
        gpu,
        capacity,
        limit: capacity,
        world_size: args.world_size,
        rank: args.rank,
        patience: args.patience.unwrap_or(PATIENCE_SECONDS),
        most_steps: args.steps.is_none().then_some(MOST_PREDICTED_STEPS),
        allows_writes: args.allow_writes,
    })
}

/// Prints the problems that matter, and returns whether there were any.
pub fn explain(problems: &[Problem], recorded_nothing: bool, is_prediction: bool) -> bool {
    let mut explained = false;
    for problem in problems {
        // A job's helper processes may well have no GPU.
        let is_harmless =
            matches!(problem, Problem::NoGpu | Problem::CpuOnlyTorch(_)) && !recorded_nothing;
        let is_in_report = matches!(problem, Problem::Stuck(_)) && !recorded_nothing;
        if !is_harmless && !is_in_report {
            say(&sentence(problem, is_prediction));
            explained = true;
        }
    }
    explained
}

fn sentence(problem: &Problem, is_prediction: bool) -> String {
    match problem {
        Problem::CpuOnlyTorch(version) => format!(
            "PyTorch {version} was built without CUDA, so it has no GPU memory to record. Install its CUDA build. \
             With that, --gpu NAME predicts a run even where there is no GPU."
        ),
        Problem::NoGpu if is_prediction => "PyTorch did not find the stand-in for the GPU. The program may have \
            changed LD_PRELOAD or CUDA_VISIBLE_DEVICES, or this PyTorch may have CUDA linked into it."
            .into(),
        Problem::NoGpu => "PyTorch found no GPU. Run this on a machine that has one, or predict the run here with \
            --gpu NAME, such as --gpu a100-80gb."
            .into(),
        Problem::OldTorch(version) => format!("PyTorch {version} cannot be recorded. That takes version 2.1 or later."),
        Problem::UnsupportedCuda(version) => {
            format!("--gpu needs a PyTorch for CUDA 12 or 13, and this one is for {version}.")
        }
        Problem::UncoveredCall(function) => format!(
            "The program called {function}, which the stand-in for the GPU does not cover. What depends on that call \
             is missing from the prediction."
        ),
        Problem::Stuck(place) => Note::Stuck(place.clone()).to_string(),
        Problem::NotRecorded(why) => why.to_string(),
    }
}

pub fn nothing_recorded(exit_code: u8) -> Exit {
    if exit_code == 0 {
        say(
            "Nothing was recorded: no process used a GPU through PyTorch, or Python was started with -I, -E or -S, \
             or without our PYTHONPATH.",
        );
    } else {
        say("Nothing was recorded: the program ended before it used a GPU, or was killed.");
    }
    Exit::InvalidInput
}

/// `of_what` follows the word "recording".
pub fn say_where(recordings: &[PathBuf], of_what: &str) {
    if let [only] = recordings {
        say(&format!(
            "The recording{of_what} is kept in {}",
            only.display()
        ));
    } else {
        let folder = recordings[0]
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        say(&format!(
            "{} recordings{of_what} are kept in {}",
            recordings.len(),
            folder.unwrap_or(".".as_ref()).display()
        ));
    }
}

/// `command` is ours, `run` or `fit`.
pub fn launch_failure(command: &str, error: LaunchError) -> Failure {
    let exit = match error {
        LaunchError::Io(_) => Exit::Other,
        _ => Exit::Usage,
    };
    Failure::new(exit, command, error)
}

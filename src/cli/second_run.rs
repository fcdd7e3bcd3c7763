//! Finds the real peak of a job that does not fit, by running it again without the GPU's limit.
//!
//! The first run has the limit, so that the verdict is true and a program that catches the error behaves as it would.
//! But most jobs die in their first forward pass, and reach their peak only in the second step.

use std::fs::File;
use std::io;
use std::path::Path;

use super::hidden_run::{HiddenRun, NO_LIMIT};
use super::{atomic, say};
use crate::analysis::Analysis;
use crate::attribute::Naming;
use crate::launch::{Launch, LaunchError, StandIn};
use crate::model::DeviceId;
use crate::model::recorder_format::FirstRun;
use crate::render::stored_oom;

/// The failure travels in an environment variable, which Linux limits to 128 KiB. This many steps of its call path,
/// the innermost, fit however long their names are.
const MAX_CALLS: usize = 40;

/// `recording` is the only one that `launch` left. If its job does not fit, and finishes without the limit, the
/// recording of that second run replaces it.
pub fn go_on_without_limit(launch: &Launch, recording: &Path) {
    let Some(stand_in) = launch.stand_in else {
        return;
    };
    let Some(first_run) = failure_in(recording) else {
        return;
    };
    say(&format!(
        "It does not fit {}. Running it again without the limit, to find its real peak.",
        stand_in.gpu.name
    ));
    let replaced = run_again(launch, stand_in, &first_run)
        .map_err(io::Error::other)
        .and_then(|second| replace(recording, &second));
    if let Err(why) = replaced {
        say(&format!(
            "The second run is of no use, since {why}. The report is of the first, up to its failure."
        ));
    }
}

/// `None` unless the verdict is that the job does not fit. The report will tell of a file that cannot be read.
fn failure_in(recording: &Path) -> Option<FirstRun> {
    let analysis = Analysis::open(recording).ok()?;
    let summary = analysis.summary(&Naming::default());
    if summary.prediction?.fits != Some(false) {
        return None;
    }
    let failed = summary
        .devices
        .iter()
        .find(|device| !device.ooms.is_empty())?;
    let DeviceId::Index(device) = failed.device else {
        return None;
    };
    let mut oom = stored_oom(failed.ooms.last()?);
    oom.stack.drain(..oom.stack.len().saturating_sub(MAX_CALLS));
    Some(FirstRun {
        steps: analysis.finished_steps(),
        device,
        oom,
    })
}

/// The user asked for one run, so even with `--allow-writes` the second is confined, where that can be done.
fn run_again(
    launch: &Launch,
    stand_in: StandIn,
    first_run: &FirstRun,
) -> Result<HiddenRun, LaunchError> {
    let run = |allows_writes| {
        let lifted = StandIn {
            limit: NO_LIMIT.max(stand_in.capacity),
            allows_writes,
            ..stand_in
        };
        HiddenRun::of(launch.command, launch.steps, lifted, Some(first_run))
    };
    match run(false) {
        Err(LaunchError::Refused(_)) if stand_in.allows_writes => run(true),
        other => other,
    }
}

fn replace(recording: &Path, second: &HiddenRun) -> io::Result<()> {
    if second.outcome.was_interrupted {
        return Err(io::Error::other("it was interrupted"));
    }
    let ([whole], 0) = (second.recordings.as_slice(), second.outcome.exit_code) else {
        return Err(io::Error::other("it did not finish either"));
    };
    let analysis = Analysis::open(whole).map_err(io::Error::other)?;
    let prediction = analysis.summary(&Naming::default()).prediction;
    if prediction.is_none_or(|prediction| prediction.overflow.is_none()) {
        return Err(io::Error::other(
            "it ran out of memory too, or did other work than the first",
        ));
    }
    atomic::write(recording, |file| {
        io::copy(&mut File::open(whole)?, file).map(drop)
    })
}

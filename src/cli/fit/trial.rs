//! One trial: whether the program fits at one value, and what it needs there.
//!
//! It runs without the GPU's limit, so that even a value that is far too large gives a whole peak to steer by. That
//! settles most trials. Where the tensors would fit and PyTorch's cache would not, it runs again with the limit.

use std::ffi::{OsStr, OsString};

use crate::analysis::Analysis;
use crate::analysis::fit::{Finding, Requests, Trial, Usage};
use crate::attribute::Naming;
use crate::cli::args::RunArgs;
use crate::cli::hidden_run::{HiddenRun, NO_LIMIT};
use crate::cli::{Exit, Failure, run};
use crate::launch::StandIn;
use crate::model::Remarks;

pub const PLACEHOLDER: &str = "{}";

pub struct Program<'a> {
    /// With the placeholder.
    command: &'a [OsString],
    steps: Option<u64>,
    pub stand_in: StandIn,
}

pub struct Tried {
    pub trial: Trial,
    /// The run whose figures the trial has.
    pub run: HiddenRun,
    pub remarks: Remarks,
    /// Those of its run without the limit.
    pub requests: Option<Requests>,
    /// It finished, but unlike other trials without an optimizer step.
    pub took_no_step: bool,
}

/// One run, and what its recordings hold.
struct Measured {
    run: HiddenRun,
    /// `None` if nothing was recorded.
    usage: Option<Usage>,
    /// The reserved bytes that it took to get as far as it did.
    needs: u64,
    /// Only of a job with one recording, which finished.
    requests: Option<Requests>,
    remarks: Remarks,
}

impl<'a> Program<'a> {
    pub fn new(args: &'a RunArgs) -> Result<Self, Failure> {
        let refusal = |cause| Failure::new(Exit::Usage, "fit", cause);
        if !args.command.iter().any(|word| has_placeholder(word)) {
            return Err(refusal(
                "the command has no {}. Put it where the value goes, as in: fit --gpu h100 train.py --batch {}",
            ));
        }
        Ok(Self {
            command: &args.command,
            steps: run::steps(args),
            stand_in: run::stand_in(args).ok_or_else(|| refusal("it needs --gpu NAME"))?,
        })
    }

    /// `earlier` are the trials so far. Returns `None` if we were interrupted.
    pub fn try_value(&self, value: u64, earlier: &[Trial]) -> Result<Option<Tried>, Failure> {
        let capacity = self.stand_in.capacity;
        let Some(lifted) = self.measure(value, NO_LIMIT.max(capacity))? else {
            return Ok(None);
        };
        let Some(usage) = lifted.usage else {
            return Ok(Some(lifted.into_tried(value, Finding::Fails)));
        };
        let deciding = match usage.exceeds(capacity) {
            Some(true) => return Ok(Some(lifted.into_tried(value, Finding::TooLarge(usage)))),
            Some(false) => lifted,
            None => {
                let Some(limited) = self.measure(value, capacity)? else {
                    return Ok(None);
                };
                // A program that catches the error and goes on with less has not run at this value.
                if limited.usage.is_some_and(|usage| usage.ran_out) {
                    let pinned = usage.pinned.max(limited.needs).max(capacity + 1);
                    let finding = Finding::TooLarge(Usage { pinned, ..usage });
                    return Ok(Some(lifted.into_tried(value, finding)));
                }
                Measured {
                    requests: lifted.requests,
                    ..limited
                }
            }
        };

        let mut earlier = earlier.iter().filter_map(Trial::usage);
        let is_training = earlier.any(|usage| usage.steps > 0);
        let whole = deciding.usage.filter(|usage| usage.is_whole);
        let took_no_step = is_training && whole.is_some_and(|usage| usage.steps == 0);
        let finding = match whole {
            Some(usage) if !took_no_step => Finding::Fits(usage),
            _ => Finding::Fails,
        };
        Ok(Some(Tried {
            took_no_step,
            ..deciding.into_tried(value, finding)
        }))
    }

    /// Returns `None` if we were interrupted.
    fn measure(&self, value: u64, limit: u64) -> Result<Option<Measured>, Failure> {
        let command: Vec<OsString> = self.command.iter().map(|word| fill(word, value)).collect();
        let stand_in = StandIn {
            limit,
            ..self.stand_in
        };
        let run = HiddenRun::of(&command, self.steps, stand_in, None)
            .map_err(|error| run::launch_failure("fit", error))?;
        if run.outcome.was_interrupted {
            return Ok(None);
        }
        let (mut job, mut needs, mut remarks) = (None::<Usage>, 0, Remarks::default());
        let mut requests = None;
        for path in &run.recordings {
            let analysis = Analysis::open(path).map_err(|error| {
                Failure::new(
                    Exit::InvalidInput,
                    format!("the recording of {value}"),
                    error,
                )
            })?;
            let mut usage = analysis.usage();
            usage.is_whole &= run.outcome.exit_code == 0;
            if usage.is_whole && run.recordings.len() == 1 {
                requests = analysis.requests(value);
            }
            job = Some(job.map_or(usage, |others| others.beside(usage)));
            if let Some(prediction) = analysis.summary(&Naming::default()).prediction
                && prediction.needs >= needs
            {
                (needs, remarks) = (prediction.needs, prediction.remarks);
            }
        }
        Ok(Some(Measured {
            run,
            usage: job,
            needs,
            requests,
            remarks,
        }))
    }
}

impl Measured {
    fn into_tried(self, value: u64, finding: Finding) -> Tried {
        Tried {
            trial: Trial { value, finding },
            run: self.run,
            remarks: self.remarks,
            requests: self.requests,
            took_no_step: false,
        }
    }
}

fn has_placeholder(word: &OsStr) -> bool {
    word.to_str().is_some_and(|text| text.contains(PLACEHOLDER))
}

fn fill(word: &OsStr, value: u64) -> OsString {
    match word.to_str() {
        Some(text) => text.replace(PLACEHOLDER, &value.to_string()).into(),
        None => word.to_owned(),
    }
}

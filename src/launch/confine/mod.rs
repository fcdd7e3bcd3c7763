//! Keeps a predicted run, which computes nothing, from changing the user's files.
//!
//! The launcher starts this same binary again as a hidden helper. The helper confines itself
//! and then becomes the program, so the process id, signals, streams and exit code pass through.
//! `docs/protection.md` says what each means protects.

mod caches;
mod copies;
mod error;
mod helper;
mod layers;
mod mirror;
mod mounts;
mod overlay;
mod restrict;
mod scratch;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use caches::ModelCaches;
pub use error::ConfineError;
use error::Step;
pub use helper::enter_if_helper;
use helper::{Means, Plan};
use scratch::Scratch;

/// A means of confinement that works here. Dropping it throws away what the program wrote.
pub struct Confinement {
    plan: Plan,
    _scratch: Scratch,
    _caches: ModelCaches,
}

impl Confinement {
    /// Finds out which means work here. `writable` are existing folders whose changes are real.
    pub fn new(writable: &[&Path]) -> Result<Self, ConfineError> {
        let caches = ModelCaches::find();
        let mut folders: Vec<PathBuf> = caches.folders().to_vec();
        for folder in writable {
            folders.push(folder.canonicalize().step_on("finding", folder)?);
        }

        let overlay = match first_that_works(Means::Overlay, &folders) {
            Ok(found) => return Ok(Self::of(found, caches)),
            Err(reason) => reason,
        };
        match first_that_works(Means::Landlock, &folders) {
            Ok(found) => Ok(Self::of(found, caches)),
            Err(landlock) => Err(ConfineError::Unavailable { overlay, landlock }),
        }
    }

    fn of(found: Found, caches: ModelCaches) -> Self {
        Self {
            plan: found.plan,
            _scratch: found.scratch,
            _caches: caches,
        }
    }

    /// A command that runs `program` confined. The caller adds arguments and environment.
    pub fn command(&self, program: &OsStr) -> Command {
        let mut command = self.plan.command();
        command.arg(program);
        command
    }
}

struct Found {
    plan: Plan,
    scratch: Scratch,
}

/// Tries `means` with each place for scratch space, since not every file system can hold an
/// overlay's changes. The error is the reason why the best place failed.
fn first_that_works(means: Means, writable: &[PathBuf]) -> Result<Found, String> {
    let mut first_reason = None;
    for place in scratch::places() {
        let Ok(scratch) = Scratch::new_in(&place) else {
            continue;
        };
        let plan = Plan {
            means,
            scratch: scratch.path().to_owned(),
            writable: writable.to_vec(),
        };
        match plan.try_out() {
            Ok(()) => return Ok(Found { plan, scratch }),
            Err(reason) => first_reason = first_reason.or(Some(reason)),
        }
    }
    Err(first_reason.unwrap_or_else(|| "no temporary folder can be written".to_owned()))
}

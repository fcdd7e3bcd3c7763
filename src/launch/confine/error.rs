//! What can go wrong on the way to a confined program.

use std::ffi::OsString;
use std::io;
use std::path::Path;

/// Why a program could not be run confined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfineError {
    /// Neither means works on this system.
    #[error(
        "A predicted run computes nothing, so it could save zeros over your results, and this \
         system cannot protect them. An overlay mount is not available ({overlay}), and neither \
         is Landlock ({landlock}). Pass --allow-writes to run the program unprotected."
    )]
    Unavailable {
        /// Why overlays do not work.
        overlay: String,
        /// Why Landlock does not work.
        landlock: String,
    },
    /// A step of the setup failed.
    #[error("Your files could not be protected, so the program was not started: {0}.")]
    Setup(#[from] FailedStep),
    /// The program could not be started.
    #[error("The program {} could not be started: {cause}.", program.display())]
    Start {
        /// The program, as it was named.
        program: OsString,
        /// The system's reason.
        cause: io::Error,
    },
}

impl ConfineError {
    /// Whether the program does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Start { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

/// A step of the setup, and the system's reason for refusing it.
#[derive(Debug, thiserror::Error)]
#[error("{step} failed: {cause}")]
pub struct FailedStep {
    step: String,
    cause: io::Error,
}

/// Names the step that a result belongs to, as in "entering /work".
pub(super) trait Step<T>: Sized {
    fn step(self, step: &str) -> Result<T, FailedStep>;

    fn step_on(self, verb: &str, path: &Path) -> Result<T, FailedStep> {
        self.step(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &str) -> Result<T, FailedStep> {
        self.map_err(|cause| FailedStep {
            step: step.to_owned(),
            cause: cause.into(),
        })
    }
}

//! The hidden helper: its command line, and what it does before it becomes the program.
//!
//! The command line is `MARKER MEANS SCRATCH [WRITABLE...] -- [PROGRAM [ARGUMENT...]]`.
//! With no program the helper only tries the means out.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};

use super::error::{ConfineError, FailedStep, Step};
use super::{caches, mirror, overlay, restrict};

const MARKER: &str = "--internal-confine";

#[derive(Clone, Copy)]
pub enum Means {
    Overlay,
    Landlock,
}

impl Means {
    fn name(self) -> &'static str {
        match self {
            Self::Overlay => "overlay",
            Self::Landlock => "landlock",
        }
    }
}

/// What the helper is told. Every path is absolute and free of links.
pub struct Plan {
    pub means: Means,
    pub scratch: PathBuf,
    pub writable: Vec<PathBuf>,
}

impl Plan {
    /// The helper's command line, up to the program.
    pub fn command(&self) -> Command {
        // This name holds even if the binary has been replaced since it started.
        let mut command = Command::new("/proc/self/exe");
        command.args([MARKER, self.means.name()]).arg(&self.scratch);
        command.args(&self.writable).arg("--");
        command
    }

    /// Runs a helper that confines itself and exits. The error is a clause that gives the reason.
    pub fn try_out(&self) -> Result<(), String> {
        let output = self.command().stdin(Stdio::null()).output();
        let output = output.map_err(|cause| format!("starting a trial failed: {cause}"))?;
        if output.status.success() {
            Ok(())
        } else if output.stdout.is_empty() {
            Err(format!("a trial ended with {}", output.status))
        } else {
            Err(String::from_utf8_lossy(&output.stdout).into_owned())
        }
    }

    /// Reads what follows the marker, and leaves the program and its arguments.
    fn read(arguments: &mut impl Iterator<Item = OsString>) -> Option<Self> {
        let name = arguments.next()?;
        let means = [Means::Overlay, Means::Landlock]
            .into_iter()
            .find(|means| name == means.name())?;
        let scratch = arguments.next()?.into();
        let writable = arguments.take_while(|argument| argument != "--");
        Some(Self {
            means,
            scratch,
            writable: writable.map(PathBuf::from).collect(),
        })
    }

    /// A folder for this helper alone: a trial's layers cannot be mounted a second time.
    fn own_folder(&self) -> Result<PathBuf, FailedStep> {
        let folder = tempfile::Builder::new()
            .prefix("")
            .tempdir_in(&self.scratch);
        Ok(folder.step_on("making a folder in", &self.scratch)?.keep())
    }

    fn trial(&self) -> Result<(), FailedStep> {
        match self.means {
            Means::Overlay => overlay::enter(self, &self.own_folder()?, &[]),
            Means::Landlock => restrict::enter(self),
        }
    }

    fn confine(&self, program: &mut Command) -> Result<(), FailedStep> {
        let folder = self.own_folder()?;
        match self.means {
            Means::Overlay => {
                let arguments: Vec<_> = program.get_args().collect();
                overlay::enter(self, &folder, &arguments)
            }
            Means::Landlock => {
                // First, so that not even a mistake in the mirror can reach a real file.
                restrict::enter(self)?;
                mirror::enter(self, &folder.join("files"), program)?;
                caches::redirect(&folder, program)
            }
        }
    }
}

/// Called first in `main`. Returns `None` at once unless this process is the hidden helper,
/// which returns only if it fails.
pub fn enter_if_helper() -> Option<ConfineError> {
    let mut arguments = env::args_os().skip(1);
    if arguments.next()? != MARKER {
        return None;
    }
    let plan = Plan::read(&mut arguments)?;
    let Some(program) = arguments.next() else {
        answer_trial(plan.trial());
    };

    let mut command = Command::new(&program);
    command.args(arguments);
    if let Err(failed) = plan.confine(&mut command) {
        return Some(failed.into());
    }
    let cause = command.exec();
    Some(ConfineError::Start { program, cause })
}

/// Standard output is a pipe to [`Plan::try_out`].
fn answer_trial(outcome: Result<(), FailedStep>) -> ! {
    let Err(failed) = outcome else {
        process::exit(0);
    };
    let mut launcher = io::stdout();
    let _ = write!(launcher, "{failed}").and_then(|()| launcher.flush());
    process::exit(1);
}

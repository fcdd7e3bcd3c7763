//! Starts a user's program with the recorder, and on the stand-in if asked.
//!
//! Both are embedded in the binary. They are written to a temporary folder, and reach every process that the
//! program starts through its environment.

#[cfg(target_os = "linux")]
mod cluster;
mod command;
#[cfg(target_os = "linux")]
mod confine;
mod problems;
mod process;
mod recorder;
#[cfg(target_os = "linux")]
mod stand_in;
#[cfg(target_os = "linux")]
mod trackers;

#[cfg(target_os = "linux")]
pub use confine::enter_if_helper;
pub use problems::Problem;
use process::Ended;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::model::Gpu;
use crate::model::recorder_format::FirstRun;

pub struct Launch<'a> {
    /// As the user typed it; never empty.
    pub command: &'a [OsString],
    /// Where each process leaves its snapshot. It exists, and its path is absolute.
    pub folder: &'a Path,
    /// Stop after this many optimizer steps.
    pub steps: Option<u64>,
    /// `None` runs on the machine's own GPU.
    pub stand_in: Option<StandIn>,
    /// Takes the program's output in place of our own streams. The program then has no input.
    pub log: Option<&'a File>,
    /// For a second run without the limit, how the first ran out of memory. The recording keeps it.
    pub first_run: Option<&'a FirstRun>,
}

#[derive(Clone, Copy)]
pub struct StandIn {
    pub gpu: Gpu,
    /// The bytes that PyTorch can reserve on it.
    pub capacity: u64,
    /// The bytes at which an allocation really fails. Above `capacity`, a job that does not fit runs to its peak.
    pub limit: u64,
    /// As `--world-size` gives it.
    pub world_size: Option<u32>,
    /// As `--rank` gives it.
    pub rank: Option<u32>,
    /// The seconds without progress after which the program is ended. 0 is for ever.
    pub patience: u32,
    /// The program goes on beyond its steps, up to this many, until each of its optimizers has stepped twice.
    pub most_steps: Option<u64>,
    pub allows_writes: bool,
}

pub struct Outcome {
    /// As a shell would report it.
    pub exit_code: u8,
    /// We were asked to stop while it ran, as by Ctrl-C.
    pub was_interrupted: bool,
    pub problems: Vec<Problem>,
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{0} was not found. Give a script, -m and a module, or a command that starts Python")]
    NotFound(String),
    #[error("it has no option {0}. Its --help lists them")]
    UnknownOption(String),
    #[error(
        "no python or python3 is on PATH. Activate your environment, or name its Python before the script"
    )]
    NoPython,
    /// The program cannot be run here as asked. The text says why.
    #[error("{0}")]
    Refused(String),
    #[error("the program could not be started: {0}")]
    Io(#[from] io::Error),
}

impl Launch<'_> {
    /// Returns once the program has ended.
    pub fn run(&self) -> Result<Outcome, LaunchError> {
        let (program, arguments) = command::resolve(self.command)?;
        let kit = tempfile::Builder::new()
            .prefix("stormlog-peak-kit-")
            .tempdir()?;
        let kit_path = kit.path().canonicalize()?;
        let ended = match self.stand_in {
            Some(stand_in) => self.predict(&program, &arguments, &kit_path, stand_in)?,
            None => self.record(Command::new(&program), &arguments, &kit_path)?,
        };
        Ok(Outcome {
            exit_code: ended.exit_code,
            was_interrupted: ended.was_interrupted,
            problems: problems::read(&kit_path)?,
        })
    }

    fn record(
        &self,
        mut command: Command,
        arguments: &[OsString],
        kit: &Path,
    ) -> Result<Ended, LaunchError> {
        command.args(arguments);
        if let Some(log) = self.log {
            command
                .stdin(Stdio::null())
                .stdout(log.try_clone()?)
                .stderr(log.try_clone()?);
        }
        recorder::install(self, kit, &mut command)?;
        problems::collect(kit, &mut command)?;
        Ok(process::run(command)?)
    }

    #[cfg(target_os = "linux")]
    fn predict(
        &self,
        program: &OsStr,
        arguments: &[OsString],
        kit: &Path,
        stand_in: StandIn,
    ) -> Result<Ended, LaunchError> {
        // It must last until the program has ended.
        let mut confinement = None;
        let mut command = Command::new(program);
        if !stand_in.allows_writes {
            let found = confine::Confinement::new(&[self.folder, kit]);
            let found = found.map_err(|error| LaunchError::Refused(error.to_string()))?;
            command = confinement.insert(found).command(program);
        }
        stand_in::install(stand_in, kit, &mut command)?;
        trackers::switch_off(&mut command);
        self.record(command, arguments, kit)
    }

    #[cfg(not(target_os = "linux"))]
    fn predict(
        &self,
        _: &OsStr,
        _: &[OsString],
        _: &Path,
        _: StandIn,
    ) -> Result<Ended, LaunchError> {
        Err(LaunchError::Refused(
            "--gpu needs Linux, the only system on which PyTorch's CUDA can be stood in for. Run it in a Linux \
             container, or on Windows in WSL"
                .into(),
        ))
    }
}

/// Puts `first` at the head of a list of paths in the program's environment.
fn prepend_path(command: &mut Command, variable: &str, first: &Path) -> Result<(), LaunchError> {
    let inherited = std::env::var_os(variable).filter(|list| !list.is_empty());
    let rest = inherited.iter().flat_map(std::env::split_paths);
    let list = std::env::join_paths([first.to_owned()].into_iter().chain(rest))
        .map_err(io::Error::other)?;
    command.env(variable, list);
    Ok(())
}

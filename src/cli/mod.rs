//! The `stormlog-peak` command: arguments, progress, writing files and exit codes. Nothing else in the crate
//! prints.

mod args;
mod atomic;
mod choices;
mod commands;
mod destination;
mod file_reports;
mod fit;
mod hidden_run;
mod inputs;
mod left_out;
mod messages;
mod outputs;
mod places;
mod replace;
mod run;
mod second_run;
mod survey;
mod workers;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::analysis::{Limits, Refusal};
use crate::model::Text;
use args::{Cli, Command, View};
use commands::Occasion;

/// Stormlog's exit codes. Where several apply, the later one here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Other = 1,
    Usage = 2,
    OverBudget = 4,
    InvalidInput = 5,
}

pub(crate) struct Failure {
    exit: Exit,
    message: String,
}

impl Failure {
    fn new(exit: Exit, subject: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self {
            exit,
            message: format!("{subject}: {cause}"),
        }
    }

    fn print(&self) -> Exit {
        say(&self.message);
        self.exit
    }
}

/// Writes one line to standard error.
fn say(message: &str) {
    // With standard error gone there is nowhere left to say so.
    let _ = writeln!(
        std::io::stderr(),
        "stormlog-peak: {}",
        Text::verbatim(message)
    );
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(Exit::Usage, refusal.name, refusal.error)
    }
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(error) = crate::launch::enter_if_helper() {
        /// What shells report for a program that does not exist.
        const NOT_FOUND: u8 = 127;
        say(&error.to_string());
        return ExitCode::from(if error.is_not_found() {
            NOT_FOUND
        } else {
            Exit::Usage as u8
        });
    }
    // The Python package saves its reports so. In clap's grammar, shells would offer to complete it.
    if let [_, flag, file] = &std::env::args_os().collect::<Vec<_>>()[..]
        && flag == "--write-stdin-to"
    {
        let exit = match outputs::write_stdin(file.as_ref()) {
            Ok(()) => Exit::Done,
            Err(failure) => failure.print(),
        };
        return ExitCode::from(exit as u8);
    }
    ExitCode::from(main_with(std::env::args_os()))
}

/// Runs a command line, whose first word is the program's name, and returns the exit code. The fuzzer enters here.
pub fn main_with(words: impl IntoIterator<Item = OsString>) -> u8 {
    dispatch(Cli::parse_from(words)).unwrap_or_else(|failure| failure.print() as u8)
}

/// Returns the exit code.
fn dispatch(cli: Cli) -> Result<u8, Failure> {
    let exit = match cli.command {
        Some(Command::Run(args)) => return run::run(args),
        Some(Command::Fit(args)) => return fit::fit(&args),
        None => commands::report(&cli.inputs, &cli.report, Occasion::Plain)
            .map(|reported| reported.exit),
        Some(Command::Diff {
            before,
            after,
            common,
            view,
            max_increase,
            budget,
        }) => {
            let limits = Limits {
                increase: max_increase,
                budget,
            };
            commands::diff(before, after, &common, &common.query(view), limits)
        }
        Some(Command::Leaks { input, common }) => {
            commands::leaks(input, &common, &common.query(View::default()))
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stormlog-peak", &mut script);
            outputs::print(|out| out.write_all(&script))?;
            Ok(Exit::Done)
        }
    };
    Ok(exit? as u8)
}

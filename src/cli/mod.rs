//! The `stormlog-peak` command: arguments, progress, writing files and exit codes. Nothing else in the crate
//! prints.

mod args;
mod atomic;
mod choices;
mod commands;
mod file_reports;
mod inputs;
mod left_out;
mod outputs;
mod places;
mod replace;
mod survey;
mod workers;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::analysis::{Limits, Refusal};
use crate::model::Text;
use args::{Cli, Command, View};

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
        // With standard error gone there is nowhere left to say so.
        let _ = writeln!(
            std::io::stderr(),
            "stormlog-peak: {}",
            Text::verbatim(&self.message)
        );
        self.exit
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(Exit::Usage, refusal.name, refusal.error)
    }
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let exit = run(Cli::parse()).unwrap_or_else(|failure| failure.print());
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> Result<Exit, Failure> {
    match cli.command {
        None => {
            let mut query = cli.common.query(cli.view);
            query.phases = cli.phases;
            commands::report(&cli.inputs, &cli.common, &query, cli.budget)
        }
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
    }
}

//! The `stormlog-peak` command: arguments, progress, writing files and exit codes. Nothing else in the crate
//! prints.

mod args;
mod atomic;
mod commands;
mod inputs;
mod left_out;
mod outputs;
mod places;
mod replace;
mod survey;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::attribute::clean;
use args::{Cli, Command};

/// Stormlog's exit codes. Where several apply, the later one here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Other = 1,
    Usage = 2,
    OverBudget = 4,
    InvalidInput = 5,
}

struct Failure {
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
        let _ = writeln!(std::io::stderr(), "stormlog-peak: {}", clean(&self.message));
        self.exit
    }
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let Cli {
        command,
        inputs,
        common,
        moment,
        phases,
        budget,
    } = Cli::parse();
    let outcome = match command {
        None => commands::report(
            &inputs,
            &common,
            crate::Query {
                phases,
                ..common.query(moment)
            },
            budget,
        ),
        Some(Command::Diff {
            before,
            after,
            common,
            moment,
            max_increase,
            budget,
        }) => commands::diff(
            [before, after],
            &common,
            &common.query(moment),
            max_increase,
            budget,
        ),
        Some(Command::Leaks { input, common }) => commands::leaks(input, &common),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stormlog-peak", &mut script);
            outputs::print(|out| out.write_all(&script)).map(|()| Exit::Done)
        }
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| failure.print()) as u8)
}

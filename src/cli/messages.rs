//! The main command, for inputs that hold error messages and no recording.

use std::path::{Path, PathBuf};

use super::args::ReportArgs;
use super::inputs::Input;
use super::outputs::{Kind, Outputs};
use super::places::{self, Place};
use super::{Exit, Failure};
use crate::analysis::{At, By, LogFile, LogReport, Query};
use crate::model::{Log, Text};
use crate::read;

const PASTED: &str = "pasted text";
const HOW_TO_RECORD: &str = "Record the program with `stormlog-peak run`";

/// What was read, when no input gave a recording.
pub struct Logs {
    /// Not empty.
    pub logs: Vec<(Place, Log)>,
    /// Why each other input gave nothing.
    pub failures: Vec<(Place, Failure)>,
    /// The inputs among those that are text with no message.
    pub plain_texts: Vec<usize>,
}

/// The messages in the arguments themselves, if those are pasted text and not the names of files. Without quotes,
/// the shell makes an argument of each word.
pub fn pasted(arguments: &[PathBuf]) -> Option<Log> {
    if arguments.iter().any(|argument| argument.exists()) {
        return None;
    }
    let words: Vec<_> = arguments
        .iter()
        .map(|argument| argument.to_string_lossy())
        .collect();
    read::messages_in(&words.join(" "))
}

pub fn report_on_pasted(log: Log, args: &ReportArgs) -> Result<Exit, Failure> {
    let report = LogReport {
        files: vec![LogFile::new(Text::verbatim(PASTED), log, &args.query())],
        without_message: 0,
        unreadable: Vec::new(),
    };
    write(&report, &[], args).map(|()| Exit::Done)
}

pub fn report(mut found: Logs, inputs: &[Input], args: &ReportArgs) -> Result<Exit, Failure> {
    // Of a job's logs, most often only one holds the message.
    let is_plain_text =
        |(place, _): &mut (Place, Failure)| found.plain_texts.contains(&place.input);
    let without_message = found.failures.extract_if(.., is_plain_text).count();

    let read = found.logs.iter().map(|(place, _)| place);
    let all: Vec<&Place> = read
        .chain(found.failures.iter().map(|(place, _)| place))
        .collect();
    let mut names = places::names(&all, inputs, args.query().naming.full_paths).into_iter();
    let named = found.logs.into_iter().zip(&mut names);
    let report = LogReport {
        files: named
            .map(|((_, log), name)| LogFile::new(name.shown, log, &args.query()))
            .collect(),
        without_message,
        unreadable: names.map(|name| name.shown).collect(),
    };

    let written = write(&report, inputs, args);
    let exit = found
        .failures
        .iter()
        .map(|(_, failure)| failure.print())
        .max();
    written.map(|()| exit.unwrap_or(Exit::Done))
}

fn write(report: &LogReport, inputs: &[Input], args: &ReportArgs) -> Result<(), Failure> {
    if args.budget.is_some() {
        let why = format!(
            "an error message does not give the peak, so the gate is not passed. {HOW_TO_RECORD}"
        );
        return Err(Failure::new(Exit::Usage, "--budget", why));
    }
    if let Some(option) = option_for_recordings(&args.query()) {
        let why = format!("an error message holds no allocations to choose among. {HOW_TO_RECORD}");
        return Err(Failure::new(Exit::Usage, option, why));
    }
    if report.shown().is_none() {
        return Err(Failure::new(
            Exit::Usage,
            "--device",
            "no out-of-memory message names that device",
        ));
    }
    Outputs::new(&args.common, Kind::Message, inputs)?
        .write_all(&|format, style, out| report.write(format, style, out))
}

/// One that was given, and that only a recording can answer.
fn option_for_recordings(query: &Query) -> Option<&'static str> {
    let options = [
        ("--at", !matches!(query.at, At::Peak | At::Oom)),
        ("--within", query.within.is_some()),
        ("--phases", query.phases),
        ("--by", query.by != By::default()),
        ("--focus", query.focus.is_some()),
        ("--hide", query.hide.is_some()),
    ];
    let (option, _) = options.into_iter().find(|&(_, is_given)| is_given)?;
    Some(option)
}

/// For a log that is given where recordings are needed, or beside some.
pub fn misplaced(path: &Path) -> Failure {
    let why = "it holds an out-of-memory message and no recording. Give it to `stormlog-peak` by itself for a verdict";
    Failure::new(Exit::InvalidInput, path.display(), why)
}

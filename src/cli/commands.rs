//! The three commands: read, ask, write, and pick the exit code.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::args::{Common, Moment};
use super::inputs::{self, Input};
use super::outputs::{self, Kind, Outputs, Sink};
use super::places;
use super::survey::{Plan, Survey};
use super::{Exit, Failure};
use crate::analysis::{
    Allowance, Analysis, At, Diff, Gap, Gate, Leaks, Measured, Query, QueryError, Ranks,
};
use crate::model::{DeviceId, Metric};
use crate::render::{Format, PagePart, Style};

/// A page's menu holds the worst this many files, which bounds its size and our memory.
const MAX_PAGE_FILES: usize = 64;

fn refused(analysis: &Analysis) -> impl Fn(QueryError) -> Failure {
    move |error| Failure::new(Exit::Usage, analysis.name(), error)
}

/// Prints why a gate was not passed.
fn verdict(gate: Option<&Gate>) -> Exit {
    let Some(gate) = gate.filter(|gate| !gate.is_passed()) else {
        return Exit::Done;
    };
    let exit = if gate
        .unjudged
        .iter()
        .any(|unjudged| unjudged.reason == Gap::Unreadable)
    {
        Exit::InvalidInput
    } else if gate.exceeded.is_empty() {
        Exit::Usage
    } else {
        Exit::OverBudget
    };
    Failure {
        exit,
        message: gate.to_string(),
    }
    .print()
}

/// Of every file, and then of the saved states that were passed over: one may be all that is left of a rank.
fn peaks<T: Send + Sync>(survey: &Survey<T>, metric: Metric, query: &Query) -> Vec<Measured> {
    let summaries = survey
        .files
        .iter()
        .map(|file| &file.summary)
        .chain(&survey.passed_over);
    summaries
        .map(|summary| summary.measure_peaks(metric, query))
        .collect()
}

fn passed_over_note<T>(survey: &Survey<T>) -> Option<String> {
    let first = survey.passed_over.first()?;
    let more = match survey.passed_over.len() - 1 {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!(
        "Saved states among the recordings are not counted as ranks: {}{more}.",
        first.path
    ))
}

pub fn report(
    arguments: &[PathBuf],
    common: &Common,
    query: Query,
    budget: Option<u64>,
) -> Result<Exit, Failure> {
    let inputs = inputs::find(arguments);
    let mut outputs = Outputs::new(common, Kind::Report, &inputs)?;
    let will_revisit = common.out_dir.is_some() || outputs.has(Format::Html);
    let mut survey = Survey::run(&Plan {
        inputs: &inputs,
        common,
        query: &query,
        examine: &|_| (),
        will_revisit,
    })?;
    outputs.protect(survey.used_inputs())?;
    let (worst, is_many, files) = (survey.worst(), survey.is_many(), survey.summaries());
    survey.recall(worst)?;
    let metric = survey.analysis(worst).metric(&query);
    let ranks = Ranks::new(&files, metric, query.device.as_ref()).filter(|_| is_many);
    let median = ranks
        .as_ref()
        .filter(|ranks| ranks.median != ranks.worst)
        .map(|ranks| ranks.median);
    if let Some(median) = median {
        survey.recall(median.file)?;
    }

    let mut report = survey
        .analysis(worst)
        .report(&query)
        .map_err(refused(survey.analysis(worst)))?;
    report.failures = survey.left_out_names();
    let measured = peaks(&survey, metric, &query);
    report.gate = budget
        .map(|budget| Gate::budget(&measured, metric, budget).with_unreadable(&report.failures));
    report.notes.extend(passed_over_note(&survey));

    let folders = outputs::folder_names(&files);
    let mut by_severity: Vec<usize> = (0..files.len()).collect();
    by_severity.sort_by_key(|&file| {
        (
            file != worst,
            Reverse(files[file].severity(metric, query.device.as_ref())),
        )
    });
    let on_page = &by_severity[..files.len().min(MAX_PAGE_FILES)];
    let write_own = |file: usize, analysis: &Analysis| -> Result<Vec<PagePart>, Failure> {
        // What was asked of the worst rank, such as its out-of-memory, may not exist on this one.
        let at_peak = || Query {
            device: None,
            metric: None,
            at: At::Peak,
            within: None,
            ..query.clone()
        };
        let mut own = analysis
            .report(&query)
            .or_else(|_| analysis.report(&at_peak()))
            .map_err(refused(analysis))?;
        own.gate = budget.map(|budget| Gate::budget(&measured[file..=file], metric, budget));
        outputs.write_set(&folders[file], &|format, style, out| {
            own.write(format, style, out)
        })?;
        if !outputs.has(Format::Html) || !on_page.contains(&file) {
            return Ok(Vec::new());
        }
        own.page_parts(&common.style())
            .map_err(|error| Failure::new(Exit::Other, analysis.name(), error))
    };
    let (mut parts, mut exit) = (Vec::new(), Exit::Done);
    if is_many && will_revisit {
        for outcome in survey.revisit(write_own)? {
            match outcome {
                Ok(own_parts) => parts.extend(own_parts),
                Err(failure) => exit = exit.max(failure.print()),
            }
        }
    }

    let at_peak = Query {
        at: At::Peak,
        ..query.clone()
    };
    let median = median.and_then(|median| {
        survey
            .analysis(median.file)
            .breakdown_of(median.device, &at_peak)
            .ok()
    });
    report.among(files.clone(), worst, ranks, median.as_ref());
    let write = |format, style: &Style, out: &mut Sink| match format {
        Format::Html if is_many => report.write_page(&parts, out),
        _ => report.write(format, style, out),
    };
    let mut written = outputs.write(&write, !is_many);
    if is_many && written.is_ok() {
        written = outputs.write_index(&report, &|file| folders[file].clone());
    }
    let exit = exit
        .max(survey.print_failures())
        .max(verdict(report.gate.as_ref()));
    written.map(|()| exit)
}

/// What the diff shows of each file of one side.
fn shown(survey: &Survey<()>, metric: Metric, query: &Query) -> Result<Vec<Measured>, Failure> {
    if query.is_of_peaks() {
        return Ok(survey
            .files
            .iter()
            .map(|file| file.summary.measure_shown_peaks(metric, query))
            .collect());
    }
    survey.revisit(|file, analysis| {
        analysis.measure_moment(&survey.files[file].summary, metric, query)
    })
}

pub fn diff(
    arguments: [PathBuf; 2],
    common: &Common,
    query: &Query,
    allowance: Option<Allowance>,
    budget: Option<u64>,
) -> Result<Exit, Failure> {
    let inputs = arguments.map(|argument| inputs::find(&[argument]));
    if inputs.iter().all(|side| side.iter().any(Input::is_stdin)) {
        return Err(Failure::new(
            Exit::Usage,
            "-",
            "standard input can be only one side of a diff",
        ));
    }
    let mut outputs = Outputs::new(common, Kind::Diff, inputs.iter().flatten())?;
    let will_revisit = !query.is_of_peaks();
    let survey = |inputs| {
        Survey::run(&Plan {
            inputs,
            common,
            query,
            examine: &|_| (),
            will_revisit,
        })
    };
    let (before, after) = std::thread::scope(|scope| {
        let before = scope.spawn(|| survey(&inputs[0]));
        let after = survey(&inputs[1]);
        (
            before
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            after,
        )
    });
    let (mut before, mut after) = (before?, after?);
    outputs.protect(before.used_inputs().chain(after.used_inputs()))?;

    // A baseline saved for one metric is compared on that metric.
    before.recall(before.worst())?;
    let metric = before.analysis(before.worst()).metric(query);
    let (old, new) = (
        shown(&before, metric, query)?,
        shown(&after, metric, query)?,
    );
    let failures = [before.left_out_names(), after.left_out_names()].concat();
    let gates = [
        allowance.map(|allowance| Gate::increase(&old, &new, metric, allowance)),
        budget.map(|budget| Gate::budget(&peaks(&after, metric, query), metric, budget)),
    ];
    let gate = gates
        .into_iter()
        .flatten()
        .min_by_key(|gate| (gate.exceeded.is_empty(), gate.is_passed()));
    let gate = gate.map(|gate| gate.with_unreadable(&failures));

    // Show what fails the gate, or else the rank that grew most, or else each side's worst.
    let growth = (new.len() > 1).then(|| Gate::increase(&old, &new, metric, Allowance::Bytes(0)));
    let culprit = gate
        .iter()
        .chain(&growth)
        .find_map(|gate| gate.exceeded.first())
        .filter(|_| query.device.is_none());
    let culprit = culprit.filter(|culprit| culprit.file < new.len());
    let (old_file, new_file) = match culprit {
        Some(culprit) => (
            Gate::counterpart(&old, &new, culprit.file).unwrap_or(before.worst()),
            culprit.file,
        ),
        None => (before.worst(), after.worst()),
    };
    before.recall(old_file)?;
    after.recall(new_file)?;
    let analyses = [before.analysis(old_file), after.analysis(new_file)];
    let is_in_both = |device: &&DeviceId| {
        analyses.iter().all(|analysis| {
            analysis
                .recording
                .devices
                .iter()
                .any(|held| held.id == **device)
        })
    };
    let device = culprit.map(|culprit| &culprit.device).filter(is_in_both);
    let query = Query {
        metric: Some(metric),
        device: device.or(query.device.as_ref()).cloned(),
        ..query.clone()
    };
    let [old_state, new_state] =
        analyses.map(|analysis| analysis.breakdown(&query).map_err(refused(analysis)));
    let names = places::side_names(
        [&before.path(old_file), &after.path(new_file)],
        analyses.map(Analysis::name),
    );
    let mut diff = Diff {
        gate,
        failures,
        ..Diff::new(
            (&names[0], old_state?.as_ref()),
            (&names[1], new_state?.as_ref()),
        )
    };
    if new.len() < old.len() {
        diff.notes.push(format!(
            "The run before has {} files, and the run after only {}.",
            old.len(),
            new.len()
        ));
    }
    diff.notes
        .extend([&before, &after].into_iter().filter_map(passed_over_note));
    let written = outputs.write(&|format, style, out| diff.write(format, style, out), true);
    let exit = before
        .print_failures()
        .max(after.print_failures())
        .max(verdict(diff.gate.as_ref()));
    written.map(|()| exit)
}

pub fn leaks(argument: PathBuf, common: &Common) -> Result<Exit, Failure> {
    let (inputs, query) = (inputs::find(&[argument]), common.query(Moment::default()));
    let mut outputs = Outputs::new(common, Kind::Leaks, &inputs)?;
    let examine = |analysis: &Analysis| analysis.leaks(&query);
    let mut survey = Survey::run(&Plan {
        inputs: &inputs,
        common,
        query: &query,
        examine: &examine,
        will_revisit: false,
    })?;
    outputs.protect(survey.used_inputs())?;
    // The fastest leak of any file; with none, the first file that has enough steps.
    let growth = |file: usize| {
        survey.files[file]
            .answer
            .as_ref()
            .ok()
            .map(|leaks| (leaks.tree.total().bytes, leaks.can_tell()))
    };
    let files = survey.files.len();
    let shown = (0..files)
        .max_by_key(|&file| (growth(file), Reverse(file)))
        .unwrap_or(0);
    let shown = survey.files.swap_remove(shown);
    let path = shown.summary.path;
    let found = shown
        .answer
        .map_err(|error| Failure::new(Exit::Usage, &path, error))?;
    let leaks = Leaks {
        files,
        path,
        ..found
    };
    outputs
        .write(&|format, style, out| leaks.write(format, style, out), true)
        .map(|()| survey.print_failures())
}

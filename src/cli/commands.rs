//! The three commands: read, ask, write, and pick the exit code.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::args::{Common, Moment};
use super::inputs::{self, Input};
use super::outputs::{self, Kind, Outputs, Sink};
use super::survey::Survey;
use super::{Exit, Failure};
use crate::analysis::{Allowance, Analysis, At, Diff, Gate, Leaks, Query, QueryError, Ranks, Severity};
use crate::attribute::clean;
use crate::model::DeviceId;
use crate::render::{Format, PagePart, Style};

/// A page's menu holds the worst this many files, which bounds its size and our memory.
const MAX_PAGE_FILES: usize = 64;

fn refused(analysis: &Analysis) -> impl Fn(QueryError) -> Failure {
    move |error| Failure::new(Exit::Usage, analysis.name(), error)
}

fn verdict(gate: Option<&Gate>) -> Exit {
    let exceeded = gate.filter(|gate| !gate.exceeded.is_empty());
    exceeded.map_or(Exit::Done, |gate| Failure { exit: Exit::OverBudget, message: gate.to_string() }.print())
}

pub fn report(arguments: &[PathBuf], common: &Common, query: Query, budget: Option<u64>) -> Result<Exit, Failure> {
    let inputs = inputs::find(arguments, common.full_paths)?;
    let outputs = Outputs::new(common, Kind::Report, &inputs)?;
    let is_many = inputs.len() > 1;
    let folders = outputs::folder_names(&inputs);
    let pages = Mutex::new(BTreeMap::<(Option<Severity>, Reverse<usize>), Vec<PagePart>>::new());
    let each = |position: usize, analysis: &Analysis, severity: Option<Severity>| {
        if !is_many || common.out_dir.is_none() && !outputs.has(Format::Html) {
            return Ok(());
        }
        // What was asked of the worst rank, such as its out-of-memory, may not exist on this one.
        let at_peak = || Query { device: None, metric: None, at: At::Peak, within: None, ..query.clone() };
        let mut report = analysis.report(&query).or_else(|_| analysis.report(&at_peak())).map_err(refused(analysis))?;
        report.gate = budget.map(|budget| Gate::budget(&report.files, analysis.metric(&query), budget));
        outputs.write_set(&folders[position], &|format, style, out| report.write(format, style, out))?;
        if outputs.has(Format::Html) {
            let parts = report
                .page_parts(&common.style())
                .map_err(|error| Failure::new(Exit::Other, analysis.name(), error))?;
            let mut pages = pages.lock().unwrap_or_else(PoisonError::into_inner);
            pages.insert((severity, Reverse(position)), parts);
            (pages.len() > MAX_PAGE_FILES).then(|| pages.pop_first());
        }
        Ok(())
    };
    let mut survey = Survey::run(&inputs, common.tensors.as_deref(), &query, &each)?;
    let (files, metric) = (survey.summaries(), survey.worst().metric(&query));
    let ranks = Ranks::new(&files, metric, query.device.as_ref()).filter(|_| is_many);
    let median = ranks.as_ref().filter(|ranks| ranks.median != ranks.worst).map(|ranks| ranks.median);
    median.map(|median| survey.recall(median.file, &inputs, common.tensors.as_deref())).transpose()?;

    let mut report = survey.worst().report(&query).map_err(refused(survey.worst()))?;
    report.gate = budget.map(|budget| Gate::budget(&files, metric, budget));
    let unread = survey.failures.iter().filter(|(_, failure)| failure.exit == Exit::InvalidInput);
    report.failures = unread.map(|&(position, _)| clean(&inputs[position].name).into()).collect();
    let at_peak = Query { at: At::Peak, ..query.clone() };
    let median = median.and_then(|median| survey.analysis(median.file).breakdown_of(median.device, &at_peak).ok());
    report.among(files, survey.worst_file(), ranks, median.as_ref());

    let mut pages = Vec::from_iter(pages.into_inner().unwrap_or_else(PoisonError::into_inner));
    pages.sort_by_key(|&((_, Reverse(position)), _)| position);
    let parts: Vec<PagePart> = pages.into_iter().flat_map(|(_, parts)| parts).collect();
    let write = |format, style: &Style, out: &mut Sink| match format {
        Format::Html if is_many => report.write_page(&parts, out),
        _ => report.write(format, style, out),
    };
    let written = outputs.write(&write, !is_many).and_then(|()| match is_many {
        true => outputs.write_index(&report, &|file| folders[survey.files[file].0].clone()),
        false => Ok(()),
    });
    let exit = survey.print_failures().max(verdict(report.gate.as_ref()));
    written.map(|()| exit)
}

pub fn diff(
    arguments: [PathBuf; 2],
    common: &Common,
    query: &Query,
    allowance: Option<Allowance>,
    budget: Option<u64>,
) -> Result<Exit, Failure> {
    let [before, after] = arguments.map(|argument| inputs::find(&[argument], common.full_paths));
    let inputs = [before?, after?];
    if inputs.iter().all(|side| side.iter().any(Input::is_stdin)) {
        return Err(Failure::new(Exit::Usage, "-", "standard input can be only one side of a diff"));
    }
    let outputs = Outputs::new(common, Kind::Diff, inputs.iter().flatten())?;
    let survey = |side: &[Input]| Survey::run(side, common.tensors.as_deref(), query, &|_, _, _| Ok(()));
    let (before, after) = std::thread::scope(|scope| {
        let before = scope.spawn(|| survey(&inputs[0]));
        let after = survey(&inputs[1]);
        (before.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), after)
    });
    let mut surveys = [before?, after?];

    // A baseline saved for one metric is compared on that metric.
    let metric = surveys[0].worst().metric(query);
    let [old, new] = surveys.each_ref().map(Survey::summaries);
    let gates = [
        allowance.map(|allowance| Gate::increase(&old, &new, metric, allowance)),
        budget.map(|budget| Gate::budget(&new, metric, budget)),
    ];
    let gate = gates.into_iter().flatten().min_by_key(|gate| gate.exceeded.is_empty());

    // Show what fails the gate, or else the rank that grew most, or else each side's worst.
    let growth = (new.len() > 1).then(|| Gate::increase(&old, &new, metric, Allowance::Bytes(0)));
    let culprit = gate.iter().chain(&growth).find_map(|gate| gate.exceeded.first()).filter(|_| query.device.is_none());
    let files = match culprit {
        Some(culprit) => [Gate::counterpart(&old, &new, culprit.file).unwrap_or(surveys[0].worst_file()), culprit.file],
        None => surveys.each_ref().map(Survey::worst_file),
    };
    for side in 0..2 {
        surveys[side].recall(files[side], &inputs[side], common.tensors.as_deref())?;
    }
    let holds = |side: usize, device: &&DeviceId| {
        [&old, &new][side][files[side]].devices.iter().any(|held| held.device == **device)
    };
    let device = culprit.map(|culprit| &culprit.device).filter(|device| holds(0, device) && holds(1, device));
    let query = Query { metric: Some(metric), device: device.or(query.device.as_ref()).cloned(), ..query.clone() };
    let [before, after] = [0, 1]
        .map(|side| surveys[side].analysis(files[side]))
        .map(|analysis| analysis.breakdown(&query).map_err(refused(analysis)));
    let paths = [0, 1].map(|side| inputs[side][surveys[side].files[files[side]].0].path.to_string_lossy());
    let paths = paths.each_ref().map(|path| &**path);
    let names = if common.full_paths { paths.map(String::from).to_vec() } else { inputs::shorten(&paths) };
    let diff = Diff { gate, ..Diff::new((&names[0], before?.as_ref()), (&names[1], after?.as_ref())) };
    let written = outputs.write(&|format, style, out| diff.write(format, style, out), true);
    let exit = surveys.iter().map(Survey::print_failures).fold(verdict(diff.gate.as_ref()), Exit::max);
    written.map(|()| exit)
}

pub fn leaks(argument: PathBuf, common: &Common) -> Result<Exit, Failure> {
    let (inputs, query) = (inputs::find(&[argument], common.full_paths)?, common.query(Moment::default()));
    let outputs = Outputs::new(common, Kind::Leaks, &inputs)?;
    // The fastest leak of any file; with none, the first file that has enough steps.
    let worst = Mutex::new(BTreeMap::new());
    let each = |position: usize, analysis: &Analysis, _| {
        let Ok(leaks) = analysis.leaks(&query) else { return Ok(()) };
        let mut worst = worst.lock().unwrap_or_else(PoisonError::into_inner);
        worst.insert((leaks.tree.total().bytes, leaks.can_tell(), Reverse(position)), leaks);
        (worst.len() > 1).then(|| worst.pop_first());
        Ok(())
    };
    let survey = Survey::run(&inputs, common.tensors.as_deref(), &query, &each)?;
    let found = worst.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().next();
    // No file could answer, and the worst one says why.
    let found = found.map_or_else(|| survey.worst().leaks(&query).map_err(refused(survey.worst())), Ok)?;
    let leaks = Leaks { files: survey.files.len(), ..found };
    outputs.write(&|format, style, out| leaks.write(format, style, out), true).map(|()| survey.print_failures())
}

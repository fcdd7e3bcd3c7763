//! The three commands: read, ask, write, and pick the exit code.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;

use super::args::{Common, Moment};
use super::inputs::{self, Input};
use super::outputs::{self, Kind, Outputs, Sink};
use super::survey::Survey;
use super::{Exit, Failure};
use crate::analysis::{Allowance, Analysis, Diff, Gate, Query, QueryError, Ranks, Report, Severity};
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

fn report_on<'a>(analysis: &'a Analysis, query: &Query, budget: Option<u64>) -> Result<Report<'a>, Failure> {
    let mut report = analysis.report(query).map_err(refused(analysis))?;
    report.gate = budget.map(|budget| Gate::budget(&report.files, analysis.metric(query), budget));
    Ok(report)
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
        let at_peak = || Query { device: None, at: crate::At::Peak, within: None, ..query.clone() };
        let report = report_on(analysis, &query, budget).or_else(|_| report_on(analysis, &at_peak(), budget))?;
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
    let survey = Survey::run(&inputs, common.tensors.as_deref(), &query, &each)?;

    let mut report = report_on(survey.worst(), &query, budget)?;
    let unread = survey.failures.iter().filter(|(_, failure)| failure.exit == Exit::InvalidInput);
    report.failures = unread.map(|&(position, _)| crate::attribute::clean(&inputs[position].name).into()).collect();
    if is_many {
        compare_ranks(&mut report, &survey, &inputs, common, budget)?;
    }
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

fn compare_ranks(
    report: &mut Report,
    survey: &Survey,
    inputs: &[Input],
    common: &Common,
    budget: Option<u64>,
) -> Result<(), Failure> {
    let (files, query) = (survey.summaries(), report.query.clone());
    let metric = query.metric.unwrap_or_default();
    report.gate = budget.map(|budget| Gate::budget(&files, metric, budget));
    let Some(ranks) = Ranks::new(&files, metric, query.device.as_ref()) else {
        report.files = files;
        return Ok(());
    };
    // Only summaries were kept, so the median rank is read again.
    let position = survey.files[ranks.median.file].0;
    let again = match survey.kept(position) {
        Some(_) => None,
        None => inputs[position].load(common.tensors.as_deref(), true, &ProgressBar::hidden())?,
    };
    let at_peak = Query { at: crate::At::Peak, ..query };
    let median = survey.kept(position).or(again.as_ref()).filter(|_| ranks.median != ranks.worst);
    let median = median.and_then(|analysis| analysis.breakdown_of(ranks.median.device, &at_peak).ok());
    report.among(files, ranks, median.as_ref());
    Ok(())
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
    let surveys = [before?, after?];

    // A baseline saved for one metric is compared on that metric.
    let query = Query { metric: Some(surveys[0].worst().metric(query)), ..query.clone() };
    let metric = query.metric.unwrap_or_default();
    let [before, after] =
        surveys.each_ref().map(|survey| survey.worst().breakdown(&query).map_err(refused(survey.worst())));
    let paths = [0, 1].map(|side| inputs[side][surveys[side].worst_position()].path.to_string_lossy());
    let paths = paths.each_ref().map(|path| &**path);
    let names = if common.full_paths { paths.map(String::from).to_vec() } else { inputs::shorten(&paths) };
    let mut diff = Diff::new((&names[0], before?.as_ref()), (&names[1], after?.as_ref()));

    let [old, new] = surveys.each_ref().map(Survey::summaries);
    let gates = [
        allowance.map(|allowance| Gate::increase(&old, &new, metric, allowance)),
        budget.map(|budget| Gate::budget(&new, metric, budget)),
    ];
    diff.gate = gates.into_iter().flatten().min_by_key(|gate| gate.exceeded.is_empty());
    let written = outputs.write(&|format, style, out| diff.write(format, style, out), true);
    let exit = surveys.iter().map(Survey::print_failures).fold(verdict(diff.gate.as_ref()), Exit::max);
    written.map(|()| exit)
}

pub fn leaks(argument: PathBuf, common: &Common) -> Result<Exit, Failure> {
    let (inputs, query) = (inputs::find(&[argument], common.full_paths)?, common.query(Moment::default()));
    let outputs = Outputs::new(common, Kind::Leaks, &inputs)?;
    let survey = Survey::run(&inputs, common.tensors.as_deref(), &query, &|_, _, _| Ok(()))?;
    let leaks = survey.worst().leaks(&query).map_err(refused(survey.worst()))?;
    let write = |format, style: &Style, out: &mut Sink| -> io::Result<()> { leaks.write(format, style, out) };
    outputs.write(&write, true).map(|()| survey.print_failures())
}

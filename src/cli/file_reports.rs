//! Gives each file of a job its own folder in `--out-dir`, and its place in the menu of the job's page.

use super::outputs::{Outputs, folder_names};
use super::survey::Survey;
use super::{Exit, Failure};
use crate::analysis::{Analysis, Query, Recordings, Report};
use crate::render::{Format, PagePart, page_parts, write_page};

/// A page's menu holds the worst this many files, which bounds its size and our memory.
const MAX_PAGE_FILES: usize = 64;

struct Written {
    page_parts: Vec<PagePart>,
    /// A file that fails is printed, and does not stop the others.
    exit: Exit,
}

/// Writes the report of each file, and then the job's own `report`. `budget` is in bytes.
pub fn write_job(
    report: &Report,
    survey: &Survey,
    query: &Query,
    budget: Option<u64>,
    outputs: &Outputs,
) -> Result<Exit, Failure> {
    let each_file = write_files(survey, query, budget, outputs)?;
    outputs.write_named(&|format, style, out| match format {
        Format::Html => write_page(report, &each_file.page_parts, style, out),
        _ => report.write(format, style, out),
    })?;
    outputs.write_index(report)?;
    Ok(each_file.exit)
}

fn write_files(
    survey: &Survey,
    query: &Query,
    budget: Option<u64>,
    outputs: &Outputs,
) -> Result<Written, Failure> {
    let job = survey.job();
    let (reports, folders) = (job.file_reports(query, budget), folder_names(&job.files));
    let on_page = if outputs.has(Format::Html) {
        job.worst_files(query, MAX_PAGE_FILES)
    } else {
        Vec::new()
    };
    let write_one = |file: usize, analysis: &Analysis| -> Result<Vec<PagePart>, Failure> {
        let report = reports.report(file, analysis)?;
        outputs.write_folder(&folders[file], &report, query)?;
        if !on_page.contains(&file) {
            return Ok(Vec::new());
        }
        page_parts(&report, &outputs.file_style())
            .map_err(|error| Failure::new(Exit::Other, analysis.name(), error))
    };

    let mut written = Written {
        page_parts: Vec::new(),
        exit: Exit::Done,
    };
    for outcome in survey.visit_all(write_one)? {
        match outcome {
            Ok(parts) => written.page_parts.extend(parts),
            Err(failure) => written.exit = written.exit.max(failure.print()),
        }
    }
    Ok(written)
}

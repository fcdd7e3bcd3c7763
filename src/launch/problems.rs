//! What the recorder and the stand-in have to report. Each appends lines of `KIND<TAB>DETAIL` to one file.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use crate::model::{IndexSet, Text};

const FILE_NAME: &str = "problems";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Problem {
    /// This version of PyTorch was built without CUDA.
    CpuOnlyTorch(Text),
    /// PyTorch has CUDA, and found no device.
    NoGpu,
    /// This version of PyTorch cannot record.
    OldTorch(Text),
    /// PyTorch was built for this version of CUDA, which the stand-in does not play.
    UnsupportedCuda(Text),
    /// The stand-in lacks this function.
    UncoveredCall(Text),
    /// A process was ended at this place, since it made no progress.
    Stuck(Text),
    /// A sentence on why recording or a dump failed.
    NotRecorded(Text),
}

pub fn collect(kit: &Path, command: &mut Command) -> io::Result<()> {
    command.env("STORMLOG_PEAK_PROBLEMS", kit.join(FILE_NAME));
    fs::write(kit.join(FILE_NAME), "")
}

/// Each once, in the order in which they were first reported.
pub fn read(kit: &Path) -> io::Result<Vec<Problem>> {
    let bytes = fs::read(kit.join(FILE_NAME))?;
    let problems: IndexSet<Problem> = String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(parse)
        .collect();
    Ok(problems.into_iter().collect())
}

fn parse(line: &str) -> Option<Problem> {
    let (kind, detail) = line.split_once('\t')?;
    let detail = Text::verbatim(detail);
    Some(match kind {
        "cpu_only_torch" => Problem::CpuOnlyTorch(detail),
        "no_gpu" => Problem::NoGpu,
        "old_torch" => Problem::OldTorch(detail),
        "unsupported_cuda" => Problem::UnsupportedCuda(detail),
        "uncovered_call" => Problem::UncoveredCall(detail),
        "stuck" => Problem::Stuck(detail),
        _ => Problem::NotRecorded(detail),
    })
}

//! A run on the stand-in that the user does not watch. Its output and its recordings are thrown away with it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use tempfile::TempDir;

use super::inputs::is_passed_over;
use super::places::file_name;
use crate::launch::{Launch, LaunchError, Outcome, StandIn};
use crate::model::recorder_format::FirstRun;

/// A limit that no job meets which any GPU could run, while a request for an absurd size still fails.
pub const NO_LIMIT: u64 = 4 << 40;
/// The end of a Python traceback, with the calls that led to the error.
const TAIL_LINES: usize = 15;
const TAIL_BYTES: u64 = 8 << 10;

pub struct HiddenRun {
    pub outcome: Outcome,
    /// In order of name.
    pub recordings: Vec<PathBuf>,
    log: File,
    _folder: TempDir,
}

impl HiddenRun {
    /// Returns once the program has ended. The arguments are those of [`Launch`].
    pub fn of(
        command: &[OsString],
        steps: Option<u64>,
        stand_in: StandIn,
        first_run: Option<&FirstRun>,
    ) -> Result<Self, LaunchError> {
        let folder = tempfile::Builder::new()
            .prefix("stormlog-peak-trial-")
            .tempdir()?;
        let log = tempfile::tempfile()?;
        let launch = Launch {
            command,
            folder: &folder.path().canonicalize()?,
            steps,
            stand_in: Some(stand_in),
            log: Some(&log),
            first_run,
        };
        let outcome = launch.run()?;
        let mut recordings = Vec::new();
        for entry in fs::read_dir(&folder)? {
            recordings.push(entry?.path());
        }
        recordings.retain(|path| !is_passed_over(&file_name(path)));
        recordings.sort();
        Ok(Self {
            outcome,
            recordings,
            log,
            _folder: folder,
        })
    }

    /// The last lines that the program printed.
    pub fn tail(&self) -> io::Result<Vec<String>> {
        let mut log = &self.log;
        let start = log.metadata()?.len().saturating_sub(TAIL_BYTES);
        log.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        log.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        // A progress bar draws itself again after each carriage return.
        let mut lines: Vec<String> = text
            .lines()
            .filter_map(|line| line.rsplit('\r').next())
            .map(String::from)
            .collect();
        Ok(lines.split_off(lines.len().saturating_sub(TAIL_LINES)))
    }
}

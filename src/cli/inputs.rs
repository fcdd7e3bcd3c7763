//! Finds, names and reads the files that the arguments stand for.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Exit, Failure};
use crate::analysis::Analysis;
use crate::attribute::short_names;
use crate::model::Recording;
use crate::read::{ReadError, TENSOR_INDEX_NAME};

/// Stormlog's dump folder also holds the same snapshot as pages and as JSON.
const STORMLOG_SNAPSHOT: &str = "cuda_allocator_snapshot.pickle";
/// Configuration and manifests are no larger than this.
const SMALL_BYTES: u64 = 64 << 10;
/// Less than this is read before a bar could be seen.
const PROGRESS_BYTES: u64 = 16 << 20;

pub struct Input {
    /// `-` is standard input.
    pub path: PathBuf,
    /// What reports call it.
    pub name: String,
    /// Found in a directory, so it may be any kind of file.
    is_found: bool,
}

/// In natural order, each file once.
pub fn find(arguments: &[PathBuf], full_paths: bool) -> Result<Vec<Input>, Failure> {
    let mut inputs = Vec::new();
    for argument in arguments {
        let input =
            |path: PathBuf, shown: &Path, is_found| Input { name: shown.to_string_lossy().into(), path, is_found };
        if !argument.is_dir() {
            inputs.push(input(argument.clone(), argument, false));
            continue;
        }
        for entry in walkdir::WalkDir::new(argument)
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
        {
            let path = entry.map_err(|error| Failure::new(Exit::InvalidInput, argument.display(), error))?.into_path();
            let is_copy = || !is_named_pickle(&path) && path.with_file_name(STORMLOG_SNAPSHOT).exists();
            if path.is_file() && !is_copy() && may_be_recording(&path) {
                let inside = path.strip_prefix(argument).ok().filter(|_| arguments.len() == 1 && !full_paths);
                inputs.push(input(path.clone(), inside.unwrap_or(&path), true));
            }
        }
    }
    inputs.sort_by(|a, b| alphanumeric_sort::compare_str(&a.name, &b.name).then(a.is_found.cmp(&b.is_found)));
    let mut seen = crate::model::Set::default();
    inputs.retain(|input| seen.insert(input.path.canonicalize().unwrap_or_else(|_| input.path.clone())));
    if !full_paths {
        let names = shorten(&inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>());
        inputs.iter_mut().zip(names).for_each(|(input, name)| input.name = name);
    }
    Ok(inputs)
}

/// Distinct names that give away no user or host.
pub fn shorten(paths: &[&str]) -> Vec<String> {
    let home = std::env::home_dir().unwrap_or_default();
    let here = std::env::current_dir().unwrap_or_default();
    // Below the working directory, every folder is the user's own choice to name. Not so below the root.
    let near = |path: &str| {
        Path::new(path)
            .strip_prefix(&here)
            .ok()
            .filter(|_| here.parent().is_some())
            .map_or(path.into(), |near| near.to_string_lossy().into_owned())
    };
    let paths: Vec<String> = paths
        .iter()
        .map(|path| if *path == "-" { "standard input".into() } else { without_host(&near(path)) })
        .collect();
    short_names(&paths.iter().map(String::as_str).collect::<Vec<_>>(), &home.to_string_lossy())
}

/// TensorBoard's handler names a trace `<host>_<pid>.<time>.pt.trace.json`.
fn without_host(path: &str) -> String {
    let (directory, file) = path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1));
    let is_numbers = |text: &str| {
        text.split_once('.').is_some_and(|(pid, time)| pid.parse::<u32>().is_ok() && time.parse::<u64>().is_ok())
    };
    let worker = file.split_once(".pt.trace.json").and_then(|(stem, _)| stem.rsplit_once('_'));
    match worker {
        Some((host, numbers)) if is_numbers(numbers) => format!("{directory}host{}", &file[host.len()..]),
        _ => path.into(),
    }
}

/// `None` for anything but a plain file, such as a pipe, which opening would disturb.
pub fn file_size(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// A large file is judged by its first bytes here, and fully when its turn comes.
fn may_be_recording(path: &Path) -> bool {
    let is_small = !is_named_pickle(path) && file_size(path).is_some_and(|size| size < SMALL_BYTES);
    let outcome = if is_small { Recording::open(path).map(drop) } else { Recording::sniff(path) };
    !outcome.is_err_and(|error| is_other_kind(path, &error))
}

/// Where the content does not show what a file is, its name decides.
fn is_other_kind(path: &Path, error: &ReadError) -> bool {
    !error.is_recording().unwrap_or_else(|| is_named_pickle(path) || path.to_string_lossy().contains(".pt.trace.json"))
}

fn is_named_pickle(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".pickle") || name.contains(".pkl")
}

pub fn progress_bar(inputs: &[Input]) -> ProgressBar {
    let sizes = inputs.iter().map(|input| file_size(&input.path));
    let (bar, template) = match sizes.sum::<Option<u64>>() {
        _ if !io::stderr().is_terminal() => return ProgressBar::hidden(),
        Some(..PROGRESS_BYTES) => return ProgressBar::hidden(),
        Some(total) => (ProgressBar::new(total), "Reading {bar:30} {bytes} of {total_bytes}"),
        None => (ProgressBar::no_length(), "Reading {bytes}"),
    };
    bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}

impl Input {
    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// `None` for a file of another kind that was only found in a directory.
    pub fn load(
        &self,
        tensors: Option<&Path>,
        use_threads: bool,
        progress: &ProgressBar,
    ) -> Result<Option<Analysis>, Failure> {
        let read = || {
            let bytes: Box<dyn Read + Send> =
                if self.is_stdin() { Box::new(io::stdin()) } else { Box::new(open(&self.path)?) };
            Analysis::read_on(&self.name, Box::new(progress.wrap_read(bytes)), use_threads)
        };
        let invalid = |path: &Path, error| {
            Failure::new(
                Exit::InvalidInput,
                if self.is_stdin() && path == self.path { "standard input".into() } else { path.display().to_string() },
                error,
            )
        };
        let mut analysis = match read() {
            Ok(analysis) => analysis,
            Err(error) if self.is_found && is_other_kind(&self.path, &error) => return Ok(None),
            Err(error) => return Err(invalid(&self.path, error)),
        };
        let mut add_index = |path: &Path| analysis.read_tensor_index(open(path)?);
        if let Some(path) = tensors {
            add_index(path).map_err(|error| invalid(path, error))?;
        } else if let Some(path) = self.tensor_index()
            && let Err(error) = add_index(&path)
        {
            analysis.recording.notes.push(format!(
                "Tensor names are left out. {TENSOR_INDEX_NAME}: {}.",
                crate::attribute::scrub(&error.to_string())
            ));
        }
        Ok(Some(analysis))
    }

    /// The index beside the file, unless it belongs to another snapshot there.
    fn tensor_index(&self) -> Option<PathBuf> {
        let name = self.path.file_name()?.to_string_lossy();
        let is_anothers = !name.starts_with("cuda_") && self.path.with_file_name(STORMLOG_SNAPSHOT).exists();
        Some(self.path.with_file_name(TENSOR_INDEX_NAME))
            .filter(|index| !self.is_stdin() && !is_anothers && index.is_file())
    }
}

fn open(path: &Path) -> Result<File, ReadError> {
    File::open(path).map_err(ReadError::Io)
}

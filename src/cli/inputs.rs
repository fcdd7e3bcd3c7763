//! Finds and opens the files that the arguments stand for.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use walkdir::{DirEntry, WalkDir};

use crate::model::Set;
use crate::read::Source;

/// Less than this is read before a bar could be seen.
const PROGRESS_BYTES: u64 = 16 << 20;

pub struct Input {
    /// `-` is standard input.
    pub path: PathBuf,
    /// The position of the argument that it came from.
    pub argument: usize,
    /// Found in a directory, so it may be any kind of file.
    pub is_found: bool,
}

/// In natural order, each file once. What cannot be looked into is listed too, and fails when it is opened.
pub fn find(arguments: &[PathBuf]) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (argument, path) in arguments.iter().enumerate() {
        if path.is_dir() {
            inputs.extend(search(path).into_iter().map(|path| Input {
                path,
                argument,
                is_found: true,
            }));
        } else {
            inputs.push(Input {
                path: path.clone(),
                argument,
                is_found: false,
            });
        }
    }
    inputs.sort_by(|a, b| {
        let by_name =
            alphanumeric_sort::compare_str(a.path.to_string_lossy(), b.path.to_string_lossy());
        by_name.then(a.is_found.cmp(&b.is_found))
    });
    let mut seen = Set::default();
    inputs.retain(|input| seen.insert(resolved(&input.path)));
    inputs
}

fn search(directory: &Path) -> Vec<PathBuf> {
    // Several links may lead to one directory.
    let mut visited = Set::default();
    let is_wanted = |entry: &DirEntry| {
        let is_passed_over =
            entry.depth() > 0 && is_passed_over(&entry.file_name().to_string_lossy());
        !is_passed_over && (!entry.file_type().is_dir() || visited.insert(resolved(entry.path())))
    };
    let mut paths = Vec::new();
    for entry in WalkDir::new(directory)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            Err(error) => {
                let path = error.path().unwrap_or(directory);
                if error.depth() == 0
                    || !is_passed_over(&path.file_name().unwrap_or_default().to_string_lossy())
                {
                    paths.push(path.into());
                }
            }
        }
    }
    paths
}

/// Hidden entries, and the directory that a file system keeps for itself, which only root may read.
pub fn is_passed_over(name: &str) -> bool {
    name.starts_with('.') || name == "lost+found"
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// `None` for anything but a plain file, such as a pipe, which opening would disturb.
pub fn file_size(path: &Path) -> Option<u64> {
    path.metadata()
        .ok()
        .filter(|found| found.is_file())
        .map(|found| found.len())
}

pub fn progress_bar(inputs: &[Input]) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let sizes = inputs.iter().map(|input| {
        if input.is_found {
            input.size().or(Some(0))
        } else {
            input.size()
        }
    });
    let (bar, template) = match sizes.sum::<Option<u64>>() {
        Some(..PROGRESS_BYTES) => return ProgressBar::hidden(),
        Some(total) => (
            ProgressBar::new(total),
            "Reading {bar:30} {bytes} of {total_bytes}",
        ),
        None => (ProgressBar::no_length(), "Reading {bytes}"),
    };
    bar.with_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    )
}

impl Input {
    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// `None` for a pipe, which cannot be read again.
    pub fn size(&self) -> Option<u64> {
        if self.is_stdin() {
            None
        } else {
            file_size(&self.path)
        }
    }

    pub fn open(&self, progress: &ProgressBar) -> io::Result<Source<'static>> {
        if self.is_stdin() {
            return Ok(Source::Pipe(Box::new(progress.wrap_read(io::stdin()))));
        }
        let file = File::open(&self.path)?;
        Ok(match self.size() {
            Some(size) => Source::File {
                bytes: Box::new(Watched {
                    file,
                    progress: progress.clone(),
                    left: size,
                }),
                size,
            },
            None => Source::Pipe(Box::new(progress.wrap_read(file))),
        })
    }
}

/// Moves the bar by the file's size in all, however little of it is read. indicatif's own wrapper would move it
/// back at each seek.
struct Watched {
    file: File,
    progress: ProgressBar,
    left: u64,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        let step = self.left.min(count as u64);
        self.progress.inc(step);
        self.left -= step;
        Ok(count)
    }
}

impl Seek for Watched {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.progress.inc(self.left);
    }
}

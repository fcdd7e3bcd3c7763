//! Where reports go: standard output, `-o` files and `--out-dir`. No input, and no other recording, is replaced.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::args::Common;
use super::inputs::{Input, file_size};
use super::{Exit, Failure, atomic};
use crate::analysis::Report;
use crate::model::{Map, Recording, Set};
use crate::read::{ReadError, TENSOR_INDEX_NAME};
use crate::render::{Format, Style};

pub type Sink<'a> = BufWriter<&'a mut dyn Write>;
pub type Render<'a> = &'a dyn Fn(Format, &Style, &mut Sink) -> io::Result<()>;

const BUFFER_BYTES: usize = 64 << 10;
const SET: [&str; 6] = ["txt", "md", "json", "csv", "svg", "html"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Report,
    Diff,
    Leaks,
}

impl Kind {
    fn has(self, format: Format) -> bool {
        self == Self::Report || Format::FOR_ANY_ANSWER.contains(&format)
    }

    /// Names the files of `--out-dir`.
    fn stem(self) -> &'static str {
        ["peak", "diff", "leaks"][self as usize]
    }
}

pub struct Outputs<'a> {
    common: &'a Common,
    kind: Kind,
    files: Vec<(&'a Path, Format)>,
    /// By size, which spares comparing each output with every input.
    inputs: Map<u64, Vec<PathBuf>>,
    reads_stdin: bool,
}

impl<'a> Outputs<'a> {
    /// Checks what it can before anything is read.
    pub fn new<'i>(
        common: &'a Common,
        kind: Kind,
        inputs: impl IntoIterator<Item = &'i Input>,
    ) -> Result<Self, Failure> {
        let inputs: Vec<_> = inputs.into_iter().collect();
        let mut outputs = Self {
            common,
            kind,
            files: Vec::new(),
            inputs: Map::default(),
            reads_stdin: inputs.iter().any(|input| input.is_stdin()),
        };
        for path in inputs.iter().map(|input| &input.path).chain(&common.tensors) {
            file_size(path).inspect(|&size| outputs.inputs.entry(size).or_default().push(path.clone()));
        }
        let unsupported = |subject: &dyn std::fmt::Display| {
            Failure::new(
                Exit::Usage,
                subject,
                format!("`{}` writes text, markdown, json, svg and html only", kind.stem()),
            )
        };
        if !kind.has(common.format) {
            return Err(unsupported(&"--format"));
        }
        if common.format == Format::Pickle && io::stdout().is_terminal() {
            return Err(Failure::new(
                Exit::Usage,
                "--format pickle",
                "it is binary. Redirect it, or use -o state.pickle",
            ));
        }
        for path in &common.output {
            let known = "no format has this extension. Use .txt, .md, .json, .csv, .svg, .html, .preview.html, .xla, .folded, .dot or .pickle";
            let format = Format::of_path(path).ok_or_else(|| Failure::new(Exit::Usage, path.display(), known))?;
            if !kind.has(format) {
                return Err(unsupported(&path.display()));
            }
            outputs.check_replaceable(path)?;
            outputs.files.push((path, format));
        }
        Ok(outputs)
    }

    /// Whether standard output or an `-o` file has this format.
    pub fn has(&self, format: Format) -> bool {
        self.common.format == format || self.files.iter().any(|&(_, other)| other == format)
    }

    /// Writes standard output, the `-o` files and, with `with_set`, the set in `--out-dir`. One that fails does
    /// not stop the others.
    pub fn write(&self, render: Render, with_set: bool) -> Result<(), Failure> {
        let mut style = self.common.style();
        let mut results: Vec<_> =
            self.files.iter().map(|&(path, format)| save(path, |out| render(format, &style, out))).collect();
        results.extend(with_set.then(|| self.write_set("", render)));
        style.color = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        if let Some((terminal_size::Width(width), _)) = terminal_size::terminal_size_of(io::stdout()) {
            style.width = width.into();
        }
        results.push(print(|out| render(self.common.format, &style, out)));
        results.into_iter().collect()
    }

    /// Writes the usual set into `folder` of `--out-dir`, if that was given.
    pub fn write_set(&self, folder: &str, render: Render) -> Result<(), Failure> {
        let paths = SET.map(|extension| Path::new(folder).join(self.kind.stem()).with_extension(extension));
        let formats = paths
            .iter()
            .filter_map(|path| Some((path, Format::of_path(path).filter(|&format| self.kind.has(format))?)));
        formats
            .into_iter()
            .try_for_each(|(path, format)| self.save_in_out_dir(path, |out| render(format, &self.common.style(), out)))
    }

    /// `folder` gives the folder of each of the report's files.
    pub fn write_index(&self, report: &Report, folder: &dyn Fn(usize) -> String) -> Result<(), Failure> {
        for (format, extension) in [(Format::Html, "html"), (Format::Markdown, "md")] {
            let link = |file| format!("{}/peak.{extension}", folder(file));
            self.save_in_out_dir(&Path::new("index").with_extension(extension), |out| {
                report.write_index(format, &link, out)
            })?;
        }
        self.save_in_out_dir(Path::new("index.json"), |out| report.write(Format::Json, &self.common.style(), out))
    }

    fn save_in_out_dir(&self, name: &Path, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Failure> {
        let Some(root) = &self.common.out_dir else { return Ok(()) };
        let path = root.join(name);
        self.check_replaceable(&path)?;
        std::fs::create_dir_all(path.parent().unwrap_or(root)).map_err(|error| unwritable(&path, error))?;
        save(&path, write)
    }

    fn check_replaceable(&self, path: &Path) -> Result<(), Failure> {
        let Some(size) = file_size(path) else { return Ok(()) };
        let inputs = self
            .inputs
            .get(&size)
            .into_iter()
            .flatten()
            .map(Handle::from_path)
            .chain(self.reads_stdin.then(Handle::stdin));
        let is_input = Handle::from_path(path).is_ok_and(|target| inputs.flatten().any(|input| input == target));
        let why = match () {
            _ if is_input || path.ends_with(TENSOR_INDEX_NAME) => {
                "it is an input, and would be lost. Choose another name"
            }
            // `-o *.pickle` is an easy slip, and a crashed run's snapshot cannot be made again.
            _ if holds_recording(path) => {
                "it holds a snapshot or trace, which would be lost. Choose another name, or delete it first"
            }
            _ => return Ok(()),
        };
        Err(Failure::new(Exit::Usage, path.display(), why))
    }
}

/// A recording of PyTorch's, and not a state that we saved.
fn holds_recording(path: &Path) -> bool {
    match Recording::open(path) {
        Ok(recording) => recording.saved().is_none() && !recording.devices.is_empty(),
        Err(error) => error.is_recording().unwrap_or(matches!(error, ReadError::Packed(_) | ReadError::Protocol(_))),
    }
}

/// A folder name for each input: safe in a path and in a link, and distinct even where case is ignored.
pub fn folder_names(inputs: &[Input]) -> Vec<String> {
    let mut taken = Set::default();
    let name = |(position, input): (usize, &Input)| {
        let stem = [".gz", ".zst", ".pickle", ".pkl", ".json", ".html"]
            .iter()
            .fold(&*input.name, |name, end| name.trim_end_matches(end));
        let safe = stem
            .trim_start_matches(['.', '/'])
            .chars()
            .map(|c| if c.is_alphanumeric() || "-_.".contains(c) { c } else { '_' });
        let mut name: String = safe.collect();
        while name.is_empty() || name.starts_with("index.") || !taken.insert(name.to_lowercase()) {
            name = format!("{position}-{name}");
        }
        name
    };
    inputs.iter().enumerate().map(name).collect()
}

fn buffered(out: &mut dyn Write, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(BUFFER_BYTES, out);
    write(&mut sink).and_then(|()| sink.flush())
}

fn save(path: &Path, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Failure> {
    atomic::write(path, |file| buffered(file, write)).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::new(Exit::Other, path.display(), format!("cannot be written: {error}"))
}

/// A closed pipe is not an error: the reader has seen all that it wants.
pub fn print(write: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Failure> {
    match buffered(&mut anstream::AutoStream::always(io::stdout().lock()), write) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(unwritable(Path::new("standard output"), error)),
        _ => Ok(()),
    }
}

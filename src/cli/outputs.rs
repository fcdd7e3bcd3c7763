//! Where reports go: standard output, `-o` files and `--out-dir`. No input, and no other recording, is replaced.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::args::Common;
use super::inputs::{Input, file_size};
use super::{Exit, Failure, atomic, replace};
use crate::analysis::{FileSummary, Report};
use crate::model::{Map, Set};
use crate::read::TENSOR_INDEX_NAME;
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
        // Which of the files found in a directory are inputs shows only once they are read.
        for path in inputs
            .iter()
            .filter(|input| !input.is_found)
            .map(|input| &input.path)
            .chain(&common.tensors)
        {
            outputs.add_input(path);
        }
        let unsupported = |subject: &dyn std::fmt::Display| {
            Failure::new(
                Exit::Usage,
                subject,
                format!(
                    "`{}` writes text, markdown, json, svg and html only",
                    kind.stem()
                ),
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
            let format = Format::of_path(path)
                .ok_or_else(|| Failure::new(Exit::Usage, path.display(), known))?;
            if !kind.has(format) {
                return Err(unsupported(&path.display()));
            }
            outputs.check_replaceable(path)?;
            outputs.files.push((path, format));
        }
        Ok(outputs)
    }

    /// Keeps these inputs too from being replaced.
    pub fn protect<'i>(&mut self, inputs: impl Iterator<Item = &'i Input>) -> Result<(), Failure> {
        for input in inputs.filter(|input| input.is_found) {
            self.add_input(&input.path);
        }
        self.files
            .iter()
            .try_for_each(|(path, _)| self.check_not_input(path))
    }

    fn add_input(&mut self, path: &Path) {
        if let Some(size) = file_size(path) {
            self.inputs.entry(size).or_default().push(path.into());
        }
    }

    /// Whether standard output or an `-o` file has this format.
    pub fn has(&self, format: Format) -> bool {
        self.common.format == format || self.files.iter().any(|&(_, other)| other == format)
    }

    /// Writes standard output, the `-o` files and, with `with_set`, the set in `--out-dir`. One that fails does
    /// not stop the others.
    pub fn write(&self, render: Render, with_set: bool) -> Result<(), Failure> {
        let mut style = self.common.style();
        let mut results: Vec<_> = self
            .files
            .iter()
            .map(|&(path, format)| save(path, |out| render(format, &style, out)))
            .collect();
        results.extend(with_set.then(|| self.write_set("", render)));
        style.color = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        if let Some((terminal_size::Width(width), _)) =
            terminal_size::terminal_size_of(io::stdout())
        {
            style.width = width.into();
        }
        results.push(print(|out| render(self.common.format, &style, out)));
        results.into_iter().collect()
    }

    /// Writes the usual set into `folder` of `--out-dir`, if that was given.
    pub fn write_set(&self, folder: &str, render: Render) -> Result<(), Failure> {
        let paths = SET.map(|extension| {
            Path::new(folder)
                .join(self.kind.stem())
                .with_extension(extension)
        });
        let formats = paths.iter().filter_map(|path| {
            Some((
                path,
                Format::of_path(path).filter(|&format| self.kind.has(format))?,
            ))
        });
        formats.into_iter().try_for_each(|(path, format)| {
            self.save_in_out_dir(path, |out| render(format, &self.common.style(), out))
        })
    }

    /// `folder` gives the folder of each of the report's files.
    pub fn write_index(
        &self,
        report: &Report,
        folder: &dyn Fn(usize) -> String,
    ) -> Result<(), Failure> {
        for (format, extension) in [(Format::Html, "html"), (Format::Markdown, "md")] {
            let link = |file| format!("{}/peak.{extension}", folder(file));
            self.save_in_out_dir(&Path::new("index").with_extension(extension), |out| {
                report.write_index(format, &link, out)
            })?;
        }
        self.save_in_out_dir(Path::new("index.json"), |out| {
            report.write(Format::Json, &self.common.style(), out)
        })
    }

    fn save_in_out_dir(
        &self,
        name: &Path,
        write: impl FnOnce(&mut Sink) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let Some(root) = &self.common.out_dir else {
            return Ok(());
        };
        let path = root.join(name);
        self.check_replaceable(&path)?;
        std::fs::create_dir_all(path.parent().unwrap_or(root))
            .map_err(|error| unwritable(&path, error))?;
        save(&path, write)
    }

    fn check_replaceable(&self, path: &Path) -> Result<(), Failure> {
        self.check_not_input(path)?;
        let (Some(size), Some(format)) = (file_size(path), Format::of_path(path)) else {
            return Ok(());
        };
        match replace::objection(path, size, format) {
            Some(why) => Err(Failure::new(Exit::Usage, path.display(), why)),
            None => Ok(()),
        }
    }

    fn check_not_input(&self, path: &Path) -> Result<(), Failure> {
        let Some(size) = file_size(path) else {
            return Ok(());
        };
        let same_size = self
            .inputs
            .get(&size)
            .into_iter()
            .flatten()
            .map(Handle::from_path);
        let inputs = same_size.chain(self.reads_stdin.then(Handle::stdin));
        let is_input = Handle::from_path(path)
            .is_ok_and(|target| inputs.flatten().any(|input| input == target));
        if is_input || path.ends_with(TENSOR_INDEX_NAME) {
            return Err(Failure::new(
                Exit::Usage,
                path.display(),
                "it is an input, and would be lost. Choose another name",
            ));
        }
        Ok(())
    }
}

/// A folder name for each input: safe in a path and in a link, and distinct even where case is ignored.
pub fn folder_names(files: &[FileSummary]) -> Vec<String> {
    let mut taken = Set::default();
    let name = |(position, file): (usize, &FileSummary)| {
        let stem = [
            ".gz", ".zst", ".xz", ".bz2", ".pickle", ".pkl", ".json", ".html",
        ]
        .iter()
        .fold(&*file.path, |name, end| name.trim_end_matches(end));
        let safe = stem.trim_start_matches(['.', '/']).chars().map(|c| {
            if c.is_alphanumeric() || "-_.".contains(c) {
                c
            } else {
                '_'
            }
        });
        let mut name: String = safe.collect();
        while name.is_empty() || name.starts_with("index.") || !taken.insert(name.to_lowercase()) {
            name = format!("{position}-{name}");
        }
        name
    };
    files.iter().enumerate().map(name).collect()
}

fn buffered(
    out: &mut dyn Write,
    write: impl FnOnce(&mut Sink) -> io::Result<()>,
) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(BUFFER_BYTES, out);
    write(&mut sink).and_then(|()| sink.flush())
}

fn save(path: &Path, write: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Failure> {
    atomic::write(path, |file| buffered(file, write)).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::new(
        Exit::Other,
        path.display(),
        format!("cannot be written: {error}"),
    )
}

/// A closed pipe is not an error: the reader has seen all that it wants.
pub fn print(write: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<(), Failure> {
    match buffered(
        &mut anstream::AutoStream::always(io::stdout().lock()),
        write,
    ) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(unwritable(Path::new("standard output"), error))
        }
        _ => Ok(()),
    }
}

//! Where reports go: standard output, `-o` files and `--out-dir`. No input, and no other recording, is replaced.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::args::Common;
use super::inputs::{Input, file_size};
use super::{Exit, Failure, atomic, replace};
use crate::analysis::{FileSummary, LogReport, Query, Rank, Report};
use crate::model::{Map, Set};
use crate::read::TENSOR_INDEX_NAME;
use crate::render::{Format, Style, own_page_part, write_page};

pub type Sink<'a> = BufWriter<&'a mut dyn Write>;
pub type Render<'a> = &'a dyn Fn(Format, &Style, &mut Sink) -> io::Result<()>;

const BUFFER_BYTES: usize = 64 << 10;
/// What `--out-dir` gets, with each format's extension.
const SET: [(Format, &str); 6] = [
    (Format::Text, "txt"),
    (Format::Markdown, "md"),
    (Format::Json, "json"),
    (Format::Csv, "csv"),
    (Format::Svg, "svg"),
    (Format::Html, "html"),
];
/// The formats in which a job has an index, with links to the reports and back.
const LINKED: [(Format, &str); 2] = [(Format::Html, "html"), (Format::Markdown, "md")];
const UNKNOWN_EXTENSION: &str = "no format has this extension. Use .txt, .md, .json, .csv, .svg, .html, \
    .preview.html, .xla, .folded, .dot or .pickle";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Report,
    Diff,
    Leaks,
    /// The report on an error message.
    Message,
}

impl Kind {
    fn has(self, format: Format) -> bool {
        match self {
            Self::Report => true,
            Self::Diff | Self::Leaks => Format::FOR_ANY_ANSWER.contains(&format),
            Self::Message => LogReport::FORMATS.contains(&format),
        }
    }

    /// `subject` is what asks for `format`.
    fn check(self, format: Format, subject: impl Display) -> Result<(), Failure> {
        if self.has(format) {
            return Ok(());
        }
        if self == Self::Message {
            let cause = "an error message holds no allocations to draw or list, so it gives text, markdown, json and html \
                only. Record the program with `stormlog-peak run` for the other formats";
            return Err(Failure::new(Exit::Usage, subject, cause));
        }
        let cause = format!(
            "`{}` writes text, markdown, json, svg and html only",
            self.stem()
        );
        Err(Failure::new(Exit::Usage, subject, cause))
    }

    /// Names the files of `--out-dir`.
    fn stem(self) -> &'static str {
        match self {
            Self::Report | Self::Message => "peak",
            Self::Diff => "diff",
            Self::Leaks => "leaks",
        }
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
        let named = inputs
            .iter()
            .filter(|input| !input.is_found)
            .map(|input| &input.path);
        for path in named.chain(&common.tensors) {
            outputs.add_input(path);
        }
        kind.check(common.format, "--format")?;
        if common.format == Format::Pickle && io::stdout().is_terminal() {
            return Err(Failure::new(
                Exit::Usage,
                "--format pickle",
                "it is binary. Redirect it, or use -o state.pickle",
            ));
        }
        for path in &common.output {
            let Some(format) = Format::of_path(path) else {
                return Err(Failure::new(Exit::Usage, path.display(), UNKNOWN_EXTENSION));
            };
            kind.check(format, path.display())?;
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

    pub fn file_style(&self) -> Style {
        self.common.style()
    }

    fn terminal_style(&self) -> Style {
        let mut style = self.common.style();
        style.color = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        if let Some((terminal_size::Width(width), _)) =
            terminal_size::terminal_size_of(io::stdout())
        {
            style.width = width.into();
        }
        style
    }

    /// Writes the `-o` files, the set in `--out-dir` and standard output. One that fails does not stop the others.
    pub fn write_all(&self, render: Render) -> Result<(), Failure> {
        let (files, set) = (
            self.write_files(render),
            self.write_set("", &self.file_style(), render),
        );
        let printed = self.write_stdout(render);
        files.and(set).and(printed)
    }

    /// Like [`Self::write_all`], but leaves `--out-dir` alone.
    pub fn write_named(&self, render: Render) -> Result<(), Failure> {
        let files = self.write_files(render);
        let printed = self.write_stdout(render);
        files.and(printed)
    }

    fn write_files(&self, render: Render) -> Result<(), Failure> {
        let mut first_failure = Ok(());
        for &(path, format) in &self.files {
            let saved = save(path, |out| render(format, &self.file_style(), out));
            first_failure = first_failure.and(saved);
        }
        first_failure
    }

    fn write_stdout(&self, render: Render) -> Result<(), Failure> {
        print(|out| render(self.common.format, &self.terminal_style(), out))
    }

    /// Writes the usual set into `folder` of `--out-dir`, if that was given.
    fn write_set(&self, folder: &str, style: &Style, render: Render) -> Result<(), Failure> {
        for (format, extension) in SET {
            if self.kind.has(format) {
                let path = Path::new(folder)
                    .join(self.kind.stem())
                    .with_extension(extension);
                self.save_in_out_dir(&path, |out| render(format, style, out))?;
            }
        }
        Ok(())
    }

    /// Writes the reports on one file of a job into `folder` of `--out-dir`, if that was given.
    pub fn write_folder(
        &self,
        folder: &str,
        report: &Report,
        query: &Query,
    ) -> Result<(), Failure> {
        let style = Style {
            is_below_index: true,
            ..self.file_style()
        };
        self.write_set(folder, &style, &|format, style, out| {
            report.write(format, style, out)
        })?;
        let file = report.file();
        if self.common.out_dir.is_none() || file.devices.len() < 2 {
            return Ok(());
        }
        for (position, device) in file.devices.iter().enumerate() {
            if !query.allows(&device.device) {
                continue;
            }
            let other = report
                .of_other_device(position)
                .map_err(|error| Failure::new(Exit::Other, &file.path, error))?;
            let shown = other.as_ref().unwrap_or(report);
            for (format, extension) in LINKED {
                let path = Path::new(folder).join(linked_name(file, position, extension));
                self.save_in_out_dir(&path, |out| match format {
                    // `peak.html` has the menu of devices. With one each, the pages would grow as their square.
                    Format::Html => {
                        write_page(shown, own_page_part(shown, &style)?.as_slice(), &style, out)
                    }
                    _ => shown.write(format, &style, out),
                })?;
            }
        }
        Ok(())
    }

    /// Writes a job's report into `--out-dir`, if that was given, with links to the reports on its devices.
    pub fn write_index(&self, report: &Report) -> Result<(), Failure> {
        let folders = folder_names(&report.files);
        for (format, extension) in LINKED {
            let link = |rank: Rank| {
                let name = linked_name(&report.files[rank.file], rank.device, extension);
                format!("{}/{name}", folders[rank.file])
            };
            let path = Path::new("index").with_extension(extension);
            self.save_in_out_dir(&path, |out| report.write_index(format, &link, out))?;
        }
        self.save_in_out_dir(Path::new("index.json"), |out| {
            report.write(Format::Json, &self.file_style(), out)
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
        check_nothing_is_lost(path)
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

fn check_nothing_is_lost(path: &Path) -> Result<(), Failure> {
    let (Some(size), Some(format)) = (file_size(path), Format::of_path(path)) else {
        return Ok(());
    };
    match replace::objection(path, size, format) {
        Some(why) => Err(Failure::new(Exit::Usage, path.display(), why)),
        None => Ok(()),
    }
}

/// Saves a report that was made earlier, as `-o` would have.
pub fn write_stdin(path: &Path) -> Result<(), Failure> {
    check_nothing_is_lost(path)?;
    save(path, |out| io::copy(&mut io::stdin(), out).map(drop))
}

/// A folder name for each input: safe in a path and in a link, and distinct even where case is ignored.
pub fn folder_names(files: &[FileSummary]) -> Vec<String> {
    let mut taken = Set::default();
    let mut names = Vec::new();
    for (position, file) in files.iter().enumerate() {
        let mut name = safe_stem(&file.path);
        while name.is_empty() || name.starts_with("index.") || !taken.insert(name.to_lowercase()) {
            name = format!("{position}-{name}");
        }
        names.push(name);
    }
    names
}

/// The name, in its file's folder, of the report on the device at `position`.
fn linked_name(file: &FileSummary, position: usize, extension: &str) -> String {
    if file.devices.len() < 2 {
        return format!("peak.{extension}");
    }
    let device = safe_stem(&file.devices[position].device.to_string());
    format!("device-{device}.{extension}")
}

fn safe_stem(name: &str) -> String {
    let mut stem = name;
    for extension in [
        ".gz", ".zst", ".xz", ".bz2", ".pickle", ".pkl", ".json", ".html",
    ] {
        stem = stem.trim_end_matches(extension);
    }
    let is_unsafe = |character: char| !character.is_alphanumeric() && !"-_.".contains(character);
    stem.trim_start_matches(['.', '/']).replace(is_unsafe, "_")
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

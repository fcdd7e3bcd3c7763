//! The library's ways to read a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Analysis, Content, Loader, Piece};
use crate::model::Text;
use crate::read::{self, Likeness, ReadError, Source, Unread};

impl Analysis {
    /// Reads and replays a file that holds one recording. Reports call it by its file name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        only(Self::open_all(path)?)
    }

    /// Reads and replays every recording of a file: an archive, a list of ranks, or dumps that were appended.
    /// Fails if any part of it may be a recording and cannot be read.
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, ReadError> {
        let name = path
            .as_ref()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let file = File::open(&path).map_err(ReadError::Io)?;
        let metadata = file.metadata().map_err(ReadError::Io)?;
        let source = if metadata.is_file() {
            Source::File {
                bytes: Box::new(file),
                size: metadata.len(),
            }
        } else {
            Source::Pipe(Box::new(file))
        };
        load_all(&name, source)
    }

    /// Reads and replays one snapshot (pickle, JSON or `trace_plot` page) or profiler trace, plain or compressed.
    /// Reports call it `name`.
    pub fn read(name: &str, bytes: impl Read) -> Result<Self, ReadError> {
        only(load_all(name, Source::Pipe(Box::new(bytes)))?)
    }

    /// Adds tensor names, shapes and dtypes from Stormlog's `cuda_tensor_attribution.json`.
    pub fn read_tensor_index(&mut self, bytes: impl Read) -> Result<(), ReadError> {
        self.set_tensor_index(read::read_tensor_index(bytes)?);
        Ok(())
    }
}

fn load_all(name: &str, source: Source) -> Result<Vec<Analysis>, ReadError> {
    let mut analyses = Vec::new();
    let mut first_error = None;
    let mut deliver = |piece: Piece| {
        // An archive may hold files of any kind.
        let is_member = !piece.member.is_empty();
        match piece.content {
            Content::Recording(analysis) if is_member && analysis.is_bare_and_empty() => {}
            Content::Recording(analysis) => analyses.push(analysis),
            Content::Unread(unread)
                if is_member && matches!(unread.likeness, Likeness::Other | Likeness::Blank) => {}
            Content::Unread(unread) => {
                first_error.get_or_insert(unread.error);
            }
            Content::TensorIndex(_) | Content::Log(_) => {}
        }
    };
    Loader {
        use_threads: true,
        reads_logs: false,
        wanted: &|_| true,
        deliver: &mut deliver,
    }
    .load(source);
    if let Some(error) = first_error {
        return Err(error);
    }
    if let [only] = analyses.as_mut_slice() {
        only.rename(Text::verbatim(name));
    } else {
        for (position, analysis) in analyses.iter_mut().enumerate() {
            analysis.rename(Text::verbatim(&format!("{name}[{position}]")));
        }
    }
    Ok(analyses)
}

fn only(mut analyses: Vec<Analysis>) -> Result<Analysis, ReadError> {
    match analyses.len() {
        0 => Err(Unread::archive_of_others().error),
        1 => Ok(analyses.remove(0)),
        count => Err(ReadError::Several(count)),
    }
}

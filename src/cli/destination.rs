//! Where `run` keeps its recordings. They are made in a folder of their own, and moved into place afterwards, so
//! that none is ever half written or written over another file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::inputs::is_passed_over;
use super::places::file_name;
use super::{Exit, Failure};
use crate::analysis::Analysis;

/// For the recording of a program's only process.
const ONLY_NAME: &str = "snapshot.pickle";

pub struct Destination {
    /// Where the recorder writes. It is not removed unless it is empty.
    staging: PathBuf,
    folder: PathBuf,
    /// The name that the user chose for the recording.
    name: Option<String>,
    is_prediction: bool,
}

impl Destination {
    /// `path` is a file if it has an extension and is no folder. By default, a fresh temporary folder is used.
    pub fn new(path: Option<&Path>, is_prediction: bool) -> Result<Self, Failure> {
        let Some(path) = path else {
            let temporary = std::env::temp_dir();
            let folder = fresh_folder(&temporary, "stormlog-peak-")
                .map_err(|error| unwritable(&temporary, error))?;
            return Ok(Self {
                staging: folder.clone(),
                folder,
                name: None,
                is_prediction,
            });
        };
        let ends_in_slash = path.to_string_lossy().ends_with(std::path::is_separator);
        let is_file =
            path.is_file() || path.extension().is_some() && !path.is_dir() && !ends_in_slash;
        if is_file && !may_replace(path, is_prediction) {
            let cause = "it would be lost. Only an earlier recording of the same kind is replaced. Choose another name";
            return Err(Failure::new(Exit::Usage, path.display(), cause));
        }
        let folder = if is_file {
            path.with_file_name("")
        } else {
            path.to_owned()
        };
        let staging =
            fs::create_dir_all(&folder).and_then(|()| fresh_folder(&folder, ".stormlog-peak-"));
        let staging = staging.map_err(|error| unwritable(path, error))?;
        Ok(Self {
            staging,
            folder,
            name: is_file.then(|| file_name(path)),
            is_prediction,
        })
    }

    /// Absolute, since the program may change its directory.
    pub fn staging(&self) -> &Path {
        &self.staging
    }

    /// Moves the recordings into place, and returns their paths.
    pub fn keep(&self) -> Result<Vec<PathBuf>, Failure> {
        self.move_all().map_err(|error| {
            Failure::new(
                Exit::Other,
                self.staging.display(),
                format!("the recordings are still here: {error}"),
            )
        })
    }

    fn move_all(&self) -> io::Result<Vec<PathBuf>> {
        let mut recorded = Vec::new();
        for entry in fs::read_dir(&self.staging)? {
            let path = entry?.path();
            if is_passed_over(&file_name(&path)) {
                // A dump that was cut short.
                fs::remove_file(path)?;
            } else {
                recorded.push(path);
            }
        }
        recorded.sort();
        let mut kept = Vec::new();
        for path in &recorded {
            let wanted = self
                .folder
                .join(self.name_for(&file_name(path), recorded.len() == 1));
            let target = if self.folder == self.staging {
                wanted
            } else {
                self.free_path(&wanted)
            };
            fs::rename(path, &target)?;
            kept.push(target);
        }
        Ok(kept)
    }

    /// With `--snapshot run.pickle`, the recording `rank1.pickle` of one of several processes is `run-rank1.pickle`.
    fn name_for(&self, recorded: &str, is_only: bool) -> String {
        match &self.name {
            Some(name) if is_only => name.clone(),
            Some(name) => format!("{}-{recorded}", stem(Path::new(name))),
            None if is_only => ONLY_NAME.into(),
            None => recorded.into(),
        }
    }

    /// `wanted`, or if that must not be replaced, the same with a number.
    fn free_path(&self, wanted: &Path) -> PathBuf {
        let mut path = wanted.to_owned();
        let mut number = 1;
        while !may_replace(&path, self.is_prediction) {
            number += 1;
            path.set_file_name(format!("{}-{number}.pickle", stem(wanted)));
        }
        path
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // This fails, as it should, if the folder holds a recording.
        let _ = fs::remove_dir(&self.staging);
    }
}

/// A prediction must not replace a measurement, which took a GPU, nor either any other file.
fn may_replace(path: &Path, is_prediction: bool) -> bool {
    let Ok(metadata) = path.symlink_metadata() else {
        return true;
    };
    if !metadata.is_file() || metadata.permissions().readonly() {
        return false;
    }
    let is_same_kind = |earlier: Analysis| {
        earlier.is_from_recorder() && earlier.predicted_for().is_some() == is_prediction
    };
    metadata.len() == 0 || Analysis::open(path).is_ok_and(is_same_kind)
}

fn fresh_folder(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    let parent = Path::new(".").join(parent).canonicalize()?;
    Ok(tempfile::Builder::new()
        .prefix(prefix)
        .tempdir_in(parent)?
        .keep())
}

fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    Failure::new(
        Exit::Other,
        path.display(),
        format!("a recording cannot be kept there: {error}"),
    )
}

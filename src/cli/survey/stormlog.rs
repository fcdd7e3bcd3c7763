//! Stormlog's dump folders, which hold a snapshot, copies of it in other forms, and an index of its tensors.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Found;
use crate::cli::inputs::Input;
use crate::cli::places::{Place, file_name, is_named_pickle};
use crate::cli::{Exit, Failure};
use crate::model::{Map, Set, TensorIndex};
use crate::read::{self, ReadError, TENSOR_INDEX_NAME};

const SNAPSHOT_NAME: &str = "cuda_allocator_snapshot.pickle";

/// The tensor indexes inside archives, or why they could not be read, by path.
pub type PackedIndexes = Map<PathBuf, Result<TensorIndex, String>>;

/// A file of Stormlog's own beside its snapshot is a copy, unless it shows more.
pub fn drop_copies<T>(found: &mut Vec<Found<T>>, inputs: &[Input]) {
    let highest = |file: &Found<T>| {
        file.summary
            .devices
            .iter()
            .map(|device| device.peaks.allocated)
            .max()
    };
    let peaks: Map<PathBuf, Option<u64>> = found
        .iter()
        .map(|file| (file.place.path(inputs), highest(file)))
        .collect();
    found.retain(|file| {
        let path = file.place.path(inputs);
        let may_be_copy = file.place.is_found(inputs)
            && file_name(&path).starts_with("cuda_allocator_")
            && !is_named_pickle(&path);
        let original = peaks.get(&path.with_file_name(SNAPSHOT_NAME));
        !(may_be_copy && original.is_some_and(|&peak| highest(file) <= peak))
    });
}

/// Finds the tensor index that goes with a recording.
#[derive(Default)]
pub struct TensorIndexes {
    /// From `--tensors`.
    given: Option<TensorIndex>,
    packed: PackedIndexes,
    /// The paths of Stormlog's snapshots among the recordings. One inside an archive cannot be looked for on disk.
    snapshots: Set<PathBuf>,
}

impl TensorIndexes {
    pub fn new(given: Option<&Path>) -> Result<Self, Failure> {
        let mut indexes = Self::default();
        if let Some(path) = given {
            let index = read_index(path)
                .map_err(|error| Failure::new(Exit::InvalidInput, path.display(), error))?;
            indexes.given = Some(index);
        }
        Ok(indexes)
    }

    /// Takes in what the first reading has found.
    pub fn learn(&mut self, packed: PackedIndexes, recordings: impl Iterator<Item = PathBuf>) {
        self.packed = packed;
        self.snapshots = recordings
            .filter(|path| path.ends_with(SNAPSHOT_NAME))
            .collect();
    }

    /// The one given, or else the one beside the file, unless that belongs to another snapshot there.
    pub fn find(
        &self,
        place: &Place,
        inputs: &[Input],
        is_saved_state: bool,
    ) -> Option<Result<TensorIndex, String>> {
        if let Some(index) = &self.given {
            return Some(Ok(index.clone()));
        }
        let path = place.path(inputs);
        let snapshot = path.with_file_name(SNAPSHOT_NAME);
        let is_beside_snapshot = self.snapshots.contains(&snapshot) || snapshot.exists();
        if is_saved_state || is_beside_snapshot && !file_name(&path).starts_with("cuda_") {
            return None;
        }
        let beside = path.with_file_name(TENSOR_INDEX_NAME);
        if !place.member.is_empty() {
            self.packed.get(&beside).cloned()
        } else if !inputs[place.input].is_stdin() && beside.is_file() {
            Some(read_index(&beside).map_err(|error| error.to_string()))
        } else {
            None
        }
    }
}

fn read_index(path: &Path) -> Result<TensorIndex, ReadError> {
    read::read_tensor_index(File::open(path).map_err(ReadError::Io)?)
}

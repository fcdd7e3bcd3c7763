//! Where each recording lies among the inputs, and what reports call it.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use super::inputs::Input;
use crate::attribute::{input_keys, input_names};
use crate::model::{Map, Text};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// Position among the inputs.
    pub input: usize,
    /// The path inside an archive; empty if the input is none.
    pub member: String,
    /// Counts the recordings of one file or member.
    pub ordinal: usize,
}

impl Place {
    /// The order of the inputs, and inside an archive the natural order of names.
    pub fn compare(&self, other: &Self) -> Ordering {
        let by_member = || alphanumeric_sort::compare_str(&self.member, &other.member);
        self.input
            .cmp(&other.input)
            .then_with(by_member)
            .then(self.ordinal.cmp(&other.ordinal))
    }

    /// As if archives were directories.
    pub fn path(&self, inputs: &[Input]) -> PathBuf {
        let input = &inputs[self.input];
        let path = if input.is_stdin() {
            Path::new("standard input")
        } else {
            &input.path
        };
        if self.member.is_empty() {
            path.into()
        } else {
            path.join(&self.member)
        }
    }

    /// Found in a directory or an archive, so it may be any kind of file.
    pub fn is_found(&self, inputs: &[Input]) -> bool {
        inputs[self.input].is_found || !self.member.is_empty()
    }
}

pub struct Name {
    /// Distinct, and unless full paths are asked for, free of any user's or host's name.
    pub shown: Text,
    /// Pairs a file with its counterpart in another run, whatever folders the shown name leaves out.
    pub key: String,
}

pub fn names(places: &[&Place], inputs: &[Input], full_paths: bool) -> Vec<Name> {
    let paths: Vec<String> = places
        .iter()
        .map(|place| place.path(inputs).to_string_lossy().into_owned())
        .collect();
    let anonymous: Vec<String> = paths.iter().map(|path| without_host(path)).collect();
    let anonymous: Vec<&str> = anonymous.iter().map(String::as_str).collect();
    let shown = if full_paths {
        paths
    } else {
        input_names(&anonymous)
    };

    let mut totals: Map<String, usize> = Map::default();
    for name in &shown {
        *totals.entry(name.clone()).or_default() += 1;
    }
    let mut counts: Map<String, usize> = Map::default();
    let mut names = Vec::new();
    for (name, key) in shown.into_iter().zip(input_keys(&anonymous)) {
        // Several recordings of one file are numbered from 0, as the ranks in a list are.
        let count = counts.entry(name.clone()).or_default();
        let number = if totals[&name] > 1 {
            format!("[{count}]")
        } else {
            String::new()
        };
        *count += 1;
        names.push(Name {
            shown: Text::verbatim(&format!("{name}{number}")),
            key: key + &number,
        });
    }
    names
}

/// Longer names for the two files of a diff, which lie at `paths` and are both called `name`.
pub fn side_names(paths: &[PathBuf; 2], name: &str) -> [Text; 2] {
    // The last part of the shown name is used, since the real one may hold a host's name.
    let file_name = name.rsplit('/').next().unwrap_or_default();
    let [before, after] = paths.each_ref().map(|path| path.with_file_name(file_name));
    let longer = input_names(&[&before.to_string_lossy(), &after.to_string_lossy()]);
    [Text::verbatim(&longer[0]), Text::verbatim(&longer[1])]
}

/// TensorBoard's handler names a trace `<host>_<pid>.<time>.pt.trace.json`.
fn without_host(path: &str) -> String {
    let (directory, file) = path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1));
    let is_numbers = |text: &str| {
        text.split_once('.')
            .is_some_and(|(pid, time)| pid.parse::<u32>().is_ok() && time.parse::<u64>().is_ok())
    };
    let worker = file
        .split_once(".pt.trace.json")
        .and_then(|(stem, _)| stem.rsplit_once('_'));
    match worker {
        Some((host, numbers)) if is_numbers(numbers) => {
            format!("{directory}host{}", &file[host.len()..])
        }
        _ => path.into(),
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn is_named_pickle(path: &Path) -> bool {
    let name = file_name(path);
    name.contains(".pickle") || name.contains(".pkl")
}

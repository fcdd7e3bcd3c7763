//! Short file names: the bare name, lengthened only to tell two files apart, and only by folders that are known
//! to be safe. Any other folder may be called after a person, so files that only such a folder tells apart are
//! numbered.

use super::places;
use super::rules::PACKAGES;
use crate::model::{IndexMap, Map};

/// No name is lengthened by more folders than this, which would fill a row.
const MAX_FOLDERS: usize = 6;
/// `a` and `h100` are labels, but a letter with more digits is how universities name their users.
const MAX_LABEL_DIGITS: usize = 3;
/// What training frameworks and people call the folders of a job's dumps. With numbers, these are all that a safe
/// folder's name is made of.
const JOB_WORDS: &[&str] = &[
    "after",
    "artifacts",
    "base",
    "baseline",
    "batch",
    "before",
    "bs",
    "candidate",
    "checkpoint",
    "ckpt",
    "cuda",
    "current",
    "ddp",
    "device",
    "dp",
    "dump",
    "dumps",
    "epoch",
    "eval",
    "exit",
    "exp",
    "experiment",
    "final",
    "fsdp",
    "global",
    "gpu",
    "head",
    "iter",
    "iteration",
    "job",
    "latest",
    "local",
    "log",
    "logs",
    "main",
    "master",
    "mem",
    "memory",
    "new",
    "node",
    "old",
    "oom",
    "out",
    "output",
    "outputs",
    "pid",
    "pp",
    "pr",
    "profile",
    "profiler",
    "rank",
    "ranks",
    "results",
    "run",
    "runs",
    "seed",
    "snapshot",
    "snapshots",
    "stage",
    "step",
    "tp",
    "trace",
    "traces",
    "train",
    "trial",
    "version",
    "worker",
];
/// Archives count as folders.
const ARCHIVE_WORDS: &[&str] = &["zip", "tar", "tgz", "gz", "xz", "zst", "bz"];

/// Which folders a name may show.
#[derive(Clone, Copy)]
enum Safe {
    /// Those inside an installed package or the standard library.
    InPackages,
    /// Such as `iteration_10` or `main`.
    JobFolders,
    All,
}

/// Names for the source files of frames.
pub fn source_names(paths: &[&str]) -> Vec<String> {
    short_names(paths, Safe::InPackages)
}

/// Names for inputs.
pub fn input_names(paths: &[&str]) -> Vec<String> {
    short_names(paths, Safe::JobFolders)
}

/// Like [`input_names`], but with any folder. They must not be shown.
pub fn input_keys(paths: &[&str]) -> Vec<String> {
    short_names(paths, Safe::All)
}

/// A distinct short name for each path; equal paths get equal names.
fn short_names(paths: &[&str], safe: Safe) -> Vec<String> {
    let paths: Vec<String> = paths.iter().map(|path| path.replace('\\', "/")).collect();
    // The positions at which each distinct path was given.
    let mut files: IndexMap<Vec<&str>, Vec<usize>> = IndexMap::default();
    for (position, path) in paths.iter().enumerate() {
        files.entry(components(path)).or_default().push(position);
    }
    let mut namesakes: IndexMap<&str, Vec<&Vec<&str>>> = IndexMap::default();
    for parts in files.keys() {
        namesakes
            .entry(parts.last().unwrap_or(&""))
            .or_default()
            .push(parts);
    }

    let mut names = vec![String::new(); paths.len()];
    for group in namesakes.values() {
        let shared = shared_folders(group.iter().copied());
        let showable: Vec<Vec<&str>> = group
            .iter()
            .map(|&parts| safe_parts(&paths[files[parts][0]], &parts[shared..], safe))
            .collect();
        for (name, &parts) in distinct_endings(&showable).iter().zip(group) {
            for &position in &files[parts] {
                names[position].clone_from(name);
            }
        }
    }
    names
}

/// The safe folders among `parts`, which are the end of `path`, and then the file's own name.
fn safe_parts<'a>(path: &str, parts: &[&'a str], safe: Safe) -> Vec<&'a str> {
    let Some((&file, folders)) = parts.split_last() else {
        return Vec::new();
    };
    let mut kept = folders.to_vec();
    match safe {
        Safe::InPackages => {
            let folders_in_package = components(path_in_package(path)).len().saturating_sub(1);
            kept.drain(..kept.len().saturating_sub(folders_in_package));
        }
        Safe::JobFolders => kept.retain(|folder| is_job_folder(folder)),
        Safe::All => {}
    }
    kept.push(file);
    kept
}

/// From the package's own folder on. Empty for a file that is in none.
fn path_in_package(path: &str) -> &str {
    if let Some(inner) =
        places::installed_path(path).or_else(|| places::standard_library_path(path))
    {
        return inner;
    }
    // The profiler gives an installed file's path from the package on.
    let is_known_package = PACKAGES
        .iter()
        .any(|(package, _)| path.starts_with(package));
    if is_known_package { path } else { "" }
}

fn is_job_folder(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let may_be_label = name.bytes().filter(u8::is_ascii_digit).count() <= MAX_LABEL_DIGITS;
    let mut words = name
        .split(|character: char| !character.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.all(|word| {
        JOB_WORDS.contains(&word)
            || ARCHIVE_WORDS.contains(&word)
            || word.len() == 1 && may_be_label
    })
}

/// With `.` and `..` resolved as far as the path itself allows.
fn components(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts
}

/// How many leading folders all the paths have in common.
fn shared_folders<'a>(mut paths: impl Iterator<Item = &'a Vec<&'a str>>) -> usize {
    let Some(first) = paths.next() else { return 0 };
    let mut shared = first.len().saturating_sub(1);
    for path in paths {
        let folders = &path[..path.len().saturating_sub(1)];
        shared = shared.min(
            first
                .iter()
                .zip(folders)
                .take_while(|(a, b)| a == b)
                .count(),
        );
    }
    shared
}

/// For each path, the shortest ending that no other has. Those with none are numbered.
fn distinct_endings(paths: &[Vec<&str>]) -> Vec<String> {
    let mut names: Vec<Option<String>> = vec![None; paths.len()];
    for length in 1..=MAX_FOLDERS + 1 {
        let endings: Vec<&[&str]> = paths
            .iter()
            .map(|path| &path[path.len().saturating_sub(length)..])
            .collect();
        let mut counts: Map<&[&str], usize> = Map::default();
        for ending in &endings {
            *counts.entry(ending).or_default() += 1;
        }
        for (name, ending) in names.iter_mut().zip(&endings) {
            if name.is_none() && counts[ending] == 1 {
                *name = Some(ending.join("/"));
            }
        }
    }
    let mut number = 0;
    let mut numbered = |path: &[&str]| {
        number += 1;
        format!("{}#{number}", path.last().unwrap_or(&""))
    };
    names
        .into_iter()
        .zip(paths)
        .map(|(name, path)| name.unwrap_or_else(|| numbered(path)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_the_folder_above_is_another_file() {
        assert_eq!(
            input_names(&["../s.pickle", "s.pickle"]),
            ["../s.pickle", "s.pickle"]
        );
    }

    #[test]
    fn a_name_grows_only_when_two_files_share_it() {
        let paths = [
            "/v/site-packages/a/u.py",
            "/v/site-packages/b/u.py",
            "/x/m.py",
            "/v/site-packages/b/../a/u.py",
        ];
        assert_eq!(source_names(&paths), ["a/u.py", "b/u.py", "m.py", "a/u.py"]);
        assert_eq!(
            source_names(&[r"D:\m\net.py", "torch/nn/net.py"]),
            ["net.py", "nn/net.py"]
        );
    }

    #[test]
    fn no_folder_outside_a_package_tells_source_files_apart() {
        for root in [
            "/home",
            "/home/lab",
            "/global/homes/z",
            "/workspace",
            "/tmp/a/b/c/d/e",
            "..",
            "my-packages",
        ] {
            assert_eq!(
                source_names(&[&format!("{root}/ana/t.py"), &format!("{root}/bo/t.py")]),
                ["t.py#1", "t.py#2"]
            );
        }
        assert_eq!(
            source_names(&["/gpfs/ana/t.py", "/v/site-packages/lib/t.py"]),
            ["t.py", "lib/t.py"]
        );
    }

    #[test]
    fn only_the_folders_of_a_job_tell_inputs_apart() {
        assert_eq!(
            input_names(&["/x/ana/step_1/s", "/x/bo/step_2/s"]),
            ["step_1/s", "step_2/s"]
        );
        assert_eq!(
            input_names(&["main/ana/s", "pr/ana/s", "pr/t"]),
            ["main/s", "pr/s", "t"]
        );
        assert_eq!(
            input_names(&["ana/s", "run-bo/s", "s1234567/s"]),
            ["s#1", "s#2", "s#3"]
        );
    }
}

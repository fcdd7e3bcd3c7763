//! Short file names: the bare name, lengthened only to tell two files apart, and only by folders that are known
//! to be safe. Any other folder may be called after a person, so files that only such a folder tells apart are
//! numbered.

use super::places;
use super::rules::PACKAGES;
use crate::model::{IndexMap, Map};

/// No name is lengthened by more folders than this.
const MAX_FOLDERS: usize = 6;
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

/// Names for the source files of frames. The folders inside an installed package or the standard library are safe.
pub fn source_names(paths: &[&str]) -> Vec<String> {
    short_names(paths, |path| {
        let inner = places::installed_path(path).or_else(|| places::standard_library_path(path));
        // The profiler gives an installed file's path from the package on.
        let is_known_package = || {
            PACKAGES
                .iter()
                .any(|(package, _)| path.starts_with(package))
        };
        let inner = inner.unwrap_or_else(|| if is_known_package() { path } else { "" });
        let depth = components(inner).len();
        move |distance, _| distance < depth
    })
}

/// Names for inputs. Folders such as `iteration_10` or `main` are safe.
pub fn input_names(paths: &[&str]) -> Vec<String> {
    short_names(paths, |_| |_, folder| is_job_folder(folder))
}

/// Like [`input_names`], but with any folder. They must not be shown.
pub fn input_keys(paths: &[&str]) -> Vec<String> {
    short_names(paths, |_| |_, _| true)
}

fn is_job_folder(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = name
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    // `a` and `h100` are labels, but a letter with many digits is how universities name their users.
    let digits = name.bytes().filter(u8::is_ascii_digit).count();
    words.all(|word| {
        JOB_WORDS.contains(&word) || ARCHIVE_WORDS.contains(&word) || word.len() == 1 && digits <= 3
    })
}

/// A distinct short name for each path; equal paths get equal names. For a path, `safe_in` gives the test of a
/// folder, which gets how far above the file it lies (1 for its own) and its name.
fn short_names<F: Fn(usize, &str) -> bool>(
    paths: &[&str],
    safe_in: impl Fn(&str) -> F,
) -> Vec<String> {
    let paths: Vec<String> = paths.iter().map(|path| path.replace('\\', "/")).collect();
    // By file name, then by path: the positions at which each path was given.
    let mut namesakes: IndexMap<&str, IndexMap<Vec<&str>, Vec<usize>>> = IndexMap::default();
    for (position, path) in paths.iter().enumerate() {
        let parts = components(path);
        namesakes
            .entry(parts.last().unwrap_or(&""))
            .or_default()
            .entry(parts)
            .or_default()
            .push(position);
    }
    let mut names = vec![String::new(); paths.len()];
    for files in namesakes.values() {
        let shared = shared_folders(files.keys());
        let mut showable = Vec::new();
        for (parts, positions) in files {
            let is_safe = safe_in(&paths[positions[0]]);
            let with_distance = parts
                .iter()
                .enumerate()
                .skip(shared)
                .map(|(at, part)| (parts.len() - 1 - at, *part));
            let safe =
                with_distance.filter(|&(distance, part)| distance == 0 || is_safe(distance, part));
            showable.push(safe.map(|(_, part)| part).collect());
        }
        for (name, positions) in distinct_endings(&showable).into_iter().zip(files.values()) {
            for &position in positions {
                names[position].clone_from(&name);
            }
        }
    }
    names
}

/// With `.` and `..` resolved.
fn components(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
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

//! Short file names: the bare name, lengthened only to tell two files apart, and never by a directory that
//! may be a person's name.

use crate::model::{IndexMap, Map};

/// The directory inside one of these is taken for a user's.
const USER_PARENTS: [&str; 9] = ["home", "homes", "users", "user", "u", "people", "scratch", "staff", "students"];
/// Under any other top-level directory, a user's may lie anywhere in the first levels: `/lustre/fs1/project/ana`.
const IMPERSONAL_ROOTS: [&str; 9] = ["tmp", "root", "app", "opt", "usr", "src", "code", "workspace", "content"];
const CLUSTER_LEVELS: usize = 4;
const MAX_DIRECTORIES: usize = 6;
const MAX_USERS: usize = 64;

/// A distinct short name for each path; equal paths get equal names. `home` is a further path to learn a
/// user's name from.
pub fn short_names(paths: &[&str], home: &str) -> Vec<String> {
    let parts: Vec<Vec<&str>> = paths.iter().map(|path| components(path)).collect();
    let home = components(home);
    let mut users: Vec<&str> = parts.iter().chain([&home]).flat_map(|parts| user_names(parts)).collect();
    users.sort_unstable();
    users.dedup();
    users.truncate(MAX_USERS);

    // By file name, then by path: the positions at which each path was given.
    let mut groups: IndexMap<&str, IndexMap<&[&str], Vec<usize>>> = IndexMap::default();
    for (index, parts) in parts.iter().enumerate() {
        groups.entry(parts.last().unwrap_or(&"")).or_default().entry(parts).or_default().push(index);
    }
    let mut names = vec![String::new(); paths.len()];
    for group in groups.values() {
        let files: Vec<&[&str]> = group.keys().copied().collect();
        let shared = |file: &&[&str]| file.iter().zip(files[0]).take_while(|(a, b)| a == b).count();
        let common = files.iter().map(shared).min().unwrap_or(0);
        // One file among installed ones of its name needs no directory to stand out.
        let is_lone = files.iter().filter(|file| installed_from(file).is_none()).count() == 1;
        let visible = group.iter().map(|(file, given)| {
            let hidden = private_prefix(file, is_absolute(paths[given[0]]), &users).max(common);
            let hidden = if is_lone && installed_from(file).is_none() { file.len() } else { hidden };
            &file[hidden.min(file.len().saturating_sub(1))..]
        });
        for (name, given) in distinct_suffixes(&visible.collect::<Vec<_>>()).into_iter().zip(group.values()) {
            given.iter().for_each(|&index| names[index].clone_from(&name));
        }
    }
    names
}

pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\']) || path.as_bytes().get(1) == Some(&b':')
}

/// With `.` and `..` resolved, and either kind of slash.
fn components(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts
}

fn is_user_parent(part: &str) -> bool {
    let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
    USER_PARENTS.iter().any(|parent| stem.eq_ignore_ascii_case(parent))
}

fn user_names<'a>(parts: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let in_homes = parts.windows(2).filter(|pair| is_user_parent(pair[0])).map(|pair| pair[1]).take(1);
    in_homes.chain(parts.iter().filter_map(|part| part.strip_prefix("torchinductor_"))).filter(|name| name.len() > 2)
}

/// Where the package's own directories begin, for an installed file.
fn installed_from(parts: &[&str]) -> Option<usize> {
    parts.iter().rposition(|part| part.ends_with("-packages")).map(|at| at + 1)
}

/// How many leading components may not be shown.
fn private_prefix(parts: &[&str], is_absolute: bool, users: &[&str]) -> usize {
    if let Some(package) = installed_from(parts) {
        return package;
    }
    let directories = &parts[..parts.len().saturating_sub(1)];
    let by_place = match (directories.iter().position(|part| is_user_parent(part)), parts.first()) {
        (Some(at), _) if parts[at] != "scratch" => at + 2,
        (Some(at), _) => (at + 2).max(CLUSTER_LEVELS),
        _ if !is_absolute => 0,
        (_, Some(root)) if IMPERSONAL_ROOTS.contains(root) || root.ends_with(':') => 1,
        _ => CLUSTER_LEVELS,
    };
    let by_name =
        directories.iter().rposition(|part| users.iter().any(|user| part.contains(user))).map_or(0, |at| at + 1);
    by_place.max(by_name)
}

/// For each path, the shortest ending that no other has. Those with none are numbered.
fn distinct_suffixes(paths: &[&[&str]]) -> Vec<String> {
    let mut names: Vec<Option<String>> = vec![None; paths.len()];
    for length in 1..=MAX_DIRECTORIES + 1 {
        let suffixes = || paths.iter().map(|path| &path[path.len().saturating_sub(length)..]);
        let mut counts: Map<&[&str], usize> = Map::default();
        suffixes().for_each(|suffix| *counts.entry(suffix).or_default() += 1);
        for (name, suffix) in names.iter_mut().zip(suffixes()).filter(|(name, _)| name.is_none()) {
            *name = (counts[suffix] == 1).then(|| suffix.join("/"));
        }
        if names.iter().all(Option::is_some) {
            break;
        }
    }
    let mut number = 0;
    let mut numbered = |path: &[&str]| {
        number += 1;
        format!("{}#{number}", path.last().unwrap_or(&""))
    };
    names.into_iter().zip(paths).map(|(name, path)| name.unwrap_or_else(|| numbered(path))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_grows_only_when_two_files_share_it() {
        let paths = ["/tmp/x/a/util.py", "/tmp/x/b/util.py", "/tmp/x/main.py", "/tmp/x/b/../a/util.py", r"D:\m\net.py"];
        assert_eq!(short_names(&paths, ""), ["a/util.py", "b/util.py", "main.py", "a/util.py", "net.py"]);
    }

    #[test]
    fn a_user_directory_never_tells_files_apart() {
        assert_eq!(short_names(&["/lustre/a/b/ana/t.py", "/lustre/a/b/bo/t.py"], ""), ["t.py#1", "t.py#2"]);
        assert_eq!(short_names(&["/home/ana/t.py", "/home/bo/t.py"], ""), ["t.py#1", "t.py#2"]);
        assert_eq!(short_names(&["/gpfs/a/b/c/d/ana/t.py", "/v/site-packages/lib/t.py"], ""), ["t.py", "lib/t.py"]);
        assert_eq!(short_names(&["/tmp/x/ana-run/t.py", "/tmp/x/b/t.py"], "/home/ana"), ["t.py", "b/t.py"]);
    }
}

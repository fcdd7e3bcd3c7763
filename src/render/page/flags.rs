//! The options that a report was made with, spelled for a POSIX shell. The page adds the user's moves to them.
//!
//! They are in every page, so they hold no home directory unless `--full-paths` allows it:
//!
//! ```text
//! --source-root /home/ana/llm      --source-root "$HOME"/llm            for ana herself
//! --source-root /scratch/ana       --source-root "${SOURCE_ROOT:?}"     and a note says to set that
//! --focus /home/bo/llm             --focus '/home/[^/\\]+/llm'
//! ```

use std::path::{Component, Path, PathBuf};

use regex::Regex;
use serde::Serialize;

use crate::analysis::{By, DeviceSummary, Query, Report};
use crate::model::Frames;
use crate::render::Style;

/// A folder of homes and then a user's name, as a regular expression would spell them: `home/ana\.li`.
const HOME_IN_PATTERN: &str = r"\b((?:[Hh]ome|[Uu]sers)\d*[/\\]+)\w(?:[\w-]|\\?[.-]\w)*";
const ANY_NAME: &str = r"[^/\\]+";

#[derive(Default, Serialize)]
pub struct Flags {
    /// Each is an option with its value, quoted.
    given: Vec<String>,
    /// What the user must know of the values that are withheld.
    notes: Vec<String>,
}

/// Where the tool runs.
struct Surroundings {
    home: Option<PathBuf>,
    current: Option<PathBuf>,
}

impl Flags {
    pub fn new(report: &Report, device: &DeviceSummary, style: &Style) -> Self {
        let surroundings = Surroundings {
            // Everything lies below a home of `/`, which containers often have.
            home: std::env::home_dir().filter(|home| home.parent().is_some()),
            current: std::env::current_dir()
                .ok()
                .filter(|current| current.parent().is_some()),
        };
        let mut flags = Self::of_query(&report.query, style, surroundings);
        if report.file().devices.len() > 1 {
            flags.add("--device", &quoted(&device.device.to_string()));
        }
        flags
    }

    fn of_query(query: &Query, style: &Style, surroundings: Surroundings) -> Self {
        let naming = &query.naming;
        let mut speller = Speller {
            flags: Self::default(),
            surroundings,
            shows_paths: naming.full_paths,
        };
        for rule in &naming.categories {
            speller.add_pattern("--category", &rule.to_string());
        }
        if let Some(focus) = &query.focus {
            speller.add_pattern("--focus", &focus.to_string());
        }
        if let Some(hide) = &query.hide {
            speller.add_pattern("--hide", &hide.to_string());
        }
        if let Some(root) = &naming.source_root {
            speller.add_path("--source-root", root, "SOURCE_ROOT");
        }
        if let Some(index) = &style.tensor_index {
            speller.add_path("--tensors", index, "TENSORS");
        }
        let mut flags = speller.flags;
        if naming.frames != Frames::default() {
            flags.add("--frames", naming.frames.name());
        }
        if naming.full_paths {
            flags.given.push("--full-paths".into());
        }
        if query.by != By::default() {
            flags.add("--by", query.by.name());
        }
        flags
    }

    /// A value that starts with a dash would be taken for an option if it stood alone.
    fn add(&mut self, option: &str, word: &str) {
        let starts_with_dash = word.trim_start_matches('\'').starts_with('-');
        let joint = if starts_with_dash { '=' } else { ' ' };
        self.given.push(format!("{option}{joint}{word}"));
    }
}

struct Speller {
    flags: Flags,
    surroundings: Surroundings,
    shows_paths: bool,
}

impl Speller {
    fn add_pattern(&mut self, option: &str, pattern: &str) {
        if self.shows_paths || !pattern.contains(['/', '\\']) {
            self.flags.add(option, &quoted(pattern));
            return;
        }
        let mut words = Vec::new();
        for piece in self.split_at_own_home(pattern) {
            let nameless = without_user_names(piece);
            if nameless != piece {
                self.flags.notes.push(format!(
                    "The pattern of {option} named a user's home. Here it matches that of any user."
                ));
            }
            words.push(quoted(&nameless));
        }
        self.flags.add(option, &words.join("\"$HOME\""));
    }

    fn split_at_own_home<'a>(&self, pattern: &'a str) -> Vec<&'a str> {
        let home = self.surroundings.home.as_deref().and_then(Path::to_str);
        match home.and_then(|home| Regex::new(&format!(r"\B{}\b", regex::escape(home))).ok()) {
            Some(home) => home.split(pattern).collect(),
            None => vec![pattern],
        }
    }

    /// The shell's `variable` stands in for a path that cannot be shown.
    fn add_path(&mut self, option: &str, path: &Path, variable: &str) {
        if let Some(word) = self.path_word(path) {
            self.flags.add(option, &word);
            return;
        }
        self.flags.add(option, &format!("\"${{{variable}:?}}\""));
        self.flags.notes.push(format!(
            "First set {variable} to the path that {option} was given. The page leaves it out, as it may name a user."
        ));
    }

    fn path_word(&self, path: &Path) -> Option<String> {
        let Surroundings { home, current } = &self.surroundings;
        if self.shows_paths {
            return Some(quoted(path.to_str()?));
        }
        if let Some(rest) = below(path, home.as_deref()) {
            return Some(format!("\"$HOME\"{}", quoted(&format!("/{rest}"))));
        }
        let relative = match below(path, current.as_deref()) {
            Some(rest) => format!("./{rest}"),
            None if path.is_relative() && !leaves_and_descends(path) => path.to_str()?.to_owned(),
            None => return None,
        };
        if without_user_names(&relative) != relative {
            return None;
        }
        Some(quoted(&relative))
    }
}

fn below<'a>(path: &'a Path, folder: Option<&Path>) -> Option<&'a str> {
    path.strip_prefix(folder?).ok()?.to_str()
}

/// `../../scratch/ana` may name as much as a whole path does. `..` and `../src` name no more than a neighbour.
fn leaves_and_descends(path: &Path) -> bool {
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    path.starts_with("..") && path.components().filter(is_name).count() > 1
}

fn without_user_names(text: &str) -> String {
    let homes = Regex::new(HOME_IN_PATTERN).expect("the pattern is valid");
    homes.replace_all(text, format!("${{1}}{ANY_NAME}")).into()
}

/// Nothing can be escaped inside single quotes, so `it's` becomes `'it'\''s'`.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_./:-".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(change: impl FnOnce(&mut Query)) -> Flags {
        let mut query = Query::default();
        change(&mut query);
        let surroundings = Surroundings {
            home: Some("/home/ana".into()),
            current: Some("/work/llm".into()),
        };
        Flags::of_query(&query, &Style::default(), surroundings)
    }

    #[test]
    fn a_path_is_given_from_home_or_from_here_or_not_at_all() {
        for (path, word) in [
            ("/home/ana/my llm", r#""$HOME"'/my llm'"#),
            ("/work/llm/src", "./src"),
            ("../src", "../src"),
            ("../../scratch/ana", r#""${SOURCE_ROOT:?}""#),
            ("/scratch/ana", r#""${SOURCE_ROOT:?}""#),
            ("mnt/home/bo", r#""${SOURCE_ROOT:?}""#),
        ] {
            let flags = flags(|query| query.naming.source_root = Some(path.into()));
            assert_eq!(flags.given, [format!("--source-root {word}")]);
            assert_eq!(flags.notes.len(), usize::from(word.contains("SOURCE_ROOT")));
        }
    }

    #[test]
    fn a_pattern_names_no_user() {
        for (pattern, flag) in [
            ("^/home/ana/llm", r#"--focus '^'"$HOME"/llm"#),
            (r"/home/anabel\.li/x", r"--focus '/home/[^/\\]+/x'"),
            ("/home/.*/x", "--focus '/home/.*/x'"),
            ("shown:it's", r"--focus 'shown:it'\''s'"),
            ("-x", "--focus=-x"),
        ] {
            let flags = flags(|query| query.focus = Some(pattern.parse().unwrap()));
            assert_eq!(flags.given, [flag]);
        }
    }
}

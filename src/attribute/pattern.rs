//! The user's regular expressions over call paths, for `--focus` and `--category`.

use std::str::FromStr;

use regex::Regex;

/// What of an allocation's stack a pattern is held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Each step of the call path, and each Python frame with its whole file path.
    Stack,
    /// Each step of the call path, as reports show it.
    Shown,
    /// The innermost frame of the user's code.
    Site,
}

/// A regular expression over an allocation's stack, written `REGEX`, `shown:REGEX` or `site:REGEX`.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(crate) regex: Regex,
    pub(crate) scope: Scope,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scope, text) = match text.split_once(':') {
            Some(("shown", rest)) => (Scope::Shown, rest),
            Some(("site", rest)) => (Scope::Site, rest),
            _ => (Scope::Stack, text),
        };
        Ok(Self {
            regex: Regex::new(text).map_err(|error| error.to_string())?,
            scope,
        })
    }
}

//! The user's regular expressions over call paths, for `--focus`, `--hide` and `--category`.

use std::fmt;
use std::str::FromStr;

use regex::Regex;

use super::frames::FrameKinds;
use super::label::{Label, LabelId, Labels, PathId};
use crate::model::{FrameId, StackId};

/// A regular expression, in the syntax of the `regex` crate. Make one with `parse`.
#[derive(Clone, Debug)]
pub struct Expression(Regex);

impl Expression {
    pub(crate) fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    pub(crate) fn matches_label(&self, label: &Label) -> bool {
        self.is_match(&label.to_string())
    }
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text)
            .map(Self)
            .map_err(|error| error.to_string())
    }
}

/// As it was written.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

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

/// A regular expression over an allocation's stack. Parse one from `REGEX`, `shown:REGEX` or `site:REGEX`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    expression: Expression,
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
            expression: text.parse()?,
            scope,
        })
    }
}

/// As it was written.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.scope {
            Scope::Stack => "",
            Scope::Shown => "shown:",
            Scope::Site => "site:",
        };
        write!(f, "{prefix}{}", self.expression)
    }
}

impl Pattern {
    /// `path` was made from `stack`.
    pub(super) fn matches(
        &self,
        frames: &FrameKinds,
        labels: &Labels,
        path: PathId,
        stack: StackId,
    ) -> bool {
        let matches_step = |&step: &LabelId| self.expression.matches_label(labels.get(step));
        match self.scope {
            Scope::Site => matches_step(&labels.site(path)),
            Scope::Shown => labels.path(path).iter().any(matches_step),
            Scope::Stack => {
                labels.path(path).iter().any(matches_step)
                    || frames
                        .tables()
                        .stack(stack)
                        .iter()
                        .any(|&frame| self.matches_frame(frames, frame))
            }
        }
    }

    fn matches_frame(&self, frames: &FrameKinds, frame: FrameId) -> bool {
        if !frames.class(frame).is_python() {
            return false;
        }
        let line = frames.tables().frame(frame).line;
        self.expression.is_match(&format!(
            "{} {}:{line}",
            frames.raw_name(frame),
            frames.raw_file(frame)
        ))
    }
}

//! What each answer says, in the words that all readable formats share.

mod advice;
mod categories;
mod cures;
pub mod diff;
mod facts;
pub mod findings;
pub mod fit;
mod gate;
pub mod leaks;
pub mod message;
mod notes;
pub mod oom;
pub mod prediction;
pub mod report;
mod settings;

pub use facts::facts;
pub use oom::cause;

use super::document::Section;
use crate::model::{Metric, Text};

/// A line that names more files or devices than this is not read.
const LISTED: usize = 3;

/// The words above a picture.
pub struct Caption {
    pub title: String,
    pub subtitle: String,
}

fn unreadable(names: &[Text]) -> Option<Section<'static>> {
    if names.is_empty() {
        return None;
    }
    let (listed, others) = names.split_at(names.len().min(LISTED));
    let more = and_more(others.len());
    Some(Section::Alert(vec![format!(
        "Could not be read, and left out: {}{more}.",
        listed.join(", ")
    )]))
}

/// To follow a list.
fn and_more(count: usize) -> String {
    if count == 0 {
        String::new()
    } else {
        format!(" and {count} more")
    }
}

fn capitalized(metric: Metric) -> String {
    let (first, rest) = metric.name().split_at(1);
    first.to_uppercase() + rest
}

/// As many `parts` as one line holds, then the sum of the rest: `activation 3.1 GiB, gradient 1.2 GiB, rest 80 MiB`.
fn one_line(parts: &[(&str, i64)], spell: impl Fn(i64) -> String) -> String {
    /// What a line of 100 columns has left after the label.
    const WIDTH: usize = 84;
    /// No more fit that width, however short their names.
    const MAX_PARTS: usize = 8;
    let mut line = String::new();
    for count in (1..=parts.len().min(MAX_PARTS)).rev() {
        let (listed, rest) = parts.split_at(count);
        let mut words: Vec<String> = listed
            .iter()
            .map(|&(name, bytes)| format!("{name} {}", spell(bytes)))
            .collect();
        if !rest.is_empty() {
            words.push(format!(
                "rest {}",
                spell(rest.iter().map(|&(_, bytes)| bytes).sum())
            ));
        }
        line = words.join(", ");
        if line.len() <= WIDTH {
            break;
        }
    }
    line
}

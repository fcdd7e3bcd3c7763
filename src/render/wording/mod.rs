//! What each answer says, in the words that all readable formats share.

mod advice;
mod categories;
mod cures;
pub mod diff;
pub mod facts;
pub mod findings;
pub mod fit;
mod gate;
pub mod leaks;
pub mod message;
mod notes;
pub mod oom;
pub mod picture;
pub mod prediction;
pub mod report;
mod settings;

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
    Some(Section::Alert(vec![unreadable_sentence(names)?]))
}

pub fn unreadable_sentence(names: &[Text]) -> Option<String> {
    list_after("Could not be read, and left out", names)
}

/// `Introduction: a, b, c and 2 more.`, or `None` if there are no `names`.
pub fn list_after(introduction: &str, names: &[Text]) -> Option<String> {
    if names.is_empty() {
        return None;
    }
    let (listed, others) = names.split_at(names.len().min(LISTED));
    let more = and_more(others.len());
    Some(format!("{introduction}: {}{more}.", listed.join(", ")))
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

//! What a moment is made of, and why some of that is inferred.

use std::fmt;

use crate::analysis::{Breakdown, Inferred};
use crate::model::Evidence;
use crate::model::units::size;

/// Follows the name of a category that is inferred, wholly or in part.
const MARK: &str = "~";
/// All the built-in categories, and the cache. Only the user's own can be more.
const MAX_PARTS: usize = 12;

/// Such as `optimizer~ 2.00 GiB` and `activation 512 MiB`, largest first.
pub fn parts(breakdown: &Breakdown) -> Vec<String> {
    let (listed, rest) = breakdown
        .categories
        .split_at(breakdown.categories.len().min(MAX_PARTS));
    let mut parts = Vec::new();
    for (name, bytes) in listed {
        let is_inferred = breakdown.inferred.iter().any(|part| part.category == *name);
        let mark = if is_inferred { MARK } else { "" };
        parts.push(format!("{name}{mark} {}", size(*bytes)));
    }
    if !rest.is_empty() {
        parts.push(format!(
            "rest {}",
            size(rest.iter().map(|(_, bytes)| bytes).sum())
        ));
    }
    parts
}

/// The note that explains the mark.
pub fn inferred(parts: &[Inferred]) -> String {
    let mut clauses = Vec::new();
    for evidence in Evidence::ALL {
        let names: Vec<&str> = parts
            .iter()
            .filter(|part| part.evidence == evidence)
            .map(|part| part.category.as_str())
            .collect();
        if !names.is_empty() {
            clauses.push(format!("{}, since {evidence}", names.join(" and ")));
        }
    }
    format!("Inferred ({MARK}): {}.", clauses.join("; "))
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GradientSizes => "older blocks match the gradients' sizes",
            Self::RepeatedLayers => {
                "older blocks that are never freed repeat as layers' weights do"
            }
            Self::UpdateOrder => "the optimizer replaces both its state and, last, the weights",
        })
    }
}

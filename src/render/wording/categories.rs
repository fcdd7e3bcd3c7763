//! What a moment is made of, and why some of that is inferred.

use std::fmt;

use super::one_line;
use crate::analysis::{Breakdown, Inferred};
use crate::model::Evidence;
use crate::model::units::size;

/// Follows the name of a category that is inferred, wholly or in part.
const MARK: &str = "~";

/// Such as `optimizer~ 2.00 GiB, parameter~ 1.00 GiB, activation 512 MiB`.
pub fn line(breakdown: &Breakdown) -> String {
    let mut names = Vec::new();
    for (name, _) in &breakdown.categories {
        let is_inferred = breakdown.inferred.iter().any(|part| part.category == *name);
        names.push(format!("{name}{}", if is_inferred { MARK } else { "" }));
    }
    let parts: Vec<(&str, i64)> = names
        .iter()
        .zip(&breakdown.categories)
        .map(|(name, (_, bytes))| (name.as_str(), *bytes as i64))
        .collect();
    one_line(&parts, |bytes| size(bytes as u64))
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

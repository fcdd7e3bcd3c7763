//! Where in the tree an allocation goes, as `--by`, `--focus` and `--hide` ask. The command line and the page both
//! build their trees from these rows.
//!
//! ```text
//! call path       main › step › forward › aten::mm          (the site is `forward`)
//! --by site       forward › step › main
//! --by category   activation › main › step › forward › aten::mm
//! --by module     Linear › forward › aten::mm
//! ```

use std::ops::Range;

use super::reserved::{Cache, Reserved};
use super::{Amount, By, Query, Tree};
use crate::attribute::{Attribution, LabelId, Origin, PathId, describe_tensor};
use crate::model::{Map, Role};

/// The row of reserved bytes that no block holds.
pub const CACHED_ROW: &str = "[cached]";
/// The row of all that `--focus` does not match.
pub const NOT_IN_FOCUS: &str = "[not in focus]";

/// The live allocations that have one origin, and are all pending or all not.
#[derive(Clone, Copy)]
pub struct Share {
    pub origin: Origin,
    /// Freed by the program. Only the tree of reserved bytes sets such blocks apart.
    pub is_pending: bool,
    pub amount: Amount,
}

/// A call path after `--focus` and `--hide`.
pub struct Filtered {
    /// Never empty: what is filtered out entirely becomes a labelled step.
    pub steps: Vec<LabelId>,
    in_focus: bool,
}

/// Applies `--focus` and `--hide`.
pub struct Filter<'a> {
    query: &'a Query,
    hidden: Map<LabelId, bool>,
}

impl<'a> Filter<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            hidden: Map::default(),
        }
    }

    pub fn apply(&mut self, attribution: &mut Attribution, origin: &Origin) -> Filtered {
        if let Some(focus) = &self.query.focus
            && !attribution.matches(focus, origin)
        {
            return Filtered {
                steps: vec![attribution.group(NOT_IN_FOCUS)],
                in_focus: false,
            };
        }
        Filtered {
            steps: self.shown_steps(attribution, origin.path),
            in_focus: true,
        }
    }

    /// What `--hide` leaves of `path`. It is never empty.
    pub fn shown_steps(&mut self, attribution: &mut Attribution, path: PathId) -> Vec<LabelId> {
        let labels = attribution.labels();
        let mut steps = labels.path(path).to_vec();
        if let Some(hide) = &self.query.hide {
            steps.retain(|&step| {
                !*self
                    .hidden
                    .entry(step)
                    .or_insert_with(|| hide.matches_label(labels.get(step)))
            });
        }
        if steps.is_empty() {
            steps.push(attribution.group("[hidden]"));
        }
        steps
    }
}

/// A path of the tree, as a heading and a part of a filtered call path.
pub struct Row {
    /// A step that equals the heading is left out.
    pub heading: Option<LabelId>,
    pub steps: Range<usize>,
    /// The steps run from the innermost outwards.
    pub is_inverted: bool,
}

impl Filtered {
    /// `self` was made from `origin`.
    pub fn row(&self, attribution: &mut Attribution, origin: &Origin, by: By) -> Row {
        let mut row = Row {
            heading: None,
            steps: 0..self.steps.len(),
            is_inverted: false,
        };
        if !self.in_focus || by == By::Stack {
            return row;
        }
        let site = attribution.labels().site_depth(&self.steps);
        match by {
            By::Stack => {}
            // A stackless path has no callers, and is most useful as it stands.
            By::Site if attribution.labels().get(self.steps[site]).role == Role::Group => {}
            By::Site => {
                row.steps.end = site + 1;
                row.is_inverted = true;
            }
            By::Category => {
                let name = attribution.category_name(origin.category).clone();
                row.heading = Some(attribution.group(&name));
            }
            By::Module => {
                let innermost = attribution
                    .modules_around(origin)
                    .last()
                    .map(|module| module.kind);
                row.heading = Some(innermost.unwrap_or_else(|| attribution.group("[no module]")));
                row.steps.start = site;
            }
            By::Tensor => {
                let shapes = attribution.input_shapes(origin);
                let tensor = describe_tensor(attribution.tensor(origin), shapes.as_ref());
                row.heading =
                    Some(attribution.group(tensor.as_deref().unwrap_or("[no tensor name]")));
                row.steps.start = site;
            }
        }
        row
    }

    /// What stands above the row while the block is pending, in the tree of reserved bytes.
    pub fn pending_heading(&self, attribution: &mut Attribution) -> Option<LabelId> {
        if self.in_focus {
            Some(attribution.group("[pending free]"))
        } else {
            None
        }
    }
}

/// `cached` is the reserved bytes that no block holds, and `reserved` their split if it is known.
pub fn tree(
    attribution: &mut Attribution,
    query: &Query,
    shares: &[Share],
    cached: u64,
    reserved: Option<&Reserved>,
) -> Tree {
    let mut filter = Filter::new(query);
    let mut paths = Vec::with_capacity(shares.len());
    for share in shares {
        let filtered = filter.apply(attribution, &share.origin);
        let row = filtered.row(attribution, &share.origin, query.by);
        let pending_heading = if share.is_pending {
            filtered.pending_heading(attribution)
        } else {
            None
        };

        let mut path = filtered.steps;
        path.truncate(row.steps.end);
        path.drain(..row.steps.start);
        if row.is_inverted {
            path.reverse();
        }
        path.retain(|&step| Some(step) != row.heading);
        path.splice(0..0, pending_heading.into_iter().chain(row.heading));
        paths.push((path, share.amount));
    }
    add_cache(attribution, cached, reserved, &mut paths);
    let mut tree = Tree::fold("all", attribution.labels(), paths);
    tree.is_inverted = query.by == By::Site;
    tree
}

/// In an inconsistent file the split may not add up to `cached`, which is what the tree must hold.
fn add_cache(
    attribution: &mut Attribution,
    cached: u64,
    reserved: Option<&Reserved>,
    paths: &mut Vec<(Vec<LabelId>, Amount)>,
) {
    let mut unexplained = cached;
    for cache in Cache::ALL {
        let bytes = reserved
            .map_or(0, |reserved| reserved.cached(cache))
            .min(unexplained);
        if bytes > 0 {
            paths.push((
                vec![
                    attribution.group(CACHED_ROW),
                    attribution.group(cache.name()),
                ],
                Amount::new(bytes, 0),
            ));
            unexplained -= bytes;
        }
    }
    if unexplained > 0 {
        paths.push((
            vec![attribution.group(CACHED_ROW)],
            Amount::new(unexplained, 0),
        ));
    }
}

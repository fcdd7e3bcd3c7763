//! Folds live allocations into a tree, as `--by`, `--focus` and `--hide` ask.

use super::breakdown::Live;
use super::reserved::Reserved;
use super::{Amount, By, Query, Tree};
use crate::attribute::{Attribution, LabelId, Labeller, Modules, PathId};
use crate::model::{IndexMap, Map, Metric, Moment, Role, StackId};

/// What allocations share when they end up on one path of the tree.
#[derive(PartialEq, Eq, Hash)]
struct Group {
    path: PathId,
    /// The label above the path, if `--by` puts one there.
    heading: Option<LabelId>,
    /// Only where the raw stack matters.
    stacks: Option<(StackId, StackId)>,
    pending: bool,
}

const NOT_IN_FOCUS: &str = "[not in focus]";

/// Applies `--focus` and `--hide` to call paths.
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

    /// Never empty: what is filtered out entirely becomes a labelled row.
    pub fn apply(&mut self, labeller: &mut Labeller, path: PathId, stack: StackId) -> Vec<LabelId> {
        if self
            .query
            .focus
            .as_ref()
            .is_some_and(|focus| !labeller.matches(focus, path, stack))
        {
            return vec![labeller.labels.group(NOT_IN_FOCUS)];
        }
        let labels = &mut labeller.labels;
        let mut path = labels.path(path).to_vec();
        if let Some(hide) = &self.query.hide {
            path.retain(|&id| {
                !*self
                    .hidden
                    .entry(id)
                    .or_insert_with(|| hide.is_match(&labels.get(id).to_string()))
            });
            path.extend(path.is_empty().then(|| labels.group("[hidden]")));
        }
        path
    }
}

/// `cached` is the reserved bytes that no block holds, and `reserved` their split if it is known.
pub fn tree(
    attribution: &mut Attribution,
    query: &Query,
    metric: Metric,
    moment: Moment,
    live: &[Live],
    cached: u64,
    reserved: Option<&Reserved>,
) -> Tree {
    let mut groups: IndexMap<Group, Amount> = IndexMap::default();
    let category_names: Vec<String> = attribution.category_names().map(String::from).collect();
    let (mut headings, mut nameless) = (vec![None; category_names.len()], None);
    for live in live {
        let allocation = &attribution.history.allocations[live.index as usize];
        let heading = match query.by {
            By::Category => {
                let index = live.category.0 as usize;
                Some(*headings[index].get_or_insert_with(|| {
                    attribution.labeller.labels.group(&category_names[index])
                }))
            }
            By::Tensor => Some(match attribution.describe(allocation) {
                Some(tensor) => attribution.labeller.labels.group(&tensor),
                None => *nameless
                    .get_or_insert_with(|| attribution.labeller.labels.group("[no tensor name]")),
            }),
            _ => None,
        };
        let needs_stack = query.by == By::Module || query.focus.is_some();
        let stacks =
            needs_stack.then(|| (allocation.stack, attribution.context(allocation).forward));
        let pending = metric == Metric::Reserved && allocation.released <= moment;
        *groups
            .entry(Group {
                path: live.path,
                heading,
                stacks,
                pending,
            })
            .or_default() += Amount::new(live.bytes, 1);
    }

    let modules = (query.by == By::Module).then(|| Modules::new(&attribution.labeller));
    let labeller = &mut attribution.labeller;
    let mut filter = Filter::new(query);
    let mut paths = Vec::with_capacity(groups.len());
    for (group, amount) in groups {
        let (stack, forward) = group.stacks.unwrap_or_default();
        let mut path = filter.apply(labeller, group.path, stack);
        if labeller.labels.get(path[0]).name == NOT_IN_FOCUS {
            paths.push((path, amount));
            continue;
        }
        let mut heading = group.heading;
        match (query.by, &modules) {
            (By::Site, _) => {
                // A stackless path has no callers, and is most useful as it stands.
                let site = labeller.labels.site_depth(&path);
                if labeller.labels.get(path[site]).role != Role::Group {
                    path.truncate(site + 1);
                    path.reverse();
                }
            }
            (_, Some(modules)) => {
                let innermost = modules
                    .around(labeller, (stack, forward))
                    .last()
                    .map(|module| module.kind);
                heading = Some(innermost.unwrap_or_else(|| labeller.labels.group("[no module]")));
                path.drain(..labeller.labels.site_depth(&path));
            }
            (By::Tensor, _) => drop(path.drain(..labeller.labels.site_depth(&path))),
            _ => {}
        }
        path.retain(|&label| Some(label) != heading);
        let pending = group
            .pending
            .then(|| labeller.labels.group("[pending free]"));
        paths.push((
            pending.into_iter().chain(heading).chain(path).collect(),
            amount,
        ));
    }

    let labels = &mut labeller.labels;
    let mut unexplained = cached;
    for (name, bytes) in reserved.map(Reserved::cache).into_iter().flatten() {
        let bytes = bytes.min(unexplained);
        unexplained -= bytes;
        paths.extend((bytes > 0).then(|| {
            (
                vec![labels.group("[cached]"), labels.group(name)],
                Amount::new(bytes, 0),
            )
        }));
    }
    paths.extend(
        (unexplained > 0).then(|| (vec![labels.group("[cached]")], Amount::new(unexplained, 0))),
    );
    Tree::fold("all", labels, paths.into_iter())
}

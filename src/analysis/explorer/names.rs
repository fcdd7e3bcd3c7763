//! How every origin of a trace is named and grouped, as tables that refer to one another by position.

use std::ops::Range;
use std::sync::Arc;

use super::NoModule;
use crate::analysis::grouping::{CACHED_ROW, Filter, Filtered, Row};
use crate::analysis::modules::{Enclosing, Place, places};
use crate::analysis::{By, Cache, Query};
use crate::attribute::{Attribution, Label, LabelId, Labels, ModuleFrame, Origin, PathId};
use crate::model::names::InstanceId;
use crate::model::{Evidence, IndexMap, IndexSet, StackId, StrId, Text};

pub struct Names {
    /// The steps of call paths, and the headings of rows. Where a field below is a label, it is a position in this.
    pub labels: Vec<Arc<Label>>,
    /// The steps of whole stacks.
    pub frames: Vec<Arc<Label>>,
    pub calls: Vec<Call>,
    pub frees: Vec<Free>,
    pub origins: Vec<NamedOrigin>,
    pub remarks: Vec<Remark>,
    pub modules: Vec<ModuleType>,
    /// By instance: its place in `modules`.
    pub instance_modules: Vec<usize>,
    /// By category: its name, and the label of its row.
    pub categories: Vec<Text>,
    pub category_labels: Vec<usize>,
    /// The label of the row of cached memory, and by [`Cache`] those of the rows below it.
    pub cached_label: usize,
    pub cache_labels: [usize; Cache::ALL.len()],
}

/// What origins share if they differ only in category, tensor or remark.
pub struct Call {
    /// Labels, after `--focus` and `--hide`.
    pub path: Vec<u32>,
    /// Frames, outermost first.
    pub stack: Vec<u32>,
    /// These two labels are of the path as it was before `--focus` and `--hide`.
    pub site: usize,
    pub last_step: usize,
    /// The innermost module, all modules, and all instances around it.
    pub own_module: Option<usize>,
    pub modules: Vec<u32>,
    pub instances: Vec<u32>,
    /// Why there is no module around it, if there is none.
    pub no_module: Option<NoModule>,
}

/// The code that freed some blocks.
pub struct Free {
    /// Labels, after `--hide`.
    pub path: Vec<u32>,
    /// Frames, outermost first.
    pub stack: Vec<u32>,
    /// A label of `path`.
    pub site: usize,
}

pub struct NamedOrigin {
    pub call: usize,
    pub category: usize,
    /// The category before the moves of `--category`.
    pub unmoved_category: usize,
    pub evidence: Option<Evidence>,
    pub remark: usize,
    /// A label: its tensor's name, or else its site.
    pub offender: usize,
    /// The label above its row while it is pending, in the tree of reserved bytes.
    pub pending_heading: Option<usize>,
    /// By [`By`].
    pub rows: [NumberedRow; By::ALL.len()],
}

/// A [`Row`] whose heading is one of the labels. There are five to an origin, so it is kept small.
pub struct NumberedRow {
    pub heading: Option<u32>,
    /// A call path has a few hundred steps at most.
    pub steps: Range<u16>,
    pub is_inverted: bool,
}

/// What the program had said of an allocation.
pub struct Remark {
    pub input_shapes: Option<Text>,
    pub compile_context: Option<Text>,
    pub user_metadata: Option<Text>,
}

pub struct ModuleType {
    pub label: usize,
    /// How many instances ran, if the file tells them apart.
    pub instances: Option<usize>,
    /// Spanned by its calls, over the whole trace.
    pub wall_us: Option<u64>,
    pub places: Vec<Place>,
}

impl Names {
    pub(super) fn new(
        attribution: &mut Attribution,
        query: &Query,
        origins: &IndexSet<Origin>,
        free_stacks: &IndexSet<StackId>,
    ) -> Self {
        let mut tables = Tables::default();
        let mut filter = Filter::new(query);
        let named = origins
            .iter()
            .map(|origin| tables.name(attribution, &mut filter, origin))
            .collect();

        let categories: Vec<Text> = attribution.category_names().cloned().collect();
        let mut group = |name: &str| tables.labels.number(attribution.group(name));
        let category_labels = categories.iter().map(|name| group(name)).collect();
        let cached_label = group(CACHED_ROW);
        let cache_labels = Cache::ALL.map(|cache| group(cache.name()));

        let mut calls = tables.calls(attribution);
        let mut frees: Vec<Free> = free_stacks
            .iter()
            .map(|&stack| tables.free(attribution, &mut filter, stack))
            .collect();
        let call_stacks = tables.filtered.keys().map(|key| key.stack);
        let of_calls = calls.iter_mut().map(|call| &mut call.stack);
        let frames = add_stacks(
            attribution,
            call_stacks.chain(free_stacks.iter().copied()),
            of_calls.chain(frees.iter_mut().map(|free| &mut free.stack)),
        );
        let modules = tables.module_types(attribution);
        Self {
            labels: tables.labels.resolve(attribution.labels()),
            frames,
            calls,
            frees,
            origins: named,
            remarks: tables.remarks(attribution),
            modules,
            instance_modules: tables
                .instances
                .iter()
                .map(|instance| tables.modules.number(instance.kind))
                .collect(),
            categories,
            category_labels,
            cached_label,
            cache_labels,
        }
    }
}

/// Numbers labels in the order of their first use. An attribution's own ids depend on what it was asked before.
#[derive(Default)]
struct Numbering(IndexSet<LabelId>);

impl Numbering {
    fn number(&mut self, label: LabelId) -> usize {
        self.0.insert_full(label).0
    }

    fn numbers<'a>(&mut self, labels: impl IntoIterator<Item = &'a LabelId>) -> Vec<u32> {
        labels
            .into_iter()
            .map(|&label| self.number(label) as u32)
            .collect()
    }

    fn resolve(&self, labels: &Labels) -> Vec<Arc<Label>> {
        self.0
            .iter()
            .map(|&label| labels.get(label).clone())
            .collect()
    }
}

#[derive(PartialEq, Eq, Hash)]
struct CallKey {
    path: PathId,
    stack: StackId,
    forward: StackId,
    modules: StackId,
    instance: Option<InstanceId>,
}

/// The tables as they fill.
#[derive(Default)]
struct Tables {
    labels: Numbering,
    /// By call: its filtered path, and one of its origins.
    filtered: IndexMap<CallKey, (Filtered, Origin)>,
    /// Input shapes, compile context and user metadata.
    remarks: IndexSet<[StrId; 3]>,
    modules: Numbering,
    instances: IndexSet<ModuleFrame>,
}

impl Tables {
    fn name(
        &mut self,
        attribution: &mut Attribution,
        filter: &mut Filter,
        origin: &Origin,
    ) -> NamedOrigin {
        let context = *attribution.clues.recording().tables.context(origin.context);
        let key = CallKey {
            path: origin.path,
            stack: origin.stack,
            forward: context.forward,
            modules: context.modules,
            instance: origin.module,
        };
        let entry = self.filtered.entry(key);
        let call = entry.index();
        let (filtered, _) = entry.or_insert_with(|| (filter.apply(attribution, origin), *origin));

        let site = attribution.labels().site(origin.path);
        let role = attribution.labels().get(site).role;
        let offender = match attribution
            .tensor(origin)
            .and_then(|tensor| tensor.offending_name(role).cloned())
        {
            Some(name) => attribution.group(&name),
            None => site,
        };
        NamedOrigin {
            call,
            category: origin.category.0 as usize,
            unmoved_category: origin.unmoved_category.0 as usize,
            evidence: origin.evidence,
            remark: self
                .remarks
                .insert_full([
                    context.input_shapes,
                    context.compile_context,
                    context.user_metadata,
                ])
                .0,
            offender: self.labels.number(offender),
            pending_heading: filtered
                .pending_heading(attribution)
                .map(|heading| self.labels.number(heading)),
            rows: By::ALL.map(|by| {
                let Row {
                    heading,
                    steps,
                    is_inverted,
                } = filtered.row(attribution, origin, by);
                NumberedRow {
                    heading: heading.map(|heading| self.labels.number(heading) as u32),
                    steps: steps.start as u16..steps.end as u16,
                    is_inverted,
                }
            }),
        }
    }

    /// Still without its stack.
    fn free(&mut self, attribution: &mut Attribution, filter: &mut Filter, stack: StackId) -> Free {
        let path = attribution.path_of_stack(stack, StackId::EMPTY);
        let steps = filter.shown_steps(attribution, path);
        let site = steps[attribution.labels().site_depth(&steps)];
        Free {
            path: self.labels.numbers(&steps),
            stack: Vec::new(),
            site: self.labels.number(site),
        }
    }

    /// Still without their stacks.
    fn calls(&mut self, attribution: &mut Attribution) -> Vec<Call> {
        let mut calls = Vec::with_capacity(self.filtered.len());
        for (filtered, origin) in self.filtered.values() {
            let enclosing = Enclosing::of(attribution.modules_around(origin));
            let labels = attribution.labels();
            let whole_path = labels.path(origin.path);
            calls.push(Call {
                path: self.labels.numbers(&filtered.steps),
                stack: Vec::new(),
                site: self.labels.number(labels.site(origin.path)),
                last_step: self.labels.number(whole_path[whole_path.len() - 1]),
                own_module: enclosing.innermost.map(|kind| self.modules.number(kind)),
                modules: self.modules.numbers(&enclosing.kinds),
                instances: enclosing
                    .instances
                    .iter()
                    .map(|&module| self.instances.insert_full(module).0 as u32)
                    .collect(),
                no_module: match enclosing.innermost {
                    Some(_) => None,
                    None => Some(NoModule::of(labels, origin.path)),
                },
            });
        }
        calls
    }

    fn module_types(&mut self, attribution: &Attribution) -> Vec<ModuleType> {
        let mut modules = Vec::new();
        for &kind in &self.modules.0 {
            let calls = attribution
                .clues
                .recording()
                .module_calls
                .get(&attribution.labels().get(kind).text());
            modules.push(ModuleType {
                label: self.labels.number(kind),
                instances: calls.map(|calls| calls.instances.len()),
                wall_us: calls.and_then(|calls| calls.wall).map(|wall| wall / 1000),
                places: calls.map_or(Vec::new(), |calls| {
                    places(attribution.clues.recording(), calls)
                }),
            });
        }
        modules
    }

    fn remarks(&self, attribution: &Attribution) -> Vec<Remark> {
        let tables = &attribution.clues.recording().tables;
        let remark = |&[input_shapes, compile_context, user_metadata]: &[StrId; 3]| Remark {
            input_shapes: tables.remark(input_shapes),
            compile_context: tables.remark(compile_context),
            user_metadata: tables.remark(user_metadata),
        };
        self.remarks.iter().map(remark).collect()
    }
}

/// Fills each of `lists` with the frames of one of `stacks`, and returns the frames that they refer to.
fn add_stacks<'a>(
    attribution: &Attribution,
    stacks: impl Iterator<Item = StackId>,
    lists: impl Iterator<Item = &'a mut Vec<u32>>,
) -> Vec<Arc<Label>> {
    let (labels, paths) = attribution.whole_stacks(stacks);
    let mut frames = Numbering::default();
    for (list, path) in lists.zip(paths) {
        *list = frames.numbers(labels.path(path));
    }
    frames.resolve(&labels)
}

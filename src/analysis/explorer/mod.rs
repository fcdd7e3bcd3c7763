//! One device's whole trace, for a reader who moves through it. Every allocation is named and placed in every
//! grouping here, so that what is left to do at any moment is to add up those that are live.

mod cure;
mod frees;
mod names;
mod no_module;

use cure::Cure;
pub use names::{Names, NumberedRow};
pub use no_module::NoModule;

use super::reserved::CacheRule;
use super::{By, PhaseRow, Report, Reserved, phases};
use crate::allocator::Rules;
use crate::attribute::{Attribution, Origin};
use crate::model::{Action, Event, Events, IndexSet, Metric, Moment, Setting, StrId, Tensor, Text};
use crate::replay::{Allocation, History, SegmentSpan};
use frees::Frees;

pub struct Explorer<'a> {
    history: &'a History,
    events: Events<'a>,
    rules: Rules,
    /// Places in the history, in order of birth. An allocation is known by its position in this.
    order: Vec<u32>,
    /// By allocation: its place among the origins of `names`.
    pub origins: Vec<u32>,
    /// By allocation: its place among the frees of `names`, if the file has the stack of its free.
    pub frees: Vec<Option<u32>>,
    pub names: Names,
    /// For the allocations that have one, in order.
    pub tensors: Vec<(usize, Tensor)>,
    /// By start.
    pub annotations: Vec<Span>,
    pub annotation_names: Vec<Text>,
    pub phases: Vec<PhaseRow>,
    /// By metric; `None` for one that the file cannot show.
    pub peaks: [Option<Peak>; Metric::ALL.len()],
    /// By moment, if they are known and are not the sum of the segments.
    pub reserved_levels: Option<Vec<u64>>,
    /// `None` if the file has no segments.
    pub reserved_at_peak: Option<Reserved>,
    /// For a saved state, the event that its one moment follows.
    pub saved_event: Option<usize>,
    pub settings: &'a [Setting],
    /// One for each of the report's findings.
    pub cures: Vec<Cure>,
    /// The grouping that was asked for.
    pub by: By,
}

pub struct Peak {
    pub bytes: u64,
    pub moment: Moment,
}

/// One occurrence of an annotation.
pub struct Span {
    /// Its place in [`Explorer::annotation_names`].
    pub name: usize,
    pub first: Moment,
    pub last: Moment,
}

/// An event that is no block's birth or end.
pub struct OtherEvent {
    pub moment: Moment,
    pub action: Action,
    pub size: u64,
    /// For the event of a segment.
    pub address: Option<u64>,
}

impl Report {
    /// `None` for a file with no device.
    pub(crate) fn explorer(&self) -> Option<Explorer<'_>> {
        let breakdown = self.breakdown.as_ref()?;
        let explore = |attribution: &mut Attribution| self.explore(attribution, breakdown.metric);
        Some(
            self.analysis
                .with_attribution(breakdown.device_index, &self.query.naming, explore),
        )
    }

    fn explore(&self, attribution: &mut Attribution, metric: Metric) -> Explorer<'_> {
        let (recording, device) = (&*self.analysis.recording, attribution.clues.device_index);
        let (history, rules) = (
            &*self.analysis.histories[device],
            Rules::new(&recording.settings),
        );

        let order = order_of_birth(history);
        let mut distinct: IndexSet<Origin> = IndexSet::default();
        let (mut origins, mut tensors) = (Vec::with_capacity(order.len()), Vec::new());
        for (position, &index) in order.iter().enumerate() {
            let origin = attribution.origin(index as usize);
            origins.push(distinct.insert_full(origin).0 as u32);
            if let Some(tensor) = attribution.tensor(&origin) {
                tensors.push((position, tensor.clone()));
            }
        }

        let frees = Frees::new(&attribution.clues, &order);

        let mut annotation_names: IndexSet<StrId> = IndexSet::default();
        let mut annotations = Vec::new();
        for annotation in attribution.clues.annotations() {
            let name = annotation_names.insert_full(annotation.name).0;
            annotations.push(Span {
                name,
                first: annotation.first,
                last: annotation.last,
            });
        }

        let cures = Cure::of_each(&self.findings, history, &order);
        let reserved_peak = history.peak_moment(Metric::Reserved);
        Explorer {
            history,
            events: recording
                .events_of(&recording.devices[device])
                .take(history.end.index()),
            rules,
            order,
            origins,
            names: Names::new(attribution, &self.query, &distinct, &frees.stacks),
            frees: frees.by_allocation,
            tensors,
            annotations,
            annotation_names: annotation_names
                .into_iter()
                .map(|name| recording.tables.text(name))
                .collect(),
            phases: phases::table(&attribution.clues, metric),
            peaks: Metric::ALL.map(|metric| self.peak(history, metric)),
            reserved_levels: self.reserved_levels(device),
            reserved_at_peak: history
                .has_segments
                .then(|| Reserved::at(history, reserved_peak, &rules)),
            saved_event: self.analysis.excerpt().and_then(|excerpt| excerpt.event),
            settings: &recording.settings.listed,
            cures,
            by: self.query.by,
        }
    }

    fn peak(&self, history: &History, metric: Metric) -> Option<Peak> {
        if metric == Metric::Reserved && self.analysis.has_lost_reserved_bytes() {
            return None;
        }
        Some(Peak {
            bytes: history.peaks.get(metric)?,
            moment: history.peak_moment(metric),
        })
    }

    fn reserved_levels(&self, device: usize) -> Option<Vec<u64>> {
        let history = &self.analysis.histories[device];
        if history.has_segments || self.peak(history, Metric::Reserved).is_none() {
            None
        } else if history.has_history() {
            Some(history.levels(Metric::Reserved).to_vec())
        } else {
            Some(vec![self.analysis.level(
                device,
                Metric::Reserved,
                Moment::START,
            )])
        }
    }
}

fn order_of_birth(history: &History) -> Vec<u32> {
    // Most of the untraced ones are older than the trace, so this is nearly in order already.
    let (traced, all) = (history.traced as u32, history.allocations.len() as u32);
    let mut order: Vec<u32> = (traced..all).chain(0..traced).collect();
    order.sort_by_key(|&index| history.allocations[index as usize].born);
    order
}

impl Explorer<'_> {
    /// The last moment.
    pub fn end(&self) -> Moment {
        self.history.end
    }

    pub fn has_segments(&self) -> bool {
        self.history.has_segments
    }

    /// Whether the file's frees carry the stack of their allocation, and so have none of their own.
    pub fn frees_repeat_allocations(&self) -> bool {
        self.history.frees_repeat_allocations
    }

    /// In order of birth.
    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> + Clone {
        self.order
            .iter()
            .map(|&index| &self.history.allocations[index as usize])
    }

    pub fn segments(&self) -> &[SegmentSpan] {
        &self.history.segments
    }

    /// By span, the number of the segment that it is a part of. An expandable segment has a new span whenever it
    /// grows or shrinks, and each pool and stream has one such segment for each size class.
    pub fn segment_numbers(&self) -> Vec<usize> {
        let mut segments = IndexSet::default();
        let mut numbers = Vec::new();
        for (position, span) in self.segments().iter().enumerate() {
            let plain = if span.expandable {
                None
            } else {
                Some(position)
            };
            numbers.push(
                segments
                    .insert_full((plain, span.pool, span.stream, span.small))
                    .0,
            );
        }
        numbers
    }

    pub fn cache_rule(&self, segment: &SegmentSpan) -> CacheRule {
        CacheRule::of(segment, &self.rules)
    }

    /// By event, in microseconds from the first. `None` if events have no times.
    pub fn times(&self) -> Option<impl Iterator<Item = u64>> {
        let start = self
            .events
            .get(0)
            .map(|first| first.time)
            .filter(|&time| time != Event::NO_TIME)?;
        Some(
            self.events
                .iter()
                .map(move |event| event.time.saturating_sub(start).max(0) as u64 / 1000),
        )
    }

    pub fn other_events(&self) -> Vec<OtherEvent> {
        let mut others = Vec::new();
        for (number, event) in self.events.iter().enumerate() {
            let action = event.action();
            let is_of_segment = matches!(
                action,
                Action::SegmentAlloc
                    | Action::SegmentFree
                    | Action::SegmentMap
                    | Action::SegmentUnmap
            );
            if is_of_segment || !action.changes_state() {
                let address = is_of_segment.then_some(event.address);
                others.push(OtherEvent {
                    moment: Moment::after(number),
                    action,
                    size: event.size,
                    address,
                });
            }
        }
        others
    }
}

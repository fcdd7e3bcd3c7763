//! Pairs the starts and ends of annotations, and places them among a device's events by time.

use crate::model::{AnnotationEdge, DeviceId, Event, Map, Moment, StrId};

#[derive(Clone, Copy)]
pub struct Annotation {
    pub name: StrId,
    /// The state as it opens. It is open at each later moment up to `last`.
    pub first: Moment,
    /// The state as it closes.
    pub last: Moment,
    /// Nanoseconds. One that lacks an edge is measured from the trace's start, or to its end.
    pub wall: u64,
}

impl Annotation {
    /// Whether the event that led to `moment` lies inside.
    pub fn is_open(&self, moment: Moment) -> bool {
        self.first < moment && moment <= self.last
    }
}

/// By start, the outer of two that start together first. Empty if the events have no times.
pub fn spans(edges: &[AnnotationEdge], device: &DeviceId, events: &[Event]) -> Vec<Annotation> {
    let (Some(first), Some(last)) = (events.first(), events.last()) else {
        return Vec::new();
    };
    if last.time == Event::NO_TIME {
        return Vec::new();
    }
    // An edge names its thread's current device. One thread often drives several, so a device with no
    // annotations of its own takes them all.
    let is_own = |edge: &AnnotationEdge| edge.device == device.index();
    let takes_all = !edges.iter().any(is_own);
    let mut open: Map<StrId, Vec<usize>> = Map::default();
    let mut spans = Vec::new();
    for edge in edges
        .iter()
        .filter(|edge| edge.time != Event::NO_TIME && (takes_all || is_own(edge)))
    {
        let starts = open.entry(edge.name).or_default();
        if edge.start {
            starts.push(spans.len());
            spans.push((edge.name, edge.time, last.time.max(edge.time)));
        } else if let Some(index) = starts.pop() {
            spans[index].2 = edge.time.max(spans[index].1);
        } else {
            spans.push((edge.name, first.time.min(edge.time), edge.time));
        }
    }
    spans.sort_by_key(|&(_, start, end)| (start, std::cmp::Reverse(end)));
    let mut first = 0;
    let place = |(name, start, end): (StrId, i64, i64)| {
        first += leading(&events[first..], |event| event.time < start);
        let last = first + leading(&events[first..], |event| event.time <= end);
        Annotation {
            name,
            first: Moment(first as u32),
            last: Moment(last as u32),
            wall: end.abs_diff(start),
        }
    };
    spans.into_iter().map(place).collect()
}

/// How many events at the front pass `test`. The answer is usually small, and a search of the whole trace
/// would miss the cache at every step.
fn leading(events: &[Event], test: impl Fn(&Event) -> bool) -> usize {
    let mut bound = 1;
    while events.get(bound).is_some_and(&test) {
        bound *= 2;
    }
    bound / 2 + events[bound / 2..bound.min(events.len())].partition_point(test)
}

/// The first and last moments of the stretches that `annotations`, given by start, cover.
pub fn merged<'a>(annotations: impl Iterator<Item = &'a Annotation>) -> Vec<(Moment, Moment)> {
    let mut stretches: Vec<(Moment, Moment)> = Vec::new();
    for annotation in annotations {
        match stretches.last_mut() {
            Some((_, last)) if annotation.first <= *last => *last = annotation.last.max(*last),
            _ => stretches.push((annotation.first, annotation.last)),
        }
    }
    stretches
}

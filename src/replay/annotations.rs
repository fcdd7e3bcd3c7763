//! Pairs the starts and ends of annotations, and places them among a device's events by time.

use std::cmp::Reverse;

use crate::model::{AnnotationEdge, DeviceId, Event, Events, Map, Moment, StrId};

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

/// An annotation by its times, in nanoseconds.
struct Timed {
    name: StrId,
    start: i64,
    end: i64,
}

/// By start, the outer of two that start together first. Empty if the events have no times.
pub fn spans(edges: &[AnnotationEdge], device: &DeviceId, events: Events) -> Vec<Annotation> {
    if events.is_empty() || events.time(events.len() - 1) == Event::NO_TIME {
        return Vec::new();
    }
    let (first, last) = (events.time(0), events.time(events.len() - 1));
    let mut timed = pair_edges(edges_of(device, edges), first, last);
    timed.sort_by_key(|span| (span.start, Reverse(span.end)));
    place_among(events, &timed)
}

/// An edge names its thread's current device. One thread often drives several, so a device with no annotations of
/// its own takes them all.
fn edges_of<'a>(
    device: &DeviceId,
    edges: &'a [AnnotationEdge],
) -> impl Iterator<Item = &'a AnnotationEdge> {
    let index = device.index();
    let takes_all = !edges.iter().any(|edge| edge.device == index);
    edges
        .iter()
        .filter(move |edge| takes_all || edge.device == index)
        .filter(|edge| edge.time != Event::NO_TIME)
}

/// An end closes the latest open start of its name. The trace's own start or end stands in for a missing edge: in a
/// trace from 10 to 90, `end A at 20, start A at 50` gives A from 10 to 20, and from 50 to 90.
fn pair_edges<'a>(
    edges: impl Iterator<Item = &'a AnnotationEdge>,
    trace_start: i64,
    trace_end: i64,
) -> Vec<Timed> {
    let mut spans = Vec::new();
    let mut open_by_name: Map<StrId, Vec<usize>> = Map::default();
    for edge in edges {
        let open = open_by_name.entry(edge.name).or_default();
        if edge.start {
            open.push(spans.len());
            spans.push(Timed {
                name: edge.name,
                start: edge.time,
                end: trace_end.max(edge.time),
            });
        } else if let Some(index) = open.pop() {
            let span = &mut spans[index];
            span.end = edge.time.max(span.start);
        } else {
            spans.push(Timed {
                name: edge.name,
                start: trace_start.min(edge.time),
                end: edge.time,
            });
        }
    }
    spans
}

/// `spans` are by start. An event at the very time of an edge lies inside.
fn place_among(events: Events, spans: &[Timed]) -> Vec<Annotation> {
    let mut annotations = Vec::with_capacity(spans.len());
    let mut first = 0;
    for span in spans {
        first = first_failing(events, first, |time| time < span.start);
        let last = first_failing(events, first, |time| time <= span.end);
        annotations.push(Annotation {
            name: span.name,
            first: Moment(first as u32),
            last: Moment(last as u32),
            wall: span.end.abs_diff(span.start),
        });
    }
    annotations
}

/// The first event from `start` on whose time fails `test`. It is usually near, and a search of the whole trace would
/// miss the cache at every step. So this goes 1, 2, 4, 8, … events on until one fails, and halves the last stride.
fn first_failing(events: Events, start: usize, test: impl Fn(i64) -> bool) -> usize {
    let mut stride = 1;
    while start + stride < events.len() && test(events.time(start + stride)) {
        stride *= 2;
    }
    let (mut low, mut high) = (start + stride / 2, events.len().min(start + stride));
    while low < high {
        let middle = low.midpoint(high);
        if test(events.time(middle)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

/// A part of the trace that annotations cover without a break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The state as it opens.
    pub first: Moment,
    /// The state as it closes.
    pub last: Moment,
}

/// The stretches that `annotations`, given by start, cover. Those that touch or overlap make one stretch.
pub fn merged<'a>(annotations: impl Iterator<Item = &'a Annotation>) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for &Annotation { first, last, .. } in annotations {
        match stretches.last_mut() {
            Some(stretch) if first <= stretch.last => stretch.last = stretch.last.max(last),
            _ => stretches.push(Stretch { first, last }),
        }
    }
    stretches
}

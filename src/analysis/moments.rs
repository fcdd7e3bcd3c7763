//! How a query picks a device and a moment, or is refused.

use regex::Regex;

use super::job::Severity;
use super::{Analysis, At, By, Query, QueryError};
use crate::attribute::{Clues, Scope};
use crate::model::units::{count, grouped};
use crate::model::{DeviceId, Frames, Map, Metric, Moment, Stacks, StrId, Text};
use crate::replay::{Annotation, first_highest, merged};

/// As many annotations as one line of a refusal holds.
const LISTED_ANNOTATIONS: usize = 8;

impl Analysis {
    pub(super) fn metric(&self, query: &Query) -> Metric {
        let saved_for = self.excerpt().map(|excerpt| excerpt.metric);
        query.metric.or(saved_for).unwrap_or_default()
    }

    /// `None` if the file has no device at all.
    pub(super) fn choose_device(&self, query: &Query) -> Result<Option<usize>, QueryError> {
        let metric = self.metric(query);
        let chosen = match &query.device {
            Some(wanted) => Some(self.find_device(wanted)?),
            None => self.worst_device(metric),
        };
        if chosen.is_some_and(|device| self.histories[device].peaks.get(metric).is_none()) {
            return Err(QueryError::new(format!(
                "it does not record {metric} bytes for this device. Use --metric allocated, or record a memory \
                 snapshot with all its events"
            )));
        }
        Ok(chosen)
    }

    fn find_device(&self, wanted: &DeviceId) -> Result<usize, QueryError> {
        let devices = &self.recording.devices;
        if let Some(found) = devices
            .iter()
            .position(|device| device.id.answers_to(wanted))
        {
            return Ok(found);
        }
        let known: Vec<String> = devices.iter().map(|device| device.id.to_string()).collect();
        let known = if known.is_empty() {
            "none".into()
        } else {
            known.join(", ")
        };
        Err(QueryError::new(format!(
            "it has no device {wanted}. Devices with memory: {known}"
        )))
    }

    fn worst_device(&self, metric: Metric) -> Option<usize> {
        // Reversed, so that the first device wins a tie.
        (0..self.histories.len()).rev().max_by_key(|&device| {
            let history = &self.histories[device];
            Severity::new(
                !history.ooms.is_empty(),
                &self.recording.devices[device].id,
                history.peaks.get(metric),
            )
        })
    }

    /// Refuses what the run behind a saved state would answer otherwise than the state can.
    pub(super) fn check_can_answer(&self, query: &Query) -> Result<(), QueryError> {
        let capabilities = &self.recording.capabilities;
        if let Stacks::Finished { frames, full_paths } = capabilities.stacks {
            check_finished_paths(query, frames, full_paths)?;
        }
        const CURE: &str = "Save it again from the trace";
        if query.by == By::Tensor && capabilities.lost_input_shapes {
            return Err(saved_state(
                "in version 1 lacks the input shapes that --by tensor shows",
                CURE,
            ));
        }
        if self.metric(query) == Metric::Reserved && self.has_lost_reserved_bytes() {
            return Err(saved_state(
                "in version 1 lacks the reserved bytes of a trace",
                CURE,
            ));
        }
        Ok(())
    }

    pub(super) fn has_lost_reserved_bytes(&self) -> bool {
        self.excerpt()
            .is_some_and(|excerpt| excerpt.cached.is_none())
    }

    pub(super) fn choose_moment(&self, clues: &Clues, query: &Query) -> Result<Moment, QueryError> {
        let (history, device) = (&clues.history, &clues.device().id);
        if let Some(name) = &query.within {
            if query.at != At::Peak {
                return Err(QueryError::new(
                    "--within looks for a peak, so it cannot be combined with --at",
                ));
            }
            return peak_within(clues, self.metric(query), name);
        }
        if let Some(excerpt) = self.excerpt() {
            if query.at == At::Peak || excerpt.event.map(At::Event) == Some(query.at) {
                return Ok(Moment::START);
            }
            return Err(saved_state("holds one moment only", "Leave out --at"));
        }
        match query.at {
            At::Peak => Ok(history.peak_moment(self.metric(query))),
            At::Start => Ok(Moment::START),
            At::End => Ok(history.end),
            At::Event(event) if event < clues.events().len() => Ok(history.moment_after(event)),
            At::Event(event) => Err(QueryError::new(format!(
                "device {device} has {}, counted from 0, so no event {}",
                count(clues.events().len(), "event"),
                grouped(event as u64)
            ))),
            At::Oom => match history.ooms.last() {
                Some(&event) => Ok(history.moment_after(event)),
                None if self.overflow().is_some() => Err(QueryError::new(
                    "it is of a run without the GPU's limit, which did not run out of memory. Give --at oom to \
                     `stormlog-peak run` to see that moment",
                )),
                None => Err(QueryError::new(format!(
                    "it records no out-of-memory on device {device}. Leave out --at oom to see the peak"
                ))),
            },
        }
    }
}

/// `frames` and `full_paths` are the options with which the call paths were made.
fn check_finished_paths(
    query: &Query,
    frames: Option<Frames>,
    full_paths: bool,
) -> Result<(), QueryError> {
    const CURE: &str = "Ask the recording itself, or save the state with that option";
    let category_patterns = query.naming.categories.iter().map(|rule| &rule.pattern);
    if query
        .focus
        .iter()
        .chain(category_patterns)
        .any(|pattern| pattern.scope == Scope::Stack)
    {
        return Err(saved_state(
            "lacks the hidden frames and whole paths that a pattern is matched against",
            "Put shown: before the pattern to match only what reports show, as in --focus shown:attention",
        ));
    }
    if query.naming.full_paths && !full_paths {
        return Err(saved_state("holds short file names only", CURE));
    }
    let wanted = query.naming.frames;
    if wanted != Frames::Auto && frames.is_some_and(|held| held != wanted) {
        return Err(saved_state(
            &format!("lacks the frames of --frames {}", wanted.name()),
            CURE,
        ));
    }
    Ok(())
}

fn saved_state(lack: &str, cure: &str) -> QueryError {
    QueryError::new(format!("it is a saved state, which {lack}. {cure}"))
}

/// The state as an annotation opens counts as inside it, as it does after `reset_peak_memory_stats()`.
fn peak_within(clues: &Clues, metric: Metric, wanted: &str) -> Result<Moment, QueryError> {
    let pattern = Regex::new(wanted).ok();
    let mut matching_names: Map<StrId, bool> = Map::default();
    let matches = |annotation: &&Annotation| {
        *matching_names.entry(annotation.name).or_insert_with(|| {
            let name = clues.recording().tables.str(annotation.name);
            name.contains(wanted)
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(name))
        })
    };
    let levels = clues.history.levels(metric);
    let mut best: Option<Moment> = None;
    for stretch in merged(clues.annotations().iter().filter(matches)) {
        let (offset, peak) = first_highest(&levels[stretch.first.index()..=stretch.last.index()]);
        if best.is_none_or(|best| peak > levels[best.index()]) {
            best = Some(Moment(stretch.first.0 + offset.0));
        }
    }
    best.ok_or_else(|| no_such_annotation(clues, wanted))
}

fn no_such_annotation(clues: &Clues, wanted: &str) -> QueryError {
    let kinds = clues.annotations_by_kind();
    if kinds.is_empty() {
        return QueryError::new(
            "it has no annotations for --within. Mark phases with torch.profiler.record_function",
        );
    }
    let listed: Vec<Text> = kinds
        .keys()
        .take(LISTED_ANNOTATIONS)
        .map(|name| Text::redacted(name))
        .collect();
    QueryError::new(format!(
        "no annotation matches `{wanted}`. It has {}; --phases lists all",
        listed.join(", ")
    ))
}

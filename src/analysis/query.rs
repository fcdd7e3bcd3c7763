//! What a report is asked for, and how that picks a device and a moment.

use std::str::FromStr;

use regex::Regex;

use super::Analysis;
use super::ranks::Severity;
use crate::attribute::{Attribution, Frames, Naming, Pattern, Scope, scrub};
use crate::model::units::{count, grouped, ungrouped};
use crate::model::{DeviceId, Map, Metric, Moment, StrId};
use crate::replay::{first_highest, merged};

/// What to report on. The default is the allocated peak of the device that matters most, by call stack.
#[derive(Clone, Default)]
pub struct Query {
    /// By default the device that ran out of memory, else the one with the highest peak.
    pub device: Option<DeviceId>,
    /// By default allocated bytes, or the metric that a saved state was written for.
    pub metric: Option<Metric>,
    /// The moment to break down.
    pub at: At,
    /// Look for the peak only inside annotations that hold this text or match it as a regular expression.
    pub within: Option<String>,
    /// What the top of the tree groups by.
    pub by: By,
    /// Keep only stacks that match; the rest become one row.
    pub focus: Option<Pattern>,
    /// Drop frames that match.
    pub hide: Option<Regex>,
    /// Add a row per annotation.
    pub phases: bool,
    /// Frames, paths and category rules.
    pub naming: Naming,
}

impl Query {
    /// Whether it asks for the peak of a whole run.
    pub(crate) fn is_of_peaks(&self) -> bool {
        self.at == At::Peak && self.within.is_none()
    }
}

/// A moment of a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum At {
    /// The first event that reaches the peak.
    #[default]
    Peak,
    /// The last out-of-memory.
    Oom,
    /// Before the first event.
    Start,
    /// After the last event.
    End,
    /// After the event with this number, counted from 0.
    Event(usize),
}

impl FromStr for At {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "peak" => Self::Peak,
            "oom" => Self::Oom,
            "start" => Self::Start,
            "end" => Self::End,
            // Reports print event numbers with commas, and people paste them back.
            _ => {
                let number = ungrouped(text).and_then(|digits| digits.parse().ok());
                Self::Event(number.ok_or("expected peak, oom, start, end or an event number")?)
            }
        })
    }
}

/// What the top of the tree groups by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    /// The call stack, outermost frame first
    #[default]
    Stack,
    /// The innermost frame of your code, with its callers below
    Site,
    /// Parameter, gradient, activation and so on
    Category,
    /// The type of the innermost module
    Module,
    /// Tensor name, shape and dtype
    Tensor,
}

/// The file cannot answer the query. The message says what it does have.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct QueryError(pub(super) String);

impl Analysis {
    pub(crate) fn metric(&self, query: &Query) -> Metric {
        query
            .metric
            .or(self.recording.saved().map(|saved| saved.metric))
            .unwrap_or_default()
    }

    /// The position of the chosen device; `None` if the file has no device at all.
    pub(super) fn choose_device(&self, query: &Query) -> Result<Option<usize>, QueryError> {
        let (devices, metric) = (&self.recording.devices, self.metric(query));
        let chosen = match &query.device {
            Some(wanted) => {
                let found = devices
                    .iter()
                    .position(|device| device.id.answers_to(wanted));
                let known: Vec<_> = devices.iter().map(|device| device.id.to_string()).collect();
                let known = if known.is_empty() {
                    "none".into()
                } else {
                    known.join(", ")
                };
                Some(found.ok_or(QueryError(format!(
                    "it has no device {wanted}. Devices with memory: {known}"
                )))?)
            }
            // Reversed, so that the first device wins a tie.
            None => (0..devices.len()).rev().max_by_key(|&index| {
                let history = &self.histories[index];
                Severity::new(
                    !history.ooms.is_empty(),
                    &devices[index].id,
                    history.peaks.get(metric),
                )
            }),
        };
        if chosen.is_some_and(|index| self.histories[index].peaks.get(metric).is_none()) {
            return Err(QueryError(format!(
                "it does not record {metric} bytes for this device. Use --metric allocated, or record a memory \
                 snapshot with all its events"
            )));
        }
        Ok(chosen)
    }

    /// A saved state holds finished call paths. Where the recording behind them would answer otherwise, it refuses.
    pub(super) fn check_saved_state_can_answer(&self, query: &Query) -> Result<(), QueryError> {
        let Some(saved) = self.recording.saved() else {
            return Ok(());
        };
        let refuse = |lack: &str, cure: &str| {
            Err(QueryError(format!(
                "it is a saved state, which {lack}. {cure}"
            )))
        };
        let again = "Ask the recording itself, or save the state with that option";
        let mut patterns = query
            .focus
            .iter()
            .chain(query.naming.categories.iter().map(|rule| &rule.pattern));
        if patterns.any(|pattern| pattern.scope == Scope::Stack) {
            let cure = "Put shown: before the pattern to match only what reports show, as in --focus shown:attention";
            return refuse(
                "lacks the hidden frames and whole paths that a pattern is matched against",
                cure,
            );
        }
        if query.naming.full_paths && !self.recording.saved_with_full_paths() {
            return refuse("holds short file names only", again);
        }
        if let Some(naming) = &saved.naming {
            if query.naming.frames != Frames::Auto && query.naming.frames.name() != naming.frames {
                return refuse(
                    &format!(
                        "lacks the frames of --frames {}",
                        query.naming.frames.name()
                    ),
                    again,
                );
            }
        } else if !saved.has_segments {
            let cure = "Save it again from the trace";
            if query.by == By::Tensor {
                return refuse(
                    "in version 1 lacks the input shapes that --by tensor shows",
                    cure,
                );
            }
            if self.metric(query) == Metric::Reserved && saved.metric != Metric::Reserved {
                return refuse("in version 1 lacks the reserved bytes of a trace", cure);
            }
        }
        Ok(())
    }

    pub(super) fn choose_moment(
        &self,
        attribution: &Attribution,
        query: &Query,
    ) -> Result<Moment, QueryError> {
        let (history, id) = (attribution.history, &attribution.device.id);
        let events = attribution.events().len();
        let refuse = |why: String| Err(QueryError(why));
        match (query.at, &query.within, self.recording.saved()) {
            (At::Peak, Some(name), _) => self.peak_within(attribution, self.metric(query), name),
            (_, Some(_), _) => {
                refuse("--within looks for a peak, so it cannot be combined with --at".into())
            }
            (At::Peak, ..) => Ok(history.peak_moment(self.metric(query))),
            (At::Event(event), _, Some(saved)) if saved.event == Some(event) => Ok(Moment::START),
            (_, _, Some(_)) => {
                refuse("it is a saved state, which holds one moment only. Leave out --at".into())
            }
            (At::Start, ..) => Ok(Moment::START),
            (At::End, ..) => Ok(history.end),
            (At::Event(event), ..) if event < events => Ok(history.moment_after(event)),
            (At::Event(event), ..) => refuse(format!(
                "device {id} has {}, counted from 0, so no event {}",
                count(events, "event"),
                grouped(event as u64)
            )),
            (At::Oom, ..) => match history.ooms.last() {
                Some(&event) => Ok(history.moment_after(event)),
                None => refuse(format!(
                    "it records no out-of-memory on device {id}. Leave out --at oom to see the peak"
                )),
            },
        }
    }

    /// The state as an annotation opens counts as inside it, as it does after `reset_peak_memory_stats()`.
    fn peak_within(
        &self,
        attribution: &Attribution,
        metric: Metric,
        wanted: &str,
    ) -> Result<Moment, QueryError> {
        let (history, tables) = (attribution.history, &self.recording.tables);
        let pattern = Regex::new(wanted).ok();
        let mut verdicts: Map<StrId, bool> = Map::default();
        let matches = |name: &str| {
            name.contains(wanted)
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(name))
        };
        let inside = merged(attribution.annotations.iter().filter(|a| {
            *verdicts
                .entry(a.name)
                .or_insert_with(|| matches(tables.str(a.name)))
        }));
        let levels = history.levels(metric);
        let peaks = inside.iter().rev().map(|&(first, last)| {
            let (offset, peak) = first_highest(&levels[first.index()..=last.index()]);
            (Moment(first.0 + offset.0), peak)
        });
        peaks.max_by_key(|&(_, peak)| peak).map(|(moment, _)| moment).ok_or_else(|| {
            let listed: Vec<_> = attribution.annotations_by_kind().keys().take(8).map(|name| scrub(name)).collect();
            QueryError(match listed.len() {
                0 => "it has no annotations for --within. Mark phases with torch.profiler.record_function".into(),
                _ => format!("no annotation matches `{wanted}`. It has {}; --phases lists all", listed.join(", ")),
            })
        })
    }
}

//! Reserved memory that a setting of the allocator would save.
//!
//! The model serves the trace's requests under the new setting. It also serves them under the recorded settings, to
//! see whether it can account for what PyTorch reserved. A gap that it cannot account for may have a cause that no
//! setting cures, such as a higher peak before the trace.

use std::ops::Range;

use super::capacity;
use super::finding::{Finding, Gain, Waste};
use super::workload::Workload;
use crate::allocator::{MIB, Ties};
use crate::analysis::{Analysis, DeviceSummary, oom};
use crate::model::{Metric, Moment, Settings};
use crate::replay::History;

/// Healthy jobs reserve up to a tenth more than they need, and nothing is gained by telling them.
const WORTHWHILE_ONE_IN: u64 = 10;
/// Less than a few segments of 20 MiB is no gap, however small the job.
const MIN_SAVING: u64 = 64 * MIB;
/// The model serves this many requests in a few milliseconds. Of a longer trace, it gets those around the peak.
const MAX_REQUESTS: usize = 30_000;
/// A trace starts in time if less than this part of the reserved peak is older.
const NEGLIGIBLE_ONE_IN: u64 = 100;

/// A setting to try.
#[derive(Clone, Copy)]
enum Cure {
    ExpandableSegments,
    /// Sizes that creep upwards then fit the blocks that earlier ones left.
    Divisions(u64),
    /// Large blocks then stay whole for large requests. The limit is in MiB.
    MaxSplitSize(u64),
}

/// Where expandable segments are not to be had. Elsewhere these seldom do better, and each costs a run of the model.
const OTHER_CURES: [Cure; 3] = [
    Cure::Divisions(4),
    Cure::MaxSplitSize(128),
    Cure::MaxSplitSize(512),
];

impl Cure {
    /// `None` if the user has made a choice for this setting.
    fn added_to(self, settings: &Settings) -> Option<Settings> {
        let mut settings = settings.clone();
        match self {
            Self::ExpandableSegments => settings.expandable_segments = true,
            Self::Divisions(steps) if settings.divisions == [0; _] => {
                settings.divisions.fill(steps);
            }
            Self::MaxSplitSize(limit) if settings.max_split_size.is_none() => {
                settings.max_split_size = Some(limit * MIB);
            }
            Self::Divisions(_) | Self::MaxSplitSize(_) => return None,
        }
        Some(settings)
    }

    fn waste(self, settings: &Settings) -> Waste {
        let options = settings.options.clone();
        match self {
            Self::ExpandableSegments => Waste::PlainSegments { options },
            Self::Divisions(steps) => Waste::CreepingSizes { steps, options },
            Self::MaxSplitSize(limit_mib) => Waste::SplitBlocks { limit_mib, options },
        }
    }
}

/// Whether a setting could spare the job its out-of-memory, if it had one. The trace ends at the failure, and what
/// the job would have needed next may rule a setting out.
pub fn may_help(history: &History, device: &DeviceSummary) -> bool {
    oom::fatal_event(history).is_none()
        || device
            .ooms
            .last()
            .is_some_and(|failure| failure.advice.is_setting())
}

pub fn find(analysis: &Analysis, device: usize) -> Option<Finding> {
    let trial = Trial::new(analysis, device)?;
    if analysis.recording.can_expand_segments() {
        return trial.finding(Cure::ExpandableSegments);
    }
    let findings = OTHER_CURES.iter().filter_map(|&cure| trial.finding(cure));
    findings.min_by_key(|finding| finding.gain.map(|gain| gain.peak_after))
}

/// A trace with a gap, and what the model makes of it under the recorded settings.
struct Trial<'a> {
    analysis: &'a Analysis,
    device: usize,
    /// It ends with the request at which the job failed, if it did.
    workload: Workload,
    /// The recorded peak.
    reserved: u64,
    reserved_at_start: u64,
    /// The peak that the model gives, by the `ties` with which it comes nearest.
    modelled: u64,
    ties: Ties,
    /// The workload is all that the job did.
    is_whole: bool,
    /// What the device is known to give, if the job met its limit.
    capacity: u64,
}

impl<'a> Trial<'a> {
    fn new(analysis: &'a Analysis, device: usize) -> Option<Self> {
        let (recording, history) = (&analysis.recording, &analysis.histories[device]);
        let reserved = history.peaks.reserved?;
        let gap = reserved.saturating_sub(history.peaks.allocated);
        let is_wanted = gap >= least_saving(reserved) || analysis.exceeded_capacity().is_some();
        if !is_wanted || recording.settings.expandable_segments || !analysis.can_model(device) {
            return None;
        }
        let window = window(history);
        let reserved_at_start = older_segments(history).fold(0, u64::saturating_add);
        let mut is_whole = window == (Moment::START..Moment::NEVER)
            && reserved_at_start <= reserved / NEGLIGIBLE_ONE_IN;

        let blocks = history.allocations.iter().copied();
        let mut workload = Workload::new(analysis, device, blocks, window.clone());
        // Part of a job gives an estimate in any case, so one way of breaking ties will do.
        let ways = if is_whole {
            &Ties::ALL[..]
        } else {
            &Ties::ALL[..1]
        };
        let (ties, modelled) = nearest_model(&workload, &recording.settings, ways, reserved)?;
        let mut capacity = if workload.met_full_device() {
            reserved
        } else {
            u64::MAX
        };
        if let Some(number) = oom::fatal_event(history) {
            let (failure, moment) = (
                recording.events_of(&recording.devices[device]).at(number),
                Moment::after(number),
            );
            if !window.contains(&moment) {
                return None;
            }
            let stream = recording.tables.context(failure.context()).stream;
            workload.end_with(moment, failure.size, stream);
            capacity = reserved;
            is_whole = false;
        }
        Some(Self {
            analysis,
            device,
            workload,
            reserved,
            reserved_at_start,
            modelled,
            ties,
            is_whole,
            capacity,
        })
    }

    fn finding(&self, cure: Cure) -> Option<Finding> {
        let recorded = &self.analysis.recording.settings;
        let settings = cure.added_to(recorded)?;
        let fits = capacity::fits_under(self.analysis, self.device, &settings);
        let capacity = match fits {
            Some(true) => self.analysis.exceeded_capacity()?,
            _ => self.capacity,
        };
        let served = self.workload.serve(&settings, self.ties, capacity);
        let peak_after = self.allow_for_unexplained(served.peak()?)?;
        let saves = self.reserved.checked_sub(peak_after)?;
        if saves < least_saving(self.reserved) && fits != Some(true) {
            return None;
        }
        Some(Finding {
            waste: cure.waste(recorded),
            metric: Metric::Reserved,
            site: None,
            gain: Some(Gain {
                saves,
                peak_after,
                is_exact: self.is_whole && self.modelled == self.reserved,
                fits,
            }),
            effect: None,
        })
    }

    /// The `peak` of the model stands if the trace's own requests account for half of the saving. If not, what was
    /// reserved before the trace may have been needed then. With nothing before it, the model is wrong about this job.
    fn allow_for_unexplained(&self, peak: u64) -> Option<u64> {
        if self.modelled >= peak.midpoint(self.reserved) {
            // Some request before the trace was nearly as large as each of its segments.
            let history = &self.analysis.histories[self.device];
            Some(older_segments(history).fold(peak, u64::max))
        } else if self.is_whole {
            None
        } else {
            Some(peak.max(self.reserved_at_start))
        }
    }
}

/// The sizes of the segments that were there before the trace.
fn older_segments(history: &History) -> impl Iterator<Item = u64> {
    let spans = history.segments.iter();
    let older = spans.take_while(|span| span.born == Moment::START);
    older.map(|span| span.size)
}

fn least_saving(reserved: u64) -> u64 {
    (reserved / WORTHWHILE_ONE_IN).max(MIN_SAVING)
}

/// The whole trace, or the requests around its peak.
fn window(history: &History) -> Range<Moment> {
    let traced = history.traced();
    if traced.len() <= MAX_REQUESTS {
        return Moment::START..Moment::NEVER;
    }
    let peak = history.peak_moment(Metric::Allocated);
    let first = traced
        .partition_point(|block| block.born < peak)
        .saturating_sub(MAX_REQUESTS / 2)
        .min(traced.len() - MAX_REQUESTS);
    let after_last = traced.get(first + MAX_REQUESTS);
    traced[first].born..after_last.map_or(Moment::NEVER, |block| block.born)
}

/// The file does not say how ties were broken. Returns the way that comes nearest to the `recorded` peak, and its own.
fn nearest_model(
    workload: &Workload,
    settings: &Settings,
    ways: &[Ties],
    recorded: u64,
) -> Option<(Ties, u64)> {
    let mut tried = Vec::new();
    for &ties in ways {
        let peak = workload.serve_as_recorded(settings, ties).peak()?;
        tried.push((ties, peak));
        if peak == recorded {
            break;
        }
    }
    tried
        .into_iter()
        .min_by_key(|(_, peak)| peak.abs_diff(recorded))
}
